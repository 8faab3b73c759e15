"""Drives an agent as a run does, without a store."""

from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import numpy as np

from agents import Lesson, LogProbAgent, Place, Preflight, SlidingWindow, Turn
from domains import WCSColors

COLORS = WCSColors().stimuli()
SQUARES = WCSColors().stimuli("image")
WORDS = ("Narp", "Tovo", "Feglu")
SHARING = ("Tovo", "Tovi", "Toga", "Narp")
NESTED = ("Mib", "Mibo", "Narp")
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOL_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
GPT2 = "openai-community/gpt2"


class Context(AsyncExitStack):
    def __init__(self):
        super().__init__()
        self.shared, self.recorded = {}, {}

    async def share(self, key, open):
        if key not in self.shared:
            self.shared[key] = await self.enter_async_context(open())
        return self.shared[key]

    def record(self, name, value):
        self.recorded[name] = value

    @property
    def runner(self):
        (runner,) = self.shared.values()
        return runner


def agent_of(model, **settings):
    return LogProbAgent(model, **{"dtype": "float32", "memory": SlidingWindow(2, 2)} | settings)


def assert_exact(found, oracle, trials, **options):
    expected = np.array([oracle.log_probs(trial, **options) for trial in trials])
    print(f"largest error {np.abs(found - expected).max():.1e}")
    np.testing.assert_allclose(found, expected, atol=1e-3, rtol=0)


@contextmanager
def tokens_computed(context):
    """The number of tokens in each forward pass from now on, on any path."""
    passes = []

    def count(_, __, inputs):
        passes.append(inputs["input_ids"].numel())

    with context.runner.loaded.model.register_forward_pre_hook(count, with_kwargs=True):
        yield passes


def lesson_of(labels=WORDS, examples=3, stimuli=COLORS, replicate=0, generation=1):
    place = Place(1, len(labels), replicate, generation)
    rng = place.rng("training")
    taught = rng.choice(len(stimuli.ids), examples, replace=False)
    return Lesson(place, stimuli, labels, taught, rng.integers(len(labels), size=examples))


def preflight_of(agent, lesson, **options):
    return Preflight(lesson.stimuli, (lesson,), agent.memory.most, **options)


@asynccontextmanager
async def running(agent, lesson):
    await agent.prepare(preflight_of(agent, lesson))
    async with Context() as context, agent.running(context):
        yield context


def production(agent, lesson, count):
    """The first trials of a production phase, with made-up answers in their histories."""
    rng, turns, trials = lesson.place.rng("production"), (), []
    for position, index in enumerate(rng.permutation(len(lesson.stimuli.ids))[:count]):
        trials.append(lesson.trial("production", position, index, tuple(agent.memory.recall(turns))))
        turns += (Turn(trials[-1].stimulus, lesson.labels[rng.integers(len(lesson.labels))]),)
    return trials


def comprehension(lesson):
    return [lesson.trial("comprehension", position, index) for position, index in enumerate(lesson.taught)]


async def generation(agent, lesson, count):
    """The trials of a short generation, and their log-probabilities (trials, k)."""
    batch, serial = comprehension(lesson), production(agent, lesson, count)
    async with agent.learning(lesson) as learner:
        choices = [*await learner.choose_batch(batch), *[await learner.choose(trial) for trial in serial]]
    return batch + serial, table(choices)


def table(choices):
    return np.array([list(choice.log_probs.values()) for choice in choices])
