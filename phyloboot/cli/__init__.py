"""The command line: arguments in, one library call, output out."""

from __future__ import annotations

import atexit
import errno
import gc
import os
import signal
import sys
from contextlib import suppress
from functools import partial
from typing import Any

import click

from phyloboot._version import __version__
from phyloboot.cli import commands, streams
from phyloboot.errors import InputError

STAND_INS = ("baseml", "evolver", "seqboot")


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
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
    """Maximum-likelihood trees from alignments, with exact bootstrap support."""


def main(*words: str) -> None:
    # Our matrices are tiny: BLAS threads would only spin, and break the promise of -T.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    words = (*words, *sys.argv[1:])
    streams.reopen_closed()
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    sys.stderr = streams.forgiving(sys.stderr)
    if words and words[0] in STAND_INS:  # their results go to files, and all else is talk
        sys.stdout = streams.forgiving(sys.stdout)
    # Imports leave many objects and no garbage. Searching them, at first and again at exit,
    # would take a tenth of a small run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Unwind as for Ctrl-C, which removes partial files. What nohup ignores stays ignored.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        group(words, prog_name="phyloboot")
    except MemoryError:
        sys.exit("Error: out of memory.")
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()  # or Python would try again at exit, and complain
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            sys.exit(f"Error: {error.strerror}. Make room, and repeat the command.")
        sys.exit(f"Error: {error}.")


# The executables phyloboot-baseml and so on.
main_baseml, main_evolver, main_seqboot = (partial(main, name) for name in STAND_INS)
