"""A survey of borders as tables, under the user's names and in the user's order."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from techrep.borders.border import Verdict
from techrep.borders.joining import Group, Link
from techrep.borders.measure import Measurement
from techrep.borders.survey import Survey
from techrep.consensus.verdicts import CONTINUOUS, MIXED, NO_STRUCTURE, NOT_DISTINCT, ROBUST, TOO_LITTLE, WEAK

_WORDING = {
    Verdict.NOISE: NOT_DISTINCT + " from {}",
    Verdict.GRADIENT: CONTINUOUS + " with {}",
    Verdict.UNCLEAR: WEAK,
    Verdict.GAP: ROBUST,
}
# With fewer cells or counts than these, a clusterer that finds one cluster has shown nothing.
LONE_CELLS = 20
LONE_DEPTH = 100
INTERVAL_ERRORS = 1.96
BATCHES_NAMED = 3
BATCHES_HOLD = 0.8
# A cluster is in a batch that has over this multiple of the cells that its overall share would give.
PRESENT = 0.1
SMALLEST_P = 1e-300
_P_VALUES = ["p_value", "gap_p_value"]
_BORDER_COLUMNS = {
    **dict.fromkeys(["a", "b", "verdict"], str),
    **dict.fromkeys(["separation", "separation_low", "separation_high", "p_value", "gap_p_value", "swap_rate"], float),
    **dict.fromkeys(["genes", "follows", "higher_in_a", "higher_in_b", "holds_in_batches"], str),
    **dict.fromkeys(["separation_at_2x_depth", "separation_at_4x_depth", "cells_needed"], float),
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
        table = pd.DataFrame.from_dict(rows, "index", columns=["verdict", "neighbour", "follows", "parents"])
        table = table.reindex(range(len(self.labels.categories))).fillna({"verdict": TOO_LITTLE}).fillna("")
        return pd.DataFrame(
            {
                "cluster": self.labels.categories.astype(str),
                "size": np.bincount(self.labels.codes[self.labels.codes >= 0]),
                **table[["verdict", "neighbour"]],
                **self._joined_names,
                **table[["follows", "parents"]],
                "in_batches": [self._of_batches(found, len(self.batch_names)) for found in self._present().sum(axis=1)],
            }
        )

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
            keep[self.survey.members[cluster]] = 1
        for link, found in sorted(self.measured.items()):
            for cluster, chances in zip(link, found.crossing if found else (), strict=False):
                keep[self.survey.members[cluster][: len(chances)]] *= 1 - chances
        joined = {
            column: pd.Categorical(names, pd.unique(names)).take(self.labels.codes, allow_fill=True)
            for column, names in self._joined_names.items()
        }
        return pd.DataFrame(
            {"cell": self.cell_names, **joined, "keep_chance": keep[np.argsort(self.survey.cells.rows)]}
        )

    def axes(self) -> dict[tuple[str, str], pd.DataFrame]:
        axes = {}
        for link in self.links:
            if found := self.measured[link]:
                (a, b), rows = self.shown(link), self.survey.cells.rows[found.shown]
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
    def _joined_names(self) -> dict[str, np.ndarray]:
        columns = {}
        for column, groups in {"merged": self.survey.merged, "population": self.survey.populations}.items():
            members = defaultdict(list)
            for cluster in self.shown(tuple(groups)):
                members[groups[self.survey.strays.get(cluster, cluster)][0]].append(cluster)
            columns[column] = self.labels.categories.astype(str).to_numpy(object, copy=True)
            for group in members.values():
                columns[column][self.codes[group]] = "+".join(self.names[group])
        return columns

    @cached_property
    def _by_batch(self) -> np.ndarray:
        counts = np.zeros((len(self.labels.categories) + 1, len(self.batch_names)), int)
        np.add.at(counts, (self.labels.codes[self.survey.cells.rows], self.survey.cells.batches), 1)
        return counts[:-1]

    def _present(self) -> np.ndarray:
        counts = self._by_batch
        return counts > PRESENT * np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()

    def _of_batches(self, some: int, of: int) -> str:
        return f"{some} of {of}" if len(self.batch_names) > 1 else ""

    def _of_stray(self, link: Link) -> bool:
        return any(cluster in self.survey.strays for cluster in link)

    def _cluster(self, cluster: int, links: list[Link]) -> list[str]:
        survey = self.survey
        if not links:
            parents = " + ".join(self.names[self.shown(survey.parents.get(cluster, ()))])
            nearest = self.names[survey.nearest[cluster]] if cluster in survey.nearest else ""
            verdict = MIXED if cluster in survey.mixed else NO_STRUCTURE if self._is_lone(cluster) else TOO_LITTLE
            return [verdict, nearest, "", parents]
        ranks = list(Verdict)
        weakest = min(links, key=lambda link: (ranks.index(survey.borders[link].verdict), self.separation(link)))
        neighbour = self.names[sum(weakest) - cluster]
        follows = dict.fromkeys(filter(None, (self._follows(link, cluster) for link in (weakest, *links))))
        return [_WORDING[survey.borders[weakest].verdict].format(neighbour), neighbour, next(iter(follows), ""), ""]

    def _is_lone(self, cluster: int) -> bool:
        survey = self.survey
        return (
            survey.judged == [cluster]
            and len(survey.strays) == len(survey.members) - 1
            and survey.sizes[cluster] >= LONE_CELLS
            and survey.depths[cluster] >= LONE_DEPTH
        )

    def _border(self, link: Link) -> dict:
        a, b = self.shown(link)
        decision = self.survey.borders[link]
        row = {"a": self.names[a], "b": self.names[b], "verdict": str(decision.verdict)}
        if found := self.measured[link]:
            value, margin = found.separation.value, INTERVAL_ERRORS * found.separation.error
            row |= {"separation": value, "separation_low": max(value - margin, 0), "separation_high": value + margin}
            row |= {
                "p_value": self.survey.reality(decision.sides).p_value,
                "follows": self._follows(link, a) or self._follows(link, b),
            }
            row["swap_rate"] = found.swap_rate
        if found and decision.verdict != Verdict.NOISE:
            of_a, of_b = (list(self.symbols[genes]) for genes in (found.genes if a < b else found.genes[::-1]))
            row |= {"genes": ", ".join(of_a + of_b), "higher_in_a": ", ".join(of_a), "higher_in_b": ", ".join(of_b)}
            row["gap_p_value"] = self.survey.shape(decision.sides).p_value
            row["holds_in_batches"] = self._of_batches(*found.batches)
            row |= {f"separation_at_{times}x_depth": found.separation_at(times) for times in (2, 4)}
        if decision.verdict == Verdict.UNCLEAR:
            row["cells_needed"] = self.survey.shape(decision.sides).cells_needed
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
        reality = survey.reality(sides)
        if reality.damaged:
            return str(reality.damaged.kind) if cluster in sides[reality.damaged.side] else ""
        if not (reality.follows_batch or reality.follows_depth):
            return ""
        own, theirs = map(survey.cells_of, sides if cluster in sides[0] else sides[::-1])
        causes = []
        if reality.follows_batch:
            shares = pd.Series(self.batch_names[survey.cells.batches[own]]).value_counts(normalize=True)
            main = shares.index[: np.searchsorted(shares.cumsum(), BATCHES_HOLD) + 1].astype(str)
            causes.append("batch " + ", ".join(main[:BATCHES_NAMED]) + " and others" * (len(main) > BATCHES_NAMED))
        if reality.follows_depth:
            deeper = np.median(survey.cells.depth[own]) > np.median(survey.cells.depth[theirs])
            causes.append("high depth" if deeper else "low depth")
        return "; ".join(causes)
