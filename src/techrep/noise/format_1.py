"""Calibrated noise as a model file of format 1 holds it. Its prior lacks the groups, which need the counts."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from techrep.noise.calibrated import CalibratedNoise, fit_calibrated
from techrep.noise.randomness import Purpose, stream
from techrep.noise.structure import Structure
from techrep.noise.technical import TechnicalNoise, terms_of_batches
from techrep.runtime.threads import single_threaded_libraries


@dataclass(frozen=True)
class Format1Noise:
    structure: Structure
    technical: tuple[TechnicalNoise, ...]
    shared_overdispersion: float
    bursts: np.ndarray
    spread: np.ndarray
    depth_correction: np.ndarray

    def technical_terms(self, batches: np.ndarray) -> np.ndarray:
        return terms_of_batches(self.technical, self.shared_overdispersion)[batches]

    def migrated(self, counts: csr_array, batches: np.ndarray, sampling_only: bool) -> CalibratedNoise:
        """The same technical noise, with the prior that a fit would give it today."""
        with single_threaded_libraries():
            return fit_calibrated(counts, self.technical, batches, stream(0, Purpose.FIT), sampling_only=sampling_only)
