import json
import os
import subprocess
import sys

import pytest
from conftest import PRIMATES, ROOT, run

from phyloboot import _core


def forcing(name):
    return os.environ | {"PHYLOBOOT_INSTRUCTION_SET": name}


@pytest.mark.parametrize("name", sorted(set(_core.INSTRUCTION_SETS) - {_core.instruction_set}))
def test_every_other_engine_agrees_with_the_twin(name):
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-x",
        "tests/test_kernels.py",
        "tests/test_parts.py",
        "tests/test_model_records.py",
    ]
    done = subprocess.run(tests, cwd=ROOT, env=forcing(name), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("name", _core.INSTRUCTION_SETS)
def test_the_forced_engine_is_used_and_recorded(name):
    result = json.loads(run("infer", PRIMATES, "-b", 0, "--json", env=forcing(name)).stdout)
    assert result["provenance"]["instruction_set"] == name
    assert result["log_likelihood"] == pytest.approx(-2621.045752, abs=1e-5)


def test_an_unknown_engine_is_refused():
    assert "baseline" in run("infer", PRIMATES, env=forcing("mmx"), status=2).stderr
