"""How one run is carried out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from phyloboot.io.folder import RunFolder
from phyloboot.parallel import Workers


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    seed: int = 0
    brent: bool = False
    workers: Workers = field(default_factory=Workers)
    folder: RunFolder | None = None

    @property
    def warnings(self) -> list[str]:
        return self.folder.warnings if self.folder else []

    @property
    def menu(self) -> list[list[str]] | None:
        """The matrices and kinds of variation for `auto`, if the run was begun with fewer."""
        return self.folder.menu if self.folder else None

    def resumed(self, fresh: dict[str, Any]) -> dict[str, Any]:
        """The state to go on from."""
        return (self.folder and self.folder.state) or fresh

    def checkpoint(self, state: dict[str, Any]) -> None:
        if self.folder:
            self.folder.checkpoint(state)
