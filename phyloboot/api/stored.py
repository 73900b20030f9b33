"""Results back from their folders."""

from __future__ import annotations

from pathlib import Path

from phyloboot.inference.result import Result
from phyloboot.io.folder import RESULT, read_stored
from phyloboot.io.text import FilePath, library_errors, naming


def load_result(path: FilePath) -> Result:
    """A result that was stored with `output`: its folder, or the result.json in it."""
    file = Path(path, RESULT) if Path(path).is_dir() else Path(path)
    document = read_stored(file)
    with naming(file), library_errors("a result", "It may have been edited."):
        return Result.from_dict(document)
