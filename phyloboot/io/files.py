"""Writing files so that a full disk, a kill or Ctrl-C leaves the old one or the new one."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from phyloboot.errors import InputError
from phyloboot.io.text import FilePath


@contextmanager
def unwritable(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}. Choose another -o.") from None


def make_durable(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


@contextmanager
def atomic_file(path: FilePath, *, force: bool, durable: bool = True) -> Iterator[BinaryIO]:
    """Enter it before the work, so that an unwritable path is found first.

    Only a `durable` file is also sure to be whole after a power cut.
    """
    target = Path(path)
    if target.is_file():
        target = target.resolve()  # a link stays a link
    temporary = target.parent / f".{target.name[:100]}.{os.urandom(4).hex()}.partial"
    file: BinaryIO
    with unwritable(path):
        if target.exists() and not target.is_file():
            # A device or a pipe holds nothing to lose, and must not be replaced by a file.
            file, temporary = target.open("wb"), target
        elif os.path.lexists(target) and not force:
            raise InputError(f"{path} exists. Use --force to replace it.")
        else:
            file = temporary.open("xb", buffering=2**18)
            if target.exists():
                shutil.copymode(target, temporary)
    try:
        with file:
            yield file
            if temporary != target:
                make_durable(file) if durable else file.flush()
                temporary.replace(target)
    finally:
        if temporary != target:
            temporary.unlink(missing_ok=True)
