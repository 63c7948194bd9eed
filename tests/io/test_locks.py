"""Results are written on a file system that refuses locks."""

import os
import shutil
import subprocess
import sys

import anndata
import h5py
import pytest

import techrep


@pytest.mark.tools
@pytest.mark.skipif(sys.platform != "linux", reason="needs LD_PRELOAD")
def test_h5ad_is_read_and_results_are_written_where_flock_fails(three_types, tmp_path, cli, require):
    require(shutil.which("cc"), "A C compiler")
    # HDF5 calls flock from C, out of the reach of monkeypatch. 524 is the answer of Cray's DVS.
    source = "#include <errno.h>\nint flock(int descriptor, int operation) { errno = 524; return -1; }\n"
    library = tmp_path / "refuse.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-o", library, "-"], input=source, text=True, check=True)
    three_types.write_h5ad(tmp_path / "a.h5ad")
    for line in (
        "run a.h5ad --method kmeans --k 3 --replicates 2 --threads 1 --outdir out",
        "simulate a.h5ad --model out/noise.model --replicates 1 --threads 1 --outdir drawn",
        "cluster drawn/replicate_0001.h5ad --method kmeans --k 3 --threads 1 --out labels.tsv",
    ):
        cli(*line.split(), cwd=tmp_path, env=os.environ | {"LD_PRELOAD": str(library)})
    assert (anndata.read_h5ad(tmp_path / "out" / "result.h5ad").X != three_types.X).nnz == 0
    assert (tmp_path / "labels.tsv").read_text().startswith("cell\tr1\n")


def test_a_file_that_this_process_has_open_is_read(three_types, tmp_path):
    three_types.write_h5ad(tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad"):
        assert techrep.read_counts(tmp_path / "a.h5ad").shape == three_types.shape
