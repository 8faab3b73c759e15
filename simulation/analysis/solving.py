"""The bound of a large domain is slow, so it shows its progress, and a run solves it during the trials."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Self

import metrics

ShareDone = Callable[[float], None]

SECONDS_BETWEEN_LINES = 5.0
SHARE_BETWEEN_LINES = 0.05
# A signal that the system hands to another thread does not end an untimed wait.
POLL_SECONDS = 0.1


def progress_lines(stimuli: int) -> ShareDone:
    """A `progress` for the solver that prints a line now and then. A bound that is quick prints none."""
    last_time, last_share = time.monotonic(), -1.0

    def show(share: float) -> None:
        nonlocal last_time, last_share
        if stimuli < metrics.LARGE_DOMAIN or time.monotonic() - last_time < SECONDS_BETWEEN_LINES:
            return
        if share >= last_share + SHARE_BETWEEN_LINES:
            last_time, last_share = time.monotonic(), share
            with suppress(OSError, ValueError):  # the terminal may have closed
                line = f"Solving the bound for {stimuli:,} stimuli, which is done once: {share:.0%}"
                print(line, file=sys.stderr, flush=True)

    return show


class BackgroundBound:
    """Calls `solve` in another thread within a `with` block. Leaving the block waits for nothing.

    NumPy frees the interpreter for nearly all of the work. A small domain is left to be solved afterwards,
    since its solver limits the threads of the whole process, and so of the agents too.
    """

    def __init__(
        self, solve: Callable[[ShareDone], metrics.Bound], stimuli: int, shows_progress: bool
    ) -> None:
        self._solve, self._stimuli = solve, stimuli
        self._show = progress_lines(stimuli) if shows_progress else None
        self._future: Future[metrics.Bound] | None = None
        self._is_cancelled = False

    def __enter__(self) -> Self:
        if self._stimuli >= metrics.LARGE_DOMAIN:
            pool = ThreadPoolExecutor(1, "iicll-bound")
            self._future = pool.submit(self._solve, self._after_each_beta)
            pool.shutdown(wait=False)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_cancelled = True

    def result(self) -> metrics.Bound | None:
        """Wait for the bound. It is None for a small domain."""
        if self._future is None:
            return None
        while not wait([self._future], timeout=POLL_SECONDS).done:
            pass
        return self._future.result()

    def _after_each_beta(self, share: float) -> None:
        if self._is_cancelled:
            raise CancelledError
        if self._show:
            self._show(share)
