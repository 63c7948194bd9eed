"""The files that a user's paths stand for."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from techrep.errors import InputError, first_few
from techrep.io.cells.companions import MATRIX, kb_parts
from techrep.io.names import name_from_path
from techrep.runtime.progress import log

HDF5_SUFFIXES = (".h5ad", ".h5", ".hdf5", ".loom")
_TABLES = (".txt", ".tsv", ".csv", ".tab", ".counts", ".count", ".htseq", ".sf", *HDF5_SUFFIXES)
_PER_CELL = ("ReadsPerGene.out.tab", ".genes.results", "quant.genes.sf", ".htseq.txt")
_CELL_RANGER = [
    f"{kind}_{name}{end}"
    for kind in ("filtered", "sample_filtered", "sample", "raw", "sample_raw")
    for name, ends in (("feature_bc_matrix", ("", ".h5")), ("gene_bc_matrices", ("/*", "_mex/*", "_h5.h5")))
    for end in ends
]
# The steps from the folder that users think of as a tool's output down to its matrix. The first that leads to one wins.
_STEPS = (
    *("outs", "per_sample_outs/*", "count", *_CELL_RANGER, "multi"),
    *("*Solo.out", "Gene", "GeneFull", "GeneFull_Ex50pAS", "GeneFull_ExonOverIntron", "filtered", "raw"),
    *("counts_filtered", "counts_unfiltered"),  # kallisto|bustools
    *("af_quant", "alevin"),
    *("all-sample", "all-well", "DGE_filtered", "DGE_unfiltered"),  # Parse
)  # fmt: skip
# What Cell Ranger and CellBender write beside their matrices.
_SIDE_FILE = re.compile(
    r".*(molecule_info\.h5|raw_probe_bc_matrix\.h5|posterior\.h5|"
    r"(metrics|metrics_summary|cell_barcodes|feature_reference|aggregation|probe_set)\.csv)"
)
# Matrices in which STARsolo and kallisto|bustools count the cells of their main matrix in other ways.
_VARIANT = re.compile(r"^UniqueAndMult|(^|genes\.)((un)?spliced|ambiguous|mature|nascent|cell|nucleus)\.mtx")
_FILTERING = re.compile(r"(?<![a-z])(raw|unfiltered|filtered)(?![a-z])")
_R_EXPORT = (
    'In R, for Seurat: DropletUtils::write10xCounts("counts", SeuratObject::GetAssayData(x, assay = "RNA", layer = '
    '"counts")); write.csv(x[[]], "cells.csv"). For a SingleCellExperiment: zellkonverter::writeH5AD(x, "cells.h5ad")'
)
# {suffixes: (what such a file is, how to export its counts)}
_OTHER_FORMATS = {
    "rds|rda|rdata|robj|qs2?": ("an R object", f"Load it as x. {_R_EXPORT}"),
    "h5seurat": ("an h5Seurat file", 'In R: SeuratDisk::Convert({path!r}, dest = "h5ad")'),
    "h5mu": ("a MuData file", 'In Python: mudata.read_h5mu({path!r})["rna"].write_h5ad("cells.h5ad")'),
    "cloupe": ("a Loupe file", "Give the filtered_feature_bc_matrix that Cell Ranger wrote beside it"),
    "bus": ("a BUS file", "Give the folder that `kb count` or `bustools count --genecounts` writes from it"),
    "parquet|feather": ("an Arrow table", "Save it as CSV, for example with pandas' to_csv"),
    r"zip|tar|tgz|(h5ad|h5|loom)\.(gz|bz2|zst)": ("an archive", "Unpack it first, with unzip, tar -xf or gunzip"),
}


def count_files(paths: Sequence[Path]) -> list[Path]:
    """One path for each matrix. It is a folder if the matrix is the sum of that folder's `kb_parts`."""
    files = [file for path in paths for file in (_in_folder(path) if path.is_dir() else [path])]
    if not files:
        raise InputError("No count file was given.")
    for file in files:
        if not file.exists():
            raise InputError(f"{file}: there is no such file or folder.")
        refuse_other_format(file)
    if twice := [file for file, count in Counter(file.resolve() for file in files).items() if count > 1]:
        raise InputError(f"{twice[0]} is given more than once.")
    _refuse_recounts([file.absolute() for file in files])
    return files


def _refuse_recounts(files: Sequence[Path]) -> None:
    """Matrices of the same cells must not pass for several samples."""
    for file in files:
        above = file.parent.parent  # Cell Ranger 1 and 2 have a folder for each genome
        genomes = (other.parent.name for other in files if other.parent.parent == above)
        if "_gene_bc_matrices" in above.name and len(names := list(genomes)) > 1:
            raise InputError(
                f"{above}: the same cells are counted for the genomes {first_few(names)}. Give the folder of one."
            )
        if variant := _VARIANT.search(file.name):
            stem = file.name[: variant.start()]
            if len(ways := [one.name for one in files if one.parent == file.parent and one.name.startswith(stem)]) > 1:
                raise InputError(
                    f"{file.parent}: {first_few(ways)} count the same cells in different ways. Give the counts of all "
                    "their molecules, such as STARsolo's folder Gene or the whole folder of kb's nac workflow."
                )


def refuse_other_format(path: Path, suffix: str = "") -> None:
    """Name a format that techrep does not read, with the way out of it. `suffix` is what the contents show."""
    if path.is_dir():
        return
    for suffixes, (kind, export) in _OTHER_FORMATS.items():
        if re.search(rf"\.({suffixes})(\.gz)?$", f".{suffix}" if suffix else path.name.lower()):
            raise InputError(f"{path}: this is {kind}, which techrep does not read. {export.format(path=str(path))}")


def is_zarr(path: Path) -> bool:
    return path.is_dir() and any((path / name).exists() for name in (".zgroup", "zarr.json"))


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
    if is_zarr(folder):
        return [folder]
    if matrices := _tool_matrices(folder):
        return matrices
    near = [*_listed(folder, "*"), *_listed(folder, "*/*")]
    kinds = {kind: files for kind in _PER_CELL if (files := [f for f in near if _plain_name(f).endswith(kind)])}
    if len(kinds) > 1:
        raise InputError(f"{folder} holds counts of more than one kind ({first_few(kinds)}). Name the files to read.")
    tables = [file for file in _listed(folder, "*") if _plain_name(file).lower().endswith(_TABLES)]
    samples = [file for inner in sorted(folder.glob("[!.]*/")) if not kinds for file in _of_sample(inner)]
    files = next(iter(kinds.values()), _one_for_each_sample(tables) or samples)
    if not files:
        for path in sorted(folder.iterdir()):
            refuse_other_format(path)
        raise InputError(
            f"{folder} holds no matrix.mtx, and no count files with names that end in {first_few(_TABLES, 20)}."
        )
    if others := sorted({*tables, *samples} - set(files)):
        shown = first_few(file.relative_to(folder) for file in others)
        log.warning("%s: reading %d of its files, and not %s.", folder, len(files), shown)
    return files


def _of_sample(folder: Path) -> list[Path]:
    files = [file for file in _listed(folder, "*") if file.suffix in HDF5_SUFFIXES and file.name != "result.h5ad"]
    return [folder] if is_zarr(folder) else _tool_matrices(folder) or _one_for_each_sample(files)


def _tool_matrices(folder: Path) -> list[Path]:
    """The Matrix Market files in a folder, or the matrices of the tool whose output it is."""
    files = _listed(folder, "*")
    if matrices := list({_plain_name(file): file for file in files if MATRIX.fullmatch(file.name)}.values()):
        variants = [file for file in matrices if _VARIANT.search(file.name)]
        if variants == matrices and kb_parts(folder):
            return [folder]
        matrices = [file for file in matrices if file not in variants] or matrices
        if any(re.match(r"GSM[0-9]", file.name) for file in matrices):  # a GEO series can mix formats
            labels = set(map(name_from_path, matrices))
            matrices += [f for f in files if _plain_name(f).endswith(HDF5_SUFFIXES) and name_from_path(f) not in labels]
        return _one_for_each_sample(matrices)
    for step in _STEPS:
        paths = [path for path in folder.glob(step) if path.is_dir() or path.suffix == ".h5"]
        below = [_tool_matrices(path) if path.is_dir() else [path] for path in paths]
        if any(below):
            return sorted(file for found in below for file in found)
    return []


def _one_for_each_sample(files: Sequence[Path]) -> list[Path]:
    """Less side files, and those of which there is a filtered form."""

    def sample(file: Path) -> tuple[str, ...]:
        return tuple(re.findall(r"[^\W_]+", _FILTERING.sub("", _plain_name(file).lower())))

    filtered = {file for file in files if "filtered" in _FILTERING.findall(file.name.lower())}
    done = set(map(sample, filtered))
    kept = filtered.union(file for file in files if sample(file) not in done)
    return sorted(file for file in kept if not _SIDE_FILE.fullmatch(_plain_name(file)))


def _listed(folder: Path, pattern: str) -> list[Path]:
    return sorted(file for file in folder.glob(pattern) if file.is_file() and not file.name.startswith("."))


def _plain_name(file: Path) -> str:
    return file.name.removesuffix(".gz")
