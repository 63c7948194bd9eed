"""Host genes, from a GTF file and from the tools' files."""

import gzip

import pandas as pd
import pytest

from techrep import InputError
from techrep.errors import on_command_line
from techrep.io.circrna.combine import combine
from techrep.io.circrna.files import read_circ_counts
from techrep.io.circrna.positions import HOST, parse_ids
from techrep.steps.circrna.annotation import hosts_from_gtf, hosts_from_tools

# id, symbol, biotype, strand and exons. A read-through gene shares HOST's exons, and a snoRNA lies in its intron.
GENES = [
    ("G0.1", "HOST-NEXT", "lncRNA", "+", [(300, 400), (600, 700), (5000, 5100)]),
    ("G1.4", "HOST", "protein_coding", "+", [(100, 200), (300, 400), (600, 700), (900, 1000)]),
    ("G2.1", "SNOR", "snoRNA", "+", [(450, 520)]),
    ("G3.1", "ANTI", "protein_coding", "-", [(250, 350), (650, 800)]),
    ("G4.1", None, "lncRNA", "-", [(9000, 9100), (9500, 9600)]),
]
EXPECTED = {
    "chr1:300-700:+": ["G1.4", "HOST", "protein_coding", "exon"],
    "chr1:300-400:-": ["G1.4", "HOST", "protein_coding", "exon"],  # the splice sites outrank the tool's strand
    "chr1:250-800": ["G3.1", "ANTI", "protein_coding", "exon"],
    "chr1:201-299:+": ["G1.4", "HOST", "protein_coding", "intron"],
    "chr1:9000-9600:-": ["G4.1", "G4.1", "lncRNA", "exon"],
    "chr1:9200-9300:+": ["G4.1", "G4.1", "lncRNA", "antisense"],
    "chr1:9601-9900:-": ["", "", "", "intergenic"],
    "hsa_circ_1": ["", "", "", ""],
}


def gtf_text(chrom="chr1", biotype="gene_type"):
    lines = ["#!genome-build test"]
    for gene_id, symbol, kind, strand, exons in GENES:
        attributes = f'gene_id "{gene_id}"; {biotype} "{kind}";' + (f' gene_name "{symbol}";' if symbol else "")
        lines += [f"{chrom}\tx\texon\t{start}\t{end}\t.\t{strand}\t.\t{attributes}" for start, end in exons]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(("name", "style"), [("gencode.gtf", ()), ("ensembl.gtf.gz", ("1", "gene_biotype"))])
def test_the_host_is_the_gene_whose_splice_sites_are_used(tmp_path, name, style):
    text = gtf_text(*style).encode()
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    hosts = hosts_from_gtf(parse_ids(list(EXPECTED)), tmp_path / name, {})
    assert dict(zip(EXPECTED, hosts[HOST].to_numpy().tolist(), strict=True)) == EXPECTED


@pytest.mark.parametrize(
    ("ids", "text", "message"),
    [
        (["chr1:299-700", "chr1:599-1000", "chr1:99-400"], gtf_text(), "3 would after .* --shift a=1 --shift b=2,1"),
        (["chr1:300-700"], gtf_text("NC_000001.11"), "no circRNA lies on one of its chromosomes"),
        ([f"chr1:{1100 + at}-3000" for at in range(60)], gtf_text(), "another genome build"),
        (["chr1:300-700"], "chr1\tx\texon\t1\t9\t.\t+\t.\tParent=t1\n", "Give a GTF file"),
        (["chr1:300-700"], "chr1\t1\t9\n", "nine columns"),
    ],
    ids=["0-based", "chromosomes", "build", "gff3", "bed"],
)
def test_a_gtf_file_that_does_not_fit_stops_the_run(tmp_path, ids, text, message):
    (tmp_path / "genes.gtf").write_text(text)
    with on_command_line(), pytest.raises(InputError, match=f"genes.gtf: .*{message}"):
        hosts_from_gtf(parse_ids(ids), tmp_path / "genes.gtf", {"a": (0, 0), "b": (1, 1)})


def test_the_tools_claims_are_joined():
    claims = [
        (0, "ENSG1,", "", "", "exon"),
        (0, "", "TTN", "", "circRNA"),
        (1, "E1,E2", "SNOR,HOST", "snoRNA,protein_coding", "exon"),
        (2, "/n/a", "", "", "intergenic_region"),
        (3, "", "A,B", "", "exon-intron"),
        (3, "", "B", "", ""),
    ]
    hosts = hosts_from_tools(pd.DataFrame(claims, columns=["row", *HOST]), 5)
    assert hosts.to_numpy().tolist() == [
        ["ENSG1", "TTN", "", "exon"],
        ["E2", "HOST", "protein_coding", "exon"],
        ["", "", "", "intergenic"],
        ["", "B", "", "intron"],
        ["", "", "", ""],
    ]


@pytest.mark.parametrize(
    ("name", "feature", "host"),
    [
        ("ciri2/SRR12794713.ciri2.txt", "chr21:14968297-15043574:-", ["NRIP1", "NRIP1", "", "exon"]),
        ("ciriquant/SRR12794713.gtf", "chr1:9931891-9934860:-", ["LZIC", "LZIC", "protein_coding", "exon"]),
        ("circexplorer2/SRR12794713.circularRNA_known.txt", "chr22:17105603-17105851:+", ["", "IL17RA", "", "intron"]),
        ("dcc/westholm.CircRNACount", "2L:227372-231034", ["", "kis", "", "exon"]),
        ("find_circ/cdr1as_reference.bed", "CDR1as_locus:729-2213:+", ["", "", "", ""]),
    ],
)
def test_real_files_name_the_host(shared, name, feature, host):
    combined = combine({"tool": read_circ_counts(shared / "data/formats/circrna" / name, "tool")}, {}, False)
    hosts = hosts_from_tools(combined.hosts, len(combined.features)).set_axis(combined.features)
    assert hosts.loc[feature].tolist() == host
