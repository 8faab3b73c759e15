"""What a launch shows while it works: progress bars on a terminal, and now and then a line elsewhere."""

import sys
import threading
import time
from contextlib import suppress
from datetime import timedelta
from typing import Self

from attrs import Factory, define
from rich import progress
from rich.console import Console

MOST_BARS = 8
BAR_SECONDS = 0.25
# Lines come soon at first, to show that a redirected run is alive, and then further apart.
FIRST_LINE_SECONDS = 5.0
LONGEST_LINE_SECONDS = 60.0


@define
class _Tally:
    total: int
    done: int = 0
    waited_until: float = Factory(time.monotonic)  # conditions with different weights take turns


class ProgressDisplay:
    """Counts each condition's trials, and shows the counts from a thread of its own. No run fails by it."""

    def __init__(self, is_visible: bool) -> None:
        self.is_visible = is_visible
        self._tallies: dict[str, _Tally] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._show, name="iicll-progress", daemon=True)

    def __enter__(self) -> Self:
        if self.is_visible and self._tallies:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()

    def add(self, name: str, trials: int) -> None:
        self._tallies[name] = _Tally(trials)

    def advance(self, name: str, trials: int) -> None:
        self._tallies[name].done += trials

    def say(self, text: str) -> None:
        if self.is_visible:
            with suppress(OSError, ValueError):  # the terminal may have closed
                print(text, file=sys.stderr, flush=True)

    def _show(self) -> None:
        console = Console(stderr=True)
        with suppress(OSError, ValueError):
            # A notebook passes for a terminal, but bars there would need ipywidgets.
            if console.is_terminal and not console.is_jupyter:
                self._show_bars(console)
            else:
                self._show_lines()

    def _show_bars(self, console: Console) -> None:
        bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("trials,"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=console,
            transient=True,
            auto_refresh=False,
            speed_estimate_period=600,
        )
        tasks = {name: bars.add_task(name, total=t.total, visible=False) for name, t in self._tallies.items()}
        with bars:
            while not self._closing.wait(BAR_SECONDS):
                shown = self._under_way()
                for name, tally in self._tallies.items():
                    bars.update(tasks[name], completed=tally.done, visible=name in shown)
                bars.refresh()

    def _show_lines(self) -> None:
        gap = FIRST_LINE_SECONDS
        while not self._closing.wait(gap):
            gap = min(2 * gap, LONGEST_LINE_SECONDS)
            for tally in self._tallies.values():
                if not tally.done:
                    tally.waited_until = time.monotonic()
            for name in self._under_way():
                tally = self._tallies[name]
                line = f"{time.strftime('%H:%M:%S')} {name}: {tally.done:,} of {tally.total:,} trials"
                if tally.done:
                    seconds = (time.monotonic() - tally.waited_until) * (tally.total / tally.done - 1)
                    line += f", about {timedelta(seconds=round(seconds))} left"
                self.say(line)

    def _under_way(self) -> list[str]:
        """The conditions to show: those with trials left, and first those that have begun."""
        unfinished = [name for name, tally in self._tallies.items() if tally.done < tally.total]
        return sorted(unfinished, key=lambda name: not self._tallies[name].done)[:MOST_BARS]
