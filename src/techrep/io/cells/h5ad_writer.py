"""Write an h5ad so that a full disk is one plain OSError."""

import io
from pathlib import Path
from typing import Any

import anndata
import h5py

from techrep.io.locks import hdf5_locking


class _DeferringFile(io.FileIO):
    """HDF5 cannot close a file after a failed write, and prints errors until the process ends. So it is not told."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while len(rest) and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        return 0 if self.failure else super().truncate(size)


def write_h5ad(adata: anndata.AnnData, path: Path, copied: dict[str, Path] | None = None) -> None:
    """`copied` are elements to take from other h5ad files, which then never pass through memory whole."""
    with _DeferringFile(path, "w+") as stream:
        with h5py.File(stream, "w") as file, anndata.settings.override(allow_write_nullable_strings=True):
            anndata.io.write_elem(file, "/", adata)
            if adata.raw is None:
                # Older readers do not know how an absent element is stored.
                file.pop("raw", None)
            for name, source in (copied or {}).items():
                file.pop(name, None)
                with h5py.File(source, locking=hdf5_locking(source)) as other:
                    other.copy(other[name], file, name, expand_soft=True, expand_external=True)
        if stream.failure:
            raise stream.failure
