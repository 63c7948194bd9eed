"""Filters, checks of the fit, and what it refuses."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from anndata import AnnData
from scipy import sparse

import techrep
from techrep.clustering.embedding import variable_genes
from techrep.generate import generate_cells
from techrep.io.cells import model as model_file
from techrep.noise.structure import fit_structure
from techrep.noise.technical import fit_technical

RELEASED = Path(__file__).parents[1] / "io" / "cells" / "formats"


def edited(adata, edit):
    counts = adata.X.toarray()
    edit(counts)
    adata.X = sparse.csr_matrix(counts)
    return adata


def test_technical_terms_are_recovered():
    rng = np.random.default_rng(0)
    means = np.outer(rng.lognormal(0, 0.3, 600), np.geomspace(0.5, 3_000, 60))
    excess = 3 + 0.04 * means
    noise = fit_technical(rng.poisson(rng.gamma(means / excess, excess)).astype(float)).noise
    assert (noise.fano, noise.overdispersion) == pytest.approx((4, 0.04), rel=0.15)


@pytest.mark.parametrize(("sizes", "components"), [([400], 0), ([150, 150, 100], 2)])
def test_the_prior_keeps_structure_and_learns_no_noise(sizes, components):
    structure = techrep.fit(generate_cells(sizes, depth_range=10, dispersion=0.3)).calibrated.structure
    assert (structure.certainty > 0.35).sum() == components


def test_cells_outside_the_sample_of_large_data_get_positions_as_true_as_those_within(monkeypatch):
    rng = np.random.default_rng(0)
    truth, depth = rng.normal(size=2_000), rng.lognormal(0, 0.3, (2_000, 1))
    counts = sparse.csr_array(rng.poisson(depth * np.exp(0.09 * np.outer(truth, rng.normal(size=400)))), dtype=np.int32)
    of_all = fit_structure(counts, np.ones(2_000, np.float32), rng)[0]
    monkeypatch.setattr("techrep.kernels.lowrank.LEAST_SAMPLED_CELLS", 250)
    monkeypatch.setattr("techrep.kernels.blocks.BLOCK", 200_000)
    structure, readout = fit_structure(counts, np.ones(2_000, np.float32), rng)
    within, positions = np.isin(np.arange(2_000), readout.cells), structure.positions[:, 0]
    assert within.sum() == 500
    assert positions[~within].std() == pytest.approx(positions[within].std(), rel=0.1)
    assert np.corrcoef(positions[~within], truth[~within])[0, 1] ** 2 == pytest.approx(structure.certainty[0], abs=0.06)
    sampled, whole = (each.positions[:, 0].std() * each.loadings[:, 0].std() for each in (structure, of_all))
    assert sampled == pytest.approx(whole, rel=0.15)


def test_each_genes_biological_variance_is_recovered():
    rng = np.random.default_rng(0)
    spread = np.repeat([0.05, 0.3], 200)
    counts = rng.poisson(10 * rng.gamma(1 / spread, spread, (500, 400)))
    noise = techrep.fit(AnnData(sparse.csr_matrix(counts)), units="umi").calibrated
    found = (noise.bursts / 10 + noise.spread).reshape(2, -1).mean(axis=1)
    assert found == pytest.approx([0.05, 0.3], rel=0.08)


def test_the_variance_that_many_components_take_from_few_cells_is_given_back():
    rng = np.random.default_rng(0)
    levels = 50 * (1 + 0.04 * rng.normal(size=(60, 10)) @ rng.normal(size=(10, 2_000)))
    counts = rng.poisson(levels * rng.gamma(50, 0.02, levels.shape))
    noise = techrep.fit(AnnData(sparse.csr_matrix(counts)), units="umi").calibrated
    assert (noise.structure.certainty > 0.9).sum() == 10
    assert np.mean(noise.bursts / 50 + noise.spread) == pytest.approx(0.02, rel=0.15)


def test_filters_are_listed_with_their_reasons(three_types):
    three_types.var_names = ["mt-Co1", *three_types.var_names[1:]]

    def spoil(counts):
        counts[0, :400], counts[1, :400], counts[2, 0], counts[3, :400] = (
            0,
            np.arange(400) < 90,
            10**5,
            np.arange(400) == 9,
        )
        counts[3] *= 5_000

    three_types.obs["Quality"] = ["good"] * 149 + ["bad"]
    model = techrep.fit(edited(three_types, spoil), min_counts=100, min_genes=20, max_mito=0.5, keep="quality=Good")
    assert model.dropped == {
        "cell_1": "no counts",
        "cell_2": "fewer than 100 counts",
        "cell_3": "over 0.5 mitochondrial",
        "cell_4": "fewer than 20 genes",
        "cell_150": "quality is not Good",
    }
    assert techrep.simulate(model, three_types).n_obs == 145


@pytest.mark.parametrize("noise", ["calibrated", "bearscc"])
def test_a_cell_without_spike_ins_is_named_and_still_simulated(three_types, amounts, noise):
    model = techrep.fit(edited(three_types, lambda counts: counts[7, 400:].fill(0)), noise=noise, spikes=amounts)
    assert model.summary["cells_without_spikes"] == ["cell_8"]
    assert model.summary["batches"]["all"]["cells"] == 149
    assert model.summary["batches"]["all"]["capture_rate"] == pytest.approx(0.15, rel=0.1)
    assert techrep.simulate(model, three_types)[7].X.sum() > 0


@pytest.mark.parametrize("factor", [5, 100, 10_000])
@pytest.mark.parametrize("where", ["strongest", "middling", "whole cell"])
def test_one_wild_spike_in_count_does_not_move_the_fit(three_types, amounts, where, factor):
    clean = techrep.fit(three_types, spikes=amounts)
    order = 400 + np.argsort(-three_types.X[:, 400:].toarray().sum(axis=0))
    columns = {"strongest": order[0], "middling": order[15], "whole cell": order}[where]

    def spoil(counts):
        counts[3, columns] *= factor

    wild = techrep.fit(edited(three_types, spoil), spikes=amounts)
    means = np.array([1, 30, 1_000])
    before, after = (model.summary["batches"]["all"] for model in (clean, wild))
    variances = [checks["fano"] + checks["overdispersion"] * means for checks in (before, after)]
    np.testing.assert_allclose(*variances, rtol=0.15)
    assert after["capture_rate"] == pytest.approx(before["capture_rate"], rel=0.05)
    assert all("'cell_4'" in note for note in wild.summary["notes"])


@pytest.mark.parametrize("value", [3_000, 300_000])
def test_one_wild_gene_count_does_not_move_the_other_cells_replicates(three_types, value):
    def moments():
        model = techrep.fit(three_types)
        draws = np.array([techrep.simulate(model, three_types, seed=seed).X[1:].toarray() for seed in range(4)])
        types = three_types.obs["type"].to_numpy()[1:]
        return np.array([draws[:, types == name].mean(axis=(0, 1)) for name in np.unique(types)])

    clean = moments()
    gene = np.argsort(clean[0])[300]
    edited(three_types, lambda counts: counts[0, gene : gene + 1].fill(value))
    np.testing.assert_allclose(moments(), clean, rtol=0.2, atol=0.6)


def test_absent_and_all_zero_spike_ins_get_different_messages(three_types, amounts):
    with pytest.raises(techrep.InputError, match="no spike-in rows"):
        techrep.fit(three_types[:, :400].copy(), noise="bearscc", spikes=amounts)
    with pytest.raises(techrep.InputError, match="all 92 spike-in rows are zero"):
        techrep.fit(edited(three_types, lambda counts: counts[:, 400:].fill(0)), spikes=amounts)


def test_amounts_are_never_guessed_and_are_checked(three_types, amounts):
    with pytest.raises(techrep.InputError, match=r"spikes=.*ercc_mix=.*capture_rate="):
        techrep.fit(three_types, noise="bearscc")
    with pytest.raises(techrep.InputError, match="follow ERCC mix 1"):
        techrep.fit(three_types, spikes=techrep.ercc_amounts(2, 40_000, 9))
    assert "implausible" in techrep.fit(three_types, spikes=amounts * 100).summary["notes"][0]
    assert not techrep.fit(three_types, spikes=amounts).summary["notes"]


def test_groups_of_spike_ins_are_detected_and_batches_are_fitted_apart(three_types):
    def amplify(counts):
        counts[:60] = np.random.default_rng(0).negative_binomial(counts[:60] + 1e-9, 1 / 9)

    edited(three_types, amplify).obs["plate"] = ["old"] * 60 + ["new"] * 90
    pooled = techrep.fit(three_types)
    assert "fall into two groups" in pooled.summary["notes"][0]
    assert len(set(zip(pooled.spike_groups, three_types.obs["plate"], strict=True))) == 2
    apart = techrep.fit(three_types, batch="plate").summary["batches"]
    assert apart["new"]["fano"] < 1.5 < 8 < apart["old"]["fano"]


def test_unclear_units_are_asked_about():
    adata = generate_cells([100], dispersion=0)
    adata.X.data = np.random.default_rng(0).poisson(adata.X.data * 3).astype(np.int32)
    with pytest.raises(techrep.InputError, match=r"unclear.*units="):
        techrep.fit(adata)
    assert techrep.fit(adata, units="umi").summary["units"] == "umi"


@pytest.mark.parametrize(
    ("name", "n_genes", "units"),
    [("zeisel2015", 500, "umi"), ("mixology_celseq2_3cl", 2_000, "umi"), ("ziegenhain_smartseq2", 2_000, "reads")],
)
def test_the_units_are_found_also_where_only_variable_genes_were_kept(real, name, n_genes, units):
    adata = real(name)
    adata = adata[:, ~adata.var_names.str.contains("ERCC")].copy()
    kept = variable_genes(sparse.csr_array(adata.X), 1 / adata.X.sum(axis=1).A1, n_genes)
    assert techrep.fit(adata[:, kept].copy()).summary["units"] == units


def test_too_few_cells(three_types):
    with pytest.raises(techrep.InputError, match="too few cells: 9"):
        techrep.fit(three_types[:9].copy())


@pytest.mark.parametrize("noise", ["calibrated", "bearscc", "genes"])
def test_a_saved_model_gives_the_same_replicates(three_types, amounts, noise, tmp_path):
    model = techrep.fit(three_types, noise=noise, spikes=amounts, batch="type")
    techrep.save_model(model, tmp_path / "model")
    loaded = techrep.load_model(tmp_path / "model")
    assert model_file.model_bytes(loaded) == model_file.model_bytes(model)
    assert (techrep.simulate(loaded, three_types).X != techrep.simulate(model, three_types).X).nnz == 0


def test_newer_and_damaged_models_are_refused(three_types, tmp_path, monkeypatch):
    content = model_file.model_bytes(model := techrep.fit(three_types))
    (tmp_path / "cut").write_bytes(content[: len(content) // 2])
    with zipfile.ZipFile(tmp_path / "other", "w") as archive:
        archive.writestr("readme", "hello")
    for name in ("cut", "other"):
        with pytest.raises(techrep.InputError, match=f"{name}: this is not a whole techrep model"):
            techrep.load_model(tmp_path / name)
    with monkeypatch.context() as future:
        future.setattr(model_file, "FORMAT_VERSION", 3)
        techrep.save_model(model, tmp_path / "newer")
    with pytest.raises(techrep.InputError, match="format version 3"):
        techrep.load_model(tmp_path / "newer")


def test_a_version_1_model_gives_the_replicates_of_a_new_fit():
    counts, old = (
        techrep.read_counts(RELEASED / "v1" / "counts.tsv.gz"),
        techrep.load_model(RELEASED / "v1" / "calibrated.model"),
    )
    new = techrep.fit(counts)
    assert new.calibrated.technical == old.calibrated.technical
    assert (techrep.simulate(old, counts).X != techrep.simulate(new, counts).X).nnz == 0


def test_saving_and_loading_name_an_argument_of_the_wrong_type(three_types):
    with pytest.raises(techrep.InputError, match="model must be a model"):
        techrep.save_model("out.model", techrep.fit(three_types))
    with pytest.raises(techrep.InputError, match="path must be a path"):
        techrep.load_model(3)


def test_a_model_is_shown_in_one_line_and_knows_its_kept_cells(three_types):
    model = techrep.fit(edited(three_types, lambda counts: counts[1].fill(0)), noise="genes")
    assert repr(model) == "NoiseModel(genes, 149 cells, 400 genes)"
    assert model.kept_cells == list(three_types.obs_names[model.kept]) == list(three_types.obs_names.delete(1))
