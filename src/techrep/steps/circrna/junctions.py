"""From the tools' files to what the model is fitted to: their counts joined, annotated, filtered and normalised."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from techrep.errors import InputError, first_few, naming_source, option
from techrep.glmm.agreement import distinct_tools, found_by, tool_overlap
from techrep.glmm.chunks import LEARNING_ROWS
from techrep.glmm.floors import find_floors
from techrep.glmm.measurements import Measurements
from techrep.glmm.normalise import refine_sizes, tmm_sizes
from techrep.io.circrna.combine import Combined, combine, select_columns
from techrep.io.circrna.counts import CircCounts
from techrep.runtime.resources import require_memory
from techrep.steps.circrna.annotation import host_genes
from techrep.steps.circrna.experiment import Experiment, load_experiment
from techrep.steps.circrna.inputs import Sources, read_sources
from techrep.steps.circrna.linear import with_linear_tables, with_quantification
from techrep.steps.circrna.sequences import junction_sequences
from techrep.steps.circrna.settings import REFINED, GlmmSettings, HostInputs
from techrep.steps.circrna.variants.registry import variant_named

# The analysis needs about this much memory for each count, and for each row of the results.
_BYTES_PER_COUNT, _BYTES_PER_RESULT = 24, 500


@dataclass(frozen=True, kw_only=True)
class Junctions:
    experiment: Experiment
    """Without the samples in which no tool found anything."""
    formats: dict[str, str]
    """By tool, as given. So are `overlap` and the groups of near-identical `copies`."""
    overlap: pd.DataFrame
    copies: list[list[str]]
    tools: list[str]
    """As modelled, in the order of the counts of `combined` and `data`."""
    combined: Combined
    circles: pd.DataFrame
    """The place and host of each of its features."""
    kept: np.ndarray
    """The features that enough tools found: the rows of `data` and `sequences`."""
    data: Measurements
    sequences: pd.DataFrame


def load_junctions(
    experiment: Experiment, sources: Sources, settings: GlmmSettings, host: HostInputs, threads: int
) -> Junctions:
    tables = read_sources(sources, list(experiment.samples.index), rounding=settings.round, threads=threads)
    experiment, tables, left_out = _without_empty_samples(experiment, tables, settings)
    samples, given = list(experiment.samples.index), list(tables)
    combined = combine(tables, settings.shift, settings.ignore_chr_prefix)
    combined = with_quantification(combined, sources.nf_core, samples)
    hosts, notes = host_genes(combined, host.gtf, dict.fromkeys(tables, (0, 0)) | dict(settings.shift))
    combined = replace(combined, notes=[*left_out, *combined.notes, *notes])
    n_results = len(combined.features) * len(experiment.design.contrasts)
    require_memory(_BYTES_PER_RESULT * n_results, f"A table of {n_results:,} results")

    overlap = tool_overlap(combined.counts, given, threads)
    alike = distinct_tools(overlap, given)
    groups = alike if variant_named(settings.variant).models_tools else [[at] for at in range(len(given))]
    tools = ["+".join(given[at] for at in group) for group in groups]
    # The larger count of near-identical tools leaves an exact copy without effect.
    counts = [reduce(sparse.csr_array.maximum, (combined.counts[at] for at in group)) for group in groups]
    kept = _found_by_enough(counts, combined.features, tools, settings.min_tools or min(2, len(tools)))
    data = _measure(counts, kept, experiment, settings, threads)

    combined = with_linear_tables(combined, host, hosts.iloc[kept], samples, sources.nf_core, settings.round)
    circles = combined.places.join(hosts)
    sequences, notes = junction_sequences(circles.iloc[kept], host.fasta) if host.fasta else (pd.DataFrame(), [])
    return Junctions(
        experiment=experiment,
        formats={tool: table.format for tool, table in tables.items()},
        overlap=overlap,
        copies=[[given[at] for at in group] for group in alike if len(group) > 1],
        tools=tools,
        combined=replace(combined, counts=counts, notes=[*combined.notes, *notes]),
        circles=circles,
        kept=kept,
        data=data,
        sequences=sequences.reindex(kept),
    )


def _without_empty_samples(
    experiment: Experiment, tables: dict[str, CircCounts], settings: GlmmSettings
) -> tuple[Experiment, dict[str, CircCounts], list[str]]:
    has_reads = np.any([table.values.sum(axis=0) > 0 for table in tables.values()], axis=0)
    if has_reads.all():
        return experiment, tables, []
    names, rest = first_few(experiment.samples.index[~has_reads], 10), experiment.samples[has_reads]
    with naming_source(f"Without {names}, in which no tool found a circRNA"):
        experiment = load_experiment(rest, settings.design, settings.contrasts, settings.library_size)
    tables = {tool: select_columns(table, list(rest.index), tool, tool) for tool, table in tables.items()}
    return experiment, tables, [f"The samples {names} were left out, because no tool found a circRNA in them."]


def _found_by_enough(counts: list[sparse.csr_array], features: np.ndarray, tools: list[str], least: int) -> np.ndarray:
    if least > len(tools):
        raise InputError(f"{option('min_tools', least)} is too many: the distinct tools are {first_few(tools, 20)}.")
    found = found_by(counts)
    kept = np.flatnonzero(found.sum(axis=1) >= least)
    if apart := [tool for at, tool in enumerate(tools) if not found[kept, at].any()]:
        ids = [f"{tool} has {name!r}" for at, tool in enumerate(tools) for name in features[found[:, at]][:1]]
        raise InputError(
            f"No circRNA of {first_few(apart)} is found by {least} or more tools in these samples. "
            f"Check that all tools used one genome build and one kind of id: {', '.join(ids)}."
        )
    return kept


def _measure(
    counts: list[sparse.csr_array], kept: np.ndarray, experiment: Experiment, settings: GlmmSettings, threads: int
) -> Measurements:
    shape = (len(kept), len(counts), len(experiment.samples))
    what = f"Testing {shape[0]:,} circRNAs x {shape[2]:,} samples x {shape[1]} tools"
    require_memory(_BYTES_PER_COUNT * float(np.prod(shape)), what)
    cube = np.empty(shape, dtype=np.int32).swapaxes(1, 2)
    for at, matrix in enumerate(counts):
        cube[:, :, at] = matrix[kept].toarray()
    empty = cube.max(axis=0) == 0
    if (unmeasured := empty.all(axis=1)).any():
        names = first_few(experiment.samples.index[unmeasured])
        raise InputError(f"No circRNA that is kept has a read in the samples {names}. Leave them out.")
    floors = find_floors(cube) if variant_named(settings.variant).models_tools else None
    sizes = np.ones(empty.shape) if experiment.library_sizes is None else experiment.library_sizes[:, None]
    if settings.normalization in ("tmm", REFINED):
        filled = np.where(empty, cube.max(axis=1, keepdims=True), cube) if empty.any() else cube
        if settings.normalization == REFINED:
            # TMM is then only the start, and the scale between the tools.
            sizes = refine_sizes(filled, tmm_sizes(filled, threads, LEARNING_ROWS), floors)
        else:
            sizes = tmm_sizes(filled, threads)
    # Where a tool found nothing it did not measure the sample: a vanishing size gives those zeros no weight.
    return Measurements(counts=cube, sizes=sizes * np.where(empty, 1e-9, 1), floors=floors)
