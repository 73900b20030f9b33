"""Reading a file and compressing its patterns, against Biopython just reading the FASTA."""

import sys
from pathlib import Path

import numpy as np
from Bio import AlignIO

import phyloboot
from benchmarks.timing import command, row, seconds

PEAK = """
import re, sys, phyloboot
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
phyloboot.read_alignment("small").patterns
before = peak()
phyloboot.read_alignment(sys.argv[1]).patterns
print(peak() - before)
"""


def write_files(n_taxa: int, n_sites: int) -> list[str]:
    random = np.random.default_rng(1)
    letters, states, rows = np.frombuffer(b"ACGT", np.uint8), random.integers(4, size=n_sites), []
    for _ in range(n_taxa):
        states[random.integers(n_sites, size=n_sites // 10)] = random.integers(
            4, size=n_sites // 10
        )
        rows.append(letters[states].tobytes().decode())
    lines = [[row[start : start + 60] for start in range(0, n_sites, 60)] for row in rows]
    header, names = f"{n_taxa} {n_sites}\n", [f"taxon{number:<5}" for number in range(n_taxa)]
    blocks = "\n\n".join(map("\n".join, list(zip(*lines, strict=True))[1:]))
    texts = {
        "FASTA": "".join(
            f">{n}\n" + "\n".join(x) + "\n" for n, x in zip(names, lines, strict=True)
        ),
        "PHYLIP": header + "".join(f"{n}{x}\n" for n, x in zip(names, rows, strict=True)),
        "interleaved": header
        + "".join(f"{n}{x[0]}\n" for n, x in zip(names, lines, strict=True))
        + blocks,
        "NEXUS": f"#NEXUS\nbegin data; dimensions ntax={n_taxa} nchar={n_sites};\n"
        + "format datatype=dna; matrix\n"
        + "".join(f"{n} {x}\n" for n, x in zip(names, rows, strict=True))
        + ";\nend;\n",
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    return list(texts)


def run() -> None:
    Path("small").write_text(">a\nA\n")
    for n_taxa, n_sites in ((4, 10**6), (4, 10**7), (1000, 10**5)):
        names = write_files(n_taxa, n_sites)
        theirs = seconds(AlignIO.read, "FASTA", "fasta")
        for name in names:
            ours = seconds(lambda name=name: phyloboot.read_alignment(name).patterns)
            memory = int(command(sys.executable, "-c", PEAK, name)) / Path(name).stat().st_size
            job = f"{n_taxa} x {n_sites:,}, {name} (memory {memory:.1f}x the file)"
            row(job, ours, theirs, "`AlignIO.read`")
