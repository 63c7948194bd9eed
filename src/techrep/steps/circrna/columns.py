"""The columns of the sample table that a design uses: their type, and their levels."""

import re
import unicodedata

import pandas as pd

from techrep.errors import InputError, first_few
from techrep.io.fields import is_missing, is_number
from techrep.io.tables import to_numbers

# Signs and marks between digits carry meaning: CD4+ and CD4-, +/- and -/-, -1 and 1, 1.5 and 15.
_MEANINGFUL = re.compile(r"[^\W_]|[+<>=%]|(?<=\d)[\W_](?=\d)|-(?![^\W_])|^-")
_UNITS = (
    "subject|patient|donor|individual|participant|animal|mouse|rat|pair|block|batch|run|lane|plate|flowcell|litter|"
    "cage|family|site|cent(er|re)|rep(licate)?|group|cohort"
)
_CODE_NAME = re.compile(rf"({_UNITS}) ?(id|no|nr|num|number)?|(.* )?id")
_QUANTITY_NAME = re.compile(r"\b(age|weight|height|bmi|rin|pmi)\b")
_MOST_LEVELS_OF_A_QUANTITY = 4
_DISTINCT_SHARE = 0.75


def typed(column: pd.Series, declared: str | None, named_as: set[str], source: object) -> pd.Series:
    """Floats if the column is numeric, and otherwise text.

    `declared` is the type that the design gives it. `named_as` holds "factor" if a contrast names its levels, and
    "numeric" if one names it alone.
    """
    is_numeric, missing = column.map(is_number), column.map(is_missing)
    looks_numeric = declared == "numeric" or (declared is None and is_numeric.sum() > (~is_numeric & ~missing).sum())
    # "None" is a usual name for a control.
    absent = missing if looks_numeric else missing & (column.str.casefold() != "none")
    is_factor = declared == "factor" or ("factor" in named_as and declared is None)
    if (absent := column == "" if is_factor else absent).any():
        raise InputError(f"{source}: {column.name!r} is missing for the samples {first_few(column.index[absent])}.")
    if looks_numeric and (declared or is_numeric.all()):
        numbers = pd.Series(to_numbers(column, source), column.index, name=column.name)
        if declared or _is_quantity(numbers, named_as, source):
            return numbers
    elif looks_numeric and not is_factor:
        raise InputError(
            f"{source}: {column.name!r} mixes numbers with text ({first_few(column[~is_numeric].unique())}). "
            f"Correct it, or write factor({_in_formula(column)}) in the design."
        )
    _refuse_look_alikes(column, source)
    return column.astype(object)


def _is_quantity(numbers: pd.Series, named_as: set[str], source: object) -> bool:
    """Between every case that is a quantity and every case that is a code lie cases that stop the run.

    So the loss of a sample cannot turn one into the other. With two values, both give the same model.
    """
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", str(numbers.name)).strip().casefold()
    n_values = numbers.nunique()
    if n_values <= 2:
        return named_as == {"numeric"}
    if _CODE_NAME.fullmatch(words):
        return False
    if (numbers % 1).any() or (_QUANTITY_NAME.search(words) and n_values > _MOST_LEVELS_OF_A_QUANTITY):
        return True
    is_a_run = numbers.max() - numbers.min() < 1.5 * n_values
    if n_values > _DISTINCT_SHARE * len(numbers) and not is_a_run:
        return True
    if named_as == {"factor"}:
        return False
    name = _in_formula(numbers)
    raise InputError(
        f"{source}: {numbers.name!r} holds whole numbers ({first_few(f'{n:.0f}' for n in sorted(set(numbers)))}), "
        f"which could name groups or measure something. Write factor({name}) in the design to give each number its "
        f"own effect, or numeric({name}) for a slope."
    )


def _in_formula(column: pd.Series) -> str:
    return str(column.name) if str(column.name).isidentifier() else f"`{column.name}`"


def _refuse_look_alikes(column: pd.Series, source: object) -> None:
    """A mistyped level would take its samples out of their group."""

    def key(level: str) -> str:
        level = re.sub(r"^0*(\d+)(\.0*)?$", r"\1", unicodedata.normalize("NFKC", level).casefold())
        return "".join(_MEANINGFUL.findall(level)) or level

    for _, alike in column.groupby(column.map(key)):
        if len(spellings := alike.value_counts()) > 1:
            rarest = spellings.index[-1]
            raise InputError(
                f"{source}: {column.name!r} has levels that differ only in letter case, spaces or punctuation: "
                f"{first_few(spellings.index)}. The samples with {rarest!r} are "
                f"{first_few(alike.index[alike == rarest])}. Spell one level in one way, and name others more clearly."
            )
