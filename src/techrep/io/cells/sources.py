"""The count files that the user's paths stand for."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from techrep.errors import InputError, first_few
from techrep.io.names import name_from_path
from techrep.runtime.progress import log

_MARKET = ("*matrix.mtx", "*matrix.mtx.gz")
# Where Cell Ranger and STARsolo keep the matrix below the folder that users think of as their output.
_TOOL_FOLDERS = [
    f"{above}{folder}"
    for above, folders in (
        ("", ("filtered_feature_bc_matrix", "raw_feature_bc_matrix", "filtered", "raw")),
        ("outs/", ("filtered_feature_bc_matrix", "raw_feature_bc_matrix")),
        ("Gene/", ("filtered", "raw")),
        ("GeneFull/", ("filtered", "raw")),
    )
    for folder in folders
]
_PER_CELL = ("ReadsPerGene.out.tab", ".genes.results", "quant.genes.sf", ".htseq.txt")
_TABLES = (".txt", ".tsv", ".csv", ".tab", ".counts", ".count", ".htseq", ".sf", ".h5ad", ".h5", ".loom")


def count_files(paths: Sequence[Path]) -> list[Path]:
    files = [file for path in paths for file in (_in_folder(path) if path.is_dir() else [path])]
    if not files:
        raise InputError("No count file was given.")
    if missing := [file for file in files if not file.exists()]:
        raise InputError(f"{missing[0]}: there is no such file or folder.")
    if twice := [file for file, count in Counter(file.resolve() for file in files).items() if count > 1]:
        raise InputError(f"{twice[0]} is given more than once.")
    return files


def source_labels(files: Sequence[Path]) -> list[str]:
    """A short, distinct name for each file: its own, or else with as much of its path as sets it apart."""
    labels = [name_from_path(file) for file in files]
    if len(set(labels)) < len(labels):
        common = os.path.commonpath([file.absolute() for file in files])
        relative = [file.absolute().relative_to(common) for file in files]
        labels = ["_".join(path.parent.parts) for path in relative]
        if len(set(labels)) < len(labels) or "" in labels:
            labels = ["_".join(path.parts) for path in relative]
    return labels


def _in_folder(folder: Path) -> list[Path]:
    for inner in ("", *_TOOL_FOLDERS):
        if found := {_plain_name(file): file for name in _MARKET for file in _listed(folder / inner, name)}:
            return sorted(found.values())
    near = [*_listed(folder, "*"), *_listed(folder, "*/*")]
    kinds = {kind: files for kind in _PER_CELL if (files := [f for f in near if _plain_name(f).endswith(kind)])}
    if len(kinds) > 1:
        raise InputError(f"{folder} holds counts of more than one kind ({first_few(kinds)}). Name the files to read.")
    tables = [file for file in _listed(folder, "*") if _plain_name(file).lower().endswith(_TABLES)]
    if not kinds and not tables:
        raise InputError(
            f"{folder} holds no matrix.mtx, and no count files with names that end in {first_few(_TABLES, 20)}."
        )
    files = next(iter(kinds.values()), tables)
    if others := sorted(set(tables) - set(files)):
        log.warning(
            "%s: reading the %d files of one kind, and not %s.", folder, len(files), first_few(f.name for f in others)
        )
    return files


def _listed(folder: Path, pattern: str) -> list[Path]:
    return sorted(file for file in folder.glob(pattern) if file.is_file() and not file.name.startswith("."))


def _plain_name(file: Path) -> str:
    return file.name.removesuffix(".gz")
