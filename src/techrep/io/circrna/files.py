"""One file or DataFrame of circRNA counts, as junctions x samples."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
from scipy import sparse

from techrep.errors import InputError, first_few
from techrep.io.circrna import formats
from techrep.io.circrna.formats import NO_STRAND, Junction, LineFormat, Starts
from techrep.io.circrna.positions import HOST, NO_POSITION, PLACE, locate, parse_ids
from techrep.io.fields import is_number
from techrep.io.limits import MAX_COUNT
from techrep.io.matrix import TextMatrix, read_matrix
from techrep.io.names import SUMMARY, SYMBOL_HEADING, TOTALS, is_annotation_heading, matches
from techrep.io.tables import read_table, to_numbers
from techrep.io.text import (
    filled_width,
    find_separator,
    heading_key,
    is_id_heading,
    next_line,
    open_text,
    sample_lines,
    split_line,
)
from techrep.runtime.resources import require_memory

MAX_JUNCTIONS = 20_000_000
NOTHING = "empty"
_HEADER_LINES = 12
_LINES_BETWEEN_CHECKS = 2**18
_BYTES_PER_JUNCTION = 400
_CHROMOSOME = ("chr", "chrom", "chromosome", "seqname", "seqnames")
_COMPANIONS = {"trns.txt": "sngl.bed", "LinearCount": "CircRNACount", "CircCoordinates": "CircRNACount"}


@dataclass(frozen=True)
class CircCounts:
    junctions: pd.DataFrame
    """chrom, start, end, strand and any of HOST. An id that gives no position stands as chrom, with NO_POSITION.
    Where a table has both such ids and columns of positions, the ids are in `name`."""
    samples: list[str]
    values: sparse.csr_array
    """Fractional only in a matrix of estimates."""
    format: str
    starts: Starts = Starts.ASSUMED
    tools: list[str] | None = None
    """The tool of each column, in a file that holds several."""
    linear: sparse.csr_array | None = None
    """Linear reads plus one, so that what is not stored is unknown."""
    mapped_reads: np.ndarray | None = None
    notes: tuple[str, ...] = ()


def companions(path: Path) -> dict[str, Path]:
    """The files that a tool wrote beside this one, and that are read with it."""
    beside = {
        kind: path.with_name(path.name.replace(own, kind)) for kind, own in _COMPANIONS.items() if own in path.name
    }
    return {kind: file for kind, file in beside.items() if file.is_file()}


def read_circ_counts(path: Path, tool: str) -> CircCounts:
    """Read a matrix, or a detection tool's own file."""
    if "LinearCount" in path.name:
        raise InputError(f"{path}: DCC's LinearCount holds linear reads. Give CircRNACount, and keep this beside it.")
    if _lists_nothing(path):
        return replace(_from_junctions(iter(()), formats.SEGEMEHL), format=NOTHING)
    with open_text(path) as stream:
        lines = sample_lines(stream, path)
        separator = find_separator(lines)
        leading = [at for at, line in enumerate(lines) if line.strip() and line[0] != "#"][:_HEADER_LINES]
        rows = {at: _fields(lines[at], separator) for at in leading}
        for at, row in rows.items():
            if line_format := formats.recognise(row, path, tool):
                # A damaged row must be reported, and not skipped as a title.
                data = (k for k in leading if k < at and sum(map(is_number, rows[k])) > 1)
                first = at if line_format.has_header else next(data, at)
                rest = _junctions(chain(lines[first:], _lines(stream, path)), first + 1, separator, line_format, path)
                if line_format.name == formats.SEGEMEHL.name:
                    return _with_distant_junctions(rest, path)
                mapped = re.search(r'^"?##Mapped_Reads: *(\d{1,15})\b', "".join(lines[:first]), re.MULTILINE)
                total = np.array([float(mapped[1])]) if mapped else None
                return replace(_from_junctions(rest, line_format), mapped_reads=total)
    if leading and len(row := rows[leading[0]]) >= 6 and row[5] in ("+", "-", NO_STRAND):
        raise InputError(
            f"{path}: this BED file is not from a tool that techrep knows, so its start and its count are uncertain. "
            "Give a matrix with ids such as chr1:100-200."
        )
    return _nf_core_matrix(path, tool, lines, separator) or _with_dcc_companions(_read_matrix(path), path)


def _lines(stream: TextIO, path: Path) -> Iterator[str]:
    return iter(lambda: next_line(stream, path), "")


def _lists_nothing(path: Path) -> bool:
    """Whether there are only comments and a header, as when a tool found no circRNA."""
    with open_text(path) as stream:
        filled = list(islice((line for line in _lines(stream, path) if line.strip() and line[0] != "#"), 2))
    corner = split_line(filled[0], find_separator(filled))[0] if len(filled) == 1 else ""
    return not filled or is_id_heading(corner) or heading_key(corner) in _CHROMOSOME


def _fields(line: str, separator: str) -> list[str]:
    is_plain = separator == "\t" and '"' not in line and " " not in line
    row = line[:-1].split("\t") if is_plain else split_line(line, separator)
    return row[: filled_width(row)]


def _junctions(
    lines: Iterator[str], first: int, separator: str, line_format: LineFormat, path: Path
) -> Iterator[Junction]:
    header = None
    for number, line in enumerate(lines, first):
        if number % _LINES_BETWEEN_CHECKS == 0:
            if number > MAX_JUNCTIONS * 10:
                raise InputError(f"{path}: the file has more than the limit of {MAX_JUNCTIONS * 10:,} lines.")
            require_memory(_BYTES_PER_JUNCTION * number, f"Reading {path} past line {number:,}")
        row = _fields(line, separator)
        if number == first and line_format.has_header:
            header = row
        if not row or row[0].startswith("#") or row == header:
            continue
        try:
            if len(row) < line_format.width:
                raise ValueError(f"it has {len(row)} fields where {line_format.width} are expected, as if cut short")
            yield from line_format.parse(row)
        except ValueError as error:
            raise InputError(f"{path}: line {number} of this {line_format.name} file: {error}.") from error


def _from_junctions(junctions: Iterator[Junction], line_format: LineFormat) -> CircCounts:
    table = pd.DataFrame(list(junctions), columns=list(Junction._fields))
    table = table.astype(dict.fromkeys(("start", "end", "reads", "linear"), int))
    # Both mates of a pair may cross the junction, and are one read.
    repeated = table.duplicated([*PLACE, "strand", "reads", "read_name"])
    table = table[~(repeated & ((table["read_name"] != "") | line_format.repeats_lines))].reset_index(drop=True)
    column, names = pd.factorize(table["tool"] + "\t" + table["sample"])
    tools, samples = zip(*(name.split("\t", 1) for name in names.tolist() or ["\t"]), strict=True)

    def matrix(numbers: pd.Series) -> sparse.csr_array:
        return sparse.csr_array((numbers.to_numpy(), column, np.arange(len(table) + 1)), (len(table), len(samples)))

    return CircCounts(
        table[[*PLACE, "strand", *(name for name in HOST if table[name].any())]],
        list(samples),
        matrix(table["reads"]),
        line_format.name,
        line_format.starts,
        list(tools) if any(tools) else None,
        # CIRIquant writes zeros when it was told not to count linear reads.
        matrix(table["linear"] + 1) if (table["linear"] > 0).any() else None,
    )


def _with_distant_junctions(near: Iterator[Junction], path: Path) -> CircCounts:
    if not (file := companions(path).get("trns.txt")):
        note = "segemehl lists circRNAs of over 20 kb in trns.txt, which is not beside every sngl.bed."
        return replace(_from_junctions(near, formats.SEGEMEHL), notes=(note,))
    with open_text(file) as stream:
        distant = _junctions(_lines(stream, file), 1, "\t", formats.SEGEMEHL_DISTANT, file)
        return _from_junctions(chain(near, distant), formats.SEGEMEHL)


def _nf_core_matrix(path: Path, tool: str, lines: list[str], separator: str) -> CircCounts | None:
    """nf-core/circrna's table of one tool: an outer join of the samples, with tabs in a file named TOOL.csv."""
    header, *body = (split_line(line, separator) for line in lines if line.strip())
    if any(formats.COUNTED_NAME.fullmatch(row[0]) for row in body):
        raise InputError(
            f"{path}: these ids number the rows of each sample's file, and do not name circRNAs. "
            "Give nf-core/circrna's output folder, or the files in its folders 'unified'."
        )
    is_in_place = path.parent.parent.name == "tools" and path.name.startswith(f"{path.parent.name}.")
    has_marks = is_in_place or (".csv" in path.suffixes and separator == "\t") or not all(map(all, body))
    if not (has_marks and header[0] == "id" and all(re.fullmatch(r".+:\d+-\d+:[-+.]", row[0]) for row in body)):
        return None
    base, starts = formats.nf_core_base(path, tool)
    table = circ_counts_from_frame(read_gapped_table(path).fillna(0), str(path))
    starts = starts if is_in_place or base else Starts.GUESSED
    return _one_based(table, base, f"nf-core/circrna matrix ({base}-based)", starts)


def _one_based(table: CircCounts, base: int, form: str, starts: Starts) -> CircCounts:
    start = table.junctions["start"]
    junctions = table.junctions.assign(start=start.where(start == NO_POSITION, start + 1 - base))
    return replace(table, junctions=junctions, format=form, starts=starts)


def read_gapped_table(path: Path) -> pd.DataFrame:
    """A matrix in which an empty field or NA is NaN. Columns of positions become its ids."""
    table = read_table(path, categorical=True)
    keys = [heading_key(name) for name in table.columns]
    ids = table.iloc[:, 0].astype(str)
    if keys[0] in _CHROMOSOME and keys[1:3] == ["start", "end"]:
        ids = ids + ":" + table.iloc[:, 1].astype(str) + "-" + table.iloc[:, 2].astype(str)
    counted = [name for name in table.columns[1:] if not is_annotation_heading(name)]
    return pd.DataFrame({name: to_numbers(table[name], path) for name in counted}, ids.to_numpy())


def _read_matrix(path: Path) -> CircCounts:
    matrix = read_matrix(path)
    keys = [heading_key(name) for name in matrix.columns]
    if estimates := [at for at, key in enumerate(keys) if key in ("estcounts", "numreads") and "tpm" in keys]:
        return _from_estimates(matrix, estimates[0], path)
    columns = {heading_key(name): texts for name, texts in matrix.annotations.items()}
    columns[heading_key(matrix.corner)] = matrix.rows
    chroms = next((columns[key] for key in _CHROMOSOME if key in columns), None)
    junctions = parse_ids(matrix.rows)
    if chroms and {"start", "end"} <= set(columns) and (junctions["start"] == NO_POSITION).all():
        junctions = _from_columns(chroms, columns, path)
    if chroms is not matrix.rows:
        _check_ids(matrix.rows, path)
        junctions["name"] = matrix.rows
    for key in filter(SYMBOL_HEADING.fullmatch, columns):
        junctions["gene"] = columns[key]
    # circRNAprofiler repeats the positions of its ids in two columns.
    counted = [at for at, key in enumerate(keys) if key not in ("startupbse", "enddownbse")]
    samples = [matrix.columns[at] for at in counted]
    table = _from_matrix(junctions, matrix.rows, samples, matrix.values[:, counted], path)
    if "reliable_circexp" in path.name:
        return _one_based(table, 0, "CirComPara2 reliable_circexp", Starts.SURE)
    if chroms is not matrix.rows:
        return table
    is_dcc = "CircRNACount" in path.name or "Chimeric" in samples[0]
    return replace(table, format="DCC CircRNACount", starts=Starts.SURE if is_dcc else Starts.ASSUMED)


def _with_dcc_companions(table: CircCounts, path: Path) -> CircCounts:
    beside = companions(path)
    if file := beside.get("CircCoordinates"):
        rows = read_table(file, required=["Chr", "Start", "End", "Gene"])
        at = locate(table.junctions, parse_ids(rows["Chr"] + ":" + rows["Start"] + "-" + rows["End"]))
        fields = {"gene": rows["Gene"], "circ_type": rows.get("Start-End Region", rows["Gene"].str[:0])}
        hosts = {name: np.append(column, "")[at] for name, column in fields.items()}
        table = replace(table, junctions=table.junctions.assign(**hosts))
    if file := beside.get("LinearCount"):
        linear = _read_matrix(file)
        if linear.samples != table.samples:
            raise InputError(f"{file}: its samples are not those of {path.name}, so it is from another run of DCC.")
        stored = np.vstack([linear.values.toarray() + 1, np.zeros(len(table.samples), dtype=int)])
        table = replace(table, linear=sparse.csr_array(stored[locate(table.junctions, linear.junctions)]))
    return table


def _from_columns(chroms: list[str], columns: dict[str, list[str]], path: Path) -> pd.DataFrame:
    try:
        ends = [[formats.whole(text, name, formats.MAX_POSITION) for text in columns[name]] for name in PLACE[1:]]
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from error
    strands = [text if text in ("+", "-") else NO_STRAND for text in columns.get("strand", [""] * len(chroms))]
    return pd.DataFrame({"chrom": chroms, "start": np.min(ends, 0), "end": np.max(ends, 0), "strand": strands})


def _from_estimates(matrix: TextMatrix, column: int, path: Path) -> CircCounts:
    """One sample's table from psirc or sailfish-cir, in which the circRNAs stand among the linear transcripts."""
    junctions = parse_ids(matrix.rows)
    if not len(rows := np.flatnonzero(junctions["start"] != NO_POSITION)):
        raise InputError(f"{path}: no transcript has an id such as chr1:100-200. Give the detection tools' own files.")
    table = _from_matrix(
        junctions.iloc[rows], np.array(matrix.rows)[rows], [""], matrix.values[rows][:, [column]], path
    )
    # nf-core/circrna takes these ids from a BED file, and adds the strand.
    is_nf_core = heading_key(matrix.columns[column]) == "estcounts" and "|" not in matrix.rows[rows[0]]
    return _one_based(table, 0, "psirc abundance.tsv", Starts.GUESSED) if is_nf_core else table


def circ_counts_from_frame(frame: pd.DataFrame, source: str) -> CircCounts:
    """A DataFrame of circRNAs x samples, with its ids in the index or the first column. A row of NaN is missing."""
    if frame.shape[1] and not pd.api.types.is_numeric_dtype(frame.iloc[:, 0]) and frame.index.dtype.kind == "i":
        frame = frame.set_index(frame.columns[0])
    frame = frame.dropna(how="all")
    if text := [name for name, kind in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]:
        raise InputError(f"{source}: these columns are not numbers: {first_few(text)}.")
    values = sparse.csr_array(frame.to_numpy(dtype=float, na_value=np.nan))
    ids = [str(name).strip() for name in frame.index]
    _check_ids(ids, source)
    return _from_matrix(parse_ids(ids), ids, list(map(str, frame.columns)), values, source)


def _check_ids(ids: list[str], source: object) -> None:
    if len(ids) > MAX_JUNCTIONS:
        raise InputError(f"{source}: there are more than the limit of {MAX_JUNCTIONS:,} circRNAs.")
    if len(set(ids)) < len(ids):
        repeated = [name for name, count in Counter(ids).items() if count > 1]
        raise InputError(f"{source}: more than one row has the id {first_few(repeated)}.")


def _from_matrix(
    junctions: pd.DataFrame,
    ids: Sequence[str] | np.ndarray,
    samples: list[str],
    values: sparse.csr_array,
    source: object,
) -> CircCounts:
    if (faulty := ~((values.data >= 0) & (values.data <= MAX_COUNT))).any():
        at = int(faulty.argmax())
        row = int(np.searchsorted(values.indptr, at, side="right")) - 1
        raise InputError(
            f"{source}: {str(ids[row])!r} in sample {samples[values.indices[at]]!r} is {values.data[at]:g}. Counts "
            f"must be raw reads: whole numbers from 0 to {MAX_COUNT:,}, with none missing."
        )
    is_circrna = ~matches(junctions["chrom"].to_numpy(), f"{TOTALS}|{SUMMARY}")
    values = values if (values.data % 1).any() else values.astype(np.int64)
    return CircCounts(junctions[is_circrna].reset_index(drop=True), samples, values[is_circrna], "matrix")
