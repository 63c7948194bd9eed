"""Hold results to those of the last change, so that no number moves unnoticed.

Other tests say what is right. After a change that is meant to move results, run the trials, then `pytest --record`
on the files named test_recorded.py, and tell users in the changelog.
"""

import dataclasses
import json
import zlib
from collections.abc import Mapping
from numbers import Real

import numpy as np
import pandas as pd
from scipy.sparse import issparse


def with_fixed_signs(matrix, eigh=np.linalg.eigh):
    """An eigenvector's sign follows the processor's rounding, and random draws along it would follow the sign."""
    values, vectors = eigh(matrix)
    leaning = np.cos(np.arange(len(matrix), dtype=np.float32)) @ vectors
    return values, vectors * np.copysign(1, leaning)[..., None, :]


def digests(value, name=""):
    """For each column, array and number within: a weighted mean and the SD. Labels get a checksum, prose nothing."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, list | tuple) and not all(isinstance(item, Real) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping | pd.DataFrame):
        for key, part in value.items():
            yield from digests(part, f"{name}.{key}".lstrip("."))
    elif issparse(value):
        yield from digests({"by_cell": value.sum(axis=1), "by_gene": value.power(0.5).sum(axis=0)}, name)
    elif value is not None and not isinstance(value, str) and np.size(value):
        yield name, _digest(np.ravel(np.asarray(value)), is_p_value="p_value" in name or "p_adjusted" in name)


def _digest(values, is_p_value):
    if pd.api.types.infer_dtype(values) in ("string", "empty", "mixed"):
        return f"{zlib.crc32(repr(['' if pd.isna(text) else str(text) for text in values]).encode()):x}"
    numbers = pd.to_numeric(pd.Series(values)).to_numpy(float, na_value=np.nan)
    numbers = np.nan_to_num(np.log(numbers + 1e-30) if is_p_value else numbers, nan=-1, posinf=99, neginf=-99)
    # The weights make the mean depend on the order too.
    mean = np.average(numbers, weights=1.5 + np.cos(np.arange(len(numbers))))
    return [float(f"{number:.7g}") for number in (mean, numbers.std())]


def differences(found, recorded, tolerance):
    """`tolerance` is a share of a column's SD, or of a tenth of its mean. It allows for other processors' sums."""

    def agree(new, old):
        if not isinstance(new, list) or not isinstance(old, list):
            return new == old
        return np.allclose(new, old, rtol=1e-6, atol=tolerance * max(old[1], abs(old[0]) / 10, 1e-3))

    pairs = {name: (found.get(name), recorded.get(name)) for name in found | recorded}
    return [f"{name}: {new}, not {old}" for name, (new, old) in pairs.items() if not agree(new, old)]


def compare(results, file, tolerance, record):
    found = dict(digests(results))
    if record:
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(found).replace('], "', '],\n"').replace('", "', '",\n"') + "\n")
    return differences(found, json.loads(file.read_text()), tolerance)
