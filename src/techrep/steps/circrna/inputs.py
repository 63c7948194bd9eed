"""Where each tool's counts come from, and reading them."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from techrep.errors import InputError, first_few
from techrep.io.circrna.combine import read_tool_files, select_columns
from techrep.io.circrna.files import CircCounts, circ_counts_from_frame, read_circ_counts
from techrep.runtime.provenance import file_checksum
from techrep.steps.circrna.experiment import Table, as_text_table

MAX_TOOLS = 32
log = logging.getLogger("techrep")


@dataclass(frozen=True)
class Sources:
    matrices: dict[str, Table]
    files: dict[str, dict[str, Path]]
    """By tool, then by sample."""

    @property
    def tools(self) -> list[str]:
        return sorted([*self.matrices, *self.files])

    @property
    def paths(self) -> list[Path]:
        matrices = [Path(table) for table in self.matrices.values() if not isinstance(table, pd.DataFrame)]
        return matrices + [path for files in self.files.values() for path in files.values()]

    def checksums(self) -> dict[str, str | dict[str, str]]:
        known = {path: checksum(path) for path in set(self.paths)}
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
    sources = Sources(dict(counts), {} if sheet is None else _read_sheet(sheet, samples))
    if not 0 < len(sources.tools) <= MAX_TOOLS:
        raise InputError(f"Give the counts of 1 to {MAX_TOOLS} tools, with --counts TOOL=FILE or --sheet TABLE.")
    folded = [tool.casefold() for tool in sources.tools]
    if twice := [tool for tool in sources.tools if folded.count(tool.casefold()) > 1]:
        raise InputError(f"A tool is given twice: {first_few(twice)}.")
    return sources


def _read_sheet(sheet: Table, samples: Sequence[str]) -> dict[str, dict[str, Path]]:
    table, source = as_text_table(sheet, ["sample", "tool", "path"], "The sheet")
    if table.empty:
        raise InputError(f"{source}: there are no rows below the header.")
    spelling = table["tool"].groupby(table["tool"].str.casefold()).transform("min")
    table = table[["sample", "tool", "path"]].assign(tool=spelling)
    folder = Path() if isinstance(sheet, pd.DataFrame) else Path(sheet).parent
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


def read_sources(sources: Sources, samples: Sequence[str]) -> dict[str, CircCounts]:
    """Each tool's counts of these samples, with the tools in alphabetical order."""
    tables = {}
    for tool in sources.tools:
        if tool in sources.files:
            tables[tool] = read_tool_files(sources.files[tool], tool)
            continue
        given = sources.matrices[tool]
        source = f"The counts of {tool!r}" if isinstance(given, pd.DataFrame) else str(given)
        whole = (
            circ_counts_from_frame(given, source)
            if isinstance(given, pd.DataFrame)
            else read_circ_counts(Path(given), tool)
        )
        tables[tool] = select_columns(whole, samples, tool, source)
        if len(names := set(whole.samples)) > len(samples):
            others = first_few(sorted(names - set(samples)))
            log.warning("%s: leaving out the columns that are not in the sample table: %s.", source, others)
    return tables
