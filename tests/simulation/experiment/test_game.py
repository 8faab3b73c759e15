"""The reference game, against its definition and against an independent sketch's figures."""

import json
import re
import signal
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from agents import (
    Agent,
    AgentStopped,
    Choice,
    ExemplarAgent,
    Learner,
    MixedAgent,
    NearestNeighborAgent,
    SlidingWindow,
    VectorAgent,
)
from domains import InputError, ShepardCircles, WCSColors
from simulation import Chains, Results, Scoring, Study, plan
from simulation.experiment.game import _with_others
from simulation.store import StoredRun
from tests.learners import Line, Monotone, Parking, Reader, Wanderer, quick, small_study, wander

GAME = {"vocabulary_sizes": [3], "interactions": 15, "candidates": 3, "stop_on_collapse": False}


def pairs(turns):
    return [(turn.stimulus.id, turn.label) for turn in turns]


class SeatSpy(Reader):
    """Notes which seat was asked each trial, and what it answered."""

    def __init__(self, **common):
        super().__init__(**common)
        self.asked = defaultdict(list)

    @asynccontextmanager
    async def learning(self, lesson):
        asked = self.asked[lesson.place.replicate, lesson.place.generation]

        class Seat(Learner):
            async def choose(self, trial):
                asked.append((lesson.seat, trial, label := wander(trial)))
                return Choice(label)

        yield Seat()


@pytest.mark.parametrize("feedback", ["successes", "all"])
@pytest.mark.parametrize("listener", ["infer", "ask"])
def test_each_player_gets_the_examples_candidates_and_feedback_of_the_method(tmp_path, listener, feedback):
    spy = SeatSpy(memory=SlidingWindow(2))
    results = quick(small_study({"spy": spy}, listener=listener, feedback=feedback, **GAME), tmp_path)
    outcomes = Counter()
    for (replicate, generation), asked in spy.asked.items():
        rows = results.trials.query(f"replicate == {replicate} and generation == {generation}")
        examples = list(rows.query("phase == 'training'")[["stimulus", "label"]].itertuples(index=False))
        lines = [f"Features: [{stimulus[1:]}.0] -> Label: {label}" for stimulus, label in examples]
        assert [(seat, trial.phase) for seat, trial, _ in asked[:6]] == [(0, "comprehension")] * 6
        del asked[:6]
        spoken = rows.query("phase == 'speaking'")
        assert list(spoken.interaction) == list(range(15))
        for row in spoken.itertuples():
            candidates, count = row.candidates.split("|"), 3 if listener == "infer" else 1
            assert len(set(candidates)) == 3
            assert row.stimulus in candidates
            turn, asked[: 1 + count] = asked[: 1 + count], []
            assert [seat for seat, _, _ in turn] == [row.interaction % 2] + [1 - row.interaction % 2] * count
            for _, trial, _ in turn:
                assert (pairs(trial.examples), trial.history) == (examples, ())
                assert spy.wording.messages(trial)[0].text == "\n".join(lines)
            (_, said, word), *heard = turn
            assert (said.phase, said.stimulus.id, word) == ("speaking", row.stimulus, row.label)
            if listener == "infer":
                assert [trial.stimulus.id for _, trial, _ in heard] == candidates
                fitting = [trial.stimulus.id for _, trial, label in heard if label == word]
                assert row.chosen in (fitting or candidates)
            else:
                [(_, trial, letter)] = heard
                assert (trial.labels, trial.stimulus.id) == (("A", "B", "C"), candidates[0])
                question = spy.wording.messages(trial)[-1].text
                assert f"the label {word} " in question
                shown = re.findall(r"^([ABC])\. Features: \[(\d+)\.0]$", question, re.MULTILINE)
                assert [(each, f"s{number}") for each, number in shown] == list(
                    zip("ABC", candidates, strict=True)
                )
                assert row.chosen == candidates["ABC".index(letter)]
            listened = rows.query("phase == 'listening' and interaction == @row.interaction")
            assert list(listened.label) == [label for _, _, label in heard]
            assert row.success == (row.chosen == row.stimulus)
            outcomes[row.success] += 1
            line = f"Features: [{row.stimulus[1:]}.0] -> Label: {word}"
            if row.success:
                examples.append((row.stimulus, word))
                lines.append(line)
            elif feedback == "all":
                lines.append(f"{line} (not understood)")
        assert [(seat, trial.phase) for seat, trial, _ in asked] == [(0, "production")] * 20
        assert all(pairs(trial.examples) == examples for _, trial, _ in asked)
        assert spy.wording.messages(asked[-1][1])[0].text == "\n".join(lines)
        scores = results.generations.query("replicate == @replicate and generation == @generation")
        assert scores.success.item() == pytest.approx(spoken.success.mean())
    assert len(spy.asked) == 6
    assert min(outcomes[True], outcomes[False]) > 10


def test_a_listener_picks_in_proportion_to_the_probability_that_it_would_draw_with(tmp_path):
    class Graded(Agent):
        """Always says the first word, but would draw it three times as often for an odd stimulus."""

        async def choose(self, trial):
            first = 0.9 if trial.stimulus.index % 2 else 0.3
            drawn_with = dict(zip(trial.labels, [first, 1 - first], strict=True))
            return Choice(trial.labels[0], dict.fromkeys(trial.labels, -np.log(2)), probabilities=drawn_with)

    game = {"interactions": 300, "candidates": 2, "generations": 1, "replicates": 10}
    agents = {"graded": Graded(), "mute": Monotone()}
    rows = quick(small_study(agents, vocabulary_sizes=[2], **game), tmp_path).trials.query(
        "phase == 'speaking'"
    )
    is_odd = rows.chosen.str[1:].astype(int) % 2 == 1
    is_mixed = rows.candidates.map(lambda text: sum(int(each[1:]) for each in text.split("|")) % 2 == 1)
    shares = is_odd[is_mixed].groupby(rows.agent).mean()
    assert dict(shares) == pytest.approx({"graded": 0.75, "mute": 0.5}, abs=0.04)
    places = rows.apply(lambda row: row.candidates.split("|").index(row.stimulus), axis=1)
    assert places.mean() == pytest.approx(0.5, abs=0.03)


@given(st.integers(2, 9), st.data())
def test_the_other_candidates_are_distinct_and_uniform(stimuli, data):
    others, rng = data.draw(st.integers(1, stimuli - 1)), np.random.default_rng(0)
    target = data.draw(st.integers(0, stimuli - 1))
    candidates = _with_others(np.full(2000, target), stimuli, rng.random((2000, others)))
    assert (np.diff(np.sort(candidates), axis=1) > 0).all()
    counts = np.delete(np.bincount(candidates[:, -1], minlength=stimuli), target)
    assert stimuli == 2 or chisquare(counts).pvalue > 1e-4


def test_a_baseline_plays_the_same_game_in_bulk_as_trial_by_trial(tmp_path):
    class OneByOne(ExemplarAgent):
        async def choose(self, trial):
            return await super().choose(trial)

    trials = quick(
        small_study({"bulk": ExemplarAgent(c=0.5), "single": OneByOne(c=0.5)}, **GAME), tmp_path
    ).trials
    bulk, single = (rows.drop(columns="agent").reset_index(drop=True) for _, rows in trials.groupby("agent"))
    assert bulk.equals(single)


def test_a_vector_plug_in_gets_fresh_draws_in_each_interaction(tmp_path):
    class Guesser(VectorAgent):
        choose = Monotone.choose

        def label_phase(self, lesson, phase, stimuli):
            return lesson.place.rng(phase, 0).integers(len(lesson.labels), size=len(stimuli))

    spoken = quick(small_study({"a": Guesser()}, **GAME), tmp_path).trials.query("phase == 'speaking'")
    assert (spoken.groupby(["replicate", "generation"]).label.nunique() > 1).all()


def test_a_plug_in_that_answers_for_itself_learns_once_for_both_seats(tmp_path):
    agent = Parking()
    assert quick(small_study({"parking": agent}, **GAME), tmp_path).finished
    assert (agent.entered, agent.trained) == (6, {})


def test_a_paid_vector_plug_ins_answers_are_on_disk_before_they_are_used(tmp_path):
    stored_before = []

    class Billed(VectorAgent):
        paid = True

        def label_phase(self, lesson, phase, stimuli):
            stored_before.append((sum(StoredRun.open(tmp_path).answered.values()), len(stimuli)))
            return stimuli % len(lesson.labels)

        async def choose(self, trial):
            raise NotImplementedError

    game = GAME | {"interactions": 3, "replicates": 1, "generations": 1}
    quick(small_study({"billed": Billed()}, **game), tmp_path)
    stored, asked = zip(*stored_before, strict=True)
    assert asked == (6, 1, 3, 1, 3, 1, 3, 20)
    assert stored == (0, 6, 7, 10, 11, 14, 15, 18)


def test_a_game_moves_no_draw_of_the_papers_procedure(tmp_path):
    sweep = {"interactions": [0, 5, 9]}
    trials = quick(small_study({"a": Wanderer()}, sweep=sweep), tmp_path / "swept").trials
    plain = quick(small_study({"a": Wanderer()}), tmp_path / "plain").trials.drop(columns="agent")
    none, short, long = (
        trials[trials.agent == f"a[interactions={count}]"] for count in sweep["interactions"]
    )
    assert none[plain.columns].equals(plain)
    assert list(long[~long.phase.isin(["speaking", "listening"])].stimulus) == list(plain.stimulus)
    games = [each.query("phase == 'speaking' and interaction < 5").candidates for each in (short, long)]
    assert list(games[0]) == list(games[1])


@pytest.mark.parametrize("listener", ["infer", "ask"])
@pytest.mark.parametrize("domain", [Line(), ShepardCircles()], ids=["text", "images"])
def test_the_game_is_planned_exactly_and_exported_as_sent(tmp_path, domain, listener):
    reader = Reader()
    offline = {"scoring": Scoring(references=[])}
    study = small_study({"lm": reader}, domain, offline, listener=listener, feedback="all", **GAME)
    [forecast] = plan(study).forecasts
    results = quick(study, tmp_path)
    assert forecast.calls == len(reader.sent) == results.status[0].answered
    assert forecast.usage.input == pytest.approx(
        sum(map(reader.estimate_tokens, reader.sent.values())), rel=0.1
    )
    rows = list(results.prompts())
    assert len(rows) == len(reader.sent)
    for row in rows:
        sent = reader.sent[3, row["replicate"], row["generation"], row["phase"], row["position"]]
        assert [[getattr(part, "data", part) for part in message.parts] for message in row["messages"]] == [
            [getattr(part, "data", part) for part in message.parts] for message in sent
        ]
    lines = map(json.loads, results.export(prompts=True)[1].read_text().splitlines())
    spoken = [(line["interaction"], line["success"]) for line in lines if line["phase"] == "speaking"]
    assert spoken == list(
        results.trials.query("phase == 'speaking'")[["interaction", "success"]].itertuples(False)
    )


@pytest.mark.parametrize("listener", ["infer", "ask"])
def test_a_game_stopped_at_any_trial_resumes_to_the_same_answers(tmp_path, listener):
    class Tired(Reader):
        async def choose(self, trial):
            if len(self.sent) == 2:
                raise AgentStopped("Enough for today.")
            return await super().choose(trial)

    def study(reader):
        agents = {"lm": reader, "ex": ExemplarAgent(c=1), "pair": MixedAgent(["ex", "lm"], partners=["lm"])}
        design = {"vocabulary_sizes": [2], "replicates": 1, "generations": 2, "examples_per_word": 1}
        return small_study(agents, Line(4), interactions=4, candidates=3, listener=listener, **design)

    whole = quick(study(Reader()), tmp_path / "whole", agents=["pair"])
    launches = 0
    while not (resumed := quick(study(Tired()), tmp_path / "broken", agents=["pair"])).finished:
        launches += 1
        assert len(list(resumed.prompts())) == 2 * launches
    assert launches > 5
    assert resumed.trials.equals(whole.trials)
    assert resumed.status[0].answered == whole.status[0].answered


@pytest.mark.slow
def test_sigkill_in_mid_game_buys_again_only_the_calls_in_flight(launch, cli, study_file, tmp_path):
    chains = "vocabulary_sizes = [2]\nreplicates = 2\ngenerations = 2\ninteractions = 40"
    paid = '[agents.a]\nkind = "tests.learners:Paid"\npause = {}\n'
    [forecast] = plan(study_file(paid.format(0.02), chains)).forecasts
    for kill in range(1, 4):
        process, answered = launch("run", "study.toml", "--output", "out", "--no-report"), 0
        while answered < 100 * kill:
            assert process.poll() is None
            time.sleep(0.02)
            with suppress(InputError):
                answered = Results(tmp_path / "out").status[0].answered
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert Results(tmp_path / "out").trials.phase.iloc[-1] in ("speaking", "listening")
    for folder in ("out", "clean"):
        quick(study_file(paid.format(0), chains), tmp_path / folder).export()
    assert (tmp_path / "out/trials.csv").read_bytes() == (tmp_path / "clean/trials.csv").read_bytes()
    assert Results(tmp_path / "clean").status[0].calls == forecast.calls
    # Each of two chains has at most four candidates in flight.
    assert forecast.calls <= Results(tmp_path / "out").status[0].calls <= forecast.calls + 3 * 2 * 4


# Complexity, loss, WCS alignment, share collapsed and last success, and the chains behind them.
SKETCH = {
    (2, 13, 0): ([0.50, 0.078, 0.106, 0.43, None], 1000),
    (2, 13, 120): ([0.81, 0.129, 0.165, 0.14, 0.425], 1000),
    (2, 1, 780): ([0.94, 0.250, 0.149, 0.0, 0.455], 1000),
    (6, 13, 0): ([1.73, 0.285, 0.356, 0.0, None], 1000),
    (6, 13, 120): ([1.85, 0.289, 0.385, 0.0, 0.650], 1000),
    (6, 1, 780): ([2.38, 0.78, 0.305, 0.0, 0.747], 100),
}


@pytest.mark.slow
@pytest.mark.parametrize(("size", "generations", "interactions"), SKETCH)
def test_the_nearest_neighbour_gives_the_figures_of_an_independent_sketch(
    public_data, tmp_path, size, generations, interactions
):
    chains = Chains(
        vocabulary_sizes=[size], replicates=60, generations=generations, interactions=interactions
    )
    study = Study(domain=WCSColors(), agents={"nn": NearestNeighborAgent()}, chains=chains)
    final = quick(study, tmp_path).final
    expected, their_chains = SKETCH[size, generations, interactions]
    for score, mean in zip(
        ["complexity", "efficiency_loss", "wcs_alignment", "collapsed", "success"], expected, strict=True
    ):
        if mean is not None:
            error = final[score].astype(float).std() * np.sqrt(1 / len(final) + 1 / their_chains)
            assert abs(final[score].mean() - mean) <= 4 * error, score
