"""The terminal report of `reproduce`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from phyloboot.report.text import Heading, table
from phyloboot.studies.published import Reproduction


def reproduction_report(result: Reproduction) -> Iterator[str]:
    if not result.rows:
        yield Heading("phyloboot reproduce NAME, or all")
        yield from (f"  {name:12} {description}" for name, description in result.contents.items())
        return
    for name, group in groupby(result.rows, lambda row: row["name"]):
        rows = list(group)
        columns = ["printed", "ours", "error"] + ["limit"] * any(row["limit"] for row in rows)
        yield Heading(f"{name}: {result.contents[name]}")
        yield from table(
            (*columns, ""),
            [
                (*("-" if row[c] is None else f"{row[c]:.5f}" for c in columns), row["quantity"])
                for row in rows
            ],
        )
    yield Heading("Run")
    yield f"  Seed {result.seed}. The error is the Monte Carlo standard error of our value."
