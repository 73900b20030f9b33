"""The report of `reproduce`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from phyloboot.report.page import Block, Heading, Page, Plot, Table
from phyloboot.studies.published import Reproduction


def page(result: Reproduction) -> Page:
    methods = ["The values of Huang et al. 2021 and Mariadassou 2007 were recomputed."]
    return Page("Published values, beside ours", (), _blocks(result), methods)


def _blocks(result: Reproduction) -> Iterator[Block]:
    if not result.rows:
        yield Heading("phyloboot reproduce NAME, or all")
        yield Table(("NAME", ""), list(result.contents.items()), whole=True)
        return
    for name, group in groupby(result.rows, lambda row: row["name"]):
        rows = list(group)
        columns = ["printed", "ours", "error"] + ["limit"] * any(row["limit"] for row in rows)
        yield Heading(f"{name}: {result.contents[name]}")
        if panels := result.panels.get(name):
            yield Plot(name, result.contents[name], "published_figure", (panels,))
        cells = [
            (*("-" if row[c] is None else f"{row[c]:.5f}" for c in columns), row["quantity"])
            for row in rows
        ]
        yield Table((*columns, ""), cells, whole=True)
    yield Heading("Run")
    yield f"Seed {result.seed}. The error is the Monte Carlo standard error of our value."
