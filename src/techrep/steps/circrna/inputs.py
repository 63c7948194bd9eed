"""Where each tool's counts come from, and reading them."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from techrep.errors import InputError, first_few, option
from techrep.io.circrna.combine import read_tool_files, select_columns
from techrep.io.circrna.counts import CircCounts, companions
from techrep.io.circrna.files import read_circ_counts
from techrep.io.circrna.formats import NoReadsError
from techrep.io.circrna.matrices import as_matrix, circ_counts
from techrep.runtime.provenance import file_checksum
from techrep.runtime.threads import thread_pool
from techrep.steps.circrna.checks import checked
from techrep.steps.circrna.experiment import Table, as_text_table
from techrep.steps.circrna.nf_core import NfCoreRun, find_run

MAX_TOOLS = 32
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
        rows = pd.util.hash_pandas_object(table, categorize=False).to_numpy().tobytes()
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


def read_sources(
    sources: Sources, samples: Sequence[str], *, rounding: bool = False, threads: int = 1
) -> dict[str, CircCounts]:
    """Each tool's counts of these samples, with the tools in alphabetical order."""

    def read(tool: str) -> tuple[CircCounts, str, str]:
        given = sources.matrices.get(tool)
        source = str(given) if isinstance(given, str | Path) else f"The counts of {tool!r}"
        if given is None:
            table, others = read_tool_files(sources.files[tool], tool), ""
        else:
            table, others = _read_matrix(given, samples, tool, source)
        return _noting_empty_samples(checked(table, source, rounding=rounding), tool), source, others

    tables, notes = {}, list[str]()
    with thread_pool(threads) as pool:
        for tool, reading in [(tool, pool.submit(read, tool)) for tool in sources.tools]:
            try:
                tables[tool], source, others = reading.result()
            except NoReadsError as error:
                # The user did not choose the tools of a folder one by one, and cannot list fewer.
                if not (sources.nf_core and tool in sources.files) or len(notes) + 1 == len(sources.tools):
                    raise
                notes.append(f"{tool} was left out: {error.cause}.")
                continue
            if others:
                log.warning("%s: leaving out the columns that are not in the sample table: %s.", source, others)
    first = next(iter(tables))
    return tables | {first: replace(tables[first], notes=(*tables[first].notes, *notes))}


def _read_matrix(given: Table, samples: Sequence[str], tool: str, source: str) -> tuple[CircCounts, str]:
    """The samples' columns, and the names of any others."""
    if isinstance(given, pd.DataFrame):
        # A row of NaN is a circRNA that this tool did not report.
        reported = given.dropna(how="all", subset=given.select_dtypes("number").columns.tolist() or None)
        whole = circ_counts(as_matrix(reported, source), source)
    else:
        whole = read_circ_counts(Path(given), tool)
    if not len(whole.junctions):
        raise InputError(f"{source}: this file lists no backsplice junction.")
    others = sorted(set(whole.samples) - set(samples)) if len(set(whole.samples)) > len(samples) else []
    return select_columns(whole, samples, tool, source), first_few(others)


def _noting_empty_samples(table: CircCounts, tool: str) -> CircCounts:
    if empty := [name for name, total in zip(table.samples, table.values.sum(axis=0), strict=True) if not total]:
        return replace(table, notes=(*table.notes, f"{tool} found no circRNA in {first_few(empty)}."))
    return table
