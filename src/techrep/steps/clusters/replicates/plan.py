"""How a data set's replicates are drawn, and how a scheduler should split them. Every route follows this.

docs/benchmarks/speed.md has the measurements.
"""

from dataclasses import dataclass
from typing import Any

from anndata import AnnData

from techrep.clustering.parameters import ClusterSettings
from techrep.kernels.lowrank import thinning
from techrep.steps.clusters.replicates.clusterer import built_in, check_size
from techrep.steps.clusters.replicates.simulate import BYTES_PER_COUNT

# Smaller data is quick in full. docs/benchmarks/replicates.md compares the two ways from this size on.
LEAST_BLENDED_CELLS = 2_500
# Each divides 50, so that going from 50 replicates to 100 leaves the earlier chunks as they were.
CHUNK_SIZES = (50, 25, 10, 5, 2, 1)
SECONDS_PER_CHUNK = 600

_BYTES_PER_PROCESS = 4e8
_SECONDS_PER_COUNT = 1e-7
_SECONDS_PER_PAIR = 5e-6
_SECONDS_PER_TEXT_FIELD = 1e-6


@dataclass(frozen=True, kw_only=True)
class MatrixSize:
    cells: int
    genes: int
    nonzeros: int

    @classmethod
    def of(cls, matrix: AnnData) -> "MatrixSize":
        return cls(cells=matrix.n_obs, genes=matrix.n_vars, nonzeros=matrix.X.nnz)


@dataclass(frozen=True, kw_only=True)
class ReplicatePlan:
    worker_bytes: float  # for one replicate in full
    seconds: float  # of one core, for the same
    in_full: int | None = None  # if the replicates after these are blended from them

    def chunks(self, replicates: int, size: int | None = None) -> list[str]:
        """Ranges of replicates. The first also holds replicate 0, the observed matrix."""
        size = size or self._chunk_size(replicates)
        return [f"{start + 1 if start else 0}-{min(start + size, replicates)}" for start in range(0, replicates, size)]

    def _chunk_size(self, replicates: int) -> int:
        largest = CHUNK_SIZES[0]
        # Blended replicates cost almost nothing, but every chunk has to simulate those that they are blended from.
        if self.in_full and self.in_full < max(replicates, largest):
            return largest
        return next((size for size in CHUNK_SIZES if size * self.seconds <= SECONDS_PER_CHUNK), 1)


def plan_whole_matrices(size: MatrixSize, extra_seconds: float = 0) -> ReplicatePlan:
    seconds = _SECONDS_PER_COUNT * size.nonzeros + extra_seconds
    return ReplicatePlan(worker_bytes=BYTES_PER_COUNT * size.nonzeros, seconds=seconds)


def plan_replicates(size: MatrixSize, settings: ClusterSettings, *, draws_calibrated: bool) -> ReplicatePlan:
    """Only calibrated replicates that are drawn in memory can be drawn in parts, or blended."""
    clusterer = built_in(settings)
    if clusterer is None:
        # The user's own program starts afresh for each replicate, and reads it as text.
        return plan_whole_matrices(size, 30 + _SECONDS_PER_TEXT_FIELD * size.cells * size.genes)
    check_size(clusterer, settings, size.cells)
    if draws_calibrated and "components" in clusterer.options and settings.normalise != "adjusted-cpm":
        # The components need only their sample of the cells at once.
        worker_bytes = clusterer.bytes_needed(settings, size.cells, size.nonzeros // thinning(size.cells))
    else:
        worker_bytes = max(BYTES_PER_COUNT * size.nonzeros, clusterer.bytes_needed(settings, size.cells, size.nonzeros))
    # The published methods compare all pairs of cells many times over.
    pair_seconds = 3 + _SECONDS_PER_PAIR * size.cells**2 if clusterer.source else 0
    # The paper's two kinds of noise stay as it has them.
    can_blend = draws_calibrated and clusterer.from_components is not None
    return ReplicatePlan(
        worker_bytes=worker_bytes,
        seconds=_SECONDS_PER_COUNT * size.nonzeros + pair_seconds,
        in_full=settings.in_full if can_blend and size.cells >= LEAST_BLENDED_CELLS else None,
    )


def plan_tasks(
    size: MatrixSize, settings: ClusterSettings, replicates: int, chunk_size: int | None, *, is_calibrated: bool
) -> dict[str, Any]:
    """The tasks that cluster the replicates, and those that only write them. Neither depends on the other."""
    plans = {
        "cluster": plan_replicates(size, settings, draws_calibrated=is_calibrated),
        "simulate": plan_whole_matrices(size),
    }
    return {
        step: {
            "chunks": plan.chunks(replicates, chunk_size),
            "in_full": min(plan.in_full or replicates, replicates),
            "bytes_per_core": int(_BYTES_PER_PROCESS + plan.worker_bytes),
        }
        for step, plan in plans.items()
    }
