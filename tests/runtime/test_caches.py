"""Compiled code runs where nothing but the temporary folder can be written to."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import techrep

pytestmark = pytest.mark.tools

PACKAGE = Path(techrep.__file__).parent
CODE = "import techrep.kernels.sparse, kernel; print(kernel.double(21))"


def run(folder, read_only, code=CODE, **variables):
    mounts = "".join(f"mount --bind -o ro '{path}' '{path}' && " for path in read_only)
    unset = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment |= {"HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp"), "NUMBA_DEBUG_CACHE": "1", **variables}
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{mounts}cd "$0" && exec "$@"', folder / "code"]
    return subprocess.check_output([*command, sys.executable, "-c", code], env=environment, text=True)


@pytest.fixture
def folder(tmp_path):
    for name in ("home", "tmp", "code", "shared"):
        (tmp_path / name).mkdir()
    (tmp_path / "code" / "kernel.py").write_text("import numba\n@numba.njit(cache=True)\ndef double(x): return 2 * x\n")
    return tmp_path


@pytest.mark.parametrize("first", ["", "import numba; "])
def test_a_read_only_installation_and_home(folder, first):
    assert run(folder, [PACKAGE, folder / "code", folder / "home"], first + CODE).endswith("42\n")
    assert not list((folder / "tmp").iterdir())


def test_a_read_only_cache_is_still_read(folder):
    shared = {"NUMBA_CACHE_DIR": str(folder / "shared")}
    assert "data saved" in run(folder, [], **shared)
    printed = run(folder, [folder / "shared"], **shared)
    assert "data loaded" in printed
    assert "data saved" not in printed
