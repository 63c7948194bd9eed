"""A slip in a decorator changes no result at once, but costs every run its compilation, its threads or their safety."""

import dataclasses
import importlib
import pkgutil

import pytest
from numba.core.dispatcher import Dispatcher


def defined_in(folder):
    package = importlib.import_module(f"techrep.{folder}")
    names = [found.name for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")]
    members = [(name, each) for name in names for each in vars(importlib.import_module(name)).values()]
    return [each for name, each in members if getattr(each, "__module__", None) == name]


def kernels(folder):
    """The folder's compiled functions, except those that are only parts of others."""
    return [
        each
        for each in defined_in(folder)
        if isinstance(each, Dispatcher)
        and each.targetoptions.get("inline") != "always"
        and not each.targetoptions.get("no_cpython_wrapper")
    ]


@pytest.mark.parametrize("folder", ["borders", "glmm", "noise"])
def test_no_kernel_is_compiled_again_in_each_run(folder):
    assert {bool(kernel.stats.cache_path) for kernel in kernels(folder)} == {True}


@pytest.mark.parametrize("folder", ["borders", "glmm", "noise"])
def test_the_kernels_that_threads_share_release_the_interpreter(folder):
    assert {kernel.targetoptions.get("nogil") for kernel in kernels(folder)} == {True}


@pytest.mark.parametrize("folder", ["borders", "glmm", "noise"])
def test_the_records_that_threads_share_cannot_be_changed(folder):
    records = [each for each in defined_in(folder) if isinstance(each, type) and dataclasses.is_dataclass(each)]
    assert {record.__dataclass_params__.frozen for record in records} == {True}
