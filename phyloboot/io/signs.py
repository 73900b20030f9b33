"""Telling the parts of an alignment file from the notes around them."""

import re

from phyloboot.alignment import ENCODE

# Taxa, sites, PAML's option letters, and perhaps a remark.
PHYLIP_HEADER = re.compile(
    rb"^[ \t]*(\d{1,30})[ \t]+(\d{1,30})((?:[ \t]+[SIPGCsipgc]{1,3}\b)*)"
    rb"(?:[ \t]+[A-Za-z].*|[ \t]*)$",
    re.M,
)
BLANKS_AND_DIGITS = bytes(range(33)) + b"0123456789"


def looks_like_bases(text: bytes, least: int) -> bool:
    """Text that is skipped must not look like this, or data could be lost unseen."""
    letters = text.translate(None, BLANKS_AND_DIGITS).upper()
    return (
        len(letters) >= least
        and 0 not in letters.replace(b".", b"").translate(ENCODE)
        and len(letters.translate(None, b"ACGTUN?-.")) < 0.4 * len(letters)
        and bool(letters.strip(b"-."))
    )
