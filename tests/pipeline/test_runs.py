"""Whole runs from count matrices, with techrep from the host."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from glmm.cases import generated, write_inputs
from pipeline.launch import (
    ASSETS,
    ENVIRONMENT,
    PROJECT,
    assert_same_tables,
    assert_test_profile_passed,
    pipeline,
    table,
    write_sheet,
)

import techrep

pytestmark = pytest.mark.tools


def test_zeisel_equals_techrep_run_at_two_chunk_sizes_and_a_new_seed_keeps_the_model(shared, cli, tmp_path):
    data = shared / "data" / "cells" / "zeisel2015"
    options = ["--spikes", data / "spikes.tsv", "--replicates", 3]
    for seed, more, chunks in (
        (7, [], ["dataset.0-3"]),
        (8, ["--chunk_size", 2, "--save_replicates", "-resume"], ["dataset.0-2", "dataset.3-3"]),
    ):
        cli("run", data / "counts.tsv.gz", "--outdir", tmp_path / str(seed), *options, "--seed", seed)
        run = pipeline(tmp_path, "--counts", data / "counts.tsv.gz", *options, "--seed", seed, *more)
        assert list(run.tasks("CLUSTER").index) == chunks
        assert_same_tables(run.out / "robustness" / "dataset", tmp_path / str(seed))
    assert list(run.tasks("FIT")["status"]) == ["CACHED"]
    assert len(list(run.out.glob("replicates/dataset/replicate_*.h5ad"))) == 4


def test_two_data_sets_from_workbooks_with_awkward_names(cli, tmp_path):
    data = tmp_path / 'Anna\'s "final" data (2); ls'
    shutil.copytree(ASSETS, data)
    counts = (data / "counts.tsv.gz").rename(data / "-my counts.tsv.gz")
    cells = table(data / "cells.tsv").rename(columns={"plate": 'plate "$HOME"', "group": "cell type"})
    cells["day"] = ["first"] * 45 + ["second"] * 45
    cells.to_csv(data / "cells.tsv", sep="\t", index=False)
    sheet = {
        "Dataset": ["001", "counts"],
        "Counts": counts.name,
        "cells": "cells.tsv",
        "batch column": ['plate "$HOME"', ""],
    }
    pd.DataFrame(sheet).to_excel(data / "sheet.xlsx", index=False, startrow=2)

    # One tool has a matrix, and the other a file for each sample.
    second = pd.read_csv(data / "circrna_second.tsv", sep="\t", index_col=0)
    rows = [("it's $first", "", "circrna_first.tsv")]
    for sample in second:
        (data / sample).mkdir()
        second[[sample]].to_csv(data / sample / "it's.tsv", sep="\t")
        rows.append(('the "second"', sample, f"{sample}/it's.tsv"))
    pd.DataFrame(rows, columns=["tool", "sample", "path"]).to_excel(data / "circrna.xlsx", index=False)

    options = ["--replicates", 4, "--resolution", "0.5,2", "--labels", "cell type", "--units", "umi"]
    integrate = ['plate "$HOME"', "day"]
    circrna = ["--circrna_input", data / "circrna.xlsx", "--circrna_samples", data / "circrna_samples.tsv"]
    contrasts = ["--contrast", "condition,KO,WT; condition,WT,KO"]
    files = ["--save_replicates", "--replicate_format", "mtx", "--integrate", ", ".join(integrate)]
    run = pipeline(tmp_path, "-profile", "test", "--input", data / "sheet.xlsx", *options, *files, *circrna, *contrasts)

    options += [f"--integrate={column}" for column in integrate]
    for dataset, batch in (("001", ["--batch", 'plate "$HOME"']), ("counts", [])):
        cli("run", counts, "--cells", data / "cells.tsv", "--outdir", tmp_path / dataset, *options, *batch)
        assert_same_tables(run.out / "robustness" / dataset, tmp_path / dataset)
    assert table(run.out / "circrna" / "results.tsv")["contrast"].nunique() == 2
    summary = (run.out / "circrna" / "summary.json").read_text()
    assert json.dumps("it's $first") in summary
    assert json.dumps('the "second"') in summary


def test_only_a_shortage_of_memory_gets_more_and_resume_redoes_only_what_changed(tmp_path):
    # The fit is killed once, reading is pre-empted once, and one chunk fails with a status that means nothing to us.
    (tmp_path / "kill.config").write_text("""
        process {
            withName: TECHREP_CONVERT { beforeScript = { task.attempt == 1 ? 'exit 143' : '' } }
            withName: TECHREP_FIT { beforeScript = { task.attempt == 1 ? 'kill -9 $$' : '' } }
            withName: TECHREP_CLUSTER { beforeScript = { task.tag == 'dataset.3-4' ? 'echo Broken; exit 108' : '' } }
        }
    """)
    options = ["--counts", ASSETS / "counts.tsv.gz", "--method", "kmeans", "--k", 3, "--chunk_size", 2]

    def gigabytes(process):
        sizes = run.tasks(process).sort_values("attempt")["memory"].str.split()
        return [float(number) / {"MB": 1024, "GB": 1}[unit] for number, unit in sizes]

    run = pipeline(tmp_path, *options, "--replicates", 4, "-c", "kill.config", fails=True)
    assert gigabytes("FIT")[1] == pytest.approx(2 * gigabytes("FIT")[0], rel=0.05)
    assert gigabytes("CONVERT")[1] == gigabytes("CONVERT")[0]
    assert list(run.tasks("CLUSTER")["status"]) == ["COMPLETED", "FAILED"]
    assert "(dataset.3-4) ended with status 108" in run.status.loc["dataset", "reason"]
    assert not (run.out / "robustness").exists()

    run = pipeline(tmp_path, *options, "--replicates", 6, "-resume")
    assert run.redone() == ["TECHREP_AGGREGATE dataset", "TECHREP_CLUSTER dataset.3-4", "TECHREP_CLUSTER dataset.5-6"]
    assert list(table(run.out / "robustness" / "dataset" / "labels.tsv"))[2:] == [f"r{n}" for n in range(1, 7)]

    # The same version, with one line more. The run stops after the first task that this must repeat.
    shutil.copytree(PROJECT / "src", tmp_path / "changed")
    with (tmp_path / "changed" / "techrep" / "errors.py").open("a") as source:
        source.write("# changed\n")
    changed = ENVIRONMENT | {"PYTHONPATH": str(tmp_path / "changed")}
    run = pipeline(tmp_path, *options, "--counts_only", "-resume", environment=changed)
    assert run.redone() == ["TECHREP_CONVERT dataset"]
    assert "The software of --image has changed" in run.output
    records = [json.loads(path.read_text()) for path in sorted(run.out.glob("pipeline_info/run_*.json"))]
    assert [record["parameters"]["replicates"] for record in records] == [4, 6, 100]
    assert len({record["software"]["image"]["checksum"] for record in records}) == 2


def test_the_test_profile_on_slurm_with_inputs_copied_to_scratch_folders(require, tmp_path):
    require(shutil.which("slurmctld"), "Slurm")
    (tmp_path / "scratch.config").write_text("""
        process.scratch = true
        process.stageInMode = 'copy'
        process.stageOutMode = 'copy'
        executor.pollInterval = '200ms'
    """)
    options = ["-profile", "test,slurm", "--queue", "short", "-c", "scratch.config", "--save_replicates", "false"]
    run = pipeline(tmp_path, *options, through=[Path(__file__).with_name("with-slurm")])
    assert_test_profile_passed(run)
    assert run.status.loc["plate", "status"] == ("ok" if shutil.which("STAR") else "skipped")
    assert sorted(map(int, run.tasks()["native_id"])) == list(range(1, len(run.tasks()) + 1))
    assert all("#SBATCH -p short" in script.read_text() for script in tmp_path.glob("work/*/*/.command.run"))
    assert not list(tmp_path.glob("work/*/*/samples"))

    for folder in (run.out / "robustness" / "planted", run.out / "circrna"):
        assert (folder / "report.html").stat().st_size > 10_000
        assert list(folder.glob("*_mqc.json"))
    assert not (run.out / "replicates").exists()
    versions = (run.out / "pipeline_info" / "software_versions.yml").read_text()
    assert f'TECHREP_FIT:\n  techrep: "{techrep.__version__}"' in versions
    assert "from another run" in pipeline(tmp_path, "-profile", "test", "--seed", 1, fails=True).output


def test_each_study_gets_its_own_host_files_and_dccs_companion(tmp_path):
    circular = pd.read_csv(ASSETS / "circrna_first.tsv", sep="\t", index_col=0)
    linear = circular * 0 + np.random.default_rng(0).poisson(200, circular.shape)
    linear.to_csv(tmp_path / "linear.tsv", sep="\t")
    places = circular.index.str.extract(r"(?P<Chr>.*):(?P<Start>\d+)-(?P<End>\d+)").set_index(circular.index)
    for name, counts in (("CircRNACount", circular), ("LinearCount", linear)):
        places.join(counts).to_csv(tmp_path / f"it's {name}", sep="\t", index=False)
    gene = 'chr1\ttest\t{0}\t{1}\t{2}\t.\t+\t.\tgene_id "G{1}"; transcript_id "T{1}"; gene_name "G{1}";\n'
    lines = (gene.format(kind, start, end) for _, start, end in places.to_numpy() for kind in ("gene", "exon"))
    (tmp_path / "genes.gtf").write_text("".join(lines))
    linear.set_axis("G" + places["Start"].rename("gene")).to_csv(tmp_path / "genes.tsv", sep="\t")

    first = {"tool": "a", "path": ASSETS / "circrna_first.tsv"}
    studies = {
        "dcc": {"tool": "dcc", "path": "it's CircRNACount"},
        "linear": first | {"linear": "linear.tsv"},
        "hosts": first | {"host_counts": "genes.tsv", "gtf": "genes.gtf"},
    }
    second = {"tool": "b", "path": ASSETS / "circrna_second.tsv"}
    rows = [{"dataset": name} | row for name, own in studies.items() for row in (own, second)]
    options = ["--circrna_samples", ASSETS / "circrna_samples.tsv", "--contrast", "condition,KO,WT"]
    run = pipeline(tmp_path, "--circrna_input", write_sheet(tmp_path / "sheet.csv", rows), *options)

    for name in studies:
        results = pd.read_csv(run.out / "circrna" / name / "results.tsv", sep="\t")
        assert set(results.nsmallest(15, "ratio_p_value")["feature"]) == set(circular.index[:15]), name


def test_a_withheld_contrast_fails_its_study_and_the_others_are_delivered(tmp_path):
    effect = np.zeros((600, 12))
    effect[:300, :4], effect[-30:, 4:8] = np.log(1 / 3), np.log(4)
    samples, counts = generated(n=600, per_group=6, log_mean=3.5, effect=effect, tools="ab")
    write_inputs(tmp_path, samples.assign(condition=np.repeat(["KO", "HET", "WT"], 4)), counts)
    sheet = write_sheet(tmp_path / "sheet.csv", [{"tool": tool, "path": f"{tool}.tsv"} for tool in counts])
    options = ["--circrna_samples", tmp_path / "samples.tsv", "--contrast", "condition,KO,WT;condition,HET,WT"]
    run = pipeline(tmp_path, "--circrna_input", sheet, *options, "--skip_multiqc", fails=True)

    assert run.status.loc["circrna", "status"] == "failed"
    assert run.status.loc["circrna", "reason"].startswith("condition_KO_vs_WT is withheld: the counts allow two")
    results = pd.read_csv(run.out / "circrna" / "results.tsv", sep="\t").query("p_adjusted <= 0.1")
    assert set(results["contrast"]) == {"condition_HET_vs_WT"}
    assert len(results) > 25
