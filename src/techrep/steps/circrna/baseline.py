"""What the fold changes are relative to, and how all circRNAs together changed against the sequencing depth."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from techrep.errors import InputError, option
from techrep.glmm.baseline import Reading, change_shares, readings
from techrep.glmm.design import Contrast, Design
from techrep.glmm.inference import LOG2, Tests
from techrep.glmm.measurements import Measurements
from techrep.glmm.moderated import moderated_tests
from techrep.io.circrna.combine import Combined
from techrep.io.fields import is_number
from techrep.io.tables import to_numbers
from techrep.steps.circrna.experiment import Experiment
from techrep.steps.circrna.settings import GlmmSettings

_DEPTH_COLUMN = re.compile(r"(n|num)?(total|(total|uniquely)?(mapped|aligned))?(reads|fragments)|lib(rary)?size")
# As prep_CIRIquant names them. Such a column could also be a percentage or a score, so its values must be large.
_SHORT_DEPTH_COLUMN, _LEAST_DEPTH = re.compile(r"total|(total|unique|uniquely)?(mapped|aligned)"), 10_000
_MIN_LINEAR_ROWS = 20
_LEAST_SHIFT = 0.1
_NOTABLE_LOG2_CHANGE = 0.5


@dataclass(frozen=True)
class Totals:
    """A measure of each sample's depth that does not depend on its circRNAs."""

    name: str
    values: np.ndarray


@dataclass(frozen=True)
class Baseline:
    data: Measurements
    """With the library sizes settled."""
    relative_to: str
    overall: dict[str, dict[str, Any]]
    """For each contrast, the change in all backsplice reads against the totals. Empty if there are none."""
    warnings: list[str]


def find_totals(experiment: Experiment, settings: GlmmSettings, combined: Combined, kept: np.ndarray) -> Totals | None:
    """The named column, the tools' mapped reads, a column whose name says that it holds reads, or the linear reads."""
    if experiment.library_sizes is not None:
        return Totals(str(settings.library_size), experiment.library_sizes)
    if combined.mapped_reads is not None:
        return Totals("mapped reads", combined.mapped_reads)
    keys = {name: re.sub(r"[^\w%]|_", "", name.casefold()) for name in experiment.samples}
    floors = {name: 0 for name, key in keys.items() if _DEPTH_COLUMN.fullmatch(key)}
    floors |= {name: _LEAST_DEPTH for name, key in keys.items() if _SHORT_DEPTH_COLUMN.fullmatch(key)}
    for name in sorted(floors, key=lambda name: (not re.search("mapped|aligned", name, re.IGNORECASE), name)):
        column = experiment.samples[name]
        if column.map(is_number).all() and (values := to_numbers(column, "The sample table")).min() > floors[name]:
            return Totals(name, values)
    linear = combined.linear_reads(kept).transpose(0, 2, 1).reshape(-1, len(experiment.samples))
    if len(known := linear[(linear > 0).all(axis=1)]) >= _MIN_LINEAR_ROWS:
        return Totals("linear reads", np.exp(np.log(known).mean(axis=0)))
    return None


def settle_baseline(data: Measurements, design: Design, totals: Totals | None, settings: GlmmSettings) -> Baseline:
    """Move estimated library sizes onto the circRNAs that stayed put, and refuse to guess which those are."""
    relative_to = str(settings.library_size or "the typical circRNA")
    if settings.normalization == "none":
        relative_to = "the raw reads"
    warnings = []
    if settings.normalization == "tmm-refined":
        shifts, differences = [], []
        for contrast in design.contrasts:
            for difference in contrast.weights * contrast.span:
                reading, is_by_totals = _reading(data, design, contrast, difference, totals)
                is_shifted = reading.is_one_way and abs(reading.change) > _LEAST_SHIFT
                shifts.append(reading.change if is_shifted else 0.0)
                differences.append(difference)
                if totals and is_by_totals:
                    relative_to = f"the circRNAs that kept pace with {totals.name}"
                    warnings.append(
                        f"{contrast.name}: about {max(reading.below, reading.above):.0%} of the circRNAs moved one "
                        f"way. Fold changes are relative to {relative_to}."
                    )
        if any(shifts):
            coefficients = np.linalg.lstsq(np.array(differences), np.array(shifts), rcond=1e-9)[0]
            data = replace(data, sizes=data.sizes * np.exp(design.matrix @ coefficients)[:, None])
    overall = {} if totals is None else _overall_changes(data, design, totals)
    if not warnings and not settings.library_size:
        warnings = [
            f"{name}: all backsplice reads together changed {2 ** found['log2_fold_change']:.2g}-fold against "
            f"{found['relative_to']} (p = {found['p_value']:.1g}). Fold changes are relative to {relative_to}, and "
            "leave that out. To include it, take the library sizes from the sample table."
            for name, found in overall.items()
            if found["p_value"] < 0.05 and abs(found["log2_fold_change"] or 0) > _NOTABLE_LOG2_CHANGE
        ]
    return Baseline(data, relative_to, overall, list(dict.fromkeys(warnings)))


def _reading(
    data: Measurements, design: Design, contrast: Contrast, difference: np.ndarray, totals: Totals | None
) -> tuple[Reading, bool]:
    """Which circRNAs stayed put, and whether it took the totals to tell."""
    if (shares := change_shares(data, design.matrix, difference, contrast.groups)) is None:
        return Reading(0.0, 1.0, 0.0, 0.0), False
    left = from_counts = readings(shares)
    if totals is not None:
        alone = replace(design, contrasts=(Contrast(contrast.name, difference[None], contrast.groups),))
        typical = _against_totals(data.sizes.mean(axis=1), alone, totals)
        left = readings(shares, (-typical.high[0, 0], -typical.low[0, 0]))
    if len(left) > 1:
        lower, higher = sorted(left[:2], key=lambda reading: reading.change)
        raise InputError(
            f"{contrast.name}: the counts allow two readings. Either about {higher.below:.0%} of the circRNAs fell "
            f"{np.exp(higher.change - lower.change):.1f}-fold, or about {lower.above:.0%} rose as much"
            + ("" if totals is None else f", and {totals.name} does not settle which")
            + f". Give {option('library_size')} with a column of the sample table that holds each sample's mapped "
            f"reads. To assume instead that most circRNAs did not change, give {option('normalization', 'tmm')}."
        )
    return left[0], left != from_counts


def _against_totals(reads: np.ndarray, design: Design, totals: Totals) -> Tests:
    return moderated_tests(reads[None], (totals.values * reads.sum() / totals.values.sum())[None], design, 1)


def _overall_changes(data: Measurements, design: Design, totals: Totals) -> dict[str, dict[str, Any]]:
    by_tool = data.counts.sum(axis=0, dtype=float)
    # A tool with a floor, or with no read in some sample, would not follow the depth.
    faults = 2 * (by_tool == 0).any(axis=0) + (data.floors is not None and data.floors > 1)
    tests = _against_totals(by_tool[:, faults == faults.min()].mean(axis=1), design, totals)
    changes = {"log2_fold_change": tests.estimate, "ci_low": tests.low, "ci_high": tests.high}
    return {
        contrast.name: {"relative_to": totals.name, "p_value": float(tests.p_value[0, at])}
        | {name: float(values[0, at] / LOG2) if contrast.is_signed else None for name, values in changes.items()}
        for at, contrast in enumerate(design.contrasts)
    }
