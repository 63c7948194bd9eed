"""Find the groups of cells that gaps separate: search a sample, place the other cells, and look inside each part."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from techrep.borders.cells import Cells, Map, centres_of
from techrep.borders.neck import Neck
from techrep.borders.rare import OUTLYING_SHARE, rare_populations, true_homes
from techrep.borders.search import SEARCHED_CELLS, Parts, search
from techrep.clustering.neighbours import nearest_among

# A cell with fewer counts shows too little to place the others by.
MIN_DEPTH = 30

# A group's part in each division that led to it.
Path = tuple[int, ...]


@dataclass(frozen=True)
class Populations:
    of_cells: np.ndarray  # -1 for a cell with no counts
    paths: list[Path]
    necks: dict[Path, Callable[[int, int], Neck]]  # between the parts of each group that was divided

    def neck(self, one: int, other: int) -> Neck:
        """The neck that parted two populations."""
        first, second = self.paths[one], self.paths[other]
        level = next(at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
        return self.necks[first[:level]](first[level], second[level])


def find_populations(cells: Cells, each: Map = map) -> Populations:
    waiting: dict[Path, np.ndarray] = {(): np.flatnonzero(cells.depth > 0)}
    found: dict[Path, np.ndarray] = {}
    necks: dict[Path, Callable[[int, int], Neck]] = {}
    among_outliers: set[Path] = set()
    while waiting:
        groups, waiting = waiting, {}
        deep = {path: members[cells.depth[members] >= MIN_DEPTH] for path, members in groups.items()}
        searched = list(each(partial(search, cells), (own[:SEARCHED_CELLS] for own in deep.values())))
        for (path, members), parts in zip(groups.items(), searched, strict=True):
            if parts:
                necks[path] = parts.neck
                waiting |= {(*path, at): own for at, own in enumerate(_divide(cells, members, parts, each))}
            elif rare := rare_populations(cells, deep[path], each):
                # The common cells are the first part, and have been searched.
                necks[path] = partial(_neck_of_rarer, [one.neck for one in rare])
                waiting |= (of_rare := {(*path, at): one.members for at, one in enumerate(rare, start=1)})
                among_outliers.update(of_rare)
                found[*path, 0] = members[~np.isin(members, np.concatenate([one.members for one in rare]))]
            else:
                found[path] = members
    if len(cells.depth) > SEARCHED_CELLS:
        found = _with_true_homes(cells, found, among_outliers, each)
    paths = sorted(found, key=lambda path: -len(found[path]))
    of_cells = np.full(len(cells.depth), -1)
    for number, path in enumerate(paths):
        of_cells[found[path]] = number
    return Populations(of_cells=of_cells, paths=paths, necks=necks)


def _with_true_homes(
    cells: Cells, found: dict[Path, np.ndarray], among_outliers: set[Path], each: Map
) -> dict[Path, np.ndarray]:
    """A group of which no random sample held many cells must also stand apart from the groups of other searches."""
    paths = sorted(found, key=lambda path: -len(found[path]))
    groups = [found[path] for path in paths]
    small = [
        at
        for at, path in enumerate(paths[1:], start=1)
        if len(groups[at]) < OUTLYING_SHARE * len(cells.depth) or any(path[: len(one)] == one for one in among_outliers)
    ]
    homes = true_homes(cells, groups, small, each) if small else {}
    for group, home in sorted(homes.items(), reverse=True):
        groups[home] = np.sort(np.concatenate([groups[home], groups[group]]))
    return {path: groups[at] for at, path in enumerate(paths) if at not in homes}


def _neck_of_rarer(necks: list[Neck], one: int, other: int) -> Neck:
    return necks[max(one, other) - 1]


def _divide(cells: Cells, members: np.ndarray, parts: Parts, each: Map) -> list[np.ndarray]:
    """A cell outside the sample goes with the piece, of one batch, whose centre is nearest."""
    part_of, is_sampled = np.zeros(len(members), int), np.isin(members, parts.sample)
    part_of[is_sampled] = parts.of_sample
    if not is_sampled.all():
        by_batch = [parts.pieces, cells.batches[parts.sample]]
        _, first, pieces = np.unique(by_batch, axis=1, return_index=True, return_inverse=True)
        centres = centres_of(parts.components.points, pieces)

        def nearest_piece(counts: csr_array, _: np.ndarray) -> np.ndarray:
            return nearest_among(parts.components.project(counts), centres, 1)[:, 0]

        part_of[~is_sampled] = parts.of_sample[first][cells.measure(nearest_piece, members[~is_sampled], each)]
    return [members[part_of == part] for part in range(parts.of_sample.max() + 1)]
