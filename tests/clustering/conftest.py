import shutil
import subprocess

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

from techrep.io.cells.spikes import find_spikes


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def real_genes(real):
    """real_genes(name): the counts of a public data set without its spike-ins, and its authors' labels."""

    def load(name):
        adata = real(name)
        return sparse.csr_array(adata.X)[:, ~find_spikes(adata.var)[0]], adata.obs["label"].to_numpy()

    return load


@pytest.fixture(scope="session")
def populations():
    """populations(sizes): Poisson counts of well separated cell types at uneven depth, and each cell's type."""

    def generate(sizes, n_genes=400, seed=0):
        rng = np.random.default_rng(seed)
        types = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
        means = rng.lognormal(0.7, 1, n_genes) * rng.lognormal(0, 0.8, (len(sizes), n_genes))
        counts = rng.poisson(means[types] * rng.uniform(0.7, 1.3, (len(types), 1)))
        return sparse.csr_array(counts.astype(np.int32)), types

    return generate


@pytest.fixture
def r_values(require, tmp_path):
    """r_values(code, matrix): the numbers that R code prints, given the matrix as x."""
    require(shutil.which("Rscript"), "R")

    def run(code, matrix):
        np.savetxt(tmp_path / "x.txt", matrix)
        script = f'x <- as.matrix(read.table("x.txt")); {code}'
        done = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return np.array(done.stdout.split(), float)

    return run
