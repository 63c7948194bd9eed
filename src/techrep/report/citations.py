"""The papers that a methods paragraph may cite, by the name that it cites them with."""

from typing import NamedTuple


class Reference(NamedTuple):
    text: str
    doi: str


REFERENCES = {
    "Anders et al. 2015": Reference(
        "Anders S, Pyl PT, Huber W (2015). HTSeq: a Python framework to work with high-throughput sequencing data. "
        "Bioinformatics 31, 166-169.",
        "10.1093/bioinformatics/btu638",
    ),
    "Benjamini and Hochberg 1995": Reference(
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach to "
        "multiple testing. Journal of the Royal Statistical Society B 57, 289-300.",
        "10.1111/j.2517-6161.1995.tb02031.x",
    ),
    "Buratin et al. 2022": Reference(
        "Buratin A et al. (2022). Detecting differentially expressed circular RNAs from multiple quantification "
        "methods using a generalized linear mixed model. Computational and Structural Biotechnology Journal 20, "
        "2495-2502.",
        "",
    ),
    "Dobin et al. 2013": Reference(
        "Dobin A et al. (2013). STAR: ultrafast universal RNA-seq aligner. Bioinformatics 29, 15-21.",
        "10.1093/bioinformatics/bts635",
    ),
    "Grün et al. 2014": Reference(
        "Grün D, Kester L, van Oudenaarden A (2014). Validation of noise models for single-cell transcriptomics. "
        "Nature Methods 11, 637-640.",
        "10.1038/nmeth.2930",
    ),
    "Grün et al. 2016": Reference(
        "Grün D et al. (2016). De novo prediction of stem cell identity using single-cell transcriptome data. "
        "Cell Stem Cell 19, 266-277.",
        "10.1016/j.stem.2016.05.010",
    ),
    "Kiselev et al. 2017": Reference(
        "Kiselev VY et al. (2017). SC3: consensus clustering of single-cell RNA-seq data. Nature Methods 14, 483-486.",
        "10.1038/nmeth.4236",
    ),
    "Korsunsky et al. 2019": Reference(
        "Korsunsky I et al. (2019). Fast, sensitive and accurate integration of single-cell data with Harmony. "
        "Nature Methods 16, 1289-1296.",
        "10.1038/s41592-019-0619-0",
    ),
    "McInnes et al. 2018": Reference(
        "McInnes L, Healy J, Melville J (2018). UMAP: uniform manifold approximation and projection for dimension "
        "reduction. arXiv 1802.03426.",
        "10.48550/arXiv.1802.03426",
    ),
    "Robinson and Oshlack 2010": Reference(
        "Robinson MD, Oshlack A (2010). A scaling normalization method for differential expression analysis of "
        "RNA-seq data. Genome Biology 11, R25.",
        "10.1186/gb-2010-11-3-r25",
    ),
    "Severson et al. 2018": Reference(
        "Severson DT et al. (2018). BEARscc determines robustness of single-cell clusters using simulated technical "
        "replicates. Nature Communications 9, 1187.",
        "10.1038/s41467-018-03608-y",
    ),
    "Traag et al. 2019": Reference(
        "Traag VA, Waltman L, van Eck NJ (2019). From Louvain to Leiden: guaranteeing well-connected communities. "
        "Scientific Reports 9, 5233.",
        "10.1038/s41598-019-41695-z",
    ),
    "Zeisel et al. 2015": Reference(
        "Zeisel A et al. (2015). Cell types in the mouse cortex and hippocampus revealed by single-cell RNA-seq. "
        "Science 347, 1138-1142.",
        "10.1126/science.aaa1934",
    ),
}


def cited(text: str) -> list[str]:
    return [name for name in REFERENCES if name in text]
