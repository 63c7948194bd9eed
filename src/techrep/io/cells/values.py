"""Whether values are counts: whole, logarithms that give them back, estimates to round, or normalised beyond repair."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from techrep.errors import InputError, first_few, option
from techrep.io.cells.source_counts import SourceCounts
from techrep.io.limits import MAX_COUNT

_CHUNK = 2**18
_CELLS_TESTED = 1000
_FLOAT_ERROR = 1e-6  # relative; what float32 arithmetic leaves on a whole number
_NEARLY_WHOLE = 0.02
_SHARE_WHOLE = 0.15  # by chance, 4% of any values are nearly whole
_CONTINUOUS = "hardly any is near a whole number, as with FPKM or TPM"
_SHARE_REFUSED = 0.02
_LOGARITHM_ERROR = 2e-5  # relative; what is left of six digits once a logarithm is undone
_MAX_LOGARITHM = 40
_MAX_SMALLEST_COUNT = 50
_LOGARITHMS = {"natural": 1.0, "base-2": float(np.log(2)), "base-10": float(np.log(10))}


def as_whole_counts(counts: SourceCounts, *, rounding: bool) -> SourceCounts:
    """Counts with canonical int32 values and no stored zeros. Values that are so already are not copied."""
    values, own = counts.values, not counts.borrowed
    lowest, highest = (values.data.min().item(), values.data.max().item()) if values.nnz else (1, 1)
    if not (np.isfinite(lowest) and np.isfinite(highest)):
        raise InputError(f"{counts.source}: {_where(counts, ~np.isfinite(values.data), 'missing or infinite')}")
    if lowest < 0:
        raise InputError(
            f"{counts.source}: {_where(counts, values.data < 0, 'negative')} "
            "Give raw counts, not scaled or corrected ones."
        )
    if not values.has_canonical_format:
        values, own = (values if own else values.copy()), True
        values.sort_indices()
        if not sparse.csr_matrix(values).has_canonical_format:
            values = values.astype(np.float64)  # a sum of repeated entries must not overflow
            values.sum_duplicates()
            highest = values.data.max()
        counts = replace(counts, values=values)
    if highest > MAX_COUNT:
        too_large = values.data.astype(np.float64) > MAX_COUNT
        raise InputError(f"{counts.source}: {_where(counts, too_large, f'above the limit of {MAX_COUNT:,}')}")

    data = values.data
    if data.dtype.kind == "f" and any(_fractional(data[at : at + _CHUNK]).any() for at in range(0, len(data), _CHUNK)):
        if (recovered := _from_logarithms(values)) is None:
            counts = _accept_fractions(counts, rounding)
        else:
            data = recovered
            counts = counts.noting("Recovered the counts from their scaled logarithms: all came out whole.")
    if data.dtype != np.int32:
        whole = data.view(np.int32) if own and data.dtype.itemsize == 4 else np.empty(len(data), dtype=np.int32)
        for at in range(0, len(data), _CHUNK):
            chunk = data[at : at + _CHUNK]
            whole[at : at + _CHUNK] = np.rint(chunk) if data.dtype.kind == "f" else chunk
        data = whole
    values = sparse.csr_matrix((data, values.indices, values.indptr), shape=values.shape)
    if lowest <= 0.5:
        values = values if own else values.copy()
        values.eliminate_zeros()
    values.has_canonical_format = True
    counts = replace(counts, values=values)
    _refuse_rounded_cpm(counts)
    return counts


def _fractional(data: np.ndarray) -> np.ndarray:
    whole = np.rint(data)
    differs = whole != data
    return np.abs(data - whole) > np.minimum(_FLOAT_ERROR * whole, 1e-3) if differs.any() else differs


def _where(counts: SourceCounts, faulty: np.ndarray, fault: str) -> str:
    entries = np.flatnonzero(faulty)
    cells = _cells_with(counts.values, faulty)
    feature = counts.var.index[counts.values.indices[entries[0]]]
    return (
        f"{len(entries):,} {'value is' if len(entries) == 1 else 'values are'} {fault}, in {len(cells):,} of "
        f"{len(counts.obs):,} cells ({first_few(counts.obs.index[cells], 3)}). "
        f"The first is {counts.values.data[entries[0]]:.10g}, for {feature!r}."
    )


def _cells_with(values: sparse.csr_matrix, marked: np.ndarray) -> np.ndarray:
    filled = np.flatnonzero(np.diff(values.indptr))
    return filled[np.logical_or.reduceat(marked, values.indptr[filled])]


def _from_logarithms(values: sparse.csr_matrix) -> np.ndarray | None:
    """The counts, if every value is log(1 + count x a factor for its cell)."""
    if values.data.max() >= _MAX_LOGARITHM:
        return None
    counts = np.empty(values.nnz, dtype=np.int32)
    starts = np.unique(values.indptr)  # of the cells that have values
    blocks = np.unique([*np.searchsorted(starts, range(0, values.nnz, _CHUNK)), len(starts) - 1])
    for factor in _LOGARITHMS.values():
        for first, last in pairwise(blocks):
            block, edges = slice(starts[first], starts[last]), starts[first : last + 1] - starts[first]
            if (found := _as_multiples(np.expm1(factor * values.data[block].astype(np.float64)), edges)) is None:
                break
            counts[block] = found
        else:
            # A cell with one distinct value fits any factor.
            return counts if np.mean(np.maximum.reduceat(counts, starts[:-1]) > 1) > 0.5 else None
    return None


def _as_multiples(scaled: np.ndarray, edges: np.ndarray) -> np.ndarray | None:
    """Each cell's values as whole multiples of one unit, which is mostly its smallest value."""
    smallest = np.minimum.reduceat(np.where(scaled > 0, scaled, np.inf), edges[:-1])
    ratios, steps = scaled / np.repeat(smallest, np.diff(edges)), np.ones(len(smallest))
    for _ in range(_MAX_SMALLEST_COUNT):
        multiples = ratios * np.repeat(steps, np.diff(edges))
        whole = np.rint(multiples)
        off = (np.abs(multiples - whole) > np.minimum(_LOGARITHM_ERROR * whole, 0.25)) | (whole > MAX_COUNT)
        if not off.any():
            return whole
        steps += np.logical_or.reduceat(off, edges[:-1])
    return None


def _accept_fractions(counts: SourceCounts, rounding: bool) -> SourceCounts:
    values = counts.values
    fractional = np.concatenate([_fractional(values.data[at : at + _CHUNK]) for at in range(0, values.nnz, _CHUNK)])
    cells = _cells_with(values, fractional)
    tested = cells[:: -(-len(cells) // _CELLS_TESTED)]
    samples = [values.data[values.indptr[cell] : values.indptr[cell + 1]].astype(np.float64) for cell in tested]
    signs = {cell: sign for cell, sample in zip(tested, samples, strict=True) if (sign := normalisation_sign(sample))}
    if not signs and _is_continuous(np.concatenate(samples)[:_CHUNK]):  # cells with few genes show it only together
        signs = dict.fromkeys(tested, _CONTINUOUS)
    if len(signs) >= _SHARE_REFUSED * len(tested):
        raise InputError(
            f"{counts.source}: the values are normalised, not counts: {Counter(signs.values()).most_common(1)[0][0]} "
            f"(cells {first_few(counts.obs.index[list(signs)], 3)}). Rounding cannot undo that. Give raw counts."
        )
    if not rounding:
        raise InputError(
            f"{counts.source}: {_where(counts, fractional, 'fractional')} "
            f"If they are estimated counts, such as Salmon's or RSEM's, pass {option('round', True)}."
        )
    return counts.noting(f"Rounded {fractional.sum():,} fractional values in {len(cells):,} cells.")


def normalisation_sign(cell: np.ndarray) -> str | None:
    """The sign, if there is one, that a cell's values were normalised.

    Estimated counts keep many whole numbers, from genes whose reads all map uniquely. Scaling destroys those.
    """
    cell = cell[cell > 0]
    smallest = np.unique(cell)[:8]
    if cell.max() < _MAX_LOGARITHM and np.count_nonzero(~_nearly_whole(smallest)) >= 2:
        for name, factor in _LOGARITHMS.items():
            if _are_multiples(np.expm1(factor * smallest)) or _is_round_total(np.expm1(factor * cell).sum(), 1e-4):
                return f"they are {name} logarithms"
    if np.count_nonzero(~_nearly_whole(smallest)) >= 4 and _nearly_whole(smallest**2).all():
        return "they are square roots"
    if np.mean(_nearly_whole(cell)) > _SHARE_WHOLE:
        return None
    if _is_round_total(cell.sum(), 1e-4) and len(cell) > 2:
        return f"they add up to {cell.sum():,.0f} in a cell, as CPM and TPM do"
    if _are_multiples(smallest) and np.count_nonzero(~_nearly_whole(smallest)) >= 3:
        return "they are counts multiplied by a factor for each cell"
    return _CONTINUOUS if _is_continuous(cell) else None


def _is_continuous(values: np.ndarray) -> bool:
    """Whether the fractional inputs are spread evenly, with no trace of whole numbers."""
    values = values[values > 0]
    if len(values) < 200 or np.mean(_nearly_whole(values)) > _SHARE_WHOLE:
        return False
    large = values[values > 0.5]
    return len(large) < len(values) / 10 or bool(abs(np.exp(2j * np.pi * large).mean()) < 0.1)


def _nearly_whole(values: np.ndarray) -> np.ndarray:
    return (np.abs(values - np.rint(values)) < _NEARLY_WHOLE) & (values > 0.5)


def _are_multiples(ascending: np.ndarray) -> bool:
    ratios = ascending / ascending[0]
    steps = np.rint(ratios)
    return len(ratios) >= 3 and ratios[-1] < 100 and np.diff(steps).all() and bool(np.abs(ratios - steps).max() < 0.01)


def _is_round_total(total: float, tolerance: float) -> bool:
    return any(abs(total / target - 1) < tolerance for target in (1.0, 1e2, 1e4, 1e5, 1e6))


def _refuse_rounded_cpm(counts: SourceCounts) -> None:
    """Whole numbers can be normalised too. Counts cut down to one depth differ from them in having ones."""
    values = counts.values
    cells = range(0, values.shape[0], max(values.shape[0] // 50, 1))
    sample = [values.data[values.indptr[cell] : values.indptr[cell + 1]] for cell in cells]
    scaled = [len(cell) > 20 and abs(cell.sum() / 1e6 - 1) < 0.005 and cell.min() > 1 for cell in sample]
    if len(scaled) >= 3 and np.mean(scaled) > 0.5:
        raise InputError(
            f"{counts.source}: the values are normalised, not counts: cell after cell adds up to a million, "
            "as rounded CPM and TPM do. Give raw counts."
        )
