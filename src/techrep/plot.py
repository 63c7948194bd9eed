"""The report's figures, from Python. `result` is what `techrep.robustness` or `techrep.glmm_de` returned."""

from pathlib import Path
from typing import TYPE_CHECKING

from techrep.errors import InputError, first_few
from techrep.io.output import atomic_path
from techrep.report.page import write_page
from techrep.report.write import FIGURE_FORMATS, all_charts, content_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from techrep.report.charts import Chart
    from techrep.steps.circrna.result import GlmmResult
    from techrep.steps.clusters.aggregate import Robustness

__all__ = ["figure", "names", "report", "save"]


def names(result: "Robustness | GlmmResult") -> list[str]:
    """The figures that this result has."""
    return list(content_of(result).charts(result))


def figure(result: "Robustness | GlmmResult", name: str, *, contrast: str | None = None) -> "Figure":
    """Draw one figure with Matplotlib.

    Parameters
    ----------
    name
        One of `names(result)`.
    contrast
        For the figures of a circRNA contrast, its name in `result.results`. By default, the first.
    """
    from matplotlib import pyplot

    from techrep.report.to_matplotlib import draw

    return draw(_chart(result, name, contrast), pyplot.figure)


def save(
    result: "Robustness | GlmmResult",
    name: str,
    path: Path | str,
    *,
    contrast: str | None = None,
    overwrite: bool = False,
) -> None:
    """Save one figure as PDF or SVG, by the ending of `path`. Another file there is replaced only with `overwrite`."""
    from techrep.report import to_matplotlib

    if Path(path).suffix[1:] not in FIGURE_FORMATS:
        raise InputError(f"{path}: end the name in .pdf or .svg. For other formats, use figure(...).savefig(path).")
    chart = _chart(result, name, contrast)
    with atomic_path(Path(path), overwrite=overwrite) as scratch:
        to_matplotlib.save(chart, scratch)


def report(result: "Robustness | GlmmResult", path: Path | str, *, overwrite: bool = False) -> None:
    """Write the HTML report of a result that was computed without `outdir`."""
    page = content_of(result).page(result, all_charts(result))
    with atomic_path(Path(path), overwrite=overwrite) as scratch:
        write_page(page, scratch)


def _chart(result: "Robustness | GlmmResult", name: str, contrast: str | None) -> "Chart":
    content = content_of(result)
    if contrast is not None and contrast not in (known := result.summary.get("contrasts", ())):
        raise InputError(f"There is no contrast {contrast!r}. This result has {first_few(known, 20) or 'none'}.")
    charts = content.charts(result) if contrast is None else content.charts(result, [contrast])
    if name not in charts:
        raise InputError(f"There is no figure {name!r}. This result has {first_few(charts, 50)}.")
    return charts[name]()
