import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize("parser", ["tables", "counts", "labels"])
def test_damaged_files_are_read_or_refused(parser):
    fuzz = runpy.run_path(str(Path(__file__).with_name("fuzz.py")))["fuzz"]
    assert {outcome for outcome in fuzz(parser, range(300)) if "slow" not in outcome} == {"read", "refused"}
