"""What a result records about how it was made."""

import hashlib
import json
import platform
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import xxhash

from techrep import __version__

# Each look-up parses a file, and a loaded library keeps its version.
_version = cache(metadata.version)


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """The versions of techrep, Python and the libraries whose numerics shape a result."""
    return {"techrep": __version__, "python": platform.python_version()} | {name: _version(name) for name in libraries}


def file_checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def quick_checksum(path: Path) -> str:
    """Tells whether a file has changed, at the speed of the disk."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()


def fingerprint(description: Any) -> str:
    """A checksum of settings and input checksums: equal for two runs that give the same result."""
    return hashlib.sha256(json.dumps(description, sort_keys=True, default=str).encode()).hexdigest()
