"""Waiting for work from ordinary code, and stopping it in order on Ctrl-C, SIGTERM or a closed terminal."""

import signal
import threading
import time
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from simulation.runtime.concurrency import on_new_loop

T = TypeVar("T")

# A signal that the system hands to another thread does not end an untimed wait.
POLL_SECONDS = 0.1
# An agent that blocks its loop cannot be made to stop. This is how long it gets, if no call is in flight.
GIVE_UP_SECONDS = 6.0
# `timeout` and other wrappers deliver one signal twice: to the process, and then to its group.
ECHO_SECONDS = 0.25


class Interruptible(Protocol):
    def interrupt(self) -> None:
        """Start nothing new, and end once the paid calls in flight have been answered."""

    def abandon(self) -> None:
        """Save what has been answered, and wait for nothing."""

    @property
    def calls_in_flight(self) -> int: ...


def block_on(work: Coroutine[Any, Any, T], target: Interruptible | None = None) -> T:
    """Run `work` on a loop in another thread, which leaves this one free for its own loop and for signals.

    The first signal interrupts `target`, and a second abandons it. Either way `KeyboardInterrupt` follows.
    """
    with _signals_as_interrupts():
        outcome = on_new_loop(work)
        try:
            while not wait([outcome], timeout=POLL_SECONDS).done:
                pass
        except KeyboardInterrupt:
            if target:
                _wind_down(outcome, target)
            raise
    return outcome.result()


def _wind_down(outcome: Future[Any], target: Interruptible) -> None:
    try:
        target.interrupt()
        deadline = time.monotonic() + GIVE_UP_SECONDS
        while not wait([outcome], timeout=POLL_SECONDS).done and time.monotonic() < deadline:
            if target.calls_in_flight:
                deadline = time.monotonic() + GIVE_UP_SECONDS
    finally:
        # If the last answers could not be saved, this raises, and nobody is told that they were.
        target.abandon()


@contextmanager
def _signals_as_interrupts() -> Iterator[None]:
    """Let SIGTERM, which schedulers send, and SIGHUP act as Ctrl-C."""
    first: float | None = None

    def on_signal(number: int, _: object) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            raise KeyboardInterrupt
        # A closing terminal sends SIGHUP twice, and neither is a request to hurry.
        if number in (signal.SIGINT, signal.SIGTERM) and time.monotonic() - first > ECHO_SECONDS:
            raise KeyboardInterrupt

    previous = {}
    if threading.current_thread() is threading.main_thread():
        previous[signal.SIGTERM] = signal.signal(signal.SIGTERM, on_signal)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            previous[signal.SIGINT] = signal.signal(signal.SIGINT, on_signal)
        # Under `nohup` the signal is ignored, and the run is meant to go on.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            previous[signal.SIGHUP] = signal.signal(signal.SIGHUP, on_signal)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
