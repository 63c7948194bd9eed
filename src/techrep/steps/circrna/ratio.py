"""The columns of the results that set each circRNA against its host gene."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from techrep.glmm.design import Design
from techrep.glmm.discoveries import adjusted_p_values
from techrep.glmm.inference import LOG2
from techrep.glmm.measurements import Measurements
from techrep.glmm.ratio import linear_sizes, ratio_tests
from techrep.steps.circrna.linear import PREFERENCE, is_typical

COLUMNS = ["host_log2_fold_change", "ratio_log2_fold_change", "ratio_p_value", "ratio_p_adjusted"]
WITH_HOST, ON_ITS_OWN = "with_host", "on_its_own"


@dataclass(frozen=True)
class Linear:
    """Arrays of circRNAs x samples, and the name of each circRNA's source ("" for none)."""

    reads: np.ndarray
    sizes: np.ndarray
    source: np.ndarray

    def normalised(self, rows: np.ndarray, n_rows: int) -> np.ndarray:
        """The reads at the mean library size, as these rows of an array that is otherwise NaN."""
        reads = np.full((n_rows, self.reads.shape[1]), np.nan)
        reads[rows] = self.reads * self.sizes.mean(axis=1, keepdims=True) / self.sizes
        return reads


def choose_linear(
    reads: np.ndarray, names: Sequence[str], data: Measurements, design: Design, sizes: np.ndarray | None
) -> Linear:
    """For each circRNA, the preferred source with the most known samples. `reads` is circRNAs x samples x sources.

    The sources count the same reads, so one is enough. Without `sizes`, each is normalised by itself, unless its
    circRNAs are not typical: it then takes the circRNAs' library sizes.
    """
    has_reads = np.nansum(reads, axis=1) > 0
    merit = (~np.isnan(reads)).mean(axis=1) + [2 * PREFERENCE.get(name, 0) for name in names]
    best = np.where(has_reads.any(axis=1), np.where(has_reads, merit, -np.inf).argmax(axis=1), -1)
    by_source = np.ones((len(names), reads.shape[1]))
    for at in np.unique(best[best >= 0]):
        if sizes is not None:
            by_source[at] = sizes
        elif is_typical(has_reads[:, at].sum(), len(reads)):
            by_source[at] = linear_sizes(reads[:, :, at], design)
        else:
            by_source[at] = data.depth.mean(axis=1, where=data.counts.any(axis=0))
    return Linear(reads[np.arange(len(reads)), :, best], by_source[best], np.array([*names, ""], dtype=object)[best])


def ratio_tables(
    data: Measurements, linear: Linear, tested: np.ndarray, design: Design, threads: int, threshold: float
) -> list[pd.DataFrame]:
    """COLUMNS for each contrast, with the rows of `data`. `tested` is circRNAs x contrasts; `threshold` is in log2."""
    tables = [pd.DataFrame(np.nan, range(len(tested)), COLUMNS) for _ in design.contrasts]
    if len(rows := np.flatnonzero(linear.source != "")):
        reads, sizes = linear.reads[rows], linear.sizes[rows]
        found = ratio_tests(data.take(rows), reads, sizes, tested[rows], design, threads, threshold * LOG2)
        for at, table in enumerate(tables):
            host = np.where(tested[rows, at], found.host_change[:, at], np.nan)
            estimate, p_value = found.estimate[:, at], found.p_value[:, at]
            adjusted = adjusted_p_values(p_value, found.null_se[:, at], estimate)
            table.iloc[rows] = np.column_stack([host / LOG2, estimate / LOG2, p_value, adjusted])
    return tables


def host_relation(table: pd.DataFrame, fdr: float) -> np.ndarray:
    """Class each discovery of either test. A weak ratio test is no evidence that the host explains a change."""
    # A test of any difference has no fold changes to compare, and so has only its p-value.
    share = table["host_log2_fold_change"] / table["log2_fold_change"]
    explained = np.where(share.notna(), share >= 0.5, table["ratio_p_value"] >= 0.05)
    changed = (table["p_adjusted"] <= fdr) & (share.notna() | table["ratio_p_value"].notna())
    kinds = [table["ratio_p_adjusted"] <= fdr, changed & explained, changed]
    return np.select(kinds, [ON_ITS_OWN, WITH_HOST, ON_ITS_OWN], "").astype(object)


def tally_ratios(table: pd.DataFrame, fdr: float) -> dict[str, int]:
    """The ratio's own discoveries, and the classes of the abundance test's."""
    relations = table.loc[table["p_adjusted"] <= fdr, "host_relation"]
    return {
        "tested": int(table["ratio_p_value"].count()),
        "discoveries": int((table["ratio_p_adjusted"] <= fdr).sum()),
        **{name: int((relations == name).sum()) for name in (WITH_HOST, ON_ITS_OWN)},
    }
