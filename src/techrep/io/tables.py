"""Tables that people type (cells, samples, spike-ins, labels), and the tables that techrep writes."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from techrep.errors import InputError, first_few
from techrep.io.fields import (
    as_fields,
    clean_names,
    from_fields,
    is_missing,
    is_number,
    number_fault,
    parse_numbers,
    plain_text,
)
from techrep.io.limits import MAX_TABLE_COLUMNS
from techrep.io.names import TOTALS
from techrep.io.table_header import find_header
from techrep.io.text import (
    COMMENT_MARKS,
    SAMPLE_LINES,
    are_row_numbers,
    check_width,
    find_separator,
    heading_key,
    is_id_heading,
    is_workbook,
    next_line,
    open_text,
    sample_lines,
)
from techrep.runtime.progress import log
from techrep.runtime.resources import available_threads, require_memory

_FIELDS_AT_ONCE = 2**21
_LARGE_FILE = 2**18
# A path must keep every character, or it names another file.
_FILE_NAME = re.compile(r"^(\.{0,2}/|\w+://)|/$|\.[a-zA-Z][a-zA-Z0-9]{1,7}$")
_CODED = pa.dictionary(pa.int32(), pa.string())


def read_table(path: Path | str, *, required: Sequence[str] = (), categorical: bool = False) -> pd.DataFrame:
    """Read a table with a header as `plain_text`, with "" for an empty field.

    The `required` columns are found in any letter case and take the given spelling. A column with no name is
    called column_1, column_2, ... by its place. `categorical` saves the memory of one string for each field.
    """
    path = Path(path)
    with open_text(path, required) as stream:
        lines = sample_lines(stream, path)
    separator = find_separator(lines)
    check_width(lines, separator, MAX_TABLE_COLUMNS, path)
    start, names = find_header(lines, separator, required)
    columns = _regular_columns(path, separator, start, len(names))
    if columns is None:
        try:
            columns = _typed_columns(path, required, separator, start, names, strict=True)
        except csv.Error:
            columns = _typed_columns(path, required, separator, start, names, strict=False)
    return _as_frame(list(map(plain_text, clean_names(names))), columns, path, required, categorical)


def find_column(table: pd.DataFrame, name: str, source: object) -> str:
    """The table's own spelling of a column's name."""
    for simplify in (str, str.casefold, heading_key):
        found = [column for column in table.columns if simplify(str(column)) == simplify(name)]
        if len(found) > 1:
            raise InputError(f"{source}: more than one column could be {name!r}: {first_few(found)}.")
        if found:
            return found[0]
    raise InputError(f"{source}: there is no column {name!r}. The columns are {first_few(table.columns, 20)}.")


def to_numbers(column: pd.Series, source: object) -> np.ndarray:
    """A column of `read_table` as floats, NaN where it is empty or NA. Any other text is an error."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan)
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    texts = [str(text).strip() for text in distinct]
    numbers = parse_numbers(pa.array(texts, pa.string()))
    for at in np.flatnonzero(~np.isfinite(numbers.values)):
        if not is_missing(texts[at]):
            row = int(np.argmax(codes == at)) + 1
            fault = number_fault(texts[at], numbers.ambiguous[at])
            raise InputError(f"{source}: column {column.name!r}, row {row} below the header: {fault}.")
    return numbers.values[codes]


def write_table(frame: pd.DataFrame, path: Path | str) -> None:
    """Write TSV without the index: floats to 10 significant digits, missing values empty, text never a formula."""
    alone = frame.shape[1] == 1  # with no tab on a line, a comma in it would pass for the separator
    header = as_fields(pa.array(map(str, frame.columns), pa.string()), quote_all=alone)
    columns = [_coded_fields(column, alone) for _, column in frame.items()]
    step = max(_FIELDS_AT_ONCE // max(len(columns), 1), 1)
    with Path(path).open("wb") as stream:
        stream.write(("\t".join(header.to_pylist()) + "\n").encode())
        for start in range(0, len(frame) if columns else 0, step):
            fields = [texts.take(codes[start : start + step]) for codes, texts in columns]
            stream.write(joined_lines(pc.binary_join_element_wise(*fields, "\t", null_handling="replace")))


def joined_lines(lines: pa.Array) -> pa.Buffer:
    """The bytes of a file with these lines."""
    ended = pa.concat_arrays([lines, pa.array([""], lines.type)])
    return pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "\n")[0].as_buffer()


def _coded_fields(column: pd.Series, quote: bool) -> tuple[pa.Array, pa.Array]:
    """Each distinct value is formatted once."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, distinct = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, distinct = pd.factorize(column)
        codes = codes.astype(np.min_scalar_type(-len(distinct) - 1))
    texts = [f"{value:.10g}" if isinstance(value, float) else str(value) for value in distinct.tolist()]
    fields = pa.array(texts, pa.string())
    if not pd.api.types.is_numeric_dtype(distinct):
        fields = as_fields(fields, quote_all=quote and any(set(text) & set(",;| ") for text in texts))
    return pa.array(codes, mask=codes < 0), fields


def _regular_columns(path: Path, separator: str, start: int, width: int) -> list[pa.DictionaryArray] | None:
    """Read a large table that a program wrote, at Arrow's speed. None if it is small or in any way irregular."""
    if is_workbook(path) or separator == " " or not path.is_file() or path.stat().st_size < _LARGE_FILE:
        return None
    require_memory(3 * path.stat().st_size, f"Reading {path}")
    names = [str(at) for at in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=start, block_size=2**22, use_threads=available_threads() >= pa.cpu_count()
            ),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, _CODED)),
        )
    except (pa.ArrowInvalid, OSError):
        return None
    columns = table.columns
    del table  # so that each column is freed once it is combined
    for at in range(width):
        columns[at] = columns[at].combine_chunks()
    doubtful = (pc.any(pc.match_substring_regex(column.dictionary, '^ +"|[\r\n]')).as_py() for column in columns)
    return None if any(doubtful) or pc.any(pc.starts_with(columns[0].dictionary, "#")).as_py() else columns


def _typed_columns(
    path: Path, required: Sequence[str], separator: str, start: int, names: list[str], *, strict: bool
) -> list[pa.DictionaryArray]:
    """Read a table whose rows may be short, end in empty fields, or be comments."""
    width = len(names)
    chunks: list[list[pa.Array]] = [[pa.array([], _CODED)] for _ in names]
    rows: list[list[str]] = []
    with open_text(path, required) as stream:
        for _ in range(start):
            next_line(stream, path)
        lines = iter(lambda: next_line(stream, path), "")
        for number, row in chain(_records(lines, separator, start, path, strict), [(0, None)]):
            if row is None or len(rows) * width >= _FIELDS_AT_ONCE:
                require_memory(8 * width * len(rows) * len(chunks[0]), f"Reading {path}")
                for chunk, fields in zip(chunks, zip(*rows, strict=True), strict=False):
                    chunk.append(pa.array(fields, pa.string()).dictionary_encode())
                rows = []
            if row and any(map(str.strip, row[width:])):
                raise InputError(
                    f"{path}: line {number} has {len(row)} fields, and the header (line {start}) has {width}. "
                    f"A value that holds the separator {separator!r} needs quotes around it."
                )
            if row:
                rows.append(row[:width] + [""] * (width - len(row)))
    return [pa.chunked_array(chunk).combine_chunks() for chunk in chunks]


def _records(
    lines: Iterable[str], separator: str, start: int, path: Path, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and fields. Only with `strict` quoting may a field span lines: a stray quote would swallow rows."""

    def uncommented(line: str) -> str:
        is_comment = line.startswith(COMMENT_MARKS) and (line[1] in "# " or separator not in line.rstrip(",;\t \n"))
        return "\n" if is_comment else line.strip() + "\n" if separator == " " else line

    if strict:
        reader = csv.reader(map(uncommented, lines), delimiter=separator, skipinitialspace=True, strict=True)
        yield from ((start + reader.line_num, row) for row in reader)
        return
    for number, line in enumerate(map(uncommented, lines), start + 1):
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if row and row[-1].endswith("\n"):
            raise InputError(f"{path}: line {number} opens a quote and does not close it.")
        yield number, row


def _as_frame(
    names: list[str], columns: list[pa.DictionaryArray], path: Path, required: Sequence[str], categorical: bool
) -> pd.DataFrame:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{path}: more than one column is called {first_few(repeated)}.")
    coded = [_as_categorical(column) for column in columns]
    empty = np.ones(len(coded[0]), dtype=bool)
    heading = np.full(len(coded[0]), len(names) > 1)  # files joined end to end repeat their header
    for name, column in zip(names, coded, strict=True):
        if empty.any() or heading.any():
            empty &= column == ""
            heading &= column == name
    if (dropped := empty | heading).any():
        coded = [column[~dropped].remove_unused_categories() for column in coded]

    kept = {}
    for at, (name, column) in enumerate(zip(names, coded, strict=True)):
        if at == 0 and not name and any(column.categories):
            ids_follow = len(names) > 1 and is_id_heading(names[1])
            numbered = are_row_numbers(column[:SAMPLE_LINES].tolist())
            if numbered and ids_follow:
                continue
            if required and not numbered and heading_key(required[0]) not in map(heading_key, names):
                name = required[0]
        if name or any(column.categories):
            while not name or (name != names[at] and name in names):
                name = f"{name}_" if name else f"column_{at + 1}"
            kept[name] = column if categorical else np.asarray(column, dtype=object)
    if not kept:
        raise InputError(f"{path}: the file is empty.")
    table = pd.DataFrame(kept, copy=False)
    if _ends_in_totals(table):
        log.warning("%s: dropped the last row, which holds the sums of the others.", path)
        table = table.iloc[:-1].apply(lambda column: column.cat.remove_unused_categories() if categorical else column)
    spelling = {find_column(table, name, path): name for name in required}
    table.columns = pd.Index([spelling.get(name, name) for name in table.columns])
    return table


def _ends_in_totals(table: pd.DataFrame) -> bool:
    last = table.iloc[-1].tolist() if len(table) > 2 else []
    if not any(re.fullmatch(TOTALS, text, re.IGNORECASE) for text in last):
        return False
    numeric = [name for name, text in zip(table.columns, last, strict=True) if is_number(text)]
    sums = [parse_numbers(pa.array(table[name].tolist(), pa.string())).values for name in numeric]
    return any(np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-4) for values in sums)


def _as_categorical(column: pa.DictionaryArray) -> pd.Categorical:
    texts = from_fields(column.dictionary)
    if pc.any(pc.match_substring_regex(texts, r"[^\x00-\x7f]|  ")).as_py():
        texts = pa.array([text if _FILE_NAME.search(text) else plain_text(text) for text in texts.to_pylist()])
    texts = texts.dictionary_encode()
    codes = texts.indices.to_numpy().astype(np.min_scalar_type(-len(texts) - 1))[column.indices.to_numpy()]
    return pd.Categorical.from_codes(codes, pd.Index(texts.dictionary.to_pylist(), dtype=object), validate=False)
