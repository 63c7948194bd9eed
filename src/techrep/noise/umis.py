"""Molecules from counts of UMIs. Two molecules can draw the same UMI, and a misread UMI looks like a new molecule."""

from typing import NamedTuple

import numpy as np

# Beyond this many molecules for each possible UMI, a count depends heavily on all UMIs being equally likely.
SATURATED_ABOVE = 0.75
# STARsolo drops the reads whose UMI is one base repeated.
_HOMOPOLYMERS = 4
# UMIs one mismatch apart are taken for misreads while true molecules have at most this chance of being so near.
_CROWDED_ABOVE = 0.1
# This many molecules with no misread are added to a library, so that one chance pair cannot set a tiny one's rate.
_PRIOR_MOLECULES = 20


class Molecules(NamedTuple):
    counts: np.ndarray
    saturated: np.ndarray
    misread_rate: float  # false UMIs for each molecule


def count_molecules(distinct: np.ndarray, joined: np.ndarray, umi_length: int) -> Molecules:
    """Estimate the molecules behind each non-zero count of one library.

    `distinct` counts different UMIs. `joined` counts them after each has joined any UMI that is one mismatch away and
    has at least twice its reads. Joining is right where a gene uses few of the possible UMIs, and those counts show
    how often UMIs are misread. Where it uses many, joining would merge true molecules, so misreads go by that rate.
    """
    possible = 4.0**umi_length
    roomy = (joined - 1.0) * 3 * umi_length / possible <= _CROWDED_ABOVE
    all_draws, true_draws = _draws(distinct, possible), _draws(joined, possible)
    misread_rate = (all_draws - true_draws)[roomy].sum() / (true_draws[roomy].sum() + _PRIOR_MOLECULES)
    molecules = np.where(roomy, true_draws, np.maximum(all_draws / (1 + misread_rate), true_draws))
    saturated = (molecules > SATURATED_ABOVE * possible) | (distinct >= possible - _HOMOPOLYMERS)
    return Molecules(np.rint(molecules).astype(np.int32), saturated, float(misread_rate))


def _draws(seen: np.ndarray, possible: float) -> np.ndarray:
    """How many random draws give, on average, this many different UMIs (Grün et al. 2014)."""
    countable = possible - _HOMOPOLYMERS
    return np.log1p(-np.minimum(seen, countable - 0.5) / countable) / np.log1p(-1 / possible)
