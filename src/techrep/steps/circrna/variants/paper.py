"""The published model."""

from collections.abc import Mapping, Sequence
from typing import Any

from techrep.errors import InputError, option
from techrep.glmm.baseline import size_factors
from techrep.glmm.discoveries import benjamini_hochberg
from techrep.glmm.paper import paper_tests
from techrep.steps.circrna.settings import REFINED, GlmmSettings
from techrep.steps.circrna.variants.default import fit_and_centre
from techrep.steps.circrna.variants.registry import Task, Tested, Variant


def _test(task: Task) -> Tested:
    data, settings, baselines = task.data.take(task.rows), task.settings, []
    if settings.normalization == REFINED:
        baselines = fit_and_centre(task)[2]
        data = data.resized(size_factors(baselines, task.design))
    tests = paper_tests(
        data,
        task.design,
        task.threads,
        task.label,
        effects=task.effects or ("tool",),
        missing_is_zero=settings.missing == "zero",
        wald=settings.test == "wald",
    )
    return Tested(tests, baselines, [])


def _check(settings: GlmmSettings) -> None:
    if settings.lfc_threshold:
        raise InputError(f"{option('lfc_threshold')} needs {option('variant', 'default')}.")


def _describe(used: Mapping[str, Any], effects: Sequence[str]) -> str:
    absent = "counted as zero" if used["missing"] == "zero" else "was left out for it"
    tests = "likelihood-ratio tests"
    if used["test"] == "wald":
        tests = "Wald tests, or by likelihood-ratio tests where a group had no reads"
    return (
        "Each circRNA was fitted by maximum likelihood in a negative binomial mixed model with the design "
        f"{used['design']} and a random intercept for {' and '.join(effects)}. A tool that did not report a circRNA "
        f"{absent}. Contrasts were tested by {tests}."
    )


VARIANT = Variant(
    defaults={"normalization": "tmm", "missing": "zero", "min_reads": 1},
    check=_check,
    test=_test,
    adjust=lambda p_values, null_se, estimate: benjamini_hochberg(p_values),
    models_tools=False,
    estimates_empty_groups=False,
    describe=_describe,
    labels=("the paper's model",),
    cautions=("The paper's variant gives too many small p-values on real data. The calibration check shows it.",),
)
