"""Generated reads of circRNAs and their host genes. Run this module from tests/ to write assets/test again."""

import numpy as np
import pandas as pd
from pipeline.generated import as_bases, reverse_complement, write_fastq
from pipeline.launch import ASSETS

GENES, EXON, INTRON, READ_LENGTH = 30, 160, 120, 75
GENE_LENGTH = 4 * (EXON + INTRON)
ADAPTERS = ("AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGTA")
# The fold changes in KO of the circRNA and of its host, by gene.
CHANGES = {0: (6, 1), 1: (6, 1), 2: (1 / 6, 1), 3: (1 / 6, 1), 4: (5, 5), 5: (1 / 5, 1 / 5)}
STRANDS = {"wt1": "reverse", "wt2": "reverse", "wt3": "forward", "ko1": "reverse", "ko2": "reverse", "ko3": "forward"}


def exon_places(gene):
    """First and last bases. Each gene has half an intron to either side."""
    starts = gene * GENE_LENGTH + INTRON // 2 + np.arange(4) * (EXON + INTRON) + 1
    return [(start, start + EXON - 1) for start in starts]


def circrna_id(gene):
    """A gene's circRNA is its two middle exons."""
    places = exon_places(gene)
    return f"chr1:{places[1][0]}-{places[2][1]}:{'+-'[gene % 2]}"


def write_genome(rng, folder):
    """Write genome.fa and genes.gtf, with every second gene on the minus strand. Return each gene's exons."""
    genes = [as_bases(rng.integers(4, size=(4, EXON))) for _ in range(GENES)]
    sequence, lines = [], []
    for gene, exons in enumerate(genes):
        flanks = as_bases(rng.integers(4, size=(8, INTRON // 2 - 2)))
        bases = "".join(f"{flanks.pop()}AG{exon}GT{flanks.pop()}" for exon in exons)
        sequence.append(reverse_complement(bases) if gene % 2 else bases)
        lines += [
            f'chr1\ttest\texon\t{start}\t{end}\t.\t{"+-"[gene % 2]}\t.\tgene_id "G{gene}"; transcript_id "T{gene}";\n'
            for start, end in exon_places(gene)[:: -1 if gene % 2 else 1]
        ]
    (folder / "genome.fa").write_text(">chr1\n" + "\n".join(sequence) + "\n")
    (folder / "genes.gtf").write_text("".join(lines))
    return genes


def draw_fragments(rng, genes, circular, linear):
    """Fragments of each gene's circRNA and mRNA. One in twenty is shorter than a read."""
    pieces = []
    for exons, n_circular, n_linear in zip(genes, circular, linear, strict=True):
        circle, transcript = (exons[1] + exons[2]) * 2, "".join(exons)
        for bases, n_starts, count in ((circle, 2 * EXON, n_circular), (transcript, 4 * EXON - 200, n_linear)):
            lengths = np.where(rng.random(count) < 0.05, 60, rng.integers(130, 200, count))
            pieces += [
                bases[at : at + size] for at, size in zip(rng.integers(n_starts, size=count), lengths, strict=True)
            ]
    return pieces


def write_pairs(pieces, strand, stem):
    """The two FASTQ files of a lane, by column. The reads of a short fragment run into the adapter."""
    ends = [pieces, list(map(reverse_complement, pieces))][:: -1 if strand == "reverse" else 1]
    return {
        f"fastq_{mate}": write_fastq(
            stem.with_name(f"{stem.name}_{mate}.fastq.gz"), [(piece + adapter)[:READ_LENGTH] for piece in end]
        )
        for mate, end, adapter in zip((1, 2), ends, ADAPTERS, strict=True)
    }


def write_study(rng, folder, depth=1):
    """Three libraries against three, the first in two lanes. Return the rows of the sheet."""
    genes = write_genome(rng, folder)
    changes = np.array([CHANGES.get(gene, (1, 1)) for gene in range(GENES)]).T
    # The circRNAs that fall start high, so that both directions have the reads to be found.
    levels = depth * np.array([[50], [30]]) * rng.lognormal(0, 0.2, changes.shape) / np.sqrt(changes)
    rows = []
    for sample, strand in STRANDS.items():
        expected = levels * (changes if sample.startswith("ko") else 1) * rng.uniform(0.8, 1.2)
        pieces = draw_fragments(rng, genes, *rng.poisson(expected))
        for lane, part in enumerate([pieces[::2], pieces[1::2]] if sample == "wt1" else [pieces], 1):
            rows.append({"sample": sample} | write_pairs(part, strand, folder / f"{sample}_L{lane}"))
    conditions = {sample: sample[:2].upper() for sample in STRANDS}
    pd.Series(conditions, name="condition").rename_axis("sample").to_csv(folder / "samples.tsv", sep="\t")
    return rows


if __name__ == "__main__":
    study = ASSETS / "circrna_reads"
    study.mkdir(exist_ok=True)
    reads = pd.DataFrame(write_study(np.random.default_rng(5), study)).assign(dataset="from_reads")
    reads.loc[0, ["fasta", "gtf", "sample_table"]] = [
        study / name for name in ("genome.fa", "genes.gtf", "samples.tsv")
    ]
    counts = pd.read_csv(ASSETS / "circrna.csv")
    sheet = pd.concat([counts, reads]).set_index("dataset").to_csv()
    (ASSETS / "circrna_studies.csv").write_text(sheet.replace(f"{ASSETS}/", ""))
