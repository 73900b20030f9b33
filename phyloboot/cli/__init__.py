"""The command line: arguments in, one library call, output out."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from functools import partial
from typing import Any

import click

from phyloboot._version import __version__
from phyloboot.cli import commands
from phyloboot.errors import InputError


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except BrokenPipeError:
            raise  # click ends quietly
        except (OSError, MemoryError) as error:
            click.echo(
                f"Error: {error if isinstance(error, OSError) else 'out of memory'}.", err=True
            )
            ctx.exit(1)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)


@click.group(
    cls=Commands,
    commands=[each for each in vars(commands).values() if isinstance(each, click.Command)],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="phyloboot")
def group() -> None:
    """Maximum-likelihood trees from DNA alignments, with exact bootstrap support."""


def main(*words: str) -> None:
    # Our matrices are tiny: BLAS threads would only spin, and break the promise of -T.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    # Imports leave many objects and no garbage. Searching them, at first and again at exit,
    # would take a tenth of a small run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    group([*words, *sys.argv[1:]], prog_name="phyloboot")


# The executables phyloboot-baseml and so on.
main_baseml, main_evolver, main_seqboot = (
    partial(main, c) for c in ("baseml", "evolver", "seqboot")
)
