"""The paper's model against the BEARscc R package's results."""

import numpy as np
import pandas as pd
import pytest

import techrep
from techrep.io.cells.spikes import read_spike_amounts
from techrep.noise.bearscc import fit_bearscc


@pytest.fixture(params=["zeisel2015", "bearscc_brain_excerpt"])
def fitted(request, real, shared):
    adata = real(request.param)
    spikes = read_spike_amounts(shared / "data" / "cells" / request.param / "spikes.tsv")
    tables = (
        pd.read_csv(shared / "reference" / f"{request.param}.{part}.tsv", sep="\t")
        for part in ("parameters", "dropout")
    )
    return adata, techrep.fit(adata, noise="bearscc", spikes=spikes), *tables


def test_lines_match_the_r_package(fitted):
    _, model, parameters, _ = fitted
    noise, expected = model.bearscc[0], parameters.iloc[0]
    assert noise.log2_sd.slope == pytest.approx(expected["mu2sigma.slope"], abs=1e-6)
    assert noise.log2_sd.intercept == pytest.approx(expected["mu2sigma.intercept"], abs=1e-6)
    assert noise.max_residual == pytest.approx(expected["max.res"], abs=1e-6)
    means = np.array(model.spikes["mean"])
    theirs = expected["alpha2mu.intercept"] + expected["alpha2mu.slope"] * np.log2(means)
    assert np.abs(noise.alpha(means) - theirs).max() < 0.15


def test_dropouts_match_the_r_package(fitted):
    adata, model, _, expected = fitted
    noise = model.bearscc[0]
    dropout = noise.dropout_given_molecules()
    np.testing.assert_allclose(dropout, expected["dropouts_given_transcripts"], atol=1e-6)
    np.testing.assert_allclose(noise.counts_of_molecules(), expected["counts"], atol=1e-6)
    zero_shares = (adata.X[:, :5].toarray() == 0).mean(axis=0)
    for gene, present in enumerate(noise.present_given_zero(zero_shares), start=1):
        recovery = np.append(1 - present, present * dropout[1:] / dropout[1:].sum())
        np.testing.assert_allclose(recovery, expected[f"g{gene}"] / expected[f"g{gene}"].sum(), atol=1e-6)


def test_both_widening_options(three_types, amounts):
    plain = techrep.fit(three_types, noise="bearscc", spikes=amounts).bearscc[0]
    wide = techrep.fit(three_types, noise="bearscc", spikes=amounts, sd_inflate=2, dropout_inflate=1.5).bearscc[0]
    assert wide.log2_sd.intercept == pytest.approx(plain.log2_sd.intercept + 2 * plain.max_residual)
    assert wide.dropout.slope == pytest.approx(plain.dropout.slope / 1.5)
    assert wide.k > plain.k


def test_spikes_that_never_drop_out_give_no_dropout_model():
    molecules = np.geomspace(500, 50_000, 12)
    noise = fit_bearscc(np.random.default_rng(0).poisson(molecules, (40, 12)).astype(float), molecules)
    assert noise.k == 0
    assert not noise.injection(np.arange(1, 50)).any()
    assert not noise.present_given_zero(np.array([0.0, 0.5, 1.0])).any()
