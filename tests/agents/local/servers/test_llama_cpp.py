"""Whole-label scores from a real llama.cpp server, against float32 transformers."""

import asyncio

import numpy as np
import pytest

from agents import LogProbAgent, SlidingWindow, Wording
from agents.local.servers.base import ScoringServer
from agents.local.servers.scorer import SlotLease
from domains import InputError
from tests.agents.hosted.rig import run, small_study
from tests.agents.local.harness import GPT2, SMOL, lesson_of, running
from tests.agents.local.oracle import Oracle
from tests.fakes.llama_server import llama_server

WORDING = Wording(example="{stimulus} is {label}", question="{stimulus} is?")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama") / "log", context=512) as url:
        yield url


@pytest.fixture
def completions(monkeypatch):
    """Each prompt sent so far, with the number of its tokens that the server says it computed."""
    seen, fetch = [], ScoringServer.fetch

    async def spy(server, path, body=None):
        reply = await fetch(server, path, body)
        if path == "/completion":
            seen.append((body["prompt"], reply["timings"]["prompt_n"]))
        return reply

    monkeypatch.setattr(ScoringServer, "fetch", spy)
    return seen


def served(address, model=SMOL, **settings):
    return LogProbAgent(model, server="llama.cpp", base_url=address, wording=WORDING, **settings)


@pytest.mark.slow
def test_chains_are_scored_as_transformers_does_and_each_generations_examples_are_computed_once(
    address, tmp_path, completions
):
    asked = []

    class Watched(LogProbAgent):
        async def choose(self, trial):
            asked.append((trial, await super().choose(trial)))
            return asked[-1][1]

    # Two chains take turns on one slot.
    agent = Watched(SMOL, server="llama.cpp", base_url=address, wording=WORDING, memory=SlidingWindow(1))
    study = small_study(tmp_path, {"a": agent}, count=3, generations=1, examples_per_word=1)
    assert run(study, tmp_path / "out").finished

    oracle = Oracle(SMOL, end="<|im_end|>")
    errors = [list(choice.log_probs.values()) - oracle.log_probs(trial, WORDING) for trial, choice in asked]
    assert len(errors) == 2 * (2 + 3)
    assert np.abs(errors).max() < 0.1

    # A request that starts computing before the assistant's "OK." is computing examples.
    acknowledgement = oracle.tokenizer.encode("OK", add_special_tokens=False)[0]
    trials = [(prompt, computed) for prompt, computed in completions if acknowledgement in prompt]
    assert sum(len(prompt) - computed < prompt.index(acknowledgement) for prompt, computed in trials) == 2


@pytest.mark.slow
async def test_labels_that_split_characters_or_begin_one_another_are_scored(address):
    lesson, agent = (
        lesson_of(("青", "赤", "Mib", "Mibo"), examples=1),
        served(address, memory=SlidingWindow(0)),
    )
    trial = lesson.trial("comprehension", 0, 0)
    async with running(agent, lesson):
        choice = await agent.choose(trial)
    expected = Oracle(SMOL, end="<|im_end|>").log_probs(trial, WORDING)
    assert list(choice.log_probs.values()) == pytest.approx(expected, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "examples", "cause"),
    [(GPT2, 1, "another model.*576 wide"), (SMOL, 20, "holds 512.*--ctx-size")],
)
async def test_another_model_or_a_short_context_is_refused(address, model, examples, cause):
    with pytest.raises(InputError, match=cause):
        async with running(served(address, model, memory=SlidingWindow(0)), lesson_of(examples=examples)):
            pass


async def test_a_generation_that_waits_for_another_learner_gives_up_its_slot(monkeypatch):
    monkeypatch.setattr("agents.local.servers.scorer.IDLE_SECONDS", 0.05)
    free = asyncio.Queue()
    free.put_nowait(0)
    first, second = SlotLease(free), SlotLease(free)
    async with first.use():
        pass
    assert free.empty()
    async with asyncio.timeout(5), second.use() as slot:
        assert slot == 0
