"""The stand-in for PHYLIP's seqboot."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from phyloboot.api.generate import resample
from phyloboot.compat.layout import Letters, fixed_file, labelled_rows, padded
from phyloboot.errors import InputError
from phyloboot.io.alignments import read_alignment
from phyloboot.io.overlap import protect_inputs

METHODS = (
    "bootstrap",
    "jackknife",
    "permute species",
    "permute characters",
    "permute within species",
    "rewrite",
)
UNSUPPORTED = {"W": "site weights", "C": "site categories", "D": "other types of data"}
WEIGHT_SIGNS = np.frombuffer(b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", np.uint8)
# Shows a question, and returns the answer.
Ask = Callable[[str], str]


@dataclass
class Menu:
    replicates: int = 100
    interleaved: bool = True
    method: int = 0
    percent: float | None = None
    block: int = 1
    weights: bool = False

    def __str__(self) -> str:
        return (
            "\nBootstrapping algorithm, by phyloboot in place of seqboot\n\n"
            f"  J  Method: {METHODS[self.method]}\n"
            f"  %  Share of the sites: {'regular' if self.percent is None else self.percent}\n"
            f"  B  Block size: {self.block}\n  R  Replicates: {self.replicates}\n"
            f"  S  Write: {'just weights' if self.weights else 'data sets'}\n"
            f"  I  Interleaved: {'yes' if self.interleaved else 'no'}\n\n"
            "  Y to accept these, or a letter to change one"
        )

    def settle(self, ask: Ask) -> None:
        while (letter := ask(str(self))[:1].upper()) != "Y":
            if letter in UNSUPPORTED:
                raise InputError(
                    f"Option {letter} ({UNSUPPORTED[letter]}) is not supported by phyloboot."
                )
            if letter == "R":
                self.replicates = int(_number(ask, "Number of replicates?"))
            elif letter == "B":
                self.block = int(_number(ask, "Block size?"))
            elif letter == "%":  # it switches between the regular share and another
                self.percent = (
                    _number(ask, "Percentage of the sites?") if self.percent is None else None
                )
            elif letter == "J":
                self.method = (self.method + 1) % len(METHODS)
            self.interleaved ^= letter == "I"
            self.weights ^= letter == "S"
        if self.method > 1:
            raise InputError(f"Option J ({METHODS[self.method]}) is not supported by phyloboot.")


def _number(ask: Ask, question: str, accept: Callable[[float], bool] = lambda x: x > 0) -> float:
    """As seqboot does, ask again until the answer will do."""
    while True:
        try:
            value = float(ask(question).partition(" ")[0])
        except InputError:
            raise
        except ValueError:
            continue
        if np.isfinite(value) and accept(value):
            return value


def _destination(ask: Ask, name: str) -> tuple[str, bool]:
    """The file to write, and whether to append."""
    while Path(name).exists():
        choice = ask(f"{name} exists. Replace it, Append to it, write to a new File, or Quit?")[
            :1
        ].upper()
        if choice in ("R", "A"):
            return name, choice == "A"
        if choice == "Q":
            raise InputError(f"{name} was left as it is.")
        if choice == "F":
            name = ask("Please enter a new file name")
    return name, False


def _data_set(
    names: list[bytes], letters: Letters, interleaved: bool
) -> Iterator[bytes | memoryview]:
    """Sixty bases to a line, with the names on the first."""
    n_taxa, n_sites = letters.shape
    yield f"{n_taxa:5} {n_sites:5}\n".encode()
    indent, n_full = [b" " * len(names[0])], (n_sites - 1) // 60
    first, middle = (
        labelled_rows(names, letters[:, :60]),
        letters[:, 60 : 60 * n_full].reshape(n_taxa, -1, 60),
    )
    last = [labelled_rows(indent, letters[:, 60 * n_full :])] if n_full else []
    if not interleaved:
        rows = zip(first, labelled_rows(indent, middle), *last, strict=True)
        yield b"".join([piece.data for row in rows for piece in row])
        return
    blocks = [first, *labelled_rows(indent, middle.swapaxes(0, 1)), *last]
    yield b"\n".join([block.data for block in blocks])
    if n_full:
        yield b"\n"


def run_seqboot(ask: Ask) -> str:
    """Returns the name of the file that was written."""
    source = "infile"
    while not Path(source).is_file():
        source = ask(f"Cannot find the input file {source!r}. Please enter a new file name")
    data, menu = read_alignment(source, dataset=1, type="dna").expanded(), Menu()
    menu.settle(ask)
    seed = int(_number(ask, "Random number seed (must be odd)?", lambda x: x % 2 == 1)) % 2**64
    name, append = _destination(ask, "outweights" if menu.weights else "outfile")
    protect_inputs([source, "-"], [name], "Answer F, and name a new file.")
    fraction, block = menu.percent and menu.percent / 100, 1 if menu.method else menu.block
    if not menu.method:  # seqboot rounds down, to whole blocks
        n_blocks = int((menu.percent or 100) * data.n_sites / 100) // block
        fraction = max(n_blocks, 1) * block / data.n_sites
    series = resample(
        data,
        replicates=menu.replicates,
        jackknife=bool(menu.method),
        fraction=fraction,
        block=block,
        seed=seed,
    )
    with fixed_file(name) as file:
        if append:
            with Path(name).open("rb") as earlier:
                shutil.copyfileobj(earlier, file)
        for chunk in series.chunks:
            if menu.weights:
                file.writelines(map(_weight_lines, series.weights(chunk)))
                continue
            for letters in series.columns(data.letters, chunk):
                file.writelines(_data_set(padded(data.taxa, 10, 1), letters, menu.interleaved))
    return name


def _weight_lines(weights: np.ndarray) -> bytes:
    if weights.max() >= len(WEIGHT_SIGNS):
        raise InputError("A site was drawn more than 35 times, which a weights file cannot show.")
    signs = WEIGHT_SIGNS[weights].tobytes()
    return b"".join(signs[start : start + 60] + b"\n" for start in range(0, len(signs), 60))
