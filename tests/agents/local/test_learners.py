"""A generation's learner: subclasses, trials in a tree, and the reference game."""

import asyncio

import numpy as np
import pytest
from attrs import evolve

from agents import LogProbAgent, SlidingWindow, Wording
from agents.interface import learner_to_ask
from agents.local.scheduling.budget import CacheBudget
from agents.local.scoring import prefix_cache
from agents.trials import Growth
from domains import InputError
from tests.agents.local.harness import (
    COLORS,
    SHARING,
    SQUARES,
    agent_of,
    assert_exact,
    lesson_of,
    preflight_of,
    production,
    running,
    table,
    tokens_computed,
)
from tests.agents.local.oracle import Oracle

pytestmark = pytest.mark.slow

SHORT = Wording(example="{stimulus} is {label}", question="{stimulus} is ")
GAME = Growth(interactions=6, shows_failures=True, lettered_candidates=3)


class Counting(LogProbAgent):
    asked = 0

    async def choose(self, trial):
        self.asked += 1
        return await super().choose(trial)


@pytest.mark.parametrize("yields_its_learner", [True, False])
async def test_a_subclass_is_asked_through_choose_and_keeps_each_generations_cache(
    tiny, passes, yields_its_learner
):
    agent, lessons = (
        Counting(tiny("llama"), memory=SlidingWindow(0)),
        [lesson_of(replicate=r) for r in range(2)],
    )

    async def answer(lesson):
        async with agent.learning(lesson) as yielded:
            learner = learner_to_ask(agent, yielded if yields_its_learner else None)
            assert learner.batch_size == 1 or not yields_its_learner
            for trial in production(agent, lesson, 4):
                await learner.choose(trial)

    async with running(agent, lessons[0]):
        passes.clear()
        await asyncio.gather(*map(answer, lessons))
    assert agent.asked == 8
    assert sum(is_prefix for steps in passes for _, _, is_prefix in steps) == 2


@pytest.mark.parametrize(
    ("family", "stimuli"),
    [
        ("llama-base", COLORS),
        ("gemma", COLORS),
        ("qwen3.5", COLORS),
        ("qwen-vision", SQUARES),
        ("gemma-vision", SQUARES),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_trials_without_history_share_their_beginnings(tiny, monkeypatch, family, stimuli):
    monkeypatch.setattr(prefix_cache, "TREE_WANTED_ROWS", 64)
    agent, lesson = agent_of(tiny(family), wording=SHORT), lesson_of(SHARING, stimuli=stimuli)
    # Neighbouring chips begin alike, and one is asked twice.
    trials = [
        lesson.trial("comprehension", position, index) for position, index in enumerate([*range(20), 7])
    ]
    async with running(agent, lesson) as context, agent.learning(lesson) as learner:
        await learner.choose(trials[-1])
        with tokens_computed(context) as apart:
            one_by_one = table([await learner.choose(trial) for trial in trials])
        with tokens_computed(context) as together:
            found = table(await learner.choose_batch(trials))
    assert sum(together) < sum(apart)
    np.testing.assert_allclose(found, one_by_one, atol=1e-3)
    assert_exact(found[::5], Oracle(agent.model), trials[::5], wording=SHORT)


def _game(lesson):
    """Each request of a short game in which every third interaction fails, and then of production."""
    requests = []
    for turn in range(GAME.interactions):
        candidates = [50 * turn + offset for offset in range(3)]
        requests.append([lesson.trial("comprehension", turn, candidates[0])])
        if turn % 2:
            requests.append([lesson.listening_trial("comprehension", turn, 1, candidates)])
        else:
            requests.append(
                [lesson.trial("comprehension", 3 * turn + i, c) for i, c in enumerate(candidates)]
            )
        if turn % 3 == 1:
            lesson = lesson.with_failure(candidates[0], turn % 2)
        else:
            lesson = lesson.with_examples([*lesson.taught, candidates[0]], [*lesson.words, turn % 2])
    return requests, lesson


@pytest.mark.parametrize(
    ("family", "stimuli"),
    [("llama", COLORS), ("llama-base", COLORS), ("qwen3.5", COLORS), ("gemma-vision", SQUARES)],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_interaction_computes_only_what_is_new_and_resumes_to_the_same_bits(tiny, family, stimuli):
    agent, lesson = agent_of(tiny(family)), evolve(lesson_of(examples=30, stimuli=stimuli), growth=GAME)
    requests, grown = _game(lesson)
    requests += [[trial] for trial in production(agent, grown, 2)]
    async with running(agent, lesson) as context:
        found, costs = [], []
        async with agent.learning(lesson) as learner:
            for trials in requests:
                with tokens_computed(context) as passes:
                    found.append(table(await learner.choose_batch(trials)))
                costs.append(sum(passes))
        for index in (5, 7, 10, 13):
            async with agent.learning(lesson) as learner:
                np.testing.assert_array_equal(
                    table(await learner.choose_batch(requests[index])), found[index]
                )
    assert max(costs[1:]) < costs[0] / 2.5
    for index in (5, 7, 13):
        assert_exact(found[index], Oracle(agent.model), requests[index])


async def test_a_game_that_would_outgrow_the_context_is_refused(tiny):
    agent = agent_of(tiny("gpt2"))
    await agent.prepare(preflight_of(agent, lesson_of()))
    with pytest.raises(InputError, match=r"holds 2,048.*interactions"):
        await agent.prepare(preflight_of(agent, evolve(lesson_of(), growth=Growth(interactions=120))))


async def test_both_seats_of_one_agent_share_a_cache_that_holds_the_whole_game(tiny):
    agent, lesson = agent_of(tiny("llama"), cache_gb=1e-9), evolve(lesson_of(), growth=GAME)
    requests, grown = _game(lesson)
    async with (
        running(agent, lesson),
        agent.learning(lesson) as learner,
        agent.learning(evolve(lesson, seat=1)) as partner,
    ):
        assert partner.scorer is learner.scorer
        await learner.choose_batch(requests[0])
        layers = learner.scorer.cache.storage._cache.layers
        buffers = layers[0]
        for trial in production(agent, grown, 4):
            await partner.choose(trial)
        assert layers[0] is buffers


async def test_partners_never_wait_for_learners_and_the_budget_still_binds():
    budgets, held, most = [CacheBudget(2), CacheBudget(2)], [0, 0], []

    async def play(learners, partners):
        async with budgets[learners].room(10, 15, seat=0):
            held[learners] += 1
            await asyncio.sleep(0)
            async with budgets[partners].room(10, 15, seat=1):
                held[partners] += 1
                await asyncio.sleep(0)
                most.append(max(held))
                held[partners] -= 1
            held[learners] -= 1

    seats = np.random.default_rng(0).integers(2, size=(60, 2))
    await asyncio.wait_for(asyncio.gather(*(play(*pair) for pair in seats)), 10)
    assert max(most) == 2
