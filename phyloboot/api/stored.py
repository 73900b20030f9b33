"""Results back from their folders."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from phyloboot.errors import InputError
from phyloboot.genome.quartets import QuartetResult
from phyloboot.genome.scan import ScanResult
from phyloboot.inference.comparison import Comparison
from phyloboot.inference.result import Result
from phyloboot.io.folder import RESULT, UNFINISHED, read_stored
from phyloboot.io.text import FilePath, library_errors, naming
from phyloboot.studies.result import StudyResult


def load_result(path: FilePath) -> Any:
    """A result that was stored with `output`: its folder, or the result.json in it."""
    file = Path(path, RESULT) if Path(path).is_dir() else Path(path)
    if not file.exists() and file.with_name(UNFINISHED).exists():
        raise InputError(f"The run in {path} is unfinished. Repeat its command to resume it.")
    document = read_stored(file)
    with naming(file), library_errors("a result", "It may have been edited."):
        command = document["run"]["command"]
        if command == "study":
            return StudyResult.from_dict(document, file.parent.resolve())
        if command == "scan":
            return ScanResult.from_dict(document, file.parent.resolve())
        if command == "quartets":
            return QuartetResult.from_dict(document)
        if command == "reproduce":
            from phyloboot.studies.published import Reproduction

            return Reproduction.from_dict(document)
        return (Comparison if command == "compare" else Result).from_dict(document)
