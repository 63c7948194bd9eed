"""Reads in a table with a column for each sample: a file or a DataFrame."""

import re
from collections import Counter
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from techrep.errors import InputError, first_few
from techrep.io.circrna import formats
from techrep.io.circrna.counts import LINEAR_FILES, MAX_JUNCTIONS, CircCounts, companions
from techrep.io.circrna.formats import NO_STRAND, Starts
from techrep.io.circrna.positions import NO_POSITION, PLACE, locate, parse_ids
from techrep.io.fields import is_missing, is_number
from techrep.io.limits import MAX_COUNT
from techrep.io.matrix import TextMatrix, read_matrix
from techrep.io.names import SUMMARY, SYMBOL_HEADING, TOTALS, is_annotation_heading, matches
from techrep.io.tables import read_table, to_numbers
from techrep.io.text import heading_key, is_id_heading, split_line

CHROMOSOME = ("chr", "chrom", "chromosome", "seqname", "seqnames")


def read_circ_matrix(path: Path, tool: str, lines: list[str], separator: str) -> CircCounts:
    """`lines` are the file's first."""
    return _nf_core_matrix(path, tool, lines, separator) or _with_companions(circ_counts(read_matrix(path), path), path)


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
    table = replace(circ_counts(as_matrix(path, path), path, gaps=True), linear=None)
    starts = starts if is_in_place or base else Starts.GUESSED
    return _one_based(table, base, f"nf-core/circrna matrix ({base}-based)", starts)


def _one_based(table: CircCounts, base: int, form: str, starts: Starts) -> CircCounts:
    start = table.junctions["start"]
    junctions = table.junctions.assign(start=start.where(start == NO_POSITION, start + 1 - base))
    return replace(table, junctions=junctions, format=form, starts=starts)


def as_matrix(table: pd.DataFrame | Path, source: object) -> TextMatrix:
    """What `read_matrix` gives for a file, but with NaN for an empty field or NA. The ids may be in the index."""
    if isinstance(table, Path):
        table = read_table(table, categorical=True)
    elif table.index.name or table.index.dtype.kind != "i" or not any(starmap(_holds_ids, table.items())):
        table = table.reset_index(allow_duplicates=True)
    rest = [(str(name), column) for name, column in table.items()]
    is_first = is_id_heading(rest[0][0]) or _holds_ids(*rest[0])
    corner, ids = rest.pop(0 if is_first else next((at for at, named in enumerate(rest) if _holds_ids(*named)), 0))
    texts = {name: column for name, column in rest if is_annotation_heading(name) or _is_text(column)}
    if not (counted := [(name, column) for name, column in rest if name not in texts]):
        raise InputError(f"{source}: no column holds numbers.")
    return TextMatrix(
        rows=_as_texts(ids),
        columns=[name for name, _ in counted],
        values=sparse.csr_array(np.column_stack([to_numbers(column, source) for _, column in counted])),
        corner=corner,
        annotations={name: _as_texts(column) for name, column in texts.items()},
    )


def _holds_ids(name: object, column: pd.Series) -> bool:
    return heading_key(str(name)) in CHROMOSOME or _is_text(column)


def _as_texts(column: pd.Series) -> list[str]:
    return [str(value).strip() for value in column.astype(object).where(column.notna(), "")]


def _is_text(column: pd.Series) -> bool:
    texts = [] if pd.api.types.is_numeric_dtype(column) else _as_texts(column.drop_duplicates())
    return not any(map(is_number, texts)) and not all(map(is_missing, texts))


def circ_counts(matrix: TextMatrix, source: object, *, gaps: bool = False) -> CircCounts:
    """A matrix with circRNAs in rows. `gaps` is as for `counts_of`."""
    keys = [heading_key(name) for name in matrix.columns]
    if estimates := [at for at, key in enumerate(keys) if key in ("estcounts", "numreads") and "tpm" in keys]:
        return _from_estimates(matrix, estimates[0], source)
    columns = {heading_key(name): texts for name, texts in matrix.annotations.items()}
    columns[heading_key(matrix.corner)] = matrix.rows
    chroms = next((columns[key] for key in CHROMOSOME if key in columns), None)
    junctions = parse_ids(matrix.rows)
    if chroms and {"start", "end"} <= set(columns) and (junctions["start"] == NO_POSITION).all():
        junctions = _from_columns(chroms, columns, source)
    if chroms is not matrix.rows:
        _check_ids(matrix.rows, source)
        junctions["name"] = matrix.rows
    for key in filter(SYMBOL_HEADING.fullmatch, columns):
        junctions["gene"] = columns[key]
    # circRNAprofiler repeats the positions of its ids in two columns.
    if len(counted := [at for at, key in enumerate(keys) if key not in ("startupbse", "enddownbse")]) < len(keys):
        matrix = replace(matrix, columns=[matrix.columns[at] for at in counted], values=matrix.values[:, counted])
    table, name = counts_of(matrix, junctions, source, gaps=gaps), Path(str(source)).name
    if "reliable_circexp" in name:
        return _one_based(table, 0, "CirComPara2 reliable_circexp", Starts.SURE)
    if chroms is not matrix.rows:
        return table
    is_dcc = "CircRNACount" in name or "Chimeric" in table.samples[0]
    return replace(table, format="DCC CircRNACount", starts=Starts.SURE if is_dcc else Starts.ASSUMED)


def _with_companions(table: CircCounts, path: Path) -> CircCounts:
    beside = companions(path)
    if file := beside.get("CircCoordinates"):
        rows = read_table(file, required=["Chr", "Start", "End", "Gene"])
        at = locate(table.junctions, parse_ids(rows["Chr"] + ":" + rows["Start"] + "-" + rows["End"]))
        fields = {"gene": rows["Gene"], "circ_type": rows.get("Start-End Region", rows["Gene"].str[:0])}
        hosts = {name: np.append(column, "")[at] for name, column in fields.items()}
        table = replace(table, junctions=table.junctions.assign(**hosts))
    for file in filter(None, map(beside.get, LINEAR_FILES)):
        linear = circ_counts(read_matrix(file), file)
        if (linear.samples != table.samples and linear.samples != ["FSJ"]) or linear.values.dtype.kind == "f":
            raise InputError(f"{file}: it does not hold whole numbers for the samples of {path.name}.")
        stored = np.vstack([linear.values.toarray() + 1, np.zeros(len(table.samples), dtype=int)])
        table = replace(table, linear=sparse.csr_array(stored[locate(table.junctions, linear.junctions)]))
    return table


def _from_columns(chroms: list[str], columns: dict[str, list[str]], source: object) -> pd.DataFrame:
    try:
        ends = [[formats.whole(text, name, formats.MAX_POSITION) for text in columns[name]] for name in PLACE[1:]]
    except ValueError as error:
        raise InputError(f"{source}: {error}.") from error
    strands = [text if text in ("+", "-") else NO_STRAND for text in columns.get("strand", [""] * len(chroms))]
    return pd.DataFrame({"chrom": chroms, "start": np.min(ends, 0), "end": np.max(ends, 0), "strand": strands})


def _from_estimates(matrix: TextMatrix, column: int, source: object) -> CircCounts:
    """One sample's table from psirc or sailfish-cir, in which the circRNAs stand among the linear transcripts."""
    junctions = parse_ids(matrix.rows)
    if not len(rows := np.flatnonzero(junctions["start"] != NO_POSITION)):
        raise InputError(f"{source}: no transcript has an id such as chr1:100-200. Give the tools' own files.")
    circular = TextMatrix(
        rows=[matrix.rows[row] for row in rows], columns=[""], values=matrix.values[rows][:, [column]]
    )
    table = counts_of(circular, junctions.iloc[rows], source)
    # nf-core/circrna takes these ids from a BED file, and adds the strand.
    is_nf_core = heading_key(matrix.columns[column]) == "estcounts" and "|" not in matrix.rows[rows[0]]
    return _one_based(table, 0, "psirc abundance.tsv", Starts.GUESSED) if is_nf_core else table


def _check_ids(ids: list[str], source: object) -> None:
    if len(ids) > MAX_JUNCTIONS:
        raise InputError(f"{source}: there are more than the limit of {MAX_JUNCTIONS:,} circRNAs.")
    if len(set(ids)) < len(ids):
        repeated = [name for name, count in Counter(ids).items() if count > 1]
        raise InputError(f"{source}: more than one row has the id {first_few(repeated)}.")


def counts_of(matrix: TextMatrix, junctions: pd.DataFrame, source: object, *, gaps: bool = False) -> CircCounts:
    """Without the rows of totals. With `gaps`, NaN is taken as 0 in `values`, and is unknown in `linear`."""
    values = matrix.values
    is_gap = np.isnan(values.data)
    if (faulty := (values.data < 0) | (values.data > MAX_COUNT) | (is_gap & (not gaps))).any():
        at = int(faulty.argmax())
        row = int(np.searchsorted(values.indptr, at, side="right")) - 1
        raise InputError(
            f"{source}: {matrix.rows[row]!r} in sample {matrix.columns[values.indices[at]]!r} is "
            f"{values.data[at]:g}. Give raw reads: whole numbers from 0 to {MAX_COUNT:,}."
        )
    kept = ~matches(junctions["chrom"].to_numpy(), f"{TOTALS}|{SUMMARY}")
    values = values[kept]
    linear = sparse.csr_array(np.nan_to_num(np.rint(values.toarray()) + 1)) if gaps else None
    values.data = np.nan_to_num(values.data)
    values.eliminate_zeros()
    values = values if (values.data % 1).any() else values.astype(np.int64)
    junctions = junctions[kept].reset_index(drop=True)
    return CircCounts(junctions=junctions, samples=matrix.columns, values=values, format="matrix", linear=linear)
