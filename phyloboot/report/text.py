"""The terminal report of `infer`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from phyloboot.inference.result import Result, percent
from phyloboot.report.drawing import draw_tree
from phyloboot.tree import Tree

MOST_ROWS = 15
MOST_TAXA_IN_A_TABLE = 8
MOST_TAXA_DRAWN = 400


def show(parts: Iterator[RenderableType]) -> None:
    """Print with no wrapping, so that trees and model strings can be copied. Names stay text."""
    console = Console(markup=False, highlight=False, emoji=False, width=10_000, soft_wrap=True)
    for part in parts:
        console.print(part)


def heading(text: str) -> Text:
    return Text(f"\n{text}", style="bold")


def table(header: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int] = ()) -> Table:
    """Columns are set to the right, except those in `left`."""
    grid = Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
    for place, name in enumerate(header):
        grid.add_column(name, justify="left" if place in left else "right")
    for row in rows:
        grid.add_row(*row)
    return grid


def shape(tree: Tree) -> str:
    """Newick without lengths."""
    return replace(tree, lengths=(None,) * len(tree.lengths)).newick


def infer_report(result: Result) -> Iterator[RenderableType]:
    kind = "rooted, under a clock" if result.clock else "unrooted"
    support = ", with bootstrap support in %" if result.replicates else ""
    yield Text(f"Maximum-likelihood tree ({kind}){support}\n", style="bold")
    if len(result.taxa) <= MOST_TAXA_DRAWN:
        yield "\n".join(f"  {line}" for line in draw_tree(result.tree)) + "\n"
    yield f"  {result.tree}"
    if len(result.trees) > 1:
        yield from _candidates(result)
    yield from _model(result)
    yield heading("Run")
    yield f"  {len(result.taxa)} taxa, {result.n_sites:,} sites, lnL {result.log_likelihood:.4f}"
    refits = " (lengths and model refitted in each)" if result.replicates else ""
    yield f"  {result.replicates:,} bootstrap replicates{refits}, seed {result.seed}"


def _candidates(result: Result) -> Iterator[RenderableType]:
    given = result.candidates == "given"
    yield heading(f"{'The given' if given else 'All'} {len(result.trees)} trees, best first")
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
    yield table(("tree", "lnL", "behind", "support", ""), rows, left=[4])
    if len(ranked) > MOST_ROWS:
        yield f"  and {len(ranked) - MOST_ROWS} more, which --json lists"
    if given and result.replicates:
        yield "  Support is among these candidates only. A split that they all share has none."


def _model(result: Result) -> Iterator[RenderableType]:
    choice = ""
    if result.models:
        best, second = result.models[:2]
        choice = (
            f" (best of {len(result.models)} by BIC; "
            f"{second.model} is {second.bic - best.bic:.1f} behind)"
        )
    yield heading(f"Model: {result.model}{choice}")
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
