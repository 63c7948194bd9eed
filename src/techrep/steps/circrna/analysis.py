"""Differential expression of circRNAs from the counts of several detection tools."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from techrep.errors import InputError, option
from techrep.glmm.agreement import found_by, rank_correlations
from techrep.glmm.baseline import size_factors
from techrep.glmm.inference import LOG2, Tests
from techrep.glmm.measurements import Measurements
from techrep.runtime.provenance import versions
from techrep.runtime.resources import available_threads
from techrep.runtime.threads import side_by_side, single_threaded_libraries
from techrep.steps.circrna.baseline import find_totals, references
from techrep.steps.circrna.calibration import calibration_table
from techrep.steps.circrna.experiment import Experiment, Table, load_experiment
from techrep.steps.circrna.inputs import Sources, checksum, find_sources
from techrep.steps.circrna.junctions import Junctions, load_junctions
from techrep.steps.circrna.linear import host_tables, with_typical_sources
from techrep.steps.circrna.power import power_table
from techrep.steps.circrna.ratio import choose_linear, circular_shares, ratio_tables, usage_tables
from techrep.steps.circrna.result import GlmmResult, contrast_table
from techrep.steps.circrna.sample_checks import check_samples
from techrep.steps.circrna.settings import GlmmSettings, HostInputs
from techrep.steps.circrna.shortlist import shortlist
from techrep.steps.circrna.summary import summarise
from techrep.steps.circrna.variants.registry import Task, variant_named, with_defaults

HOST_COLUMNS = ["gene", "gene_id", "biotype", "circ_type"]
log = logging.getLogger("techrep")


@dataclass(frozen=True)
class Study:
    """The checked inputs of one analysis. The long work is in `analyse`."""

    experiment: Experiment
    sources: Sources
    settings: GlmmSettings
    host: HostInputs
    provenance: dict[str, Any]
    files: tuple[Path, ...]

    def analyse(self, threads: int | None) -> GlmmResult:
        with single_threaded_libraries():
            threads = available_threads(threads)
            read = load_junctions(self.experiment, self.sources, self.settings, self.host, threads)
            return _analyse(read, self.settings, self.provenance, threads)


def plan_study(
    samples: Table, counts: Mapping[str, Table], sheet: Table | None, settings: GlmmSettings, host: HostInputs
) -> Study:
    settings = with_defaults(settings)
    experiment = load_experiment(samples, settings.design, settings.contrasts, settings.library_size)
    if settings.lfc_threshold and (unsigned := [c.name for c in experiment.design.contrasts if not c.is_signed]):
        raise InputError(f"{option('lfc_threshold')} needs a fold change, and {unsigned[0]} tests for any difference.")
    sources = find_sources(counts, sheet, list(experiment.samples.index))
    given = host_tables(host)
    of_hosts = {name: [checksum(table) for table in tables] for name, tables in given.items()}
    provenance = {
        "settings": asdict(settings) | {"strand": host.strand},
        "seed": settings.seed,
        "versions": versions(["numpy", "scipy", "pandas", "numba"]),
        "inputs": {"samples": checksum(samples), "counts": sources.checksums()} | of_hosts,
    }
    files = [Path(table) for table in (samples, sheet, *chain(*given.values())) if isinstance(table, str | Path)]
    files = [path for path in files if not path.is_dir()]
    return Study(experiment, sources, settings, host, provenance=provenance, files=(*files, *sources.paths))


def _analyse(read: Junctions, settings: GlmmSettings, provenance: dict[str, Any], threads: int) -> GlmmResult:
    experiment, design, data, kept = read.experiment, read.experiment.design, read.data, read.kept
    variant, combined, circles = variant_named(settings.variant), read.combined, read.circles.iloc[kept]
    totals = find_totals(experiment, settings, with_typical_sources(combined, kept), kept)
    tested = data.has_reads(design.members, settings.min_reads or 1)
    if not len(fitted := np.flatnonzero(tested.any(axis=1))):
        raise InputError(f"No circRNA has {settings.min_reads} reads in one tool, so there is nothing to test.")
    task = Task(
        data=data,
        rows=fitted,
        design=design,
        effects=experiment.effects,
        settings=settings,
        threads=threads,
        totals=totals.values if totals else None,
        label="Fitting",
    )
    model_data, tested, rng = data.take(fitted), tested[fitted], np.random.default_rng(settings.seed)
    correlate = partial(rank_correlations, model_data.counts, read.tools, rng)
    found, correlations = side_by_side(partial(variant.test, task), correlate, threads)
    tests, baselines, _ = found
    reference = references(baselines, data, design, totals, settings)
    if all(each.withheld for each in reference):
        raise InputError(" ".join(f"{c.name}: {r.withheld}" for c, r in zip(design.contrasts, reference, strict=True)))
    checks = check_samples(data, circles["chrom"], experiment, tests.sample_noise)
    if baselines:
        data = data.resized(size_factors(baselines, design))

    tables = [
        contrast_table(
            tests,
            at,
            variant,
            is_tested=tested[:, at],
            has_empty_group=model_data.has_empty_group(contrast.groups),
            is_signed=contrast.is_signed,
            is_withheld=bool(reference[at].withheld),
        ).set_axis(kept[fitted])
        for at, contrast in enumerate(design.contrasts)
    ]
    linear, ratios = None, [table[[]] for table in tables]
    if combined.linear:
        reads, centres = combined.linear_reads(kept[fitted]), [baseline.centre for baseline in baselines]
        linear = choose_linear(reads, list(combined.linear), data, design, totals, settings)
        ratios = ratio_tables(model_data, linear, tables, centres, design, settings, threads)
    results = _results_table(read, tables, ratios, usage_tables(data, circles, tables, design, settings, threads))
    calibration = calibration_table(task, tested, experiment) if settings.check_calibration else None
    summary = summarise(read, results, found, reference, checks, settings, linear=linear, calibration=calibration)
    for warning in summary["warnings"]:
        log.warning(warning)

    names, genes = combined.features[kept[fitted]], circles["gene"].to_numpy()[fitted]
    likelihood = {} if tests.log_likelihood is None else {"log_likelihood": tests.log_likelihood}
    index = pd.Index(combined.features[kept], name="feature")
    normalized = pd.DataFrame(data.normalized(), index, experiment.samples.index)
    return GlmmResult(
        results=results,
        shortlist=shortlist(
            results, settings.fdr, data, design, read.tools, normalized=normalized, sequences=read.sequences
        ),
        ratios=None if linear is None else circular_shares(model_data, linear, names, experiment),
        sample_checks=checks.table,
        power=power_table(model_data, tests, tables, design, settings),
        summary=provenance | summary,
        samples=experiment.samples,
        tools=read.tools,
        features=index,
        counts=data.counts,
        normalized_counts=normalized,
        linear_counts=None if linear is None else linear.normalised(fitted, len(kept)),
        offsets=_offset_table(data, experiment.samples.index, read.tools),
        overlap=read.overlap,
        correlations=correlations,
        variances=_with_gaps(pd.DataFrame({"feature": names} | tests.variances | likelihood | {"gene": genes})),
        tool_effects=_with_gaps(_effect_table(tests, names, genes, read.tools)),
        calibration=calibration,
    )


def _results_table(
    read: Junctions, abundance: list[pd.DataFrame], ratios: list[pd.DataFrame], usage: list[pd.DataFrame]
) -> pd.DataFrame:
    """Every feature in every contrast, with the columns of each test's table for that contrast."""
    counts, design = sum(read.combined.counts[1:], read.combined.counts[0].astype(float)), read.experiment.design
    n_tools = found_by(read.combined.counts).sum(axis=1)
    mean = counts.sum(axis=1) / counts.shape[1] / np.maximum(n_tools, 1)
    parts = [
        pd.DataFrame({"feature": read.combined.features, "contrast": c.name, "base_mean": mean, "n_tools": n_tools})
        .join(abundance[at])
        .join(read.circles[HOST_COLUMNS])
        .join(ratios[at])
        .fillna({"status": "filtered"})
        .assign(n_samples=counts.astype(bool) @ design.members[at].astype(int))
        .join(usage[at])
        for at, c in enumerate(design.contrasts)
    ]
    return _with_gaps(pd.concat(parts, ignore_index=True))


def _with_gaps(table: pd.DataFrame) -> pd.DataFrame:
    """With NaN for unknown text, as pandas would read the table's file."""
    texts = table.filter([*HOST_COLUMNS, "host_relation"])
    return table.assign(**{name: text.where(text != "") if text.any() else np.nan for name, text in texts.items()})


def _offset_table(data: Measurements, samples: pd.Index, tools: list[str]) -> pd.DataFrame:
    columns = {
        "reads": data.counts.sum(axis=0),
        "circrnas": np.count_nonzero(data.counts, axis=0),
        "size": data.sizes,
        "offset": np.log(data.sizes),
    }
    index = pd.MultiIndex.from_product([samples, tools], names=["sample", "tool"])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index).reset_index()


def _effect_table(tests: Tests, features: np.ndarray, genes: np.ndarray, tools: list[str]) -> pd.DataFrame:
    assert tests.tool_effects is not None
    assert tests.tool_effect_se is not None
    row, tool = np.nonzero(~np.isnan(tests.tool_effects))
    effect, se = tests.tool_effects[row, tool] / LOG2, tests.tool_effect_se[row, tool] / LOG2
    # With no variance between tools, an effect and its standard error are both zero but for rounding.
    z = np.where(se < 1e-3, 0.0, effect / np.maximum(se, 1e-3))
    names = np.array(tools, dtype=object)[tool]
    return pd.DataFrame(
        {"feature": features[row], "tool": names, "log2_effect": effect, "se": se, "z": z, "gene": genes[row]}
    )
