"""Every public function documents each parameter, what it returns, and an example that runs."""

import doctest
import inspect
import re
import shutil

import matplotlib
import pandas as pd
import pytest

import techrep
from techrep.steps.demo_circrna import write_demo_inputs

matplotlib.use("agg")
FUNCTIONS = [
    found
    for module in (techrep, techrep.plot)
    for name in module.__all__
    if inspect.isfunction(found := getattr(module, name))
]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_a_function_is_documented_whole(function, three_types, files, monkeypatch):
    text, signature = inspect.getdoc(function), inspect.signature(function)
    described = re.findall(r"^(\w+)\n    \S", re.split(r"\n(?:Returns|Examples)\n", text)[0], flags=re.MULTILINE)
    assert sorted(described) == sorted(signature.parameters)
    assert ("\nReturns\n" in text) == (signature.return_annotation is not None)

    example = "".join(line.source for line in doctest.DocTestParser().get_examples(text))
    assert f".{function.__name__}(" in example
    monkeypatch.chdir(files)
    # Worker processes would cost more than these examples do.
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    three_types.obs["leiden"] = pd.Categorical(three_types.obs["type"]).rename_categories(["0", "1", "2"])
    techrep.save_model(techrep.fit(three_types), "noise.model")
    if function is techrep.glmm_de:
        write_demo_inputs(files / "demo")
        shutil.copytree(files / "demo", files, dirs_exist_ok=True)
    exec(example, {"techrep": techrep, "adata": three_types, "result": techrep.check(three_types, labels="leiden")})
