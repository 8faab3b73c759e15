"""Agents wired to the fakes, with a context that only takes notes, and small studies for whole runs."""

import asyncio
import selectors
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager

import numpy as np
from attrs import Factory, define, frozen

import simulation
from agents import GeminiAgent, Lesson, OpenAIAgent, Place, Preflight, Trial, Turn
from domains import Stimulus, TableDomain
from tests.fakes import FakeGemini, FakeOpenAI, gemini, openai
from tests.learners import Line

LABELS = ("Tovo", "Feglu")
AWKWARD_LABELS = ('say "hi"', "back\\slash\\n", "a | b", "青い", "é'😀", "Mib", "Mibo")


def gemini_agent(server, model="gemini-x", **settings):
    safe = {"vertexai": False, "api_key_env": "FAKE_KEY", "requests_per_minute": None, "backoff": 0.002}
    return GeminiAgent(model, base_url=server.url, **safe | settings)


def openai_agent(server, model="served", **settings):
    safe = {"dialect": server.dialect, "api_key_env": "FAKE_KEY", "backoff": 0.002}
    return OpenAIAgent(model, base_url=server.url, **safe | settings)


@frozen
class BackEnd:
    server: type
    agent: object
    replies: object
    setup_calls: int


BACK_ENDS = {
    "gemini": BackEnd(FakeGemini, gemini_agent, gemini, 0),
    "openai": BackEnd(FakeOpenAI, openai_agent, openai, 2),
}


@define
class Notebook:
    """An `agents.Context`. `commit` stands for the wait on the disk."""

    commit: object = lambda: asyncio.sleep(0)
    shared: dict = Factory(dict)
    resources: AsyncExitStack = Factory(AsyncExitStack)
    recorded: dict = Factory(dict)
    booked: list = Factory(list)
    ended: dict = Factory(dict)

    async def share(self, key, open):
        if key not in self.shared:
            self.shared[key] = await self.resources.enter_async_context(open())
        return self.shared[key]

    def record(self, name, value):
        self.recorded[name] = value

    async def begin_call(self, trial, expected):
        self.booked.append((trial, expected))
        call = len(self.booked) - 1
        await self.commit()
        return call

    def end_call(self, call, outcome, usage=None):
        assert call not in self.ended
        self.ended[call] = outcome, usage

    @property
    def outcomes(self):
        """How the calls for trials ended."""
        return [self.ended[call][0] for call, (trial, _) in enumerate(self.booked) if trial]

    @property
    def last_usage(self):
        return self.ended[len(self.booked) - 1][1]


async def until(condition):
    """Wait for something that a test's next step depends on, however slow the machine is."""
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


@asynccontextmanager
async def never_finishing(*works):
    """Run these coroutines during a block, check that they are still waiting after it, and cancel them."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        yield
        assert not any(task.done() for task in tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def hold_until_one_call_ends(notebook):
    """Let the disk pass the next call at once, and hold the later ones until that one has ended."""
    first = len(notebook.booked)

    async def commit():
        if len(notebook.booked) > first + 1:
            await until(lambda: first in notebook.ended)

    notebook.commit = commit


class JumpingClock(selectors.DefaultSelector):
    """Every timer fires `lateness` seconds late, as on a busy machine."""

    now, lateness, wakes = 0.0, 0.0, 0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and no timer is set"
        if timeout:
            self.now += timeout + self.lateness + 1e-9
            self.wakes += 1
        return super().select(0)


def play(clock, *works):
    """Run these coroutines on a loop whose clock jumps to the next timer."""

    async def together():
        await asyncio.gather(*works)

    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(clock)) as runner:
        runner.run(together())


def preflight(**known):
    lesson = Lesson(Place(), Line(4).stimuli(), LABELS, np.arange(2), np.arange(2))
    return Preflight(lesson.stimuli, (lesson,), 0, **known)


@asynccontextmanager
async def running(agent, notebook=None, **known):
    notebook = notebook or Notebook()
    await agent.prepare(preflight(recorded=notebook.recorded, **known))
    is_first_user = not notebook.shared
    try:
        async with agent.running(notebook):
            yield notebook
    finally:
        if is_first_user:
            await notebook.resources.aclose()
    assert len(notebook.ended) == len(notebook.booked)


def learning(agent):
    """The agent's learner for one generation, as a context."""
    return agent.learning(preflight().lessons[0])


def stimulus(shown):
    return Stimulus("s", 0, shown, np.zeros(0), np.zeros(0))


def trial(position=0, labels=LABELS, shown=None):
    examples = tuple(Turn(stimulus(f"[{index}.5]"), label) for index, label in enumerate(labels))
    asked = stimulus(shown or f"[0.{position}]")
    return Trial(asked, labels, examples, place=Place(1, len(labels), 0, 1), position=position)


def write_table(folder, count=12):
    path = folder / "stimuli.csv"
    path.write_text("name,x,y\n" + "".join(f"s{i},{i % 4},{i // 4}\n" for i in range(count)))
    return path


def small_study(folder, agents, budget=None, count=12, **chains):
    """By default 2 chains of 2 generations, each of 4 + 12 trials."""
    design = {"vocabulary_sizes": [2], "replicates": 2, "generations": 2, "examples_per_word": 2}
    return simulation.Study(
        domain=TableDomain(write_table(folder, count), id="name", features=["x", "y"], sigma=1),
        agents=agents,
        chains=simulation.Chains(stop_on_collapse=False, **design | chains),
        budget=budget or simulation.Budget(),
    )


SMALL_STUDY_TRIALS = 2 * 2 * (4 + 12)


def run(study, folder):
    return simulation.run(study, folder, progress=False, report=False)


def write_study(folder, server, *lines):
    """A study file for a Gemini fake, of the same design as `small_study`."""
    write_table(folder)
    path = folder / "study.toml"
    path.write_text(
        f"""
        domain = {{ kind = "table", path = "stimuli.csv", id = "name", features = ["x", "y"], sigma = 1 }}
        [chains]
        vocabulary_sizes = [2]
        replicates = 2
        generations = 2
        examples_per_word = 2
        stop_on_collapse = false
        [agents.a]
        kind = "gemini"
        model = "gemini-x"
        vertexai = false
        base_url = "{server.url}"
        api_key_env = "FAKE_KEY"
        requests_per_minute = 60000
        backoff = 0.002
        """
        + "\n".join(lines)
    )
    return path


def command(*arguments):
    line = [sys.executable, "-m", "simulation", *map(str, arguments)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
