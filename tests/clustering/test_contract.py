"""What holds for all three published clusterers."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from techrep.clustering import backspin, raceid2, sc3
from techrep.clustering.parameters import BackSpinParameters, RaceId2Parameters, Sc3Parameters
from techrep.errors import InputError

every_method = pytest.mark.parametrize(
    ("method", "parameters"),
    [
        pytest.param(raceid2, RaceId2Parameters(), id="raceid2"),
        pytest.param(raceid2, RaceId2Parameters(downsample=False, log_distances=True), id="raceid2-logs"),
        pytest.param(backspin, BackSpinParameters(genes=6, depth=3), id="backspin"),
        pytest.param(sc3, Sc3Parameters(starts=2, training_cells=12), id="sc3"),
    ],
)


@every_method
@pytest.mark.filterwarnings("error")
@settings(max_examples=80)
@given(
    dense=arrays(np.int32, array_shapes(min_dims=2, max_dims=2, max_side=20), elements=st.sampled_from([0, 1, 9, 900])),
    k=st.none() | st.integers(1, 6),
)
def test_awkward_counts_get_labels_or_a_message(method, parameters, dense, k):
    """Empty, constant and identical cells and genes are all common in these matrices."""
    try:
        labels = method.cluster(
            sparse.csr_array(dense),
            parameters,
            k=None if method is backspin else k,
            scale=None,
            rng=np.random.default_rng(0),
        )
    except InputError:
        return
    assert (labels.dtype, labels.shape) == (np.int32, (len(dense),))
    assert set(labels) == set(range(labels.max() + 1))


@every_method
def test_a_seed_fixes_the_labels_and_an_empty_cell_gets_one(populations, method, parameters):
    dense = populations((20, 20, 20))[0].toarray()
    dense[3] = 0
    matrices = [sparse.csr_array(dense), sparse.csr_matrix(dense)]
    first, second = (method.cluster(x, parameters, k=None, scale=None, rng=np.random.default_rng(1)) for x in matrices)
    assert first.shape == (60,)
    assert first.max() > 0
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(matrices[0].toarray(), dense)


@pytest.mark.parametrize(("method", "parameters"), [(raceid2, RaceId2Parameters()), (sc3, Sc3Parameters())])
def test_more_clusters_than_cells_are_refused(populations, method, parameters):
    with pytest.raises(InputError, match="11 clusters from 10 cells"):
        method.cluster(populations((10,))[0], parameters, k=11, scale=None, rng=np.random.default_rng(0))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (BackSpinParameters, "depth", 0),
        (BackSpinParameters, "depth", 2.5),
        (BackSpinParameters, "depth", True),
        (BackSpinParameters, "genes", 2),
        (BackSpinParameters, "stop_ratio", float("nan")),
        (RaceId2Parameters, "outliers", "no"),
        (RaceId2Parameters, "outlier_p", 5),
        (RaceId2Parameters, "max_expression", 4),
        (Sc3Parameters, "min_zeros", 0.95),
        (Sc3Parameters, "min_dimensions", 0.5),
        (Sc3Parameters, "starts", "10"),
    ],
)
def test_a_bad_setting_is_named(kind, name, value):
    with pytest.raises(InputError, match=name):
        kind(**{name: value})


def test_settings_import_no_numerical_library():
    code = "import sys, techrep.clustering.parameters; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
