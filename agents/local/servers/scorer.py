"""The label scorers that one agent's generations get from a server."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

import numpy as np
from attrs import frozen

from agents.local.encoding.encoder import EncodedPrompt, PromptEncoder
from agents.local.servers.base import ScoringServer, Tokens
from agents.randomness import Place
from agents.trials import Lesson, Trial
from domains.stimuli import Floats

# A generation that has asked nothing for this long is waiting for another learner, perhaps one that needs
# its slot. So the slot is given up, and no two learners can wait for each other.
IDLE_SECONDS = 1.0


async def score_labels(server: ScoringServer, prompt: EncodedPrompt, slot: int) -> Floats:
    """The summed log-probability (k,) of each label's tokens."""
    labels: list[Tokens] = [tuple(label.tolist()) for label in prompt.labels]
    branches = defaultdict(list)
    for label in labels:
        for place, token in enumerate(label):
            branches[label[:place]].append(token)
    found = await server.score(tuple(prompt.tokens.tolist()), branches, slot)
    return np.array([sum(found[label[:i]][token] for i, token in enumerate(label)) for label in labels])


class SlotLease:
    """One generation's hold on one of a server's slots, so that its examples are computed once."""

    def __init__(self, free_slots: asyncio.Queue[int]) -> None:
        self._free_slots, self._turn = free_slots, asyncio.Lock()
        self._slot: int | None = None
        self._timer: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def use(self) -> AsyncIterator[int]:
        async with self._turn:
            if self._timer:
                self._timer.cancel()
            if self._slot is None:
                self._slot = await self._free_slots.get()
            try:
                yield self._slot
            finally:
                self._timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.release)

    def release(self) -> None:
        if self._slot is not None and not self._turn.locked():
            self._free_slots.put_nowait(self._slot)
            self._slot = None


@frozen(eq=False)
class ServerScorer:
    """A `LabelScorer`. It has a `lease` if the server has slots."""

    server: ScoringServer
    encoder: PromptEncoder
    lease: SlotLease | None
    batch_size: int = 1

    async def score(self, trials: Sequence[Trial]) -> list[Floats]:
        return [await self._score(trial) for trial in trials]

    async def _score(self, trial: Trial) -> Floats:
        if self.lease is None:
            return await score_labels(self.server, self.encoder.encode(trial), slot=0)
        async with self.lease.use() as slot:
            return await score_labels(self.server, self.encoder.encode(trial), slot)


class ServerScorers:
    """Opens a scorer for each learner. The two learners of one generation share a slot."""

    def __init__(
        self, server: ScoringServer, encoder: PromptEncoder, free_slots: asyncio.Queue[int] | None
    ) -> None:
        self._server, self._encoder, self._free_slots = server, encoder, free_slots
        self._leases: WeakValueDictionary[Place, SlotLease] = WeakValueDictionary()

    @asynccontextmanager
    async def open(self, lesson: Lesson) -> AsyncIterator[ServerScorer]:
        scorer = self.scorer_for(lesson)
        try:
            yield scorer
        finally:
            if scorer.lease and not lesson.seat:
                scorer.lease.release()

    def scorer_for(self, asker: Lesson | Trial) -> ServerScorer:
        lease = None
        if self._free_slots is not None:
            lease = self._leases.setdefault(asker.place, SlotLease(self._free_slots))
        return ServerScorer(self._server, self._encoder, lease)
