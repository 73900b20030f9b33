"""The verb that repeats the papers."""

from __future__ import annotations

import re

from phyloboot.api import options
from phyloboot.errors import InputError, nearest
from phyloboot.io.tables import format_rows, header_line
from phyloboot.io.text import FilePath
from phyloboot.studies.published import CONTENTS, Reproducer, Reproduction, rows_of

VALUES = "values.tsv"
FIGURES = [f"{name}.{kind}" for name in CONTENTS if "figure" in name for kind in ("svg", "png")]


def reproduce(
    name: str | None = None,
    *,
    full: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    output: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> Reproduction:
    """Recompute a published table or figure, or "all". Without a name, only list them."""
    names = [n for n in CONTENTS if name is not None and _key(name) in ("all", _key(n))]
    if name is not None and not names:
        raise InputError(
            f"Cannot reproduce {name!r}.{nearest(name, CONTENTS)} "
            f"Choose all, {', '.join(CONTENTS)}."
        )
    with options.running(
        seed=seed,
        threads=threads,
        quiet=quiet,
        output=output if names else None,
        force=force,
        files=(VALUES, *FIGURES),
        settings=lambda: {"command": "reproduce", "names": names, "full": bool(full)},
    ) as run:
        if run.folder and run.folder.finished:
            return Reproduction.from_dict(run.folder.finished)
        reproducer = Reproducer(run, bool(full))
        parts = {each: CONTENTS[each][1](reproducer) for each in names}
        rows = [row for each, part in parts.items() for row in rows_of(each, part)]
        contents = {each: description for each, (description, _) in CONTENTS.items()}
        result = Reproduction(contents, rows, run.seed, [], options.provenance(full=bool(full)))
        if run.folder:
            from phyloboot.report.plots import published_figure, save

            for each, part in parts.items():
                if part.panels:
                    save(published_figure(part.panels), each, run.folder)
            lines = (
                format_rows(list(row), {n: x for n, x in row.items() if x is not None})
                for row in rows
            )
            run.folder.write(VALUES, header_line(list(rows[0])) + b"".join(lines))
            run.folder.finish(result.to_dict())
        return result


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())
