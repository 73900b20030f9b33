"""The stand-in for PAML's baseml."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from phyloboot.alignments.alignment import Alignment, joined_patterns
from phyloboot.alignments.patterns import Patterns
from phyloboot.api.generate import resample
from phyloboot.comparison.tree_tests import batch_tests
from phyloboot.compat import mlb
from phyloboot.compat.control import FIXED_LENGTHS, Control, read_control
from phyloboot.compat.layout import fixed_file, labelled_rows, padded
from phyloboot.compat.paml_trees import parse_tree_file, with_row_names
from phyloboot.errors import InputError
from phyloboot.inference.analysis import Analysis
from phyloboot.inference.candidates import candidates_for
from phyloboot.io.alignments import read_alignments
from phyloboot.io.overlap import protect_inputs, require_distinct
from phyloboot.io.text import naming, read_text
from phyloboot.likelihood.batch import Batch
from phyloboot.likelihood.diagnostics import fit_warnings
from phyloboot.likelihood.likelihood import Likelihood, Optima
from phyloboot.likelihood.starts import best_optima
from phyloboot.models.parameters import MIN_FREQUENCY
from phyloboot.run import Run
from phyloboot.trees.topology import Topology
from phyloboot.trees.tree import Tree

RESAMPLES = 10_000
SIDE_FILES, EMPTY_FILES, REPLICATES = ("rst1", "2base.t", "lnf"), ("rst", "rub"), "boot.txt"


class Baseml:
    def __init__(self, control: Control) -> None:
        self.control, self.model = control, control.model
        self.warnings: dict[str, None] = {}
        self.trees: list[Tree] = []
        if Path("in.baseml").exists():
            raise InputError("Start values from in.baseml are not supported. Remove that file.")
        if not control["runmode"] and not control["bootstrap"]:
            with naming(control.files["treefile"]):
                text = read_text(control.files["treefile"]).decode()
                self.trees, self.n_taxa, self.has_header = parse_tree_file(text)

    def datasets(self) -> Iterator[Alignment]:
        path, wanted, count = self.control.files["seqfile"], self.control["ndata"], 0
        datasets = read_alignments(path, type="dna")
        for count, data in enumerate(islice(datasets, wanted), start=1):
            if data.notes:
                raise InputError(f"{path}, data set {count}: not supported here. {data.notes[0]}")
            try:
                used = data.complete_sites() if self.control["cleandata"] else data
            except InputError:
                raise InputError(f"{path}, data set {count}: cleandata leaves no site.") from None
            yield used
        if count < wanted:
            raise InputError(f"{path} holds {count} data sets, and ndata is {wanted}.")
        try:
            if next(datasets, None):
                self.warnings[f"{path} holds more than the {wanted} data sets of ndata."] = None
        except InputError:
            pass  # what follows the last data set may be anything

    def batches(self) -> Iterator[list[Alignment]]:
        """Data sets of a few taxa share their patterns, so they are fitted together."""
        for _, group in groupby(self.datasets(), lambda data: data.taxa):
            yield from self._chunks(group)

    def _chunks(self, datasets: Iterator[Alignment]) -> Iterator[list[Alignment]]:
        for first in datasets:
            shared = first.n_taxa <= 6 and self.trees
            more = min(500, 2**21 // first.states.shape[1]) if shared else 0
            yield [first, *islice(datasets, more)]

    def trees_for(self, data: Alignment) -> list[Tree]:
        clock = bool(self.control["clock"])
        if not self.trees:
            candidates = candidates_for(data.patterns.taxa, clock, None)
            return [Analysis.run(data, self.model, candidates, Run()).best.tree]
        if self.n_taxa not in (None, data.n_taxa):
            raise InputError(
                f"The tree file is for {self.n_taxa} taxa, and the data have {data.n_taxa}."
            )
        if not clock and data.n_taxa > 2 and any(len(tree.children[0]) == 2 for tree in self.trees):
            self.warnings[
                "A tree is rooted, but clock = 0: only the sum of its two root branches counts."
            ] = None
        return [with_row_names(tree, data.taxa) for tree in self.trees]

    def likelihood(self, patterns: Patterns, tree: Tree) -> Likelihood:
        fixed = self.control["fix_blength"] == FIXED_LENGTHS
        topology = Topology.of_tree(tree, patterns.taxa, bool(self.control["clock"]) and not fixed)
        lengths = topology.lengths_in(tree, patterns.taxa) if fixed else None
        return Likelihood(patterns, topology, self.model, lengths)

    def analyze(self, batch: list[Alignment], done: int) -> dict[str, str]:
        """What these data sets add to each file."""
        control, taxa, numbered = self.control, batch[0].taxa, self.control["ndata"] > 1
        patterns, unfolded = joined_patterns(batch)
        folded, weights = patterns.table_for(unfolded, self.model.symmetry)
        frequencies = np.maximum(patterns.frequencies(unfolded), MIN_FREQUENCY)
        heads, triangles = mlb.heads(control, taxa, patterns, unfolded, frequencies)
        blocks = [
            mlb.TreeBlock(control, tree, taxa, self.likelihood(folded, tree))
            for tree in self.trees_for(batch[0])
        ]
        self.model.require_possible(folded.states, weights)
        optima = [best_optima(block.likelihood, weights) for block in blocks]
        fits = Batch(weights, [block.likelihood for block in blocks], optima)
        values = fits.log_likelihoods
        if not np.isfinite(values).all():
            raise InputError("The data are impossible with the fixed lengths or rates: some are 0.")
        for block, each in zip(blocks, optima, strict=True):
            self.warnings |= dict.fromkeys(fit_warnings(block.likelihood, each, weights))
        texts = [
            block.texts(
                number,
                each,
                weights,
                values[:, 0],
                mlb.parsimony_scores(patterns, unfolded, block.likelihood),
            )
            for number, (block, each) in enumerate(zip(blocks, optima, strict=True), start=1)
        ]
        tables, endings = [""] * len(batch), ["\n"] * len(batch)
        if len(blocks) > 1:
            tables, endings = map(list, zip(*self.comparisons(blocks, fits), strict=True))
        numbers = range(done + 1, done + len(batch) + 1)
        titles = [f"\n\nData set {number:4}\n" if numbered else "" for number in numbers]
        added = {
            control.files["outfile"]: "".join(
                map("".join, zip(titles, heads, *texts, tables, strict=True))
            ),
            "rst1": "".join(
                f"{n:4}{end}" if numbered else end for n, end in zip(numbers, endings, strict=True)
            ),
            "2base.t": "".join(triangles),
        }
        if numbers[-1] == control["ndata"]:
            added["lnf"] = self.site_table(batch[-1], blocks, optima)
        return added

    def comparisons(self, blocks: list[mlb.TreeBlock], fits: Batch) -> Iterator[tuple[str, str]]:
        """For each data set, its table in mlb and the end of its line in rst1."""
        for totals, wins, tests in zip(
            fits.log_likelihoods, fits.wins, batch_tests(fits, RESAMPLES), strict=True
        ):
            count = RESAMPLES if "rell" in tests else 0
            tied = np.flatnonzero(wins).tolist()
            tests = {"rell": wins, "p_sh": -np.ones(len(wins))} | tests
            ending = f"\t{tied[0] + 1}\t{blocks[tied[0]].newick}" if self.has_header else ""
            ending += f"{tied[0] + 1:3} {totals[tied[0]]:12.6f}" + "".join(
                f" {p:5.3f}" for p in tests["rell"]
            )
            yield mlb.comparison_table(totals, tests, tied, count), ending + "\n"

    def site_table(self, data: Alignment, blocks: list[mlb.TreeBlock], optima: list[Optima]) -> str:
        patterns = data.patterns
        logs = [
            self.likelihood(patterns, block.tree).pattern_log_likelihoods(
                each.parameters[-1:], patterns.weights[None]
            )[0]
            for block, each in zip(blocks, optima, strict=True)
        ]
        relabel = self.model.symmetry == "all" and data.counts is None and patterns.complete.all()
        return mlb.lnf_text(data, np.array(logs)[:, patterns.of_column], bool(relabel))

    def write_replicates(self) -> None:
        with fixed_file(REPLICATES) as file:
            for data in self.datasets():
                # baseml takes no seed, and a script may ask twice: these alone differ between runs.
                for replicate in resample(data, replicates=self.control["bootstrap"]):
                    file.write(f"{data.n_taxa:6} {data.n_sites:6}\n".encode())
                    file.write(labelled_rows(padded(data.taxa, 20, 2), replicate.letters).data)
                    file.write(b"\n")


def run_baseml(path: str) -> list[str]:
    """Returns the warnings."""
    control = read_control(path)
    outfile = control.files["outfile"]
    names = [outfile, *SIDE_FILES, *(name for name in EMPTY_FILES if name != outfile)]
    names = [REPLICATES] if control["bootstrap"] else names
    inputs = [path, *(name for key, name in control.files.items() if key != "outfile")]
    require_distinct(names)
    protect_inputs(inputs, names, "Rename one of the two.")
    job = Baseml(control)
    if control["bootstrap"]:
        job.write_replicates()
        return list(job.warnings)
    with ExitStack() as stack:
        files, done = (
            {name: stack.enter_context(fixed_file(name)) for name in names},
            0,
        )
        for batch in job.batches():
            for name, text in job.analyze(batch, done).items():
                files[name].write(text.encode())
            done += len(batch)
        for file in files.values():
            file.flush()  # a full disk must show before any file is replaced
    return list(job.warnings)
