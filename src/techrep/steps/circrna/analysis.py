"""Differential expression of circRNAs from the counts of several detection tools."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from techrep.errors import InputError, first_few
from techrep.glmm.agreement import distinct_tools, rank_correlations, tool_overlap
from techrep.glmm.inference import Tests
from techrep.glmm.measurements import Measurements
from techrep.io.circrna.combine import combine
from techrep.runtime.provenance import versions
from techrep.runtime.resources import available_threads, require_memory
from techrep.steps.circrna.experiment import Experiment, Table, load_experiment
from techrep.steps.circrna.inputs import Sources, checksum, find_sources, read_sources
from techrep.steps.circrna.model import calibration_table, found_by, has_enough_reads, measure, merge_tools, run_tests
from techrep.steps.circrna.result import LOG2, STATUSES, GlmmResult, contrast_table
from techrep.steps.circrna.settings import GlmmSettings

FEW_CIRCRNAS = 100
WORRYING_FALSE_POSITIVE_RATE = 0.08
_BYTES_PER_RESULT = 400
log = logging.getLogger("techrep")


@dataclass(frozen=True)
class Study:
    """The checked inputs of one analysis. The long work is in `analyse`."""

    experiment: Experiment
    sources: Sources
    settings: GlmmSettings
    provenance: dict[str, Any]
    files: tuple[Path, ...]

    def analyse(self, threads: int | None) -> GlmmResult:
        # BLAS rounds differently on several threads.
        with threadpool_limits(1, user_api="blas"):
            return _analyse(self.experiment, self.sources, self.settings, self.provenance, available_threads(threads))


def plan_study(samples: Table, counts: Mapping[str, Table], sheet: Table | None, settings: GlmmSettings) -> Study:
    settings = settings.resolved()
    experiment = load_experiment(samples, settings.design, settings.contrasts, settings.library_size)
    sources = find_sources(counts, sheet, list(experiment.samples.index))
    provenance = {
        "settings": asdict(settings),
        "seed": settings.seed,
        "versions": versions(["numpy", "scipy", "pandas", "numba"]),
        "inputs": {"samples": checksum(samples), "counts": sources.checksums()},
    }
    tables = [Path(table) for table in (samples, sheet) if isinstance(table, str | Path)]
    return Study(experiment, sources, settings, provenance, (*tables, *sources.paths))


def _analyse(
    experiment: Experiment, sources: Sources, settings: GlmmSettings, provenance: dict[str, Any], threads: int
) -> GlmmResult:
    design, samples = experiment.design, experiment.samples.index
    tables = read_sources(sources, list(samples))
    formats = {tool: table.format for tool, table in tables.items()}
    combined = combine(tables, settings.shift, settings.ignore_chr_prefix)
    del tables
    n_results = len(combined.features) * len(design.contrasts)
    require_memory(_BYTES_PER_RESULT * n_results, f"A table of {n_results:,} results")

    overlap = tool_overlap(combined.counts, sources.tools)
    alike = distinct_tools(overlap, sources.tools)
    groups = alike if settings.variant == "default" else [[at] for at in range(len(sources.tools))]
    tools = ["+".join(sources.tools[at] for at in group) for group in groups]
    counts = merge_tools(combined.counts, groups)
    kept, data = measure(counts, tools, experiment, settings)
    tested = has_enough_reads(data, design, settings.min_reads or 1)
    fitted = np.flatnonzero(tested.any(axis=1))
    if not len(fitted):
        raise InputError(f"No circRNA has {settings.min_reads} reads in one tool, so there is nothing to test.")
    model_data, tested = data.take(fitted), tested[fitted]
    tests = run_tests(model_data, design, experiment.effects, settings, threads, "Fitting")

    features = _feature_table(combined.features, counts)
    parts = []
    for at, contrast in enumerate(design.contrasts):
        empty = model_data.has_empty_group(contrast.groups)
        table = contrast_table(tests, at, is_tested=tested[:, at], has_empty_group=empty).set_index(kept[fitted])
        parts.append(features.assign(contrast=contrast.name).join(table).fillna({"status": "filtered"}))
    results = pd.concat(parts, ignore_index=True)
    calibration = None
    if settings.check_calibration:
        calibration = calibration_table(model_data, tested, experiment, settings, threads)

    copies = [[sources.tools[at] for at in group] for group in alike if len(group) > 1]
    warnings = _warnings(results, calibration, copies, len(kept), settings)
    summary = provenance | {
        "samples": list(samples),
        "tools": {"formats": formats, "modelled": tools, "near_identical": copies},
        "design": _describe_design(experiment),
        "circrnas": {"total": len(features), "kept": len(kept), "tested": len(fitted)},
        "contrasts": {c.name: _tally(part, settings.fdr) for c, part in zip(design.contrasts, parts, strict=True)},
        "calibration": None if calibration is None else calibration.to_dict("records"),
        "warnings": warnings,
    }
    for warning in warnings:
        log.warning("Warning: %s", warning)
    names = combined.features[kept[fitted]]
    likelihood = {} if tests.log_likelihood is None else {"log_likelihood": tests.log_likelihood}
    return GlmmResult(
        results=results,
        summary=summary,
        samples=experiment.samples,
        tools=tools,
        features=pd.Index(combined.features[kept], name="feature"),
        counts=data.counts,
        offsets=_offset_table(data, samples, tools),
        overlap=overlap,
        correlations=rank_correlations(model_data.counts, tools, np.random.default_rng(settings.seed)),
        variances=pd.DataFrame({"feature": names} | tests.variances | likelihood),
        tool_effects=_effect_table(tests, names, tools),
        calibration=calibration,
    )


def _feature_table(features: np.ndarray, counts: Sequence[sparse.csr_array]) -> pd.DataFrame:
    n_tools = found_by(counts).sum(axis=1)
    reads = np.sum([matrix.sum(axis=1, dtype=float) for matrix in counts], axis=0)
    base_mean = reads / counts[0].shape[1] / np.maximum(n_tools, 1)
    return pd.DataFrame({"feature": features, "contrast": "", "base_mean": base_mean, "n_tools": n_tools})


def _offset_table(data: Measurements, samples: pd.Index, tools: list[str]) -> pd.DataFrame:
    columns = {
        "reads": data.counts.sum(axis=0),
        "circrnas": np.count_nonzero(data.counts, axis=0),
        "size": data.sizes,
        "offset": np.log(data.sizes),
    }
    index = pd.MultiIndex.from_product([samples, tools], names=["sample", "tool"])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index).reset_index()


def _effect_table(tests: Tests, features: np.ndarray, tools: list[str]) -> pd.DataFrame:
    row, tool = np.nonzero(~np.isnan(tests.tool_effects))
    effect, se = tests.tool_effects[row, tool] / LOG2, tests.tool_effect_se[row, tool] / LOG2
    # With no variance between tools, an effect and its standard error are both zero but for rounding.
    z = np.where(se < 1e-3, 0.0, effect / np.maximum(se, 1e-3))
    names = np.array(tools, dtype=object)[tool]
    return pd.DataFrame({"feature": features[row], "tool": names, "log2_effect": effect, "se": se, "z": z})


def _describe_design(experiment: Experiment) -> dict[str, Any]:
    is_numeric = experiment.variables.dtypes == np.float64
    return {
        "factors": [name for name in experiment.formula.variables if not is_numeric[name]],
        "numeric": [name for name in experiment.formula.variables if is_numeric[name]],
        "random": list(experiment.formula.random),
        "residual_df": experiment.design.residual_df,
    }


def _tally(table: pd.DataFrame, fdr: float) -> dict[str, Any]:
    changes = table.loc[table["p_adjusted"] <= fdr, "log2_fold_change"]
    return {
        "tested": int(table["p_value"].count()),
        "discoveries": len(changes),
        "up": int((changes > 0).sum()),
        "down": int((changes < 0).sum()),
        "status": dict.fromkeys(STATUSES, 0) | table["status"].value_counts().to_dict(),
    }


def _warnings(
    results: pd.DataFrame,
    calibration: pd.DataFrame | None,
    copies: list[list[str]],
    n_kept: int,
    settings: GlmmSettings,
) -> list[str]:
    is_paper = settings.variant == "paper"
    outcome = "The paper's variant counts each of them." if is_paper else "They count as one tool."
    notes = [f"The counts of {first_few(group)} are near-identical. {outcome}" for group in copies]
    if is_paper:
        notes.append("The paper's variant gives too many small p-values on real data. --check-calibration measures it.")
    if n_kept < FEW_CIRCRNAS and settings.normalization not in (None, "none"):
        notes.append(f"Only {n_kept} circRNAs set the library sizes. Consider --library-size.")
    if failed := int((results["status"] == "not_converged").sum()):
        notes.append(f"{failed:,} tests did not converge and have no p-value.")
    if calibration is not None:
        rates = calibration[calibration["expression"] == "all"].set_index("contrast")["p_below_0.05"]
        for name in results["contrast"].unique():
            if name not in rates:
                notes.append(f"{name} was not checked: it has no other labelling, or too few circRNAs with reads.")
            elif rates[name] > WORRYING_FALSE_POSITIVE_RATE:
                notes.append(f"With shuffled labels, {rates[name]:.1%} of the p-values of {name} are under 0.05.")
    return notes
