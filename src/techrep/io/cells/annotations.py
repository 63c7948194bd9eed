"""The table of cell annotations, and joining anything to cells by name."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from techrep.errors import InputError, first_few
from techrep.io.names import loose_key
from techrep.io.tables import read_table
from techrep.io.text import heading_key, is_id_heading
from techrep.runtime.progress import log

_CELL_HEADINGS = ("cell", "cellid", "cellname", "cells", "barcode", "cellbarcode", "barcodes")


def annotate_cells(obs: pd.DataFrame, path: Path | str) -> pd.DataFrame:
    """A copy of obs with the table's columns, as text. They replace any of the same name.

    Every cell must have one row. Rows of other cells are ignored.
    """
    table = read_table(path)
    candidates = _id_columns(table)
    ids = max(candidates, key=lambda name: obs.index.isin(table[name]).sum())
    if not obs.index.isin(table[ids]).any():
        keys = set(map(loose_key, obs.index))
        ids = max(candidates, key=lambda name: len(keys.intersection(map(loose_key, table[name]))))
    table = table.drop_duplicates()
    rows = match_cells(obs.index, pd.Index(table[ids]), path)
    annotated = obs.copy()
    for name in table.columns.drop(ids):
        annotated[name] = table[name].to_numpy()[rows]
    return annotated


def read_cell_ids(path: Path | str) -> list[str]:
    """The cells that a table of annotations names: the `cell_ids` of `read_counts`."""
    table = read_table(path)
    return table[_id_columns(table)[0]].tolist()


def _id_columns(table: pd.DataFrame) -> list[str]:
    """The columns that may name the cells, the likeliest first."""
    first = table.columns[0]
    likely = [name for name in table if heading_key(name) in _CELL_HEADINGS]
    possible = [name for name in table if is_id_heading(name)]
    # Row numbers in another column could match cells that are named by number, so they are no candidates.
    others = [name for name in table if not table[name].head(100).str.isdigit().all()]
    return list(dict.fromkeys([*likely, first, *possible, *others]))


def match_cells(cells: Sequence[str] | pd.Index, listed: pd.Index, source: object) -> np.ndarray:
    """The place of each cell among the listed names, which R may have rewritten (AAAC.1 for AAAC-1, X1A for 1A)."""
    wanted, known = pd.Index(cells), listed
    if not wanted.isin(known).all():
        loose = wanted.map(loose_key), known.map(loose_key)
        collides = loose[0].nunique() < wanted.nunique() or loose[1].nunique() < known.nunique()
        if not collides and loose[0].isin(loose[1]).sum() > wanted.isin(known).sum():
            wanted, known = loose
    if (absent := ~wanted.isin(known)).any():
        unused = listed[~known.isin(wanted)]
        raise InputError(
            f"{source}: {absent.sum():,} of the {len(wanted):,} cells are missing from it: "
            f"{first_few(pd.Index(cells)[absent], 3)}."
            + (f" It has {first_few(unused, 3)} instead." if len(unused) else "")
        )
    if (repeated := known.duplicated() & known.isin(wanted)).any():
        raise InputError(f"{source}: the cell {first_few(listed[repeated].unique())} is in it more than once.")
    first = np.flatnonzero(~known.duplicated())
    rows = first[known[first].get_indexer(wanted)]
    if (respelt := np.flatnonzero(listed[rows] != pd.Index(cells))).size:
        example = listed[rows[respelt[0]]], cells[respelt[0]]
        log.warning("%s: matched %d cells that it spells in another way, as %r for %r.", source, len(respelt), *example)
    return rows
