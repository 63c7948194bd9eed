"""Which samples a contrast compares, what to call it, and what its figures and the table share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from techrep.glmm.design import Comparison
from techrep.steps.circrna.experiment import load_experiment
from techrep.steps.circrna.result import GlmmResult

TABLE_KEY = "circrnas"
TABLE_ROWS = 60_000


@dataclass(frozen=True)
class Groups:
    """`members` has a mask over the samples for each group, the reference first. A slope has `values` as well."""

    name: str
    title: str
    members: dict[str, np.ndarray]
    values: pd.Series | None
    higher: str
    lower: str
    is_signed: bool
    """False for a test of any difference."""


def contrast_groups(result: GlmmResult) -> dict[str, Groups]:
    used = result.summary["settings"]
    experiment = load_experiment(result.samples, used["design"], used["contrasts"], None)
    return {comparison.name: _groups(comparison, experiment.variables) for comparison in experiment.comparisons}


def size_factors(result: GlmmResult) -> np.ndarray:
    """Samples x tools: what scales each tool's reads to its own mean library size."""
    sizes = result.offsets["size"].to_numpy().reshape(result.counts.shape[1:])
    return sizes.mean(axis=0) / sizes


def normalised_counts(result: GlmmResult, rows: np.ndarray) -> np.ndarray:
    """circRNAs x samples x tools."""
    return result.counts[rows] * size_factors(result)


def listed_rows(result: GlmmResult) -> np.ndarray:
    """The rows of the results that the table has, the smallest p first.

    If there are too many, each modelled circRNA keeps its best row, and the room that is left goes to the best others.
    """
    order = np.argsort(result.results["p_value"].to_numpy(), kind="stable")
    features = result.results["feature"].iloc[order]
    can_wait = features.duplicated().to_numpy() | (result.features.get_indexer(features) < 0)
    return order[np.sort(np.argsort(can_wait, kind="stable")[:TABLE_ROWS])]


def _groups(comparison: Comparison, variables: pd.DataFrame) -> Groups:
    inside = np.ones(len(variables), bool)
    for column, level in comparison.within:
        inside &= variables[column].to_numpy() == level
    members, values, titles, is_signed = {"": inside}, None, [], True
    for column, *levels in comparison.differences:
        titles.append(f"{levels[0]} vs {levels[1]} ({column})" if levels else column)
        if variables[column].dtype == np.float64:
            values = variables[column]
            continue
        is_signed &= bool(levels)
        members = {
            f"{name}, {level}" if name else level: mask & (variables[column].to_numpy() == level)
            for name, mask in members.items()
            for level in levels[::-1] or sorted(set(variables[column]))
        }
    title = " by ".join(titles) + "".join(f" in {level}" for _, level in comparison.within)
    higher, lower = "Positive interaction", "Negative interaction"
    if len(comparison.differences) == 1:
        column, *levels = comparison.differences[0]
        higher, lower = (f"{side} in {levels[0]}" if levels else f"{side} with {column}" for side in ("Up", "Down"))
    title = title if is_signed else f"any difference by {title}"
    return Groups(comparison.name, title, members, values, higher, lower, is_signed)
