"""All tools' counts of a study's samples, joined and annotated."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from techrep.errors import first_few, naming_source
from techrep.io.circrna.combine import Combined, combine, select_columns
from techrep.steps.circrna.annotation import host_genes
from techrep.steps.circrna.experiment import Experiment, load_experiment
from techrep.steps.circrna.inputs import Sources, read_sources
from techrep.steps.circrna.linear import with_quantification
from techrep.steps.circrna.settings import GlmmSettings


@dataclass(frozen=True)
class Junctions:
    experiment: Experiment
    """Without the samples in which no tool found anything."""
    formats: dict[str, str]
    """By tool, in the order of the counts."""
    combined: Combined
    hosts: pd.DataFrame


def load_junctions(experiment: Experiment, sources: Sources, settings: GlmmSettings, gtf: Path | None) -> Junctions:
    tables = read_sources(sources, list(experiment.samples.index), rounding=settings.round)
    has_reads = np.any([table.values.sum(axis=0) > 0 for table in tables.values()], axis=0)
    left_out = []
    if not has_reads.all():
        names = first_few(experiment.samples.index[~has_reads], 10)
        left_out = [f"The samples {names} were left out, because no tool found a circRNA in them."]
        with naming_source(f"Without {names}, in which no tool found a circRNA"):
            rest = experiment.samples[has_reads]
            experiment = load_experiment(rest, settings.design, settings.contrasts, settings.library_size)
        tables = {tool: select_columns(table, list(rest.index), tool, tool) for tool, table in tables.items()}
    combined = combine(tables, settings.shift, settings.ignore_chr_prefix)
    combined = with_quantification(combined, sources.nf_core, list(experiment.samples.index))
    hosts, notes = host_genes(combined, gtf, dict.fromkeys(tables, (0, 0)) | dict(settings.shift))
    formats = {tool: table.format for tool, table in tables.items()}
    return Junctions(experiment, formats, replace(combined, notes=[*left_out, *combined.notes, *notes]), hosts)
