"""The bottleneck, sampling, noise, sweeps over them, and chains that go on from another run."""

import re

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from scipy.stats import chisquare

from agents import NearestNeighborAgent
from domains import InputError, WCSColors
from simulation import Chains, Scoring, Sweep, plan
from tests.learners import Line, Paid, Spy, Wanderer, quick, small_study

CHAIN = ["agent", "vocabulary_size", "replicate"]
NN = {"nn": NearestNeighborAgent()}


def with_teachers(trials):
    """The training rows, each with the label that its teacher gave to that stimulus."""
    made = trials[trials.phase.isin(["start", "production"])].assign(
        generation=lambda rows: rows.generation + 1
    )
    keys = [*CHAIN, "generation", "stimulus"]
    return trials.query("phase == 'training'").merge(
        made[[*keys, "label"]], on=keys, suffixes=("", "_teacher")
    )


def test_examples_fixes_the_training_set_whatever_the_vocabulary(tmp_path):
    study = small_study(NN, examples_per_word=6, sweep={"examples": [5, 20]})
    taught = quick(study, tmp_path).trials.query("phase == 'training'")
    sets = taught.groupby([*CHAIN, "generation"]).stimulus.agg(list)
    assert {len(set(each)) for each in sets["nn[examples=5]"]} == {5}
    assert [each[:5] for each in sets["nn[examples=20]"]] == list(sets["nn[examples=5]"])
    assert [note for note in plan(study).notes if "whole domain" in note] == [
        "nn[examples=20]: at k = 2, 3 the training set holds the whole domain, so there is no bottleneck."
    ]


def test_noise_replaces_training_labels_by_the_other_words_and_leaves_the_teacher(tmp_path):
    results = quick(
        small_study(NN, vocabulary_sizes=[4], replicates=60, noise=0.3, examples_per_word=5), tmp_path
    )
    taught = with_teachers(results.trials)
    changed = taught[taught.label != taught.label_teacher]
    assert len(changed) / len(taught) == pytest.approx(0.3, abs=0.025)
    labels = {chain.replicate: chain.labels for chain in results.stored.chains}
    steps = [
        (labels[row.replicate].index(row.label) - labels[row.replicate].index(row.label_teacher)) % 4
        for row in changed.itertuples()
    ]
    assert chisquare(np.bincount(steps)[1:]).pvalue > 0.001
    # The nearest neighbour gives back what it was taught, noise and all.
    assert (results.generations.query("generation > 0 and ~carried").comprehension == 1).all()
    starts = results.trials.query("phase == 'start'").groupby("replicate").label.value_counts()
    assert set(starts) == {5}


def test_sampling_by_need_uses_the_domains_need_and_never_the_scorings(tmp_path):
    domain = Line(4)
    domain.weights = [0, 1, 3, 6]
    design = {
        "sampling": "need",
        "examples_per_word": 10,
        "interactions": 20,
        "candidates": 2,
        "replicates": 10,
    }
    study = small_study({"a": Wanderer()}, domain, **design)
    trials = quick(study, tmp_path / "own").trials
    for phase in ("training", "speaking"):
        counts = trials[trials.phase == phase].stimulus.value_counts()
        assert "s0" not in counts
        assert chisquare(counts[["s1", "s2", "s3"]], counts.sum() * np.array([0.1, 0.3, 0.6])).pvalue > 0.001
    assert "s0" in set(trials.query("phase == 'listening'").stimulus)
    assert quick(evolve(study, scoring=Scoring(need="uniform")), tmp_path / "uniform").trials.equals(trials)
    changed = Line(4)
    changed.weights = [1, 1, 3, 6]
    with pytest.raises(InputError, match="need: "):
        quick(evolve(study, domain=changed), tmp_path / "own")


def test_a_sweep_names_and_tables_its_conditions_and_grows_without_buying_anything_again(tmp_path):
    def calls(**chains):
        results = quick(small_study({"a": Paid()}, generations=1, **chains), tmp_path)
        return results, {status.agent: status.calls for status in results.status}

    assert calls()[1] == {"a": 100}
    assert calls(sweep={"noise": [0.0, 0.5]})[1] == {"a[noise=0.0]": 100, "a[noise=0.5]": 100}
    results, both = calls(sweep={"interactions": [0, 2], "noise": [0.5, 0]})
    assert both == {
        "a[interactions=0,noise=0]": 100,
        "a[interactions=0,noise=0.5]": 100,
        "a[interactions=2,noise=0.5]": 140,
        "a[interactions=2,noise=0]": 140,
    }
    row = results.generations.query("agent == 'a[interactions=2,noise=0.5]'").iloc[-1]
    assert (row.interactions, row.noise) == (2, 0.5)
    assert calls(sweep={"noise": [0, 0.5], "interactions": [2, 0]})[1] == both
    assert calls(noise=0.5, interactions=2)[1] == both
    starts = results.trials.query("phase == 'start'").groupby("agent").label.agg(tuple)
    assert starts.nunique() == 1


def test_an_agents_own_setting_keeps_its_column_beside_the_chains(tmp_path):
    class Noisy(Wanderer):
        def __init__(self, noise):
            super().__init__()

    study = small_study({"a": Sweep(Noisy, {"noise": [7]})}, sweep={"noise": [0.1]})
    row = quick(study, tmp_path).generations.iloc[0]
    assert (row.agent, row.agent_noise, row.noise) == ("a[agent_noise=7,noise=0.1]", 7, 0.1)


@pytest.mark.parametrize("change", [{"noise": 0.1}, {"interactions": 3}, {"sampling": "need"}])
def test_a_changed_design_is_refused(tmp_path, change):
    quick(small_study(NN), tmp_path)
    with pytest.raises(InputError, match=f"{next(iter(change))}: "):
        quick(small_study(NN, **change), tmp_path)
    assert quick(small_study(NN, candidates=9), tmp_path).finished  # without a game, that changes nothing


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"noise": 1.5}, "noise must be from 0 to 1"),
        ({"examples": 21, "examples_per_word": 6}, "needs 21 stimuli, and the domain has 20"),
        ({"examples": 5}, "leave examples_per_word out"),
        ({"interactions": 10_001}, "from 0 to 10,000"),
        ({"interactions": 1, "candidates": 21}, "the domain has 20 stimuli"),
        ({"interactions": 1, "candidates": 27, "listener": "ask"}, "26 candidates at most"),
        ({"sweep": {"interaction": [1]}}, "Did you mean 'interactions'?"),
        ({"sweep": {"interactions": [1.5]}}, "must be a whole number"),
        ({"sweep": {"noise": ["0.1"]}}, "must be a number"),
        ({"sweep": {"noise": 0.1}}, "sweep.noise must be a list"),
        ({"sweep": {"noise": [0.1, 0.1]}}, "defined twice"),
        ({"sweep": {"sampling": ["needs"]}}, "Did you mean 'need'?"),
        ({"sweep": {"candidates": [2, 3]}}, "would change nothing without a game"),
        ({"sweep": {"examples_per_word": [2, 9]}}, "need 27 stimuli"),
    ],
)
def test_a_bad_design_is_refused_by_name(settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan(small_study(NN, **settings))


def test_chains_go_on_from_another_runs_last_systems(tmp_path):
    first = small_study({"a": Wanderer(), **NN}, vocabulary_sizes=[4], study={"seed": 7})
    ends = quick(first, tmp_path / "first").trials.query(
        "agent == 'a' and phase == 'production' and generation == 3"
    )
    second = small_study({"spy": Spy()}, start=tmp_path / "first", start_system="a")
    starts = quick(second, tmp_path / "second").trials.query("phase == 'start'")
    columns = ["vocabulary_size", "replicate", "stimulus", "label"]
    assert sorted(starts[columns].values.tolist()) == sorted(ends[columns].values.tolist())

    def again(**changes):
        return quick(evolve(second, chains=evolve(second.chains, **changes)), tmp_path / "second")

    with pytest.raises(InputError, match="Set start_system to one of: a, nn"):
        again(start_system=None)
    with pytest.raises(InputError, match="no finished chain with k = 4, replicate 2"):
        again(replicates=3)
    quick(evolve(first, chains=evolve(first.chains, replicates=3)), tmp_path / "first")
    assert len(again(replicates=3).final) == 3
    with pytest.raises(InputError, match="did not start from"):
        again(start_system="nn")
    with pytest.raises(InputError, match="other stimuli"):
        plan(evolve(second, domain=Line(21), chains=Chains(start=tmp_path / "first")))


def test_runs_that_go_on_from_each_other_equal_one_longer_run(tmp_path):
    def trials(name, **chains):
        study = small_study({"a": Wanderer()}, stop_on_collapse=False, interactions=3, noise=0.2, **chains)
        return quick(study, tmp_path / name).trials.query("generation > 0")

    parts = [
        trials("first", generations=1),
        trials("second", generations=2, start=tmp_path / "first").eval("generation = generation + 1"),
        trials("third", generations=1, start=tmp_path / "second").eval("generation = generation + 3"),
    ]
    joined = pd.concat(parts).sort_values(["vocabulary_size", "replicate", "generation"], kind="stable")
    assert joined.to_csv(index=False) == trials("whole", generations=4).to_csv(index=False)


def test_a_folder_with_the_name_of_a_published_reference_is_not_taken_for_a_run(
    tmp_path, monkeypatch, public_data
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wcs").mkdir()
    with pytest.raises(InputError, match=r"chains\.start has several systems"):
        plan(small_study(NN, domain=WCSColors(), start="wcs"))


def test_a_plan_says_that_noise_could_revive_a_chain_which_the_rule_ends():
    def notes(**chains):
        return [note for note in plan(small_study(NN, **chains)).notes if "stop_on_collapse" in note]

    assert len(notes(sweep={"noise": [0, 0.1, 0.2]})) == 1
    assert notes(noise=0.1, stop_on_collapse=False) == notes() == []


def test_a_plan_names_the_conditions_that_would_buy_the_same_answers():
    agents = {"w": Sweep(Wanderer, {"flavor": [1, 2]})}
    notes = plan(small_study(agents, sweep={"interactions": [0, 5], "candidates": [2, 3]})).notes
    assert [re.findall(r"w\[(.*?)]", note) for note in notes if "same experiment" in note] == [
        [f"flavor={flavor},interactions=0,candidates={count}" for count in (2, 3)] for flavor in (1, 2)
    ]


def test_a_start_that_is_nowhere_is_named_as_the_setting_it_is():
    with pytest.raises(InputError, match=r"chains\.start: there is no run's folder .* at 'runs/out/gone'"):
        plan(small_study(NN, start="runs/out/gone"))
