"""The pilot, on agents whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from typer.testing import CliRunner

import simulation
from agents import Agent, Choice, MixedAgent, NearestNeighborAgent, Prices, SlidingWindow, Usage, VectorAgent
from domains import Domain, InputError, ShepardCircles, WCSColors
from simulation import Budget, Chains, Naming, Results, Study
from simulation.analysis.pilot_results import PilotResults
from simulation.analysis.verdicts import PilotFigures
from simulation.cli.commands import app
from simulation.experiment.pilot import compact_groups
from simulation.runtime import stopwatch
from simulation.study import pilot as pilot_study
from tests.learners import Line, Monotone, Paid, Reader, Spy, quick, small_study


class Copycat(Agent):
    async def choose(self, trial):
        if trial.history:
            return Choice(trial.history[-1].label)
        return Choice(trial.labels[trial.rng.integers(len(trial.labels))])


class Guesser(VectorAgent):
    def label_phase(self, lesson, phase, stimuli):
        return lesson.place.rng(phase, 0).integers(len(lesson.labels), size=len(stimuli))

    async def choose(self, trial):
        return Choice(trial.labels[trial.rng.integers(len(trial.labels))])


class Memoriser(Agent):
    async def choose(self, trial):
        known = {turn.stimulus.index: turn.label for turn in trial.examples}
        return Choice(known.get(trial.stimulus.index, trial.labels[trial.position % len(trial.labels)]))


class Biased(Agent):
    """Knows the nearest example's label, and likes the first word far more."""

    def __init__(self, calibrate=False):  # a setting of its own, named like one of a whole-label learner's
        super().__init__()

    async def choose(self, trial):
        gaps = [np.linalg.norm(turn.stimulus.features - trial.stimulus.features) for turn in trial.examples]
        nearest = trial.examples[np.argmin(gaps)].label
        scores = np.array([(label == nearest) + 10.0 * (label == trial.labels[0]) for label in trial.labels])
        scores -= np.logaddexp.reduce(scores)
        return Choice(trial.labels[0], dict(zip(trial.labels, scores, strict=True)))


def _pilot(study, folder, **options):
    return simulation.pilot(study, folder, progress=False, **options)


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    agents = {
        cls.__name__: cls() for cls in (NearestNeighborAgent, Monotone, Copycat, Memoriser, Biased, Spy)
    }
    study = Study(domain=WCSColors(), agents=agents, chains=Chains(vocabulary_sizes=[3, 6]))
    return study, _pilot(study, tmp_path_factory.mktemp("pilot"))


def _rows(known, agent):
    table = known[1].table
    return table[table.agent == agent]


def test_the_table_and_the_figure_are_written(known):
    folder = known[1].folder
    assert (folder / "pilot.csv").read_text().splitlines()[0] == (
        "agent,vocabulary_size,recall,held_out,held_out_calibrated,majority,nearest_neighbor,top_share,"
        "repeats,seconds_per_trial,verdict"
    )
    assert len(pd.read_csv(folder / "pilot.csv")) == 12
    assert (folder / "figures" / "pilot.png").read_bytes().startswith(b"\x89PNG")


def test_the_nearest_neighbor_equals_its_column_and_learns(known):
    rows = _rows(known, "NearestNeighborAgent")
    assert list(rows.held_out) == list(rows.nearest_neighbor) == list(_rows(known, "Spy").nearest_neighbor)
    assert (rows.recall == 1).all()
    assert rows.verdict.str.startswith("learns").all()
    assert rows.held_out_calibrated.isna().all()


@pytest.mark.parametrize("space", ["features", "coordinates"])
@pytest.mark.parametrize("domain", [ShepardCircles(), WCSColors()], ids=["ties", "two spaces"])
def test_the_nearest_neighbor_equals_its_column_with_ties_and_in_either_space(tmp_path, domain, space):
    study = small_study({"nn": NearestNeighborAgent(space=space)}, domain, vocabulary_sizes=[4])
    table = _pilot(study, tmp_path).table
    assert table.held_out[0] == table.nearest_neighbor[0] < 1


def test_each_way_of_failing_is_named(known):
    assert (_rows(known, "Monotone").top_share == 1).all()
    assert (_rows(known, "Copycat").repeats == 1).all()
    for agent, cause in (("Monotone", "one word"), ("Copycat", "copies itself"), ("Memoriser", "memorises")):
        assert _rows(known, agent).verdict.str.startswith(cause).all()
    assert _rows(known, "Spy").verdict.str.startswith("guesses").all()


def test_calibration_uncovers_what_a_biased_agent_knows(known):
    rows = _rows(known, "Biased")
    assert list(rows.held_out_calibrated) == list(rows.nearest_neighbor)
    assert rows.verdict.str.match("one word.*Calibration").all()


def test_the_figures_equal_a_plain_count_of_the_trials(known):
    trials = Results(known[1].folder).trials.query("agent == 'Spy' and vocabulary_size == 3")
    counts = []
    for _, draw in trials.groupby("replicate"):
        start, taught, asked = (draw[draw.phase == name] for name in ("start", "training", "held_out"))
        assert (len(taught), len(asked)) == (18, 60)
        assert not set(taught.stimulus) & set(asked.stimulus)
        truth, said = start.set_index("stimulus").label[asked.stimulus].to_numpy(), asked.label.to_numpy()
        majority = np.mean([(truth == label).mean() for label in taught.label.mode()])
        top_share = asked.label.value_counts().max() / 60
        counts.append([(said == truth).mean(), majority, top_share, (said[1:] == said[:-1]).mean()])
    found = _rows(known, "Spy").iloc[0][["held_out", "majority", "top_share", "repeats"]]
    assert list(found) == pytest.approx(np.mean(counts, axis=0))
    histories = {(trial.phase, len(trial.history)) for trial in known[0].agents["Spy"].trials}
    assert histories == {("comprehension", 0), *(("held_out", turns) for turns in range(11))}


@pytest.mark.parametrize(
    ("domain", "size"), [(WCSColors(), 3), (ShepardCircles(), 2)], ids=["wcs", "shepard"]
)
@pytest.mark.slow
def test_a_random_agent_is_said_to_learn_in_at_most_one_of_twenty_pilots(tmp_path, monkeypatch, domain, size):
    # One launch of 600 draws stands for 200 seeds, since a draw's seed and its replicate key it alike.
    monkeypatch.setattr(pilot_study, "DRAWS", 600)
    _pilot(
        Study(domain=domain, agents={"random": Guesser()}, chains=Chains(vocabulary_sizes=[size])), tmp_path
    )
    draws = list(PilotResults(tmp_path, domain).draws["random", size].values())
    verdicts = [PilotFigures.of(draws[first : first + 3]).verdict(False, True) for first in range(0, 600, 3)]
    assert sum(verdict.startswith("learns") for verdict in verdicts) <= 10


def test_compact_groups_find_clusters_and_bear_too_few_points():
    points = np.repeat([[0.0], [50], [100]], 5, axis=0) + np.tile(np.arange(5)[:, None] / 10, (3, 1))
    groups = compact_groups(points, 3, np.random.default_rng(0)).reshape(3, 5)
    assert sorted(map(tuple, groups)) == [(0,) * 5, (1,) * 5, (2,) * 5]
    assert len(set(compact_groups(np.array([[0.0], [0], [1]]), 4, np.random.default_rng(0)))) == 2


class Similar(Domain):
    ids = tuple(f"s{index}" for index in range(30))
    similarity = np.exp(-abs(np.arange(30) - np.arange(30)[:, None]) / 3)

    def appearance(self, show):
        return self.ids


def test_a_domain_without_coordinates_is_taught_groups_of_similar_stimuli(tmp_path):
    pilot = _pilot(small_study({"reader": Reader()}, Similar(), vocabulary_sizes=[2]), tmp_path)
    assert pilot.table.nearest_neighbor.isna().all()
    starts = Results(tmp_path).trials.query("phase == 'start'")
    assert all((draw.label != draw.label.shift()).sum() == 2 for _, draw in starts.groupby("replicate"))


def test_a_training_set_that_holds_the_domain_leaves_too_few_trials(tmp_path):
    table = _pilot(small_study({"nn": NearestNeighborAgent()}, Line(4), vocabulary_sizes=[2]), tmp_path).table
    assert table.recall[0] == 1
    assert table.verdict[0].startswith("too few trials")


def test_it_keeps_to_the_budget_and_resumes_without_buying_anything_twice(tmp_path):
    def study(calls):
        return small_study({"paid": Paid()}, study={"budget": Budget(max_calls=calls)})

    stopped = _pilot(study(40), tmp_path / "stopped")
    assert (stopped.finished, stopped.status[0].calls) == (False, 40)
    assert stopped.table.verdict.str.startswith("too few trials").all()
    resumed, whole = (_pilot(study(120), tmp_path / name) for name in ("stopped", "whole"))
    assert (resumed.finished, resumed.status[0].calls) == (True, 2 * 3 * 20)
    assert resumed.table.drop(columns="seconds_per_trial").equals(
        whole.table.drop(columns="seconds_per_trial")
    )


class Billed(Reader):
    """Is billed twice its estimated input and 50 tokens of thinking."""

    paid, prices = True, Prices(input=1, output=10)

    def running(self, context):
        self.context = context
        return super().running(context)

    async def choose(self, trial):
        usage = Usage(2 * self.estimate_tokens(self.wording.messages(trial)), 1, thinking=50)
        self.context.end_call(await self.context.begin_call(trial, usage), "ok", usage)
        return await super().choose(trial)


def test_the_whole_studys_cost_is_forecast_from_the_bill(tmp_path):
    study = small_study({"billed": Billed()}, Line(70), vocabulary_sizes=[2], replicates=1, generations=2)
    [forecast] = _pilot(study, tmp_path / "pilot").plan.forecasts
    billed = quick(study, tmp_path / "run").status[0].cost
    assert forecast.cost == pytest.approx(billed, rel=0.02)
    assert simulation.plan(study).forecasts[0].cost < 0.6 * billed


class Slow(Agent):
    """Takes one second of a pretended clock in recall, and three for any other trial."""

    now = 0.0

    @classmethod
    def perf_counter(cls):
        return cls.now

    async def choose(self, trial):
        Slow.now += 1 if trial.phase == "comprehension" else 3
        return Choice(trial.labels[0])


def test_a_plan_takes_its_time_from_the_pilot_of_the_same_agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(stopwatch, "time", Slow)
    study = small_study({"slow": Slow(), "other": Slow(memory=SlidingWindow(1))}, vocabulary_sizes=[2])
    assert simulation.plan(study).forecasts[0].seconds is None
    assert list(_pilot(study, None).table.seconds_per_trial) == [(4 * 1 + 16 * 3) / 20] * 2
    assert simulation.plan(study).forecasts[0].seconds == 2 * 3 * (4 * 1 + 20 * 3)
    changed = evolve(study, agents={"slow": Slow(memory=SlidingWindow(5))})
    assert simulation.plan(changed).forecasts[0].seconds is None


def test_games_noise_and_mixed_chains_are_piloted_through_what_they_share(tmp_path):
    agents = {"a": NearestNeighborAgent(), "b": Monotone(), "c": Spy(), "relay": MixedAgent(["a", "b"])}
    sweep = {"interactions": [0, 4], "noise": [0, 0.5], "examples_per_word": [2, 3]}
    study = small_study(agents, vocabulary_sizes=[2], sweep=sweep)
    pilot = _pilot(study, tmp_path, agents=["relay"])
    assert list(pilot.table.agent) == [
        f"{name}[examples_per_word={count}]" for name in "ab" for count in (2, 3)
    ]
    assert list(pilot.table.recall[:2]) == [1, 1]
    assert [forecast.is_measured for forecast in pilot.plan.forecasts] == [True] * 8


def test_a_naming_study_is_refused(tmp_path):
    with pytest.raises(InputError, match="naming study has none"):
        _pilot(Study(domain=WCSColors(), agents={"a": Monotone()}, naming=Naming()), tmp_path)


def test_the_commands_read_a_pilots_folder_or_refuse_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.toml").write_text(
        '[domain]\nkind = "shepard"\nshow = "numbers"\n[agents.reader]\nkind = "tests.learners:Reader"\n'
        "[chains]\nvocabulary_sizes = [2]\nreplicates = 1\ngenerations = 1\n[scoring]\nreferences = []\n"
    )
    folder = "runs/out/s-pilot"

    def command(*words):
        return CliRunner().invoke(app, words, catch_exceptions=False).output

    said = command("pilot", "s.toml")
    assert said.index("192 calls in all") < said.index("reader, k = 2: ") < said.index("76 calls in all")
    assert "the pilot measured" in command("plan", "s.toml")
    assert "3/3" in command("status", folder)
    command("export", folder, "--prompts")
    assert len((tmp_path / folder / "prompts.jsonl").read_text().splitlines()) == 192
    command("run", "s.toml", "--no-report")
    for refused in (
        ("report", folder),
        ("report", "runs/out/s", folder, "--output", "both"),
        ("score", folder),
        ("merge", folder, "--output", "copy"),
        ("run", "s.toml", "--output", folder),
    ):
        with pytest.raises(InputError, match="holds a pilot"):
            command(*refused)
    with pytest.raises(InputError, match="holds a study's run"):
        command("pilot", "s.toml", "--output", "runs/out/s")
