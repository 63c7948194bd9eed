"""Delimited tables of numbers with ids, read block by block so that the zeros are never held."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from techrep.errors import InputError, first_few
from techrep.io.fields import from_fields, number_fault, parse_numbers
from techrep.io.limits import MAX_COUNT, check_lengths
from techrep.io.matrix_layout import Layout, find_layout
from techrep.io.names import SUMMARY, matches, name_from_path
from techrep.io.scan import scan, whole_lines
from techrep.io.text import open_text, sample_lines
from techrep.runtime.resources import require_memory

_BLOCKS_BETWEEN_CHECKS = 16


@dataclass(frozen=True)
class TextMatrix:
    """`values` are int32 if all are whole, else float64. None is missing; they may be negative."""

    rows: list[str]
    columns: list[str]
    values: sparse.csr_array
    corner: str = ""  # the heading above the ids
    annotations: dict[str, list[str]] = field(default_factory=dict)  # the other columns of text, and lengths or places
    has_header: bool = True  # without one, the columns are named after the file
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Block:
    """Rows of the file. A negative entry -k stands for the text `words[k - 1]`, which is not yet a number."""

    line_numbers: np.ndarray
    texts: list[pa.Array]  # one for each column that holds no values
    entries: sparse.csr_array
    words: pa.Array


def read_matrix(path: Path | str) -> TextMatrix:
    """Read a table with ids in its first column, as counting tools, R, pandas and spreadsheets write it."""
    path = Path(path)
    with open_text(path) as stream:
        lines = sample_lines(stream, path)
        layout = find_layout(lines, path)
        blocks = list(_blocks(stream, "".join(lines[layout.start :]), layout, path))
    texts = {
        int(column): pa.chunked_array([block.texts[at] for block in blocks]).to_pylist()
        for at, column in enumerate(np.flatnonzero(~layout.is_value))
    }
    rows = texts.pop(layout.id_column)
    if not rows:
        raise InputError(f"{path}: there are no rows of numbers below the header.")
    line_numbers = np.concatenate([block.line_numbers for block in blocks])
    if "" in rows:
        raise InputError(f"{path}: line {line_numbers[rows.index('')]} has numbers but no id.")
    values, words = _stack(blocks)
    places = np.flatnonzero(layout.is_value)
    names = layout.names or [""] * len(layout.is_value)
    notes = [f"Skipped the lines above the table: {first_few(layout.titles)}."] if layout.titles else []

    if not all(names[place] for place in places):
        counted = _counted_columns(values, words, rows, layout, path)
        values, places = values[:, counted], places[counted]
    columns = [names[place] for place in places]
    if layout.names is None:
        stem = name_from_path(path)
        columns = [stem] if len(places) == 1 else [f"{stem}_{at + 1}" for at in range(len(places))]
    _read_words(values, words, path, lambda row, at: f"line {line_numbers[row]} ({rows[row]!r}), {columns[at]!r}")
    annotations = {
        names[at] or f"column_{at + 1}": text
        for at, text in texts.items()
        if any(text) and (at > layout.id_column or names[at])
    }
    return TextMatrix(rows, columns, values, names[layout.id_column], annotations, layout.names is not None, notes)


def _blocks(stream: TextIO, start: str, layout: Layout, path: Path) -> Iterator[_Block]:
    line_number, n_rows, held, n_blocks = layout.start + 1, 0, 0, 0
    for text in whole_lines(stream, path, start):
        block, n_lines = _scan(text, layout, line_number, path)
        yield block
        line_number, n_rows = line_number + n_lines, n_rows + len(block.line_numbers)
        check_lengths(path, n_rows, len(layout.is_value))
        held += 8 * block.entries.nnz + 3 * block.words.nbytes + 80 * len(block.line_numbers) * len(block.texts)
        if (n_blocks := n_blocks + 1) % _BLOCKS_BETWEEN_CHECKS == 0:
            require_memory(held, f"Reading {path} past line {line_number:,}")


def _scan(text: str, layout: Layout, line_number: int, path: Path) -> tuple[_Block, int]:
    columns, values, row_ends, row_widths, fields = scan(text, layout.separator, layout.is_value)
    words, n_lines = from_fields(fields), len(row_widths)

    # From here on the work is on the few entries that are words.
    width = len(layout.is_value)
    word_at = np.flatnonzero(values < 0)
    word_row, word_column = np.searchsorted(row_ends, word_at, side="right") - 1, columns[word_at]
    filled = pc.binary_length(words).to_numpy() > 0
    is_blank = np.bincount(word_row[~filled], minlength=n_lines) == row_widths
    too_long = np.bincount(word_row[filled & (word_column >= width)], minlength=n_lines) > 0
    too_short = row_widths <= np.flatnonzero(layout.is_value)[-1]
    marked = word_row[(word_column == 0) & _are_comments(words)]
    is_blank[marked] |= (too_long | too_short | (np.bincount(word_row, minlength=n_lines) == row_widths))[marked]
    if (faulty := (too_long | too_short) & ~is_blank).any():
        line = int(faulty.argmax())
        raise InputError(
            f"{path}: line {line_number + line} has {row_widths[line]} fields where {width} are expected. "
            + ("A value that holds the separator needs quotes." if too_long[line] else "Is the file cut short?")
        )

    kept_rows = np.flatnonzero(~is_blank)
    in_table = ~is_blank[word_row] & (word_column < width)
    is_entry = in_table & layout.is_value[np.minimum(word_column, width - 1)]
    is_text = in_table & ~is_entry
    grid = np.full((np.count_nonzero(~layout.is_value), n_lines), -1, dtype=np.int32)
    grid[np.cumsum(~layout.is_value)[word_column[is_text]] - 1, word_row[is_text]] = np.flatnonzero(is_text)
    texts = [words.take(pa.array(at, mask=at < 0)).fill_null("") for at in grid[:, kept_rows]]

    distinct = words.filter(is_entry).dictionary_encode()
    values[word_at] = 0
    values[word_at[is_entry]] = -1 - distinct.indices.to_numpy()
    entries = sparse.csr_array((values, columns, row_ends), shape=(n_lines, max(width, row_widths.max())))
    entries.eliminate_zeros()
    entries = entries[kept_rows]
    place = (np.cumsum(layout.is_value) - 1).astype(np.int32)
    entries = sparse.csr_array(
        (entries.data, place[entries.indices], entries.indptr), shape=(len(kept_rows), int(place[-1]) + 1)
    )
    return _Block(line_number + kept_rows, texts, entries, distinct.dictionary), n_lines


def _are_comments(words: pa.Array) -> np.ndarray:
    # An id can start with # too, but not with a space or another # after it.
    return pc.match_substring_regex(words, "^(#([# ]|$)|```)").to_numpy(zero_copy_only=False)


def _stack(blocks: list[_Block]) -> tuple[sparse.csr_array, pa.Array]:
    """Join the blocks and free them."""
    n_words = 0
    for block in blocks:
        if len(block.words):
            block.entries.data[block.entries.data < 0] -= n_words
            n_words += len(block.words)
    words = pa.concat_arrays([block.words.cast(pa.large_string()) for block in blocks])
    values = sparse.vstack([block.entries for block in blocks], format="csr")
    blocks.clear()
    return values, words


def _counted_columns(
    values: sparse.csr_array, words: pa.Array, rows: list[str], layout: Layout, path: Path
) -> np.ndarray:
    """Which columns without a name hold counts. htseq-count leaves its attributes empty in its summary rows."""

    def is_empty(entry: int) -> bool:
        return entry < 0 and not words[-1 - entry].as_py()

    summary = values[np.flatnonzero(matches(rows, SUMMARY))]
    empty = [column for column, entry in zip(summary.indices, summary.data, strict=True) if is_empty(entry)]
    counted = np.bincount(np.array(empty, dtype=int), minlength=values.shape[1]) < max(summary.shape[0], 1)
    if layout.names is not None:
        if nameless := [place + 1 for place in np.flatnonzero(layout.is_value)[counted] if not layout.names[place]]:
            raise InputError(f"{path}: column {nameless[0]} has numbers but no name in the header.")
    elif not summary.shape[0] and len(counted) > 1:
        raise InputError(
            f"{path}: no header names the {len(counted):,} columns of numbers (line {layout.start + 1} is the first "
            "of the table). Add one, with 'gene' above the ids and a name for every column."
        )
    if not counted.any():
        raise InputError(f"{path}: no column holds counts.")
    return counted


def _meaning_of_marks(words: pa.Array, largest_unmarked: int) -> Literal["decimal", "thousands"] | None:
    """What the numbers written without a mark show about 1,234 and 1.234."""
    if not 0 < largest_unmarked < 1000:
        return "decimal"
    # A format that writes 12 for twelve does not write 1.200 for a fraction.
    return "thousands" if pc.any(pc.match_substring_regex(words, "^[1-9][0-9]{0,2}[.,][0-9]{2}0$")).as_py() else None


def _read_words(values: sparse.csr_array, words: pa.Array, path: Path, locate: Callable[[int, int], str]) -> None:
    """Replace the entries that stand for text by their numbers."""
    if not len(words):
        return
    numbers = parse_numbers(words, marks=_meaning_of_marks(words, int(values.data.max())))
    at = np.flatnonzero(values.data < 0)
    which = -1 - values.data[at]
    found = numbers.values[which]
    if (faulty := ~np.isfinite(found)).any():
        entry, word = at[faulty.argmax()], which[faulty.argmax()]
        place = locate(int(np.searchsorted(values.indptr, entry, side="right")) - 1, values.indices[entry])
        others = f" In all, {faulty.sum():,} values cannot be read." if faulty.sum() > 1 else ""
        fault = number_fault(words[word].as_py(), numbers.ambiguous[word])
        raise InputError(f"{path}: {place}: {fault}.{others}")
    if (found != np.rint(found)).any() or (np.abs(found) > MAX_COUNT).any():
        values.data = values.data.astype(np.float64)
    values.data[at] = found
    values.eliminate_zeros()
