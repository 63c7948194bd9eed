"""The inner loop of reading a text matrix: text in, non-zero entries out."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
from numba import njit

from techrep.io.text import next_line

BLOCK_CHARACTERS = 2**21
_NEWLINE, _SPACE, _QUOTE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _LOWER_E, _UPPER_E = b'\n "+-.09eE'


class Scanned(NamedTuple):
    """Lines as the rows of a CSR matrix. `_scan_lines` says what the values are."""

    columns: np.ndarray
    values: np.ndarray
    row_ends: np.ndarray
    row_widths: np.ndarray
    words: pa.Array


def whole_lines(stream: TextIO, path: Path, text: str = "") -> Iterator[str]:
    """`text` and the rest of the stream, in blocks that end with a line."""
    while text := text + stream.read(BLOCK_CHARACTERS):
        yield text if text.endswith("\n") else text + (next_line(stream, path) or "\n")
        text = ""


def scan(text: str, separator: str, is_value: np.ndarray) -> Scanned:
    content = np.frombuffer(text.encode(), dtype=np.uint8)
    columns, values, row_ends, row_widths, word_ends = np.empty((5, len(content) + 1), dtype=np.int32)
    row_ends[0] = word_ends[0] = 0
    letters = np.empty(len(content), dtype=np.uint8)
    n_lines, n_words = _scan_lines(
        content, ord(separator), is_value, columns, values, row_ends, row_widths, letters, word_ends
    )
    words = pa.StringArray.from_buffers(n_words, pa.py_buffer(word_ends), pa.py_buffer(letters))
    used = row_ends[n_lines]
    return Scanned(columns[:used], values[:used], row_ends[: n_lines + 1], row_widths[:n_lines], words)


@njit(cache=True, nogil=True)
def _scan_lines(
    text: np.ndarray,
    separator: int,
    is_value: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    row_ends: np.ndarray,
    row_widths: np.ndarray,
    words: np.ndarray,
    word_ends: np.ndarray,
) -> tuple[int, int]:
    """Split whole lines into entries, and return how many lines and words there were.

    A value column's zero gives no entry, and its other small whole numbers give themselves. Every other field is
    copied, unquoted, to `words`, and its entry is -1 for the first word, -2 for the second and so on.
    The output arrays must have room for one item for each byte of `text`, and one more.
    """
    at = n_rows = n_entries = n_words = n_bytes = 0
    width = len(is_value)
    while at < len(text):
        column = 0
        while True:
            holds_value = column < width and is_value[column]
            if holds_value and text[at] == _ZERO and text[at + 1] == separator:
                at += 2
                column += 1
                continue
            while text[at] == _SPACE:
                at += 1
            if separator == _SPACE and text[at] == _NEWLINE:
                break
            start = at
            number = 0
            while _ZERO <= text[at] <= _NINE and at - start < 9:
                number = 10 * number + (text[at] - _ZERO)
                at += 1
            has_digits = at > start
            if has_digits and text[at] == _POINT and text[at + 1] == _ZERO and not _ZERO <= text[at + 2] <= _NINE:
                at += 2
            if has_digits and number == 0:  # 0.000000e+00
                while text[at] in (_ZERO, _POINT, _LOWER_E, _UPPER_E, _PLUS, _MINUS):
                    at += 1
            if not (holds_value and has_digits and (text[at] == separator or text[at] == _NEWLINE)):
                at = start
                quoted = text[at] == _QUOTE
                at += quoted
                while text[at] != _NEWLINE and (quoted or text[at] != separator):
                    if quoted and text[at] == _QUOTE:
                        at += 1
                        if text[at] != _QUOTE:
                            quoted = False
                            continue
                    words[n_bytes] = text[at]
                    n_bytes += 1
                    at += 1
                n_words += 1
                word_ends[n_words] = n_bytes
                number = -n_words
            if number:
                columns[n_entries] = column
                values[n_entries] = number
                n_entries += 1
            column += 1
            if text[at] == _NEWLINE:
                break
            at += 1
        at += 1
        row_widths[n_rows] = column
        n_rows += 1
        row_ends[n_rows] = n_entries
    return n_rows, n_words
