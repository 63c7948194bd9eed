"""Fit a noise model to a data set."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from techrep.errors import InputError, first_few, naming_source, option
from techrep.io.cells.model import load_model
from techrep.io.cells.spikes import ercc_amounts, find_spikes, read_spike_amounts
from techrep.kernels.blocks import subset
from techrep.kernels.sparse import whole
from techrep.noise.amplification import noise_of_reads
from techrep.noise.calibrated import CalibratedNoise, fit_calibrated
from techrep.noise.checks import READS_ABOVE, UMI_BELOW, guess_units, spike_groups
from techrep.noise.genes import MIN_TOTAL_COUNT, expressed_genes
from techrep.noise.model import NoiseModel
from techrep.noise.randomness import Purpose, stream
from techrep.noise.technical import TechnicalNoise, wild_cells
from techrep.runtime.progress import log
from techrep.runtime.resources import require_memory
from techrep.runtime.threads import single_threaded_libraries
from techrep.steps.clusters.inputs.dataset import UNLISTED, Dataset, batches_of, notes_on_dropped
from techrep.steps.clusters.inputs.filters import reasons_to_drop
from techrep.steps.clusters.replicates.memory import fit_bytes
from techrep.steps.clusters.replicates.spike_fit import (
    MIN_CELLS_WITH_SPIKES,
    SpikeFit,
    better_ercc_mix,
    fit_spikes,
    why_unusable,
)
from techrep.steps.clusters.settings import FitSettings, NoiseSources

MIN_CELLS = 10
LOWEST_PLAUSIBLE_CAPTURE = 0.005


@dataclass(frozen=True)
class KnownNoise:
    """What is known about the technical noise from outside the matrix."""

    amounts: pd.Series | None = None
    lent_model: NoiseModel | None = None


def load_known_noise(sources: NoiseSources) -> KnownNoise:
    amounts, lent = sources.spikes, sources.noise_from
    mix, dilution, volume_nl = sources.ercc_mix, sources.ercc_dilution, sources.ercc_volume_nl
    if isinstance(amounts, Path):
        amounts = read_spike_amounts(amounts, mix=mix, dilution=dilution, volume_nl=volume_nl)
    elif (mix, dilution, volume_nl) != (None, None, None):
        if amounts is not None:
            raise InputError(f"Give {option('spikes')} as molecules or {option('ercc_mix')}, not both.")
        amounts = ercc_amounts(mix, dilution, volume_nl)
    return KnownNoise(amounts, load_model(lent) if isinstance(lent, Path) else lent)


@dataclass(frozen=True)
class StartedFit:
    """The cells are filtered and the technical noise is known. What remains takes most of the time."""

    model: NoiseModel
    fit_structure: Callable[[], CalibratedNoise] | None

    def finish(self) -> NoiseModel:
        model = self.model
        if self.fit_structure:
            with single_threaded_libraries():
                calibrated = self.fit_structure()
            summary = model.summary | {"components": calibrated.structure.positions.shape[1]}
            model = replace(model, calibrated=calibrated, summary=summary)
        for note in model.summary["notes"]:
            log.warning(note)
        return model


def fit_model(data: Dataset, settings: FitSettings, known_noise: KnownNoise) -> NoiseModel:
    """Filter the cells, then fit. The model depends on the data and the settings alone, not on a seed or threads."""
    return start_fit(data, settings, known_noise).finish()


def start_fit(data: Dataset, settings: FitSettings, known_noise: KnownNoise) -> StartedFit:
    with naming_source(data.source), single_threaded_libraries():
        return _start(data, settings, known_noise)


def _start(data: Dataset, settings: FitSettings, known_noise: KnownNoise) -> StartedFit:
    obs, var = data.adata.obs, data.adata.var
    is_spike, molecules = find_spikes(var, known_noise.amounts, settings.spike_column)
    every_cell = data.select(np.ones(len(obs), bool), ~is_spike)
    reasons = np.where(data.is_listed, reasons_to_drop(every_cell, obs, var[~is_spike], settings), UNLISTED)
    del every_cell
    kept = reasons == ""
    notes = notes_on_dropped(reasons[~kept])
    if kept.sum() < MIN_CELLS:
        raise InputError(" ".join([f"there are too few cells: {kept.sum()}, where {MIN_CELLS} are needed.", *notes]))
    counts = data.counts(kept, ~is_spike)
    require_memory(fit_bytes(counts.shape[0], counts.nnz), "the fit")
    spikes = whole(data.select(kept, is_spike)).toarray().astype(float)
    batches, batch_names = _batches(obs[kept], settings.batch_name)
    summary: dict[str, Any] = {
        "cells": int(kept.sum()),
        "genes": counts.shape[1],
        "units": settings.units,
        "notes": notes,
    }

    fits: list[SpikeFit] = []
    technical = [TechnicalNoise()] * len(batch_names)
    groups = fit_structure = None
    if settings.noise == "genes":
        summary["technical_noise"] = "gene sampling"
        if len(expressed_genes(counts)) < 4:
            raise InputError(f"gene sampling needs at least 4 genes with {MIN_TOTAL_COUNT} counts in all.")
    elif known_noise.lent_model:
        summary["technical_noise"] = "borrowed"
        if known_noise.amounts is not None or settings.capture_rate:
            notes.append("The technical noise is borrowed, so the spike-in amounts or capture rate given are not used.")
    elif _spikes_serve(spikes, molecules[is_spike], settings, known_noise, notes):
        summary["technical_noise"] = "spike-ins"
        names, measured = var.index[is_spike], spikes.any(axis=1)
        summary["cells_without_spikes"] = obs.index[kept][~measured].tolist()
        if not measured.all():
            notes.append(
                f"Left out of the noise fit, with no spike-in counts: {first_few(summary['cells_without_spikes'])}."
            )
        if settings.noise == "calibrated" and (wild := _wild_cells(spikes, batches)).any():
            measured &= ~wild
            named = first_few(obs.index[kept][wild].tolist())
            notes.append(f"Left out of the noise fit, with spike-in counts unlike those of any other cell: {named}.")
        for number, name in enumerate(batch_names):
            of_batch = spikes[measured & (batches == number)]
            fits.append(_fit_batch(of_batch, names, molecules[is_spike], settings, name))
        notes += _doubts_about_amounts(spikes[measured], names, molecules[is_spike], fits)
        groups = None if settings.batch else _find_spike_groups(spikes, measured, notes)
    elif _units(counts, settings.units, spikes) == "umi":
        summary |= {"technical_noise": "molecule sampling", "units": "umi"}
        notes.append(
            "Without spike-ins the replicates have molecule sampling noise only, the least that UMIs can have."
        )
    else:
        summary |= {"technical_noise": "read counts", "units": "reads"}
        technical = [_noise_of_batch(counts, batches == number) for number in range(len(batch_names))]
        notes.append(
            "These are read counts without spike-ins, so the noise of amplification is estimated from weakly expressed "
            f"genes: a variance of about {np.median([noise.fano for noise in technical]):.0f} times the mean."
        )

    bearscc = tuple(fit.bearscc for fit in fits if fit.bearscc)
    technical = [fit.technical or TechnicalNoise() for fit in fits] or technical
    if known_noise.lent_model:
        bearscc, technical = _borrow(known_noise.lent_model, settings, batch_names, counts)
    if settings.noise == "calibrated":
        sampling_only = summary["technical_noise"] == "molecule sampling"
        rng = stream(0, Purpose.FIT)
        fit_structure = partial(fit_calibrated, counts, technical, batches, rng, sampling_only=sampling_only)
    summary["batches"] = {name: fit.checks for name, fit in zip(batch_names, fits, strict=False)}
    tables = [fit.table.assign(batch=name) for name, fit in zip(batch_names, fits, strict=False)]
    model = NoiseModel(
        noise=settings.noise,
        input_checksum=data.checksum,
        settings=settings.record() | {"keep": list(settings.keep)},
        summary=summary,
        cells=obs.index.tolist(),
        dropped=dict(zip(obs.index[~kept], reasons[~kept], strict=True)),
        is_spike=is_spike,
        batch_names=batch_names,
        batches=batches,
        spike_groups=groups,
        spikes=pd.concat(tables).to_dict("list") if tables else {},
        bearscc=bearscc,
        calibrated=None,
    )
    return StartedFit(model, fit_structure)


def _batches(obs: pd.DataFrame, columns: str | None) -> tuple[np.ndarray, list[str]]:
    return batches_of(obs, [columns], "batch") if columns else (np.zeros(len(obs), np.int64), ["all"])


def _spikes_serve(
    spikes: np.ndarray, molecules: np.ndarray, settings: FitSettings, known_noise: KnownNoise, notes: list[str]
) -> bool:
    """Whether the spike-ins can show the noise. If they cannot, and were counted on, that is an error."""
    if known_noise.amounts is not None and settings.capture_rate:
        raise InputError(f"give the spike-in amounts or {option('capture_rate')}, not both.")
    promised = known_noise.amounts is not None or settings.capture_rate or settings.spike_column
    if cause := why_unusable(spikes):
        if promised or settings.noise == "bearscc":
            raise InputError(f"there are no usable spike-ins: {cause}. Calibrated noise can do without them.")
        if spikes.shape[1]:
            notes.append(f"The spike-ins are not used: {cause}.")
        return False
    if settings.noise == "bearscc" and not settings.capture_rate and not (molecules > 0).any():
        raise InputError(
            f"{option('noise', 'bearscc')} needs the amounts of these spike-ins: give {option('spikes')}, or "
            f"{option('ercc_mix')}, {option('ercc_dilution')} and {option('ercc_volume_nl')}, or "
            f"{option('capture_rate')}."
        )
    return True


def _wild_cells(spikes: np.ndarray, batches: np.ndarray) -> np.ndarray:
    wild = np.zeros(len(spikes), bool)
    for number in np.unique(batches):
        cells = np.flatnonzero((batches == number) & spikes.any(axis=1))
        if len(cells) > MIN_CELLS_WITH_SPIKES:
            wild[cells] = wild_cells(spikes[cells])
    return wild


def _fit_batch(
    spikes: np.ndarray, names: pd.Index, molecules: np.ndarray, settings: FitSettings, batch: str
) -> SpikeFit:
    try:
        if cause := why_unusable(spikes) if len(spikes) else "no cell has a spike-in count":
            raise InputError(f"there are no usable spike-ins: {cause}.")
        return fit_spikes(spikes, names, molecules, settings)
    except InputError as error:
        raise InputError(f"in the batch {batch!r}, {error}" if settings.batch else error) from None


def _doubts_about_amounts(
    spikes: np.ndarray, names: pd.Index, molecules: np.ndarray, fits: list[SpikeFit]
) -> list[str]:
    notes = []
    if mix := better_ercc_mix(names, spikes.mean(axis=0), molecules):
        raise InputError(
            f"the spike-in counts follow ERCC mix {mix}, not the stated amounts. Use {option('ercc_mix', mix)}."
        )
    for fit in fits:
        rate = fit.checks["capture_rate"]
        # In reads, one molecule gives about as many counts as the Fano factor.
        if rate and not LOWEST_PLAUSIBLE_CAPTURE <= rate <= 2 * fit.checks["fano"]:
            notes.append(f"{rate:.2g} counts for each spike-in molecule is implausible. Check the dilution and volume.")
    return notes


def _find_spike_groups(spikes: np.ndarray, measured: np.ndarray, notes: list[str]) -> np.ndarray | None:
    if (found := spike_groups(spikes[measured])) is None:
        return None
    notes.append(
        f"The spike-ins fall into two groups, of {found.sum():,} and {(~found).sum():,} cells, as batches would. "
        "If you know the batches, name their column as the batch: one model for both misstates the noise."
    )
    groups = np.full(len(spikes), -1, np.int64)
    groups[measured] = found
    return groups


def _units(counts: csr_array, units: str | None, spikes: np.ndarray) -> str:
    if not counts.nnz:
        raise InputError(f"there are no gene counts, and {why_unusable(spikes)}.")
    if units:
        return units
    guess, dispersion = guess_units(counts)
    if guess is None:
        raise InputError(
            f"it is unclear whether these are UMIs or reads (weakly expressed genes have a variance of "
            f"{dispersion:.1f} times their mean; UMIs give under {UMI_BELOW:g}, reads over {READS_ABOVE:g}). "
            f"Say which, with {option('units')}."
        )
    return guess


def _noise_of_batch(counts: csr_array, in_batch: np.ndarray) -> TechnicalNoise:
    """A batch with too few cells to show its own noise gets that of all cells."""
    cells = np.flatnonzero(in_batch)
    return noise_of_reads(subset(counts, cells) if MIN_CELLS <= len(cells) < len(in_batch) else counts)


def _borrow(
    lent_model: NoiseModel, settings: FitSettings, batch_names: list[str], counts: csr_array
) -> tuple[tuple[Any, ...], list[TechnicalNoise]]:
    """The lent model's noise for each of our batches: that of its only batch, or of the batch with the same name."""
    lent = option("noise_from")
    if lent_model.noise != settings.noise:
        raise InputError(f"{lent} is a {lent_model.noise} model, and this fit is {settings.noise}. Fit both alike.")
    if lent_model.summary["technical_noise"] not in ("spike-ins", "borrowed"):
        raise InputError(f"the {lent} model was fitted without spike-ins, so it has no technical noise to lend.")
    if len(lent_model.batch_names) > 1 and not set(batch_names) <= set(lent_model.batch_names):
        raise InputError(
            f"the {lent} model has the batches {first_few(lent_model.batch_names)}. Fit it without {option('batch')}."
        )
    lenders = [lent_model.batch_names.index(name) if len(lent_model.batch_names) > 1 else 0 for name in batch_names]
    if not lent_model.calibrated:
        return tuple(lent_model.bearscc[lender] for lender in lenders), []
    technical = [lent_model.calibrated.technical[lender] for lender in lenders]
    if (settings.units or guess_units(counts)[0]) == "reads" and max(noise.fano for noise in technical) < 2:
        raise InputError(f"these are read counts, and the {lent} model has the far smaller noise of UMIs.")
    return (), technical
