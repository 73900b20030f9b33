"""The output folder of a run: refused, replaced, or resumed from its checkpoint.

Files grow in a hidden subfolder, and move out when the run is complete, result.json last.
"""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO

from phyloboot import _core
from phyloboot._version import __version__
from phyloboot.errors import InputError, listing
from phyloboot.io.files import atomic_file, make_durable, unwritable
from phyloboot.io.text import FilePath

FORMAT_VERSION = 1
BUILD = f"phyloboot {__version__} ({_core.instruction_set})"
RESULT, CHECKPOINT, UNFINISHED = "result.json", "checkpoint.json", ".phyloboot-unfinished"
SECONDS_PER_CHECKPOINT = 0.5


def to_json(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def read_stored(path: Path) -> dict[str, Any]:
    """A result or a checkpoint."""
    try:
        document = json.loads(path.read_bytes())
        version = int(document["format_version"])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not a file that phyloboot stored, or it is damaged.") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, from a newer phyloboot. Upgrade to read it."
        )
    return document


class RunFolder:
    """`settings` holds all that decides the results; `names`, every file the command may write.

    After entry, `finished` is the stored result if this same run is complete, and `state` is
    what its last checkpoint saved if it was cut short. `settings["seed"]` may be None: an
    unfinished run then lends its seed.
    """

    def __init__(
        self, path: FilePath, settings: dict[str, Any], names: Sequence[str], force: bool
    ) -> None:
        if path in ("", "-") or Path(path).is_file():
            raise InputError(f"Cannot write to {os.fspath(path)!r}: -o needs a folder here.")
        self.path, self.names, self.force = Path(path), [*names, RESULT], force
        self.settings = json.loads(json.dumps(settings))
        self.work = self.path / UNFINISHED
        self.finished: dict[str, Any] | None = None
        self.state: dict[str, Any] | None = None
        self.warnings: list[str] = []
        self._sizes: dict[str, int] = {}
        self._files: dict[str, BinaryIO] = {}
        self._due = time.monotonic() + SECONDS_PER_CHECKPOINT

    def __enter__(self) -> RunFolder:
        with ExitStack() as stack, unwritable(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            lock = os.open(self.path, os.O_RDONLY)
            stack.callback(os.close, lock)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"Another run is writing to {self.path}.") from None
            except OSError:
                pass  # Some network file systems have no locks.
            else:
                # Closing would not unlock it while a process forked meanwhile lives.
                stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)
            self._look_inside()
            if self.state is None:
                shutil.rmtree(self.work, ignore_errors=True)
            if self.finished is None:
                self.work.mkdir(exist_ok=True)
                stack.callback(self._tidy)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _tidy(self) -> None:
        for file in self._files.values():
            with suppress(OSError):  # what is past the checkpoint will be done again
                file.close()
        if not (self.work / CHECKPOINT).exists():
            shutil.rmtree(self.work, ignore_errors=True)

    def _look_inside(self) -> None:
        if folders := [name for name in self.names if (self.path / name).is_dir()]:
            raise InputError(f"{self.path / folders[0]} is a folder. Choose another -o.")
        if self.force:
            # A run that was killed while moving out must not stay mixed with the one before it.
            with suppress(InputError):
                if written := read_stored(self.work / CHECKPOINT).get("complete"):
                    self._move_out(written)
            return
        if (self.work / CHECKPOINT).exists():
            checkpoint = read_stored(self.work / CHECKPOINT)
            if self.settings["seed"] is None:
                self.settings["seed"] = checkpoint["run"]["seed"]
            self._require_same(checkpoint["run"], "an unfinished run")
            if checkpoint["complete"] is None:
                self.state, self._sizes = checkpoint["state"], checkpoint["sizes"]
                if checkpoint["build"] != BUILD:
                    self.warnings.append(
                        f"This run was begun by {checkpoint['build']} and finished by {BUILD}. "
                        "It is valid, but a run by either alone may differ in its last digits."
                    )
                return
            self._move_out(checkpoint["complete"])
        if present := [name for name in self.names if os.path.lexists(self.path / name)]:
            try:
                stored = read_stored(self.path / RESULT)
            except InputError:
                raise InputError(
                    f"{self.path} already holds {listing(present)}. Use --force to replace that."
                ) from None
            self._require_same(stored.get("run", {}), "the results of a run")
            # With a file gone, the run is done again: it gives the same files.
            if set(stored.get("files", ())) <= set(present):
                self.finished = stored

    def _require_same(self, stored: dict[str, Any], what: str) -> None:
        keys = sorted(stored.keys() | self.settings.keys())
        if changed := [key for key in keys if stored.get(key) != self.settings.get(key)]:
            raise InputError(
                f"{self.path} already holds {what} that differs from this one in "
                f"{listing(changed)} (its seed was {stored.get('seed')}). Use --force to "
                "replace it, or choose another -o."
            )

    def open(self, name: str) -> BinaryIO:
        """A file to append to, holding what it held at the last checkpoint."""
        file = self._files[name] = (self.work / name).open("ab")
        size = self._sizes.get(name, 0)
        if file.tell() < size:
            raise InputError(f"{self.work / name} has been cut short. Start again with --force.")
        file.truncate(size)
        file.seek(size)
        return file

    def write(self, name: str, content: str | bytes) -> None:
        self._sizes.pop(name, None)
        self.open(name).write(content.encode() if isinstance(content, str) else content)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def checkpoint(self, state: dict[str, Any]) -> None:
        """Save the state with the open files' sizes, if it is time to."""
        if self.is_due:
            started = time.monotonic()
            self._save(state, None)
            self._due = (
                time.monotonic() + SECONDS_PER_CHECKPOINT + 20 * (time.monotonic() - started)
            )

    def finish(self, document: dict[str, Any]) -> None:
        stored = {"format_version": FORMAT_VERSION, **document}
        stored |= {"run": self.settings, "files": list(self._files)}
        self.write(RESULT, to_json(stored))
        self._save(None, list(self._files))
        self._move_out(list(self._files))

    def _save(self, state: dict[str, Any] | None, complete: list[str] | None) -> None:
        for file in self._files.values():
            make_durable(file)
        checkpoint = {
            "format_version": FORMAT_VERSION,
            "run": self.settings,
            "build": BUILD,
            "sizes": {name: file.tell() for name, file in self._files.items()},
            "state": state,
            "complete": complete,
        }
        with atomic_file(self.work / CHECKPOINT, force=True) as file:
            file.write(json.dumps(checkpoint).encode())

    def _move_out(self, written: list[str]) -> None:
        """Safe to repeat, if it was cut short."""
        earlier = []
        with suppress(InputError):
            earlier = read_stored(self.path / RESULT).get("files", [])
        for name in self.names:
            if name not in written and name in earlier:
                (self.path / name).unlink(missing_ok=True)
        left = {path.name for path in self.work.iterdir()}
        for name in written:
            if name in left:
                (self.work / name).replace(self.path / name)
        shutil.rmtree(self.work)
