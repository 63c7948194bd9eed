import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.manifold import trustworthiness

import techrep
from techrep.io.cells.labels import Labels
from techrep.report.clusters.content import CONTENT, page
from techrep.report.clusters.methods_paragraph import methods
from techrep.report.layout import neighbour_map, stratified_sample
from techrep.steps.clusters.aggregate import aggregate
from techrep.steps.clusters.settings import AggregateSettings


def scored(codes, *, has_original=True):
    """The result for a bare table of cells x clusterings, in which -1 is no label."""
    names = ["original"] * has_original + [f"r{number + 1}" for number in range(codes.shape[1] - has_original)]
    columns = [pd.Categorical.from_codes(column, list(map(str, range(codes.max() + 1)))) for column in codes.T]
    index = pd.Index([f"c{number}" for number in range(len(codes))], name="cell")
    table = pd.DataFrame(dict(zip(names, columns, strict=True)), index)
    return aggregate([Labels(table, {})], AggregateSettings(), threads=1)


def test_the_answer_names_what_holds_and_what_to_merge(robustness, awkward):
    result = robustness[0]
    shown = page(result, {})
    robust, merge, uncertain = shown.findings
    assert shown.headline == "The counts support 3 of the 4 clusters"
    assert [[chip.name for chip in group] for group in robust.groups] == [[awkward[3]], [awkward[2]]]
    assert [[chip.name for chip in group] for group in merge.groups] == [awkward[:2]]
    assert int(uncertain.figure) == (result.cell_scores["score"] <= 0).sum()


def test_a_cluster_keeps_its_colour(robustness):
    charts, shown = CONTENT.drawn(robustness[0]), page(robustness[0], {})
    colours = {chip.name: chip.colour for finding in shown.findings for group in finding.groups for chip in group}
    assert len(set(colours.values())) == 4
    for name, number in (("map", 0), ("consensus", 3), ("scores", 0), ("mixing", 1)):
        mark = charts[name].panels[0].marks[number]
        for label, colour in zip(mark.hover, mark.colour, strict=True):
            assert colour == colours[next(name for name in colours if f"Cluster {name}" in label)]


def test_the_heat_map_is_the_share_of_replicates_together(robustness):
    result = robustness[0]
    grid = CONTENT.drawn(result)["consensus"].panels[0].marks[0]
    labels = result.labels.set_index("cell").drop(columns="original")
    labels = labels.loc[[row.split(" (cluster")[0] for row in grid.rows]].to_numpy(str)
    np.testing.assert_allclose(grid.values, (labels[:, None] == labels).mean(axis=2), atol=1e-6)


def test_observed_against_simulated_shows_the_first_replicate(cells):
    adata = cells[0].copy()
    result = techrep.robustness(adata, replicates=2, seed=5, threads=1)
    points = CONTENT.drawn(result)["simulated"].panels[1].marks[0]
    genes = [label.split("\n")[0] for label in points.hover]
    replicate = techrep.simulate(result.model, adata, replicate=1, seed=5)
    np.testing.assert_allclose(points.x, adata[:, genes].X.toarray().var(axis=0))
    np.testing.assert_allclose(points.y, replicate[:, genes].X.toarray().var(axis=0))


@pytest.mark.parametrize(
    ("options", "said", "unsaid", "figures"),
    [
        ({"seed": 7, "resolution": 0.3}, ["seed 7", "resolution 0.3", "Traag", "low-rank"], ["Harmony"], {"dropouts"}),
        (
            {"noise": "bearscc", "capture_rate": 0.15, "batch": "plate", "method": "hierarchical", "k": 3},
            ["BEARscc model", "each level of plate", "capture rate of 0.15", "into 3 clusters", "highest mean score"],
            ["Traag", "low-rank"],
            {"alpha", "spike_variance", "dropouts", "simulated"},
        ),
        (
            {"noise": "genes", "integrate": "plate", "keep": "type=type_1", "linkage": "complete"},
            ["random half", "Korsunsky", "type=type_1 removed 90 cells and left 90 cells", "complete linkage"],
            ["spike-in"],
            set(),
        ),
        ({"method": lambda adata: adata.obs["type"]}, ["a Python function", "All 3 clusters"], ["principal"], set()),
    ],
)
def test_the_methods_are_true_to_the_run(cells, text_of, tmp_path, options, said, unsaid, figures):
    result = techrep.robustness(cells[0].copy(), replicates=3, threads=1, outdir=tmp_path, **options)
    text = text_of(tmp_path / "report.html")
    assert [words for words in said if words not in text] == []
    assert [words for words in unsaid if words in methods(result)] == []
    assert figures <= set(techrep.plot.names(result))


def test_one_population_is_reported_as_such():
    result = scored(np.random.default_rng(0).integers(3, size=(80, 21)))
    assert page(result, {}).headline == "No split of these cells survives technical noise"


@given(arrays(np.int8, st.tuples(st.integers(2, 30), st.integers(3, 5)), elements=st.integers(-1, 5)), st.booleans())
def test_any_label_table_gets_a_report(text_of, tmp_path_factory, codes, has_original):
    codes[0] = np.maximum(codes[0], 0)
    result, path = scored(codes, has_original=has_original), tmp_path_factory.getbasetemp() / "bare.html"
    techrep.plot.report(result, path, overwrite=True)
    assert "No counts were given" in text_of(path)
    points = CONTENT.drawn(result)["map"].panels[0].marks[0]
    assert np.isfinite([points.x, points.y]).sum() == 2 * len(codes)


def test_many_cells_and_clusters_give_a_small_report(text_of, tmp_path):
    clusters = np.append(np.arange(100_000) % 299, [299] * 5)
    techrep.plot.report(scored(np.column_stack([clusters] * 3)), tmp_path / "report.html")
    assert "5,000 of the 100,005 cells" in text_of(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 15e6


def test_the_command_writes_the_same_bytes_for_any_order_and_loads_no_plotting_library(robustness, tmp_path):
    labels = robustness[0].labels
    script = (
        "import sys; from techrep.cli.main import main\n"
        "try: main()\n"
        "finally: assert not {'matplotlib', 'plotly', 'sklearn'} & set(sys.modules)"
    )
    for name, table in (("a", labels), ("b", labels[::-1])):
        table.to_csv(tmp_path / f"{name}.tsv", sep="\t", index=False)
        command = [sys.executable, "-c", script, "aggregate", f"{name}.tsv", "--outdir", name]
        subprocess.run(command, cwd=tmp_path, check=True)
    for name in ("report.html", "techrep_clusters_mqc.json"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


@given(st.lists(st.integers(1, 400), min_size=1, max_size=12), st.integers(12, 300))
def test_a_sample_keeps_the_small_groups(sizes, size):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    rows = stratified_sample(groups, size, np.random.default_rng(0))
    assert len(set(rows)) == len(rows) == min(size, len(groups))
    assert (np.bincount(groups[rows]) >= np.minimum(sizes, max(size // (3 * len(sizes)), 1))).all()


def test_the_map_keeps_neighbours_together_and_strands_no_outlier():
    rng = np.random.default_rng(0)
    points = np.repeat(4 * rng.standard_normal((12, 20)), 40, axis=0) + rng.standard_normal((480, 20))
    points[0] += 200
    positions = neighbour_map(points, rng)
    assert trustworthiness(points, positions, n_neighbors=15) > 0.97
    assert np.linalg.norm(positions[1:] - positions[0], axis=1).min() < 0.1 * np.ptp(positions)
