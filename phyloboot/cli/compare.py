"""phyloboot compare and phyloboot reproduce"""

from __future__ import annotations

from typing import Any

import click

import phyloboot
from phyloboot.cli.shared import print_result, shared_options


@click.command()
@click.argument("alignment")
@shared_options("model clock trees taxa outgroup complete_sites dataset")
@click.option(
    "-b", "--replicates", default=10_000, show_default=True, help="Resamples, without refitting."
)
@click.option(
    "--confidence", default=0.95, show_default=True, help="For intervals and sites needed."
)
@click.option(
    "--sowh", metavar="TREE", help="Test this against the best: star, a tree's number, or a tree."
)
@click.option("--adequacy", is_flag=True, help="Test whether the model fits (Goldman 1993).")
@click.option("--simulations", default=1000, show_default=True, help="For each of those two tests.")
@click.option(
    "--prior-inner", default=0.1, show_default=True, help="Prior mean of the inner branch."
)
@click.option("--prior-tip", default=0.2, show_default=True, help="Prior mean of a tip branch.")
@click.option("--site-log-likelihoods", metavar="FILE", help="Write them here, for CONSEL.")
@shared_options("seed threads optimizer output force json quiet")
def compare(as_json: bool, **options: Any) -> None:
    """How sure the ranking of trees is: tests, posteriors, bounds, sites needed."""
    from phyloboot.report.comparison import comparison_report

    print_result(phyloboot.compare(**options), comparison_report, as_json)


@click.command()
@click.argument("name", required=False)
@click.option("--full", is_flag=True, help="Larger samples for the figures; some tens of minutes.")
@shared_options("seed threads output force json quiet")
def reproduce(as_json: bool, **options: Any) -> None:
    """The published tables and figures, printed values beside ours.

    Without a NAME, list them. NAME may be `all`. Figures are drawn when -o is given.
    """
    from phyloboot.report.reproduction import reproduction_report

    print_result(phyloboot.reproduce(**options), reproduction_report, as_json)
