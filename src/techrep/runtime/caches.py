"""Give Numba a folder for its compiled code where the installation and the home folder are read-only."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def use_writable_cache() -> None:
    """Numba ignores a cache that it cannot write to, and fails if it finds no other.

    This process then gets a temporary one, which starts with links to whatever NUMBA_CACHE_DIR holds.
    """
    named = os.environ.get("NUMBA_CACHE_DIR")
    if any(map(_is_writable, [Path(named)] if named else [_PACKAGE / "__pycache__", _user_cache()])):
        return
    folder = tempfile.mkdtemp(prefix="techrep-numba-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for compiled in Path(named).absolute().glob("*/*.nb[ic]") if named else ():
        link = Path(folder, compiled.parent.name, compiled.name)
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(compiled)
    os.environ["NUMBA_CACHE_DIR"] = folder
    if numba := sys.modules.get("numba"):
        numba.config.CACHE_DIR = folder


def _user_cache() -> Path:
    usual = "~/Library/Caches" if sys.platform == "darwin" else os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return Path(os.path.expanduser(usual), "numba")  # noqa: PTH111 (Path.expanduser fails for a user with no home)


def _is_writable(folder: Path) -> bool:
    """Whether the folder, or else the nearest one above it that exists, takes new files."""
    nearest = next(level for level in (folder, *folder.parents) if os.access(level, os.F_OK))
    return os.access(nearest, os.W_OK | os.X_OK)
