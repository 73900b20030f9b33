"""The report of `quartets`."""

from __future__ import annotations

from collections.abc import Iterator

from phyloboot.genome.quartets import OUTCOMES, QuartetResult
from phyloboot.io.trees import read_tree
from phyloboot.report import methods
from phyloboot.report.page import Block, Drawing, Heading, Page, Plot, Table, counted, in_words

LABELS = [outcome.replace("_", " ") for outcome in OUTCOMES]


def page(result: QuartetResult) -> Page:
    title = f"The likelihood map of {len(result.taxa):,} taxa"
    return Page(title, _answer(result), _blocks(result), _methods(result))


def _shares(counts: list[int]) -> tuple[str, ...]:
    return tuple(f"{sum(part) / sum(counts):.1%}" for part in (counts[:3], counts[3:6], counts[6:]))


def _corners(result: QuartetResult) -> list[str]:
    a, b, c, d = result.groups or "abcd"
    return [f"{a},{b} | {c},{d}", f"{a},{c} | {b},{d}", f"{a},{d} | {b},{c}"]


def _answer(result: QuartetResult) -> Iterator[str]:
    resolved, partly, unresolved = _shares(result.regions)
    yield (
        f"Of {counted(result.n_quartets, 'quartet')}, {resolved} clearly favour one tree, {partly} "
        f"lie between two, and {unresolved} are unresolved."
    )
    if result.groups and (most := max(result.regions[:3])):
        corner = _corners(result)[result.regions.index(most)]
        yield f"The most favoured grouping is {corner}, with {most / result.n_quartets:.1%}."
    if result.branches:
        weakest = min(result.branches, key=lambda branch: branch["support"])
        yield (
            f"The tree's weakest branch, to {in_words(weakest['taxa'])}, is favoured by "
            f"{weakest['support']:.1%} of its quartets."
        )


def _blocks(result: QuartetResult) -> Iterator[Block]:
    yield Heading(f"Likelihood map of {result.n_quartets:,} of {result.n_possible:,} quartets")
    names = zip("abcd", result.groups or (), strict=False)
    key = "".join(f" {letter} is {name}." for letter, name in names)
    yield Plot(
        "map",
        f"A quartet lies near the corner of the tree that it favours. Right: regions' shares.{key}",
        "map_figure",
        (result.points, result.regions),
    )
    meanings = [
        *_corners(result),
        "between 1 and 2",
        "between 2 and 3",
        "between 1 and 3",
        "centre",
    ]
    pairs = enumerate(zip(result.regions, meanings, strict=True), start=1)
    yield Table(
        ("region", "quartets", "share", ""),
        [(str(n), f"{x:,}", f"{x / result.n_quartets:.1%}", m) for n, (x, m) in pairs],
    )
    if result.tree:
        yield Heading(f"Quartet support in %: {' / '.join(LABELS)}")
        yield Drawing(read_tree(result.tree))
        yield Heading("Branches, weakest first")
        rows = [
            (*(f"{branch[name]:.1%}" for name in OUTCOMES), in_words(branch["taxa"]))
            for branch in sorted(result.branches, key=lambda branch: branch["support"])
        ]
        yield Table((*LABELS, "taxa"), rows)
    yield Heading("Taxa, least resolved first")
    ranked = sorted(result.by_taxon.items(), key=lambda pair: sum(pair[1][:3]) / sum(pair[1]))
    yield Table(("resolved", "partly", "unresolved", ""), [(*_shares(x), n) for n, x in ranked])
    yield Heading("Run")
    yield f"{methods.sites_of(result)}, {result.fitted_model}, seed {result.seed}"


def _methods(result: QuartetResult) -> Iterator[str]:
    chosen = (
        "all" if result.n_quartets == result.n_possible else f"a random {result.n_quartets:,} of"
    )
    groups = " with a taxon from each of four groups" if result.groups else ""
    yield (
        f"Likelihood mapping (Strimmer & von Haeseler 1997) used {chosen} the quartets{groups} "
        f"({result.n_possible:,}), from {len(result.taxa):,} taxa and {methods.sites_of(result)}."
    )
    yield from methods.leaving_out(result.left_out)
    yield from methods.fitting(result.model, result.provenance["options"])
    if result.model != result.fitted_model:
        yield "The model's free values were fitted once, to the whole alignment."
    yield "Each quartet had its own branch lengths."
    if result.tree:
        yield "A branch's quartets took a taxon from each of the four subtrees round it."
