"""circRNA counts in a table with a column for each sample: a file or a DataFrame."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from techrep.errors import InputError, first_few
from techrep.io.circrna import formats
from techrep.io.circrna.counts import MAX_JUNCTIONS, CircCounts, companions
from techrep.io.circrna.formats import NO_STRAND, Starts
from techrep.io.circrna.positions import NO_POSITION, PLACE, locate, parse_ids
from techrep.io.fields import is_missing, is_number
from techrep.io.limits import MAX_COUNT
from techrep.io.matrix import TextMatrix, read_matrix
from techrep.io.names import SUMMARY, SYMBOL_HEADING, TOTALS, is_annotation_heading, matches
from techrep.io.tables import read_table, to_numbers
from techrep.io.text import (
    heading_key,
    is_id_heading,
    split_line,
)

CHROMOSOME = ("chr", "chrom", "chromosome", "seqname", "seqnames")


def read_circ_matrix(path: Path, tool: str, lines: list[str], separator: str) -> CircCounts:
    """`lines` are the file's first."""
    return _nf_core_matrix(path, tool, lines, separator) or _with_dcc_companions(_read_matrix(path), path)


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
    keys = {heading_key(name): name for name in table.columns}
    texts = [name for name, column in table.items() if _is_text(column.cat.categories)]
    first = next((name for name in texts if is_id_heading(name)), table.columns[0])
    ids = table[first].astype(str)
    if heading_key(first) in CHROMOSOME and {"start", "end"} <= keys.keys():
        ids = ids + ":" + table[keys["start"]].astype(str) + "-" + table[keys["end"]].astype(str)
    counted = [name for name in table.columns if name not in (first, *texts) and not is_annotation_heading(name)]
    return pd.DataFrame({name: to_numbers(table[name], path) for name in counted}, ids.to_numpy())


def _is_text(values: pd.Index) -> bool:
    return not any(map(is_number, values)) and not all(map(is_missing, values))


def _read_matrix(path: Path) -> CircCounts:
    matrix = read_matrix(path)
    keys = [heading_key(name) for name in matrix.columns]
    if estimates := [at for at, key in enumerate(keys) if key in ("estcounts", "numreads") and "tpm" in keys]:
        return _from_estimates(matrix, estimates[0], path)
    columns = {heading_key(name): texts for name, texts in matrix.annotations.items()}
    columns[heading_key(matrix.corner)] = matrix.rows
    chroms = next((columns[key] for key in CHROMOSOME if key in columns), None)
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
    frame = with_ids_as_index(frame).dropna(how="all")
    if text := [name for name, kind in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]:
        raise InputError(f"{source}: these columns are not numbers: {first_few(text)}.")
    values = sparse.csr_array(frame.to_numpy(dtype=float, na_value=np.nan))
    ids = [str(name).strip() for name in frame.index]
    _check_ids(ids, source)
    return _from_matrix(parse_ids(ids), ids, list(map(str, frame.columns)), values, source)


def with_ids_as_index(frame: pd.DataFrame) -> pd.DataFrame:
    in_column = frame.shape[1] and not pd.api.types.is_numeric_dtype(frame.iloc[:, 0]) and frame.index.dtype.kind == "i"
    return frame.set_index(frame.columns[0]) if in_column else frame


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
