"""One short use of every library. CI also runs this file with the lowest versions that pyproject.toml allows."""

import anndata
import pandas as pd
from sklearn.metrics import adjusted_rand_score


def test_clusters_from_text_with_integration_and_figures(command, files, three_types):
    cells = pd.DataFrame({"day": ["a", "b"] * 75}, three_types.obs_names.rename("cell"))
    cells.to_excel(files / "cells.xlsx")
    command(
        "run counts.tsv --spikes spikes.tsv --cells cells.xlsx --integrate day --replicates 3 --threads 1 "
        "--figures svg --outdir out"
    )
    result = anndata.read_h5ad(files / "out" / "result.h5ad")
    scores = pd.read_csv(files / "out" / "cell_scores.tsv", sep="\t", index_col="cell")
    assert list(result.obs_names) == list(scores.index)
    assert adjusted_rand_score(three_types.obs.iloc[:, 0], scores["consensus"]) > 0.9
    assert list(files.glob("out/*/*.svg"))


def test_circrnas(command, files, pytestconfig):
    assets = pytestconfig.rootpath / "assets" / "test"
    tools = [f"--counts={tool}={assets}/circrna_{tool}.tsv" for tool in ("first", "second", "third")]
    gene = 'chr1\ttest\t{}\t10000\t10500\t.\t+\t.\tgene_id "G1"; transcript_id "T1"; gene_name "Host";\n'
    (files / "genes.gtf").write_text(gene.format("gene") + gene.format("exon"))
    command(
        "glmm-de --gtf genes.gtf --design ~condition --contrast condition,KO,WT --threads 1 --outdir out --samples",
        assets / "circrna_samples.tsv",
        *tools,
    )
    results = pd.read_csv(files / "out" / "results.tsv", sep="\t")
    planted = pd.read_csv(assets / "circrna_first.tsv", sep="\t")["circrna"][:15]
    assert set(results.nsmallest(15, "p_value")["feature"]) == set(planted)
    assert results["gene"].dropna().tolist() == ["Host"]
    assert (files / "out" / "results.xlsx").exists()
