"""Which rows are genes, which barcodes are cells, and what both are called."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata.utils import make_index_unique

from techrep.errors import InputError, first_few
from techrep.io import names
from techrep.io.cells.source_counts import SourceCounts
from techrep.io.fields import composed
from techrep.io.text import heading_key

_NOT_RNA = ("Antibody Capture", "Antigen Capture", "CRISPR Guide Capture", "Multiplexing Capture", "Peaks")
_MIN_BARCODES = 500  # more than a plate has wells
_MAX_EMPTY_COUNT = 200
_OUTLIERS = 9  # a few clumps of cells must not set the knee
_EXCEL_DATES = r"^(3[6-9]|4[0-9])[0-9]{3}$"  # days since 1900


def with_clean_names(part: SourceCounts) -> SourceCounts:
    """Names as stripped text, and gene symbols under one heading."""
    if part.values.shape != (len(part.obs), len(part.var)):
        raise InputError(
            f"{part.source}: the matrix has {part.values.shape[0]:,} cells and {part.values.shape[1]:,} features, "
            f"but there are names for {len(part.obs):,} and {len(part.var):,}."
        )
    obs, var = (table.set_axis(_stripped(table.index)) for table in (part.obs, part.var))
    for table, kind in ((obs, "cell"), (var, "feature")):
        if (nameless := np.flatnonzero(table.index == "")).size:
            raise InputError(f"{part.source}: {kind} number {nameless[0] + 1:,} has no name.")
    symbols = gene_symbols(var)
    var = var.drop(columns="symbol", errors="ignore") if symbols.equals(var.index) else var.assign(symbol=symbols)
    return replace(part, obs=obs, var=var)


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


def only_genes(part: SourceCounts) -> SourceCounts:
    """Drop the counters of unassigned reads, and features that are not RNA."""
    summary = names.matches(part.var.index.to_numpy(), names.SUMMARY)
    if summary.any():
        part = part.noting(f"Dropped the summary rows {first_few(part.var.index[summary], 10)}.")
    kinds = part.var.get("feature_types")
    other = np.zeros_like(summary) if kinds is None else kinds.isin(_NOT_RNA).to_numpy()
    if kinds is not None and other.any():
        part = part.noting(f"Dropped {other.sum():,} features that are not RNA: {first_few(kinds[other].unique())}.")
    return part.with_features(np.flatnonzero(~(summary | other))) if (summary | other).any() else part


def without_empty_barcodes(part: SourceCounts) -> SourceCounts:
    """If most barcodes are all but empty, keep those above the knee, after the rule of Cell Ranger 2.2."""
    values = part.values
    if values.shape[0] < _MIN_BARCODES:
        return part
    # Every droplet gets spike-ins, so they say nothing about whether it held a cell.
    is_gene = ~names.matches(part.var.index.to_numpy(), names.ERCC)
    if np.median(np.diff(values.indptr)) >= _MAX_EMPTY_COUNT + np.count_nonzero(~is_gene):
        return part
    totals = values @ is_gene.astype(np.int64)
    descending = np.sort(totals)[::-1]
    # The knee is a tenth of the 99th percentile of the cells, and the cells are the barcodes above the knee.
    expected, found = -1, 0
    while found > expected:
        expected = found
        knee = descending[max(expected // 100, _OUTLIERS)] / 10
        found = int(np.count_nonzero(totals >= knee))
    if not (np.median(totals) < min(knee / 5, _MAX_EMPTY_COUNT)):
        return part
    return part.with_cells(np.flatnonzero(totals >= knee)).noting(
        f"The matrix is unfiltered: dropped {len(totals) - found:,} of {len(totals):,} barcodes as empty, with fewer "
        f"than {np.ceil(knee):,.0f} counts. For another cut, give a filtered matrix, or --keep-empty and --min-counts."
    )


def with_unique_names(part: SourceCounts) -> SourceCounts:
    """Stop at a repeated cell or spike-in. Keep repeated genes apart, and never guess at a name that Excel spoilt."""
    cells, genes = part.obs.index, part.var.index
    if not cells.is_unique:
        raise InputError(
            f"{part.source}: more than one cell is called {first_few(cells[cells.duplicated()].unique())}."
        )
    dates = names.matches(genes.to_numpy(), names.DATE_LIKE)
    if names.matches(genes.to_numpy(), "^[0-9]+$").mean() < 0.5:  # Entrez ids are numbers too
        dates |= names.matches(genes.to_numpy(), _EXCEL_DATES)
    if dates.any():
        part = part.noting(
            f"Gene names that look like a spreadsheet's dates are kept as text: {first_few(genes[dates])}."
        )
    if genes.is_unique:
        return part
    repeated = genes[genes.duplicated()].unique()
    if (spikes := repeated[names.matches(repeated.to_numpy(), names.ERCC)]).size:
        raise InputError(f"{part.source}: the spike-in {first_few(spikes)} is in more than one row.")
    var = part.var.assign(symbol=part.var.get("symbol", genes)).set_axis(make_index_unique(genes))
    return replace(part, var=var).noting(f"Repeated gene names are kept apart by -1, -2, ...: {first_few(repeated)}.")
