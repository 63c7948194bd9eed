"""Which features are genes, whether all are there, and what they and the cells are called."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata.utils import make_index_unique

from techrep.errors import InputError, first_few
from techrep.io import names
from techrep.io.cells.options import ReadOptions
from techrep.io.cells.source_counts import SourceCounts
from techrep.io.cells.values import as_whole_counts
from techrep.io.fields import composed, is_missing
from techrep.io.text import are_row_numbers, heading_key

# Feature types, as `heading_key` gives them. The short ones could mean other things, away from a type that is RNA.
_OTHER_TYPES = frozenset({
    "antibodycapture", "antigencapture", "crisprguidecapture", "multiplexingcapture", "proteinexpression", "peaks",
})  # fmt: skip
_SHORT_OTHER_TYPES = frozenset({
    "adt", "ab", "antibody", "prot", "protein", "hto", "cmo", "hashtag", "crispr", "guide", "grna", "atac", "peak",
    "custom",
})  # fmt: skip
_RNA_TYPES = frozenset({"geneexpression", "gex", "rna", "mrna", "gene", "genes"})
_MOST_TYPES = 20
_TOTAL_HEADINGS = (
    heading_key(names.TOTAL_COLUMN), "totalcounts", "ncounts", "ncountrna", "ncountoriginalexp", "numi", "numis",
    "totalumis", "rawsum", "sum", "total", "librarysize",
)  # fmt: skip
_ENOUGH_GENES = 10_000  # to give a cell's depth by themselves
_ENOUGH_SHARE = 0.9
_NAMES_TESTED = 100_000
_EXCEL_DATES = r"^(3[6-9]|4[0-9])[0-9]{3}$"  # days since 1900


def checked_genes(counts: SourceCounts, options: ReadOptions) -> SourceCounts:
    """Whole counts of genes and spike-ins alone, under clean names."""
    named = _with_clean_names(counts)
    counts = _only_genes(named)
    if 0 in counts.values.shape:
        cause = "there are no genes in it, and techrep judges only RNA." if len(counts.obs) else "it has no cells."
        raise InputError(" ".join([f"{counts.source}: {cause}", *counts.notes]))
    counts = as_whole_counts(counts, rounding=options.round)
    if {"in_tissue", "array_row"} <= set(counts.obs.columns):
        counts = counts.with_caveat(
            "These are Visium spots, which hold several cells, so `mixed` is no sign of doublets."
        )
    # A recorded total may include the features that were dropped.
    return _with_recorded_totals(counts) if len(counts.var) == len(named.var) else counts


def refuse_transposed(counts: SourceCounts, cell_ids: Collection[str]) -> None:
    """A format that says which side has the cells can still be filled the wrong way round."""
    sides = [table.index[:_NAMES_TESTED] for table in (counts.obs, counts.var)]
    genes = [names.matches(side.to_numpy(), names.GENE_LIKE).sum() for side in sides]
    cells = [
        names.matches(side.to_numpy(), names.CELL_LIKE).mean() > 0.5 or side.isin(cell_ids).all() for side in sides
    ]
    if not genes[1] and not cells[0] and (genes[0] > 1 or cells[1]):
        raise InputError(
            f"{counts.source}: the matrix is transposed: its cells are named {first_few(sides[0], 3)}, and its genes "
            f"{first_few(sides[1], 3)}. Swap the two; for an AnnData, that is adata.T."
        )


def _with_clean_names(counts: SourceCounts) -> SourceCounts:
    """Names as stripped text, and gene symbols under one heading."""
    if counts.values.shape != (len(counts.obs), len(counts.var)):
        raise InputError(
            f"{counts.source}: the matrix has {counts.values.shape[0]:,} cells and {counts.values.shape[1]:,} "
            f"features, but there are names for {len(counts.obs):,} and {len(counts.var):,}."
        )
    obs, var = (table.set_axis(_stripped(table.index)) for table in (counts.obs, counts.var))
    # anndata reads the names of SeuratDisk's .raw as a column, which users rename in order to save it.
    if (strayed := var.columns.intersection(["_index", "features"])).size and are_row_numbers(var.index.tolist()):
        var = var.set_axis(_stripped(var[strayed[0]])).drop(columns=strayed[0])
    for table, kind in ((obs, "cell"), (var, "feature")):
        if (nameless := np.flatnonzero(table.index == "")).size:
            raise InputError(f"{counts.source}: {kind} number {nameless[0] + 1:,} has no name.")
    symbols = gene_symbols(var)
    var = var.drop(columns="symbol", errors="ignore") if symbols.equals(var.index) else var.assign(symbol=symbols)
    return replace(counts, obs=obs, var=var)


def gene_symbols(var: pd.DataFrame) -> pd.Index:
    """Each gene's symbol, under any tool's heading, or its id where it has none."""
    ids = _stripped(var.index)
    keys = {at: heading_key(str(name)) for at, name in enumerate(var.columns)}
    headed = [at for at, key in keys.items() if names.SYMBOL_HEADING.fullmatch(key)]
    for at in sorted(headed, key=lambda at: (var.columns[at] != "symbol", "symbol" not in keys[at])):
        column = var.iloc[:, at]
        symbols = _stripped(column.astype(object).where(column.notna(), ""))
        symbols = symbols.where(~symbols.isin(["", "NA", "nan"]), ids)
        # A column called "gene" or "name" may hold the ids.
        if not symbols.equals(ids) and not names.matches(symbols.to_numpy(), r"^(ens[a-z]*g)?[0-9.]+$").all():
            return symbols
    return ids


def _stripped(labels: pd.Index | pd.Series) -> pd.Index:
    texts = list(map(str.strip, map(str, labels.tolist())))
    return pd.Index(texts if "".join(texts).isascii() else list(map(composed, texts)), dtype=object)


def _only_genes(counts: SourceCounts) -> SourceCounts:
    """Drop the counters of unassigned reads, and features that are not RNA."""
    ids = counts.var.index
    summary = names.matches(ids.to_numpy(), names.SUMMARY)
    if summary.any():
        counts = counts.with_caveat(f"Dropped the summary rows {first_few(ids[summary], 10)}.")
    other, kinds = np.zeros(len(ids), dtype=bool), []
    for _, column in counts.var.drop(columns="symbol", errors="ignore").items():
        if (marked := _of_other_type(column)).any():
            # A spike-in can have a type of its own.
            marked &= ~names.matches(ids.to_numpy(), f"{names.ERCC}|^sirv[0-9]")
            kinds += list(column[marked & ~other].unique())
            other |= marked
    for kind, pattern in names.NOT_RNA.items():
        if (marked := names.matches(ids.to_numpy(), pattern) & ~other).any():
            kinds.append(kind)
            other |= marked
    if other.any():
        counts = counts.with_caveat(
            f"Dropped {other.sum():,} features that are not RNA: {first_few(kinds, _MOST_TYPES)}. Clusters that "
            "differ only in these cannot be told apart."
        )
    return counts.with_features(np.flatnonzero(~(summary | other))) if (summary | other).any() else counts


def _of_other_type(column: pd.Series) -> np.ndarray:
    """Tools agree on the types, but not on their column's name, which some use for biotypes. So the values decide."""
    if column.dtype.kind != "O":
        return np.zeros(len(column), dtype=bool)
    codes, distinct = pd.factorize(column.astype(str), use_na_sentinel=False)
    if not 0 < len(distinct) <= _MOST_TYPES:
        return np.zeros(len(column), dtype=bool)
    types = [heading_key(str(name)) for name in distinct]
    others = _OTHER_TYPES | _SHORT_OTHER_TYPES if _RNA_TYPES.intersection(types) else _OTHER_TYPES
    # "Gene expression" is also one pathway among many.
    if "geneexpression" in (types if others.intersection(types) else [types[np.bincount(codes).argmax()]]):
        others = frozenset(name for name in types if not (name in _RNA_TYPES or is_missing(name) or "spike" in name))
    return np.array([name in others for name in types])[codes]


def _with_recorded_totals(counts: SourceCounts) -> SourceCounts:
    """If only some genes are left, such as the variable ones, their sum is no measure of a cell's depth."""
    obs, n_genes = counts.obs, len(counts.var)
    counts = replace(counts, obs=obs.drop(columns=names.TOTAL_COLUMN, errors="ignore"))
    headings = {heading_key(str(name)): at for at, name in enumerate(obs.columns)}
    for at in [headings[key] for key in _TOTAL_HEADINGS if key in headings and n_genes < _ENOUGH_GENES]:
        recorded = pd.to_numeric(obs.iloc[:, at].astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
        share = counts.totals() / np.maximum(recorded, 1)
        if np.isfinite(recorded).all() and share.max() < 1.001:  # or it is a sum of other values
            if np.median(share) >= _ENOUGH_SHARE:
                return counts
            return replace(counts, obs=counts.obs.assign(**{names.TOTAL_COLUMN: np.rint(recorded)})).noting(
                f"Only {n_genes:,} genes are left, with {np.median(share):.0%} of a typical cell's counts. "
                f"Each cell's depth is its total in {obs.columns[at]!r}."
            )
    if "highly_variable" in counts.var and counts.var["highly_variable"].isin([True]).all():
        return counts.noting(f"Only {n_genes:,} variable genes are left, and no total is recorded to give the depth.")
    return counts


def with_unique_names(counts: SourceCounts) -> SourceCounts:
    """Stop at a repeated cell or spike-in. Keep repeated genes apart, and never guess at a name that Excel spoilt."""
    cells, genes = counts.obs.index, counts.var.index
    if not cells.is_unique:
        raise InputError(
            f"{counts.source}: more than one cell is called {first_few(cells[cells.duplicated()].unique())}."
        )
    dates = names.matches(genes.to_numpy(), names.DATE_LIKE)
    if names.matches(genes.to_numpy(), "^[0-9]+$").mean() < 0.5:  # Entrez ids are numbers too
        dates |= names.matches(genes.to_numpy(), _EXCEL_DATES)
    if dates.any():
        counts = counts.noting(
            f"Gene names that look like a spreadsheet's dates are kept as text: {first_few(genes[dates])}."
        )
    if genes.is_unique:
        return counts
    repeated = genes[genes.duplicated()].unique()
    if (spikes := repeated[names.matches(repeated.to_numpy(), names.ERCC)]).size:
        raise InputError(f"{counts.source}: the spike-in {first_few(spikes)} is in more than one row.")
    var = counts.var.assign(symbol=counts.var.get("symbol", genes)).set_axis(make_index_unique(genes))
    return replace(counts, var=var).noting(f"Repeated gene names are kept apart by -1, -2, ...: {first_few(repeated)}.")
