"""One file or DataFrame of circRNA counts, as junctions x samples."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from techrep.errors import InputError, first_few
from techrep.io.circrna.formats import MAX_POSITION, NO_STRAND, Junction, LineFormat, recognise, whole
from techrep.io.fields import is_number
from techrep.io.limits import MAX_COUNT
from techrep.io.matrix import read_matrix
from techrep.io.names import SUMMARY, TOTALS, matches
from techrep.io.text import filled_width, find_separator, heading_key, next_line, open_text, sample_lines, split_line
from techrep.runtime.resources import require_memory

MAX_JUNCTIONS = 20_000_000
NO_POSITION = -1
PLACE = ["chrom", "start", "end"]
_HEADER_LINES = 12
_LINES_BETWEEN_CHECKS = 2**18
_BYTES_PER_JUNCTION = 300
_ID = (
    r"^(?:(?P<chrom>[^:|]+)[:|]|(?P<prefixed>chr[^:|]+?)_)(?P<start>\d{1,12})[-|:_](?P<end>\d{1,12})"
    r"(?:[:|_]?\(?(?P<strand>[-+.])\)?)?$"
)


@dataclass(frozen=True)
class CircCounts:
    junctions: pd.DataFrame
    """chrom, start, end and strand. An id that gives no position stands as chrom, with NO_POSITION."""
    samples: list[str]
    values: sparse.csr_array
    format: str
    tools: list[str] | None = None
    """The tool of each column, in a file that holds several."""


def read_circ_counts(path: Path, tool: str) -> CircCounts:
    """Read a matrix, or a detection tool's own file."""
    with open_text(path) as stream:
        lines = sample_lines(stream, path)
        separator = find_separator(lines)
        leading = [at for at, line in enumerate(lines) if line.strip() and line[0] != "#"][:_HEADER_LINES]
        rows = {at: _fields(lines[at], separator) for at in leading}
        for at, row in rows.items():
            if line_format := recognise(row, path, tool):
                # A damaged row must be reported, and not skipped as a title.
                data = (k for k in leading if k < at and sum(map(is_number, rows[k])) > 1)
                first = at if line_format.has_header else next(data, at)
                rest = chain(lines[first:], iter(lambda: next_line(stream, path), ""))
                return _from_junctions(_junctions(rest, first + 1, separator, line_format, path), line_format, path)
    if leading and len(row := rows[leading[0]]) >= 6 and row[5] in ("+", "-", NO_STRAND):
        raise InputError(
            f"{path}: this BED file is not from a tool that techrep knows, so its start and its count are uncertain. "
            "Give a matrix with ids such as chr1:100-200."
        )
    return _read_matrix(path)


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


def _from_junctions(junctions: Iterator[Junction], line_format: LineFormat, path: Path) -> CircCounts:
    table = pd.DataFrame(list(junctions), columns=list(Junction._fields)).astype(
        {"start": int, "end": int, "reads": int}
    )
    if line_format.repeats_lines:
        table = table.drop_duplicates()
    if not table["reads"].any():
        raise InputError(f"{path}: this {line_format.name} file lists no backsplice junction with a read.")
    column, names = pd.factorize(table["tool"] + "\t" + table["sample"])
    tools, samples = zip(*(name.split("\t", 1) for name in names), strict=True)
    values = sparse.csr_array((table["reads"].to_numpy(), column, np.arange(len(table) + 1)), (len(table), len(names)))
    places = table[[*PLACE, "strand"]].reset_index(drop=True)
    return CircCounts(places, list(samples), values, line_format.name, list(tools) if any(tools) else None)


def _read_matrix(path: Path) -> CircCounts:
    matrix = read_matrix(path)
    annotations = {heading_key(name): texts for name, texts in matrix.annotations.items()}
    if heading_key(matrix.corner) not in ("chr", "chrom", "chromosome") or not {"start", "end"} <= set(annotations):
        return _from_matrix(matrix.rows, matrix.columns, matrix.values, path)
    try:
        ends = {name: [whole(text, name, MAX_POSITION) for text in annotations[name]] for name in ("start", "end")}
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from error
    strands = [text if text in ("+", "-") else NO_STRAND for text in annotations.get("strand", [""] * len(matrix.rows))]
    junctions = pd.DataFrame({"chrom": matrix.rows, **ends, "strand": strands})
    values = _as_counts(matrix.values, matrix.rows, matrix.columns, path)
    return _without_totals(junctions, matrix.columns, values, "DCC CircRNACount")


def circ_counts_from_frame(frame: pd.DataFrame, source: str) -> CircCounts:
    """A DataFrame of circRNAs x samples, with its ids in the index or the first column. A row of NaN is missing."""
    if frame.shape[1] and not pd.api.types.is_numeric_dtype(frame.iloc[:, 0]) and frame.index.dtype.kind == "i":
        frame = frame.set_index(frame.columns[0])
    frame = frame.dropna(how="all")
    if text := [name for name, kind in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]:
        raise InputError(f"{source}: these columns are not numbers: {first_few(text)}.")
    values = sparse.csr_array(frame.to_numpy(dtype=float, na_value=np.nan))
    return _from_matrix([str(name).strip() for name in frame.index], list(map(str, frame.columns)), values, source)


def _from_matrix(ids: list[str], samples: list[str], values: sparse.csr_array, source: object) -> CircCounts:
    if len(ids) > MAX_JUNCTIONS:
        raise InputError(f"{source}: there are more than the limit of {MAX_JUNCTIONS:,} circRNAs.")
    if len(set(ids)) < len(ids):
        repeated = [name for name, count in Counter(ids).items() if count > 1]
        raise InputError(f"{source}: more than one row has the id {first_few(repeated)}.")
    values = _as_counts(values, ids, samples, source)
    return _without_totals(parse_ids(ids), samples, values, "matrix")


def _without_totals(junctions: pd.DataFrame, samples: list[str], values: sparse.csr_array, form: str) -> CircCounts:
    is_circrna = ~matches(junctions["chrom"].to_numpy(), f"{TOTALS}|{SUMMARY}")
    return CircCounts(junctions[is_circrna], samples, values[is_circrna], form)


def _as_counts(
    values: sparse.csr_array, ids: Sequence[str], samples: Sequence[str], source: object
) -> sparse.csr_array:
    data = values.data
    if (faulty := ~((data >= 0) & (data <= MAX_COUNT) & (data == np.rint(data)))).any():
        at = int(faulty.argmax())
        row = int(np.searchsorted(values.indptr, at, side="right")) - 1
        raise InputError(
            f"{source}: {ids[row]!r} in sample {samples[values.indices[at]]!r} is {data[at]:g}. Counts must be raw "
            f"reads: whole numbers from 0 to {MAX_COUNT:,}, with none missing."
        )
    return values.astype(np.int64)


def parse_ids(ids: Sequence[str]) -> pd.DataFrame:
    """Positions from ids such as chr1:100-200, chr1:100|200, chr1:100-200:+ and chr1_100_200_+."""
    texts = pa.array(ids, pa.string())
    parts = pc.extract_regex(texts, _ID)
    chrom, prefixed, start, end, strand = parts.flatten()
    first, last = (side.cast(pa.int64()).fill_null(NO_POSITION).to_numpy() for side in (start, end))
    return pd.DataFrame(
        {
            "chrom": pc.coalesce(pc.binary_join_element_wise(chrom, prefixed, ""), texts).to_pandas(),
            "start": np.minimum(first, last),
            "end": np.maximum(first, last),
            "strand": strand.fill_null("").to_pandas().replace("", NO_STRAND),
        }
    )
