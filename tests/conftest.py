import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import phyloboot

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
PRIMATES = ROOT / "data" / "primates.fasta"
COMMAND = [sys.executable, "-m", "phyloboot"]


@pytest.fixture(scope="session")
def primates():
    return phyloboot.read_alignment(PRIMATES)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(*words, status=0, **options):
    """Run the real command."""
    done = subprocess.run(
        [*COMMAND, *map(str, words)], capture_output=True, encoding="utf-8", **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def peer(program, *words, **options):
    """Run another program. Without it a test skips, except in CI."""
    if not shutil.which(program):
        assert not os.environ.get("CI"), f"{program} is not installed"
        pytest.skip(f"{program} is not installed")
    options["env"] = os.environ | {"LD_PRELOAD": ""}  # the sanitizers are for our code only
    return subprocess.run(
        [program, *map(str, words)], capture_output=True, text=True, check=True, **options
    ).stdout


def write_fasta(path, sequences):
    Path(path).write_text("".join(f">{n}\n{s}\n" for n, s in sequences.items()), encoding="utf-8")
    return path


def write_phylip(path, sequences):
    rows = "".join(f"{name:10}  {sequence}\n" for name, sequence in sequences.items())
    Path(path).write_text(f"{len(sequences)} {len(next(iter(sequences.values())))}\n{rows}")
    return path


def from_classes(classes, counts):
    """Sequences a, b, ... with this many columns of each class, spelt like xxyz."""
    columns = [name.translate(str.maketrans("xyzw", "ACGT")) for name in classes]
    return {
        "abcd"[row]: "".join(c[row] * n for c, n in zip(columns, counts, strict=True))
        for row in range(len(classes[0]))
    }


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def kill_after_a_checkpoint(*words):
    checkpoint = Path(words[words.index("-o") + 1], ".phyloboot-unfinished", "checkpoint.json")
    with subprocess.Popen([*COMMAND, *map(str, words)], stdout=subprocess.DEVNULL) as job:
        while not checkpoint.exists():
            assert job.poll() is None
            time.sleep(0.01)
        time.sleep(0.1)
        job.kill()
