"""Two ways to do several things at once: a bounded pool of tasks, and an event loop on another thread."""

import asyncio
import contextvars
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from domains import InputError

T = TypeVar("T")


async def for_each(items: Sequence[T], work: Callable[[T], Awaitable[None]], at_once: int) -> None:
    """Work on some items at a time, in order. A failure starts no more, and cancels none."""
    waiting = deque(items)
    failures: list[Exception] = []

    async def worker() -> None:
        while waiting and not failures:
            try:
                await work(waiting.popleft())
            except Exception as failure:
                failures.append(failure)

    if min(at_once, len(items)) == 1:
        await worker()
    else:
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(at_once, len(items))):
                workers.create_task(worker())
    if failures:
        raise failures[0]


def on_new_loop(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Start `work` on an event loop in a thread of its own, which does not keep the program alive."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def host() -> None:
        try:
            outcome.set_result(asyncio.run(work))
        except SystemExit:
            # Left alone, it would end the program as if the run had finished.
            outcome.set_exception(InputError("A task that an agent started called sys.exit."))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(
        target=contextvars.copy_context().run, args=[host], name="iicll-loop", daemon=True
    ).start()
    return outcome
