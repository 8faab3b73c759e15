"""A plug-in that blocks its event loop holds up no hosted agent."""

import time
from contextlib import asynccontextmanager

import pytest

from tests.agents.hosted.rig import openai_agent
from tests.fakes import KEY, FakeOpenAI
from tests.learners import Wanderer, quick, small_study


class Blocker(Wanderer):
    """Blocks until the server has had a number of calls, or a deadline has passed."""

    free_settings = ("server",)

    def __init__(self, server, exclusive):
        super().__init__()
        self.server, self._exclusive, self.calls_seen = server, exclusive, None

    @property
    def exclusive(self):
        return self._exclusive

    @asynccontextmanager
    async def learning(self, lesson):
        self.block()
        yield

    def block(self):
        deadline = time.monotonic() + 15
        while len(self.server.calls) < 24 and time.monotonic() < deadline:
            time.sleep(0.01)
        self.calls_seen = len(self.server.calls)


@pytest.mark.parametrize("exclusive", [None, "its own weights"])
def test_a_hosted_agent_finishes_while_a_plug_in_blocks(tmp_path, monkeypatch, exclusive):
    monkeypatch.setenv("FAKE_KEY", KEY)
    with FakeOpenAI() as server:
        blocker = Blocker(server, exclusive)
        agents = {"blocker": blocker, "hosted": openai_agent(server)}
        quick(small_study(agents, vocabulary_sizes=[2], replicates=1, generations=1), tmp_path)
    assert blocker.calls_seen >= 24
