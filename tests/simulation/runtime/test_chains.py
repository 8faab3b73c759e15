"""The chain procedure, seen from the learner's side."""

import asyncio
from collections import Counter, defaultdict
from itertools import pairwise, product

import numpy as np
import pytest

from agents import Agent, ChainStopped, Choice, NearestNeighborAgent, SlidingWindow, VectorAgent
from domains import InputError, WCSColors
from simulation import Chains, Naming, Results, Scoring, Study, run_async
from simulation.experiment.words import nonsense_words
from tests.learners import Heavy, Line, Monotone, Spy, Wanderer, quick, small_study, wander

OFFLINE = Scoring(need="uniform", references=[])


def pairs(turns):
    return [(turn.stimulus.id, turn.label) for turn in turns]


@pytest.mark.slow
def test_every_trial_has_the_examples_history_and_order_of_the_method(tmp_path):
    spy, domain = Spy(), WCSColors()
    chains = Chains(vocabulary_sizes=[2, 14], replicates=2, generations=2)
    table = quick(Study(domain=domain, agents={"spy": spy}, chains=chains, scoring=OFFLINE), tmp_path).trials
    asked = defaultdict(list)
    for trial in spy.trials:
        asked[trial.place.vocabulary_size, trial.place.replicate, trial.place.generation].append(trial)
    orders = set()
    for size, replicate in product([2, 14], range(2)):
        rows = table[(table.vocabulary_size == size) & (table.replicate == replicate)]
        previous = dict(zip(*rows.loc[rows.phase == "start", ["stimulus", "label"]].T.values, strict=True))
        counts = Counter(previous.values())
        assert len(counts) == size
        assert max(counts.values()) - min(counts.values()) <= 1
        for generation in (1, 2):
            trials = asked.pop((size, replicate, generation))
            examples = pairs(trials[0].examples)
            assert len(dict(examples)) == len(examples) == 6 * size
            assert all(previous[stimulus] == label for stimulus, label in examples)
            assert all(pairs(t.examples) == examples and sorted(t.labels) == sorted(counts) for t in trials)
            check, production = trials[: 6 * size], trials[6 * size :]
            assert all(t.phase == "comprehension" and t.history == () for t in check)
            assert sorted(t.stimulus.id for t in check) == sorted(dict(examples))
            assert [t.stimulus.id for t in check] != list(dict(examples))
            stored = rows[(rows.generation == generation) & (rows.phase == "production")]
            answers = list(zip(stored.stimulus, stored.label, strict=True))
            assert [t.stimulus.id for t in production] == list(stored.stimulus) != domain.ids
            assert sorted(stored.stimulus) == sorted(domain.ids)
            for position, trial in enumerate(production):
                assert pairs(trial.history) == answers[max(0, position - 10) : position]
            orders |= {tuple(stored.stimulus), tuple(dict(examples))}
            previous = dict(answers)
    assert not asked
    assert len(orders) == 16


class BayesianSampler(Agent):
    """Samples a language of three stimuli from its posterior, one label at a time."""

    LANGUAGES = tuple(product(range(2), repeat=3))
    PRIOR = np.array([8, 1, 2, 1, 4, 1, 1, 2]) / 20

    async def choose(self, trial):
        words = sorted(trial.labels)
        seen = [(turn.stimulus.index, words.index(turn.label)) for turn in (*trial.examples, *trial.history)]
        weights = np.zeros(2)
        for language, prior in zip(self.LANGUAGES, self.PRIOR, strict=True):
            weights[language[trial.stimulus.index]] += prior * all(language[s] == w for s, w in seen)
        return Choice(words[int(trial.rng.random() * weights.sum() >= weights[0])])


@pytest.mark.slow
def test_a_bayesian_sampler_converges_to_its_prior(tmp_path):
    """Griffiths and Kalish (2007)."""
    settings = {"examples_per_word": 1, "stop_on_collapse": False, "comprehension_check": False}
    agents = {"bayes": BayesianSampler(memory=SlidingWindow(3))}
    study = small_study(agents, Line(3), vocabulary_sizes=[2], replicates=20, generations=400, **settings)
    results = quick(study, tmp_path)
    counts = np.zeros(8)
    for chain, systems in zip(results.stored.chains, results.systems.reshape(20, 401, 3), strict=True):
        alphabetical = np.argsort(np.argsort(chain.labels))[systems[50:]]
        counts += np.bincount(alphabetical @ [4, 2, 1], minlength=8)
    distance = np.abs(counts / counts.sum() - BayesianSampler.PRIOR).sum() / 2
    assert distance < 0.05  # the uniform distribution is 0.35 away


def test_agents_share_starts_and_draws_and_replicates_differ(tmp_path):
    table = quick(small_study({"a": Wanderer(), "b": Wanderer(pause=0.001)}), tmp_path).trials
    first, second = (table[table.agent == name].drop(columns="agent").values.tolist() for name in "ab")
    assert first == second
    starts = table[(table.agent == "a") & (table.phase == "start")].groupby(["vocabulary_size", "replicate"])
    assert len({tuple(rows.label.factorize()[0]) for _, rows in starts}) == 4


def test_a_chain_ends_after_two_one_word_systems_and_keeps_its_last_in_summaries(tmp_path):
    results = quick(small_study({"one": Monotone()}, generations=5), tmp_path / "stop")
    assert results.finished
    assert results.final.generation.max() == 2
    last = results.summary.iloc[-1]
    assert (last.generation, last.chains, last.share_collapsed, last.efficiency_loss) == (5, 4, 1, 0)
    assert np.isnan([last.efficiency_loss_uncollapsed, last.consistency, last.ib_alignment]).all()
    results = quick(small_study({"one": Monotone()}, generations=5, stop_on_collapse=False), tmp_path / "on")
    assert results.generations.generation.max() == 5


def test_a_stride_drops_old_turns_together(tmp_path):
    spy = Spy(memory=SlidingWindow(3, stride=4))
    quick(small_study({"spy": spy}, vocabulary_sizes=[2], replicates=1, generations=1), tmp_path)
    lengths = [len(trial.history) for trial in spy.trials if trial.phase == "production"]
    assert lengths[:12] == [0, 1, 2, 3, 4, 5, 6, 3, 4, 5, 6, 3]


def test_naming_asks_each_stimulus_once_with_no_examples_or_history_and_concurrently(tmp_path):
    class Together(Spy):
        async def choose(self, trial):
            choice = await super().choose(trial)
            await asyncio.wait_for(barrier.wait(), 30)
            return choice

    spy, barrier = Together(), asyncio.Barrier(20)
    naming = Naming(labels=["low", "mid", "high"], replicates=2)
    results = quick(Study(domain=Line(), agents={"spy": spy}, naming=naming), tmp_path)
    assert Counter(trial.stimulus.id for trial in spy.trials) == dict.fromkeys(Line().ids, 2)
    assert {(t.examples, t.history, t.labels) for t in spy.trials} == {((), (), ("low", "mid", "high"))}
    keys = results.generations[["vocabulary_size", "replicate", "generation"]]
    assert keys.values.tolist() == [[3, 0, 1], [3, 1, 1]]


def test_no_nonsense_word_begins_another():
    words = sorted(nonsense_words(500))
    assert len(set(words)) == len(words) >= 500
    assert not any(later.startswith(word) for word, later in pairwise(words))


def test_a_stopped_chain_leaves_the_others_running_and_goes_on_later(tmp_path):
    class Refuser(Wanderer):
        stubborn = True

        async def choose(self, trial):
            if self.stubborn and (trial.place.replicate, trial.place.generation, trial.position) == (1, 2, 7):
                raise ChainStopped("blocked every time")
            return await super().choose(trial)

    results = quick(small_study({"a": Refuser()}), tmp_path / "run")
    assert not results.finished
    assert results.status[0].finished == 2
    assert "k = 2, replicate 1: blocked every time" in results.status[0].stops
    Refuser.stubborn = False
    results = quick(small_study({"a": Refuser()}), tmp_path / "run")
    assert results.status[0].stops == []
    assert results.trials.equals(quick(small_study({"a": Wanderer()}), tmp_path / "clean").trials)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda: 1 / 0, r"Faulty raised ZeroDivisionError at .*test_chains.py, line \d+"),
        (lambda: Choice("Purple"), r"Faulty \(.*test_chains.py, line \d+\) chose 'Purple', which is not one"),
        (lambda: asyncio.sleep(0).throw(asyncio.CancelledError), "awaited something that was cancelled"),
        (lambda: "Narp", r"Faulty \(.*test_chains.py, line \d+\) returned 'Narp', not a Choice"),
    ],
)
def test_a_faulty_agent_is_pointed_at_and_loses_no_finished_work(tmp_path, fault, message):
    answered = []

    class Faulty(Agent):
        async def choose(self, trial):
            if len(answered) == 150:
                return fault()
            answered.append(trial)
            return Choice(wander(trial))

    with pytest.raises(InputError, match=message):
        quick(small_study({"mine": Faulty()}), tmp_path)
    assert Results(tmp_path).status[0].answered == 150


def test_a_vector_agent_that_returns_no_valid_words_is_refused(tmp_path):
    class Wrong(VectorAgent):
        choose = Monotone.choose

        def label_phase(self, lesson, phase, stimuli):
            return np.full(len(stimuli), 9)

    with pytest.raises(InputError, match="whole numbers from 0 to 1"):
        quick(small_study({"mine": Wrong()}), tmp_path)


def test_exclusive_agents_run_in_turn_and_share_what_has_one_key(tmp_path):
    events = []
    models = {"a": "x", "b": "broken", "c": "y", "d": "x"}
    agents = {name: Heavy(model, events) for name, model in models.items()}
    results = quick(small_study(agents), tmp_path)
    assert events == ["+x", "-x", "+y", "-y"]
    assert [(s.finished, s.stops) for s in results.status] == [
        (4, []),
        (0, ["cannot load"]),
        (4, []),
        (4, []),
    ]


async def test_the_blocking_call_works_inside_a_running_loop(tmp_path):
    study = small_study({"nn": NearestNeighborAgent()})
    awaited = await run_async(study, tmp_path / "async", progress=False, report=False)
    assert quick(study, tmp_path / "blocking").generations.equals(awaited.generations)


async def test_cancelling_the_async_call_saves_the_answers(tmp_path):
    spy, enough = Spy(), asyncio.Event()
    choose = spy.choose

    async def counting(trial):
        if len(spy.trials) >= 99:
            enough.set()
        await asyncio.sleep(0.001)
        return await choose(trial)

    spy.choose = counting
    study = small_study({"spy": spy}, generations=10_000, vocabulary_sizes=[2], replicates=1)
    task = asyncio.create_task(run_async(study, tmp_path, progress=False, report=False))
    await enough.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert Results(tmp_path).status[0].answered == len(spy.trials) >= 99
