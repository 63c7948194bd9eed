"""A file that the user names as an output replaces only what techrep wrote."""

from pathlib import Path

import pytest

import techrep
from techrep.io.output_file import OutputFile

# A command, its output, and what makes it another run.
COMMANDS = [
    ("fit counts.tsv", "mine.tsv", "--noise genes"),
    ("cluster counts.tsv --model m --method kmeans --k 2 --replicates 1", "mine.tsv", "--skip-original"),
    ("markers counts.tsv --model m --cells cells.tsv --labels type --replicates 2 --threads 1", "mine.tsv", "--seed 1"),
    ("convert counts.tsv", "mine.tsv", None),
    ("convert counts.tsv", "mine.h5ad", None),
    ("convert cells.tsv --table", "mine.tsv", None),
]


def publish(path, text, overwrite=False):
    with OutputFile(path, overwrite).publish() as scratch:
        scratch.write_text(text)


@pytest.mark.parametrize(("line", "out", "change"), COMMANDS)
def test_commands_replace_their_own_file_and_never_the_users(command, line, out, change):
    command("fit counts.tsv --out m")
    Path(out).write_text(mine := "gene\tlog2_fold_change\tmy notes\n")
    assert "techrep did not write it" in command(f"{line} --out {out} --overwrite", fails=True)
    assert Path(out).read_text() == mine
    Path(out).unlink()
    command(f"{line} --out {out}")
    command(f"{line} --out {out}")
    first = Path(out).read_bytes()
    if change is None:
        source = Path(line.split()[1])
        source.write_text("".join(source.read_text().splitlines(keepends=True)[:-1]))
    assert "--overwrite" in command(f"{line} --out {out} {change or ''}", fails=True)
    command(f"{line} --out {out} {change or ''} --overwrite")
    assert Path(out).read_bytes() != first


def test_an_edited_table_is_the_users(tmp_path):
    publish(path := tmp_path / "a.tsv", "one")
    path.write_text("one, with notes")
    with pytest.raises(techrep.InputError, match="changed since"):
        publish(path, "two", overwrite=True)
    assert path.read_text() == "one, with notes"


def test_an_empty_file_has_nothing_to_lose(tmp_path):
    (path := tmp_path / "a.tsv").touch()
    publish(path, "one")
    assert path.read_text() == "one"


def test_the_users_matrix_market_folder_is_kept(command):
    Path("mine").mkdir()
    Path("mine/matrix.mtx.gz").write_text("mine")
    command("convert counts.tsv --out mine --overwrite", fails=True)
    assert Path("mine/matrix.mtx.gz").read_text() == "mine"


@pytest.mark.parametrize("name", ["a.model", "a.html", "a.svg", "a.pdf"])
def test_python_replaces_its_own_file_and_never_the_users(three_types, tmp_path, name):
    path = tmp_path / name

    def save(adata, **options):
        if name == "a.model":
            return techrep.save_model(techrep.fit(adata, noise="genes"), path, **options)
        result = techrep.check(adata, labels="type", threads=1)
        if name == "a.html":
            return techrep.plot.report(result, path, **options)
        return techrep.plot.save(result, "borders", path, **options)

    path.write_text("mine")
    with pytest.raises(techrep.InputError, match="techrep did not write it"):
        save(three_types, overwrite=True)
    assert path.read_text() == "mine"
    path.unlink()
    save(three_types[:100].copy())
    first = path.read_bytes()
    save(three_types, overwrite=True)
    assert path.read_bytes() != first
