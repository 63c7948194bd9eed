"""Known answers in public data. benchmarks/robustness repeats these over seeds, and beside other methods."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import techrep
from techrep.generate import generate_cells


def test_zeisel_consensus_beats_leiden_alone(shared, cli, tmp_path):
    folder = shared / "data" / "cells" / "zeisel2015"
    cli("run", folder / "counts.tsv.gz", "--spikes", folder / "spikes.tsv", "--noise", "bearscc", "--outdir", tmp_path)
    truth = pd.read_csv(folder / "cells.tsv", sep="\t", index_col=0)["label"]
    scores = pd.read_csv(tmp_path / "cell_scores.tsv", sep="\t", index_col=0).loc[truth.index]
    assert pd.read_csv(tmp_path / "labels.tsv", sep="\t").shape == (3005, 102)
    assert adjusted_rand_score(truth, scores["consensus"]) > adjusted_rand_score(truth, scores["original"]) + 0.05


def test_an_offered_cut_finds_zeisels_classes(real):
    adata = real("zeisel2015")
    result = techrep.robustness(adata, replicates=30)
    cuts = result.summary["offered_cuts"]
    assert max(adjusted_rand_score(adata.obs["label"], adata.obs[f"techrep_k{k}"]) for k in cuts) >= 0.75


def test_replicates_look_like_true_technical_replicates(real):
    adata = real("mixology_rnamix_sortseq")
    model = techrep.fit(adata)
    observed, simulated = (techrep.simulate(model, adata, replicate=number).X.toarray() for number in (0, 1))
    depth = observed.sum(axis=1)
    pairs = []
    for wells in adata.obs.groupby(["label", "mRNA_amount"]).indices.values():
        wells = wells[np.argsort(depth[wells])]
        pairs += [(a, b) for a, b in zip(wells, wells[1:], strict=False) if depth[b] < 1.1 * depth[a]]  # noqa: RUF007
    ours, theirs = np.array(pairs + [pair[::-1] for pair in pairs]).T
    first, true, drawn = observed[ours], observed[theirs], simulated[ours]
    assert (drawn == 0).mean() == pytest.approx((true == 0).mean(), abs=0.02)
    for count in (0, 1, 2, 5):
        assert (drawn[first == count] == 0).mean() == pytest.approx((true[first == count] == 0).mean(), abs=0.05)
    for low, high in ((5, 5), (18, 22), (90, 110)):
        band = (first >= low) & (first <= high)
        spreads = [np.sqrt(np.mean((first - second)[band] ** 2)) for second in (drawn, true)]
        assert spreads[0] == pytest.approx(spreads[1], rel=0.15)
    np.testing.assert_allclose(simulated.sum(axis=1), depth, rtol=0.08)


@pytest.mark.parametrize("name", ["ercconly_svensson2017_1x", "ercconly_tung2017", "ercconly_zheng2017"])
def test_held_out_spike_ins_are_predicted(real, name):
    assert techrep.fit(real(name)).summary["batches"]["all"]["held_out_error"] < 0.25


@pytest.mark.parametrize("mix", ["0.33_0.33_0.33", "0.16_0.68_0.16", "0.0_0.0_1.0", "1.0_0.0_0.0"])
def test_wells_of_one_rna_have_no_structure(real, mix):
    result = techrep.robustness(real("mixology_rnamix_sortseq"), keep=f"label={mix}", replicates=30)
    assert (result.k, result.summary["verdict"]) == (1, "no structure")
    assert all(verdict.startswith(("not distinct", "no structure")) for verdict in result.clusters["verdict"])


@pytest.mark.parametrize("dispersion", [0, 0.5])
def test_one_generated_population_has_no_structure(dispersion):
    assert techrep.robustness(generate_cells([700], depth_range=10, dispersion=dispersion), replicates=20).k == 1


def test_a_few_abundant_and_variable_genes_make_no_structure():
    rng = np.random.default_rng(1)
    levels, dispersions = rng.lognormal(0, 2, 1_500), rng.lognormal(-1, 1, 1_500)
    means = np.outer(10_000 * 10 ** rng.uniform(-0.5, 0.5, 800), levels / levels.sum())
    adata = AnnData(sparse.csr_matrix(rng.poisson(rng.gamma(1 / dispersions, means * dispersions))))
    assert techrep.robustness(adata, replicates=20).k == 1


def test_real_structure_survives(real):
    mixes, lines = real("mixology_rnamix_sortseq"), real("mixology_celseq2_3cl")
    techrep.robustness(mixes, replicates=30)
    alone, consensus = (
        adjusted_rand_score(mixes.obs["label"], mixes.obs[f"techrep_{name}"]) for name in ("original", "consensus")
    )
    assert consensus > alone - 0.05
    assert adjusted_rand_score(lines.obs["label"], techrep.robustness(lines, replicates=30).cuts["k3"]) >= 0.95


def test_cell_lines_without_spike_ins_are_kept_apart_and_their_doublets_together(real):
    lines = real("mixology_dropseq_3cl")
    result = techrep.robustness(lines)
    single = (lines.obs["demuxlet_cls"] == "SNG").to_numpy()
    assert adjusted_rand_score(lines.obs["label"][single], result.cuts["k3"][single]) == 1
    assert (pd.Series(single).groupby(result.cell_scores["consensus"], observed=True).sum() == 0).sum() == 1


def test_a_rare_type_is_robust():
    adata = generate_cells([1200, 1000, 770, 30], seed=4)
    techrep.robustness(adata, replicates=12)
    rare = adata.obs[adata.obs["type"] == "type_4"]
    assert set(rare["techrep_verdict"]) == {"robust"}
    assert adata.obs["techrep_original"].isin(rare["techrep_original"]).sum() <= 33


@pytest.mark.parametrize(
    ("name", "are_reads"),
    [
        ("ziegenhain_scrbseq_umi", False),
        ("ziegenhain_scrbseq_reads", True),
        ("ziegenhain_smartseq2", True),
        ("tintori2016", True),
        ("pbmc3k", False),
        ("zeisel2015", False),
    ],
)
def test_reads_without_spike_ins_are_told_from_umis(real, name, are_reads):
    adata = real(name)
    bare = adata[:, ~adata.var_names.str.startswith("ERCC-")].copy()
    if not are_reads:
        assert techrep.fit(bare).summary["technical_noise"] == "molecule sampling"
        return
    donor, alone = techrep.fit(adata), techrep.fit(bare)
    assert (alone.summary["technical_noise"], alone.summary["units"]) == ("read counts", "reads")
    assert 0.4 < alone.calibrated.technical[0].fano / donor.calibrated.technical[0].fano < 2
    assert techrep.fit(bare, noise_from=donor).calibrated.technical == donor.calibrated.technical
    for model, counts in ((donor, adata), (alone, bare)):
        replicate = techrep.simulate(model, counts).X
        assert replicate.nnz == pytest.approx(bare.X.nnz, rel=0.02)
        assert np.quantile(np.abs(replicate.getnnz(axis=1) / bare.X.getnnz(axis=1) - 1), 0.9) < 0.1
        assert replicate.sum() == pytest.approx(bare.X.sum(), rel=0.03)


def test_droplet_replicates_have_the_observed_share_of_zeros(real):
    adata = real("pbmc3k")
    replicate = techrep.simulate(techrep.fit(adata), adata)
    observed, simulated = (each.X.getnnz(axis=0) / adata.n_obs for each in (adata, replicate))
    common = (observed > 0.2) & (observed < 0.8)
    assert simulated[common].mean() == pytest.approx(observed[common].mean(), abs=0.025)
