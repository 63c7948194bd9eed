"""Tables as data, and as the JSON that the page shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from techrep.report.charts import Chart, Conclusion
from techrep.report.packing import packed
from techrep.report.to_plotly import chart_content

# For each column of a result: its title on the page, and its format.
Columns = Mapping[str, tuple[str, str]]


@dataclass(frozen=True)
class Profiles:
    """A figure for every row of a long table, which the page makes from a template and that row's counts.

    In a template, each point's y is a column of `counts`. The page puts the count there, times that column's factor,
    and on an axis of groups it adds each group's mean.
    """

    templates: Sequence[Chart]
    template_of_row: np.ndarray
    counts: dict[str, Any]  # from `pack_counts`
    counts_of_row: np.ndarray
    factors: np.ndarray
    without_counts: str  # the caption of a row that has none


@dataclass(frozen=True)
class Table:
    """The first column names each row, and `swatches` colour it.

    `formats` gives each numeric column's: "count", "fixed", "tenths", "percent" or "p". The search looks in the first
    column and in those that are `searched`, and in `places`: the chrom, start and end of each distinct name, in the
    order of their first rows. `filters` are columns with a few values to choose among. Choosing a row opens its figure
    among `details`, and frames the points whose `Rows` have this table's `key`. `folded` columns show only
    there, and in the saved file.
    """

    title: str
    caption: str
    frame: pd.DataFrame
    formats: Mapping[str, str]
    swatches: Sequence[str] = ()
    conclusion: Conclusion | None = None
    key: str = ""
    searched: Sequence[str] = ()
    places: pd.DataFrame | None = None
    filters: Sequence[str] = ()
    folded: Sequence[str] = ()
    details: Sequence[Chart] | Profiles = ()


def titled(table: pd.DataFrame, columns: Columns) -> tuple[pd.DataFrame, dict[str, str]]:
    """The columns that say something, under their titles, and their formats."""
    shown = {name: column for name, column in columns.items() if name in table and (table[name].dropna() != "").any()}
    return pd.DataFrame({title: table[name] for name, (title, _) in shown.items()}), dict(shown.values())


def pack_counts(counts: np.ndarray) -> dict[str, Any]:
    """NaN is a count that is not known."""
    return packed(np.nan_to_num(np.minimum(counts, 2**31) + 1).round().astype(np.uint32))


def table_content(table: Table) -> dict[str, Any]:
    searched = (*table.frame.columns[:1], *table.searched)
    content: dict[str, Any] = {
        "title": table.title,
        "key": table.key,
        "columns": [
            {"name": name, "is_searched": name in searched, "is_filter": name in table.filters}
            | {"is_folded": name in table.folded}
            | _column(column, table.formats.get(str(name), "text"))
            for name, column in table.frame.items()
        ],
        "swatches": _column(pd.Series(table.swatches), "text") if len(table.swatches) else None,
    }
    if table.places is not None:
        content["places"] = {
            "chrom": _column(table.places["chrom"], "text"),
            **{
                side: packed(np.maximum(table.places[side].to_numpy(), 0).astype(np.uint32))
                for side in ("start", "end")
            },
        }
    if not isinstance(profiles := table.details, Profiles):
        return content | {"details": [chart_content(chart) for chart in profiles]}
    content["profiles"] = {
        "templates": [chart_content(chart) for chart in profiles.templates],
        "template_of_row": packed(profiles.template_of_row.astype(np.uint32)),
        "counts": profiles.counts,
        "counts_of_row": packed(profiles.counts_of_row.astype(np.uint32)),
        "factors": packed(profiles.factors),
        "without_counts": profiles.without_counts,
    }
    return content


def _column(column: pd.Series, format: str) -> dict[str, Any]:
    if format != "text":
        return {"format": format, "values": packed(column.to_numpy(float, na_value=np.nan))}
    codes, levels = pd.factorize(column.astype(object).fillna("").astype(str))
    return {"format": format, "levels": levels.tolist(), "values": packed(codes.astype(np.uint32))}
