"""A slip in a kernel's decorator changes no result, but costs every run its compilation or its threads."""

import importlib
import pkgutil

import pytest
from numba.core.dispatcher import Dispatcher


def kernels(folder):
    """The folder's compiled functions, except those that are only parts of others."""
    package = importlib.import_module(f"techrep.{folder}")
    names = [found.name for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")]
    return [
        each
        for name in names
        for each in vars(importlib.import_module(name)).values()
        if isinstance(each, Dispatcher)
        and each.__module__ == name
        and each.targetoptions.get("inline") != "always"
        and not each.targetoptions.get("no_cpython_wrapper")
    ]


@pytest.mark.parametrize("folder", ["borders", "glmm", "noise"])
def test_no_kernel_is_compiled_again_in_each_run(folder):
    assert {bool(kernel.stats.cache_path) for kernel in kernels(folder)} == {True}


@pytest.mark.parametrize("folder", ["borders", "glmm"])
def test_the_kernels_that_threads_share_release_the_interpreter(folder):
    assert {kernel.targetoptions.get("nogil") for kernel in kernels(folder)} == {True}
