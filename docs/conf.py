"""Sphinx's settings for the manual's site, which `make docs` builds.

The pages are plain Markdown. What only the site needs, its navigation and its API reference, is added here.
"""

import inspect
import re
from pathlib import Path

from pygments.lexers import GroovyLexer, TextLexer

import techrep

project = html_title = "techrep"
release = techrep.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["**/.ipynb_checkpoints", ".ipynb_checkpoints"]
html_theme = "furo"
html_show_copyright = False
default_role = "literal"
smartquotes = False  # they would turn the two hyphens of a flag into a dash
myst_heading_anchors = 4
nb_execution_mode = "off"  # the tests run the notebook
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autodoc_member_order = "bysource"
# A function's result is described in prose, with no type in front.
napoleon_custom_sections = ["Returns"]

RESULTS = ["techrep.steps.clusters.result.Check", "techrep.steps.clusters.result.Robustness"]
RESULTS += ["techrep.steps.circrna.result.GlmmResult"]


def navigation(index, pages):
    """A menu for each section of index.md, with the pages that it links to. Any other page comes last."""
    menus, left = {}, set(pages) - {"index"}
    for title, text in re.findall(r"^## (.+)\n((?s:.*?))(?=^## |\Z)", index, flags=re.MULTILINE):
        linked = dict.fromkeys(re.findall(r"\]\(([\w/-]+)\.(?:md|ipynb)\)", text))
        menus[title] = [page for page in linked if page in left]
        left -= set(linked)
    menus["More"] = sorted(left)
    return "".join(
        f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n" + "\n".join(listed) + "\n```\n"
        for title, listed in menus.items()
        if listed
    )


def reference():
    def entries(module, is_wanted):
        return [f"{module.__name__}.{name}" for name in module.__all__ if is_wanted(getattr(module, name))]

    sections = {
        "Functions": [f".. autofunction:: {name}" for name in entries(techrep, inspect.isfunction)],
        "Figures": [f".. autofunction:: {name}" for name in entries(techrep.plot, inspect.isfunction)],
        "Results": [f".. autoclass:: {name}()\n   :members:\n   :undoc-members:" for name in RESULTS],
        "Errors": [f".. autoexception:: {name}" for name in entries(techrep, inspect.isclass)],
    }
    return "".join(
        f"\n## {title}\n\n```{{eval-rst}}\n" + "\n\n".join(lines) + "\n```\n" for title, lines in sections.items()
    )


def without_outside_links(text, folder):
    """The site has only docs/, so a link to another file of the project becomes its name."""
    docs = Path(__file__).resolve().parent

    def replaced(link):
        target = (docs / folder / link[2]).resolve()
        is_outside = target.exists() and not target.is_relative_to(docs)
        return f"{link[1]} (`{target.relative_to(docs.parent)}` in the source)" if is_outside else link[0]

    return re.sub(r"\[([^]]+)\]\((\.\./[^)#]*)[^)]*\)", replaced, text)


def complete_page(app, page, source):
    source[0] = without_outside_links(source[0], Path(page).parent)
    if page == "index":
        source[0] += navigation(source[0], app.env.found_docs)
    elif page == "reference":
        source[0] += reference()


def setup(app):
    app.add_lexer("csv", TextLexer)
    app.add_lexer("nextflow", GroovyLexer)
    app.connect("source-read", complete_page)
