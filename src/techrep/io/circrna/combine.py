"""The counts of all tools, on one list of circRNAs and samples.

A circRNA is its position. A splice site cannot be read on both strands, and several tools give a strand that depends
on the library, so the strand only labels a circRNA and never separates two.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from techrep.errors import InputError, first_few, option
from techrep.io.circrna.counts import CircCounts
from techrep.io.circrna.files import NOTHING, read_circ_counts
from techrep.io.circrna.formats import Starts
from techrep.io.circrna.positions import (
    HOST,
    NO_POSITION,
    PLACE,
    best_start_shift,
    parse_ids,
    position_keys,
    shifted,
    without_prefix,
)
from techrep.io.limits import MAX_COUNT
from techrep.io.names import loose_key

Shifts = Mapping[str, tuple[int, int]]
_STAR_SUFFIX = re.compile(r"[._]?Chimeric\.out\.junction.*$")
_MIN_RECOVERED = 3  # Fewer circRNAs than this can match after a shift by chance.
_MIN_STRAYS = 20  # So many circRNAs that are one base off at one end show a second convention.
_ZERO_BASED_TOOL = re.compile(r"circexplorer|findcirc|circrnafinder|segemehl|circompara|psirc")
_ONE_BASED_TOOL = re.compile(r"ciri|dcc|circtools")


@dataclass(frozen=True)
class Combined:
    features: np.ndarray
    places: pd.DataFrame
    """chrom, start, end and strand of each feature."""
    counts: list[sparse.csr_array]
    """Features x samples, for each tool."""
    linear: dict[str, sparse.csr_array]
    """Likewise the linear reads plus one, for the tools that give them. What is not stored is unknown."""
    mapped_reads: np.ndarray | None
    hosts: pd.DataFrame
    """What the tools' files say of host genes: the feature's `row`, and the columns of HOST."""
    notes: list[str]
    start_notes: list[str]
    """On the starts that nothing confirms. An annotation may yet do so."""

    def linear_reads(self, rows: np.ndarray) -> np.ndarray:
        """Rows x samples x sources, with NaN where a source does not know."""
        stored = np.zeros((len(rows), self.counts[0].shape[1], len(self.linear)))
        for at, matrix in enumerate(self.linear.values()):
            stored[:, :, at] = matrix[rows].toarray()
        return np.where(stored > 0, stored - 1, np.nan)


def select_columns(table: CircCounts, samples: Sequence[str], tool: str, source: object) -> CircCounts:
    """The columns of these samples, in this order, and of this tool if the file holds several."""
    if table.tools and len(set(table.tools)) > 1:
        columns = [at for at, name in enumerate(table.tools) if name.casefold() == tool.casefold()]
        if not columns:
            raise InputError(
                f"{source}: there is no tool {tool!r}. The file has {first_few(sorted(set(table.tools)), 20)}."
            )
        # A sample in which this tool found nothing is named only in the other tools' rows.
        names = sorted(set(table.samples))
        places = [names.index(table.samples[at]) for at in columns]
        values = _in_columns(table.values[:, columns], places, len(names))
        rows = np.flatnonzero(np.diff(values.indptr))
        table = replace(table, junctions=table.junctions.iloc[rows], samples=names, values=values[rows])
    found = match_samples(samples, table.samples, source)
    linear = None if table.linear is None else table.linear[:, found]
    mapped = None if table.mapped_reads is None else table.mapped_reads[found]
    values = table.values[:, found]
    return replace(table, samples=list(samples), values=values, linear=linear, mapped_reads=mapped, tools=None)


def _in_columns(values: sparse.csr_array, places: Sequence[int], width: int) -> sparse.csr_array:
    return sparse.csr_array((values.data, np.array(places)[values.indices], values.indptr), (values.shape[0], width))


def match_samples(samples: Sequence[str], names: list[str], source: object) -> list[int]:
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
            raise InputError(f"{source}: this file holds one sample. List such files in a sheet ({option('sheet')}).")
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
        by_file.setdefault(path.resolve(), []).append(sample)
    place = {sample: at for at, sample in enumerate(paths)}
    parts, values, linear = [], [], []
    examples: dict[str, str] = {}
    mapped = np.full(len(place), np.nan)
    for samples in by_file.values():
        part = read_circ_counts(path := paths[samples[0]], tool)
        if len(part.samples) > 1:
            part = select_columns(part, samples, tool, path)
        elif len(samples) > 1:
            raise InputError(f"{path}: this file holds one sample, and the sheet gives it for {first_few(samples)}.")
        columns = [place[sample] for sample in samples]
        values.append(_in_columns(part.values, columns, len(place)))
        known = sparse.csr_array(part.values.shape, dtype=int) if part.linear is None else part.linear
        linear.append(_in_columns(known, columns, len(place)))
        mapped[columns] = np.nan if part.mapped_reads is None else part.mapped_reads
        parts.append(part)
        if len(part.junctions):
            examples[part.format] = f"{path} is {part.format}"
    if len(examples) > 1:
        raise InputError(f"The files of tool {tool!r} differ in format: {'; '.join(examples.values())}.")
    return CircCounts(
        junctions=pd.concat([part.junctions for part in parts], ignore_index=True),
        samples=list(paths),
        values=sparse.vstack(values, format="csr"),
        format=next(iter(examples), NOTHING),
        starts=max((part.starts for part in parts), key=lambda starts: starts.value),
        linear=sparse.vstack(linear, format="csr") if any(block.nnz for block in linear) else None,
        mapped_reads=mapped if (mapped > 0).all() else None,
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def combine(tables: Mapping[str, CircCounts], shifts: Shifts, ignore_chr_prefix: bool) -> Combined:
    """Join tables with the same samples. `shifts` are added to a tool's starts and ends first."""
    if unknown := shifts.keys() - tables.keys():
        raise InputError(
            f"There is no tool {first_few(sorted(unknown))} to shift. The tools are {first_few(tables, 20)}."
        )
    placed, start_notes = _placed(tables, shifts, ignore_chr_prefix)
    _check_overlap(placed, {name: table.starts for name, table in tables.items()}, shifts)
    junctions = pd.concat(placed.values(), ignore_index=True)
    tool = np.repeat(np.arange(len(tables)), [len(table.junctions) for table in tables.values()])
    row = junctions.groupby(PLACE, sort=True).ngroup().to_numpy()
    distinct = junctions.iloc[np.unique(row, return_index=True)[1]][PLACE].reset_index(drop=True)

    counts, linear = [], {}
    for at, (name, table) in enumerate(tables.items()):
        mine = row[tool == at]
        summed = add_rows(table.values, mine, len(distinct))
        if summed.data.max(initial=0) > MAX_COUNT:
            raise InputError(f"Tool {name!r} has a count above the limit of {MAX_COUNT:,}.")
        counts.append(summed.astype(np.int32))
        if table.linear is not None:
            linear[name] = gather_linear(table.linear, mine, len(distinct))

    votes = np.bincount(row, (junctions["strand"] == "+") * 1.0 - (junctions["strand"] == "-"))
    distinct["strand"] = np.array(["-", ".", "+"])[np.sign(votes).astype(int) + 1]
    features = [
        chrom if end == NO_POSITION else f"{chrom}:{start}-{end}:{strand}".removesuffix(":.")
        for chrom, start, end, strand in zip(*(distinct[name].tolist() for name in distinct), strict=True)
    ]
    mapped = next((table.mapped_reads for table in tables.values() if table.mapped_reads is not None), None)
    return Combined(
        features=np.array(features, dtype=object),
        places=distinct,
        counts=counts,
        linear=linear,
        mapped_reads=mapped,
        hosts=hosts_of(junctions, row),
        notes=list(dict.fromkeys(note for table in tables.values() for note in table.notes)),
        start_notes=start_notes,
    )


def add_rows(values: sparse.csr_array, rows: np.ndarray, n_rows: int) -> sparse.csr_array:
    """Add each row to its place."""
    gather = sparse.csr_array((np.ones(len(rows), dtype=int), (rows, np.arange(len(rows)))), (n_rows, len(rows)))
    summed = gather @ values
    summed.eliminate_zeros()
    summed.sort_indices()
    return summed


def gather_linear(linear: sparse.csr_array, rows: np.ndarray, n_rows: int) -> sparse.csr_array:
    """Move each row to its place, unless that is -1. Rows for the two strands of a position list the same reads."""
    entries = linear.tocoo()
    table = pd.DataFrame({"row": rows[entries.row], "column": entries.col, "reads": entries.data})
    most = table[(table["row"] >= 0) & (table["reads"] > 0)].groupby(["row", "column"], as_index=False).max()
    return sparse.csr_array((most["reads"], (most["row"], most["column"])), (n_rows, linear.shape[1]))


def hosts_of(junctions: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    is_named = (junctions.filter(HOST).astype(object).fillna("") != "").any(axis=1).to_numpy() & (rows >= 0)
    hosts = junctions[is_named].reindex(columns=HOST).astype(object).fillna("")
    return hosts.assign(row=rows[is_named]).drop_duplicates()


def _placed(
    tables: Mapping[str, CircCounts], shifts: Shifts, ignore_chr_prefix: bool
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Each tool's junctions under one convention, and a note on the starts that nothing confirms."""
    by_name = any((table.junctions["start"] == NO_POSITION).all() for table in tables.values())
    placed = {}
    for name, table in tables.items():
        junctions = table.junctions
        if by_name and "name" in junctions:
            junctions = junctions.assign(**parse_ids(junctions["name"].tolist()).to_dict("list"))
        if ignore_chr_prefix:
            bare = without_prefix(junctions["chrom"])
            junctions = junctions.assign(chrom=junctions["chrom"].where(junctions["start"] == NO_POSITION, bare))
        placed[name] = _moved(junctions, *shifts.get(name, (0, 0)))
    sure = [placed[name] for name, table in tables.items() if table.starts is Starts.SURE or name in shifts]
    keys = {name: re.sub(r"[\W_]", "", name.casefold()) for name in tables}
    # Nobody makes the ids of a 1-based tool 0-based, and the other tools must agree with them.
    is_anchored = any(tables[name].starts is Starts.ASSUMED and _ONE_BASED_TOOL.match(keys[name]) for name in tables)
    notes = []
    for name, table in tables.items():
        if table.starts is Starts.SURE or name in shifts or by_name:
            continue
        shift = best_start_shift(placed[name], pd.concat(sure)) if sure else None
        if table.starts is Starts.GUESSED and shift == -1:
            placed[name] = _moved(placed[name], shift, 0)
        if shift is None and not is_anchored and (table.starts is Starts.GUESSED or _ZERO_BASED_TOOL.match(keys[name])):
            taken, other, by = (0, 1, -1) if table.starts is Starts.GUESSED else (1, 0, 1)
            notes.append(
                f"The ids may be one base off: the starts of {name!r} were taken as {taken}-based, and nothing "
                f"confirms it. Give this tool a shift of {by} if they are {other}-based, and of 0 if not."
            )
    return placed, notes


def _moved(junctions: pd.DataFrame, start: int, end: int) -> pd.DataFrame:
    has_position = junctions["start"] != NO_POSITION
    return junctions.assign(start=junctions["start"] + start * has_position, end=junctions["end"] + end * has_position)


def _check_overlap(placed: Mapping[str, pd.DataFrame], starts: Mapping[str, Starts], given: Shifts) -> None:
    """Stop when two tools would share far more circRNAs under another convention for positions."""
    keys = {
        name: [pd.Index(position_keys(junctions, bare=bare)).unique() for bare in (False, True)]
        for name, junctions in placed.items()
    }

    def shared_by(first: str, second: str, bare: int, shift: tuple[int, int]) -> int:
        return int((keys[first][bare].get_indexer(shifted(keys[second][bare].to_numpy(), *shift)) >= 0).sum())

    for first, second in combinations(placed, 2):
        common = partial(shared_by, first, second)
        shared = common(0, (0, 0))
        if 3 * shared < min(len(keys[first][0]), len(keys[second][0])):
            recovered = {how: common(*how) for how in product((0, 1), product((0, 1, -1), (0, 1, -1)))}
            (bare, shift), most = max(recovered.items(), key=lambda item: item[1])
            if most >= max(_MIN_RECOVERED, 3 * shared):
                raise InputError(
                    f"Tools {first!r} and {second!r} share {shared:,} circRNAs, but would share {most:,} "
                    + _remedy((first, second), bool(bare), shift, starts, given)
                )
        # An aligner that slips at a junction moves both ends. A convention moves one.
        strays = max(common(0, shift) for shift in ((1, 0), (-1, 0), (0, 1), (0, -1)))
        if strays >= max(_MIN_STRAYS, shared / 5):
            raise InputError(
                f"Tools {first!r} and {second!r} share {shared:,} circRNAs, and {strays:,} more differ by one base at "
                "one end. The positions of some samples, or of one strand, are counted in another way. Correct them."
            )


def _remedy(
    pair: tuple[str, str], bare: bool, shift: tuple[int, int], starts: Mapping[str, Starts], given: Shifts
) -> str:
    causes, options = (["without the prefix 'chr'"], [option("ignore_chr_prefix", True)]) if bare else ([], [])
    if any(shift):
        # Move the tool whose convention is less certain. Of two alike, that with the lower start is the 0-based one.
        moves = [(pair[0], (-shift[0], -shift[1])), (pair[1], shift)]
        tool, (start, end) = max(
            moves,
            key=lambda move: (
                move[0] in given or starts[move[0]] is not Starts.SURE,
                starts[move[0]] is Starts.GUESSED and move[1] == (-1, 0),
                move[1],
            ),
        )
        moved = " and ".join(name for name, by in (("starts", start), ("ends", end)) if by)
        causes.append(f"after a shift of one base in the {moved} of {tool!r} (0-based against 1-based positions)")
        start, end = np.add(given.get(tool, (0, 0)), (start, end)).tolist()
        options.append(shift_option({tool: (start, end)}))
    return f"{' and '.join(causes)}. Correct the ids, or pass {' '.join(options)}."


def shift_option(shifts: Shifts) -> str:
    """The option that gives these shifts, as the caller's interface spells it."""
    if option("shift").startswith("--"):
        return " ".join(
            option("shift", f"{tool}={start},{end}".removesuffix(",0")) for tool, (start, end) in shifts.items()
        )
    return option("shift", {tool: (start, end) if end else start for tool, (start, end) in shifts.items()})
