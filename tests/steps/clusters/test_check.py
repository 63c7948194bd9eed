"""`check`, and the same verdicts in `run` and `aggregate`."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import techrep
from techrep.generate import generate_cells

NOT_DISTINCT = {"a1": "not distinct from a2", "a2": "not distinct from a1", "b": "robust", "c": "robust"}


@pytest.fixture
def over_clustered(three_types):
    """Three types, the first cut in two at random."""
    fine = three_types.obs["type"].astype(str).map({"type_1": "a1", "type_2": "b", "type_3": "c"})
    fine[fine == "a1"] = ["a1", "a2"] * 30
    three_types.obs["fine"] = fine
    return three_types


def verdicts(clusters, clustering="original"):
    return clusters[clusters["clustering"] == clustering].set_index("cluster")["verdict"].to_dict()


def table(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False)


def test_check_run_and_aggregate_give_one_verdict(over_clustered, command, files):
    over_clustered.write_h5ad("in.h5ad")
    command("check in.h5ad --labels fine --outdir check")
    command("run in.h5ad --labels fine --replicates 2 --resolution 0.01 --threads 1 --outdir run")
    command("run in.h5ad --labels fine --replicates 2 --method kmeans --k 9 --noise genes --threads 1 --outdir other")
    command("aggregate run/labels.tsv --counts in.h5ad --labels fine --outdir aggregate")
    merged = over_clustered.obs["fine"].astype(str).replace(["a1", "a2"], "a1+a2").tolist()
    borders = [
        table(files / route / "borders.tsv").query("clustering == 'original'")[["a", "b", "verdict", "p_value"]]
        for route in ("check", "run", "other", "aggregate")
    ]
    for route, found in zip(("check", "run", "other", "aggregate"), borders, strict=True):
        assert verdicts(table(files / route / "clusters.tsv")) == NOT_DISTINCT
        assert table(files / route / "cell_scores.tsv")["merged"].tolist() == merged
        pd.testing.assert_frame_equal(found, borders[0])
        assert "(a1,a2)noise" in (files / route / "tree.nwk").read_text()
    summary = json.loads((files / "check" / "summary.json").read_text())
    assert summary["answer"] == (
        "Of 4 clusters: 2 robust, 2 not distinct from a neighbour. Merging across noise leaves 3. "
        "The cells form 3 separate populations."
    )
    assert (summary["recommended_labels"], summary["populations"]) == ("population", 3)


def test_with_no_labels_the_populations_are_found_and_judged(three_types, command, files):
    three_types.write_h5ad("in.h5ad")
    command("check in.h5ad --outdir out")
    result = techrep.check(three_types)
    assert repr(result) == "Check: The cells form 3 populations: 3 robust."
    assert result.clusters["cluster"].tolist() == ["1", "2", "3"]
    assert adjusted_rand_score(three_types.obs["type"], three_types.obs["techrep_population"]) == 1
    written = table(files / "out" / "cell_scores.tsv")["population"].astype(str)
    assert written.tolist() == three_types.obs["techrep_population"].tolist()
    assert "The cells form 3 populations" in (files / "out" / "report.html").read_text()
    assert repr(techrep.check(generate_cells([200], genes=300))) == "Check: One population: no gap parts these cells."


def test_a_label_to_split_gets_its_parts_with_their_genes_and_a_map(three_types, tmp_path):
    three_types.obs["coarse"] = np.where(three_types.obs["type"] == "type_1", "alone", "lump")
    result = techrep.check(three_types, labels="coarse", outdir=tmp_path, figures="svg")
    assert verdicts(result.clusters) == {"alone": "robust", "lump": "holds 2 populations"}
    assert adjusted_rand_score(three_types.obs["type"], three_types.obs["techrep_population"]) == 1
    assert result.parts["population"].tolist() == ["lump.1", "lump.2"]
    shares = three_types.to_df().pipe(lambda counts: counts.div(counts.sum(axis=1), axis=0))
    means = shares.groupby(three_types.obs["techrep_population"], observed=True).mean()
    for part, other in zip(table(tmp_path / "parts.tsv").itertuples(), ("lump.2", "lump.1"), strict=True):
        assert len(genes := part.genes.split(", ")) == 5
        assert (means.loc[part.population, genes] > 2 * means.loc[other, genes]).all()
    assert "lump.2" in (tmp_path / "report_figures" / "populations.svg").read_text()


def test_populations_are_sought_within_what_the_clusterer_corrects_for():
    adata = generate_cells([120, 120], genes=400, marker_share=0.1)
    adata.obs["plate"] = np.arange(240) % 2
    effects = np.random.default_rng(0).integers(1, 4, (2, 400))
    adata.X = sparse.csr_matrix(np.random.default_rng(1).binomial(adata.X.toarray(), 1 / effects[adata.obs["plate"]]))
    assert techrep.check(adata).summary["populations"] == 4
    techrep.robustness(adata, integrate="plate", replicates=2, threads=1)
    assert adjusted_rand_score(adata.obs["type"], adata.obs["techrep_population"]) == 1


def test_several_columns_are_judged_in_one_run(over_clustered):
    for result in (
        techrep.check(over_clustered, labels=["type", "fine"]),
        techrep.robustness(over_clustered, labels="type,fine", replicates=2, threads=1),
    ):
        assert set(verdicts(result.clusters).values()) == {"robust"}
        assert verdicts(result.clusters, "fine") == NOT_DISTINCT
        assert result.cell_scores["fine_merged"].nunique() == 3


@pytest.mark.parametrize("no_label", [None, "NA", "-1", "Unassigned"])
def test_unlabelled_cells_take_no_part(three_types, no_label):
    three_types.obs["some"] = three_types.obs["type"].astype(object).mask(np.arange(150) % 3 == 0, no_label)
    result = techrep.robustness(three_types, labels="some", replicates=2, threads=1)
    assert result.main_clusters[["verdict", "promiscuity"]].to_numpy().tolist() == [["robust", 0]] * 3
    assert three_types.obs["techrep_merged"].isna().sum() == 50
    assert "50 cells have no label in 'some'" in " ".join(result.summary["notes"])


def test_the_resolution_nearest_to_the_populations_is_recommended(three_types):
    result = techrep.robustness(three_types, resolution=[0.5, 4, 8], replicates=2, threads=1)
    assert result.resolutions["recommended"].tolist() == [True, False, False]
    assert result.resolutions["agreement_with_populations"][0] == 1
    result = techrep.robustness(three_types, resolution=[4, 8], replicates=2, threads=1)
    assert adjusted_rand_score(three_types.obs["type"], result.cell_scores[result.summary["recommended_labels"]]) == 1


def test_a_clusterer_that_reads_a_stored_embedding_proves_nothing():
    adata = generate_cells([240], genes=300)
    adata.obsm["X_pca"], adata.uns["parts"] = np.arange(240.0)[:, None], 6
    result = techrep.robustness(
        adata, method=lambda cells: cells.obsm["X_pca"][:, 0] % cells.uns["parts"], replicates=3
    )
    assert (result.summary["verdict"], result.k) == ("no structure", 1)
    assert result.main_clusters["verdict"].str.startswith("not distinct").all()
    assert "same labels in every replicate" in " ".join(result.summary["notes"])


def test_a_clusterer_that_keeps_clear_types_apart_is_not_doubted(three_types):
    result = techrep.robustness(three_types, method=lambda cells: cells.obs["type"], replicates=3)
    assert not [note for note in result.summary["notes"] if "same labels" in note]


@pytest.mark.parametrize("options", [{"sizes": [12, 12], "fold_change": 1}, {"sizes": [200], "depth": 5}])
def test_too_little_is_never_called_no_structure(options):
    adata = generate_cells(genes=300, **options)
    result = techrep.robustness(adata, replicates=3, threads=1, units="umi")
    assert result.summary["verdict"] == "too little to judge"
    assert "no structure" not in result.main_clusters["verdict"].tolist()


def test_two_replicates_of_one_population_agree_on_nothing():
    assert techrep.robustness(generate_cells([200], genes=400), replicates=2, threads=1).k == 1


def test_results_keep_the_users_names_order_and_colours_under_their_own_key(over_clustered):
    adata = over_clustered
    adata.obs["fine"] = pd.Categorical(adata.obs["fine"], ["c", "a2", "unused", "b", "a1"])
    adata.uns["fine_colors"] = ["#000001", "#000002", "#000003", "red", "#000005"]
    techrep.check(adata, labels="type")
    result = techrep.check(adata, labels="fine", key_added="sub")
    assert adata.obs["techrep_merged"].tolist() == adata.obs["type"].tolist()
    assert adata.obs["sub_original"].cat.categories.tolist() == ["c", "a2", "b", "a1"]
    assert adata.obs["sub_merged"].cat.categories.tolist() == ["c", "a2+a1", "b"]
    assert adata.uns["sub_merged_colors"].tolist() == ["#000001", "#000002", "#ff0000"]
    assert adata.uns["sub"]["borders"]["verdict"].tolist().count("noise") == 1
    assert "not distinct from a1" in result._repr_html_()
    with pytest.raises(techrep.InputError, match="uns does not use"):
        techrep.check(adata, labels="fine", key_added="fine_colors")


def test_figures_are_drawn_on_the_users_map(over_clustered):
    adata = over_clustered
    adata.obsm["X_umap"], adata.obsm["X_other"] = np.random.default_rng(0).normal(size=(2, 150, 2))
    for embedding, key in ((None, "X_umap"), ("other", "X_other")):
        figure = techrep.plot.figure(techrep.check(adata, labels="fine", embedding=embedding), "borders")
        assert set(map(tuple, figure.axes[0].collections[0].get_offsets().data)) == set(map(tuple, adata.obsm[key]))
        assert [text.get_text() for text in figure.legends[0].texts] == ["Gap: keep apart", "Noise: merge"]
    result = techrep.check(adata, labels="fine")
    assert techrep.plot.figure(result, "border").get_suptitle() == "a1 and a2: noise"
    gap = result.borders.query("verdict == 'gap'").iloc[0]
    assert techrep.plot.figure(result, "border", between=(gap["b"], gap["a"])).get_suptitle().endswith(": gap")
    with pytest.raises(techrep.InputError, match="'X_umap', 'X_other'"):
        techrep.check(adata, labels="fine", embedding="pca")


def test_the_number_of_empty_droplets_is_in_the_summary_and_the_report(three_types, command, files):
    genes = three_types[:, ~three_types.var_names.str.startswith("ERCC")]
    rng = np.random.default_rng(0)
    empty = sparse.csr_matrix(rng.poisson(0.01, (20_000, genes.n_vars)).astype(np.int32))
    names = [*genes.obs_names, *(f"empty_{number}" for number in range(20_000))]
    type(genes)(sparse.vstack([genes.X, empty], "csr"), pd.DataFrame(index=names), genes.var).write_h5ad("raw.h5ad")
    command("run raw.h5ad --replicates 2 --threads 1 --outdir out")
    summary = json.loads((files / "out" / "summary.json").read_text())
    assert (summary["cells"], summary["empty_droplets"]) == (150, 20_000)
    assert "20,000 empty droplets" in (files / "out" / "report.html").read_text()


def test_random_labels_are_merged_and_hide_no_population(three_types):
    three_types.obs["random"] = ["x", "y"] * 75
    result = techrep.check(three_types, labels="random")
    assert result.clusters[["verdict", "merged"]].to_numpy().tolist() == [["holds 3 populations", "x+y"]] * 2
    assert adjusted_rand_score(three_types.obs["type"], three_types.obs["techrep_population"]) == 1


def test_raw_counts_the_tutorials_object_and_a_cellxgene_one_get_the_same_verdicts(real):
    import scanpy as sc

    counts = real("pbmc3k")
    counts = counts[counts.obs["label"] != "NA"].copy()
    tutorial = counts.copy()
    sc.pp.filter_genes(tutorial, min_cells=3)
    sc.pp.normalize_total(tutorial, target_sum=1e4)
    sc.pp.log1p(tutorial)
    cellxgene = counts.copy()
    sc.pp.normalize_total(cellxgene)
    sc.pp.log1p(cellxgene)
    ids = pd.DataFrame({"feature_name": counts.var_names}, [f"ENSG{at:011}" for at in range(counts.n_vars)])
    cellxgene.var, cellxgene.raw = ids, sc.AnnData(counts.X.astype(np.float32), var=ids)
    tutorial.raw = tutorial.copy()
    tutorial = tutorial[:, :500].copy()
    tutorial.X = sc.pp.scale(tutorial.X.toarray(), max_value=10)
    raw, *others = (techrep.check(adata, labels="label") for adata in (counts, tutorial, cellxgene))
    assert verdicts(raw.clusters)["B"] == "robust"
    for other in others:
        assert verdicts(other.clusters) == verdicts(raw.clusters)
    assert others[1].borders["genes"].tolist() == raw.borders["genes"].tolist()


def test_each_clusters_share_of_each_batch_is_written(three_types, command, files):
    cells = three_types.obs[["type"]].assign(donor=["x", "y", "z"] * 50)
    cells.rename_axis("cell").to_csv("donors.csv")
    command("check counts.tsv --cells donors.csv --labels type --batch donor --outdir out")
    shares = table(files / "out" / "batch_shares.tsv").pivot(index="cluster", columns="batch", values="share")
    np.testing.assert_allclose(shares, pd.crosstab(cells["type"], cells["donor"], normalize="columns"), rtol=1e-5)


def test_one_population_after_shifting_batches_comes_with_its_caveat(three_types):
    erased, kept = (techrep.check(three_types, batch=batch).summary for batch in ("type", None))
    assert (erased["populations"], kept["populations"]) == (1, 3)
    assert ["erased the types" in " ".join(summary["notes"]) for summary in (erased, kept)] == [True, False]
