"""The terminal report of `study`."""

from __future__ import annotations

from collections.abc import Iterator

from phyloboot.report.text import MOST_ROWS, Heading, table
from phyloboot.studies.result import StudyResult

COLUMNS = {
    "share_win": "wins",
    "mean_support": "support",
    "sd_support": "its SD",
    "mean_posterior": "posterior",
    "sd_posterior": "its SD",
    "kl_divergence": "KL",
}


def study_report(result: StudyResult) -> Iterator[str]:
    for cell in result.cells:
        row = cell["summary"]

        def shown(name: str, row: dict[str, float | None] = row) -> str:
            error = row.get(f"{name}_se")
            return f"{row[name]:.6f}" if error is None else f"{row[name]:.3f} ±{error:.3f}"

        yield Heading(f"Cell {row['cell']}: {row['sites']:,} sites, analysed under {row['model']}")
        yield f"  {row['datasets']:,} data sets under {row['true_model']} on {row['tree'][:200]}"
        if not result.candidates:
            yield f"  Mean Robinson-Foulds distance to the true tree: {shown('mean_distance')}"
            splits = [n.removeprefix("split_") for n in row if n.startswith("split_")][:MOST_ROWS]
            kinds = ["share_split_found"] + ["mean_split_support"] * bool(row["replicates"])
            lines = [
                (*(shown(f"{kind}_{n}") for kind in kinds), row[f"split_{n}"][:70]) for n in splits
            ]
            yield from table((*("found", "support")[: len(kinds)], "true split"), lines)
            continue
        names = [name for name in COLUMNS if f"{name}_1" in row]
        numbers = sorted(
            range(1, len(result.candidates) + 1),
            key=lambda n: len(result.candidates) > MOST_ROWS and -row[f"share_win_{n}"],
        )
        yield from table(
            ("tree", *map(COLUMNS.__getitem__, names), ""),
            [
                (str(n), *(shown(f"{name}_{n}") for name in names), result.candidates[n - 1][:80])
                for n in numbers[:MOST_ROWS]
            ],
        )
        for measure in ("support", "posterior"):
            if (name := f"share_{measure}_max_above_0.95") in row:
                yield f"  The highest {measure} is above 0.95 in {shown(name)} of the data sets."
    yield Heading("Run")
    yield f"  Seed {result.seed}. ± is the Monte Carlo standard error."
