"""Further replicates, drawn in the principal components of a few that were simulated in full.

Each of those few has its own genes and components. Rotated onto one another, they show where each cell lies, and how
it moves. A direction that differs between them averages out, and so counts as noise too.
"""

from dataclasses import dataclass

import numpy as np

ALIGNMENT_ROUNDS = 2


@dataclass(frozen=True)
class Blend:
    centres: np.ndarray  # cells x components
    moves: np.ndarray  # replicates x cells x components, about the centres

    @classmethod
    def of(cls, points: np.ndarray) -> "Blend":
        """`points` are replicates x cells x components, and become the moves."""
        centres = points[0].copy()
        for _ in range(ALIGNMENT_ROUNDS):
            for replicate in points:
                left, _, right = np.linalg.svd(replicate.T @ centres)
                replicate[:] = replicate @ (left @ right)
            centres = points.mean(axis=0)
        points -= centres
        return cls(centres, points)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Each cell gets a random sum of its own moves, which on average is as long as one of them."""
        n_moves, n_cells, _ = self.moves.shape
        weights = rng.standard_normal((n_cells, 1, n_moves), np.float32)
        weights -= weights.mean(axis=2, keepdims=True)
        weights *= np.float32(np.sqrt(1 - 1 / n_moves)) / np.linalg.norm(weights, axis=2, keepdims=True)
        return self.centres + (weights @ self.moves.transpose(1, 0, 2))[:, 0]
