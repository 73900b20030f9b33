"""phyloboot scan and phyloboot quartets"""

from __future__ import annotations

from typing import Any

import click

import phyloboot
from phyloboot.cli.shared import print_result, shared_options


@click.command()
@click.argument("alignments", nargs=-1, required=True)
@click.option("--window", type=int, help="Cut each alignment into windows of this many sites.")
@click.option("--step", type=int, help="From one window to the next. [default: the window]")
@click.option("-b", "--replicates", default=1000, show_default=True, help="For each locus.")
@click.option("--newick", is_flag=True, help="Print only the trees, one to a line.")
@shared_options("model clock trees taxa complete_sites seed threads scheduler optimizer")
@shared_options("output force json quiet")
def scan(as_json: bool, output: str | None, **options: Any) -> None:
    """A tree with support for each locus or window.

    ALIGNMENTS are files, folders of them, or a MAF. The table goes to standard output or into the
    folder -o, and the summary to standard error.
    """
    from phyloboot.report.genomes import scan_report

    result = phyloboot.scan(output=output or (None if as_json else "-"), **options)
    print_result(result, scan_report, as_json, err=True)


@click.command()
@click.argument("alignment")
@click.option(
    "--quartets",
    metavar="N",
    callback=lambda _context, _option, text: text if text in (None, "all") else click.INT(text),
    help="At most this many, or all. [default: 100,000, and 1,000 for each branch]",
)
@click.option("--groups", metavar="FILE", help="Four groups of taxa, for four-cluster mapping.")
@click.option(
    "-t", "--trees", metavar="FILE", help="Give quartet support for this tree's branches."
)
@shared_options("model taxa complete_sites dataset seed threads optimizer output force json quiet")
def quartets(as_json: bool, **options: Any) -> None:
    """Likelihood mapping, and quartet support for a tree's branches."""
    from phyloboot.report.genomes import quartets_report

    print_result(phyloboot.quartets(**options), quartets_report, as_json)
