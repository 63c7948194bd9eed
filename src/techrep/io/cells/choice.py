"""Which of an object's matrices holds the counts: X, a layer or .raw."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from techrep.errors import InputError, NotEnoughMemoryError, first_few, option
from techrep.io.cells.features import checked_genes
from techrep.io.cells.h5ad_elements import matrix_shape, optional
from techrep.io.cells.options import ReadOptions
from techrep.io.cells.source_counts import SourceCounts

_SAMPLE = 100_000
_PARTIAL_LAYERS = ("spliced", "unspliced", "ambiguous", "spanning", "mature", "nascent")  # of RNA velocity
_COUNT_NAMES = (r"(raw|umi)?[_. ]?(counts?|umis?)([_. ]?(raw|rna))?", "raw")


def best_counts(
    matrices: Mapping[str, Any], read: Callable[[str], SourceCounts], options: ReadOptions, source: object
) -> SourceCounts:
    """The checked counts of the layer that the user names, or else of the best matrix that holds any."""
    if options.layer not in (None, *matrices) or not matrices:
        choices = f"Choose among {first_few(matrices, 20)}." if matrices else "It holds no values at all."
        raise InputError(
            f"{source}: there is no {f'layer {options.layer!r}' if options.layer else 'matrix'}. {choices}"
        )
    if options.layer:
        return checked_genes(read(options.layer), options)
    notes: list[str] = []
    faults: dict[str, Exception] = {}
    for name in _best_first(matrices, options.round, notes):
        try:
            counts = checked_genes(read(name), options)
        except NotEnoughMemoryError:
            raise
        except Exception as error:  # noqa: BLE001 - a damaged matrix fails in any way, and must not block an intact one
            faults[name] = error.with_traceback(None)  # which would keep the matrix in memory
            continue
        if name == "X":
            return replace(counts, notes=(*notes, *counts.notes))
        if counts.values.data.max(initial=0) > 1:  # or it is a mask
            place = ".raw" if name == "raw" else f"the layer {name!r}"
            note = f"Took the counts from {place}, which has {len(counts.var):,} genes."
            return replace(counts, notes=(*notes, note, *counts.notes))
    fault = faults.pop("X", None) or next(iter(faults.values()), InputError(f"{source}: there is no matrix X."))
    if not isinstance(fault, InputError) or not (others := [name for name in matrices if name != "X"]):
        raise fault
    raise InputError(
        f"{fault} No other matrix ({first_few(others, 10)}) holds all the counts either. To read one anyway, or to "
        f"see its fault, name it with {option('layer')}."
    )


def _best_first(matrices: Mapping[str, Any], rounding: bool, notes: list[str]) -> list[str]:
    """Most genes first. Then whole numbers before logarithms, and X and telling names before the rest."""
    if list(matrices) == ["X"]:
        return ["X"]
    ranks = {"X": (0, True, 0)} if "X" in matrices else {}  # at worst the last, for its fault
    for name, matrix in matrices.items():
        with optional(name, notes):
            if name not in _PARTIAL_LAYERS:
                values = _first_values(matrix)
                whole = (rounding and name == "X") or np.allclose(values, np.rint(values), rtol=0, atol=1e-3)
                telling = [bool(re.fullmatch(pattern, name, re.IGNORECASE)) for pattern in ("x", *_COUNT_NAMES, ".*")]
                if values.min(initial=0) >= 0:
                    # Only .raw can differ in its genes, so a loom's shape, which is turned, does no harm.
                    ranks[name] = (-matrix_shape(matrix)[1], not whole, telling.index(True))
    return sorted(ranks, key=ranks.__getitem__)


def _first_values(matrix: Any) -> np.ndarray:
    if isinstance(matrix, h5py.Group):
        return matrix["data"][:_SAMPLE]
    rows = matrix if getattr(matrix, "format", "") == "coo" else matrix[:20, :_SAMPLE]
    return np.asarray(rows.tocsr().data if sparse.issparse(rows) else rows)
