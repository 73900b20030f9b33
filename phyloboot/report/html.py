"""A report as one self-contained page, with its figures in files beside it."""

from __future__ import annotations

from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from phyloboot.report.drawing import Picture
from phyloboot.report.methods import references_in
from phyloboot.report.page import Drawing, Plot, page_of

MOST_ROWS = 2000


@cache
def _template(name: str) -> jinja2.Template:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template(name)


def _figure_files(block: Any, with_png: bool) -> dict[str, bytes]:
    if isinstance(block, Drawing):
        svg = _template("tree.svg").render(picture=Picture(block.tree))
        return {f"{block.name}.svg": svg.encode()}
    if isinstance(block, Plot):
        from phyloboot.report.plots import rendered

        return rendered(block, ("svg", "png") if with_png else ("svg",))
    return {}


def report_files(
    result: Any, *, standalone: bool = True, plots: bool = True
) -> tuple[str, dict[str, bytes]]:
    """The page, and the files of its figures by name."""
    page = page_of(result)
    blocks = [block for block in page.blocks if plots or not isinstance(block, Plot)]
    files = {n: x for block in blocks for n, x in _figure_files(block, standalone).items()}
    methods = " ".join(page.methods)
    html = _template("report.html").render(
        standalone=standalone,
        title=page.title,
        answer=list(page.answer),
        blocks=[(type(block).__name__, block) for block in blocks],
        most_rows=MOST_ROWS,
        svg=lambda name: files[f"{name}.svg"].decode(),
        # As images, several plots cannot clash in their ids and styles.
        image=lambda name: "data:image/svg+xml;base64," + b64encode(files[f"{name}.svg"]).decode(),
        warnings=getattr(result, "warnings", ()),
        methods=methods,
        references=references_in(methods),
        provenance=getattr(result, "provenance", None),
    )
    return html, files


def notebook_cell(value: Any) -> str:
    return report_files(value, standalone=False)[0]
