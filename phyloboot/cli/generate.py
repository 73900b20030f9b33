"""phyloboot simulate and phyloboot resample"""

from __future__ import annotations

from typing import Any

import click

import phyloboot
from phyloboot.cli.shared import print_warnings, shared_options

FORMAT_HELP = "fasta, phylip, nexus or patterns{}. [default: fasta for one data set, else phylip]"


@click.command()
@click.argument("tree")
@click.option("--sites", type=int, help="Sites in each data set.")
@click.option("-m", "--model", help="With every value, as in 'K2P{2}+G4{0.5}'. [default: JC]")
@click.option("--datasets", default=1, show_default=True, help="How many data sets.")
@click.option("--format", help=FORMAT_HELP.format(""))
@click.option("--ancestral", metavar="FILE", help="Write the inner nodes' sequences here.")
@click.option("--site-rates", metavar="FILE", help="Write the sites' rates here.")
@shared_options("seed threads output force quiet")
def simulate(output: str | None, **options: Any) -> None:
    """Evolve sequences on a tree.

    TREE is a Newick string or a tree file, with lengths; or the folder of an `infer` run, which
    also gives the model and the number of sites.
    """
    series = phyloboot.simulate(output=output or "-", **options)
    evolver = series.evolver
    click.echo(
        f"Simulated {len(series):,} x {len(evolver.tree.taxa)} taxa x {series.n_sites:,} sites "
        f"under {evolver.model}, seed {series.seed}",
        err=True,
    )
    if series.ancestral:
        click.echo(f"The ancestors are named on this tree: {evolver.named_tree}", err=True)


@click.command()
@click.argument("alignment")
@click.option("-b", "--replicates", default=1000, show_default=True, help="How many replicates.")
@click.option("--jackknife", is_flag=True, help="Sample without replacement.")
@click.option("--fraction", type=float, help="Of the sites. [default: 1, or 0.5 for a jackknife]")
@click.option("--block", default=1, show_default=True, help="Sample runs of this many sites.")
@click.option("--format", help=FORMAT_HELP.format("; or weights, a line of site counts each"))
@shared_options("taxa complete_sites dataset seed threads output force quiet")
def resample(output: str | None, **options: Any) -> None:
    """Write bootstrap or jackknife replicates of ALIGNMENT."""
    series = phyloboot.resample(output=output or "-", **options)
    kind = "jackknife" if options["jackknife"] else "bootstrap"
    click.echo(f"Wrote {len(series):,} {kind} replicates, seed {series.seed}", err=True)
    print_warnings(series.alignment.notes)
