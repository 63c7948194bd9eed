"""What the rest of the analysis needs to know about a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from techrep.errors import InputError, option
from techrep.glmm.baseline import Baseline
from techrep.glmm.design import Design
from techrep.glmm.inference import Tests
from techrep.glmm.measurements import Measurements
from techrep.glmm.unrecorded import Factor
from techrep.steps.circrna.settings import GlmmSettings


@dataclass(frozen=True, kw_only=True)
class Task:
    data: Measurements
    rows: np.ndarray  # those to test
    design: Design
    effects: Sequence[str]  # which of (1|tool) and (1|sample) the formula names
    settings: GlmmSettings
    threads: int
    totals: np.ndarray | None = None
    label: str = ""


class Tested(NamedTuple):
    tests: Tests
    baselines: list[Baseline]  # for each contrast; none if the library sizes are to be taken as they are
    unrecorded: list[Factor]


@dataclass(frozen=True, kw_only=True)
class Variant:
    defaults: Mapping[str, Any]  # of the settings that are None
    check: Callable[[GlmmSettings], None]  # refuses the options that it does not have
    test: Callable[[Task], Tested]
    adjust: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # from p-values, `null_se` and estimates
    models_tools: bool  # merges near-identical tools, and allows for floors
    estimates_empty_groups: bool  # a group without reads gets a finite estimate
    describe: Callable[[Mapping[str, Any], Sequence[str]], str]  # from the recorded settings and the variances' names
    adjustment: str = ""  # what it adds to Benjamini and Hochberg's procedure, for a methods paragraph
    labels: tuple[str, ...] = ()  # for the head of the report
    cautions: tuple[str, ...] = ()


def variant_named(name: str) -> Variant:
    return import_module(f"techrep.steps.circrna.variants.{name}").VARIANT


def with_defaults(settings: GlmmSettings) -> GlmmSettings:
    if settings.library_size and settings.normalization:
        raise InputError(f"Give {option('library_size')} or {option('normalization')}, not both.")
    variant = variant_named(settings.variant)
    variant.check(settings)
    defaults = {name: value for name, value in variant.defaults.items() if getattr(settings, name) is None}
    if settings.library_size:
        del defaults["normalization"]
    return replace(settings, **defaults)
