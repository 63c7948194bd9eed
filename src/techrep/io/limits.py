"""Limits on the size of input, set well above real use."""

from techrep.errors import InputError, NotEnoughMemoryError
from techrep.runtime.resources import available_memory, require_memory

MAX_COUNT = 2**31 - 1
MAX_LENGTH = 50_000_000  # of either side; an unfiltered droplet matrix has about 7 million barcodes
MAX_TEXT_COLUMNS = 3_000_000
MAX_TABLE_COLUMNS = 50_000
_BYTES_PER_NAME = 150
_WORKING_MEMORY = 2**26


def check_memory_after(error: Exception, source: object) -> None:
    """Call this before blaming a file. Libraries in C report a failed allocation as a fault in the data."""
    if isinstance(error, NotEnoughMemoryError):
        raise error
    if isinstance(error, MemoryError) or available_memory() < _WORKING_MEMORY:
        raise NotEnoughMemoryError(f"Memory ran out while reading {source}. Give the job more memory.") from error


def check_lengths(source: object, *lengths: int) -> None:
    if max(lengths) > MAX_LENGTH:
        raise InputError(f"{source}: the matrix has more than the limit of {MAX_LENGTH:,} rows or columns.")


def check_declared_size(source: object, shape: tuple[int, ...], n_bytes: int) -> None:
    """Refuse a matrix by the size that its file declares, before reading it."""
    check_lengths(source, *shape)
    what = f"{source}: the matrix of {' x '.join(f'{length:,}' for length in shape)}"
    require_memory(n_bytes + _BYTES_PER_NAME * sum(shape), what)
