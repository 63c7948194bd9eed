"""Reads of linear RNA that the detection tools' files do not hold: the user's tables, and nf-core/circrna's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from techrep.errors import InputError, first_few, option
from techrep.io.circrna.combine import Combined, gather_linear, hosts_of, match_samples, read_tool_files
from techrep.io.circrna.matrices import read_gapped_table, with_ids_as_index
from techrep.io.circrna.positions import locate, parse_ids
from techrep.io.limits import MAX_COUNT
from techrep.io.tables import to_numbers
from techrep.steps.circrna.experiment import Table
from techrep.steps.circrna.nf_core import NfCoreRun
from techrep.steps.circrna.settings import HostInputs

GIVEN, HOST_COUNTS, ESTIMATED = "the given linear reads", "the host genes' counts", "the pipeline's gene counts"
# What the user gives outranks the tools' own files, which are 0. Estimated gene counts include the circRNAs' reads.
PREFERENCE = {GIVEN: 2, HOST_COUNTS: 1, ESTIMATED: -1}
_FEW_ROWS, _SMALL_SHARE = 50, 0.1


def host_tables(given: HostInputs) -> dict[str, list[Table]]:
    """Every file or DataFrame that was given, by option."""
    tables: dict[str, list] = {"linear": [given.linear], "host_counts": list(given.host_counts), "gtf": [given.gtf]}
    if given.host_counts and not isinstance(given.host_counts[0], pd.DataFrame):
        from techrep.io.cells.sources import count_files

        tables["host_counts"] = count_files(given.host_counts)
    return {name: listed for name, listed in tables.items() if listed and listed[0] is not None}


def with_quantification(combined: Combined, run: NfCoreRun | None, samples: Sequence[str]) -> Combined:
    """Add the host genes, linear reads and mapped reads that nf-core/circrna's later steps found."""
    if run is None:
        return combined
    claims = run.host_claims()
    hosts = [combined.hosts, hosts_of(claims, locate(claims, combined.places))]
    if set(samples) <= run.ciriquant.keys():
        table = read_tool_files({sample: run.ciriquant[sample] for sample in samples}, "ciriquant")
        rows = locate(table.junctions, combined.places)
        hosts.append(hosts_of(table.junctions, rows))
        if table.linear is not None:
            linear = {"CIRIquant's quantification": gather_linear(table.linear, rows, len(combined.features))}
            combined = replace(combined, linear=combined.linear | linear, mapped_reads=table.mapped_reads)
    return replace(combined, hosts=pd.concat(hosts, ignore_index=True))


def with_linear_tables(
    combined: Combined,
    given: HostInputs,
    hosts: pd.DataFrame,
    samples: Sequence[str],
    run: NfCoreRun | None,
    rounding: bool,
) -> Combined:
    """Add sources of linear reads. Gene counts are added for the features that are in `hosts`."""
    added = {}
    if given.linear is not None:
        added[GIVEN] = _from_matrix(given.linear, combined.places, samples, rounding)
    if counts := given.host_counts or (run.gene_counts if run else ()):
        reads, rows = _from_genes(counts, given.strand, hosts, samples)
        if given.host_counts and (rows < 0).all():
            named = hosts["gene"][hosts["gene"] != ""].unique()
            raise InputError(
                f"No circRNA's host gene is in {option('host_counts')}. "
                + (f"The hosts are {first_few(named, 3)}. " if len(named) else "The tools' files name no hosts. ")
                + f"Pass {option('gtf')} with the annotation that the genes were counted with."
            )
        added[HOST_COUNTS if given.host_counts else ESTIMATED] = reads[rows], np.where(rows < 0, -1, hosts.index)
    stored = {
        name: gather_linear(sparse.csr_array(np.nan_to_num(reads + 1)), rows, len(combined.features))
        for name, (reads, rows) in added.items()
    }
    return replace(combined, linear=stored | combined.linear)


def is_typical(n_known: int, n_circrnas: int) -> bool:
    """Whether linear reads can set library sizes. Those of a few circRNAs may have been picked for their change."""
    return bool(n_known >= max(_FEW_ROWS, _SMALL_SHARE * n_circrnas))


def with_typical_sources(combined: Combined, kept: np.ndarray) -> Combined:
    """Without the user's linear reads if they say nothing of the libraries' depths."""
    linear = {
        name: reads
        for name, reads in combined.linear.items()
        if name not in PREFERENCE or is_typical((np.diff(reads.indptr)[kept] > 0).sum(), len(kept))
    }
    return replace(combined, linear=linear)


def _from_matrix(
    table: Table, places: pd.DataFrame, samples: Sequence[str], rounding: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The table's reads, and the feature of each of its rows."""
    source = "The linear reads" if isinstance(table, pd.DataFrame) else table
    ids, reads = _of_samples(
        table if isinstance(table, pd.DataFrame) else read_gapped_table(Path(table)), samples, source
    )
    if not rounding and (fractional := np.argwhere(reads % 1 > 0)).size:
        row, column = fractional[0]
        raise InputError(
            f"{source}: {ids[row]!r} in sample {samples[column]!r} is {reads[row, column]:g}. Give raw reads without "
            f"thousands marks or, for estimated ones, pass {option('round', True)}."
        )
    if ((features := locate(parse_ids(ids), places)) < 0).all():
        raise InputError(f"{source}: none of its ids, such as {first_few(ids[:2])}, is a circRNA of the counts.")
    return np.rint(reads), features


def _of_samples(frame: pd.DataFrame, samples: Sequence[str], source: object) -> tuple[list[str], np.ndarray]:
    """A table's ids, and its numbers for these samples."""
    frame = with_ids_as_index(frame)
    frame = frame.iloc[:, match_samples(samples, list(map(str, frame.columns)), source)]
    reads = np.column_stack([to_numbers(column, source) for _, column in frame.items()])
    if (faulty := (reads < 0) | (reads > MAX_COUNT)).any():
        row, column = np.argwhere(faulty)[0]
        raise InputError(
            f"{source}: {str(frame.index[row])!r} in sample {samples[column]!r} is {reads[row, column]:g}. "
            "Give raw reads, and leave a field empty where they are unknown."
        )
    return [str(name).strip() for name in frame.index], reads


def _from_genes(
    counts: Sequence[Table], strand: str | None, hosts: pd.DataFrame, samples: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Genes x samples, and each host's row in it or -1."""
    if isinstance(counts[0], pd.DataFrame):
        ids, reads = _of_samples(counts[0], samples, "The host counts")
        symbols = ids
    else:
        from techrep.io.cells.counts import read_files
        from techrep.io.cells.features import gene_symbols
        from techrep.io.cells.options import ReadOptions

        genes = read_files(list(map(Path, counts)), ReadOptions(strand=strand, round=True, keep_empty=True), samples)
        reads = genes.X[match_samples(samples, list(genes.obs_names), counts[0])].T.toarray().astype(float)
        ids, symbols = genes.var_names.tolist(), gene_symbols(genes.var).tolist()
    # An id is surer than a symbol, and of two genes with one symbol the host is the one with more reads.
    order = np.argsort(np.nansum(reads, axis=1), kind="stable").tolist()
    row_of = {_bare(names[row]): row for names in (symbols, ids) for row in order} | {"": -1}
    by_id, by_symbol = (np.array([row_of.get(_bare(name), -1) for name in hosts[key]]) for key in ("gene_id", "gene"))
    return reads, np.where(by_id >= 0, by_id, by_symbol)


def _bare(name: str) -> str:
    """An id without Ensembl's version, or StringTie's symbol after it."""
    return re.sub(r"^(ENS[A-Z]*G\d+)(\.\d+)?(\|.*)?$", r"\1", name)
