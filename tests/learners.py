"""Small domains and learners that tests share, and that study files in tests load as plug-ins."""

import asyncio
import os
import signal
import time
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np

from agents import Agent, AgentStopped, Choice, LanguageAgent, Usage
from domains import Domain
from simulation import Chains, Study, run


class Line(Domain):
    """Evenly spaced points."""

    sigma = 1.0
    vocabulary_sizes = (2, 3)

    def __init__(self, size: int = 20):
        self.ids = [f"s{index}" for index in range(size)]
        self.coordinates = np.arange(size)


def wander(trial):
    """A label that depends on everything that a trial holds, so that any difference in a trial shows."""
    seen = (*trial.examples, *trial.history)
    number = {label: index for index, label in enumerate(trial.labels)}  # a listener's labels are letters
    total = sum((place + 1) * (t.stimulus.index + number.get(t.label, 0)) for place, t in enumerate(seen))
    return trial.labels[(total + trial.stimulus.index + trial.rng.integers(1000)) % len(trial.labels)]


class Wanderer(Agent):
    """`log` gets the process id at each trial."""

    free_settings = ("pause", "log")

    def __init__(self, pause: float = 0.0, log: Path | None = None, flavor: int = 0):
        self.pause, self.log = pause, log

    async def choose(self, trial):
        if self.log:
            note(self.log, os.getpid())
        if self.pause:
            await asyncio.sleep(self.pause)
        return Choice(wander(trial))


class Configured(Wanderer):
    def __init__(self, config: Path):
        super().__init__()


def note(path, text):
    with open(path, "a") as file:
        file.write(f"{text}\n")


class Paid(Wanderer):
    paid = True

    def running(self, context):
        self.context = context
        return super().running(context)

    async def choose(self, trial):
        call = await self.context.begin_call(trial, Usage(100, 1))
        try:
            return await super().choose(trial)
        finally:
            self.context.end_call(call, "ok", Usage(90, 2))


class Held(Paid):
    """From the generation `first` on, its calls stay in flight until the file `release` exists."""

    free_settings = ("log", "release", "first")

    def __init__(self, release: Path, first: int = 1, log: Path | None = None):
        super().__init__(log=log)
        self.release, self.first = release, first

    async def choose(self, trial):
        call = await self.context.begin_call(trial, Usage(100, 1))
        choice = await Wanderer.choose(self, trial)
        while trial.place.generation >= self.first and not self.release.exists():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        self.context.end_call(call, "ok", Usage(90, 2))
        return choice


class Heavy(Wanderer):
    """Needs its model's weights to itself, and notes in `events` when they are loaded and freed."""

    free_settings = ("events",)

    def __init__(self, model, events):
        super().__init__()
        self.model, self.events = model, events

    exclusive = property(lambda self: self.model)

    @asynccontextmanager
    async def weights(self):
        if self.model == "broken":
            raise AgentStopped("cannot load")
        self.events.append(f"+{self.model}")
        yield
        self.events.append(f"-{self.model}")

    @asynccontextmanager
    async def running(self, context):
        await context.share(self.model, self.weights)
        yield


class Doomed(Paid):
    """Kills its process on reaching the trial `fatal`, which is a phase, a generation and a position."""

    free_settings = ("log", "fatal")

    def __init__(self, log, fatal=None):
        super().__init__(log=log)
        self.fatal = fatal

    async def choose(self, trial):
        if (trial.phase, trial.place.generation, trial.position) == self.fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return await super().choose(trial)


class Sleeper(Wanderer):
    """Blocks the event loop, as a user's synchronous client would."""

    async def choose(self, trial):
        block(self.pause)
        return Choice(wander(trial))


def block(seconds):
    time.sleep(seconds)


class Spy(Agent):
    def __init__(self, **common):
        super().__init__(**common)
        self.trials = []

    async def choose(self, trial):
        self.trials.append(trial)
        return Choice(wander(trial))


class Reader(LanguageAgent):
    """Keeps the messages that it would have sent."""

    def __init__(self, **common):
        super().__init__(**common)
        self.sent = {}

    def settings(self):
        return {"wording": self.wording}

    async def choose(self, trial):
        place = trial.place
        key = (place.vocabulary_size, place.replicate, place.generation, trial.phase, trial.position)
        self.sent[key] = self.wording.messages(trial)
        return Choice(wander(trial), dict.fromkeys(trial.labels, -float(np.log(len(trial.labels)))))


class Parking(Agent):
    """Keeps what it has learned on itself, by place, and has room for one generation at a time."""

    def __init__(self):
        self.trained, self.entered, self.room = {}, 0, None

    @asynccontextmanager
    async def learning(self, lesson):
        self.room = self.room or asyncio.Lock()
        await asyncio.wait_for(self.room.acquire(), 5)
        self.entered += 1
        self.trained[lesson.place] = lesson.words
        yield
        del self.trained[lesson.place]
        self.room.release()

    async def choose(self, trial):
        return Choice(trial.labels[trial.rng.choice(self.trained[trial.place])])


class Monotone(Agent):
    async def choose(self, trial):
        return Choice(trial.labels[0])


def small_study(agents, domain=None, study=None, **chains):
    settings = {"replicates": 2, "generations": 3, "examples_per_word": 2} | chains
    return Study(domain=domain or Line(), agents=agents, chains=Chains(**settings), **(study or {}))


def quick(study, folder, **options):
    return run(study, folder, progress=False, report=False, **options)


class Keeper(Agent):
    """Keeps each generation's state on itself, by place."""

    def __init__(self):
        super().__init__()
        self.words = {}

    @asynccontextmanager
    async def learning(self, lesson):
        self.words[lesson.place] = [example.label for example in lesson.examples]
        yield

    async def choose(self, trial):
        await asyncio.sleep(0)
        return Choice(trial.rng.choice(self.words[trial.place]))
