"""All borders of one labelling: which labels can be judged, which to merge, and which form one population."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from techrep.borders.border import MANY_CELLS, Reality, Shape, Verdict, judge_reality, judge_shape
from techrep.borders.cells import Cells
from techrep.borders.covariates import batch_overlap
from techrep.borders.joining import Group, Groups, Link
from techrep.borders.layout import lay_out
from techrep.borders.mixed import doublet_parents, is_scatter
from techrep.borders.strays import is_foreign

MIN_CELLS = 5
MIN_POOLED_CELLS = 20
# Of a label's median cell.
MIN_DEPTH = 30
MIN_DETECTED = 10
TWIN_CANDIDATES = 5
TWIN_REACH = 2

Sides = tuple[Group, Group]


@dataclass(frozen=True)
class Decision:
    """The verdict on a border, and the groups whose test gave it."""

    verdict: Verdict
    sides: Sides


class Survey:
    """`members` are each cluster's cells, in rising order. `each` is `map`, or a map over several threads."""

    def __init__(self, cells: Cells, members: list[np.ndarray], each: Callable[..., Iterable] = map) -> None:
        self.cells, self.members, self._each = cells, members, each
        self.reality, self.shape = cache(self._reality), cache(self._shape)
        self.sizes = np.array([len(each) for each in members])
        self.depths = np.array([np.median(cells.depth[each]) for each in members])
        self.mixed: list[int] = []
        self.parents: dict[int, Link] = {}
        self.judged: list[int] = []
        self.nearest: dict[int, int] = {}  # of the labels that are not judged
        self.borders: dict[Link, Decision] = {}
        self.groups = Groups(range(len(members)))
        self.merged, self.populations = dict(self.groups.of), dict(self.groups.of)
        self.tree: list[Link] = []  # the border that each join crossed
        self.strays: dict[int, int] = {}  # the cluster that each is merged with

        measured = [
            cluster
            for cluster, each in enumerate(members)
            if self.depths[cluster] >= MIN_DEPTH and np.median(cells.detected(each)) >= MIN_DETECTED
        ]
        self.judged = [cluster for cluster in measured if self.sizes[cluster] >= MIN_CELLS]
        if not self.judged and len(measured) > 1:
            self._pool_if_alike(measured)
        elif self.judged and len(members) > 1:
            self.layout = lay_out(cells, members)
            self._set_aside_mixed()
            self._join()
            self._place_strays([cluster for cluster in measured if self.sizes[cluster] < MIN_CELLS])

    def cells_of(self, group: Group) -> np.ndarray:
        return np.sort(np.concatenate([self.members[cluster] for cluster in group]))

    def _reality(self, sides: Sides) -> Reality:
        return judge_reality(self.cells, *map(self.cells_of, sides))

    def _shape(self, sides: Sides) -> Shape:
        return judge_shape(self.cells, self.cells_of(sides[0]), self.cells_of(sides[1]), self.reality(sides))

    def _pool_if_alike(self, strays: list[int]) -> None:
        """Where all labels are strays, merge them if even the two most different halves of them are alike."""
        centres = lay_out(self.cells, [self.members[stray] for stray in strays]).centres
        order = np.array(strays)[np.argsort(centres[:, 0], kind="stable")].tolist()
        cut = np.clip((centres[:, 0] < (centres[:, 0].min() + centres[:, 0].max()) / 2).sum(), 1, len(order) - 1)
        sides = tuple(sorted(order[:cut])), tuple(sorted(order[cut:]))
        if self.sizes[strays].sum() >= MIN_POOLED_CELLS and not self.reality(sides).real:
            home = max(strays, key=lambda stray: self.sizes[stray])
            self.judged = [home]
            for stray in set(strays) - {home}:
                self._merge_stray(stray, home, sides)

    def _merge_stray(self, stray: int, home: int, sides: Sides) -> None:
        self.strays[stray] = home
        self.borders[min(stray, home), max(stray, home)] = Decision(Verdict.NOISE, sides)

    def _set_aside_mixed(self) -> None:
        for cluster in sorted(self.judged, key=lambda cluster: self.sizes[cluster]):
            others = [other for other in self.judged if other != cluster]
            if len(others) < 2:
                break
            if parents := doublet_parents(self.layout, cluster, others, self.depths):
                self.parents[cluster] = parents
            if parents or is_scatter(self.layout, cluster, others, self.sizes):
                self.mixed.append(cluster)
                self.judged = others
        for cluster in set(range(len(self.members))) - set(self.judged):
            self.nearest[cluster] = int(np.bincount(self.layout.homes(cluster, self.judged)).argmax())

    def _join(self) -> None:
        links = sorted({*self.layout.neighbours(self.judged), *self._twins_in_other_batches()})
        self._prepare(self.reality, links)
        self.groups.join_weakest(links, self._noise)
        self._record(links, Verdict.NOISE)
        self.merged = dict(self.groups.of)

        links = [link for link in links if self.groups.apart(link)]
        self._prepare(self.shape, links)
        first = {link: Decision(self.shape(sides := self.groups.sides(link)).verdict, sides) for link in links}
        # More cells can settle an unclear border, fill a gap, or show that a small cluster only bridges a gap.
        self.groups.join_weakest(links, lambda link: self._gradient(link, first[link]))
        self._record(links, Verdict.GRADIENT, first)
        self.populations = dict(self.groups.of)

        links = [link for link in links if self.groups.apart(link)]
        for link in links:
            self.borders[link] = first[link] if first[link].verdict == Verdict.GAP else self._grown(link, first[link])
        for link in sorted(links, key=self._strength):
            if self.groups.apart(link):
                self.groups.join(link)
                self.tree.append(link)

    def _prepare(self, test: Callable[[Sides], object], links: list[Link]) -> None:
        list(self._each(test, sorted({self.groups.sides(link) for link in links})))

    def _noise(self, link: Link) -> float | None:
        reality = self.reality(self.groups.sides(link))
        return None if reality.real else reality.distance

    def _gradient(self, link: Link, first: Decision) -> float | None:
        # Among few cells, a gap can be chance, or the place of a third cluster. It is tested again as the groups grow.
        fewest = min(self.sizes[list(side)].sum() for side in first.sides)
        if self.reality(first.sides).follows_batch or (first.verdict == Verdict.GAP and fewest >= MANY_CELLS):
            return None
        now = self._grown(link, first).verdict
        joins = now == Verdict.GRADIENT or (first.verdict == Verdict.GRADIENT and now == Verdict.UNCLEAR)
        return self.shape(first.sides).separation.value if joins else None

    def _grown(self, link: Link, first: Decision) -> Decision:
        """The verdict between the link's present groups, unless those follow the batches."""
        sides = self.groups.sides(link)
        if self.reality(first.sides).follows_batch or self.reality(sides).follows_batch:
            return first
        return Decision(self.shape(sides).verdict, sides)

    def _twins_in_other_batches(self) -> list[Link]:
        """A batch can move a cell type further than the next type lies, so its twin need not be its neighbour."""
        twins = []
        for cluster, distances in zip(self.judged, self.layout.distances(self.judged, self.judged), strict=True):
            near = [
                at for at in np.argsort(distances, kind="stable")[: TWIN_CANDIDATES + 1] if self.judged[at] != cluster
            ]
            for other in (self.judged[at] for at in near if distances[at] <= TWIN_REACH * distances[near[0]]):
                if batch_overlap(self.cells, self.members[cluster], self.members[other]).confounded:
                    twins.append((min(cluster, other), max(cluster, other)))
                    break
        return twins

    def _strength(self, link: Link) -> tuple[bool, float]:
        decision = self.borders[link]
        return decision.verdict == Verdict.GAP, np.nan_to_num(self.shape(decision.sides).separation.value)

    def _record(self, links: list[Link], verdict: Verdict, first: dict[Link, Decision] | None = None) -> None:
        """Give each new join to the tree, and to the links that it closed."""
        open_links = set(links)
        for sides in self.groups.joins[len(self.tree) :]:
            one, other = map(set, sides)
            closed = [
                link
                for link in open_links
                if (link[0] in one and link[1] in other) or (link[1] in one and link[0] in other)
            ]
            open_links.difference_update(closed)
            decisions = dict.fromkeys(closed, Decision(verdict, sides))
            if first:
                # Within a population, two clusters with a gap between them are not neighbours: others lie there.
                gradients = {link: first[link] for link in closed if first[link].verdict == verdict}
                narrowest = min(closed, key=lambda link: (self.shape(first[link].sides).separation.value, link))
                decisions = gradients or {narrowest: decisions[narrowest]}
            self.borders |= decisions
            self.tree.append(min(decisions))

    def _place_strays(self, strays: list[int]) -> None:
        def belongs(stray: int) -> bool:
            return not is_foreign(self.cells, self.members[stray], self.cells_of(self.merged[self.nearest[stray]]))

        for stray, merges in zip(strays, list(self._each(belongs, strays)), strict=True):
            if merges:
                self._merge_stray(stray, self.nearest[stray], ((stray,), self.merged[self.nearest[stray]]))
