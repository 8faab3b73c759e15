"""Settings, and where keys may go."""

import logging
import subprocess
import sys
import traceback

import pytest
from structlog.testing import capture_logs

from agents import AgentStopped, ChainStopped, GeminiAgent, OpenAIAgent
from domains import InputError
from tests.agents.hosted.rig import preflight, running, trial
from tests.fakes import KEY, Response

LOCAL = "http://127.0.0.1:8000"


def test_importing_the_agents_imports_no_client():
    code = "import agents, sys; sys.exit(any(name in sys.modules for name in ('httpx', 'google.genai')))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("kind", "settings", "named"),
    [
        (GeminiAgent, {"requests_per_minute": 0}, "requests_per_minute"),
        (GeminiAgent, {"requests_per_minute": float("inf")}, "requests_per_minute"),
        (GeminiAgent, {"tokens_per_minute": float("nan")}, "tokens_per_minute"),
        (GeminiAgent, {"concurrency": 0}, "concurrency"),
        (GeminiAgent, {"timeout": 0}, "timeout"),
        (GeminiAgent, {"temperature": -1}, "temperature"),
        (GeminiAgent, {"top_p": 0}, "top_p"),
        (GeminiAgent, {"thinking_level": "some"}, "thinking_level"),
        (GeminiAgent, {"thinking_level": "low", "thinking_budget": 0}, "together"),
        (GeminiAgent, {"project": "mine"}, "vertexai"),
        (GeminiAgent, {"vertexai": True, "base_url": LOCAL}, "credentials go to no base_url"),
        (GeminiAgent, {"base_url": "localhost:8000"}, "base_url"),
        (GeminiAgent, {"base_url": "http://localhost:port"}, "base_url"),
        (GeminiAgent, {"base_url": f"{LOCAL}?api-version=1"}, "no query"),
        (GeminiAgent, {"max_tokens": 0}, "max_tokens"),
        (GeminiAgent, {"patience": 0}, "patience"),
        (OpenAIAgent, {"dialect": "openai", "extra_body": {"n_predict": -1}}, "n_predict"),
        (OpenAIAgent, {"dialect": "llama"}, "dialect"),
        (OpenAIAgent, {"dialect": "vllm"}, "base_url"),
        (OpenAIAgent, {"dialect": "openai", "extra_body": {"temperature": 1}}, "temperature"),
    ],
)
def test_a_bad_setting_is_named(kind, settings, named):
    with pytest.raises(ValueError, match=named):
        kind("model", **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"api_key_env": "sk-SECRET-abc"},
        {"api_key_env": "hf_SECRETabcdefghij0123456789"},
        {"base_url": "https://me:SECRET@example.org/v1"},
        {"base_url": "https://example.org/v1?key=SECRET"},
        {"base_url": "https://example.org/v1?api-version=1&code=SECRET"},
    ],
)
def test_a_key_among_the_settings_is_refused_and_not_repeated(settings):
    with pytest.raises(InputError, match="stored with the results") as caught:
        GeminiAgent("model", **settings)
    assert "SECRET" not in str(caught.value)


def test_only_settings_that_affect_no_answer_are_free():
    def fixed(agent):
        assert set(agent.free_settings) <= set(agent.settings())
        return set(agent.settings()) - set(agent.free_settings) - {"model", "wording", "temperature", "top_p"}

    thinking = {"thinking_level", "thinking_budget"}
    assert fixed(GeminiAgent("m")) == {"send_seed", "media_resolution", "enum_form", *thinking}
    server = {"dialect", "extra_body"}
    assert fixed(OpenAIAgent("m", dialect="openai")) == {"send_seed", "send_sampling", *server}


@pytest.mark.parametrize("agent", [GeminiAgent("m"), OpenAIAgent("m", dialect="openai")])
def test_every_setting_is_either_stated_or_free(agent):
    assert {*agent.stated_identity.settings, *agent.free_settings, "wording"} == {
        *agent.settings(),
        "wording",
    }
    assert not set(agent.stated_identity.settings) & set(agent.free_settings)


def test_an_agent_describes_how_its_sampling_departs_from_the_paper():
    assert not GeminiAgent("m").describe().departures
    assert GeminiAgent("m", thinking_budget=0).describe().departures[0].startswith("thinking_budget is 0;")
    assert "ignore temperature" in GeminiAgent("m", top_p=0.9).describe().departures[-1]
    _, warmer = OpenAIAgent("m", dialect="openai", temperature=1).describe().departures
    assert warmer == "temperature is 1; the paper's is 0.6."
    _, unsent = OpenAIAgent("m", dialect="openai", temperature=1, send_sampling=False).describe().departures
    assert unsent.startswith("Sampling is left to the server")


async def test_a_missing_key_is_bad_input_but_only_a_note_in_a_plan():
    agent, planning = GeminiAgent("model"), preflight(planning=True)
    assert "enum" in (await agent.prepare(planning))["decoding"]
    assert "GEMINI_API_KEY" in planning.unchecked[0]
    with pytest.raises(InputError, match="GEMINI_API_KEY"):
        await agent.prepare(preflight())


async def test_a_key_that_no_header_can_hold_is_refused_and_not_repeated(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "SECRET\nmore")
    with pytest.raises(InputError, match="GEMINI_API_KEY") as caught:
        await GeminiAgent("model").prepare(preflight())
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize(
    ("base_url", "is_sent"),
    [
        (None, True),
        ("https://api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example.org/v1", False),
        ("https://example.org/api.openai.com", False),
    ],
)
def test_the_providers_key_is_chosen_only_for_the_provider(monkeypatch, base_url, is_sent):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert OpenAIAgent("m", dialect="openai", base_url=base_url).key().value == KEY * is_sent


async def test_another_server_gets_no_key_that_was_not_named(monkeypatch, back_end):
    for name in ("GOOGLE_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, KEY)
    with back_end.server() as server:
        agent = back_end.agent(server, api_key_env=None)
        with pytest.raises(InputError, match="No key was sent"):
            async with running(agent):
                await agent.choose(trial())
    assert KEY not in str(server.calls)


@pytest.mark.parametrize("status", [401, 402, 500, 200, "reply"])
@pytest.mark.parametrize("padding", [0, 450])
async def test_an_echoed_key_reaches_no_error_and_no_log(back_end, caplog, status, padding):
    caplog.set_level(logging.DEBUG)
    echo = "x" * padding + KEY * 10
    response = back_end.replies.reply(echo) if status == "reply" else Response(status, echo.encode())
    with back_end.server() as server, capture_logs() as events:
        agent = back_end.agent(server, retries=1)
        async with running(agent):
            server.script = lambda call: response
            with pytest.raises((InputError, AgentStopped, ChainStopped)) as caught:
                await agent.choose(trial())
    assert caught.value.__context__ is None
    shown = "".join(traceback.format_exception(caught.value)) + str(events) + caplog.text
    assert "[key]" in shown or padding
    assert KEY[:6] not in shown
