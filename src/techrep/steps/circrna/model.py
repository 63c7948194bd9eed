"""From each tool's counts to tests: which circRNAs and tools enter the model, their offsets, and its calibration."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from techrep.errors import InputError, first_few, option
from techrep.glmm.chunks import spread_over
from techrep.glmm.floors import find_floors
from techrep.glmm.measurements import Measurements
from techrep.glmm.normalise import refine_sizes, tmm_sizes
from techrep.glmm.permutations import permuted_designs
from techrep.runtime.progress import track
from techrep.runtime.resources import require_memory
from techrep.steps.circrna.experiment import Experiment
from techrep.steps.circrna.settings import GlmmSettings
from techrep.steps.circrna.variants.registry import Task, variant_named

CALIBRATION_ROWS = 5000
CALIBRATION_MIN_MEAN = 1.0
_BYTES_PER_COUNT = 24
_CALIBRATION_COLUMNS = [
    "contrast",
    "expression",
    "permutations",
    "tests",
    "p_below_0.05",
    "p_below_0.01",
    "mean_discoveries",
]


def merge_tools(counts: Sequence[sparse.csr_array], groups: Sequence[Sequence[int]]) -> list[sparse.csr_array]:
    """The larger count of each group of near-identical tools, which leaves an exact copy without effect."""
    return [reduce(lambda a, b: a.maximum(b), (counts[at] for at in group)) for group in groups]


def found_by(counts: Sequence[sparse.csr_array]) -> np.ndarray:
    """circRNAs x tools."""
    return np.column_stack([np.diff(matrix.indptr) > 0 for matrix in counts])


def measure(
    counts: Sequence[sparse.csr_array],
    features: np.ndarray,
    tools: Sequence[str],
    experiment: Experiment,
    settings: GlmmSettings,
) -> tuple[np.ndarray, Measurements]:
    """The rows that enough tools found, and their counts and library sizes."""
    found = found_by(counts)
    least = settings.min_tools or min(2, len(tools))
    if least > len(tools):
        raise InputError(f"{option('min_tools', least)} is too many: the distinct tools are {first_few(tools, 20)}.")
    kept = np.flatnonzero(found.sum(axis=1) >= least)
    if apart := [tool for at, tool in enumerate(tools) if not found[kept, at].any()]:
        ids = [f"{tool} has {name!r}" for at, tool in enumerate(tools) for name in features[found[:, at]][:1]]
        raise InputError(
            f"No circRNA of {first_few(apart)} is found by {least} or more tools in these samples. "
            f"Check that all tools used one genome build and one kind of id: {', '.join(ids)}."
        )
    shape = (len(kept), len(experiment.samples), len(tools))
    what = f"Testing {shape[0]:,} circRNAs x {shape[1]:,} samples x {shape[2]} tools"
    require_memory(_BYTES_PER_COUNT * float(np.prod(shape)), what)
    cube = np.empty(shape, dtype=np.int32)
    for at, matrix in enumerate(counts):
        cube[:, :, at] = matrix[kept].toarray()
    empty = ~cube.any(axis=0)
    if (unmeasured := ~cube.any(axis=(0, 2))).any():
        names = first_few(experiment.samples.index[unmeasured])
        raise InputError(f"No circRNA that is kept has a read in the samples {names}. Leave them out.")
    floors = find_floors(cube) if variant_named(settings.variant).models_tools else None
    # Where a tool found nothing it did not measure the sample: a vanishing size gives those zeros no weight.
    filled = np.where(empty, cube.max(axis=1, keepdims=True), cube) if empty.any() else cube
    return kept, Measurements(cube, _sizes(filled, floors, experiment, settings) * np.where(empty, 1e-9, 1), floors)


def _sizes(cube: np.ndarray, floors: np.ndarray | None, experiment: Experiment, settings: GlmmSettings) -> np.ndarray:
    if experiment.library_sizes is not None:
        return np.repeat(experiment.library_sizes[:, None], cube.shape[2], axis=1)
    if settings.normalization == "none":
        return np.ones(cube.shape[1:])
    sizes = tmm_sizes(cube)
    return sizes if settings.normalization == "tmm" else refine_sizes(cube, sizes, floors)


def calibration_table(
    data: Measurements, tested: np.ndarray, experiment: Experiment, settings: GlmmSettings, threads: int
) -> pd.DataFrame:
    """How often the model rejects when the labels are shuffled, among circRNAs with a mean of at least 1."""
    rows, settings, variant = [], replace(settings, lfc_threshold=0.0), variant_named(settings.variant)
    for at, comparison in enumerate(experiment.comparisons):
        candidates = np.flatnonzero(tested[:, at])
        part = data.take(candidates[spread_over(data.base_mean[candidates], CALIBRATION_ROWS)])
        counted = np.flatnonzero(part.base_mean >= CALIBRATION_MIN_MEAN)
        rng = np.random.default_rng(settings.seed)
        designs = list(
            permuted_designs(experiment.variables, experiment.formula, comparison, settings.permutations, rng)
        )
        if not designs or len(counted) < 3:
            continue
        every = np.arange(len(part.counts))
        task = Task(
            data=part, rows=every, design=designs[0], effects=experiment.effects, settings=settings, threads=threads
        )
        shuffles = track(designs, total=len(designs), description=f"Permuting {comparison.name}")
        runs = [variant.test(replace(task, design=design)).tests for design in shuffles]
        p_values = np.array([run.p_value[:, 0] for run in runs])
        adjusted = [variant.adjust(run.p_value[:, 0], run.null_se[:, 0], run.estimate[:, 0]) for run in runs]
        discovered = np.array(adjusted) <= settings.fdr
        thirds = np.array_split(counted[np.argsort(part.base_mean[counted], kind="stable")], 3)
        for name, chosen in zip(("all", "low", "middle", "high"), (counted, *thirds), strict=True):
            p = p_values[:, chosen]
            rates = (p < 0.05).mean(), (p < 0.01).mean(), discovered[:, chosen].sum(axis=1).mean()
            rows.append((comparison.name, name, len(designs), p.size, *rates))
    return pd.DataFrame(rows, columns=_CALIBRATION_COLUMNS)
