"""Local models playing the reference game under the real engine."""

from itertools import pairwise

import numpy as np
import pytest

import simulation
from agents import MixedAgent, SlidingWindow
from agents.local.scheduling.runner import ModelRunner
from domains import Demonstratives, ShepardCircles
from simulation import Chains, Scoring, Study
from tests.agents.local.harness import SMOL, agent_of, assert_exact
from tests.agents.local.oracle import Oracle

pytestmark = pytest.mark.slow
GAME = ("speaking", "listening")


def _play(agents, folder, domain=None, only=(), **design):
    usual = {"vocabulary_sizes": [2], "replicates": 1, "generations": 1, "examples": 4, "interactions": 8}
    chains = Chains(**usual | design, candidates=2, comprehension_check=False)
    study = Study(
        domain=domain or Demonstratives(), agents=agents, chains=chains, scoring=Scoring(references=[])
    )
    results = simulation.run(study, folder, agents=only, progress=False, report=False)
    assert results.finished
    return results


def _assert_stored_scores_are_exact(rows, oracle):
    for row in rows:
        expected = oracle.after(row["messages"], list(row["log_probs"]))
        np.testing.assert_allclose(list(row["log_probs"].values()), expected, atol=1e-3, rtol=0)


@pytest.fixture
def requests(monkeypatch, passes):
    """Each request to a model so far: its trials, their scores, and the tokens that it computed."""
    seen, score = [], ModelRunner.score

    async def spy(runner, cache, trials):
        before = len(passes)
        scores = await score(runner, cache, trials)
        seen.append((trials, scores, sum(rows for steps in passes[before:] for _, rows, _ in steps)))
        return scores

    monkeypatch.setattr(ModelRunner, "score", spy)
    return seen


@pytest.mark.parametrize(("listener", "feedback"), [("infer", "successes"), ("ask", "all")])
def test_smollm_plays_a_game_with_the_scores_of_plain_passes(tmp_path, requests, listener, feedback):
    agent, oracle = agent_of(SMOL, memory=SlidingWindow(0)), Oracle(SMOL, "<|im_end|>")
    rows = list(_play({"smol": agent}, tmp_path, listener=listener, feedback=feedback).prompts())
    played = [row for row in rows if row["phase"] in GAME]
    assert len(played) == (24 if listener == "infer" else 16)
    assert played[-1]["messages"][0] != played[0]["messages"][0], "the examples must have grown"
    _assert_stored_scores_are_exact([*played[-3:], rows[-1]], oracle)
    if listener == "ask":
        return

    def tokens(trial):
        turns = [{"role": message.role, "content": message.text} for message in agent.wording.messages(trial)]
        return oracle.tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=False)

    def length(text):
        return len(oracle.tokenizer.encode(text))

    game = [(trials, computed) for trials, _, computed in requests if trials[0].phase in GAME]
    for (earlier, _), (trials, computed) in pairwise(game):
        # A question runs from its stimulus to the start of the reply, and on through the labels.
        reply = " -> Label: <|im_end|>\n<|im_start|>assistant\n"
        most = sum(length(f"Features: {t.stimulus.shown}{reply}{' '.join(t.labels)}") for t in trials)
        if len(trials[0].examples) > len(earlier[0].examples):
            # The words between the examples and the stimulus follow the new line, so they move.
            line = trials[0].examples[-1]
            between = agent.wording.question.partition("{stimulus}")[0].format(labels=list(trials[0].labels))
            most += length(f"\nFeatures: {line.stimulus.shown} -> Label: {line.label}<|im_end|>\n")
            most += length(f"<|im_start|>assistant\nOK.<|im_end|>\n<|im_start|>user\n{between}")
        assert computed <= most < len(tokens(trials[0]))


@pytest.mark.parametrize("listener", ["infer", "ask"])
def test_a_game_about_images_has_the_scores_of_plain_passes(tiny, tmp_path, requests, listener):
    agent = agent_of(tiny("gemma-vision"), memory=SlidingWindow(0))
    _play({"tiny": agent}, tmp_path, ShepardCircles(), listener=listener, feedback="all")
    played = [(trials[-1], scores[-1]) for trials, scores, _ in requests if trials[0].phase in GAME]
    assert played[-1][0].failures
    assert len(played[-1][0].examples) > 4
    oracle = Oracle(agent.model)
    for trial, scores in played:
        assert_exact([scores - np.logaddexp.reduce(scores)], oracle, [trial])


def test_two_local_models_take_turns_and_play_each_other_with_no_room_to_spare(tiny, tmp_path):
    agents = {name: agent_of(tiny(name), cache_gb=1e-9) for name in ("llama", "qwen3.5")}
    agents["relay"] = MixedAgent(["llama", "qwen3.5"], partners=["qwen3.5", "llama"])
    rows = list(_play(agents, tmp_path, only=["relay"], replicates=3, generations=2).prompts())
    for name in ("llama", "qwen3.5"):
        own = [row for row in rows if row["answered_by"] == name]
        assert {row["phase"] for row in own} == {*GAME, "production"}
        _assert_stored_scores_are_exact(own[::7], Oracle(tiny(name)))


@pytest.mark.timeout(60)
def test_two_agents_with_the_same_weights_play_each_other_from_either_seat(tiny, tmp_path):
    agents = {
        name: agent_of(tiny("llama"), temperature=temperature, cache_gb=1e-9)
        for name, temperature in (("cold", 0), ("warm", 1))
    }
    agents["relay"] = MixedAgent(["warm", "cold"], partners=["cold", "warm"])
    results = _play(agents, tmp_path, only=["relay"], replicates=3, generations=2, interactions=2)
    assert {row["answered_by"] for row in results.prompts()} == {"cold", "warm"}
