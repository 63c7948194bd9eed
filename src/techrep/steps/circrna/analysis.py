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

from techrep.errors import InputError, option
from techrep.glmm.agreement import distinct_tools, rank_correlations, tool_overlap
from techrep.glmm.inference import LOG2, Tests
from techrep.glmm.measurements import Measurements
from techrep.io.circrna.combine import combine
from techrep.runtime.provenance import versions
from techrep.runtime.resources import available_threads, require_memory
from techrep.steps.circrna.baseline import find_totals, settle_baseline
from techrep.steps.circrna.cautions import run_warnings, sample_warnings
from techrep.steps.circrna.experiment import Experiment, Table, load_experiment
from techrep.steps.circrna.inputs import Sources, checksum, find_sources, read_sources
from techrep.steps.circrna.model import calibration_table, found_by, has_enough_reads, measure, merge_tools, run_tests
from techrep.steps.circrna.result import STATUSES, GlmmResult, contrast_table
from techrep.steps.circrna.settings import GlmmSettings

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
    if settings.lfc_threshold and (unsigned := [c.name for c in experiment.design.contrasts if not c.is_signed]):
        raise InputError(f"{option('lfc_threshold')} needs a fold change, and {unsigned[0]} tests for any difference.")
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
    tables = read_sources(sources, list(samples), rounding=settings.round)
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
    kept, data = measure(counts, combined.features, tools, experiment, settings)
    baseline = settle_baseline(data, design, find_totals(experiment, settings, combined, kept), settings)
    data = baseline.data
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
        table = contrast_table(tests, at, is_tested=tested[:, at], has_empty_group=empty, is_signed=contrast.is_signed)
        table.index = kept[fitted]
        parts.append(features.assign(contrast=contrast.name).join(table).fillna({"status": "filtered"}))
    results = pd.concat(parts, ignore_index=True)
    calibration = None
    if settings.check_calibration:
        calibration = calibration_table(model_data, tested, experiment, settings, threads)

    copies = [[sources.tools[at] for at in group] for group in alike if len(group) > 1]
    warnings = [
        *combined.notes,
        *sample_warnings(experiment, tests.sample_noise),
        *baseline.warnings,
        *run_warnings(results, calibration, copies, len(kept), settings),
    ]
    noise = None if tests.sample_noise is None else dict(zip(samples, tests.sample_noise.tolist(), strict=True))
    floors = {} if data.floors is None else dict(zip(tools, data.floors.tolist(), strict=True))
    summary = provenance | {
        "samples": list(samples),
        "tools": {"formats": formats, "modelled": tools, "near_identical": copies, "floors": floors},
        "design": _describe_design(experiment),
        "circrnas": {"total": len(features), "kept": len(kept), "tested": len(fitted)},
        "contrasts": {
            c.name: _tally(part, settings.fdr, c.is_signed) | {"overall": baseline.overall.get(c.name)}
            for c, part in zip(design.contrasts, parts, strict=True)
        },
        "relative_to": baseline.relative_to,
        "sample_noise": noise,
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
    assert tests.tool_effects is not None
    assert tests.tool_effect_se is not None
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


def _tally(table: pd.DataFrame, fdr: float, is_signed: bool) -> dict[str, Any]:
    changes = table.loc[table["p_adjusted"] <= fdr, "log2_fold_change"]
    return {
        "tested": int(table["p_value"].count()),
        "discoveries": len(changes),
        "up": int((changes > 0).sum()) if is_signed else None,
        "down": int((changes < 0).sum()) if is_signed else None,
        "status": dict.fromkeys(STATUSES, 0) | table["status"].value_counts().to_dict(),
    }
