"""Caches, turns, repeatability, and how work ends."""

import asyncio
import threading
import weakref

import numpy as np
import pytest
import torch

from agents import AgentStopped, SlidingWindow
from agents.local import LogProbAgent
from agents.local.fast_path.steps import KeyValueCache
from agents.local.scoring.model import LoadedModel
from tests.agents.local.harness import (
    COLORS,
    NESTED,
    SQUARES,
    Context,
    comprehension,
    generation,
    lesson_of,
    preflight_of,
    production,
    running,
    table,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("family", "stimuli", "stride"),
    [("llama", COLORS, 1), ("llama", COLORS, 3), ("gpt2", COLORS, 3), ("gemma-vision", SQUARES, 3)],
)
async def test_a_trial_has_the_same_bits_in_company_and_after_resuming(tiny, family, stimuli, stride, dtype):
    agent = LogProbAgent(tiny(family), dtype=dtype, memory=SlidingWindow(2, stride))
    lesson, *others = (lesson_of(NESTED, 3, stimuli, replicate) for replicate in range(3))
    async with running(agent, lesson) as context:
        _, alone = await generation(agent, lesson, 9)
        together = await asyncio.gather(*(generation(agent, each, 9) for each in (*others, lesson)))
    assert context.recorded["scoring_path"] == "fast"
    np.testing.assert_array_equal(together[-1][1], alone)
    async with running(agent, lesson):
        trials, resumed = production(agent, lesson, 9), []
        for trial in trials:
            async with agent.learning(lesson):
                resumed.append(await agent.choose(trial))
        backwards = [await agent.choose(trial) for trial in reversed(trials)]
    np.testing.assert_array_equal(table(resumed), alone[3:])
    np.testing.assert_array_equal(table(backwards[::-1]), alone[3:])


@pytest.mark.parametrize("family", ["llama", "llama-base", "thinking"])
async def test_with_a_stride_most_trials_add_one_turn(tiny, passes, family):
    agent, lesson = LogProbAgent(tiny(family), memory=SlidingWindow(4, 4)), lesson_of()
    async with running(agent, lesson):
        passes.clear()
        await generation(agent, lesson, 14)
    prefix, batch, *trials = passes
    assert (len(prefix), len(batch), len(trials)) == (1, 1, 14)
    turn = trials[1][0][1]
    assert [position for position, [(_, rows, _)] in enumerate(trials) if rows > 1.5 * turn] == [8, 12]


@pytest.fixture
def cache_bytes(monkeypatch):
    """After each write to a cache: the bytes in all live caches, and where the written buffer lies."""
    live, seen, write = weakref.WeakSet(), [], KeyValueCache.write

    def spy(cache, layer, *rest):
        views = write(cache, layer, *rest)
        live.add(cache)
        total = sum(buffer.nbytes for each in live for pair in each.layers.values() for buffer in pair)
        seen.append((total, views[0].data_ptr()))
        return views

    monkeypatch.setattr(KeyValueCache, "write", spy)
    return seen


@pytest.mark.parametrize("shared", [False, True], ids=["cpu", "gpu"])
async def test_a_hundred_chains_compute_each_prefix_once_within_the_budget(
    tiny, passes, cache_bytes, request, shared
):
    if shared:
        request.getfixturevalue("as_on_gpu")
    agent = LogProbAgent(tiny("gpt2"), dtype="float32", memory=SlidingWindow(1))

    async def chain(replicate):
        for number in (1, 2):
            await generation(agent, lesson_of(examples=2, replicate=replicate, generation=number), 2)

    async with running(agent, lesson_of(examples=2)):
        await chain(100)
        one = cache_bytes[-1][0]
    agent.cache_gb = 4.5 * one / 1e9
    async with running(agent, lesson_of(examples=2)):
        passes.clear()
        await asyncio.gather(*map(chain, range(100)))
    assert sum(is_prefix for steps in passes for _, _, is_prefix in steps) == 200
    assert max(total for total, _ in cache_bytes) == (4 if shared else 2) * one


async def test_a_generation_never_copies_its_cache(tiny, cache_bytes):
    agent, lesson = LogProbAgent(tiny("llama"), memory=SlidingWindow(2, 2)), lesson_of()
    async with running(agent, lesson):
        cache_bytes.clear()
        await generation(agent, lesson, 8)
    assert len({address for _, address in cache_bytes}) == 3, "one buffer for each layer"


async def test_a_generation_larger_than_the_budget_runs_alone(tiny, cache_bytes):
    agent = LogProbAgent(tiny("llama"), cache_gb=1e-9)
    async with running(agent, lesson_of()):
        await generation(agent, lesson_of(), 1)
        one = cache_bytes[-1][0]
        await asyncio.gather(*(generation(agent, lesson_of(replicate=r), 2) for r in range(3)))
    assert max(total for total, _ in cache_bytes) == one


async def test_conditions_share_weights_and_free_them(tiny):
    lesson = lesson_of()
    warm, cold = LogProbAgent(tiny("llama")), LogProbAgent(tiny("llama"), temperature=0, chat=False)
    for agent in (warm, cold):
        await agent.prepare(preflight_of(agent, lesson))
    assert warm.exclusive == cold.exclusive != LogProbAgent(tiny("qwen")).exclusive
    async with Context() as context, warm.running(context), cold.running(context):
        await asyncio.gather(generation(warm, lesson, 2), generation(cold, lesson, 2))
        weights = [weakref.ref(weight) for weight in context.runner.loaded.model.parameters()]
    assert not any(weight() is not None for weight in weights)


@pytest.mark.parametrize("family", ["llama", "bloom", "stray-window"])
async def test_cancelling_ends_with_the_pass_under_way(tiny, family):
    agent, lesson = LogProbAgent(tiny(family), dtype="float32"), lesson_of()
    begun, go_on, threads = threading.Event(), threading.Event(), []

    def hold(*_):
        threads.append(threading.current_thread())
        begun.set()
        go_on.wait(60)

    async with running(agent, lesson) as context:
        context.runner.loaded.model.register_forward_pre_hook(hold)
        # This trial takes several passes on either path.
        task = asyncio.create_task(agent.choose(production(agent, lesson, 5)[-1]))
        await asyncio.to_thread(begun.wait, 60)
        task.cancel()
        await asyncio.wait([task])
        go_on.set()
    assert task.cancelled()
    assert len(threads) == 1
    assert threads[0] is not threading.current_thread()


def _overflow_past(monkeypatch, most):
    run = LoadedModel.run_steps

    def limited(loaded, steps):
        scores = run(loaded, steps)
        if len(steps) > most:
            raise torch.OutOfMemoryError("out of memory")
        return scores

    monkeypatch.setattr(LoadedModel, "run_steps", limited)


async def test_a_gpu_that_runs_out_of_memory_tries_smaller_passes(tiny, as_on_gpu, monkeypatch):
    agent = LogProbAgent(tiny("llama"), dtype="float32")
    lessons = [lesson_of(examples=5, replicate=replicate) for replicate in range(3)]
    async with running(agent, lessons[0]):
        roomy = await asyncio.gather(*(generation(agent, lesson, 3) for lesson in lessons))
        _overflow_past(monkeypatch, 1)
        cramped = await asyncio.gather(*(generation(agent, lesson, 3) for lesson in lessons))
    np.testing.assert_allclose([found for _, found in cramped], [found for _, found in roomy], atol=1e-4)


@pytest.mark.parametrize(("shared", "most"), [(False, 0), (True, 0)], ids=["cpu", "gpu"])
async def test_running_out_of_memory_stops_the_agent(tiny, monkeypatch, request, shared, most):
    if shared:
        request.getfixturevalue("as_on_gpu")
    agent, lesson = LogProbAgent(tiny("llama")), lesson_of()
    async with running(agent, lesson) as context:
        weight = weakref.ref(next(context.runner.loaded.model.parameters()))
        _overflow_past(monkeypatch, most)
        with pytest.raises(AgentStopped, match=r"ran out of memory.*cache_gb") as stop:
            await agent.choose_batch(comprehension(lesson))
    assert weight() is None, f"{stop.value!r} must not hold the weights"
