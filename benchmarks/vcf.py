"""Reading a VCF into patterns, against htslib just going through its records (in pysam)."""

import sys

import numpy as np
import pysam
import pysam.bcftools

from benchmarks.timing import command, ratio, readable, seconds
from phyloboot.alignments.alignment import Alignment
from phyloboot.io.text import Previewed, opened
from phyloboot.io.vcf import read_vcf

HEADER = ("File", "Patterns", "phyloboot", "htslib", "Times htslib's", "Peak memory")
N_SAMPLES, N_RECORDS = 200, 10**6
PEAK = """
import re, sys, pysam
from phyloboot.io.text import Previewed
from phyloboot.io.vcf import read_vcf
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
before = peak()
read_vcf(Previewed(open(sys.argv[1], "rb")))
print(peak() - before)
"""


def write_files(n_patterns: int) -> dict[str, str]:
    """Records hold nothing but GT, so that htslib has the least to do."""
    random = np.random.default_rng(1)
    calls = np.frombuffer(b"\t0/0\t0/1\t1/1\t./.", np.uint32).repeat([40, 5, 4, 1])
    kinds = random.integers(len(calls), size=(n_patterns, N_SAMPLES), dtype=np.uint8)
    samples = "\t".join(f"sample{number}" for number in range(N_SAMPLES))
    with open("calls.vcf", "wb") as file:  # noqa: PTH123
        file.write(
            "##fileformat=VCFv4.2\n##contig=<ID=1>\n"
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
            f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{samples}\n".encode()
        )
        for number in range(N_RECORDS):
            genotypes = calls[kinds[number % n_patterns]].tobytes()
            file.write(b"1\t%d\t.\tA\tG\t50\tPASS\t.\tGT%b\n" % (10 * number + 1, genotypes))
    for path, kind in (("calls.vcf.gz", "-Oz"), ("calls.bcf", "-Ob")):
        pysam.bcftools.view(kind, "-o", path, "calls.vcf", catch_stdout=False)
    return {"VCF": "calls.vcf", "bgzipped VCF": "calls.vcf.gz", "BCF": "calls.bcf"}


def read(path: str) -> Alignment:
    with opened(path) as stream:
        return read_vcf(Previewed(stream))


def htslib_pass(path: str) -> None:
    with pysam.VariantFile(path) as records:
        for _ in records:
            pass


def run() -> None:
    pysam.set_verbosity(0)  # it would complain that there is no index
    for n_patterns in (1000, N_RECORDS):
        for name, path in write_files(n_patterns).items():
            ours, theirs = seconds(read, path), seconds(htslib_pass, path)
            memory = int(command(sys.executable, "-c", PEAK, path))
            cells = (
                f"{N_SAMPLES} x {N_RECORDS:,}, {name}",
                f"{n_patterns:,}",
                readable(ours),
                readable(theirs),
                ratio(ours / theirs),
                f"{memory / 1e6:.0f} MB",
            )
            print("|", " | ".join(cells), "|", flush=True)
