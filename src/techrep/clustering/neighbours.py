"""Each cell's nearest cells: exact in small data, and from the nearest few of many k-means lists in large data."""

from collections.abc import Iterable

import numpy as np
from numba import carray, njit
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.sparse import csr_array

from techrep.kernels.simd import (
    LANES,
    add_scaled,
    aligned,
    count_bits,
    insert_in_order,
    lanes_up_to,
    on_stack,
    prefetch,
    store_keeping_least,
)

MAX_EXACT_CELLS = 8_000
CELLS_PER_LIST = 250
LISTS_SEARCHED = 8
TRAINING_CELLS_PER_LIST = 40
TRAINING_ROUNDS = 5
# The distances from this many points to this many others stay in the processor's registers.
_ASKERS, _MEMBERS = 8, 2 * LANES
_TILE = _ASKERS * _MEMBERS
_FAR = np.float32(1e30)
_NO_NEIGHBOUR = np.int64(_FAR.view(np.int32)) << 32 | 0xFFFFFFFF
_Searches = Iterable[tuple[np.ndarray, np.ndarray]]


def nearest_neighbours(points: np.ndarray, n_neighbours: int, rng: np.random.Generator) -> np.ndarray:
    """For each point, its nearest points by Euclidean distance, itself included; -1 where too few were found."""
    points = np.ascontiguousarray(points, np.float32)
    return nearest_among(
        points, points, n_neighbours, _by_lists(points, rng) if len(points) > MAX_EXACT_CELLS else None
    )


def nearest_among(points: np.ndarray, others: np.ndarray, wanted: int, searches: _Searches | None = None) -> np.ndarray:
    """`searches` pair some of the points with the others to compare them to. By default all meet all."""
    # A key is a squared distance's bits above a point's number, so that keys sort as the distances do.
    wanted = min(wanted, len(others))
    keys = aligned(np.broadcast_to(_NO_NEIGHBOUR, (len(points), wanted + -wanted % LANES)), np.int64)
    squares = np.einsum("ij,ij->i", points, points)
    for askers, members in searches or [(np.arange(len(points)), np.arange(len(others)))]:
        listed = others.take(members, axis=0)
        # The spare places of the last tile are further than any point.
        tiles = np.zeros((len(members) + -len(members) % _MEMBERS, others.shape[1] + 1), np.float32)
        tiles[:, -1] = 2 * _FAR
        tiles[: len(members), :-1], tiles[: len(members), -1] = -2 * listed, np.einsum("ij,ij->i", listed, listed)
        tiles = aligned(tiles.reshape(-1, _MEMBERS, tiles.shape[1]).transpose(0, 2, 1))
        _keep_nearest(points, squares, askers, tiles.ravel(), members, keys, wanted - 1)
    return keys[:, :wanted].astype(np.int32)


def _by_lists(points: np.ndarray, rng: np.random.Generator) -> _Searches:
    """Every point searches its own list first, which leaves few of the other lists' members near enough to insert."""
    n_lists = len(points) // CELLS_PER_LIST
    training = points[rng.permutation(len(points))[: n_lists * TRAINING_CELLS_PER_LIST]]
    centres = training[:n_lists].copy()
    for _ in range(TRAINING_ROUNDS):
        own = nearest_among(training, centres, 1)[:, 0]
        members = csr_array((np.ones(len(own)), (own, np.arange(len(own)))), (n_lists, len(own)))
        sizes = members.sum(axis=1)[:, None]
        np.divide(members @ training, sizes, out=centres, where=sizes > 0)
    nearest = nearest_among(points, centres, LISTS_SEARCHED)

    def by_list(lists: np.ndarray) -> list[np.ndarray]:
        flat = lists.ravel().astype(np.min_scalar_type(n_lists))
        borders = np.cumsum(np.bincount(flat, minlength=n_lists))[:-1]
        return np.split(np.argsort(flat, kind="stable") // lists.shape[1], borders)

    own_lists = by_list(nearest[:, :1])
    return [*zip(own_lists, own_lists, strict=True), *zip(by_list(nearest[:, 1:]), own_lists, strict=True)]


@njit(cache=True, nogil=True)
def _keep_nearest(
    points: np.ndarray,
    squares: np.ndarray,
    askers: np.ndarray,
    tiles: np.ndarray,
    members: np.ndarray,
    keys: np.ndarray,
    last: int,
) -> None:
    """Insert the members that are nearer than an asker's furthest neighbour so far, keeping its keys in order."""
    n_axes, width, n_tiles = points.shape[1], keys.shape[1], -(-len(members) // _MEMBERS)
    # These hold squared distances less the asker's own square: of a tile, the least at each place, and of all tiles.
    tile, least = carray(on_stack(_TILE), _TILE, np.float32), carray(on_stack(_TILE), _TILE, np.float32)
    distances, asking = np.empty(n_tiles * _TILE, np.float32), np.ones((n_axes + 1, _ASKERS), np.float32)
    limits, nearer = np.empty(_ASKERS, np.float32), np.empty(n_tiles + 1, np.int64)
    for first_asker in range(0, len(askers), _ASKERS):
        own = askers[first_asker : first_asker + _ASKERS]
        for row, asker in enumerate(own):
            limits[row] = _distance_of(keys[asker, np.uint64(last)]) - squares[asker]
            for axis in range(n_axes):
                asking[axis, row] = points[asker, axis]
        for asker in askers[first_asker + _ASKERS : first_asker + 2 * _ASKERS]:
            for line in range(2):
                prefetch(keys, asker * width + line * LANES // 2)
                prefetch(points, asker * n_axes + line * LANES)
        for place in range(_TILE):
            least[place] = _FAR
        for number in range(n_tiles):
            for place in range(_TILE):
                tile[place] = 0
            for axis in range(np.uint64(n_axes + 1)):
                at = (number * (n_axes + 1) + np.int64(axis)) * _MEMBERS
                for row in range(_ASKERS):
                    for lane in range(0, _MEMBERS, LANES):
                        add_scaled(tile, row * _MEMBERS + lane, tiles, at + lane, asking[axis, row])
            for place in range(0, _TILE, LANES):
                store_keeping_least(distances, number * _TILE + place, least, tile, place)
        for row in range(len(own)):
            asker, at, limit = np.uint64(own[row]), row * _MEMBERS, limits[row]
            # Enough of the places' least distances bound the furthest neighbour's, which leaves few to insert.
            for place in range(at, at + _MEMBERS * (count_bits(_up_to(least, at, limit)) > last + 1)):
                is_enough = count_bits(_up_to(least, at, least[np.uint64(place)])) > last
                limit = min(limit, least[np.uint64(place)] if is_enough else limit)
            # Each tile with near members is listed, as its number above their bits. A branch would be mispredicted.
            found = np.uint64(0)
            for number in range(n_tiles):
                columns = _up_to(distances, number * _TILE + at, limit)
                nearer[found] = number << _MEMBERS | columns
                found += np.uint64(columns != 0)
            while found:
                entry = np.int64(nearer[found - np.uint64(1)])
                near_tile, column, rest = entry >> _MEMBERS, trailing_zeros(entry), entry & (entry - 1)
                nearer[found - np.uint64(1)] = rest
                found -= np.uint64(rest & 0xFFFFFFFF == 0)
                distance = np.float32(distances[np.uint64(near_tile * _TILE + at + column)] + squares[asker])
                member = members[np.uint64(near_tile * _MEMBERS + column)]
                key = np.maximum(np.int64(distance.view(np.int32)), 0) << 32 | member
                if last < _MEMBERS or key < keys[asker, np.uint64(last)]:
                    for place in range(0, width, LANES):
                        key = insert_in_order(keys, own[row] * width + place, key)


@njit(inline="always")
def _distance_of(key: np.int64) -> np.float32:
    return np.int32(key >> 32).view(np.float32)


@njit(inline="always")
def _up_to(distances: np.ndarray, at: int, limit: np.float32) -> int:
    """One bit for each member of a tile that is no further than the limit."""
    return lanes_up_to(distances, at, limit) | lanes_up_to(distances, at + LANES, limit) << LANES
