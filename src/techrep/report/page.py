"""The one self-contained page that both analyses fill."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from techrep import __version__
from techrep.report.charts import Bars, Chart, Line, Points
from techrep.report.citations import REFERENCES, cited
from techrep.report.to_plotly import plotly_figure, plotly_script
from techrep.runtime.provenance import fingerprint

_RECORDED = ("settings", "seed", "inputs", "input_checksum", "model_checksum", "versions")


@dataclass(frozen=True)
class Chip:
    name: str
    colour: str


@dataclass(frozen=True)
class Finding:
    """One card of the answer: a figure, what it counts, and groups of named things."""

    figure: str
    label: str
    colour: str
    text: str = ""
    groups: Sequence[Sequence[Chip]] = ()


@dataclass(frozen=True)
class Table:
    """`formats` gives each numeric column's: "count", "fixed" or "p". `swatches` colour the first column.

    Choosing one of the first rows shows its chart among `details`.
    """

    title: str
    caption: str
    frame: pd.DataFrame
    formats: Mapping[str, str]
    swatches: Sequence[str] = ()
    details: Sequence[Chart] = ()


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[Chart | Table]
    introduction: str = ""


@dataclass(frozen=True)
class Page:
    analysis: str
    headline: str
    facts: Sequence[str]
    findings: Sequence[Finding]
    warnings: Sequence[str]
    caveat: str
    sections: Sequence[Section]
    methods: str
    summary: Mapping[str, Any] = field(repr=False)


def run_id(summary: Mapping[str, Any]) -> str:
    """A short name that tells runs apart, and is the same wherever one is repeated."""
    return fingerprint(summary)[:6]


def write_page(page: Page, path: Path) -> None:
    payload: list[dict[str, Any]] = []

    def keep(content: dict[str, Any]) -> int:
        payload.append(content)
        return len(payload) - 1

    template = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined).from_string(
        _asset("page.html")
    )
    html = template.render(
        page=page,
        sections=[section for section in page.sections if section.items],
        keep_panel=lambda panel: keep(plotly_figure(panel)),
        keep_table=lambda table: keep(_table_content(table)),
        # With "<" escaped, no text can end the script element.
        payload=lambda: Markup(json.dumps(payload, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")),
        key_shape=_key_shape,
        references=[REFERENCES[name] for name in cited(page.methods)],
        settings=list(_flattened({key: page.summary.get(key) for key in _RECORDED})),
        run=run_id(page.summary),
        version=__version__,
        style=Markup(_asset("page.css")),
        script=Markup(_asset("page.js")),
        plotly=Markup(plotly_script()),
    )
    path.write_text(html, encoding="utf-8", newline="\n")


def _asset(name: str) -> str:
    return (files("techrep.report") / "assets" / name).read_text(encoding="utf-8")


def _key_shape(mark: Points | Line | Bars) -> str:
    if isinstance(mark, Line):
        return "dashed" if mark.dashed else "line"
    return mark.shape if isinstance(mark, Points) else "square"


def _table_content(table: Table) -> dict[str, Any]:
    columns = []
    for name, column in table.frame.items():
        kind = table.formats.get(str(name), "text")
        values = column.astype(str).tolist() if kind == "text" else column.tolist()
        if kind in ("fixed", "p"):
            values = [float(f"{value:.5g}") if value - value == 0 else None for value in values]
        columns.append({"name": name, "format": kind, "values": values})
    details = [
        {
            "title": chart.title,
            "caption": chart.caption,
            "legend": [[mark.name, mark.colour] for mark in chart.legend],
            "panels": [dict(plotly_figure(panel), height=panel.height) for panel in chart.panels],
        }
        for chart in table.details
    ]
    return {"columns": columns, "swatches": list(table.swatches), "details": details}


def _flattened(content: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in content.items():
        name = prefix + str(key).replace("_", " ")
        if isinstance(value, Mapping):
            yield from _flattened(value, "" if key == "settings" else f"{prefix}{key} / ")
        elif isinstance(value, list | tuple):
            if value:
                yield name, "; ".join(map(str, value))
        elif value is not None:
            yield name, ("yes" if value else "no") if isinstance(value, bool) else str(value)
