"""Where a text matrix has its header, its ids and its numbers."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median_high

import numpy as np

from techrep.errors import InputError, first_few
from techrep.io.fields import clean_names, is_missing, is_number
from techrep.io.limits import MAX_TEXT_COLUMNS
from techrep.io.names import GENE_LIKE, are_cell_annotations, is_annotation_heading, matches
from techrep.io.text import (
    COMMENT_MARKS,
    are_row_numbers,
    check_width,
    filled_width,
    find_separator,
    is_id_heading,
    split_line,
)

_ENOUGH_ROWS = 5


@dataclass(frozen=True)
class Layout:
    separator: str
    start: int  # lines above the first row of numbers
    names: list[str] | None  # one for each column, or None without a header
    id_column: int
    is_value: np.ndarray
    titles: list[str]


def find_layout(lines: list[str], path: Path) -> Layout:
    """Work the layout out from a file's first lines."""
    separator = find_separator(lines)
    check_width(lines, separator, MAX_TEXT_COLUMNS, path)
    rows = {at: row for at, line in enumerate(lines) if any(row := split_line(line, separator))}
    plain = [at for at in rows if not lines[at].startswith(COMMENT_MARKS)]
    widths = [width for at in plain if (width := filled_width(rows[at])) > 1]
    if not widths:
        raise InputError(
            f"{path}: this is not a table of ids and numbers: no line has two fields with a tab, comma or "
            f"semicolon between them. It starts with {next(filter(str.strip, lines)).strip()[:60]!r}."
        )
    width = median_high(widths[len(widths) // 2 :] if len(widths) < _ENOUGH_ROWS else widths)
    first = _first_full_row(rows, plain, width)
    names, start = _header(rows, plain, first, width)
    body = [rows[at] for at in plain if at >= start and filled_width(rows[at]) > 1]
    if not body:
        raise InputError(f"{path}: there are no rows of numbers below the header.")
    if names is not None:
        width = max(width, filled_width(names))
        names = clean_names((names + [""] * width)[:width])
    body = [row + [""] * (width - len(row)) for row in body]
    id_column, is_value = _column_roles(names or [""] * width, body, path)
    if not is_value.any():
        raise InputError(f"{path}: no column holds numbers. One of its rows is {first_few(body[0][:width])}.")
    header = max((at for at in rows if at < start), default=0) if names else start
    titles = [" ".join(filter(None, rows[at]))[:80] for at in plain if at < header]
    return Layout(separator, start, names, id_column, is_value, titles)


def _column_roles(names: list[str], body: list[list[str]], path: Path) -> tuple[int, np.ndarray]:
    """The column of ids, and which columns hold values."""

    def holds_values(column: int) -> bool:
        if is_annotation_heading(names[column]):
            return False
        if all(is_number(row[column]) for row in body[:_ENOUGH_ROWS]):
            return True
        fields = [row[column] for row in body if not is_missing(row[column])]
        # Text among numbers is a fault to report. It must not turn a cell into an annotation.
        numbers = sum(map(is_number, fields))
        words = sum(len(text) > 1 and not is_number(text) for text in fields)
        return numbers > 0 and 2 * numbers >= words if fields else bool(names[column])

    first = next(at for at, name in enumerate(names) if name or any(row[at] for row in body))
    is_value = np.array([at > first and holds_values(at) for at in range(len(names))])
    # Annotations stand before or after the values, so a column of text in their midst is a fault too.
    counts = np.flatnonzero(is_value & ~are_cell_annotations(names)).tolist() or [0]
    for at in counts[0] + np.flatnonzero(~is_value[counts[0] : counts[-1]]):
        is_value[at] = bool(names[at] and names[counts[0]]) and not is_annotation_heading(names[at])

    ids, corner = [row[first] for row in body], names[first]
    named = [at for at, name in enumerate(names) if at > first and not is_value[at] and is_id_heading(name)]
    # A table can start with what its cells share, as CosMx's does with the field of view.
    if named and are_cell_annotations([corner])[0] and len(set(ids)) < len(ids):
        is_value[first] = holds_values(first)
        return max(named, key=lambda at: len({row[at] for row in body})), is_value
    if is_id_heading(corner) or is_annotation_heading(corner) or not all(map(is_number, ids)):
        return first, is_value
    if are_row_numbers(ids) and any(names) and not is_value[first + 1 :][:1].all():
        return first + 1, is_value
    could_be_ids = len(set(ids)) == len(ids) and "0" not in ids
    if corner and len(names) - 1 in named:
        if could_be_ids:
            raise InputError(
                f"{path}: the ids could be in {corner!r} or in {names[-1]!r}. "
                "Put them in the first column, under the heading 'id'."
            )
        is_value[first] = True
        return len(names) - 1, is_value
    if corner and not could_be_ids and not are_row_numbers(ids):
        raise InputError(
            f"{path}: the rows have no names: the table starts with the columns {first_few(names[first : first + 2])}, "
            "and the first holds numbers that are no ids. Put a column with a distinct name for each row before them."
        )
    return first, is_value


def _first_full_row(rows: dict[int, list[str]], plain: list[int], width: int) -> int:
    full = [at for at in plain if filled_width(rows[at]) == width]
    # A title can be as wide as a narrow table; the header then follows it before any numbers.
    for at in full[:_ENOUGH_ROWS]:
        if not any(map(is_number, rows[at][1:])) and (is_id_heading(rows[at][0]) or not rows[at][0]):
            return at
        if any(map(is_number, rows[at][1:])) and at + 1 in rows:
            break
    return full[0]


def _header(rows: dict[int, list[str]], plain: list[int], first: int, width: int) -> tuple[list[str] | None, int]:
    """The names, if there are any, and the line at which the numbers start."""
    row = rows[first][:width]
    corner, numbers = row[0], list(filter(is_number, row[1:]))
    below = next((rows[at] for at in plain if at > first), [])
    if is_id_heading(corner) or (not corner and (below[:1] != [""] or not numbers)):
        return row, first + 1
    above = max((at for at in rows if at < first), default=None)
    if numbers and above is not None:
        names = rows[above][: filled_width(rows[above])]
        if above not in plain:
            if len(names) == width and (width > 2 or is_id_heading(names[0])):
                return [names[0].lstrip("# "), *names[1:]], first
        elif len(names) >= width or (len(names) == width - 1 and is_id_heading(names[0])):
            return names, first
        elif len(names) == width - 1 and (width > 2 or above + 1 == first):  # R has no heading above its row names
            return ["", *names], first
    words_over_numbers = any(
        not is_number(name) and not is_missing(name) and is_number(field)
        for name, field in zip(row[1:], below[1:], strict=False)
    )
    numbered = len(numbers) == width - 1 > 2 and are_row_numbers([number.lstrip("0") or "0" for number in numbers])
    # A fault in the first row of a table without a header must not turn that row into one.
    is_data = matches([corner], GENE_LIKE)[0] or all(map(is_missing, row[1:]))
    if (not numbers or words_over_numbers or numbered) and not is_data:
        return row, first + 1
    return None, first
