"""SPIN (Tsafrir et al. 2005) as BackSPIN runs it: order cells so that correlated ones lie together.

A pass moves each cell to the minimum of its row of M = D W, where D holds the distances and W is a Gaussian window over
positions. That product is cubic, and it is needed some 500 times. But W is nearly of low rank, so M is estimated from a
thin basis, with a bound on the error, and only the comparisons that the bound leaves open are made from D itself.
The order is therefore that of the full product, which matters: one changed comparison can change the clusters.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import fft

from techrep.clustering.correlation import correlation_distances, unit_rows

WEIGHT_FLOOR = 1e-6
# These decide only how the work is shared between the estimate and the exact sums.
BASIS_TOLERANCE = 3e-7
MAX_STRIDE = 32
ERROR_PROBES = 8
ROUNDING_ERROR = 1e-13


class Window(NamedTuple):
    """W[a, b] = kernel[reach + a - b] * (row_scale[a] * column_scale[b] + row_scale[b] * column_scale[a]) / 2."""

    kernel: np.ndarray
    row_scale: np.ndarray
    column_scale: np.ndarray


class Sketch(NamedTuple):
    """M is about [1, correlations @ basis] @ curves.T.

    Two estimates in a row that differ by more than `error_bound`, or by more than `error_per_step` for each position
    between them, are in the right order. Between two of the `knots`, no curve strays from its chord by more than its
    entry in `bends`.
    """

    basis: np.ndarray
    curves: np.ndarray
    error_bound: float
    error_per_step: float
    knots: np.ndarray
    bends: np.ndarray


def spin(values: np.ndarray, step: float, iterations: int) -> np.ndarray:
    """The SPIN order of the rows (cells) of `values`, starting from their present order."""
    n_cells, n_genes = values.shape
    units = unit_rows(values)
    distances = correlation_distances(values)
    np.fill_diagonal(distances, ~units.any(axis=1))  # A constant cell does not correlate even with itself.
    longest_row = math.sqrt(max(float(np.square(1 - row).sum()) for row in distances))
    order = np.arange(n_cells)
    for width in _widths(n_cells, step):
        window, sketch = _window(n_cells, width, longest_row)
        at_knots = sketch.curves[sketch.knots].T
        basis = np.empty_like(sketch.basis)
        weights = np.ones((n_cells, sketch.curves.shape[1]))
        for _ in range(iterations):
            # The cells stay where they are in memory; the thin basis is moved to them instead.
            basis[order] = sketch.basis
            if 2 * n_genes < n_cells:
                weights[:, 1:] = units @ (basis.T @ units).T
            else:
                weights[:, 1:] = basis.sum(axis=0) - distances @ basis
            coarse, slack = weights @ at_knots, np.abs(weights) @ sketch.bends
            targets, minima = _row_minima(weights, coarse, slack, sketch, distances, order, window)
            ranking = np.argsort(targets + minima / 8)
            _settle_close_minima(targets, minima, ranking, sketch.error_bound, distances, order, window)
            keys = targets - 0.1 * np.sign(n_cells / 2 - targets) * minima / (minima.max() or 1.0)
            # Cells bound for the very middle tie. NumPy's default sort leaves them as the authors' program does.
            order = order[np.argsort(keys[order])[::-1]]
    return order


def _widths(n_cells: int, step: float) -> list[int]:
    widths = [1]
    while (width := math.ceil(widths[-1] + step * widths[-1] + 1)) < 0.6 * n_cells * (1 + step):
        widths.append(width)
    return widths[::-1]


def _convolution(kernel: np.ndarray, size: int) -> Callable[[np.ndarray], np.ndarray]:
    """The function that multiplies rows of length `size` by the banded matrix of a symmetric kernel."""
    reach = len(kernel) // 2
    padded = fft.next_fast_len(size + reach, real=True)
    spectrum = fft.rfft(kernel, padded)
    return lambda rows: fft.irfft(fft.rfft(rows, padded) * spectrum, padded)[..., reach : reach + size]


def _window(size: int, width: int, longest_row: float) -> tuple[Window, Sketch]:
    """W and its sketch, for correlations whose rows are no longer than `longest_row`."""
    positions = np.arange(size)
    profile = np.maximum(np.exp(-(positions**2) / (width * size)) - WEIGHT_FLOOR, 0.0)
    reach = np.count_nonzero(profile) - 1
    kernel = profile[np.abs(np.arange(-reach, reach + 1))]
    convolve = _convolution(kernel, size)
    column_scale = 1 / convolve(np.ones(size))
    row_scale = 1 / convolve(column_scale)

    def times_window(rows: np.ndarray) -> np.ndarray:
        return (convolve(rows * row_scale) * column_scale + convolve(rows * column_scale) * row_scale) / 2

    # Columns of W spread along the order span the others. They crowd at the ends, where the scales bend.
    deviation = math.sqrt(width * size / 2)
    even = np.linspace(0, 1, int(2.2 * size / deviation) + 16)
    spread = 0.75 * even + 0.25 * np.sin(even * np.pi / 2) ** 2
    sampled = np.unique(np.rint(spread * (size - 1)).astype(np.intp))[:, None]
    columns = profile[np.abs(sampled - positions)]
    columns *= row_scale[sampled] * column_scale + column_scale[sampled] * row_scale
    vectors, strengths, _ = np.linalg.svd(columns.T, full_matrices=False)
    basis = np.ascontiguousarray(vectors[:, strengths > BASIS_TOLERANCE * strengths[0]])

    # Random probes measure the columns of what the basis leaves out of W; Cauchy-Schwarz turns that into bounds on M.
    probes = np.random.default_rng(0).standard_normal((ERROR_PROBES, size))
    images = times_window(np.vstack([probes - probes @ basis @ basis.T, np.ones(size), -basis.T]))
    left_out, curves = images[:ERROR_PROBES], images[ERROR_PROBES:]
    error_bound, error_per_step = (
        2 * longest_row * math.sqrt(np.square(errors).mean(axis=0).max()) + ROUNDING_ERROR
        for errors in (left_out, np.diff(left_out))
    )

    knots = np.append(np.arange(0, size - 1, min(MAX_STRIDE, max(8, int(deviation / 2)))), size - 1)
    chords = np.array([np.interp(positions, knots, curve[knots]) for curve in curves])
    bends = np.maximum.reduceat(np.abs(curves - chords), knots[:-1], axis=1)
    return Window(kernel, row_scale, column_scale), Sketch(
        basis, curves.T.copy(), error_bound, error_per_step, knots, bends
    )


@njit(cache=True, fastmath={"reassoc", "contract"})
def _exact_entry(distances: np.ndarray, order: np.ndarray, window: Window, position: int) -> float:
    """One entry of M, from one cell's distances."""
    reach = len(window.kernel) // 2
    start, stop = max(0, position - reach), min(len(order), position + reach + 1)
    kernel, cells = window.kernel[reach + start - position :], order[start:stop]
    row_scale, column_scale = window.row_scale[start:stop], window.column_scale[start:stop]
    by_row = by_column = 0.0
    for index in range(stop - start):
        term = kernel[index] * distances[np.uintp(cells[index])]
        by_row += term * row_scale[index]
        by_column += term * column_scale[index]
    return (by_row * window.column_scale[position] + by_column * window.row_scale[position]) / 2


@njit(cache=True, fastmath={"reassoc", "contract"})
def _row_minima(
    weights: np.ndarray,
    coarse: np.ndarray,
    slack: np.ndarray,
    sketch: Sketch,
    distances: np.ndarray,
    order: np.ndarray,
    window: Window,
) -> tuple[np.ndarray, np.ndarray]:
    """Where each cell's row of M is least, exactly, and its value there to within half of the error bound."""
    n_cells = len(weights)
    knots, curves, error_bound = sketch.knots, sketch.curves, sketch.error_bound
    targets, minima = np.empty(n_cells, np.intp), np.empty(n_cells)
    places, estimates = np.empty(n_cells, np.intp), np.empty(n_cells)
    for cell in range(n_cells):
        least = coarse[cell].min()
        n_open = 0
        for span in range(len(knots) - 1):
            if min(coarse[cell, span], coarse[cell, span + 1]) - slack[cell, span] > least + error_bound:
                continue
            start = knots[span]
            length = (n_cells if span == len(knots) - 2 else knots[span + 1]) - start
            for offset in range(length):
                estimate = 0.0
                for term in range(weights.shape[1]):
                    estimate += weights[cell, term] * curves[start + offset, term]
                if estimate <= least + error_bound:
                    least = min(least, estimate)
                    places[n_open], estimates[n_open] = start + offset, estimate
                    n_open += 1
        best, n_rivals = places[np.argmin(estimates[:n_open])], 0
        for index in range(n_open):
            if estimates[index] <= least + min(error_bound, sketch.error_per_step * max(1, abs(places[index] - best))):
                places[n_rivals] = places[index]
                n_rivals += 1
        targets[cell], minima[cell] = places[0], least
        if n_rivals > 1:
            minima[cell] = np.inf
            for place in places[:n_rivals]:
                exact = _exact_entry(distances[cell], order, window, place)
                if exact < minima[cell]:
                    targets[cell], minima[cell] = place, exact
    return targets, minima


@njit(cache=True)
def _settle_close_minima(
    targets: np.ndarray,
    minima: np.ndarray,
    ranking: np.ndarray,
    error_bound: float,
    distances: np.ndarray,
    order: np.ndarray,
    window: Window,
) -> None:
    """Make exact the minima of cells that share a target and are too close to rank by their estimates."""
    close = np.zeros(len(targets), np.bool_)
    for rank in range(1, len(ranking)):
        first, second = ranking[rank - 1], ranking[rank]
        if targets[first] == targets[second] and minima[second] - minima[first] <= error_bound:
            close[first] = close[second] = True
    for cell in np.flatnonzero(close):
        minima[cell] = _exact_entry(distances[cell], order, window, targets[cell])
