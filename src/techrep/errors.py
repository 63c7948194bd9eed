"""Errors that the command line shows as one message, with no traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

_on_command_line = False


class TechrepError(Exception):
    """A failure that the user can act on."""


class InputError(TechrepError, ValueError):
    """Input or settings that cannot give a right answer."""


class NotEnoughMemoryError(InputError):
    """A job that would fit in more memory."""


class WithheldError(TechrepError):
    """The results were written, but a part of them could not be given."""


@contextmanager
def naming_source(source: object) -> Iterator[None]:
    """Put the name of the input in front of what code that sees only arrays has to say about it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None


def check_type(name: str, value: object, kind: Any, wanted: str) -> None:
    """For a Python argument that is no declared option."""
    if not isinstance(value, kind):
        raise InputError(f"{name} must be {wanted}, not {type(value).__name__}.")


def first_few(names: Iterable[object], limit: int = 5) -> str:
    """List the first few names for a message, and count the rest."""
    listed = [repr(str(name)) for name in names]
    rest = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


@contextmanager
def on_command_line() -> Iterator[None]:
    """Within this block, messages spell options as flags."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before


def flag(name: str) -> str:
    return "--" + name.replace("_", "-").replace(".", "-")


def option(name: str, value: object = None) -> str:
    """An option as the caller's interface spells it: `--min-counts 500` in a command, `min_counts=500` in Python."""
    if not _on_command_line:
        return f"{name}=" if value is None else f"{name}={value!r}"
    return flag(name) if value is None or value is True else f"{flag(name)} {value}"
