"""Where a text matrix has its ids and its numbers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from techrep.errors import InputError, first_few
from techrep.io.fields import clean_names, is_missing, is_number
from techrep.io.header import find_header, has_words_over_numbers
from techrep.io.names import GENE_LIKE, are_cell_annotations, is_annotation_heading, matches
from techrep.io.text import are_row_numbers, filled_width, is_id_heading

_ENOUGH_ROWS = 5  # A column that starts with so many numbers holds values, which spares a look at the rest.


@dataclass(frozen=True)
class Layout:
    separator: str
    start: int  # lines above the first row of numbers
    has_header: bool
    names: list[str]  # one for each column, and empty without a header
    id_column: int
    is_value: np.ndarray
    titles: list[str]


def find_layout(lines: list[str], path: Path) -> Layout:
    """Work the layout out from a file's first lines."""
    header = find_header(lines, path, is_matrix=True)
    if header.width == 1:
        raise InputError(
            f"{path}: this is not a table of ids and numbers: no line has two fields with a tab, comma or "
            f"semicolon between them. It starts with {next(filter(str.strip, lines)).strip()[:60]!r}."
        )
    names = header.names[: filled_width(header.names)]
    body = [row for row in header.rows if filled_width(row) > 1]
    above = header.titles.get(header.line_number - 1, [])
    if filled_width(above) == header.width and any(map(is_number, above[1:])) and not above[0].endswith(":"):
        raise InputError(f"{path}: the header (line {header.line_number}) has rows of numbers above it.")
    if is_comment := lines[header.line_number - 1].startswith("#"):
        names[0] = names[0].lstrip("# ")
    # R writes no heading above its row names. If the first heading is of ids, those can only be row numbers.
    if len(names) == header.width - 1 and (not is_id_heading(names[0]) or are_row_numbers([row[0] for row in body])):
        names.insert(0, "")
    # Any remark with one comma is as wide as a table of one cell.
    has_header = (len(names) > 2 or is_id_heading(names[0])) if is_comment else _is_header(names, next(iter(body), []))
    # The tables of htseq-count and STAR have no title, so a lone name above one is a row that has lost its counts.
    if not has_header and len(above) > 1 and filled_width(above) == 1 and " " not in above[0]:
        raise InputError(f"{path}: line {header.line_number - 1} ({above[0]!r}): the value is missing.")
    if not has_header:
        names, body = [], body if is_comment else [names, *body]
    if not body:
        raise InputError(f"{path}: there are no rows of numbers below the header.")
    width = max(header.width, len(names))
    names, *body = (row + [""] * (width - len(row)) for row in [clean_names(names), *body])
    id_column, is_value = _column_roles(names, body, path)
    if not is_value.any():
        raise InputError(f"{path}: no column holds numbers. One of its rows is {first_few(body[0][:width])}.")
    return Layout(
        separator=header.separator,
        start=header.line_number if has_header else header.line_number - 1,
        has_header=has_header,
        names=names,
        id_column=id_column,
        is_value=is_value,
        titles=[" ".join(filter(None, row))[:80] for row in header.titles.values()],
    )


def _is_header(row: list[str], below: list[str]) -> bool:
    """Whether the first line names the columns. The tables of htseq-count and STAR start with a gene."""
    corner, numbers = row[0], list(filter(is_number, row[1:]))
    if is_id_heading(corner) or (not corner and (below[:1] != [""] or not numbers)):
        return True
    # A fault in the first row of a table without a header must not turn that row into one.
    if matches([corner], GENE_LIKE)[0] or all(map(is_missing, row[1:])):
        return False
    numbered = len(numbers) == len(row) - 1 > 2 and are_row_numbers([number.lstrip("0") or "0" for number in numbers])
    return not numbers or numbered or has_words_over_numbers(row, below)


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
