"""What a run of days meets: outages, spent quotas, stray pages, endless replies and proxies."""

import asyncio
import time
import tracemalloc

import pytest

from agents import AgentStopped, OpenAIAgent, Usage
from agents.hosted.exchange import AttemptResult, NextStep
from agents.hosted.faults import _refusal
from agents.hosted.limiter import Limiter
from agents.hosted.retries import Retries, RetryPolicy, ServerHealth
from domains import InputError
from tests.agents.hosted.rig import (
    gemini_agent,
    hold_until_one_call_ends,
    never_finishing,
    play,
    running,
    trial,
    until,
)
from tests.fakes import FakeGemini, Response, scripted
from tests.fakes.gemini import PER_DAY, quota_error

pytestmark = pytest.mark.slow

ANSWER = AttemptResult(NextStep.ACCEPT, "ok", "Tovo")
OVERLOADED = AttemptResult(NextStep.BACK_OFF, "http-503", "Overloaded")
HTML_404 = Response(404, b"<html>Tunnel not found</html>")


@pytest.fixture
def server(back_end):
    with back_end.server() as server:
        yield server


def ask_through_trouble(clock, trouble, ends_at, questions=1, **policy):
    """Ask on a clock that jumps, with `trouble` for an answer until `ends_at`. Return each attempt's time."""
    limiter, health, attempts = Limiter(), ServerHealth(), []
    limiter.add_limits(None, None, 32)

    async def attempt():
        async with limiter.admit(lambda: 1):
            attempts.append(time.monotonic())
            await asyncio.sleep(1)
            return trouble() if time.monotonic() < ends_at else ANSWER

    play(
        clock, *(Retries("m", limiter, health, RetryPolicy(**policy)).run(attempt) for _ in range(questions))
    )
    return attempts


@pytest.mark.parametrize("questions", [1, 24, 800])
def test_an_outage_of_most_of_an_hour_is_waited_out_with_few_calls(clock, questions):
    attempts = ask_through_trouble(clock, lambda: OVERLOADED, ends_at=3500, questions=questions)
    assert sum(moment < 3499 for moment in attempts) < 150
    assert attempts[-1] < 3500 + 125 + questions / 32


@pytest.mark.parametrize("questions", [1, 800])
def test_a_longer_outage_stops_the_agent_after_an_hour(clock, questions):
    with pytest.raises(AgentStopped, match="patience"):
        ask_through_trouble(clock, lambda: OVERLOADED, ends_at=9000, questions=questions)
    assert 3600 < clock.now < 3700


def test_with_wait_a_daily_quota_is_slept_through_and_tried_once_an_hour(clock, monkeypatch):
    midnight = 20 * 3600 - 1234
    monkeypatch.setattr(time, "time", lambda: 1234 + clock.now)
    body = '{"error": {"details": [{"violations": [{"quotaId": "PerDay"}]}, {"retryDelay": "36s"}]}}'
    attempts = ask_through_trouble(
        clock, lambda: _refusal(429, body, {}, True), midnight, questions=24, waits_for_quota=True
    )
    assert len(attempts) == 24 + 19 + 24
    assert midnight < attempts[-1] < midnight + 60


async def test_no_call_is_open_while_an_agent_waits_for_its_quota():
    with FakeGemini(scripted([quota_error(36, PER_DAY)])) as server:
        agent = gemini_agent(server)
        questions = (agent.choose(trial(position)) for position in range(3))
        async with running(agent, waits_for_quota=True) as notebook, never_finishing(*questions):
            await until(lambda: notebook.ended)
            await asyncio.sleep(0.2)  # time for a call that should not be made
    assert notebook.outcomes == ["http-429"]


async def test_a_booked_call_that_meets_a_long_pause_gives_its_booking_back(back_end, server, monkeypatch):
    monkeypatch.setattr("agents.hosted.transport.LONGEST_HOLD_SECONDS", 0.05)
    agent = back_end.agent(server)
    async with running(agent) as notebook:
        await agent.choose(trial())
        hold_until_one_call_ends(notebook)
        server.script = scripted([server.too_many(2)])
        await asyncio.gather(agent.choose(trial(0)), agent.choose(trial(1)))
    assert notebook.outcomes == ["ok", "http-429", "not-sent", "ok", "ok"]
    assert ("not-sent", Usage()) in notebook.ended.values()


async def test_a_stray_page_is_a_passing_fault_once_the_server_has_answered(back_end, server):
    agent = back_end.agent(server)
    async with running(agent) as notebook:
        await agent.choose(trial())
        server.script = scripted([HTML_404, Response(403, b"Blocked"), Response(302)])
        await agent.choose(trial())
    assert notebook.outcomes == ["ok", "http-404", "http-403", "http-302", "ok"]
    server.script = scripted([HTML_404])
    with pytest.raises(InputError, match="address is wrong"):
        async with running(agent):
            await agent.choose(trial())


async def test_a_dripping_reply_times_out(back_end, server):
    agent = back_end.agent(server, timeout=0.7)
    async with running(agent) as notebook:
        server.script = scripted([Response(200, b" " * 2000, drip=0.05)])
        await asyncio.wait_for(agent.choose(trial()), 60)  # the whole reply would take 100 s
    assert "timeout" in notebook.outcomes


@pytest.mark.parametrize("status", [200, 500])
async def test_a_huge_reply_is_not_read(back_end, server, status):
    agent = back_end.agent(server)
    async with running(agent) as notebook:
        await agent.choose(trial())
        server.script = scripted([Response(status, b"x " * 50_000_000)])
        tracemalloc.start()
        await agent.choose(trial())
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert notebook.outcomes == ["ok", "garbled", "ok"]
    assert peak < 20e6


@pytest.mark.parametrize("scheme", ["socks5", "socks4"])
async def test_a_proxy_is_not_used_for_this_machine(back_end, server, monkeypatch, scheme):
    with FakeGemini() as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", scheme))
        agent = back_end.agent(server)
        async with running(agent):
            assert (await agent.choose(trial())).label == server.calls[-1].label


async def test_a_socks_proxy_can_be_used_and_an_unknown_kind_is_named(monkeypatch):
    async def no_checks(self, session):
        pass

    # Nothing is sent: the client is only opened.
    monkeypatch.setattr(OpenAIAgent, "check_server", no_checks)
    agent = OpenAIAgent("m", dialect="openai", api_key_env="FAKE_KEY")
    for name in ("NO_PROXY", "no_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
    with FakeGemini() as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks5"))
        async with running(agent):
            pass
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks4"))
        with pytest.raises(InputError, match="ALL_PROXY"):
            async with running(agent):
                pass
