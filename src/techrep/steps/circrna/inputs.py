"""Where each tool's counts come from, and reading them."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from techrep.errors import InputError, first_few, option
from techrep.io.cells.values import is_normalised
from techrep.io.circrna.combine import add_rows, read_tool_files, select_columns
from techrep.io.circrna.counts import CircCounts, companions
from techrep.io.circrna.files import read_circ_counts
from techrep.io.circrna.formats import NoReadsError
from techrep.io.circrna.matrices import circ_counts_from_frame
from techrep.io.circrna.positions import PLACE
from techrep.runtime.provenance import file_checksum
from techrep.steps.circrna.experiment import Table, as_text_table
from techrep.steps.circrna.nf_core import NfCoreRun, find_run

MAX_TOOLS = 32
_MIN_STEADY_ROWS, _STEADY_SHARE = 10, 0.8
_CHANCE_OF_TWINS = 1e-6
log = logging.getLogger("techrep")


@dataclass(frozen=True)
class Sources:
    matrices: dict[str, Table]
    files: dict[str, dict[str, Path]]
    """By tool, then by sample."""
    nf_core: NfCoreRun | None = None

    @property
    def tools(self) -> list[str]:
        return sorted([*self.matrices, *self.files])

    @property
    def paths(self) -> list[Path]:
        matrices = [Path(table) for table in self.matrices.values() if not isinstance(table, pd.DataFrame)]
        listed = matrices + [path for files in self.files.values() for path in files.values()]
        extras = self.nf_core.paths if self.nf_core else []
        return listed + [file for path in listed for file in companions(path).values()] + extras

    def checksums(self) -> dict[str, str | dict[str, str]]:
        known = {path: " ".join(map(checksum, [path, *companions(path).values()])) for path in set(self.paths)}
        matrices = {
            tool: known[Path(t)] if isinstance(t, str | Path) else checksum(t) for tool, t in self.matrices.items()
        }
        files = {tool: {sample: known[path] for sample, path in paths.items()} for tool, paths in self.files.items()}
        return {tool: matrices.get(tool) or files[tool] for tool in self.tools}


def checksum(table: Table) -> str:
    if isinstance(table, pd.DataFrame):
        rows = pd.util.hash_pandas_object(table).to_numpy().tobytes()
        return hashlib.sha256(repr(list(table.columns)).encode() + rows).hexdigest()
    try:
        return file_checksum(Path(table))
    except OSError as error:
        raise InputError(f"{table}: cannot read: {error.strerror}.") from error


def find_sources(counts: Mapping[str, Table], sheet: Table | None, samples: Sequence[str]) -> Sources:
    """`sheet` may also be an output folder of nf-core/circrna."""
    run = find_run(Path(sheet)) if isinstance(sheet, str | Path) and Path(sheet).is_dir() else None
    files = {} if sheet is None else _read_sheet(sheet, samples, run)
    sources = Sources(dict(counts), files, run)
    if not 0 < len(sources.tools) <= MAX_TOOLS:
        raise InputError(f"Give the counts of 1 to {MAX_TOOLS} tools, with {option('counts')} or {option('sheet')}.")
    folded = [tool.casefold() for tool in sources.tools]
    if twice := [tool for tool in sources.tools if folded.count(tool.casefold()) > 1]:
        raise InputError(f"A tool is given twice: {first_few(twice)}.")
    return sources


def _read_sheet(sheet: Table, samples: Sequence[str], run: NfCoreRun | None) -> dict[str, dict[str, Path]]:
    table, source = (run.sheet, sheet) if run else as_text_table(sheet, ["sample", "tool", "path"], "The sheet")
    if table.empty:
        raise InputError(f"{source}: there are no rows below the header.")
    spelling = table["tool"].groupby(table["tool"].str.casefold()).transform("min")
    table = table[["sample", "tool", "path"]].assign(tool=spelling)
    folder = Path() if run or isinstance(sheet, pd.DataFrame) else Path(sheet).parent
    if (blank := (table == "").any(axis=1)).any():
        raise InputError(f"{source}: row {blank.argmax() + 1} below the header lacks its sample, tool or path.")
    if (repeated := table.duplicated(["sample", "tool"])).any():
        sample, tool, _ = table[repeated].iloc[0]
        raise InputError(f"{source}: more than one row has sample {sample!r} and tool {tool!r}.")
    others = sorted(set(table["sample"]) - set(samples))
    files = {}
    for tool, rows in table.groupby("tool"):
        paths = dict(zip(rows["sample"], rows["path"], strict=True))
        if absent := [sample for sample in samples if sample not in paths]:
            raise InputError(
                f"{source}: tool {tool!r} has no file for the samples {first_few(absent, 10)}. "
                + (f"Its samples that are not in the sample table are {first_few(others, 10)}." if others else "")
            )
        files[str(tool)] = {sample: folder / paths[sample] for sample in samples}
    if others:
        log.warning("%s: leaving out the samples that are not in the sample table: %s.", source, first_few(others))
    return files


def read_sources(sources: Sources, samples: Sequence[str], *, rounding: bool = False) -> dict[str, CircCounts]:
    """Each tool's counts of these samples, with the tools in alphabetical order."""
    tables = {}
    notes: list[str] = []
    for tool in sources.tools:
        given = sources.matrices.get(tool)
        source = str(given) if isinstance(given, str | Path) else f"The counts of {tool!r}"
        try:
            table = (
                read_tool_files(sources.files[tool], tool)
                if given is None
                else _read_matrix(given, samples, tool, source)
            )
            tables[tool] = _checked(_as_whole(table, rounding, source), tool, source)
        except NoReadsError as error:
            # The user did not choose the tools of a folder one by one, and cannot list fewer.
            if not (sources.nf_core and given is None) or len(notes) + 1 == len(sources.tools):
                raise
            notes.append(f"{tool} was left out: {error.cause}.")
    first = next(iter(tables))
    return tables | {first: replace(tables[first], notes=(*tables[first].notes, *notes))}


def _read_matrix(given: Table, samples: Sequence[str], tool: str, source: str) -> CircCounts:
    is_frame = isinstance(given, pd.DataFrame)
    whole = circ_counts_from_frame(given, source) if is_frame else read_circ_counts(Path(given), tool)
    if not len(whole.junctions):
        raise InputError(f"{source}: this file lists no backsplice junction.")
    table = select_columns(whole, samples, tool, source)
    if len(names := set(whole.samples)) > len(samples):
        others = first_few(sorted(names - set(samples)))
        log.warning("%s: leaving out the columns that are not in the sample table: %s.", source, others)
    return table


def _as_whole(table: CircCounts, rounding: bool, source: str) -> CircCounts:
    entries = table.values.tocoo()
    if not (fractional := np.flatnonzero(entries.data % 1)).size:
        return table
    at = fractional[0]
    chrom, start, end = table.junctions[PLACE].iloc[entries.row[at]]
    name = chrom if start < 0 else f"{chrom}:{start}-{end}"
    found = f"{source}: {name!r} in sample {table.samples[entries.col[at]]!r} is {entries.data[at]:g}."
    columns = table.values.tocsc()
    tested = np.unique(entries.col[fractional])[:20]
    if 2 * sum(is_normalised(columns[:, [column]].data) for column in tested) > len(tested):
        raise InputError(f"{found} The values are normalised, and rounding cannot undo that. Give raw reads.")
    if not rounding:
        raise InputError(
            f"{found} Counts must be raw reads. If these are estimated counts, such as psirc's, pass "
            f"{option('round', True)}."
        )
    return replace(table, values=table.values.rint().astype(np.int64))


def _checked(table: CircCounts, tool: str, source: str) -> CircCounts:
    """Refuse numbers that cannot be each sample's own reads."""
    place = table.junctions.groupby(PLACE).ngroup().to_numpy()
    reads = add_rows(table.values, place, len(place))
    if not reads.nnz:
        raise NoReadsError(source, "no sample has a read", "Leave this tool out.")
    twins, found, most = (
        _twins(reads.tocsc(), table.samples),
        np.diff(reads.indptr),
        reads.max(axis=1).toarray().ravel(),
    )
    steady = (reads.sum(axis=1) == found * most)[(found > 1) & (most > 2)]
    is_steady = len(steady) >= _MIN_STEADY_ROWS and steady.mean() >= _STEADY_SHARE
    if is_steady and len(twins) != 2:
        raise NoReadsError(
            source,
            "a circRNA has the same number in every sample in which it is found, so these are not reads",
            "They may be numbers of exons: CIRCexplorer has those in column 10, and the reads in column 13."
            + (f" Or the identical samples {first_few(twins)} are copies of one." if twins else ""),
        )
    if twins:
        raise InputError(
            f"{source}: the samples {first_few(twins)} have identical counts, so they are copies of one sample. "
            "Correct the files, or keep only one of them in the sample table."
        )
    if empty := [name for name, total in zip(table.samples, table.values.sum(axis=0), strict=True) if not total]:
        return replace(table, notes=(*table.notes, f"{tool} found no circRNA in {first_few(empty)}."))
    return table


def _twins(reads: sparse.csc_array, samples: Sequence[str]) -> list[str]:
    """Samples with the same reads at the same places, unless they have so few that chance could do it."""
    alike: dict[bytes, list[str]] = {}
    for sample, start, stop in zip(samples, reads.indptr, reads.indptr[1:], strict=False):
        counts = reads.data[start:stop]
        # Two Poisson counts with a mean of n are equal with a probability of about 1 / sqrt(4 pi n).
        if np.log(4 * np.pi * counts).sum() / 2 > np.log(len(samples) ** 2 / _CHANCE_OF_TWINS):
            key = hashlib.sha256(counts.tobytes() + reads.indices[start:stop].tobytes()).digest()
            alike.setdefault(key, []).append(sample)
    return next((names for names in alike.values() if len(names) > 1), [])
