"""An Excel sheet as tab-separated text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime, time
from pathlib import Path
from typing import Any

import openpyxl

from techrep.errors import InputError, first_few
from techrep.io.text import SAMPLE_LINES, filled_width, heading_key
from techrep.runtime.progress import log
from techrep.runtime.resources import size_text

MAX_UNPACKED = 10**9
MAX_SHEET_CELLS = 20_000_000


def sheet_as_text(path: Path, required: Sequence[str]) -> str:
    """The first visible sheet with the required columns, or failing that with a table."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED:
            raise InputError(
                f"{path}: it unpacks to {size_text(unpacked)}; the limit is {size_text(MAX_UNPACKED)}. Save it as CSV."
            )
        # The warnings are about styles and extensions, which do not change a value.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            sheets = {sheet.title: _rows(sheet, path) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except (InputError, OSError):
        raise
    except Exception as error:
        raise InputError(f"{path}: this is not a readable Excel workbook ({error}).") from error

    wanted = set(map(heading_key, required))
    tables = [name for name, rows in sheets.items() if sum(len(row) > 1 for row in rows) > 1]
    fitting = [name for name in tables if any(wanted <= set(map(heading_key, r)) for r in sheets[name][:SAMPLE_LINES])]
    chosen = fitting or tables or [name for name, rows in sheets.items() if any(rows)]
    if not chosen:
        return ""
    if len(chosen) > 1:
        log.warning("%s: reading the sheet %r, and not %s.", path, chosen[0], first_few(chosen[1:]))
    text = io.StringIO()
    width = max(map(len, sheets[chosen[0]]))
    _check_size(width * len(sheets[chosen[0]]), path)
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(row + [""] * (width - len(row)) for row in sheets[chosen[0]])
    return text.getvalue()


def _rows(sheet: Any, path: Path) -> list[list[str]]:
    sheet.reset_dimensions()  # the declared size is often wrong
    rows, size = [], 0
    for cells in sheet.iter_rows():
        size += max(len(cells), 10)
        _check_size(size, path)
        row = [_shown(cell) for cell in cells]
        rows.append(row[: filled_width(row)])
    return rows


def _check_size(cells: int, path: Path) -> None:
    if cells > MAX_SHEET_CELLS:
        raise InputError(f"{path}: a sheet spans more than the limit of {MAX_SHEET_CELLS:,} cells. Save it as CSV.")


def _shown(cell: Any) -> str:
    """The text that the user sees, where that is an id: 001 and 1-Mar are stored as a number and a date."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        if short := {"d-mmm": f"{value.day}-{value:%b}", "dd-mmm": f"{value:%d-%b}"}.get(
            cell.number_format.replace("\\", "")
        ):
            return short
        return str(value.date() if value.time() == time() else value)
    if isinstance(value, int | float) and float(value).is_integer():
        return str(int(value)).zfill(len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0)
    return str(value).strip().replace("\r", "")
