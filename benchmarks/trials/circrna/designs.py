"""Every design of the manual, as a sample table with the effects that may be planted in it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd

TWO_GROUPS = "condition,B,A"


@dataclass(frozen=True)
class Layout:
    table: pd.DataFrame
    """The column `stratum` is the batch or tissue, and `subject` the person or animal."""
    formula: str
    contrast: str
    tested: np.ndarray
    """Samples x differences. A planted change of 1 adds the first column to the log means."""
    nuisance: list[np.ndarray] = field(default_factory=list)
    """Each term's columns, which get an effect of their own for each circRNA."""
    has_peers: bool = True
    """False where only a mixed model is valid."""

    @property
    def is_signed(self) -> bool:
        return self.tested.shape[1] == 1

    @property
    def allows_uncompared(self) -> bool:
        return self.contrast.startswith(TWO_GROUPS)


def _table(per_group: int, conditions: str = "AB", strata: str = "x") -> pd.DataFrame:
    """Each sample is a subject of its own."""
    rows = list(product(conditions, strata, range(per_group)))
    table = pd.DataFrame(rows, columns=["condition", "stratum", "number"])
    return table.assign(subject=[f"s{at}" for at in table.index])


def _is(table: pd.DataFrame, column: str, level: str) -> np.ndarray:
    return (table[[column]] == level).to_numpy(float)


def _levels(table: pd.DataFrame, column: str) -> np.ndarray:
    return pd.get_dummies(table[column]).to_numpy(float)


def two_groups(n: int, rng: np.random.Generator) -> Layout:
    table = _table(n)
    return Layout(table, "~ condition", TWO_GROUPS, _is(table, "condition", "B"))


def batches(n: int, rng: np.random.Generator) -> Layout:
    """Each batch holds both groups, though not always equally."""
    table = _table(n).assign(age=rng.normal(50, 10, 2 * n).round(1))
    in_first = np.repeat(rng.integers(max(1, n // 3), n - max(1, n // 3) + 1, 2), n)
    table["stratum"] = np.where(table["number"] < in_first, "x", "y")
    tested, batch = _is(table, "condition", "B"), _levels(table, "stratum")
    if n < 4:
        return Layout(table, "~ stratum + condition", TWO_GROUPS, tested, [batch])
    age = (table[["age"]].to_numpy() - 50) / 20
    return Layout(table, "~ stratum + age + condition", TWO_GROUPS, tested, [batch, age])


def slope(n: int, rng: np.random.Generator) -> Layout:
    table = _table(n, "A", "xy").assign(dose=rng.permutation(np.linspace(-0.3, 1.3, 2 * n)).round(3))
    return Layout(table, "~ stratum + dose", "dose", table[["dose"]].to_numpy(), [_levels(table, "stratum")])


def _pairs(formula: str) -> Callable[[int, np.random.Generator], Layout]:
    def layout(n: int, rng: np.random.Generator) -> Layout:
        table = _table(n)
        table["subject"] = "s" + table["number"].astype(str)
        return Layout(table, formula, TWO_GROUPS, _is(table, "condition", "B"), [_levels(table, "subject")])

    return layout


def _repeated(formula: str) -> Callable[[int, np.random.Generator], Layout]:
    def layout(n: int, rng: np.random.Generator) -> Layout:
        table = _table(n, strata="xy")
        table["within_group"] = "n" + table["number"].astype(str)
        table["subject"] = table["condition"] + table["within_group"]
        nuisance = [_levels(table, "stratum"), _levels(table, "subject")]
        return Layout(table, formula, TWO_GROUPS, _is(table, "condition", "B"), nuisance, has_peers=False)

    return layout


def _crossed(contrast: str) -> Callable[[int, np.random.Generator], Layout]:
    def layout(n: int, rng: np.random.Generator) -> Layout:
        table = _table(n, strata="xy")
        group, first = _is(table, "condition", "B"), _is(table, "stratum", "x")
        tested, other = {
            "": (group, group * (first - 0.5)),
            ",stratum=x": (group * first, group * (1 - first)),
            ",stratum,x,y": (group * first, group),
        }[contrast]
        return Layout(table, "~ stratum * condition", TWO_GROUPS + contrast, tested, [_levels(table, "stratum"), other])

    return layout


def any_difference(n: int, rng: np.random.Generator) -> Layout:
    table = _table(n, "ABC")
    return Layout(table, "~ condition", "condition", _levels(table, "condition")[:, 1:])


def any_interaction(n: int, rng: np.random.Generator) -> Layout:
    table = _table(n, "ABC", "xy")
    tested = _levels(table, "condition")[:, 1:] * _is(table, "stratum", "x")
    nuisance = [_levels(table, "stratum"), _levels(table, "condition")]
    return Layout(table, "~ stratum * condition", "condition:stratum", tested, nuisance)


def litters(n: int, rng: np.random.Generator) -> Layout:
    """Two samples of each mouse, and two mice of one group in each litter."""
    table = _table(4 * max(2, n // 4))
    table["litter"] = table["condition"] + (table["number"] // 4).astype(str)
    table["subject"] = table["condition"] + (table["number"] // 2).astype(str)
    nuisance = [_levels(table, "litter"), _levels(table, "subject")]
    formula = "~ condition + (1|litter/subject)"
    return Layout(table, formula, TWO_GROUPS, _is(table, "condition", "B"), nuisance, has_peers=False)


DESIGNS = {
    "two groups": two_groups,
    "batches and a covariate": batches,
    "a slope": slope,
    "pairs, fixed": _pairs("~ subject + condition"),
    "pairs, random": _pairs("~ condition + (1|subject)"),
    "several samples of each subject": _repeated("~ stratum + condition + (1|subject)"),
    "subjects numbered within groups": _repeated("~ condition + condition:within_group + stratum"),
    "the mean over tissues": _crossed(""),
    "the effect in one tissue": _crossed(",stratum=x"),
    "an interaction": _crossed(",stratum,x,y"),
    "any difference": any_difference,
    "any interaction": any_interaction,
    "mice within litters": litters,
}
