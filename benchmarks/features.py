"""Each feature through Python, the command line and Nextflow, at two sizes. This is a part of benchmarks.speed."""

import gzip
import shutil
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import NamedTuple

import anndata
import numpy as np
import pandas as pd

import techrep
from benchmarks.circrna.experiments import simulate
from benchmarks.clusters.common import atlas
from benchmarks.measuring import PROJECT, TECHREP, fastest, measure, pipeline, show
from techrep.io.cells.counts import write_counts
from techrep.steps.umis import UMI_FILES

SIZES = (2_000, 20_000)
REPLICATES = 30
READS_PER_MOLECULE = 20


class Job(NamedTuple):
    """Every interface starts from the same files. One that lacks the feature has None."""

    python: Callable[[Path], object] | None  # takes the output folder
    command: list
    nextflow: list | None


def flags(options: dict, *, with_underscores: bool = False) -> list:
    names = {name: name if with_underscores else name.replace("_", "-") for name in options}
    return [word for name, value in options.items() for word in (f"--{names[name]}", value)]


def cell_jobs(folder: Path, n_cells: int) -> Iterator[tuple[str, Job]]:
    def analysis(name: str, counts: Path, **options) -> Job:
        function, word = (techrep.check, "check") if name == "check" else (techrep.robustness, "run")
        options |= {} if name == "check" else {"replicates": REPLICATES}
        return Job(
            lambda out: function(techrep.read_counts(counts), outdir=out, **options),
            [word, counts, *flags(options), "--outdir", "direct"],
            ["--counts", counts, "--analysis", name, *flags(options, with_underscores=True)],
        )

    rng, adata = np.random.default_rng(0), anndata.read_h5ad(atlas(n_cells))
    adata.obs = adata.obs.assign(donor=rng.choice(list("abcd"), n_cells), lane=rng.choice(list("xy"), n_cells))
    adata.obs["split"] = adata.obs["type"].astype(str) + rng.choice(["a", "b"], n_cells)
    adata.write_h5ad(counts := folder / "counts.h5ad")
    molecules = adata.X
    adata.X = molecules.multiply(1e4 / molecules.sum(axis=1)).tocsr().log1p().astype(np.float32)
    adata.write_h5ad(logarithms := folder / "logarithms.h5ad")
    adata.X = molecules.copy()
    adata.X.data += rng.negative_binomial(molecules.data, 1 / READS_PER_MOLECULE).astype(np.int32)
    adata.write_h5ad(reads := folder / "reads.h5ad")
    adata.X = molecules

    anndata.read_h5ad(counts).write_zarr(store := folder / "counts.zarr")
    yield "`check`, no labels", analysis("check", counts)
    yield "`check`, from Zarr", analysis("check", store)
    yield "`check`, ignoring a gene", analysis("check", counts, ignore_genes="gene_1")
    yield "`check`, one labelling", analysis("check", counts, labels="type")
    yield "`check`, two labellings, in batches", analysis("check", counts, labels="type,split", batch="donor")
    yield "`check`, counts from logarithms", analysis("check", logarithms, labels="type")
    yield "`run`, with borders and the fit's check", analysis("robustness", counts)
    yield "`run`, reads without spike-ins", analysis("robustness", reads)
    yield "`run`, integrating two columns", analysis("robustness", counts, integrate="donor,lane")

    measure(*TECHREP, "fit", counts, "--out", model := folder / "model")
    options = {"labels": "type", "against": "neighbour", "replicates": REPLICATES}
    yield (
        "`markers` of all clusters",
        Job(
            lambda _: techrep.markers(techrep.load_model(model), techrep.read_counts(counts), **options),
            ["markers", counts, "--model", model, *flags(options), "--out", "markers.tsv"],
            None,
        ),
    )
    write_counts(adata, library := folder / "umis", "mtx")
    for name in UMI_FILES:
        (library / name).write_bytes(gzip.decompress((library / "matrix.mtx.gz").read_bytes()))
    yield "Molecules from UMIs", Job(None, ["convert", library, "--umi-length", 10, "--out", "molecules.h5ad"], None)


def circrna_jobs(folder: Path, n_circrnas: int) -> Iterator[tuple[str, Job]]:
    rng = np.random.default_rng(0)
    experiment = simulate(rng, n_circrnas, 24, shared=True)
    number = np.arange(len(experiment.samples))
    samples = experiment.samples.assign(stage=np.array(list("xyz"))[number % 3])
    samples = samples.assign(litter=[f"l{at // 6}" for at in number], mouse=[f"m{at // 2}" for at in number])
    samples.to_csv(sheet := folder / "samples.tsv", sep="\t", index=False)
    counts = {tool: folder / f"{tool}.tsv" for tool in experiment.counts}
    for tool, table in experiment.counts.items():
        table.to_csv(counts[tool], sep="\t")

    ids = pd.Index([f"chr1:{1000 * at + 1}-{1000 * at + 500}" for at in range(n_circrnas)], name="circ_id")
    levels = rng.lognormal(4, 1, (n_circrnas, 1)) * rng.gamma(20, 1 / 20, (n_circrnas, len(samples)))
    linear = pd.DataFrame(rng.poisson(levels), ids, samples["sample"])
    linear.to_csv(folder / "linear.tsv", sep="\t")
    genes = pd.Index([f"g{at}" for at in range(n_circrnas)], name="gene")
    linear.set_axis(genes).to_csv(folder / "genes.tsv", sep="\t")
    places = ids.str.replace(":", "\t.\texon\t").str.replace("-", "\t")
    exons = places + '\t.\t+\t.\tgene_id "' + genes + '";\n'
    (folder / "genes.gtf").write_text("".join(exons))
    bases = rng.choice(np.frombuffer(b"ACGT", np.uint8), 1000 * n_circrnas)
    (folder / "genome.fa").write_bytes(b">chr1\n" + bases.tobytes() + b"\n")

    def analysis(design: str = "~ group", contrast: str = "group,B,A", **options) -> Job:
        given = ["--design", design, "--contrast", contrast]
        parameters = {"circrna_gtf" if name == "gtf" else name: value for name, value in options.items()}
        # The pipeline takes the genome of counts from their sheet.
        rows = {"tool": list(counts), "path": counts.values(), "fasta": parameters.pop("fasta", None)}
        pd.DataFrame(rows).to_csv(tools := folder / "tools.csv", index=False)
        matrices = [f"{tool}={path}" for tool, path in counts.items()]
        return Job(
            lambda out: techrep.glmm_de(sheet, counts, design=design, contrasts=contrast, outdir=out, **options),
            ["glmm-de", "--samples", sheet, *given, *flags(options), "--outdir", "direct", "--counts", *matrices],
            ["--circrna_input", tools, "--circrna_samples", sheet, *given, *flags(parameters, with_underscores=True)],
        )

    yield "`glmm-de`, with its workbook", analysis()
    yield "Any difference among three levels", analysis("~ stage", "stage")
    yield "A change beyond a threshold", analysis(lfc_threshold=0.5)
    yield "Nested random intercepts", analysis("~ group + (1|litter/mouse)")
    yield "The ratio to linear reads", analysis(linear=folder / "linear.tsv")
    yield "The ratio to host genes, with a GTF", analysis(host_counts=folder / "genes.tsv", gtf=folder / "genes.gtf")
    yield "Junction sequences, from a genome", analysis(fasta=folder / "genome.fa", gtf=folder / "genes.gtf")


def from_reads(folder: Path) -> None:
    """Only the pipeline starts from reads. This needs both images, and Podman."""
    sys.path.append(str(PROJECT / "tests"))
    write_study, rows = import_module("pipeline.generated_circrnas").write_study, []
    for depth in (1, 10):
        (own := folder / str(depth)).mkdir()
        pd.DataFrame(write_study(np.random.default_rng(0), own, depth)).to_csv(own / "reads.csv", index=False)
        files = {
            "circrna_input": "reads.csv",
            "circrna_samples": "samples.tsv",
            "fasta": "genome.fa",
            "gtf": "genes.gtf",
        }
        options = flags(files | {"contrast": "condition,KO,WT"}, with_underscores=True)
        whole, tasks = pipeline(own, "-profile", "podman", *options)
        rows.append(
            {"depth": depth, "the whole job, s": whole.seconds, "techrep's own tasks, s": tasks["seconds"].sum()}
        )
    show("circRNAs from the FASTQ files of six libraries", rows)


def from_droplets(folder: Path) -> None:
    """Counts of 10x libraries: of the 3' end, of the 5' end, and of nuclei. This needs both images, and Podman."""
    sys.path.append(str(PROJECT / "tests"))
    reads, rng, rows = import_module("pipeline.generated"), np.random.default_rng(0), {}
    genes = import_module("pipeline.generated_circrnas").write_genome(rng, folder)
    genome, barcodes = (folder / "genome.fa").read_text().split()[1:], reads.distinct_barcodes(rng, 500, 16)
    (folder / "barcodes.txt").write_text("\n".join(barcodes))
    kinds = {
        "3'": [exons[1][20:110] for exons in genes],
        "5'": [reads.reverse_complement(exons[1][20:110]) for exons in genes],
        "nuclei": [(reads.reverse_complement(dna) if at % 2 else dna)[235:325] for at, dna in enumerate(genome)],
    }
    for (kind, of_genes), n_reads in product(kinds.items(), (100_000, 1_000_000)):
        (own := folder / "run").mkdir()
        umis = reads.as_bases(rng.integers(4, size=(n_reads, 12)))
        tags = [barcode + umi for barcode, umi in zip(rng.choice(barcodes, n_reads), umis, strict=True)]
        row = {
            "dataset": "droplets",
            "sample": "s1",
            "chemistry": "10xv3",
            "barcodes": folder / "barcodes.txt",
            "fastq_1": reads.write_fastq(own / "reads_1.fastq", tags),
            "fastq_2": reads.write_fastq(own / "reads_2.fastq", rng.choice(of_genes, n_reads)),
        }
        pd.DataFrame([row]).to_csv(own / "reads.csv", index=False)
        reference = "--fasta", folder / "genome.fa", "--gtf", folder / "genes.gtf"
        whole, _ = pipeline(own, "-profile", "podman", "--input", "reads.csv", "--counts_only", *reference)
        rows.setdefault(kind, {})[f"{n_reads:,} reads, s"] = whole.seconds
        shutil.rmtree(own)
    show("Counts from the FASTQ files of one 10x library", rows)


def features(folder: Path) -> None:
    for title, jobs in (("cells", cell_jobs), ("circRNAs x 48 samples x 4 tools", circrna_jobs)):
        rows: dict[str, dict] = {}
        for size in SIZES:
            (inputs := folder / f"{jobs.__name__}_{size}").mkdir()
            for name, job in jobs(inputs, size):
                seconds = _seconds(job, folder / "scratch", warm_up=size == SIZES[0])
                rows.setdefault(name, {}).update({f"{way}, {size:,}": each for way, each in seconds.items()})
        show(f"Seconds, by the number of {title}", rows)


def _seconds(job: Job, scratch: Path, *, warm_up: bool) -> dict[str, float]:
    scratch.mkdir()
    if job.python and warm_up:
        job.python(scratch / "first")
    seconds = {
        "Python": fastest(lambda: job.python(scratch / "python"), 1) if job.python else np.nan,
        "Command": measure(*TECHREP, *job.command, folder=scratch).seconds,
        "Nextflow": pipeline(scratch, *job.nextflow)[0].seconds if job.nextflow else np.nan,
    }
    shutil.rmtree(scratch)
    return seconds
