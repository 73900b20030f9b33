"""The report of `scan`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from phyloboot.genome.scan_result import ScanResult
from phyloboot.io.trees import read_tree
from phyloboot.report import methods
from phyloboot.report.page import Block, Drawing, Heading, Page, Plot, Table, counted, cut


def page(result: ScanResult) -> Page:
    title = f"Trees along {_loci(result, sum(result.statuses.values()))}"
    return Page(title, _answer(result), _blocks(result), _methods(result))


def _loci(result: ScanResult, count: int) -> str:
    if result.provenance["options"]["window"]:
        return counted(count, "window")
    return counted(count, "locus", "loci")


def _most_common(result: ScanResult) -> dict[str, Any]:
    named = (tree for tree in result.trees if tree["newick"] != "other")
    return max(named, key=lambda tree: tree["share"])


def _answer(result: ScanResult) -> Iterator[str]:
    usable, total = result.statuses.get("ok", 0), sum(result.statuses.values())
    if not usable:
        yield "Nothing gave a tree. The statuses say why."
        return
    best, given = _most_common(result), result.provenance["options"]["candidates"] == "given"
    newick = best["newick"].removesuffix(";") if len(best["newick"]) < 100 else "drawn below"
    if len(result.trees) == 1 and result.provenance["options"]["candidates"] != "searched":
        yield f"The only candidate, {newick}, was fitted to {_loci(result, usable)}, unopposed."
    else:
        yield (
            f"The most common {f'of the {len(result.trees)} given trees' if given else 'tree'}, "
            f"{newick}, is best in {best['share']:.1%} of {_loci(result, usable)}."
        )
    if usable < total:
        yield f"Another {total - usable:,} gave no tree. The statuses say why."
    if test := result.minor_test:
        verdict = "are not" if test["p_value"] < 0.05 else "may be"
        yield (
            f"The two rarer trees {verdict} equally common (p = {test['p_value']:.3g}), as lineage "
            "sorting alone would make them."
        )


def _blocks(result: ScanResult) -> Iterator[Block]:
    counts = ", ".join(f"{count:,} {status}" for status, count in result.statuses.items())
    yield Heading(f"Loci under {result.model}: {counts}")
    if result.statuses.get("ok") and len(newick := _most_common(result)["newick"]) >= 100:
        yield Drawing(read_tree(newick))
    if result.profile is not None:
        yield Plot(
            "support",
            "Each tree's share along the input. White is where no locus counts.",
            "scan_figure",
            (result.profile, [tree["newick"] for tree in result.trees], bool(result.replicates)),
        )
    ranked = sorted(enumerate(result.trees, 1), key=lambda pair: -pair[1]["share"])
    rows = [
        (str(n), f"{t['n_loci']:,.1f}", f"{t['share']:.1%}", cut(t["newick"], 200))
        for n, t in ranked
    ]
    yield Table(("tree", "loci", "share", ""), rows)
    if test := result.minor_test:
        one, other = test["trees"]
        yield (
            f"Trees {one} and {other}: their difference over their sum is {test['statistic']:.3f} "
            f"±{test['se']:.3f}, by a jackknife over {test['n_blocks']} blocks of loci."
        )
    yield Heading("Run")
    kind = methods.data_of(result)
    yield f"{result.replicates:,} replicates for each locus of {kind}, seed {result.seed}"


def _methods(result: ScanResult) -> Iterator[str]:
    options = result.provenance["options"]
    cuts = (
        options["window"] and f"window of {options['window']:,} sites, {options['step']:,} apart,"
    )
    yield f"Each {cuts or 'locus'} was analysed by itself, on {len(result.taxa)} taxa."
    yield from methods.leaving_out(result.left_out)
    yield from methods.fitting(result.model, options, " on the first informative loci")
    yield from methods.choosing(options["candidates"], len(result.trees), options["clock"])
    yield from methods.bootstrapping(result.replicates, options["candidates"] == "searched")
