"""Commands whose flags come from the declared options."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import MISSING
from functools import wraps
from pathlib import Path
from typing import Any

import click

from techrep.errors import flag
from techrep.runtime.options import Option, Options, declared

EXISTING = click.Path(exists=True, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)

counts_argument = click.argument("counts", nargs=-1, required=True, type=EXISTING)


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Click would keep the last value in silence.
        for given, times in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            is_one_value = isinstance(given, click.Option) and not given.multiple
            if times > 1 and is_one_value and (given.secondary_opts or not getattr(given, "is_flag", False)):
                raise click.UsageError(f"{given.opts[0]} takes one value, and was given {times} times.", ctx)
        return super().parse_args(ctx, args)


def command_with_options(name: str) -> Callable[[Callable[..., None]], click.Command]:
    """Like `click.command`, but a parameter typed as a group of options adds their flags, and is given that group."""

    def make(function: Callable[..., None]) -> click.Command:
        types = {parameter: one.annotation for parameter, one in inspect.signature(function).parameters.items()}
        groups = {parameter: kind for parameter, kind in types.items() if _is_group(kind)}

        @wraps(function)
        def with_groups(**values: Any) -> None:
            made = {parameter: _make_group(group, values) for parameter, group in groups.items()}
            function(**{parameter: values[parameter] for parameter in types.keys() - groups.keys()}, **made)

        command = click.command(name, cls=_Command)(with_groups)
        command.params += {one.name: one for group in groups.values() for one in _flags(group)}.values()
        return command

    return make


def was_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not click.core.ParameterSource.DEFAULT


def _is_group(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Options)


def _key(group: type[Options], one: Option) -> str:
    return (group.prefix + one.name).replace(".", "_")


def _make_group(group: type[Options], values: dict[str, Any]) -> Options:
    def value_of(one: Option) -> Any:
        return _make_group(one.kind, values) if _is_group(one.kind) else values[_key(group, one)]

    return group(**{one.name: value_of(one) for one in declared(group)})


def _flags(group: type[Options]) -> Iterator[click.Option]:
    for one in declared(group):
        if _is_group(one.kind):
            yield from _flags(one.kind)
            continue
        key = _key(group, one)
        # A part's options can be turned either way, since their defaults are another program's.
        is_switch = one.kind is bool and (one.default or group.prefix)
        spelling = f"{flag(key)}/{flag(f'no_{key}')}" if is_switch else flag(key)
        required = one.default is MISSING or one.is_output
        yield click.Option(
            [*filter(None, [one.short_flag]), spelling, key],
            help=one.help,
            metavar=one.metavar,
            required=required,
            multiple=one.repeatable,
            **({} if required else {"default": one.default}),
            **({"is_flag": True} if one.kind is bool else {"type": _type(one)}),
        )


def _type(one: Option) -> Any:
    if one.choices:
        return click.Choice(one.choices, case_sensitive=False)
    if one.kind is Path:
        return click.Path(exists=not one.is_output, path_type=Path)
    return str if one.parse else one.kind
