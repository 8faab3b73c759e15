"""A plug-in that blocks its event loop, or fails, costs a paid agent neither time nor answers."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager

import pytest

from agents import Choice, Usage
from domains import InputError
from simulation import Results
from tests.agents.hosted.rig import openai_agent
from tests.fakes import KEY, FakeOpenAI
from tests.learners import Paid, Wanderer, quick, small_study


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


class Caller(Paid):
    """A paid plug-in that only awaits. Its `calls` are those that it has answered."""

    def __init__(self):
        super().__init__(pause=0.001)
        self.calls = []

    async def choose(self, trial):
        choice = await super().choose(trial)
        self.calls.append(trial)
        return choice


def test_a_paid_plug_in_finishes_while_an_unpaid_one_blocks(tmp_path):
    caller = Caller()
    blocker = Blocker(caller, None)
    agents = {"blocker": blocker, "caller": caller}
    quick(small_study(agents, vocabulary_sizes=[2], replicates=1, generations=1), tmp_path)
    assert blocker.calls_seen >= 24


@pytest.mark.parametrize("exclusive", [None, "its own weights"])
def test_a_shared_resource_that_fails_to_close_loses_no_call_in_flight(tmp_path, exclusive):
    is_in_flight, has_failed = threading.Event(), threading.Event()

    @asynccontextmanager
    async def brittle():
        yield
        await asyncio.to_thread(is_in_flight.wait, 15)
        has_failed.set()
        raise OSError("the handle is gone")

    class Sharing(Wanderer):
        @asynccontextmanager
        async def running(self, context):
            await context.share("brittle", brittle)
            yield

    class Slow(Paid):
        never_blocks = True

        async def choose(self, trial):
            call = await self.context.begin_call(trial, Usage(100, 1))
            is_in_flight.set()
            await asyncio.to_thread(has_failed.wait, 15)
            await asyncio.sleep(0.3)
            self.context.end_call(call, "ok", Usage(90, 2))
            return Choice(trial.labels[0])

    Sharing.exclusive = exclusive
    design = {"vocabulary_sizes": [2], "replicates": 1, "generations": 1, "comprehension_check": False}
    with pytest.raises((InputError, OSError), match="the handle is gone") as failure:
        quick(small_study({"sharing": Sharing(), "slow": Slow()}, **design), tmp_path)
    assert len(Results(tmp_path).trials.query("agent == 'slow' and phase == 'production'")) == 1
    assert "Sharing raised OSError at " in str(failure.value)
