"""The result of `glmm_de`, and its files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from techrep.glmm.inference import Tests, benjamini_hochberg, shrink, t_quantile
from techrep.io.output import write_json
from techrep.io.result_folder import SUMMARY_FILE
from techrep.io.tables import write_table

STATUSES = ("ok", "filtered", "boundary", "group_all_zero", "not_converged")
_TABLES = ("results", "offsets", "overlap", "correlations", "variances", "tool_effects", "calibration")
FILE_NAMES = (*(f"{name}.tsv" for name in _TABLES), SUMMARY_FILE)
LOG2 = float(np.log(2))


@dataclass(frozen=True)
class GlmmResult:
    """Everything that `glmm_de` found. docs/circrna.md describes each column."""

    results: pd.DataFrame
    """One row for each contrast and circRNA: feature, contrast, base_mean, n_tools, log2_fold_change, se, p_value,
    p_adjusted, status, ci_low, ci_high, log2_fold_change_shrunk, shrunk_low, shrunk_high, df."""
    summary: dict[str, Any]
    """summary.json: settings, seed, versions, inputs (checksums), samples, tools, design, circrnas, contrasts (by name:
    tested, discoveries, up, down, status), calibration, warnings."""
    samples: pd.DataFrame
    """The sample table as text, indexed by sample, in the order of `counts`."""
    tools: list[str]
    """The tools as modelled, in the order of `counts`. Near-identical ones that were merged are named a+b."""
    features: pd.Index
    """The circRNAs that enough tools found, in the order of `counts`."""
    counts: np.ndarray
    """Features x samples x tools. A tool that has no read in any sample did not report the circRNA."""
    offsets: pd.DataFrame
    """sample, tool, reads, circrnas, size, offset (the logarithm of size). Tools vary fastest, so
    `offsets["size"].to_numpy().reshape(counts.shape[1:])` normalises `counts`."""
    overlap: pd.DataFrame
    """For each pair of the tools as given: tool_a, tool_b, found_a, found_b, found_both, identical, near_identical."""
    correlations: pd.DataFrame
    """Quantiles of Spearman's correlation between columns: circrnas (all, uncorrelated), n_circrnas, kind (within_tool,
    between_tools, same_sample), tool_a, tool_b, pairs, q05, q25, median, q75, q95."""
    variances: pd.DataFrame
    """For each tested circRNA: feature, then the variance of the log mean from tool, sample and each further random
    intercept. The paper's variant has only the effects that it fitted, and also dispersion and log_likelihood."""
    tool_effects: pd.DataFrame
    """feature, tool, log2_effect, se, z. Only the paper's variant gives the last two."""
    calibration: pd.DataFrame | None
    """With `check_calibration`: contrast, expression (all, low, middle, high), permutations, tests, p_below_0.05,
    p_below_0.01 (shares of the tests), and mean_discoveries."""


def write_results(result: GlmmResult, folder: Path) -> None:
    """Write the tables and summary.json into an existing folder."""
    for name in _TABLES:
        if (table := getattr(result, name)) is not None:
            write_table(table, Path(folder) / f"{name}.tsv")
    write_json(result.summary, Path(folder) / SUMMARY_FILE)


def contrast_table(tests: Tests, at: int, *, is_tested: np.ndarray, has_empty_group: np.ndarray) -> pd.DataFrame:
    """The statistics and status of one contrast, for the circRNAs that were fitted."""
    estimate, se, df = tests.estimate[:, at] / LOG2, tests.se[:, at] / LOG2, tests.df[:, at]
    p_value = tests.p_value[:, at]
    failed = ~np.isfinite(estimate + se + p_value)
    valid = is_tested & ~failed
    margin = se * t_quantile(df)
    # A maximum likelihood estimate is infinite when a group has no reads, and its standard error says nothing.
    shrinkable = valid & ~(has_empty_group & (tests.log_likelihood is not None))
    shrunk = np.full((3, len(valid)), np.nan)
    shrunk[:, shrinkable] = shrink(estimate[shrinkable], margin[shrinkable] / t_quantile(np.inf))
    table = pd.DataFrame(
        {
            "log2_fold_change": estimate,
            "se": se,
            "p_value": p_value,
            "p_adjusted": benjamini_hochberg(np.where(valid, p_value, np.nan)),
            "ci_low": estimate - margin,
            "ci_high": estimate + margin,
            "log2_fold_change_shrunk": shrunk[0],
            "shrunk_low": shrunk[1],
            "shrunk_high": shrunk[2],
            "df": np.where(np.isinf(df), np.nan, df),
        }
    )
    table[~valid] = np.nan
    causes = [~is_tested, failed, has_empty_group, tests.boundary]
    table.insert(4, "status", np.select(causes, ["filtered", "not_converged", "group_all_zero", "boundary"], "ok"))
    return table
