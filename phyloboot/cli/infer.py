"""phyloboot infer"""

from __future__ import annotations

from typing import Any

import click

import phyloboot
from phyloboot.cli.shared import print_json, print_report, print_warnings, shared_options


@click.command()
@click.argument("alignment")
@shared_options(
    "model clock trees taxa outgroup complete_sites dataset replicates seed threads optimizer "
    "output force json quiet"
)
def infer(as_json: bool, **options: Any) -> None:
    """The maximum-likelihood tree, with bootstrap support.

    ALIGNMENT is a file of aligned DNA, or - for standard input.
    """
    result = phyloboot.infer(**options)
    if as_json:
        print_json(result.to_dict())
    else:
        from phyloboot.report.text import infer_report

        print_report(infer_report(result))
    print_warnings(result.warnings)
