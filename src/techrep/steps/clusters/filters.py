"""Cell filters. They are fixed on the observed matrix, so every replicate has the same cells."""

from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from techrep.errors import InputError, first_few
from techrep.kernels.sparse import cell_totals, select_genes
from techrep.steps.clusters.dataset import annotation
from techrep.steps.clusters.settings import FitSettings

MITOCHONDRIAL = r"(?i)mt[-.:_]"


def reasons_to_drop(counts: csr_array, obs: pd.DataFrame, var: pd.DataFrame, settings: FitSettings) -> np.ndarray:
    """For each cell, the first filter that it fails, or "". `counts` and `var` hold genes only."""
    totals = cell_totals(counts)
    failed = [
        (~_matches(obs, column, values), f"{column} is not {' or '.join(values)}")
        for column, values in _rules(settings)
    ]
    if counts.shape[1]:
        failed.append((totals == 0, "no counts"))
        failed.append((totals < (settings.min_counts or 0), f"fewer than {settings.min_counts} counts"))
        failed.append((np.diff(counts.indptr) < settings.min_genes, f"fewer than {settings.min_genes} genes"))
    if settings.max_mito is not None:
        mitochondrial = cell_totals(select_genes(counts, _mitochondrial_genes(var)))
        failed.append((mitochondrial > settings.max_mito * totals, f"over {settings.max_mito:g} mitochondrial"))
    reasons = np.full(len(obs), "", object)
    for cells, reason in reversed(failed):
        reasons[cells] = reason
    return reasons


def _rules(settings: FitSettings) -> list[tuple[str, list[str]]]:
    """Values given for one column are alternatives; every column must match."""
    wanted = defaultdict(list)
    for rule in settings.keep:
        column, value = rule.split("=", 1)
        wanted[column.strip()].append(value.strip())
    return list(wanted.items())


def _matches(obs: pd.DataFrame, column: str, values: list[str]) -> np.ndarray:
    texts = annotation(obs, column, "--keep").astype(str).str.strip()
    matches = np.zeros(len(obs), bool)
    for value in values:
        same = texts.str.casefold() == value.casefold()
        if not same.any() and not pd.isna(number := pd.to_numeric(value, errors="coerce")):
            same = pd.to_numeric(texts, errors="coerce") == number
        if not same.any():
            raise InputError(
                f"--keep: no cell has {column} = {value!r}. The values are {first_few(texts.unique(), 10)}."
            )
        matches |= same.to_numpy()
    return matches


def _mitochondrial_genes(var: pd.DataFrame) -> np.ndarray:
    names = var["symbol"].astype(str).to_numpy() if "symbol" in var else var.index
    genes = np.flatnonzero(pd.Index(names).str.match(MITOCHONDRIAL) | var.index.str.match(MITOCHONDRIAL))
    if not len(genes):
        raise InputError(f"--max-mito: no gene name starts with MT- or mt-. The first are {first_few(names, 3)}.")
    return genes
