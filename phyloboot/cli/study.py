"""phyloboot study"""

from __future__ import annotations

from typing import Any

import click

import phyloboot
from phyloboot.cli.shared import print_result, shared_options


@click.command()
@click.argument("spec")
@click.option("--plots/--no-plots", default=True, help="Whether to draw the figures for -o.")
@shared_options("seed threads scheduler optimizer output force json quiet")
def study(as_json: bool, **options: Any) -> None:
    """A simulation study: simulate, fit, bootstrap, summarise, plot.

    SPEC is a TOML file, or one of the examples: case_a, case_b, case_c, table_3, long_branches.
    Run again with the same -o, a study that was cut short resumes.
    """
    from phyloboot.report.study import study_report

    print_result(phyloboot.study(keep_datasets=False, **options), study_report, as_json)
