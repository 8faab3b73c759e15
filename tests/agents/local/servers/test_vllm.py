"""Whole-label scores from a stand-in for vLLM, against plain passes through the same model."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from agents import AgentStopped, LogProbAgent, SlidingWindow
from domains import InputError
from tests.agents.hosted.rig import run, small_study
from tests.agents.local.harness import NESTED, SHARING, SQUARES, generation, lesson_of, preflight_of, running
from tests.agents.local.oracle import Oracle
from tests.fakes import KEY, mixed, openai
from tests.fakes.vllm import FakeVllm


def served(folder, server, **settings):
    return LogProbAgent(folder, server="vllm", base_url=server.url, memory=SlidingWindow(1), **settings)


async def largest_error(agent, labels=SHARING):
    lesson, oracle = lesson_of(labels, examples=2), Oracle(agent.model)
    async with running(agent, lesson):
        trials, log_probs = await generation(agent, lesson, 2)
    return np.abs(log_probs - [oracle.log_probs(trial) for trial in trials]).max()


@pytest.mark.parametrize(
    ("family", "labels"), [("llama", SHARING), ("qwen", NESTED), ("gpt2", ("青い", "é"))]
)
async def test_scores_equal_plain_passes_and_take_one_request_for_each_trial(tiny, family, labels):
    with FakeVllm(tiny(family)) as server:
        assert await largest_error(served(tiny(family), server), labels) < 1e-3
    assert sum(call.path == "/v1/completions" for call in server.calls) == 2 + 4


async def test_the_servers_own_sampling_settings_change_no_score(tiny):
    defaults = {"temperature": 0.3, "top_k": 5}
    with FakeVllm(tiny("llama"), mode="processed_logprobs", defaults=defaults) as server:
        assert await largest_error(served(tiny("llama"), server)) < 1e-3


async def test_many_tokens_and_recurrent_layers_take_several_requests(tiny, monkeypatch):
    monkeypatch.setattr("agents.local.servers.vllm.MOST_TOKEN_IDS", 3)
    monkeypatch.setattr("tests.fakes.vllm.MOST_TOKEN_IDS", 3)
    monkeypatch.setattr("agents.local.servers.vllm.VllmServer._is_recurrent", True)
    with FakeVllm(tiny("llama")) as server:
        assert await largest_error(served(tiny("llama"), server)) < 1e-3


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"old": True}, "ignores logprob_token_ids.*Upgrade"),
        ({"mode": "raw_logits"}, "--logprobs-mode raw_logprobs"),
        ({"mode": "processed_logits", "offset": -100}, "--logprobs-mode raw_logprobs"),
        ({"context": 100}, "holds 100.*--max-model-len"),
        ({"key": KEY}, "refused the key.*api_key_env"),
    ],
)
async def test_an_old_or_misconfigured_server_is_refused_before_any_trial(tiny, settings, cause):
    with FakeVllm(tiny("llama"), **settings) as server, pytest.raises(InputError, match=cause):
        async with running(served(tiny("llama"), server), lesson_of()):
            pass


async def test_another_model_vocabulary_or_kind_of_server_is_refused(tiny):
    async def start(**settings):
        agent = LogProbAgent(tiny("llama"), base_url=f"{server.url}/v1", **{"server": "vllm"} | settings)
        async with running(agent, lesson_of()):
            pass

    with FakeVllm(tiny("llama")) as server:
        server.name = "nickname"
        await start()
        with pytest.raises(InputError, match=r"Check that llama\.cpp is what runs"):
            await start(server="llama.cpp")
        decode = server.tokenizer.decode
        server.tokenizer.decode = lambda tokens: decode(
            [token + 1 if token > 300 else token for token in tokens]
        )
        with pytest.raises(InputError, match="vocabulary is not that of"):
            await start()
        server.root = "owner/other"
        with pytest.raises(InputError, match="holds nickname, not"):
            await start()


def test_one_served_model_cannot_stand_for_two_checkpoints(tiny, tmp_path):
    other = shutil.copytree(tiny("llama"), tmp_path / "later" / "llama")
    (other / "trainer_state.json").write_text('{"step": 2000}')
    with FakeVllm(tiny("llama")) as server:
        agents = {"early": served(tiny("llama"), server), "late": served(other, server)}
        with pytest.raises(InputError, match="cannot be both"):
            run(small_study(tmp_path, agents, count=4, generations=1), tmp_path / "two")
        agents["late"] = served(tiny("llama"), server, temperature=0)
        assert run(small_study(tmp_path, agents, count=4, generations=1), tmp_path / "one").finished


async def test_images_are_refused_and_an_absent_server_stops_the_agent(tiny):
    with FakeVllm(tiny("llama")) as server:
        agent = served(tiny("llama"), server)
    with pytest.raises(InputError, match="text only"):
        await agent.prepare(preflight_of(agent, lesson_of(stimuli=SQUARES)))
    with pytest.raises(AgentStopped, match="No connection"):
        async with running(agent, lesson_of()):
            pass


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"server": "ollama", "base_url": "http://localhost:1"}, "Unknown server"),
        ({"server": "vllm"}, "go together"),
        ({"base_url": "http://localhost:1"}, "go together"),
        ({"server": "vllm", "base_url": "http://localhost:1", "dtype": "float32"}, "server decides"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        LogProbAgent("owner/model", **settings)


@pytest.mark.slow
def test_a_run_through_faults_gives_the_local_answers_and_resumes_on_the_same_weights_alone(tiny, tmp_path):
    def study(agent, generations=1):
        return small_study(tmp_path, {"a": agent}, count=6, generations=generations)

    local = run(
        study(LogProbAgent(tiny("llama"), dtype="float32", memory=SlidingWindow(1))), tmp_path / "here"
    )
    with FakeVllm(tiny("llama"), script=mixed(openai.FAULTS, share=0.15)) as server:
        results = run(study(served(tiny("llama"), server)), tmp_path / "served")
        assert list(results.trials["label"]) == list(local.trials["label"])
        server.root = "owner/quantised"
        with pytest.raises(InputError, match="must not mix two models"):
            run(study(served(tiny("llama"), server), generations=2), tmp_path / "served")


@pytest.mark.slow
def test_no_torch_is_needed(tiny):
    with FakeVllm(tiny("llama")) as server:
        code = f"""
import asyncio, sys
sys.modules["torch"] = sys.modules["accelerate"] = None
from agents import LogProbAgent
from tests.agents.local.harness import comprehension, lesson_of, running
async def main():
    agent = LogProbAgent({tiny("llama")!r}, server="vllm", base_url={server.url!r})
    async with running(agent, lesson_of()):
        print((await agent.choose(comprehension(lesson_of())[0])).label)
asyncio.run(main())
"""
        label = subprocess.check_output(
            [sys.executable, "-c", code], text=True, cwd=Path(__file__).parents[4]
        )
    assert label.strip() in lesson_of().labels
