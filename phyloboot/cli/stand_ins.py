"""phyloboot baseml, evolver and seqboot"""

from __future__ import annotations

import sys

import click

from phyloboot.cli.shared import print_warnings
from phyloboot.errors import InputError


def _ask(question: str) -> str:
    click.echo(question)
    if not (line := sys.stdin.readline()):
        raise InputError(f"The answers ended at: {question.strip().splitlines()[-1].strip()}")
    return line.strip()


@click.command()
@click.argument("control", default="baseml.ctl")
def baseml(control: str) -> None:
    """Stand in for PAML's baseml, with its control file."""
    from phyloboot.compat.baseml import run_baseml

    # Nothing goes to standard output: Biopython gives baseml one that cannot be written.
    print_warnings(run_baseml(control))


@click.command()
@click.argument("option", required=False)
@click.argument("file", default="MCbase.dat")
def evolver(option: str | None, file: str) -> None:
    """Stand in for option 5 of PAML's evolver: simulate DNA as FILE says."""
    from phyloboot.compat.evolver import run_evolver

    option = option or _ask("(5) Simulate nucleotide data sets (use MCbase.dat)?")
    if option != "5":
        raise InputError(f"Option {option} of evolver is not supported by phyloboot. It takes 5.")
    series = run_evolver(file)
    click.echo(f"phyloboot, standing in for evolver: {len(series)} data sets, seed {series.seed}.")


@click.command()
def seqboot() -> None:
    """Stand in for PHYLIP's seqboot, with its menu on standard input."""
    from phyloboot.compat.seqboot import run_seqboot

    click.echo(f'Output written to file "{run_seqboot(_ask)}"\n\nDone.')
