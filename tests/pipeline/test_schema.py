"""The pipeline's schemas say of each option what its declaration in Python says."""

import json
import math
from dataclasses import MISSING
from pathlib import Path

import pytest
from pipeline.launch import PROJECT

import techrep.cli.main  # noqa: F401 (it imports every group of options)
from techrep.runtime.options import Options, declared

# The folder's fixture asks for Nextflow.
pytestmark = pytest.mark.tools


def schema(name):
    return json.loads((PROJECT / name).read_text())


def groups_under(group):
    return [found for child in group.__subclasses__() for found in (child, *groups_under(child))]


PARAMETERS = {
    name: about
    for group in schema("nextflow_schema.json")["$defs"].values()
    for name, about in group["properties"].items()
}
DECLARED = {one.name: one for group in groups_under(Options) if not group.prefix for one in declared(group)}
RENAMED = {"contrast": "contrasts", "circrna_gtf": "gtf", "replicate_format": "format"}
# `gtf` is the annotation for reads here. The others are the pipeline's own, whatever Python has under those names.
OWN = {"outdir", "overwrite", "gtf", "counts"}
OFFERED = [name for name in PARAMETERS if name not in OWN and RENAMED.get(name, name) in DECLARED]
TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", Path: "string"}


def test_every_parameter_of_an_analysis_is_a_declared_option():
    groups = schema("nextflow_schema.json")["$defs"]
    names = {name for group in ("count", "noise", "cluster") for name in groups[f"{group}_options"]["properties"]}
    about_tasks = {"chunk_size", "command_container", "command_files", "save_replicates", "replicate_format"}
    assert {name for name in names - about_tasks if not name.startswith("extra_")} <= set(OFFERED)
    assert {"design", "contrast", "variant"} <= set(OFFERED)


@pytest.mark.parametrize("name", OFFERED)
def test_a_parameter_agrees_with_its_declaration(name):
    about, option = PARAMETERS[name], DECLARED[RENAMED.get(name, name)]
    if option.default not in (None, MISSING) and "default" in about:
        assert about["default"] == option.default
    assert [str(choice) for choice in about.get("enum", [])] == list(option.choices)
    if option.choices or option.parse:
        return
    assert about["type"] == TYPES[option.kind]
    assert about.get("exists", False) == (option.kind is Path)
    if option.kind in (int, float):
        assert (about["minimum"], about.get("maximum", math.inf)) == (option.low, option.high)


@pytest.mark.parametrize(
    ("sheet", "renamed"),
    [
        ("input", {"batch_column": "batch"}),
        ("circrna", {"sample_table": "circrna_samples", "gtf": "circrna_gtf"}),
    ],
)
def test_a_column_takes_what_its_parameter_takes(sheet, renamed):
    rules = ("type", "enum", "pattern", "exists")
    for name, column in schema(f"assets/schema_{sheet}.json")["items"]["properties"].items():
        if parameter := PARAMETERS.get(renamed.get(name, name)):
            assert [column.get(rule) for rule in rules] == [parameter.get(rule) for rule in rules], name


def test_every_chemistry_has_a_preset():
    assert PARAMETERS["chemistry"]["enum"] == list(schema("assets/chemistries.json"))
