"""Write the report, the MultiQC content and the figure files of a result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from techrep.io.output import write_json
from techrep.report.charts import Chart, Charts
from techrep.report.page import Page, write_page

REPORT_FILE = "report.html"
FIGURES_FOLDER = "report_figures"


@dataclass(frozen=True)
class Content:
    """What one analysis shows. Each function takes its result."""

    charts: Callable[..., Charts]
    page: Callable[[Any, dict[str, Chart]], Page]
    multiqc_sections: Callable[[Any], list[dict[str, Any]]]
    figure_names: Sequence[str]  # all that `charts` may give
    section_names: Sequence[str]  # of `multiqc_sections`

    def files(self, figures: str | None) -> list[str]:
        """The names that `write` may take, which must be free before the work starts."""
        drawn = [f"{FIGURES_FOLDER}/{name}.{figures}" for name in self.figure_names if figures]
        return [REPORT_FILE, *(f"techrep_{name}_mqc.json" for name in self.section_names), *drawn]

    def drawn(self, result: Any) -> dict[str, Chart]:
        return {name: make() for name, make in self.charts(result).items()}

    def write(self, result: Any, folder: Path, figures: str | None = None) -> None:
        """Write report.html and the *_mqc.json files into an existing folder, and each figure as `figures`."""
        charts = self.drawn(result)
        write_page(self.page(result, charts), folder / REPORT_FILE)
        for section in self.multiqc_sections(result):
            write_json(section, folder / f"{section['id']}_mqc.json")
        if figures:
            _write_figures(charts, folder / FIGURES_FOLDER, figures)


def _write_figures(charts: Mapping[str, Chart], folder: Path, format: str) -> None:
    from techrep.report.to_matplotlib import save

    folder.mkdir()
    for name, chart in charts.items():
        save(chart, folder / f"{name}.{format}")
