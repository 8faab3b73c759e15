"""Scores of the probabilities that answers were drawn from, against plain computations."""

import json
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import entropy

import metrics
from agents import Agent, Choice, ExemplarAgent, GeminiAgent, LogProbAgent, MixedAgent, NearestNeighborAgent
from domains import InputError
from simulation import Results, Scoring, merge
from simulation.analysis import probabilities
from simulation.analysis.tables import KEYS
from simulation.reporting import methods_of, plot_plane
from tests.learners import Line, Wanderer, quick, small_study

PROBABLE = {"scoring": Scoring(systems="probabilities")}
STORED = Path(__file__).parents[2] / "stored"


def plain_complexity(encoder):
    """I(M;W) under uniform need."""
    return entropy(np.mean(encoder, axis=0), base=2) - entropy(encoder, base=2, axis=1).mean()


def test_the_exemplar_baseline_is_scored_by_its_formula(tmp_path, monkeypatch):
    monkeypatch.setattr(probabilities, "BATCH_CELLS", 150)
    results = quick(small_study({"gcm": ExemplarAgent(c=0.7)}, study=PROBABLE, generations=8), tmp_path)
    table, encoders = results.generations.set_index(KEYS), {}
    for key, taught in results.trials.query("phase == 'training'").groupby(KEYS):
        places = taught.stimulus.str[1:].astype(int)
        sums = [
            [np.exp(-0.7 * abs(x - own)).sum() for _, own in places.groupby(taught.label)] for x in range(20)
        ]
        encoders[key] = encoder = np.array(sums) / np.sum(sums, axis=1, keepdims=True)
        assert table.complexity[key] == pytest.approx(plain_complexity(encoder), abs=1e-9)
        loss = metrics.efficiency(encoder, results.scorer.bound).efficiency_loss
        assert table.efficiency_loss[key] == pytest.approx(loss, abs=1e-9)
    row = results.rotations.iloc[-1]
    encoder = encoders[tuple(row[KEYS])]
    losses = metrics.efficiency([encoder, encoder[results.scorer.null[1][-1]]], results.scorer.bound)
    assert row.delta_efficiency_loss == pytest.approx(np.diff(losses.efficiency_loss)[0], abs=1e-9)
    drawn = Results(tmp_path, Scoring(systems="drawn"))
    assert_allclose(*(each.generations.query("generation == 0").accuracy for each in (drawn, results)))
    assert (drawn.systems == results.systems).all()
    assert "scored by their probabilities" in plot_plane(results).figure.get_supxlabel().replace("\n", " ")
    assert "probabilities" in methods_of(results).paragraph


def test_after_a_game_a_baseline_goes_by_its_grown_examples_in_a_mixed_chain_too(tmp_path):
    class AskedSingly(ExemplarAgent):
        """Stores the probabilities of each answer, where the built-in agent is rebuilt."""

        async def choose(self, trial):
            return await super().choose(trial)

    agents = {"built": ExemplarAgent(c=0.7), "asked": AskedSingly(c=0.7)}
    agents["both"] = MixedAgent(learners=["built", "asked"])
    results = quick(small_study(agents, study=PROBABLE, interactions=12), tmp_path / "a")
    built, asked, both = results.generations.complexity.to_numpy().reshape(3, -1)
    assert_allclose([built, both], [asked, asked], atol=1e-9)
    alone = merge([tmp_path / "a"], tmp_path / "b", agents=["both"], report=False)
    assert_allclose(alone.generations.complexity, both)
    assert list(alone.final.success) == list(results.final.query("agent == 'both'").success)
    longer = small_study(agents, study=PROBABLE, interactions=12, generations=4)
    first, second = (quick(longer, tmp_path / name, agents=["both"]).final.tail(4) for name in "ab")
    assert_allclose(first.complexity, second.complexity)


def complexities_from_prompts(results, temperatures, top_p=0.9):
    results.export(prompts=True)
    encoders = defaultdict(list)
    for line in map(json.loads, (results.folder / "prompts.jsonl").read_text().splitlines()):
        if line["phase"] == "production":
            weights = softmax(np.array([*line["log_probs"].values()]) / temperatures[line["agent"]])
            kept = np.array([weights[weights > weight].sum() < top_p for weight in weights])
            encoders[tuple(line[key] for key in KEYS)].append(weights * kept / weights[kept].sum())
    return {key: plain_complexity(encoder) for key, encoder in encoders.items()}


@pytest.mark.slow
def test_a_real_model_is_scored_as_its_exported_prompts_say(tmp_path, cli):
    agent = LogProbAgent(model="HuggingFaceTB/SmolLM2-135M-Instruct", temperature=1.5)
    study = small_study({"smol": agent}, Line(8), vocabulary_sizes=[4], replicates=1, generations=1)
    expected = complexities_from_prompts(quick(study, tmp_path / "out"), {"smol": 1.5})
    cli("score", "out", "--systems", "probabilities", "--output", "scores.csv")
    [(key, bits)] = expected.items()
    assert 0 < bits == pytest.approx(pd.read_csv(tmp_path / "scores.csv").set_index(KEYS).complexity[key])


def test_a_local_model_of_format_1_gets_its_temperature_and_top_p(tmp_path):
    results = Results(
        shutil.copytree(STORED / "format-1-local", tmp_path / "a"), Scoring(systems="probabilities")
    )
    expected = complexities_from_prompts(results, {"chat": 1.5, "base": 0.6})
    made = results.generations.query("generation > 0 and not carried").set_index(KEYS).complexity
    assert made.max() > 0
    assert_allclose(made, [expected[key] for key in made.index], atol=1e-9)


def test_a_baseline_of_format_1_is_scored_as_a_fresh_one_is(tmp_path):
    old = merge([STORED / "format-1"], tmp_path / "old", agents=["nn"], report=False)
    fresh = quick(STORED / "format-1/study.toml", tmp_path / "fresh", agents=["nn"])
    tables = [Results(each.folder, Scoring(systems="probabilities")).generations for each in (old, fresh)]
    assert_allclose(tables[0].efficiency_loss, tables[1].efficiency_loss)


class Stating(Agent):
    def __init__(self, word):
        self.word = word

    async def choose(self, trial):
        odds = 0.9 if trial.stimulus.index < 10 else 0.2
        return Choice(
            trial.labels[self.word], {trial.labels[0]: np.log(odds), trial.labels[1]: np.log(1 - odds)}
        )


def test_a_plug_ins_own_probabilities_are_scored_and_carried(tmp_path):
    results = quick(small_study({"a": Stating(0)}, study=PROBABLE), tmp_path)
    later = results.generations.query("generation > 0")
    assert later.carried.any()
    assert_allclose(later.complexity, plain_complexity([[0.9, 0.1], [0.2, 0.8]]))


@pytest.mark.parametrize(
    ("agent", "why"), [(Wanderer(), "gave no prob"), (Stating(-1), "has probabilities from")]
)
def test_an_agent_without_usable_probabilities_is_refused_by_name(tmp_path, agent, why):
    quick(small_study({"nn": NearestNeighborAgent(), "odd": agent}), tmp_path)
    with pytest.raises(InputError, match=f"The agent 'odd' {why}"):
        Results(tmp_path, Scoring(systems="probabilities")).write_tables()


def test_a_hosted_model_is_refused_before_any_call(tmp_path):
    agent = GeminiAgent(model="any", base_url="http://127.0.0.1:1", api_key_env="UNSET_TEST_KEY")
    with pytest.raises(InputError, match="'gemini' gives no probabilities"):
        quick(small_study({"gemini": agent}, study=PROBABLE), tmp_path)
