"""The terminal reports of `scan` and `quartets`."""

from __future__ import annotations

from collections.abc import Iterator

from phyloboot.genome.quartets import OUTCOMES, QuartetResult
from phyloboot.genome.scan import ScanResult
from phyloboot.report.text import MOST_ROWS, Heading, table


def scan_report(result: ScanResult) -> Iterator[str]:
    counts = ", ".join(f"{count:,} {status}" for status, count in result.statuses.items())
    yield Heading(f"Loci under {result.model}: {counts}")
    ranked = sorted(enumerate(result.trees, 1), key=lambda pair: -pair[1]["share"])[:MOST_ROWS]
    rows = [
        (str(n), f"{t['n_loci']:,.1f}", f"{t['share']:.1%}", t["newick"][:200]) for n, t in ranked
    ]
    yield from table(("tree", "loci", "share", ""), rows)
    if test := result.minor_test:
        one, other = test["trees"]
        yield f"  Lineage sorting alone makes trees {one} and {other} equally common."
        estimate = f"{test['statistic']:.3f} ±{test['se']:.3f}"
        yield f"  Their difference over their sum is {estimate}, p = {test['p_value']:.3g}"
        yield f"  (jackknife over {test['n_blocks']} blocks of neighbouring loci)."
    yield f"  {result.replicates:,} replicates for each locus, seed {result.seed}"


def _shares(counts: list[int]) -> tuple[str, ...]:
    return tuple(f"{sum(part) / sum(counts):.1%}" for part in (counts[:3], counts[3:6], counts[6:]))


def quartets_report(result: QuartetResult) -> Iterator[str]:
    yield Heading(f"Likelihood map of {result.n_quartets:,} of {result.n_possible:,} quartets")
    yield "  {} resolved, {} partly resolved, {} unresolved".format(*_shares(result.regions))
    a, b, c, d = result.groups or "abcd"
    meanings = [f"{a},{b} | {c},{d}", f"{a},{c} | {b},{d}", f"{a},{d} | {b},{c}"]
    meanings += ["between 1 and 2", "between 2 and 3", "between 1 and 3", "centre"]
    pairs = enumerate(zip(result.regions, meanings, strict=True), start=1)
    yield from table(
        ("region", "quartets", "share", ""),
        [(str(n), f"{x:,}", f"{x / result.n_quartets:.1%}", m) for n, (x, m) in pairs],
    )
    yield Heading("Taxa, least resolved first")
    ranked = sorted(result.by_taxon.items(), key=lambda pair: sum(pair[1][:3]) / sum(pair[1]))
    yield from table(
        ("resolved", "partly", "unresolved", ""),
        [(*_shares(x), name) for name, x in ranked[:MOST_ROWS]],
    )
    if result.tree:
        yield Heading("Branches, weakest first")
        weakest = sorted(result.branches, key=lambda branch: branch["support"])[:MOST_ROWS]
        rows = [
            (*(f"{x[name]:.1%}" for name in OUTCOMES), ", ".join(x["taxa"])[:70]) for x in weakest
        ]
        yield from table((*OUTCOMES, ""), rows)
        yield f"\n  {result.tree}"
    yield Heading("Run")
    yield f"  {result.fitted_model}, seed {result.seed}"
