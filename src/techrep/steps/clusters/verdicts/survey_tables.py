"""A survey of borders as tables, under the user's names and in the user's order."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from techrep.borders.cells import Map
from techrep.borders.genes import border_genes
from techrep.borders.joining import Group, Link
from techrep.borders.markers import SMALLEST_P
from techrep.borders.measure import Measurement
from techrep.borders.survey import Survey
from techrep.borders.verdicts import KIND_BY_WEAKEST_BORDER, ClusterVerdict, Kind, Verdict
from techrep.io.names import free_name
from techrep.steps.clusters.verdicts.group_names import group_names

# With fewer cells or counts than these, a clusterer that finds one cluster has shown nothing.
LONE_CELLS = 20
LONE_DEPTH = 100
INTERVAL_ERRORS = 1.96
BATCHES_NAMED = 3
BATCHES_HOLD = 0.8
# A cluster is in a batch that has over this multiple of the cells that its overall share would give.
PRESENT = 0.1
_CLUSTER_COLUMNS = ["verdict", "kind", "neighbour", "population", "follows", "parents"]
_P_VALUES = ["p_value", "gap_p_value"]
_BORDER_COLUMNS = {
    **dict.fromkeys(["a", "b", "verdict"], str),
    **dict.fromkeys(["separation", "separation_low", "separation_high", "p_value", "gap_p_value", "swap_rate"], float),
    **dict.fromkeys(["genes", "follows", "higher_in_a", "higher_in_b", "holds_in_batches"], str),
}


@dataclass(frozen=True)
class BorderTables:
    survey: Survey
    measured: dict[Link, Measurement | None]
    labels: pd.Categorical
    codes: np.ndarray  # in `labels`, of each of the survey's clusters
    cell_names: pd.Index
    batch_names: np.ndarray
    symbols: pd.Index

    @cached_property
    def names(self) -> np.ndarray:
        return self.labels.categories.astype(str).to_numpy(object)[self.codes]

    @cached_property
    def links(self) -> list[Link]:
        return sorted(self.survey.borders, key=lambda link: sorted(self.codes[list(link)]))

    def shown(self, group: Group) -> list[int]:
        return sorted(group, key=lambda cluster: self.codes[cluster])

    def clusters(self) -> pd.DataFrame:
        links = defaultdict(list)
        for link in sorted(self.survey.borders):
            for cluster in set(link) - set(self.survey.strays.values() if self._of_stray(link) else ()):
                links[cluster].append(link)
        rows = {self.codes[cluster]: self._cluster(cluster, links[cluster]) for cluster in range(len(self.codes))}
        table = pd.DataFrame.from_dict(rows, "index", columns=_CLUSTER_COLUMNS)
        table = table.reindex(range(len(self.labels.categories))).astype(object)
        table = table.fillna(
            dict.fromkeys(_CLUSTER_COLUMNS, "") | dict.fromkeys(["verdict", "kind"], str(Kind.TOO_LITTLE))
        )
        return pd.DataFrame(
            {
                "cluster": self.labels.categories.astype(str),
                "size": np.bincount(self.labels.codes[self.labels.codes >= 0]),
                **table[["verdict", "neighbour"]],
                "merged": self._merged_names,
                **table[["population", "follows", "parents"]],
                "in_batches": [self._of_batches(found, len(self.batch_names)) for found in self._present().sum(axis=1)],
                "kind": table["kind"],
            }
        )

    def parts(self, each: Map) -> pd.DataFrame:
        """The parts of each cluster that holds several populations, with the genes that are higher in each."""
        survey = self.survey

        def row(cluster: int, population: int) -> tuple:
            own = survey.tests.members[cluster]
            inside = survey.population_of_cells[own] == population
            genes = border_genes(survey.tests.cells, own[inside], own[~inside], {}).higher[0]
            return self.names[cluster], self._population_names[population], inside.sum(), ", ".join(self.symbols[genes])

        holders = self.shown(tuple(cluster for cluster in survey.judged if len(survey.held[cluster]) > 1))
        pairs = [(cluster, population) for cluster in holders for population in survey.held[cluster]]
        table = pd.DataFrame(each(lambda pair: row(*pair), pairs), columns=["cluster", "population", "cells", "genes"])
        return table.astype({"cells": int})

    def borders(self) -> pd.DataFrame:
        texts = [name for name, kind in _BORDER_COLUMNS.items() if kind is str]
        table = pd.DataFrame([self._border(link) for link in self.links], columns=list(_BORDER_COLUMNS))
        table = table.astype(_BORDER_COLUMNS | dict.fromkeys(texts, object))
        table[_P_VALUES] = table[_P_VALUES].clip(lower=SMALLEST_P)
        return table.fillna(dict.fromkeys(texts, ""))

    def batch_shares(self) -> pd.DataFrame:
        """Each cluster's cells in each batch, and their share of the batch's labelled cells."""
        counts = self._by_batch if len(self.batch_names) > 1 else self._by_batch[:, :0]
        return pd.DataFrame(
            {
                "cluster": np.repeat(self.labels.categories.astype(str), counts.shape[1]),
                "batch": np.tile(self.batch_names[: counts.shape[1]], len(counts)),
                "cells": counts.ravel(),
                "share": (counts / np.maximum(counts.sum(axis=0), 1)).ravel(),
            }
        )

    def cell_scores(self) -> pd.DataFrame:
        keep = np.full(len(self.cell_names), np.nan)
        for cluster in self.survey.judged if len(self.survey.judged) > 1 else ():
            keep[self.survey.tests.members[cluster]] = 1
        for link, found in sorted(self.measured.items()):
            for cluster, chances in zip(link, found.crossing if found else (), strict=False):
                keep[self.survey.tests.members[cluster][: len(chances)]] *= 1 - chances
        back = np.argsort(self.survey.tests.cells.rows)
        merged = pd.Categorical(self._merged_names, pd.unique(self._merged_names))
        names = pd.Categorical(self._population_names, self._population_names[self._population_order])
        return pd.DataFrame(
            {
                "cell": self.cell_names,
                "merged": merged.take(self.labels.codes, allow_fill=True),
                "population": names.take(self.survey.population_of_cells[back], allow_fill=True),
                "keep_chance": keep[back],
            }
        )

    def axes(self) -> dict[tuple[str, str], pd.DataFrame]:
        axes = {}
        for link in self.links:
            if found := self.measured[link]:
                (a, b), rows = self.shown(link), self.survey.tests.cells.rows[found.shown]
                axes[self.names[a], self.names[b]] = pd.DataFrame(
                    {
                        "cell": self.cell_names[rows],
                        "side": self.labels[rows].astype(str),
                        "position": found.shown_places if a < b else -found.shown_places,
                    }
                )
        return axes

    def separation(self, link: Link) -> float:
        return found.separation.value if (found := self.measured[link]) else np.nan

    @cached_property
    def _merged_names(self) -> np.ndarray:
        members = defaultdict(list)
        for cluster in self.shown(tuple(self.survey.merged)):
            members[self.survey.merged[self.survey.strays.get(cluster, cluster)][0]].append(cluster)
        names = self.labels.categories.astype(str).to_numpy(object, copy=True)
        sizes = self.survey.tests.sizes
        joined = group_names((dict(zip(self.names[g], sizes[g], strict=True)) for g in members.values()), names)
        for group, name in zip(members.values(), joined, strict=True):
            names[self.codes[group]] = name
        return names

    @cached_property
    def _population_order(self) -> list[int]:
        """As the user's labels come, and then those that no label holds."""
        held = (self.survey.held[cluster] for cluster in self.shown(tuple(self.survey.merged)))
        every = range(self.survey.population_of_cells.max() + 1)
        return list(dict.fromkeys([*(population for own in held for population in own), *every]))

    @cached_property
    def _population_names(self) -> np.ndarray:
        """After the labels that lie in each. A label that holds several numbers its parts."""
        survey, taken = self.survey, set(self.labels.categories.astype(str))
        judged: dict[int, dict[str, int]] = defaultdict(dict)
        others: dict[int, dict[str, int]] = defaultdict(dict)
        for cluster in self.shown(tuple(survey.merged)):
            held, own = survey.held[cluster], survey.population_of_cells[survey.tests.members[cluster]]
            for number, population in enumerate(held, start=1):
                name = free_name(f"{self.names[cluster]}.{number}", taken) if len(held) > 1 else self.names[cluster]
                taken.add(name)
                (others if cluster in survey.nearest else judged)[population][name] = (own == population).sum()
        groups = (judged[population] or others[population] for population in range(len(self._population_order)))
        return np.array(group_names(groups, taken), object)

    @cached_property
    def _by_batch(self) -> np.ndarray:
        counts = np.zeros((len(self.labels.categories) + 1, len(self.batch_names)), int)
        np.add.at(counts, (self.labels.codes[self.survey.tests.cells.rows], self.survey.tests.cells.batches), 1)
        return counts[:-1]

    def _present(self) -> np.ndarray:
        counts = self._by_batch
        return counts > PRESENT * np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()

    def _of_batches(self, some: int, of: int) -> str:
        return f"{some} of {of}" if len(self.batch_names) > 1 else ""

    def _of_stray(self, link: Link) -> bool:
        return any(cluster in self.survey.strays for cluster in link)

    def _cluster(self, cluster: int, links: list[Link]) -> list[str]:
        survey, held = self.survey, self.survey.held[cluster]

        def strength(link: Link) -> tuple:
            return survey.borders[link].verdict.rank, len(survey.held[sum(link) - cluster]), self.separation(link)

        links = sorted(links, key=strength)
        nearest = sum(links[0]) - cluster if links else survey.nearest.get(cluster)
        if cluster in survey.mixed:
            kind = Kind.MIXED
        elif cluster in survey.judged and len(held) > 1:
            kind = Kind.HOLDS_POPULATIONS
        elif links:
            kind = KIND_BY_WEAKEST_BORDER[survey.borders[links[0]].verdict]
        else:
            kind = Kind.NO_STRUCTURE if self._is_lone(cluster) else Kind.TOO_LITTLE
        verdict = ClusterVerdict(
            kind, neighbour="" if nearest is None else self.names[nearest], n_populations=len(held)
        )
        follows = next(filter(None, (self._follows(link, cluster) for link in links)), "")
        parents = " + ".join(self.names[self.shown(survey.mixed.get(cluster, ()))])
        return [str(verdict), str(kind), verdict.neighbour, self._population_names[held[0]], follows, parents]

    def _is_lone(self, cluster: int) -> bool:
        survey = self.survey
        return (
            survey.judged == [cluster]
            and len(survey.strays) == len(survey.tests.members) - 1
            and survey.tests.sizes[cluster] >= LONE_CELLS
            and survey.tests.depths[cluster] >= LONE_DEPTH
        )

    def _border(self, link: Link) -> dict:
        a, b = self.shown(link)
        decision = self.survey.borders[link]
        row = {"a": self.names[a], "b": self.names[b], "verdict": str(decision.verdict)}
        if found := self.measured[link]:
            value, margin = found.separation.value, INTERVAL_ERRORS * found.separation.error
            row |= {"separation": value, "separation_low": max(value - margin, 0), "separation_high": value + margin}
            row |= {
                "p_value": self.survey.tests.distinctness(decision.sides).p_value,
                "follows": self._follows(link, a) or self._follows(link, b),
            }
            row["swap_rate"] = found.swap_rate
        if found and decision.verdict != Verdict.NOISE:
            of_a, of_b = (list(self.symbols[genes]) for genes in found.genes.higher[:: 1 if a < b else -1])
            row |= {"genes": ", ".join(of_a + of_b), "higher_in_a": ", ".join(of_a), "higher_in_b": ", ".join(of_b)}
            row["gap_p_value"] = decision.neck.p_value if decision.neck else 1.0
            row["holds_in_batches"] = self._of_batches(*found.batches)
        return row

    def _follows(self, link: Link, cluster: int) -> str:
        """What the border follows, said of the side that `cluster` is on."""
        if self._of_stray(link):
            return ""
        survey, (one, other) = self.survey, link
        # Two labels can be a split by batch or depth, though the groups that they were merged with are not.
        merges = survey.borders[link].verdict == Verdict.NOISE
        sides = (
            ((one,), (other,))
            if merges
            else (min(survey.merged[one], survey.merged[other]), max(survey.merged[one], survey.merged[other]))
        )
        distinctness = survey.tests.distinctness(sides)
        if distinctness.damaged:
            return str(distinctness.damaged.kind) if cluster in sides[distinctness.damaged.side] else ""
        found = self.measured[link]
        gene_set = found.genes.gene_set if found and not merges else ""
        if not (distinctness.follows_batch or distinctness.follows_depth):
            # A few stressed or dividing cells cast no doubt on the type that they belong to.
            return gene_set if survey.tests.sizes[cluster] == survey.tests.sizes[list(link)].min() else ""
        own, theirs = map(survey.tests.cells_of, sides if cluster in sides[0] else sides[::-1])
        causes = []
        if distinctness.follows_batch:
            shares = pd.Series(self.batch_names[survey.tests.cells.batches[own]]).value_counts(normalize=True)
            main = shares.index[: np.searchsorted(shares.cumsum(), BATCHES_HOLD) + 1].astype(str)
            more = " and others" if len(main) > BATCHES_NAMED else ""
            causes.append(f"batch {', '.join(main[:BATCHES_NAMED])}{more}")
        if distinctness.follows_depth:
            deeper = np.median(survey.tests.cells.depth[own]) > np.median(survey.tests.cells.depth[theirs])
            causes.append("high depth" if deeper else "low depth")
        return "; ".join(filter(None, [*causes, gene_set]))
