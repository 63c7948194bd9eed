"""results.xlsx: the shortlist, a sheet for each contrast, and one that explains the columns."""

import io
import re
from datetime import datetime
from pathlib import Path

import pandas as pd
import xlsxwriter

from techrep.report.circrna.columns import MEAN, MEANINGS, OF_SHORTLIST, SHARE
from techrep.report.circrna.view import Contrast, View
from techrep.steps.circrna.result import GlmmResult

WORKBOOK_FILE = "results.xlsx"
_SHORTLIST, _GUIDE = "Shortlist", "Columns"
_MOST_ROWS, _LONGEST_NAME = 1_048_575, 31
_OPTIONS = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True, "in_memory": True}


def write_workbook(result: GlmmResult, path: Path) -> None:
    view = View(result)
    sheets = dict(zip(_sheet_names(list(view.contrasts)), view.contrasts.values(), strict=True))
    # Text stays text: no formula, no link and no date. A fixed time of creation keeps the file reproducible.
    with xlsxwriter.Workbook(content := io.BytesIO(), _OPTIONS) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})
        if len(result.shortlist):
            _add_sheet(book, _SHORTLIST, result.shortlist.head(_MOST_ROWS))
        shown = {MEAN} if result.ratios is None else {MEAN, SHARE}
        for name, contrast in sheets.items():
            table = _contrast_rows(result, contrast)
            _add_sheet(book, name, table)
            shown |= set(table.columns)
        guide = [
            *((name, text.format(fdr=view.fdr)) for name, text in MEANINGS.items() if name in shown),
            *OF_SHORTLIST.items(),
            (f"Sheet {_SHORTLIST}", "The discoveries of each contrast, the strongest first. Absent if there are none."),
            *((f"Sheet {name}", _contents(contrast)) for name, contrast in sheets.items()),
        ]
        _add_sheet(book, _GUIDE, pd.DataFrame(guide, columns=["column", "meaning"]))
    path.write_bytes(content.getbuffer())


def _contents(contrast: Contrast) -> str:
    if (tally := contrast.tally)["withheld"]:
        return f"Empty, since {contrast.title} is withheld: {tally['withheld']}"
    return f"The tested circRNAs of {contrast.title}. The changes are relative to {tally['relative_to']}."


def _contrast_rows(result: GlmmResult, contrast: Contrast) -> pd.DataFrame:
    table = contrast.tested.head(_MOST_ROWS)
    columns = []
    for name in MEANINGS:
        if (values := {MEAN: result.normalized_counts, SHARE: result.ratios}.get(name)) is None:
            columns.append(table.filter([name]))
            continue
        values = values.reindex(table["feature"]).set_axis(table.index).iloc[:, : len(result.samples)]
        means = {group: values.loc[:, mask].mean(axis=1) for group, mask in contrast.members.items() if group}
        columns.append(pd.DataFrame(means).add_prefix(name.removesuffix("GROUP")))
    return pd.concat(columns, axis=1)


def _sheet_names(names: list[str]) -> list[str]:
    """Excel wants them short, distinct in any letter case, and without certain signs."""
    plain = [re.sub(r"[\[\]:*?/\\'\x00-\x1f]", "_", name) for name in names]
    folded = [name.casefold() for name in (*plain, _SHORTLIST, _GUIDE, "History")]
    if len(set(folded)) == len(folded) and max(map(len, plain)) <= _LONGEST_NAME:
        return plain
    # Long names differ at their ends.
    return [f"{number} {name[len(str(number)) + 1 - _LONGEST_NAME :]}" for number, name in enumerate(plain, 1)]


def _add_sheet(book: xlsxwriter.Workbook, name: str, table: pd.DataFrame) -> None:
    sheet = book.add_worksheet(name)
    bold = book.add_format({"bold": True})
    for at, (heading, column) in enumerate(table.items()):
        is_text = not pd.api.types.is_numeric_dtype(column)
        shape = "@" if is_text else "0" if column.dtype.kind == "i" else "0.00"
        width = max(len(str(heading)) + 3, max((len(text) for text in column.dropna()), default=0) if is_text else 0)
        style = book.add_format({"num_format": "0.00E+00" if re.search("p_(value|adjusted)$", str(heading)) else shape})
        sheet.set_column(at, at, min(width, 110), style)
        sheet.write_string(0, at, str(heading), bold)
        write = sheet.write_string if is_text else sheet.write_number
        for row, value in column.set_axis(range(1, len(table) + 1)).dropna().items():
            write(row, at, value, style)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
