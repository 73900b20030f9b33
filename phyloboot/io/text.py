"""From a file, compressed or not and in any Unicode encoding, to clean UTF-8."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from phyloboot.errors import InputError
from phyloboot.limits import MAX_FILE_BYTES

FilePath = str | os.PathLike[str]


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name in front of any complaint about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{'Standard input' if path == '-' else path}: {error}") from None


@contextmanager
def library_errors(what: str, cure: str) -> Iterator[None]:
    """Other libraries' parsers raise all kinds of exceptions on malformed text."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:300] or "it ends too soon"
        raise InputError(f"Cannot read it as {what}: {detail.rstrip('.')}. {cure}") from None


def read_text(path: FilePath) -> bytes:
    """UTF-8 with \\n for every line end. "-" is standard input."""
    import webencodings
    from xopen import xopen

    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            data = _read_all(file, 0 if path == "-" else os.fstat(file.fileno()).st_size)
    except (OSError, ValueError) as error:
        raise InputError(f"{getattr(error, 'strerror', error)}. Check the path.") from None
    with library_errors("a compressed file", "It may be cut short: copy or compress it again."):
        # Given no file name, xopen goes by content.
        data = _read_all(xopen(io.BytesIO(data), "rb", threads=0), len(data))
    text = webencodings.decode(data, "utf-8")[0]
    del data
    # Byte order marks also turn up where files were joined.
    data = text.replace("\ufeff", "").encode()
    del text
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if data.startswith((b"{\\rtf", b"PK\x03\x04", b"%PDF")) or b"\0" in data[:4096]:
        raise InputError(
            "This is not plain text: it looks like rich text (RTF), an office document, an "
            "archive or other binary data. Unpack it, or save it as plain text in UTF-8."
        )
    return data


def _read_all(file: IO[bytes], likely_size: int) -> bytes:
    """Each read allocates all that it asks for, so a small file gets a small one."""
    blocks, size = [], 0
    while block := file.read(min(max(likely_size, size, 2**16), 2**26)):
        blocks.append(block)
        size += len(block)
        if size > MAX_FILE_BYTES:
            raise InputError(
                f"It holds more than phyloboot's limit of {MAX_FILE_BYTES // 2**30} GiB, "
                "once decompressed. Split it up."
            )
    return b"".join(blocks)


def lines_of(data: bytes) -> IO[str]:
    """Unlike a StringIO, this makes no copy."""
    return io.TextIOWrapper(io.BytesIO(data), "utf-8")
