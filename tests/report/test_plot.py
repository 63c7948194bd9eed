from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib import pyplot

import techrep
from techrep import InputError, plot
from techrep.report import to_matplotlib
from techrep.report.charts import Axis, Chart, Panel, Points

matplotlib.use("agg")


def svg_texts(path):
    return {text.text for text in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


def test_figures_are_saved_on_request(experiment, cli, robustness, awkward, tmp_path):
    options = {"design": "~ condition", "contrasts": "condition,<i>KO</i>,WT", "threads": 1, "outdir": tmp_path / "de"}
    with pytest.raises(InputError, match="'pdf', 'svg', not 'png'"):
        techrep.glmm_de(*experiment, figures="png", **options)
    result = techrep.glmm_de(*experiment, figures="svg", **options)
    folder = tmp_path / "de" / "report_figures"
    assert {path.stem for path in folder.iterdir()} == set(plot.names(result))
    assert {*awkward, "<b>one</b>", "_three"} <= svg_texts(folder / "top_hits.svg")

    cli("aggregate", robustness[1] / "labels.tsv", "--outdir", tmp_path / "bare", "--figures", "pdf")
    saved = {path.name: path.read_bytes()[:4] for path in (tmp_path / "bare" / "report_figures").iterdir()}
    assert saved == {f"{name}.pdf": b"%PDF" for name in ("map", "consensus", "scores", "score_by_k", "mixing")}


@pytest.mark.parametrize("format", ["pdf", "svg"])
def test_a_saved_figure_is_reproducible_and_replaces_no_other(robustness, tmp_path, format):
    path = tmp_path / f"figure.{format}"
    plot.save(robustness[0], "mixing", path)
    first = path.read_bytes()
    plot.save(robustness[0], "mixing", path)
    with pytest.raises(InputError, match="already exists"):
        plot.save(robustness[0], "score_by_k", path)
    assert path.read_bytes() == first


def test_each_figure_can_be_drawn_and_saved_by_the_user(robustness, awkward, tmp_path):
    for name in plot.names(robustness[0]):
        figure = plot.figure(robustness[0], name)
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            figure.savefig(tmp_path / f"{name}.svg")
        pyplot.close(figure)
    assert set(awkward[:4]) <= svg_texts(tmp_path / "mixing.svg") & svg_texts(tmp_path / "map.svg")


def test_the_report_from_python_is_that_of_the_run(robustness, circrna, tmp_path):
    for result, folder in (robustness, circrna):
        plot.report(result, tmp_path / "report.html", overwrite=True)
        assert (tmp_path / "report.html").read_bytes() == (folder / "report.html").read_bytes()


def test_a_wrong_name_is_answered_with_the_right_ones(robustness, circrna, cells, tmp_path):
    with pytest.raises(InputError, match=r"no figure 'volcano'.*'consensus'"):
        plot.figure(robustness[0], "volcano")
    with pytest.raises(InputError, match=r"no contrast 'KO'.*_vs_WT"):
        plot.figure(circrna[0], "volcano", contrast="KO")
    with pytest.raises(InputError, match=r"\.pdf or \.svg"):
        plot.save(circrna[0], "volcano", tmp_path / "volcano.png")
    with pytest.raises(InputError, match="not AnnData"):
        plot.names(cells[0])


def test_dollar_signs_in_a_title_stay_text(tmp_path):
    title = "KO against W $x_{$"
    to_matplotlib.save(
        Chart(title, "", [Panel(Axis(title), Axis(), [Points([1], [1], name=title)])]), tmp_path / "a.svg"
    )
    assert (tmp_path / "a.svg").read_text().count(f">{title}<") == 3
