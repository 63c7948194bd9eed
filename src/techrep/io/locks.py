"""File locks, which some network file systems refuse: NFS without a lock manager, and Cray's DVS."""

import fcntl
from pathlib import Path
from tempfile import TemporaryFile


def takes_locks(path: Path) -> bool:
    """Whether this file, or a new file in this folder, can be locked at all."""
    with TemporaryFile(dir=path) if path.is_dir() else path.open("rb") as stream:
        try:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return True


def hdf5_locking(path: Path) -> bool | None:
    """The `locking` of h5py.File. Where locks work it is the default: HDF5 will not open one file in two ways."""
    return None if takes_locks(path) else False
