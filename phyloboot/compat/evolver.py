"""The stand-in for option 5 of PAML's evolver."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from phyloboot.alignments.alignment import to_letters
from phyloboot.api.generate import simulate
from phyloboot.arrays import Array
from phyloboot.compat.control import FAMILIES
from phyloboot.compat.layout import fixed_file, labelled_rows, padded
from phyloboot.compat.paml_trees import branch_list, node_numbers, parse_tree, write_tree
from phyloboot.errors import InputError
from phyloboot.io.overlap import protect_inputs
from phyloboot.io.text import naming, read_text
from phyloboot.simulation.datasets import Simulations
from phyloboot.trees.topology import checked_length
from phyloboot.trees.tree import Tree

NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
N_RATES = {"TN93": 2, "GTR": 5}
SEQUENCES, PATTERN_COUNTS, NEXUS = range(3)  # the output formats, as the control file numbers them


class Items:
    """Values go by position, and the rest of the line after each group is a comment."""

    def __init__(self, text: str) -> None:
        self.rest = text

    def take(self, pattern: str, what: str) -> tuple[str, ...]:
        if not (match := re.match(pattern + r"[^\n]*", self.rest)):
            found = self.rest.strip().partition("\n")[0][:40]
            raise InputError(f"Expected {what}, and found {found!r}.")
        self.rest = self.rest[match.end() :]
        return match.groups()

    def numbers(self, count: int, what: str) -> list[float]:
        return list(map(float, self.take(r"(?![\d.])".join([NUMBER] * count), what)))


def _read_tree(items: Items, n_taxa: int) -> tuple[Tree, list[str]]:
    """The tree, and the order of the rows."""
    (total,) = items.numbers(1, "the tree length")
    tree = parse_tree(items.take(r"\s*(\([^;]*;)", "a tree (random trees are not supported)")[0])
    if len(tree.taxa) != n_taxa:
        raise InputError(f"It declares {n_taxa} sequences, and the tree has {len(tree.taxa)}.")
    lengths, taxa = np.array(list(map(checked_length, tree.lengths[1:]))), list(tree.taxa)
    if total > 0 and lengths.any():
        tree = replace(tree, lengths=(None, *(lengths * total / lengths.sum()).tolist()))
    if all(name.isdecimal() for name in taxa):
        taxa = [f"S{name}" for name in sorted(taxa, key=int)]
        tree = replace(tree, labels=tuple(label and f"S{label}" for label in tree.labels))
    return tree, taxa


def _read_model(items: Items) -> str:
    (number,) = items.numbers(1, "the model")
    if number not in (0, 1, 2, 3, 4, 6, 7):
        raise InputError(f"model = {number:g} is not supported. It takes 0 to 4, 6 and 7.")
    family = FAMILIES[int(number)]
    rates = items.numbers(N_RATES.get(family, 1), f"the rates of {family}")
    if family in ("JC", "F81") and rates != [1]:
        raise InputError(f"Under {family} the rate parameter must be 1, not {rates[0]:g}.")
    if family == "GTR":  # from TC, TA, TG, CA, CG with AG = 1
        ct, at, gt, ac, cg = rates
        rates = [rate / max(gt, 1e-12) for rate in (ac, 1, at, cg, ct)]
    rates = rates[::-1] if family == "TN93" else rates
    text = family if family in ("JC", "F81") else f"{family}{{{','.join(map(repr, rates))}}}"
    alpha, count = items.numbers(2, "alpha and the number of categories")
    if alpha < 0:
        raise InputError(f"alpha must be 0 or more, not {alpha:g}.")
    if family not in ("JC", "K2P"):
        t, c, a, g = items.numbers(4, "the frequencies of T, C, A and G")
        if abs(t + c + a + g - 1) > 5e-5:
            raise InputError(f"The base frequencies add up to {t + c + a + g:g}, not to 1.")
        text += f"+F{{{a},{c},{g},{t}}}"
    if alpha:
        text += f"+G{int(count) if count > 1 else 'C'}{{{alpha}}}"
    return text


@dataclass(frozen=True)
class Output:
    series: Simulations
    taxa: list[str]
    form: int
    paup_block: bytes

    def texts(self, chunk: int) -> Iterator[tuple[str, list[bytes | memoryview]]]:
        """The pieces that a chunk adds to each file."""
        series, n_taxa = self.series, len(self.taxa)
        if self.form == PATTERN_COUNTS:
            yield "data", list(self._patterns(chunk))
            return
        rows, rates = series.evolved(chunk, series.evolver.letters)
        order = [series.evolver.tree.taxa.index(name) for name in self.taxa]
        tips = rows[:, :n_taxa] if order == sorted(order) else rows[:, order]
        tips = labelled_rows(padded(self.taxa, 10, 2, 6 if self.form == NEXUS else 0), tips)
        names = [f"node{number}" for number in range(n_taxa + 1, rows.shape[1] + 1)]
        inner = labelled_rows(padded(names, 30, 2), rows[:, n_taxa:])
        start, end = f"\n\n{n_taxa} {series.n_sites} \n\n", b"\n\n"
        if self.form == NEXUS:
            start = (
                f"\n\n[Replicate # %d]\n\nbegin data;\n"
                f"   dimensions ntax={n_taxa} nchar={series.n_sites};\n"
                "   format datatype=dna missing=? gap=-;\n   matrix\n"
            )
            end = b"   ;\nend;\n" + self.paup_block + b"\n"
        rate_lines = _rate_lines(rates) if series.site_rates else []
        for place, number in enumerate(series.numbers_in(chunk)):
            title = f"\n[replicate {number}]\n"
            head = start % number if self.form == NEXUS else start
            yield "data", [head.encode(), tips[place].data, end]
            yield (
                "ancestral.txt",
                [f"{title}{len(names):6}{series.n_sites:7}\n".encode(), inner[place].data],
            )
            if series.site_rates:
                yield "siterates.txt", [title.encode(), rate_lines[place]]

    def _patterns(self, chunk: int) -> Iterator[bytes]:
        for data in self.series.values(chunk):
            patterns = data.patterns
            states = patterns.states[[patterns.taxa.index(name) for name in self.taxa]]
            yield f"\n\n{len(self.taxa)} {states.shape[1]}  P\n\n".encode()
            yield labelled_rows(padded(self.taxa, 10, 2), to_letters(states)).tobytes()
            count = len(patterns.weights)
            template = (" %4d" * 15 + "\n") * (count // 15) + " %4d" * (count % 15)
            yield f"\n{template % tuple(patterns.weights.tolist())}\n\n".encode()


def _rate_lines(rates: Array) -> list[bytes]:
    """For each row: `%7.4f `, ten to a line, with the digits looked up for all at once."""
    n_rows, n_sites = rates.shape
    if rates.max() > 99:
        template = ("%7.4f " * 10 + "\n") * (n_sites // 10) + "%7.4f " * (n_sites % 10) + "\n"
        return [(template % tuple(row)).encode() for row in rates.tolist()]
    scaled = (rates * 1e4 + 0.5).astype(np.intp)
    whole = scaled // 10_000
    cells = np.zeros((n_rows, -(-n_sites // 10) * 10), "<u8")
    cells[:, :n_sites] = _WHOLES.take(whole) | _DECIMALS.take(scaled - 10_000 * whole)
    lines = np.full((cells.size // 10, 81), ord("\n"), np.uint8)
    lines[:, :80] = cells.view(np.uint8).reshape(-1, 80)
    texts = lines.reshape(n_rows, -1)[:, : lines.size // n_rows - 8 * (cells.shape[1] - n_sites)]
    texts[:, -1] = ord("\n")
    return list(map(np.ndarray.tobytes, texts))


_WHOLES = np.array([b"%2d." % number for number in range(100)], "S8").view("<u8")
_DECIMALS = np.array([b"\0\0\0%04d " % number for number in range(10_000)], "S8").view("<u8")


def _optional(name: str) -> bytes:
    return Path(name).read_bytes() if Path(name).is_file() else b""


def run_evolver(path: str) -> Simulations:
    if Path("RootSeq.txt").exists():
        raise InputError("A root sequence from RootSeq.txt is not supported. Remove that file.")
    with naming(path):
        items = Items(read_text(path).decode())
        (form,), (seed,) = items.numbers(1, "the output format"), items.numbers(1, "the seed")
        if form not in (SEQUENCES, PATTERN_COUNTS, NEXUS):
            raise InputError(f"Output format {form:g} is not supported. It takes 0, 1 and 2.")
        n_taxa, n_sites, count = map(int, items.numbers(3, "taxa, sites and replicates"))
        (tree, taxa), model = _read_tree(items, n_taxa), _read_model(items)
        gamma = "+G" in model
        seed = int(seed) if seed > 0 else int.from_bytes(os.urandom(4)) >> 1 | 1
        series = simulate(
            tree,
            model=model,
            sites=n_sites,
            datasets=count,
            ancestral=form != PATTERN_COUNTS,
            site_rates=gamma,
            seed=seed,
        )
    output, numbers = (
        Output(series, taxa, int(form), _optional("paupblock")),
        node_numbers(tree, taxa),
    )
    by_number = write_tree(tree, lambda node: "" if tree.children[node] else str(numbers[node]))
    starts = {
        "data": _optional("paupstart") if form == NEXUS else b"",
        "evolver.out": b"",
        "SeedUsed": f"{seed}\n".encode(),
        "ancestral.txt": "Ancestral sequences generated during simulation (by phyloboot)\n"
        f"{by_number}\n{branch_list(tree, numbers)}".encode(),
    } | ({"siterates.txt": b"\nRates for sites\n"} if gamma else {})
    data_name = "mc.nex" if form == NEXUS else "mc.paml"
    names = {name: name for name in starts} | {"data": data_name}
    protect_inputs(
        [path, "-", "paupstart", "paupblock", "paupend"],
        [*names.values(), *(["mc.txt"] if form != NEXUS else [])],
        "Rename it.",
    )
    with ExitStack() as stack:
        files = {key: stack.enter_context(fixed_file(name)) for key, name in names.items()}
        for name, start in starts.items():
            files[name].write(start)
        for chunk in series.chunks:
            for name, pieces in output.texts(chunk):
                files[name].writelines(pieces)
        files["data"].write(_optional("paupend") if form == NEXUS else b"")
        for file in files.values():
            file.flush()  # a full disk must show before any file is replaced
        if form != NEXUS:  # the name that newer versions of evolver use
            with Path(files["data"].name).open("rb") as first, fixed_file("mc.txt") as second:
                shutil.copyfileobj(first, second, 2**20)
    return series
