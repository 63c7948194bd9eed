import functools
import logging
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import techrep
from techrep.generate import generate_cells
from techrep.io.cells.annotations import annotate_cells
from techrep.io.cells.counts import write_counts
from techrep.io.tables import write_table
from tests.recorded import compare

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def missing(what):
    """A missing tool or data set fails in CI, and skips the test on a machine that has only the repository."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="Record the results that test_recorded.py compares with.")


@pytest.fixture
def changes(request):
    """changes(results, tolerance): where the results differ from those recorded for this test."""
    if platform.machine() != "x86_64":
        missing("An x86-64 processor, whose rounding the recorded results have,")
    name = "_".join(re.findall(r"\w+", request.node.name.removeprefix("test_")))
    return functools.partial(
        compare, file=request.path.with_name("recorded") / f"{name}.json", record=request.config.getoption("record")
    )


@pytest.fixture(autouse=True)
def usual_log_level():
    """The command and the benchmarks each set their own, which must not reach the next test."""
    logging.getLogger("techrep").setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        missing(SHARED)
    return SHARED


@pytest.fixture(scope="session")
def require():
    """require(found, what): stop the test unless a tool was found."""
    return lambda found, what: found or missing(what)


@pytest.fixture(scope="session")
def cli():
    """Run the real command. With fails=True it must exit non-zero with no traceback."""

    def run(*arguments, fails=False, **options):
        command = [sys.executable, "-m", "techrep", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode != 0) == fails, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def real(shared):
    """real(name): a fresh copy of one of the public data sets, with its annotations."""

    @functools.cache
    def read(name):
        folder = shared / "data" / "cells" / name
        if (folder / "counts.h5ad").exists():
            return techrep.read_counts(folder / "counts.h5ad")
        adata = techrep.read_counts(folder / "counts.tsv.gz")
        adata.obs = annotate_cells(adata.obs, folder / "cells.tsv")
        return adata

    return lambda name: read(name).copy()


@pytest.fixture(scope="session")
def amounts():
    return techrep.ercc_amounts(1, 40_000, 9)


@pytest.fixture
def three_types(amounts):
    return generate_cells([60, 50, 40], genes=400, marker_share=0.1, spikes=amounts, seed=1)


@pytest.fixture
def files(three_types, amounts, tmp_path):
    """A folder with counts.tsv, spikes.tsv and cells.tsv."""
    write_counts(three_types, tmp_path / "counts.tsv", "tsv")
    write_table(amounts.rename("molecules").rename_axis("spike_id").reset_index(), tmp_path / "spikes.tsv")
    write_table(three_types.obs.rename_axis("cell").reset_index(), tmp_path / "cells.tsv")
    return tmp_path


@pytest.fixture
def command(files, monkeypatch):
    """Run a command line in this process, in `files`. Returns its error message, or None."""
    from techrep.cli.main import main

    monkeypatch.chdir(files)

    def run(line, *more, fails=False):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *map(str, more)])
        assert bool(stop.value.code) == fails, stop.value.code
        return stop.value.code

    return run
