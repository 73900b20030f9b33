"""A progress bar on standard error, which appears only once a run has proved long."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

PATIENCE = 0.7  # seconds


class ProgressBar:
    def __init__(self, quiet: bool) -> None:
        self.due = float("inf") if quiet else time.monotonic() + PATIENCE
        self.bar: Progress | None = None
        self.stage = ""

    def __call__(self, stage: str, done: float, total: float | None) -> None:
        if time.monotonic() < self.due:
            return
        self.due = time.monotonic() + 0.05
        if self.bar is None:
            self.bar = _start_bar()
        task = self.bar.task_ids[0]
        if stage != self.stage:
            self.stage = stage
            self.bar.reset(task, total=total, completed=int(done), description=stage)
        self.bar.update(task, total=total, completed=done)

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.stop()


def _start_bar() -> Progress:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    bar.add_task("")
    bar.start()
    return bar
