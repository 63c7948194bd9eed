"""What an output folder of nf-core/circrna holds. Later versions number its subfolders."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from techrep.errors import InputError

# The columns of the type, the gene's id and its symbol.
_ANNOTATED = {
    "combined/*.annotated.bed": {6: "circ_type", 7: "gene_id", 8: "gene"},
    "samples/*/*.annotated.bed12": {13: "circ_type", 14: "gene"},
}


@dataclass(frozen=True)
class NfCoreRun:
    sheet: pd.DataFrame
    """sample, tool and path of the detection tools' counts."""
    ciriquant: dict[str, Path]
    """By sample, the files of the later quantification. They give linear reads, and are no detection tool's counts."""
    annotated: dict[Path, dict[int, str]]
    gene_counts: list[Path]

    @property
    def paths(self) -> list[Path]:
        return [*self.ciriquant.values(), *self.annotated, *self.gene_counts]

    def host_claims(self) -> pd.DataFrame:
        """Junctions with what the pipeline says of their hosts."""
        parts = [pd.DataFrame({"chrom": pd.Series(dtype=object), "start": 0, "end": 0})]
        for path, columns in self.annotated.items():
            names = {0: "chrom", 1: "start", 2: "end"} | columns
            try:
                table = pd.read_csv(path, sep="\t", header=None, usecols=list(names), dtype=str, na_filter=False)
                parts.append(table.rename(columns=names).astype({"start": int, "end": int}))
            except ValueError as error:
                raise InputError(f"{path}: this is not nf-core/circrna's table of host genes: {error}.") from error
        return pd.concat(parts, ignore_index=True).drop_duplicates()


def find_run(folder: Path) -> NfCoreRun:
    detection = next((path for path in (*folder.glob("*bsj_detection"), folder) if (path / "tools").is_dir()), folder)
    rows = []
    for unified in sorted(detection.glob("tools/*/unified")):
        tool = unified.parent.name
        files = {path.name.rpartition(f".{tool}.")[0] or path.stem: path for path in sorted(unified.glob("*.bed"))}
        # CIRI's and CIRIquant's own files, if they were saved, have linear reads and a known start.
        own = (path for path in unified.parent.glob("intermediates/**/*") if path.suffix in (".txt", ".gtf"))
        saved = {path.stem.removesuffix(f".{tool}"): path for path in own}
        chosen = saved if tool in ("ciri", "ciri2", "ciri3", "ciriquant") and files.keys() <= saved.keys() else files
        rows += [(sample, tool, str(chosen[sample])) for sample in files]
    if not rows:
        raise InputError(
            f"{folder}: this is not an output folder of nf-core/circrna from August 2024 or later: it has no files "
            "bsj_detection/tools/TOOL/unified/SAMPLE.TOOL.bed."
        )
    annotated = {path: columns for name, columns in _ANNOTATED.items() for path in sorted(detection.glob(name))}
    return NfCoreRun(
        pd.DataFrame(rows, columns=["sample", "tool", "path"]),
        {path.stem: path for path in sorted(folder.glob("*quantification/ciriquant/results/circs/*.gtf"))},
        {path: columns for path, columns in annotated.items() if path.stat().st_size},
        sorted(folder.glob("*quantification/**/combined/gene_counts.[ct]sv"))[:1],
    )
