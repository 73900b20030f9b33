"""python -m benchmarks [NAME ...]: print each timing as a Markdown table row."""

import contextlib
import os
import sys
import tempfile
from importlib import import_module

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from phyloboot import _core

SUITES = (
    "quartet",
    "scaling",
    "reading",
    "simulation",
    "comparison",
    "search",
    "stand_ins",
    "genomes",
)

print(f"Instruction set: {_core.instruction_set}")
for name in sys.argv[1:] or SUITES:
    suite = import_module(f"benchmarks.{name}")
    print(f"\n{suite.__doc__}\n\n| Job | phyloboot | Peer | Ratio |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        suite.run()
