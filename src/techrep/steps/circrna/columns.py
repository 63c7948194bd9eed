"""The columns of the sample table that a design uses: their type, and their levels."""

import re
import unicodedata

import pandas as pd

from techrep.errors import InputError, first_few

# Signs and marks between digits carry meaning: CD4+ and CD4-, +/- and -/-, -1 and 1, 1.5 and 15.
_MEANINGFUL = re.compile(r"[^\W_]|[+<>=%]|(?<=\d)[\W_](?=\d)|-(?![^\W_])|^-")


def visible(text: str) -> str:
    """Text as it looks: every run of spaces of any kind is one space, and invisible characters are gone."""
    return " ".join("".join(char for char in text if unicodedata.category(char) != "Cf").split())


def refuse_look_alikes(column: pd.Series, source: object) -> None:
    """A mistyped level would take its samples out of their group."""
    keys = column.map(lambda level: "".join(_MEANINGFUL.findall(unicodedata.normalize("NFKC", level).casefold())))
    for _, alike in column.groupby(keys.where(keys != "", column)):
        if len(spellings := alike.value_counts()) > 1:
            rarest = spellings.index[-1]
            raise InputError(
                f"{source}: {column.name!r} has levels that differ only in letter case, spaces or punctuation: "
                f"{first_few(spellings.index)}. The samples with {rarest!r} are "
                f"{first_few(alike.index[alike == rarest])}. Spell one level in one way, and name others more clearly."
            )
