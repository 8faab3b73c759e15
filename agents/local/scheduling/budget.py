"""Where generations wait for room for their caches."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class CacheBudget:
    """Admits learners in order of arrival, at most `most_learners` at once. None is ever evicted.

    Where both players of a game need room here, the partner (seat 1) asks while the learner (seat 0) already
    holds some. So each seat has its own queue, and nobody waits for those in an earlier seat.
    """

    def __init__(self, most_learners: int) -> None:
        self._most_learners = most_learners
        self._admitted: list[tuple[int, int]] = []
        self._queues: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._someone_left = asyncio.Event()

    @asynccontextmanager
    async def room(self, size: int, total: float, seat: int) -> AsyncIterator[None]:
        """Hold `size` of the `total` bytes. A learner with nobody to wait for goes in whatever its size."""
        async with self._queues[seat]:
            while self._must_wait(size, total, seat):
                self._someone_left.clear()
                await self._someone_left.wait()
            self._admitted.append((seat, size))
        try:
            yield
        finally:
            self._admitted.remove((seat, size))
            self._someone_left.set()

    def _must_wait(self, size: int, total: float, seat: int) -> bool:
        used = sum(held for _, held in self._admitted)
        is_full = len(self._admitted) >= self._most_learners or used + size > total
        return is_full and any(other >= seat for other, _ in self._admitted)
