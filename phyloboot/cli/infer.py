"""phyloboot infer"""

from __future__ import annotations

from typing import Any

import click

import phyloboot
from phyloboot.cli.shared import print_result, shared_options


@click.command()
@click.argument("alignment")
@shared_options(
    "model clock trees taxa outgroup complete_sites dataset replicates seed threads optimizer "
    "scheduler output force json quiet"
)
def infer(as_json: bool, **options: Any) -> None:
    """The maximum-likelihood tree, with bootstrap support.

    ALIGNMENT is a file of aligned DNA, or - for standard input.
    """
    from phyloboot.report.text import infer_report

    print_result(phyloboot.infer(**options), infer_report, as_json)
