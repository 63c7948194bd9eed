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
    """A copy of obs with the table's columns, as text. They replace any of the same name."""
    return join_cell_table(obs, path)[0]


def join_cell_table(obs: pd.DataFrame, path: Path | str) -> tuple[pd.DataFrame, np.ndarray]:
    """`annotate_cells`, and which cells the table lists. The others have empty values."""
    table = read_table(path)
    candidates = _id_columns(table)
    ids = max(candidates, key=lambda name: obs.index.isin(table[name]).sum())
    if not obs.index.isin(table[ids]).any():
        keys = set(map(loose_key, obs.index))
        ids = max(candidates, key=lambda name: len(keys.intersection(map(loose_key, table[name]))))
    table = table.drop_duplicates()
    rows = match_cells(obs.index, pd.Index(table[ids]), path, may_lack=True)
    annotated = obs.copy()
    for name in table.columns.drop(ids):
        annotated[name] = np.where(rows >= 0, table[name].to_numpy()[rows], "")
    return annotated, rows >= 0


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


def match_cells(
    cells: Sequence[str] | pd.Index, listed: pd.Index, source: object, *, may_lack: bool = False
) -> np.ndarray:
    """The place of each cell among the listed names, which R may have rewritten (AAAC.1 for AAAC-1, X1A for 1A).

    With `may_lack`, an unlisted cell gets -1, unless there are names to spare: it could be misspelt among those.
    """
    wanted, known = pd.Index(cells), listed
    if not wanted.isin(known).all():
        loose = wanted.map(loose_key), known.map(loose_key)
        collides = loose[0].nunique() < wanted.nunique() or loose[1].nunique() < known.nunique()
        if not collides and loose[0].isin(loose[1]).sum() > wanted.isin(known).sum():
            wanted, known = loose
    absent, unused = ~wanted.isin(known), listed[~known.isin(wanted)]
    if absent.any() and (not may_lack or absent.all() or len(unused)):
        missing = first_few(pd.Index(cells)[absent], 3)
        fault = f"{absent.sum():,} of the {len(wanted):,} cells are missing from it: {missing}."
        if len(unused):
            fault += f" It has {first_few(unused, 3)} instead."
        if may_lack and not absent.all():
            fault += (
                " If these are the same cells, spell them alike. If not, remove the rows of the other cells, or add "
                "rows with an empty label for the missing ones."
            )
        raise InputError(f"{source}: {fault}")
    if (repeated := known.duplicated() & known.isin(wanted)).any():
        raise InputError(f"{source}: the cell {first_few(listed[repeated].unique())} is in it more than once.")
    first = np.flatnonzero(~known.duplicated())
    rows = np.where(absent, -1, first[known[first].get_indexer(wanted)])
    if (respelt := np.flatnonzero(~absent & (listed[rows] != pd.Index(cells)))).size:
        example = listed[rows[respelt[0]]], cells[respelt[0]]
        log.warning("%s: matched %d cells that it spells in another way, as %r for %r.", source, len(respelt), *example)
    return rows
