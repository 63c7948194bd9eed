"""Each model, and its replicates, are those of the last change. See tests/recorded.py."""

import numpy as np
import pytest

import techrep
from techrep.generate import generate_cells
from techrep.kernels import lowrank
from tests.recorded import with_fixed_signs

# The components are left out, since their signs mean nothing.
FIELDS = (
    "technical shared_overdispersion bursts spread depth_correction profiles shift_limits variability amplification"
)
# Among many groups, rounding can draw a cell into another.
OF_MANY_GROUPS = 0.02


@pytest.fixture
def changes_in(changes, monkeypatch):
    monkeypatch.setattr(np.linalg, "eigh", with_fixed_signs)

    def check(adata, tolerance=2e-3, **options):
        model = techrep.fit(adata, **options)
        found = {"summary": model.summary, "spikes": model.spikes, "bearscc": model.bearscc}
        if noise := model.calibrated:
            found |= {name: getattr(noise, name) for name in FIELDS.split()}
            found |= {"certainty": noise.structure.certainty, "doubt": noise.structure.cell_doubt}
            found |= {"chances": noise.groups.chances, "variances": noise.groups.variances}
        return changes(found | {"replicate": techrep.simulate(model, adata).X}, tolerance=tolerance)

    return check


@pytest.fixture
def brain(real):
    adata = real("zeisel2015")
    return adata[::4, (np.arange(adata.n_vars) % 6 == 0) | adata.var_names.str.startswith("ERCC-")].copy()


def test_umis(changes_in, real):
    assert not changes_in(real("pbmc3k")[::2, ::2].copy(), OF_MANY_GROUPS)


@pytest.mark.parametrize("noise", ["calibrated", "bearscc", "genes"])
def test_spike_ins(changes_in, brain, amounts, noise):
    assert not changes_in(brain, OF_MANY_GROUPS if noise == "calibrated" else 2e-3, noise=noise, spikes=amounts)


@pytest.mark.parametrize("noise", ["calibrated", "bearscc"])
def test_batches(changes_in, amounts, noise):
    adata = generate_cells([120, 60, 9], genes=400, depth=20_000, spikes=amounts, seed=4)
    adata.obs["plate"] = np.resize(list("aab"), adata.n_obs)
    assert not changes_in(adata, noise=noise, spikes=amounts, batch="plate")


@pytest.mark.parametrize("has_spikes", [False, True])
def test_reads(changes_in, real, has_spikes):
    adata = real("ziegenhain_smartseq2")
    is_spike = adata.var_names.str.contains("ERCC-")
    assert not changes_in(adata[:, np.where(is_spike, has_spikes, np.arange(adata.n_vars) % 5 == 0)].copy())


def test_a_fit_to_a_sample_of_the_cells(changes_in, monkeypatch):
    monkeypatch.setattr(lowrank, "LEAST_SAMPLED_CELLS", 400)
    assert not changes_in(generate_cells([1500, 500, 60], genes=500, depth=1_000, seed=5))
