"""Which features are spike-ins, and how many molecules of each a cell got."""

import logging
import re
from functools import cache
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd

from techrep.errors import InputError, check_type, first_few, option
from techrep.io import names
from techrep.io.cells.ercc import ercc_concentrations
from techrep.io.fields import is_missing, is_number
from techrep.io.tables import find_column, read_table, to_numbers
from techrep.io.text import heading_key, is_id_heading
from techrep.runtime.progress import log

MOLECULES_PER_ATTOMOLE = 602_214.076  # This is Avogadro's number times 1e-18.
_SEPARATOR = re.compile(r"(?<![0-9])\.|\.(?![0-9])")  # between digits it matters: 1-11 is not 11-1
_TRUE = frozenset({"true", "t", "yes", "y", "1", "1.0", "ercc", "sirv", "spike", "spikein", "spikeins"})
_FALSE = frozenset({"false", "f", "no", "n", "0", "0.0", "gene", "endogenous", "geneexpression"})


def ercc_amounts(mix: int | str | None, dilution: float | None, volume_nl: float | None) -> pd.Series:
    """Work out how many molecules of each of the 92 ERCC spike-ins a cell was given.

    Parameters
    ----------
    mix
        The vendor's mix, 1 or 2.
    dilution
        How far the mix was diluted: 40000 for 1:40,000.
    volume_nl
        The nanolitres of that dilution in each cell.

    Returns
    -------
    Molecules per cell, by ERCC id, for the `spikes` of `fit` and `robustness`.

    Examples
    --------
    >>> spikes = techrep.ercc_amounts(mix=1, dilution=40_000, volume_nl=9)
    """
    _require({"ercc_mix": mix, "ercc_dilution": dilution, "ercc_volume_nl": volume_nl}, "The ERCC amounts")
    for name, number in (("dilution", dilution), ("volume_nl", volume_nl)):
        check_type(name, number, Real, "a number")
    return _molecules(pd.Series(ercc_concentrations(_mix_number(mix))), dilution, volume_nl, "The ERCC amounts")


def read_spike_amounts(
    path: Path | str, *, mix: int | str | None = None, dilution: float | None = None, volume_nl: float | None = None
) -> pd.Series:
    """Molecules per cell by id, from a table of them or from one of concentrations in attomoles/µl."""
    table = read_table(path)
    if table.shape[1] == 2 and is_number(table.columns[1]) and not table.columns[0].startswith("column_"):
        table = pd.DataFrame([table.columns, *table.to_numpy()], columns=["id", "molecules"])  # it has no header
    if table.shape[1] < 2 or table.empty:
        raise InputError(f"{path}: a table of spike-ins needs rows with an id and a number of molecules per cell.")
    ids = _id_column(table, path)
    column, is_concentration = _amount_column(table.drop(columns=ids), mix, path)
    amounts = pd.Series(to_numbers(table[column], path), index=pd.Index(table[ids].to_numpy(), dtype=object))
    if "" in amounts.index:
        raise InputError(f"{path}: a row has no id in the column {ids!r}.")
    if (faulty := amounts.index[~(amounts >= 0)]).size:
        raise InputError(f"{path}: the amount of {first_few(faulty)} in the column {column!r} is missing or negative.")
    _spike_keys(amounts.index, f"{path}: the spike-in")
    if is_concentration:
        return _molecules(amounts, dilution, volume_nl, f"{path} gives concentrations, so the amounts")
    if dilution is not None or volume_nl is not None:
        raise InputError(
            f"{path}: {column!r} is read as molecules per cell, so a dilution and volume do not apply. "
            "If it holds concentrations, name it 'attomoles_per_ul'."
        )
    return amounts.rename("molecules")


def find_spikes(
    var: pd.DataFrame, amounts: pd.Series | None = None, column: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Which features are spike-ins, and their molecules per cell (NaN where unknown).

    A spike-in has an ERCC id, is listed in `amounts`, is marked in `column`, or came from a file of spike-in counts.
    """
    labels = [var.index.astype(str), *([pd.Index(var["symbol"].astype(str).fillna(""))] if "symbol" in var else [])]
    mask = np.any([names.matches(label.to_numpy(), names.ERCC) for label in labels], axis=0)
    if column:
        mask |= _marked(var[find_column(var, column, "The genes' annotations")])
    if names.SPIKE_COLUMN in var:
        mask |= _marked(var[names.SPIKE_COLUMN])
    known = _checked_amounts(amounts)
    # Without amounts, no other feature can be a spike-in.
    candidates = mask | (amounts is not None)
    keys, *by_symbols = (label.where(candidates, "").map(cache(_spike_key)) for label in labels)
    for symbols, by_symbol in zip(labels[1:], by_symbols, strict=True):
        use_symbol = by_symbol.isin(known.index) | names.matches(symbols.to_numpy(), names.ERCC)
        keys = keys.where(keys.isin(known.index) | ~use_symbol, by_symbol)
    mask |= keys.isin(known.index)
    if (clash := keys.duplicated(keep=False) & mask).any():
        raise InputError(f"The rows {first_few(labels[0][clash])} name the same spike-in. Keep one row for each.")
    if amounts is not None:
        respelt = keys.isin(known.index) & ~np.any([label.isin(amounts.index) for label in labels], axis=0)
        if respelt.any():
            log.info("Matched %d spike-ins spelt in another way, such as %r.", respelt.sum(), labels[0][respelt][0])
    return mask, known.reindex(keys).to_numpy(dtype=float)


def _spike_key(name: str) -> str:
    ercc = re.search(names.ERCC, name, re.IGNORECASE)
    return f"ercc.{int(ercc[1])}" if ercc else _SEPARATOR.sub("", names.loose_key(name))


def _spike_keys(ids: pd.Index, what: str) -> pd.Index:
    keys = pd.Index([_spike_key(str(name)) for name in ids], dtype=object)
    if not keys.is_unique:
        raise InputError(f"{what} {first_few(ids[keys.duplicated(keep=False)].unique())} is listed more than once.")
    return keys


def _checked_amounts(amounts: pd.Series | None) -> pd.Series:
    if amounts is None:
        return pd.Series([], index=pd.Index([], dtype=object), dtype=float)
    check_type("Spike-in amounts", amounts, pd.Series, "a pandas Series of molecules by id")
    molecules = to_numbers(amounts, "The spike-in amounts")
    if (faulty := (molecules < 0) | np.isinf(molecules)).any():
        raise InputError(f"The amount of the spike-in {first_few(amounts.index[faulty])} is negative or infinite.")
    return pd.Series(molecules, index=_spike_keys(amounts.index, "Among the amounts, the spike-in"))


def _marked(column: pd.Series) -> np.ndarray:
    words = column.astype(object).map(lambda value: re.sub(r"[\s_-]", "", str(value).casefold()))
    if unknown := [word for word in words.unique() if word not in _TRUE | _FALSE and not is_missing(word)]:
        raise InputError(
            f"The column {column.name!r} must mark spike-ins as true or false, but has {first_few(unknown)}."
        )
    return words.isin(_TRUE).to_numpy()


def _id_column(table: pd.DataFrame, path: Path | str) -> str:
    """The vendor's first column, "Re-sort ID", is a row number."""
    texts = [name for name in table if not all(is_number(text) or is_missing(text) for text in table[name])]
    with_ercc = [name for name in texts if names.matches(table[name].to_numpy(), names.ERCC).any()]
    headed = [name for name in texts if is_id_heading(name)]
    if not texts:
        raise InputError(f"{path}: no column holds the spike-ins' ids. The columns are {first_few(table.columns, 10)}.")
    return (with_ercc or headed or texts)[0]


def _amount_column(table: pd.DataFrame, mix: int | str | None, path: Path | str) -> tuple[str, bool]:
    """The column with the amounts, and whether they are concentrations."""
    keys = {name: heading_key(name) for name in table if not re.search(r"ratio\b|fold|log|resort", name.lower())}
    molecules = [name for name, key in keys.items() if re.search("molecule|copies|transcripts", key)]
    concentrations = [name for name, key in keys.items() if re.search("conc|attomol|amol|fmol|mix[12]", key)]
    found = molecules or concentrations or [name for name in keys if is_number(table[name].iloc[0])]
    if len(found) > 1 and all(re.search("mix[12]", keys[name]) for name in found):
        _require({"ercc_mix": mix}, f"{path} has a column for each mix, so the amounts")
        found = [name for name in found if f"mix{_mix_number(mix)}" in keys[name]]
    if len(found) != 1:
        raise InputError(
            f"{path}: cannot tell which of {first_few(table.columns, 10)} holds the amounts. "
            "Name one column 'molecules' (per cell) or 'attomoles_per_ul'."
        )
    key = keys[found[0]]
    if re.search(r"(femto|pico|nano|[fpn])mol(?!ecule)|[np]g(/|per)|(/|per)[mn]l", key) or (
        molecules and re.search(r"(/|per)[uµμ]l", key)
    ):
        raise InputError(f"{path}: {found[0]!r} is in other units. Give molecules per cell, or attomoles/µl.")
    return found[0], not molecules and bool(concentrations)


def _molecules(attomoles_per_ul: pd.Series, dilution: float | None, volume_nl: float | None, what: str) -> pd.Series:
    _require({"ercc_dilution": dilution, "ercc_volume_nl": volume_nl}, what)
    assert dilution is not None and volume_nl is not None
    if not 1 <= dilution < np.inf:
        raise InputError(f"The dilution must be 1 or more, such as 50000 for 1:50,000, not {dilution:g}.")
    if not 0 < volume_nl < np.inf:
        raise InputError(f"The volume must be a positive number of nanolitres, not {volume_nl:g}.")
    molecules = attomoles_per_ul * MOLECULES_PER_ATTOMOLE * (volume_nl / 1000) / dilution
    log.log(
        logging.INFO if dilution > 1 else logging.DEBUG,  # the undiluted mix serves only for comparisons
        f"Spike-ins: attomoles/µl, diluted 1:{dilution:,.10g}, in {volume_nl:g} nl for each cell, give "
        f"{molecules.min():,.4g} to {molecules.max():,.1f} molecules per cell.",
    )
    return molecules.rename("molecules")


def _require(settings: dict[str, object], what: str) -> None:
    if missing := [option(name) for name, value in settings.items() if value is None]:
        raise InputError(f"{what} need {' and '.join(missing)}.")


def _mix_number(mix: int | str | None) -> int:
    number = heading_key(str(mix)).removeprefix("mix")
    if number not in ("1", "2"):
        raise InputError(f"The ERCC mix must be 1 or 2, not {mix!r}.")
    return int(number)
