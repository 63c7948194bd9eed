"""Typed names of groups, among which a slip of the finger must not start a new group."""

import re
import unicodedata

import pandas as pd

from techrep.errors import InputError, first_few

# Signs and marks between digits carry meaning: CD4+ and CD4-, +/- and -/-, -1 and 1, 1.5 and 15, T and T?.
_MEANINGFUL = re.compile(r"[^\W_]|[+<>=%*?']|(?<=\d)[\W_](?=\d)|-(?![^\W_])|^-")


def refuse_look_alikes(column: pd.Series, source: object, members: str) -> None:
    """`column` has each member's level as text. `members` says what its rows are, such as "samples"."""
    sizes = column.value_counts()
    levels = pd.Series(sizes.index[sizes > 0], dtype=object)
    keys = levels.map(lambda level: "".join(_MEANINGFUL.findall(unicodedata.normalize("NFKC", level).casefold())))
    for _, alike in levels.groupby(keys.where(keys != "", levels)):
        if len(alike) > 1:
            rarest = alike.iloc[-1]
            raise InputError(
                f"{source}: {column.name!r} has levels that differ only in letter case, spaces or punctuation: "
                f"{first_few(alike)}. The {members} with {rarest!r} are {first_few(column.index[column == rarest])}. "
                "Spell one level in one way, and name others more clearly."
            )
