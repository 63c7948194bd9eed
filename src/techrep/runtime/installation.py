"""Print a checksum of the installed package and its libraries. The pipeline resumes only under the same one."""

import re
from importlib.metadata import requires
from pathlib import Path

from techrep.runtime.provenance import file_checksum, fingerprint, versions


def installation_checksum() -> str:
    package = Path(__file__).parents[1]
    files = [path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    libraries = [re.split(r"[^\w.-]", line)[0] for line in requires("techrep") or () if ";" not in line]
    return fingerprint([{str(path.relative_to(package)): file_checksum(path) for path in files}, versions(libraries)])


if __name__ == "__main__":
    print(installation_checksum())
