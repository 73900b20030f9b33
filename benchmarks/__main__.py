"""python -m benchmarks [NAME ...]: print each timing as a Markdown table row."""

import contextlib
import os
import sys
import tempfile
from importlib import import_module

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from phyloboot import _core

SUITES = ("quartet", "commands", "search", "models", "stand_ins", "scaling", "reading", "vcf")

print(f"Instruction set: {_core.instruction_set}")
for name in sys.argv[1:] or SUITES:
    suite = import_module(f"benchmarks.{name}")
    header = getattr(suite, "HEADER", ("Job", "phyloboot", "Peer", "Ratio"))
    print(f"\n{suite.__doc__}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        suite.run()
