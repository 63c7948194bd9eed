"""Declare an option once. Its flag, its check and its documentation all come from that declaration."""

import inspect
import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from numbers import Real
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from types import UnionType
from typing import Any, ClassVar, TypeVar, get_args, get_origin

from techrep.errors import InputError, first_few, option

Function = TypeVar("Function", bound=Callable[..., Any])
_NOUNS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}


@dataclass(frozen=True, kw_only=True)
class Option:
    """`name`, `kind` and `repeatable` are read from the field; the rest are the keywords of `declare`."""

    name: str
    kind: type
    repeatable: bool
    default: Any  # MISSING if the option must be given
    help: str
    choices: Sequence[str] = ()
    low: float = 0
    high: float = math.inf
    hint: str = ""  # said after a refusal
    parse: Callable[[Any], Any] | None = None  # reads a value that has a syntax of its own
    python_types: Sequence[str] = ()  # what Python callers may also give, by dotted name
    metavar: str | None = None
    short_flag: str | None = None
    is_output: bool = False  # a path that a command needs, and that need not exist

    def checked(self, value: Any, spelling: str) -> Any:
        """The value in its declared type. None stands for the default."""
        if value is None and self.default is not MISSING and (value := self.default) is None:
            return None
        if self.parse:
            return self.parse(value)
        if not self.repeatable:
            return self._checked_one(value, spelling)
        values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        return tuple(self._checked_one(one, spelling) for one in values)

    def _checked_one(self, value: Any, spelling: str) -> Any:
        if self.choices and isinstance(value, str | int) and str(value).casefold() in self.choices:
            return str(value).casefold()
        if not self.choices and self._is_valid(value):
            return self.kind(value) if self.kind in _NOUNS else value
        if any(isinstance(value, resolve_name(name)) for name in self.python_types):
            return value
        shown = repr(value) if isinstance(value, str | Real | None) else f"a {type(value).__name__}"
        raise InputError(f"{option(spelling)} must be {self._wanted()}, not {shown}. {self.hint}".strip())

    def _is_valid(self, value: Any) -> bool:
        is_flag = isinstance(value, bool) or (getattr(value, "dtype", None) == "bool" and value.ndim == 0)
        if self.kind is bool or is_flag:
            return self.kind is bool and is_flag
        if self.kind in (int, float):
            in_range = isinstance(value, Real) and math.isfinite(value) and self.low <= float(value) <= self.high
            return in_range and (self.kind is float or float(value).is_integer())
        return isinstance(value, str | PathLike if self.kind is Path else self.kind)

    def _wanted(self) -> str:
        wanted = f"one of {first_few(self.choices, 20)}" if self.choices else _NOUNS.get(self.kind, self.kind.__name__)
        if self.kind in (int, float):
            wanted += f" of at least {self.low:g}" if self.high == math.inf else f" from {self.low:g} to {self.high:g}"
        return " or ".join([wanted, *(f"a {name.rpartition('.')[2]}" for name in self.python_types)])


def declare(default: Any, help: str, **details: Any) -> Any:
    """A field of an `Options` class. Numbers are at least 0 unless `low` says otherwise; see `Option`."""
    return field(default=default, metadata={"help": help, **details})


@dataclass(frozen=True)
class Options:
    """A group of declared options, which are checked when the group is made."""

    prefix: ClassVar[str] = ""  # of a group that is itself an option

    def __post_init__(self) -> None:
        for one in declared(type(self)):
            object.__setattr__(self, one.name, one.checked(getattr(self, one.name), self.prefix + one.name))


def declared(group: type[Options]) -> tuple[Option, ...]:
    found = []
    for member in fields(group):
        kind: Any = get_args(member.type)[0] if isinstance(member.type, UnionType) else member.type
        repeatable = get_origin(kind) in (tuple, Mapping)
        kind = get_args(kind)[0] if repeatable else kind
        details: Any = member.metadata
        found.append(Option(name=member.name, kind=kind, repeatable=repeatable, default=member.default, **details))
    return tuple(found)


def grouped(values: Mapping[str, Any], *groups: type[Options], apart: Sequence[str] = ()) -> list[Any]:
    """Make each group from a function's arguments. One that no group declares, unless set `apart`, is a bug."""
    if unknown := values.keys() - {one.name for group in groups for one in declared(group)} - set(apart):
        raise TypeError(f"No option is declared for {first_few(sorted(unknown))}.")
    return [group(**{one.name: values[one.name] for one in declared(group) if one.name in values}) for group in groups]


def documents(*groups: type[Options]) -> Callable[[Function], Function]:
    """Put the help of a function's declared keywords where its docstring says {options}."""

    def fill_in(function: Function) -> Function:
        known = {one.name: one for group in groups for one in declared(group)}
        entries = []
        for one in (known[name] for name in inspect.signature(function).parameters if name in known):
            text = one.help + (f" One of {first_few(one.choices, 20)}." if one.choices else "")
            entries += [one.name, textwrap.indent(textwrap.fill(text, 112), "    ")]
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("{options}", "\n".join(entries))
        return function

    return fill_in
