"""Write the report, the MultiQC content and the figure files of either analysis."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from techrep.errors import InputError, first_few
from techrep.io.output import write_json
from techrep.report.charts import Chart
from techrep.report.page import write_page

REPORT_FILE = "report.html"
FIGURES_FOLDER = "report_figures"
FIGURE_FORMATS = ("pdf", "svg")
_ANALYSES = {"Robustness": "clusters", "GlmmResult": "circrna"}


def check_format(figures: str | None) -> None:
    if figures not in (None, *FIGURE_FORMATS):
        raise InputError(f"figures must be one of {first_few(FIGURE_FORMATS)}, not {figures!r}.")


def content_of(result: Any) -> ModuleType:
    """The module with this result's `charts`, `page` and `multiqc_sections`. Neither analysis loads the other."""
    if (analysis := _ANALYSES.get(type(result).__name__)) is None:
        raise InputError(f"Give the result of techrep.robustness or techrep.glmm_de, not {type(result).__name__}.")
    return import_module(f"techrep.report.{analysis}.content")


def all_charts(result: Any) -> dict[str, Chart]:
    return {name: make() for name, make in content_of(result).charts(result).items()}


def write_report(result: Any, folder: Path, figures: str | None = None) -> None:
    """Write report.html and the *_mqc.json files into an existing folder, and each figure in the format `figures`."""
    content, charts = content_of(result), all_charts(result)
    write_page(content.page(result, charts), folder / REPORT_FILE)
    for section in content.multiqc_sections(result):
        write_json(section, folder / f"{section['id']}_mqc.json")
    if figures:
        _write_figures(charts, folder / FIGURES_FOLDER, figures)


def _write_figures(charts: Mapping[str, Chart], folder: Path, format: str) -> None:
    from techrep.report.to_matplotlib import save

    folder.mkdir()
    for name, chart in charts.items():
        save(chart, folder / f"{name}.{format}")
