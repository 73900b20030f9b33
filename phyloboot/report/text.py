"""The terminal report of `infer`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from phyloboot.inference.result import Result, percent
from phyloboot.report.drawing import draw_tree
from phyloboot.tree import Tree

MOST_ROWS = 15
MOST_TAXA_IN_A_TABLE = 8
MOST_TAXA_DRAWN = 400


class Heading(str):
    """A line that stands out, after a blank one."""


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Columns of numbers, set to the right, and a last one of any text."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)][:-1]
    for *cells, text in (header, *rows):
        yield "  ".join(["", *map(str.rjust, cells, widths), text]).rstrip()


def shape(tree: Tree) -> str:
    """Newick without lengths."""
    return replace(tree, lengths=(None,) * len(tree.lengths)).newick


def infer_report(result: Result) -> Iterator[str]:
    kind = "rooted, under a clock" if result.clock else "unrooted"
    if not result.clock and len(result.tree.children[0]) == 2:
        kind = "drawn from the outgroup"
    support = ", with bootstrap support in %" if result.replicates else ""
    yield Heading(f"Maximum-likelihood tree ({kind}){support}")
    yield ""
    if len(result.taxa) <= MOST_TAXA_DRAWN:
        yield "\n".join(f"  {line}" for line in draw_tree(result.tree)) + "\n"
    yield f"  {result.tree}"
    yield from _splits(result)
    if len(result.trees) > 1:
        yield from _candidates(result)
    yield from model_lines(result)
    yield Heading("Run")
    yield f"  {len(result.taxa)} taxa, {result.n_sites:,} sites, lnL {result.log_likelihood:.4f}"
    redone = "tree searched, " * (result.candidates == "searched") + "lengths and model refitted"
    refits = f" ({redone} in each)" if result.replicates else ""
    yield f"  {result.replicates:,} bootstrap replicates{refits}, seed {result.seed}"


def _splits(result: Result) -> Iterator[str]:
    splits = sorted(
        (s for s in result.splits if s.support is not None), key=lambda s: s.support or 0
    )
    if not splits:
        return
    yield Heading("Splits, weakest first")
    rows = [
        (
            f"{percent(split.support or 0)} ±{100 * (split.support_se or 0):.1f}",
            percent(split.transfer or 0),
            "-" if split.star_tail is None else f"{split.star_tail:.4f} ±{split.star_tail_se:.4f}",
            ", ".join(split.taxa[:6]) + f" and {len(split.taxa) - 6} more" * (len(split.taxa) > 6),
        )
        for split in splits[:MOST_ROWS]
    ]
    yield from table(("support", "transfer", "star tail", ""), rows)
    if len(splits) > MOST_ROWS:
        yield f"  and {len(splits) - MOST_ROWS} more, which --json lists"
    yield "  Transfer support gives part credit to replicates that misplace only a few taxa."
    yield "  The star tail is how often support this high turns up in a long alignment when the"
    yield "  three ways to resolve a branch are equally good. ± is the Monte Carlo error."


def _candidates(result: Result) -> Iterator[str]:
    given = result.candidates == "given"
    yield Heading(f"{'The given' if given else 'All'} {len(result.trees)} trees, best first")
    ranked = sorted(enumerate(result.trees, 1), key=lambda pair: -round(pair[1].log_likelihood, 6))
    rows = [
        (
            str(number),
            f"{candidate.log_likelihood:.4f}",
            f"{max(result.log_likelihood - candidate.log_likelihood, 0):.4f}",
            "-" if candidate.support is None else percent(candidate.support),
            shape(candidate.tree) if len(result.taxa) <= MOST_TAXA_IN_A_TABLE else "",
        )
        for number, candidate in ranked[:MOST_ROWS]
    ]
    yield from table(("tree", "lnL", "behind", "support", ""), rows)
    if len(ranked) > MOST_ROWS:
        yield f"  and {len(ranked) - MOST_ROWS} more, which --json lists"
    if given and result.replicates:
        yield "  Support is among these candidates only. A split that they all share has none."


def model_lines(result: Result) -> Iterator[str]:
    choice = ""
    if result.models:
        best, second = result.models[:2]
        choice = (
            f" (best of {len(result.models)} by BIC; "
            f"{second.model} is {second.bic - best.bic:.1f} behind)"
        )
    yield Heading(f"Model: {result.model}{choice}")
    values = dict(result.parameters)
    for prefix, title in (("rate_", "rates"), ("frequency_", "frequencies")):
        group = {
            n.removeprefix(prefix): values.pop(n) for n in list(values) if n.startswith(prefix)
        }
        if group and prefix == "rate_":
            # GT = 1 is only notation, and GT may be near 0.
            group["GT"] = 1.0
            group = {name: rate / max(group.values()) for name, rate in group.items()}
        if group:
            yield f"  {title}: " + ", ".join(f"{name} {value:.4f}" for name, value in group.items())
    if values:
        yield "  " + ", ".join(f"{name} {value:.5g}" for name, value in values.items())
