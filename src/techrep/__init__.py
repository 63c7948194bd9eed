"""Which RNA-seq results survive technical noise."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from techrep.errors import InputError, TechrepError
from techrep.runtime.caches import use_writable_cache

if TYPE_CHECKING:
    from techrep import plot
    from techrep.api.circrna import glmm_de
    from techrep.api.clusters import check, fit, markers, robustness, simulate
    from techrep.io.cells.counts import read_counts
    from techrep.io.cells.model import load_model, save_model
    from techrep.io.cells.spikes import ercc_amounts

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "TechrepError",
    "check",
    "ercc_amounts",
    "fit",
    "glmm_de",
    "load_model",
    "markers",
    "plot",
    "read_counts",
    "robustness",
    "save_model",
    "simulate",
]

# Loaded on first use, so that the command line starts without the numerical libraries.
_HOMES = {
    "check": "api.clusters",
    "ercc_amounts": "io.cells.spikes",
    "fit": "api.clusters",
    "glmm_de": "api.circrna",
    "load_model": "io.cells.model",
    "markers": "api.clusters",
    "read_counts": "io.cells.counts",
    "robustness": "api.clusters",
    "save_model": "io.cells.model",
    "simulate": "api.clusters",
}

use_writable_cache()


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("techrep.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'techrep' has no attribute {name!r}")
    return getattr(import_module(f"techrep.{_HOMES[name]}"), name)
