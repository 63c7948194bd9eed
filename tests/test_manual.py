"""The README and the tutorials run as written, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

PROJECT = Path(__file__).parents[1]
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/**/*.md"))]
# scanpy imports pynndescent, which compiles 45 kernels that a small data set never calls.
SKIP_COMPILING = """
import numba
numba.config.DISABLE_JIT = True
import pynndescent
numba.config.DISABLE_JIT = False
"""


def blocks(page, languages):
    return re.findall(rf"```({languages})\n(.*?)```", page.read_text(), flags=re.DOTALL)


def run_page(page, folder):
    """Run the page's sh and python blocks in order, in one shell. What its text blocks show must be printed."""
    script = [
        code if language == "sh" else f"python - <<'PYTHON'\n{code}PYTHON"
        for language, code in blocks(page, "sh|python")
    ]
    output = subprocess.check_output(["sh", "-ec", "\n".join(script)], cwd=folder, env=ENVIRONMENT, text=True)
    for _, shown in blocks(page, "text"):
        assert shown in output
    return output


@pytest.mark.parametrize("name", ["check.md", "circrna.md", "clusters.md", "markers.md", "python.md"])
def test_a_tutorial_prints_what_it_shows(tmp_path, name):
    assert blocks(PROJECT / "docs" / name, "text")
    run_page(PROJECT / "docs" / name, tmp_path)


def test_the_notebook_ends_with_the_four_types(tmp_path):
    notebook = nbformat.read(PROJECT / "docs" / "notebook.ipynb", as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(SKIP_COMPILING))
    # Sockets in a folder, so that the kernel opens no port.
    kernel = AsyncKernelManager(transport="ipc", ip=str(tmp_path / "kernel"))
    NotebookClient(notebook, km=kernel, resources={"metadata": {"path": tmp_path}}).execute(
        env=ENVIRONMENT, cleanup_kc=True
    )
    shown = [output["data"] for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
    assert "not distinct from" in shown[0]["text/html"]
    assert sum("image/png" in data for data in shown) == 3
    assert shown[-1]["text/plain"] == "4"


@pytest.mark.tools
def test_the_seurat_recipe(three_types, files, require):
    has_seurat = shutil.which("Rscript") and not subprocess.run(["Rscript", "-e", "library(SeuratObject)"]).returncode
    require(has_seurat, "R with SeuratObject")
    before = """
        counts <- as.matrix(read.delim("counts.tsv", row.names = 1, check.names = FALSE))
        cells <- SeuratObject::CreateSeuratObject(counts)
        type <- as.integer(factor(read.delim("cells.tsv")$type))
        cells$seurat_clusters <- factor(ifelse(type == 1, seq_along(type) %% 2, type))
        map <- matrix(rnorm(2 * ncol(counts)), ncol = 2, dimnames = list(colnames(counts), c("UMAP_1", "UMAP_2")))
        cells[["umap"]] <- SeuratObject::CreateDimReducObject(map, key = "UMAP_", assay = "RNA")
    """
    [(_, recipe)] = blocks(PROJECT / "docs" / "seurat.md", "r")
    (files / "recipe.R").write_text(f'{before}\n{recipe}\nwriteLines(as.character(Idents(cells)), "idents.txt")')
    subprocess.run(["Rscript", "recipe.R"], cwd=files, env=ENVIRONMENT, check=True)
    expected = three_types.obs["type"].map({"type_1": "0+1", "type_2": "2", "type_3": "3"})
    assert (files / "idents.txt").read_text().split() == expected.tolist()
    assert "on your own map (UMAP)" in (files / "checked" / "report.html").read_text()


def test_the_readme(tmp_path):
    output = run_page(PROJECT / "README.md", tmp_path)
    demo, _ = output.split("Open demo/clusters/report.html and demo/circrna/report.html.")
    assert "tested circRNAs" in demo
    folders = {str(path.parent.relative_to(tmp_path)) for path in tmp_path.rglob("report.html")}
    assert folders == {"demo/clusters", "demo/circrna", "checked", "clusters", "circrna"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), flags=re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
