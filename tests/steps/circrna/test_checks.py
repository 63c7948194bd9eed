"""Circular, linear and host reads pass the same checks, as files and as DataFrames."""

import numpy as np
import pandas as pd
import pytest
from glmm.cases import analyse, generated

from techrep import InputError
from techrep.io.circrna.positions import parse_ids

N = 150
FALLEN = np.arange(N) < 15
RATIO = ["host_log2_fold_change", "ratio_log2_fold_change", "ratio_p_value"]
# Some circRNAs nearly vanish in KO, and no host changes.
SAMPLES, COUNTS = generated(n=N, tools="ab", effect=np.outer(FALLEN, [-3] * 4 + [1] * 4))
RNG = np.random.default_rng(0)
LINEAR = pd.DataFrame(RNG.poisson(RNG.lognormal(6, 0.6, (N, 1)), (N, 8)), COUNTS["a"].index, SAMPLES.index)
GENES = [f"G{at}" for at in range(N)]
FAULTS = {
    "negative": (lambda table: table.assign(s01=-table["s01"]), "negative|is -"),
    "copied sample": (lambda table: table.assign(s03=table["s00"]), "s00.*s03|s03.*s00"),
    "lost sample": (lambda table: table.drop(columns="s03"), "no counts for the samples 's03'"),
    "no reads": (lambda table: table * 0, "no sample has a read|no counts|zero"),
    "CPM": (lambda table: table / table.sum() * 1e6, "normalised"),
    "rounded CPM": (lambda table: (table / table.sum() * 1e6).round(), "normalised"),
    "size factors": (lambda table: table / np.linspace(0.71, 1.37, 8), "normalised"),
    "logarithms": (lambda table: np.log2(table / np.linspace(0.71, 1.37, 8) + 0.5), "normalised"),
    "ratios": (lambda table: (table / (table + 400)).mask(table % 3 == 0, 1).round(3), "normalised"),
}


@pytest.fixture(params=["file", "DataFrame"])
def run(request, tmp_path):
    """Analyse with a table in the given role."""

    def analyse_with(role, table, **options):
        table = table.set_axis(pd.Index(GENES, name="gene_id")) if role == "host_counts" else table
        if request.param == "file":
            table.to_csv(tmp_path / "table.tsv", sep="\t")
            table = tmp_path / "table.tsv"
        counts = COUNTS | {"a": COUNTS["a"].assign(gene=GENES)}
        tables = {"counts": counts | {"b": table}} if role == "counts" else {"counts": counts, role: table}
        return analyse(SAMPLES, **tables, **options)

    return analyse_with


@pytest.mark.parametrize("role", ["counts", "linear", "host_counts"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_refused_in_every_table_and_rounding_is_no_way_out(run, role, fault):
    damage, message = FAULTS[fault]
    for rounding in (False, True):
        with pytest.raises(InputError, match=message) as caught:
            run(role, damage(LINEAR), round=rounding)
        assert "round=" not in str(caught.value)


def test_the_logarithms_of_a_few_rows_are_not_rounded():
    with pytest.raises(InputError, match="normalised"):
        analyse(SAMPLES, COUNTS, linear=np.log1p(LINEAR[:10]), round=True)


def test_thousands_marks_are_not_rounded_away():
    with pytest.raises(InputError, match="thousands marks"):
        analyse(SAMPLES, COUNTS, linear=LINEAR.where(LINEAR < 1000, LINEAR / 1000), round=True)


@pytest.mark.parametrize("role", ["linear", "host_counts"])
def test_estimates_are_rounded(run, role):
    estimates = LINEAR + np.random.default_rng(0).uniform(0, 0.4, LINEAR.shape) * (LINEAR % 3 == 1)
    expected = analyse(SAMPLES, COUNTS, linear=LINEAR).results[RATIO]
    pd.testing.assert_frame_equal(run(role, estimates, round=role == "linear").results[RATIO], expected)


@pytest.mark.parametrize("role", ["linear", "host_counts"])
def test_a_sample_of_zeros_is_unknown(run, role):
    result = run(role, LINEAR.assign(s01=0))
    assert any("'s01' have only zeros" in warning for warning in result.summary["warnings"])
    assert result.results["host_log2_fold_change"].abs().max() < 0.3
    assert result.results["ratio_log2_fold_change"][FALLEN].median() < -4
    assert "with_host" not in set(result.results["host_relation"][FALLEN])


@pytest.mark.parametrize("role", ["linear", "host_counts"])
def test_backsplice_reads_do_not_pass_for_linear_ones(run, role):
    with pytest.raises(InputError, match="same numbers as a tool's backsplice reads"):
        run(role, COUNTS["b"])


@pytest.mark.parametrize("is_found", [COUNTS["b"] > 0, COUNTS["b"] + RNG.integers(-2, 2, (N, 8)) > 0])
def test_zeros_where_a_tool_missed_the_circrna_are_unknown(run, is_found):
    result = run("linear", LINEAR.where(is_found, 0))
    expected = analyse(SAMPLES, COUNTS, linear=LINEAR.where(is_found))
    pd.testing.assert_frame_equal(result.results[RATIO], expected.results[RATIO])
    assert any("zeros seem to stand" in warning for warning in result.summary["warnings"])


def test_the_zeros_of_a_silenced_host_stay_zeros():
    is_silenced = np.outer(FALLEN, SAMPLES["condition"] == "KO")
    counts = {tool: table.mask(is_silenced, 0) for tool, table in COUNTS.items()}
    result = analyse(SAMPLES, counts, linear=LINEAR.mask(is_silenced, 0))
    assert result.results["host_log2_fold_change"][FALLEN].max() < -5
    assert not any("zeros" in warning for warning in result.summary["warnings"])


def test_one_circrna_in_two_rows_of_linear_reads_is_refused(run):
    with pytest.raises(InputError, match="more than one row has the id"):
        run("linear", pd.concat([LINEAR, LINEAR[:1] + 5]))


def test_no_second_table_of_host_counts_is_ignored(tmp_path):
    LINEAR.to_csv(tmp_path / "genes.csv")
    for tables in ([LINEAR[:70], LINEAR[70:]], [tmp_path / "genes.csv", LINEAR]):
        with pytest.raises(InputError, match="one DataFrame, or files"):
            analyse(SAMPLES, COUNTS, host_counts=tables)


def test_a_dataframe_may_have_the_columns_that_a_file_may():
    places = parse_ids(LINEAR.index).assign(gene=GENES)
    a, b, linear = (places.join(table.reset_index(drop=True)) for table in (*COUNTS.values(), LINEAR))
    result = analyse(SAMPLES, {"a": a, "b": b}, linear=linear).results
    pd.testing.assert_frame_equal(result[RATIO], analyse(SAMPLES, COUNTS, linear=LINEAR).results[RATIO])
    assert result["gene"].tolist() == GENES


def test_the_ids_of_linear_reads_need_not_come_first(tmp_path):
    table = LINEAR.reset_index().iloc[:, ::-1]
    table.to_csv(tmp_path / "linear.csv", index=False)
    expected = analyse(SAMPLES, COUNTS, linear=LINEAR).results
    for given in (table, tmp_path / "linear.csv"):
        pd.testing.assert_frame_equal(analyse(SAMPLES, COUNTS, linear=given).results, expected)


def test_ciri3s_linear_reads_are_read_from_beside_its_counts(tmp_path):
    paths = {kind: tmp_path / f"result.txt.{kind}_Matrix" for kind in ("BSJ", "FSJ")}
    for path, table in zip(paths.values(), (COUNTS["a"], LINEAR[::-1]), strict=True):
        table.add_suffix(".sam").set_axis(table.index.str.replace("-", "|")).to_csv(path, sep="\t")
    result = analyse(SAMPLES, COUNTS | {"a": paths["BSJ"]}).results
    pd.testing.assert_frame_equal(result[RATIO], analyse(SAMPLES, COUNTS, linear=LINEAR).results[RATIO])
    with pytest.raises(InputError, match="FSJ_Matrix holds linear reads"):
        analyse(SAMPLES, COUNTS | {"a": paths["FSJ"]})
    with pytest.raises(InputError, match="BSJ_Matrix holds backsplice reads"):
        analyse(SAMPLES, {"b": COUNTS["b"]}, linear=paths["BSJ"])


@pytest.mark.parametrize(
    ("columns", "chosen"),
    [
        ({"Total": 6e7, "Mapped": 5e7}, "Mapped"),
        ({"Total": 6e7, "Mapped": 93.5}, "Total"),
        ({"total": 12, "mapped reads %": 93.5}, None),
    ],
)
def test_the_depth_is_found_under_prep_ciriquants_names(columns, chosen):
    overall = analyse(SAMPLES.assign(**columns), COUNTS).summary["contrasts"]["condition_KO_vs_WT"]["overall"]
    assert (overall and overall["relative_to"]) == chosen
