"""From many trials' outcomes to each measure's mean and standard error, overall and at each factor's worst level."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

# A level with fewer trials is too uncertain to be called the worst.
MIN_TRIALS = 4


class Tally(NamedTuple):
    """What one trial adds to a measure, which is the sum of the amounts over the sum of the bases."""

    amount: float
    base: float = 1.0


@dataclass(frozen=True)
class Measure:
    name: str
    ideal: float | None = None  # infinite if more is always better; None for a peer, which has no worst level


@dataclass(frozen=True)
class Outcome:
    levels: dict[str, str]  # of each factor, as drawn for this trial
    tallies: dict[str, Tally]  # by measure; one that does not apply is left out


@dataclass(frozen=True)
class Analysis:
    """`trial(rng, quick, reporting)` draws one experiment, analyses it, and scores the result."""

    measures: Sequence[Measure]
    trial: Callable[[np.random.Generator, bool, bool], Outcome]
    n_trials: int
    n_quick_trials: int
    ablations: dict[str, dict[str, object]]  # for each rule, the replacements that switch it off


class Estimate(NamedTuple):
    value: float
    error: float
    trials: int

    def __str__(self) -> str:
        return f"{self.value:.3f} ± {self.error:.3f} ({self.trials})"


def estimate(outcomes: Sequence[Outcome], measure: str) -> Estimate:
    """A ratio of sums, with the error that comes from taking whole trials as the independent units."""
    tallies = [each.tallies[measure] for each in outcomes if measure in each.tallies]
    amounts, bases = np.array(tallies, float).reshape(-1, 2).T
    if not bases.sum():
        return Estimate(np.nan, np.nan, 0)
    n, value = len(bases), amounts.sum() / bases.sum()
    error = np.sqrt(((amounts - value * bases) ** 2).sum() * n / (n - 1)) / bases.sum() if n > 1 else np.nan
    return Estimate(value, error, n)


def by_level(outcomes: Sequence[Outcome], measure: str, factor: str) -> dict[str, Estimate]:
    levels = sorted({each.levels[factor] for each in outcomes if factor in each.levels})
    return {
        level: estimate([each for each in outcomes if each.levels.get(factor) == level], measure) for level in levels
    }


def worst_levels(outcomes: Sequence[Outcome], measure: Measure) -> list[tuple[str, str, Estimate]]:
    """Each factor with its worst level, the worst factor first."""

    def shortfall(row: tuple[str, str, Estimate]) -> float:
        return np.sign(measure.ideal) * -row[2].value if np.isinf(measure.ideal) else abs(row[2].value - measure.ideal)

    rows = []
    for factor in dict.fromkeys(factor for each in outcomes for factor in each.levels):
        levels = by_level(outcomes, measure.name, factor)
        if known := [(factor, level, found) for level, found in levels.items() if found.trials >= MIN_TRIALS]:
            rows.append(max(known, key=shortfall))
    return sorted(rows, key=shortfall, reverse=True)


def scoreboard(outcomes: Sequence[Outcome], measures: Sequence[Measure]) -> str:
    lines = []
    for measure in measures:
        lines.append(f"{measure.name:<70} {estimate(outcomes, measure.name)}")
        if measure.ideal is not None:
            lines += [
                f"    {f'{factor}: {level}':<66} {found}" for factor, level, found in worst_levels(outcomes, measure)
            ]
    return "\n".join(lines)


def as_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row for each trial, with its levels and tallies."""
    rows = [
        each.levels
        | {name: tally.amount for name, tally in each.tallies.items()}
        | {f"{name} (of)": tally.base for name, tally in each.tallies.items()}
        for each in outcomes
    ]
    return pd.DataFrame(rows).rename_axis("trial")
