"""Simulated replicates on disk. An h5ad holds its own record; text formats have a JSON file beside them."""

import json
import re
from pathlib import Path
from typing import Any

import h5py
from anndata import AnnData

from techrep.errors import InputError
from techrep.io.cells.counts import write_counts
from techrep.io.cells.labels import record_path
from techrep.io.locks import hdf5_locking
from techrep.io.output import write_json

RECORD_KEY = "techrep_replicate"
_SUFFIXES = {"h5ad": ".h5ad", "mtx": "", "tsv": ".tsv"}


def replicate_files(replicate: int, format: str) -> list[str]:
    """The names that one replicate takes: its matrix, then any record."""
    stem = f"replicate_{replicate:04d}"
    return [stem + _SUFFIXES[format], *([] if format == "h5ad" else [f"{stem}.json"])]


def write_replicate(replicate: AnnData, record: dict[str, Any], folder: Path, format: str) -> None:
    matrix, *beside = (folder / name for name in replicate_files(record["replicate"], format))
    for path in beside:
        write_json({RECORD_KEY: record}, path)
    replicate.uns[RECORD_KEY] = json.dumps(record)
    write_counts(replicate, matrix, format)


def read_replicate_record(path: Path) -> dict[str, Any]:
    """What `simulate` recorded about a matrix. For one from elsewhere, only the number in its name, if any."""
    try:
        if path.is_file() and h5py.is_hdf5(path):
            with h5py.File(path, locking=hdf5_locking(path)) as file:
                return json.loads(file[f"uns/{RECORD_KEY}"][()])
        return json.loads(record_path(path).read_bytes())[RECORD_KEY]
    except (KeyError, TypeError, FileNotFoundError):
        number = re.search(r"(?:^|[^a-z])r(?:ep(?:licate)?)?[_-]?(\d{1,5})(?!\d)", path.name, re.IGNORECASE)
        return {"replicate": int(number[1])} if number else {}
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: its record cannot be read: {error}.") from error
