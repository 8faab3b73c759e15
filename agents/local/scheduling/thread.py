"""A thread that runs calls in order, off the event loop."""

import asyncio
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


def drop_locals(error: BaseException | None) -> None:
    """Keep a stored error from holding the tensors, and the weights, of the frames that it came through."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


class ModelThread:
    """Unlike an executor's, it does not keep an interrupted program alive until a download ends."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        threading.Thread(target=self._serve, name="local-model", daemon=True).start()

    async def call(self, function: Callable[[], T]) -> T:
        future: Future[T] = Future()
        self._calls.put((future, function))
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            self._run(*call)
            # Whatever the call refers to must not outlive it while the thread waits.
            del call

    @staticmethod
    def _run(future: Future[T], function: Callable[[], T]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                drop_locals(error)
                future.set_exception(error)
