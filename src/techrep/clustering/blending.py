"""Further replicates, drawn in the principal components of a few that were simulated in full.

Each of those few has its own genes and components. Rotated onto one another, they show where each cell lies, and how
it moves. A direction that differs between them averages out, and so counts as noise too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

ALIGNMENT_ROUNDS = 2


@dataclass(frozen=True)
class Blend:
    centres: np.ndarray  # cells x components
    moves: np.ndarray  # cells x replicates x components, about the centres

    @classmethod
    def of(cls, embeddings: Sequence[np.ndarray]) -> "Blend":
        moves = np.zeros((len(embeddings[0]), len(embeddings), max(one.shape[1] for one in embeddings)), np.float32)
        centres = np.pad(embeddings[0], ((0, 0), (0, moves.shape[2] - embeddings[0].shape[1])))
        for _ in range(ALIGNMENT_ROUNDS):
            for at, points in enumerate(embeddings):
                left, _, right = np.linalg.svd(points.T @ centres, full_matrices=False)
                moves[:, at] = points @ (left @ right)
            centres = moves.mean(axis=1)
        moves -= centres[:, None]
        return cls(centres, moves)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Each cell gets a random sum of its own moves, which on average is as long as one of them."""
        n_cells, n_moves, _ = self.moves.shape
        weights = rng.standard_normal((n_cells, 1, n_moves), np.float32)
        weights -= weights.mean(axis=2, keepdims=True)
        weights *= np.float32(np.sqrt(1 - 1 / n_moves)) / np.linalg.norm(weights, axis=2, keepdims=True)
        return self.centres + (weights @ self.moves)[:, 0]
