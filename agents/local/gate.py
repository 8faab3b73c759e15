"""Where generations wait for room for their caches."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Gate:
    """Admits at most `most` at once, in order of arrival. Nobody admitted is ever evicted."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._sizes: list[int] = []
        self._line = asyncio.Lock()
        self._left = asyncio.Event()

    @asynccontextmanager
    async def room(self, size: int, budget: float) -> AsyncIterator[None]:
        """Hold `size` bytes of `budget`. One that exceeds the whole budget goes in alone."""
        async with self._line:
            while self._sizes and (len(self._sizes) >= self._most or sum(self._sizes) + size > budget):
                self._left.clear()
                await self._left.wait()
            self._sizes.append(size)
        try:
            yield
        finally:
            self._sizes.remove(size)
            self._left.set()
