"""From each replicate's labels to label tables, and the files that `cluster` writes them to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from techrep.clustering.parameters import ClusterSettings
from techrep.consensus.table import by_size
from techrep.errors import InputError, option
from techrep.io.cells.labels import Labels, column_name, is_label_file, read_record, record_path, write_labels
from techrep.io.output import protect_inputs
from techrep.io.output_file import OutputFile, already_there
from techrep.runtime.provenance import versions
from techrep.steps.clusters.replicates.clusterer import describe

LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "igraph", "harmonypy")


def compact(labels: np.ndarray) -> np.ndarray:
    numbered = by_size(labels)
    return numbered.astype(np.min_scalar_type(-int(numbered.max()) - 2))


def label_records(origin: dict[str, Any], settings: ClusterSettings, seed: int) -> list[dict[str, Any]]:
    """One record for each resolution."""
    described = describe(settings)
    each = [described | {"resolution": at} for at in settings.resolution] if "resolution" in described else [described]
    return [origin | {"seed": seed, "settings": used, "versions": versions(LIBRARIES)} for used in each]


def label_tables(results: dict[int, np.ndarray], cells: Sequence[str], records: list[dict[str, Any]]) -> list[Labels]:
    """One table for each resolution. Clusters are named 1, 2, ... by size."""

    @cache
    def names(n_clusters: int) -> pd.CategoricalDtype:
        return pd.CategoricalDtype([str(number + 1) for number in range(n_clusters)])

    def named(codes: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, dtype=names(int(codes.max()) + 1))

    index = pd.Index(cells, name="cell")
    return [
        Labels(pd.DataFrame({column_name(at): named(results[at][row]) for at in sorted(results)}, index=index), record)
        for row, record in enumerate(records)
    ]


@dataclass(frozen=True)
class LabelFiles:
    """Where `cluster` writes. Making one checks, before any long work, that nothing is in the way."""

    out: Path
    records: list[dict[str, Any]]
    replicates: Sequence[int]
    inputs: Sequence[Path]
    overwrite: bool

    def __post_init__(self) -> None:
        if self.out.suffix in (".json", ".gz", ".xlsx", ".csv"):
            raise InputError(f"{self.out}: a label table is plain TSV, so give it a name such as labels.tsv.")
        protect_inputs([*self.paths, *map(record_path, self.paths)], self.inputs)
        for path, record in zip(self.paths, self._records(), strict=True):
            OutputFile(path, self.overwrite, is_label_file).check()
            earlier = read_record(path)
            if not earlier and record_path(path).exists():
                raise already_there(record_path(path))
            if earlier and earlier != record and not self.overwrite:
                raise InputError(f"{path} is another run's. Choose another path, or give {option('overwrite', True)}.")

    @property
    def paths(self) -> list[Path]:
        if len(self.records) == 1:
            return [self.out]
        names = [f"{self.out.stem}.res{record['settings']['resolution']:g}.tsv" for record in self.records]
        return [self.out.with_name(name) for name in names]

    def write(self, results: dict[int, np.ndarray], cells: Sequence[str]) -> None:
        for labels, path in zip(label_tables(results, cells, self._records()), self.paths, strict=True):
            write_labels(labels, path, overwrite=self.overwrite)

    def _records(self) -> list[dict[str, Any]]:
        return [record | {"replicates": list(self.replicates)} for record in self.records]
