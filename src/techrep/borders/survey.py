"""All borders of one labelling: which labels can be judged, which to merge, and which populations they hold."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from techrep.borders.border import Distinctness, Shape, judge_distinctness, labelled_neck, measure_shape
from techrep.borders.cells import Cells, Map
from techrep.borders.doublets import doublet_parents
from techrep.borders.holdings import held_populations, scattered_labels, shared_cells
from techrep.borders.joining import Group, Groups, Link
from techrep.borders.layout import Layout, lay_out
from techrep.borders.neck import FEWEST_CELLS, Neck
from techrep.borders.populations import MIN_DEPTH, Populations
from techrep.borders.strays import belong
from techrep.borders.verdicts import Verdict

# A label is judged if it has this many cells, and its median cell shows this many genes. Both were set by judgement.
MIN_CELLS, MIN_DETECTED = 5, 10
# Sides that lie fewer standard deviations apart overlap too much for a gap, so their neck is not measured.
OVERLAPPING = 3
# Each border of the labels is one more chance of a false gap, after the search has had its own.
LABELLED_GAP_BELOW = 0.005
# A gradient is called only where this many cells were seen between the sides.
CELLS_BETWEEN = 3

Sides = tuple[Group, Group]


class Tests:
    """The tests of one labelling's borders, each made once. `members` are each cluster's cells, in rising order."""

    def __init__(self, cells: Cells, members: list[np.ndarray], each: Map) -> None:
        self.cells, self.members, self.each = cells, members, each
        self.sizes = np.array([len(own) for own in members], int)
        self.depths = np.array([np.median(cells.depth[own]) for own in members])
        self.distinctness, self.shape, self.neck = cache(self._distinctness), cache(self._shape), cache(self._neck)

    def cells_of(self, group: Group) -> np.ndarray:
        return np.sort(np.concatenate([self.members[cluster] for cluster in group]))

    def prepare(self, test: Callable[[Sides], object], sides: Iterable[Sides]) -> None:
        list(self.each(test, sorted(set(sides))))

    def _distinctness(self, sides: Sides) -> Distinctness:
        return judge_distinctness(self.cells, *map(self.cells_of, sides))

    def _shape(self, sides: Sides) -> Shape:
        return measure_shape(self.cells, *map(self.cells_of, sides))

    def _neck(self, sides: Sides) -> Neck | None:
        if (shape := self.shape(sides)).separation.value < OVERLAPPING:
            return None
        return labelled_neck(self.cells, self.cells_of(sides[0]), self.cells_of(sides[1]), shape)


@dataclass(frozen=True)
class Decision:
    """The verdict on a border, and the groups whose tests gave it."""

    verdict: Verdict
    sides: Sides
    neck: Neck | None = None


@dataclass(frozen=True)
class Survey:
    tests: Tests
    judged: list[int]
    mixed: dict[int, tuple[int, ...]]  # with the parents, if they are doublets
    nearest: dict[int, int]  # to each label that is not judged
    strays: dict[int, int]  # the cluster that each is merged with
    merged: dict[int, Group]
    borders: dict[Link, Decision]
    population_of_cells: np.ndarray
    held: list[list[int]]  # each cluster's populations, the largest part first


def survey_labels(cells: Cells, populations: Populations, members: list[np.ndarray], each: Map = map) -> Survey:
    tests, clusters = Tests(cells, members, each), range(len(members))
    measured = [
        cluster
        for cluster in clusters
        if tests.depths[cluster] >= MIN_DEPTH and np.median(cells.detected(members[cluster])) >= MIN_DETECTED
    ]
    judged = [cluster for cluster in measured if tests.sizes[cluster] >= MIN_CELLS]
    shared, groups = shared_cells(members, populations.of_cells), Groups(clusters)
    held, mixed, nearest, borders = held_populations(shared), {}, {}, {}
    if judged and len(members) > 1:
        layout = lay_out(cells, members)
        mixed = _mixed_labels(tests, layout, judged, shared, held)
        judged = [cluster for cluster in judged if cluster not in mixed]
        nearest = {other: int(np.bincount(layout.homes(other, judged)).argmax()) for other in {*clusters} - {*judged}}
        links = layout.neighbours(judged, [held[cluster][0] for cluster in judged])
        borders = _merge_noise(tests, groups, [link for link in links if _share(held, link)])
        borders |= _judge_shapes(tests, groups, [link for link in links if link not in borders], populations, held)

    small = [cluster for cluster in measured if tests.sizes[cluster] < MIN_CELLS and cluster in nearest]
    to_home = {stray: ((stray,), groups.of[nearest[stray]]) for stray in small}
    belonging = each(lambda stray: belong(cells, *map(tests.cells_of, to_home[stray])), small)
    strays = {stray: nearest[stray] for stray, merges in zip(small, belonging, strict=True) if merges}
    apart = _set_apart(tests, groups, borders, held)
    apart += [(stray,) for stray in small if stray not in strays and tests.distinctness(to_home[stray]).real]
    for stray, home in strays.items():
        borders[min(stray, home), max(stray, home)] = Decision(Verdict.NOISE, to_home[stray])
    population_of_cells = _with_own_populations(tests, populations.of_cells, apart, held)
    return Survey(
        tests=tests,
        judged=judged,
        mixed=mixed,
        nearest=nearest,
        strays=strays,
        merged=groups.of,
        borders=borders,
        population_of_cells=population_of_cells,
        held=held_populations(shared_cells(members, population_of_cells)),
    )


def _share(held: list[list[int]], link: Link) -> bool:
    return not set(held[link[0]]).isdisjoint(held[link[1]])


def _mixed_labels(
    tests: Tests, layout: Layout, judged: list[int], shared: np.ndarray, held: list[list[int]]
) -> dict[int, tuple[int, ...]]:
    mixed: dict[int, tuple[int, ...]] = dict.fromkeys(scattered_labels(shared, held, judged), ())
    homes = np.array([own[0] for own in held])
    for cluster in sorted(judged, key=lambda cluster: tests.sizes[cluster]):
        others = [other for other in judged if other != cluster and other not in mixed]
        if parents := doublet_parents(layout, cluster, others, tests.depths, tests.sizes, homes):
            mixed[cluster] = parents
    return mixed


def _merge_noise(tests: Tests, groups: Groups, links: list[Link]) -> dict[Link, Decision]:
    """Merge across the weakest noise border, test the merged group's borders afresh, and repeat."""

    def strength(link: Link) -> float | None:
        distinctness = tests.distinctness(groups.sides(link))
        return None if distinctness.real else distinctness.distance

    tests.prepare(tests.distinctness, map(groups.sides, links))
    groups.join_weakest(links, strength)
    return {link: Decision(Verdict.NOISE, sides) for link, sides in groups.joined_by(links).items()}


def _judge_shapes(
    tests: Tests, groups: Groups, links: list[Link], populations: Populations, held: list[list[int]]
) -> dict[Link, Decision]:
    def judge(link: Link) -> Decision:
        sides = groups.sides(link)
        distinctness = tests.distinctness(sides)
        if distinctness.follows_batch and not distinctness.within_batches:
            # No test can tell a batch's effect from a cell type that only this batch has.
            return Decision(Verdict.UNCLEAR, sides)
        if not _share(held, link):
            return Decision(Verdict.GAP, sides, populations.neck(held[link[0]][0], held[link[1]][0]))
        neck = tests.neck(sides)
        is_gradient = neck is None or (neck.between >= CELLS_BETWEEN and not neck.is_gap)
        return Decision(Verdict.GRADIENT if is_gradient else Verdict.UNCLEAR, sides, neck)

    links = [link for link in links if groups.apart(link)]
    decisions = dict(zip(links, tests.each(judge, links), strict=True))
    # Among the labels of one population, only a label with a gap on every side is a population of its own.
    inner = [link for link in links if _share(held, link)]
    bound = {side for link in inner if not _has_gap(decisions[link]) for side in decisions[link].sides}
    for link in inner:
        if _has_gap(decision := decisions[link]) and not bound.issuperset(decision.sides):
            decisions[link] = Decision(Verdict.GAP, decision.sides, decision.neck)
    return decisions


def _has_gap(decision: Decision) -> bool:
    return decision.neck is not None and decision.neck.p_value < LABELLED_GAP_BELOW


def _set_apart(tests: Tests, groups: Groups, borders: dict[Link, Decision], held: list[list[int]]) -> list[Group]:
    """The merged labels that are populations though the search saw no gap: they have one, or are too few to show it."""
    inner = [decision for link, decision in borders.items() if _share(held, link) and groups.apart(link)]

    def binds(decision: Decision) -> bool:
        fewest = min(tests.sizes[list(side)].sum() for side in decision.sides)
        return decision.verdict != Verdict.GAP and (decision.neck is None or fewest >= FEWEST_CELLS)

    bound = {side for decision in inner if binds(decision) for side in decision.sides}
    return sorted({side for decision in inner for side in decision.sides} - bound)


def _with_own_populations(tests: Tests, of_cells: np.ndarray, apart: list[Group], held: list[list[int]]) -> np.ndarray:
    """Each group leaves the population that it shared, unless it is most of what is left of that."""
    of_cells = of_cells.copy()
    for group in sorted(apart, key=lambda group: tests.sizes[list(group)].sum()):
        own = tests.cells_of(group)
        home = of_cells == held[group[0]][0]
        if 2 * home[own].sum() <= home.sum():
            of_cells[own[home[own]]] = of_cells.max() + 1
    return of_cells
