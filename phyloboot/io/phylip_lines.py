"""The lines of a PHYLIP file, with the number of sites on each."""

from __future__ import annotations

from bisect import bisect_left

from phyloboot import _core
from phyloboot.alignments.guess import DIGITS
from phyloboot.io.signs import BLANKS_AND_DIGITS as SKIPPED
from phyloboot.io.signs import POLYMORPHISM
from phyloboot.limits import MAX_NAME_LENGTH

DIGITS_AS_LETTERS = bytes.maketrans(DIGITS, b"A" * len(DIGITS))


class Lines:
    """The lines that are not blank."""

    def __init__(self, data: bytes, *, digits_are_sites: bool) -> None:
        self.data, self.digits_are_sites = data, digits_are_sites
        # The text again, byte for byte, with one sign for each site among those that are SKIPPED.
        self.signs = data
        if digits_are_sites:
            masked = POLYMORPHISM.sub(lambda states: b"?".ljust(len(states[0])), data)
            self.signs = masked.translate(DIGITS_AS_LETTERS)
        starts, self.sites_before = _core.scan_lines(self.signs)
        # Single items come quicker from a memoryview than from an array.
        self.starts, self.before = starts.data, self.sites_before.data
        self.count = len(starts) - 1

    def text(self, line: int, end: int | None = None) -> bytes:
        return self.data[self.starts[line] : self.starts[line + 1 if end is None else end]]

    def head(self, line: int) -> str:
        start = self.starts[line]
        end = self.data.find(b"\n", start, start + 4 * MAX_NAME_LENGTH)
        return self.data[start : end if end >= 0 else start + 4 * MAX_NAME_LENGTH].decode(
            errors="ignore"
        )

    def n_sites(self, start: int, end: int) -> int:
        """Between two offsets."""
        return len(self.signs[start:end].translate(None, SKIPPED))

    def number(self, line: int) -> int:
        return self.data.count(b"\n", 0, self.starts[line]) + 1

    def at(self, offset: int) -> int:
        return bisect_left(self.starts, offset)
