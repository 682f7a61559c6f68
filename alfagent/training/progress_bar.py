"""Live progress on standard error, as a callback."""

import time
from typing import Any

from rich import progress
from rich.console import Console

from alfagent.records import Generation

SECONDS_BETWEEN_LINES = 5.0  # where there is no terminal to redraw


class ProgressBar:
    def __init__(self, label: str = "Evolving") -> None:
        self._label, self._console = label, Console(stderr=True, markup=False, highlight=False)
        self._display = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=12),
            progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._display.add_task(label)
        self._last_line = -SECONDS_BETWEEN_LINES
        self._generation: Generation | None = None

    def on_training_start(self, variables: dict[str, Any], _: dict[str, Any]) -> None:
        self._display.update(self._task, total=variables["total_generations"])
        if self._console.is_terminal:
            self._display.start()

    def update_locals(self, variables: dict[str, Any]) -> None:
        self._generation = variables["generation"]

    def on_step(self) -> None:
        generation = self._generation
        assert generation is not None
        best = "" if generation.best_fitness is None else f", best {generation.best_fitness:,.1f}"
        if episodes := generation.metrics.get("best/episodes"):
            radius = (generation.metrics["best/high"] - generation.metrics["best/low"]) / 2
            best += f" \N{PLUS-MINUS SIGN} {radius:,.1f} over {episodes:.0f} episodes"
        text = f"{self._label}: generation {generation.number}{best}"
        self._display.update(self._task, advance=1, description=text)
        due = time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES
        if due and not self._console.is_terminal:
            self._console.print(text, soft_wrap=True)
            self._last_line = time.monotonic()

    def on_training_end(self) -> None:
        if self._console.is_terminal:
            self._display.stop()
