"""The counts of all tools, on one list of circRNAs and samples.

A circRNA is its position. A splice site cannot be read on both strands, and several tools give a strand that depends
on the library, so the strand only labels a circRNA and never separates two.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from techrep.errors import InputError, first_few
from techrep.io.circrna.files import NO_POSITION, PLACE, CircCounts, read_circ_counts
from techrep.io.limits import MAX_COUNT
from techrep.io.names import loose_key

_STAR_SUFFIX = re.compile(r"[._]?Chimeric\.out\.junction.*$")
_MIN_RECOVERED = 3


@dataclass(frozen=True)
class Combined:
    features: np.ndarray
    counts: list[sparse.csr_array]
    """Features x samples, for each tool."""


def select_columns(table: CircCounts, samples: Sequence[str], tool: str, source: object) -> CircCounts:
    """The columns of these samples, in this order, and of this tool if the file holds several."""
    columns = list(range(len(table.samples)))
    if table.tools and len(set(table.tools)) > 1:
        columns = [at for at in columns if table.tools[at].casefold() == tool.casefold()]
        if not columns:
            raise InputError(
                f"{source}: there is no tool {tool!r}. The file has {first_few(sorted(set(table.tools)), 20)}."
            )
    names = [table.samples[at] for at in columns]
    found = [columns[at] for at in _match(samples, names, source)]
    return replace(table, samples=list(samples), values=table.values[:, found], tools=None)


def _match(samples: Sequence[str], names: list[str], source: object) -> list[int]:
    """Match exactly, or else as STAR and R rewrite names."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source}: more than one column is called {first_few(repeated)}.")
    exact = {name: at for at, name in enumerate(names)}
    loose: dict[str, list[int]] = {}
    for name in sorted(exact.keys() - set(samples)):
        loose.setdefault(loose_key(_STAR_SUFFIX.sub("", name)), []).append(exact[name])
    wanted = Counter(loose_key(sample) for sample in samples if sample not in exact)
    found = {
        sample: exact[sample] if sample in exact else loose[loose_key(sample)][0]
        for sample in samples
        if sample in exact or (wanted[loose_key(sample)] == 1 and len(loose.get(loose_key(sample), ())) == 1)
    }
    if absent := [sample for sample in samples if sample not in found]:
        if names == [""]:
            raise InputError(f"{source}: this file holds one sample. List such files in a sheet (--sheet).")
        others = [names[at] for at in sorted(set(range(len(names))) - set(found.values()))]
        raise InputError(
            f"{source}: there are no counts for the samples {first_few(absent, 10)}. "
            + (f"Its columns that are not in the sample table are {first_few(others, 10)}." if others else "")
        )
    return list(found.values())


def read_tool_files(paths: Mapping[str, Path], tool: str) -> CircCounts:
    """One tool's counts from the file of each sample. Samples may share a file that names them."""
    by_file: dict[Path, list[str]] = {}
    for sample, path in paths.items():
        by_file.setdefault(path, []).append(sample)
    place = {sample: at for at, sample in enumerate(paths)}
    parts, blocks = [], []
    for path, samples in by_file.items():
        part = read_circ_counts(path, tool)
        if len(part.samples) > 1:
            part = select_columns(part, samples, tool, path)
        elif len(samples) > 1:
            raise InputError(f"{path}: this file holds one sample, and the sheet gives it for {first_few(samples)}.")
        columns = np.array([place[sample] for sample in samples])[part.values.indices]
        blocks.append(
            sparse.csr_array((part.values.data, columns, part.values.indptr), (len(part.junctions), len(place)))
        )
        parts.append(part)
    if len(formats := sorted({part.format for part in parts})) > 1:
        examples = {part.format: f"{path} is {part.format}" for path, part in zip(by_file, parts, strict=True)}
        raise InputError(f"The files of tool {tool!r} differ in format: {'; '.join(examples.values())}.")
    junctions = pd.concat([part.junctions for part in parts], ignore_index=True)
    return CircCounts(junctions, list(paths), sparse.vstack(blocks, format="csr"), formats[0])


def combine(
    tables: Mapping[str, CircCounts], shifts: Mapping[str, tuple[int, int]], ignore_chr_prefix: bool
) -> Combined:
    """Join tables with the same samples. `shifts` are added to a tool's starts and ends first."""
    if unknown := shifts.keys() - tables.keys():
        raise InputError(
            f"There is no tool {first_few(sorted(unknown))} to shift. The tools are {first_few(tables, 20)}."
        )
    junctions = pd.concat([table.junctions for table in tables.values()], ignore_index=True)
    tool = np.repeat(np.arange(len(tables)), [len(table.junctions) for table in tables.values()])
    placed = (junctions["start"] != NO_POSITION).to_numpy()
    junctions[["start", "end"]] += np.array([shifts.get(name, (0, 0)) for name in tables])[tool] * placed[:, None]
    if ignore_chr_prefix:
        junctions["chrom"] = np.where(placed, _without_prefix(junctions["chrom"]), junctions["chrom"])
    row = junctions.groupby(PLACE, sort=True).ngroup().to_numpy()
    distinct = junctions.iloc[np.unique(row, return_index=True)[1]]

    counts = []
    for at, (name, table) in enumerate(tables.items()):
        mine = row[tool == at]
        gather = sparse.csr_array(
            (np.ones(len(mine), dtype=int), (mine, np.arange(len(mine)))), (len(distinct), len(mine))
        )
        summed = gather @ table.values
        if summed.data.max(initial=0) > MAX_COUNT:
            raise InputError(f"Tool {name!r} has a count above the limit of {MAX_COUNT:,}.")
        summed.eliminate_zeros()
        summed.sort_indices()
        counts.append(summed.astype(np.int32))
    _check_overlap(distinct, {name: np.unique(row[tool == at]) for at, name in enumerate(tables)}, shifts)

    votes = np.bincount(row, (junctions["strand"] == "+") * 1.0 - (junctions["strand"] == "-"))
    strands = np.array([":-", "", ":+"])[np.sign(votes).astype(int) + 1]
    places = zip(*(distinct[name].tolist() for name in PLACE), strands.tolist(), strict=True)
    features = [chrom if end == NO_POSITION else f"{chrom}:{start}-{end}{sign}" for chrom, start, end, sign in places]
    return Combined(np.array(features, dtype=object), counts)


def _without_prefix(chroms: pd.Series) -> np.ndarray:
    codes, names = pd.factorize(chroms)
    bare = [re.sub("^chr", "", name, flags=re.IGNORECASE) for name in names]
    return np.array(["MT" if name == "M" else name for name in bare], dtype=object)[codes]


def _check_overlap(junctions: pd.DataFrame, rows: dict[str, np.ndarray], shifts: Mapping[str, tuple[int, int]]) -> None:
    """Stop when two tools would share far more circRNAs under another convention for positions."""
    start, end = junctions["start"].to_numpy(), junctions["end"].to_numpy()
    chroms = [pd.factorize(names)[0] for names in (junctions["chrom"], _without_prefix(junctions["chrom"]))]

    def keys(at: np.ndarray, bare: int = 0, shift: tuple[int, int] = (0, 0)) -> pd.Index:
        """Hashes of positions. The products are meant to overflow."""
        return pd.Index(
            ((start[at] + shift[0]) * 0x2545F4914F6CDD1D + end[at] + shift[1]) * 1_000_003 + chroms[bare][at]
        )

    for (first, first_rows), (second, second_rows) in combinations(rows.items(), 2):
        shared = np.isin(first_rows, second_rows, kind="table").sum()
        if 3 * shared >= min(len(first_rows), len(second_rows)):
            continue
        recovered = {
            (bare, shift): keys(second_rows, bare, shift).isin(keys(first_rows, bare)).sum()
            for bare in (0, 1)
            for shift in product((0, 1, -1), (0, 1, -1))
        }
        (bare, shift), most = max(recovered.items(), key=lambda item: item[1])
        if most >= max(_MIN_RECOVERED, 3 * shared):
            raise InputError(
                f"Tools {first!r} and {second!r} share {shared:,} circRNAs, but would share {most:,} "
                + _remedy(first, second, bool(bare), shift, shifts)
            )


def _remedy(first: str, second: str, bare: bool, shift: tuple[int, int], given: Mapping[str, tuple[int, int]]) -> str:
    causes, options = (["without the prefix 'chr'"], ["--ignore-chr-prefix"]) if bare else ([], [])
    if any(shift):
        # The tool with the lower start is the 0-based one.
        tool, (start, end) = (second, shift) if shift > (0, 0) else (first, (-shift[0], -shift[1]))
        moved = " and ".join(name for name, by in (("starts", start), ("ends", end)) if by)
        causes.append(f"after a shift of one base in the {moved} of {tool!r} (0-based against 1-based positions)")
        start, end = np.add(given.get(tool, (0, 0)), (start, end))
        options.append(f"--shift {tool}={start}" + (f",{end}" if end else ""))
    return f"{' and '.join(causes)}. Correct the ids, or pass {' '.join(options)}."
