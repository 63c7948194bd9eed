"""Published sets of human and mouse genes, and lists of the user's own. docs/markers.md gives the sources."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from techrep.errors import InputError
from techrep.io.text import find_separator, open_text, sample_lines, split_line

MAX_LIST_CHARACTERS = 10_000_000  # A list of every gene of a genome is far shorter.
# A name can join a genome, an id and a symbol, as in GRCh38_XIST, and an id can end in its version.
_JOINS = re.compile(r"[_|]|(?<=[0-9]{11})\.")


@cache
def gene_sets() -> dict[str, frozenset[str]]:
    """Each set's symbols, also former ones, and Ensembl ids."""
    with (files("techrep.io") / "gene_sets.tsv").open(encoding="utf-8") as stream:
        table = pd.read_csv(stream, sep="\t", index_col="set", keep_default_na=False)
    return {name: frozenset(" ".join(rows.to_numpy().ravel()).split()) for name, rows in table.groupby("set")}


class GeneNames:
    """Finds genes by their id or symbol, in any letter case."""

    def __init__(self, ids: pd.Index, symbols: pd.Index) -> None:
        # A set for each gene would start a collection of all the program's garbage, which takes a tenth of a second.
        whole, parts = defaultdict[str, tuple[int, ...]](tuple), defaultdict[str, tuple[int, ...]](tuple)
        for names in [ids] if symbols.equals(ids) else [ids, symbols]:
            for place, name in enumerate(map(str.casefold, names.tolist())):
                whole[name] += (place,)
                for part in _JOINS.split(name) if _JOINS.search(name) else ():
                    if place not in parts[part] and len(parts[part]) <= 2:
                        parts[part] += (place,)
        # Neither "gene" nor "12" names gene_12. A symbol can be there twice, for two genomes.
        for part, places in parts.items():
            if len(places) <= 2 and not part.isdigit():
                whole[part] += places
        self._n_genes, self._places = len(ids), dict(whole)

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._places

    def mask(self, names: Iterable[str]) -> np.ndarray:
        found = np.zeros(self._n_genes, bool)
        found[[place for name in names for place in self._places.get(name.casefold(), ())]] = True
        return found


def read_gene_list(path: Path) -> Collection[str]:
    """Every field of the file, so that a column, a row and a table of lists all serve."""
    with open_text(path) as stream:
        lines = [*sample_lines(stream, path), *stream.read(MAX_LIST_CHARACTERS).splitlines()]
        if stream.read(1):
            raise InputError(f"{path}: a list of genes may have at most {MAX_LIST_CHARACTERS:,} characters.")
    separator = find_separator(lines)
    return dict.fromkeys(field for line in lines for field in split_line(line, separator) if field)
