"""What every back end does around a call: booking, retrying, pausing and watching the served version."""

import asyncio
import time

import numpy as np
import pytest
from attrs import evolve

from agents import AgentStopped, ChainStopped, Usage
from agents.hosted.retries import MOST_UNREACHABLE, MOST_UNUSABLE
from agents.interface import learner_to_ask
from domains import InputError, Picture
from tests.agents.hosted.rig import (
    Notebook,
    gemini_agent,
    hold_until_one_call_ends,
    learning,
    never_finishing,
    running,
    trial,
    until,
)
from tests.fakes import FakeGemini, Response, scripted
from tests.fakes.server import DROP, HTML_502

pytestmark = pytest.mark.slow


@pytest.fixture
def server(back_end):
    with back_end.server() as server:
        yield server


def seed_of(call):
    return call.body.get("generationConfig", call.body)["seed"]


async def test_a_fault_repeats_the_request_and_an_unusable_reply_changes_its_seed(back_end, server):
    agent = back_end.agent(server)
    async with running(agent):
        server.script = scripted([DROP, back_end.replies.UNUSABLE[0], HTML_502])
        await agent.choose(trial())
        await agent.choose(trial())
    first, after_fault, after_unusable, last, clean = server.calls[-5:]
    assert first.body == after_fault.body == clean.body
    assert after_unusable.body == last.body
    assert seed_of(last) != seed_of(first)


async def test_lasting_faults_stop_the_agent_after_growing_waits(back_end, server):
    agent = back_end.agent(server, retries=4, backoff=0.02)
    async with running(agent) as notebook:
        server.script = lambda call: HTML_502
        with pytest.raises(AgentStopped, match=r"5 attempts \(5 http-502\)"):
            await agent.choose(trial())
    assert notebook.outcomes == ["http-502"] * 5
    assert server.calls[-1].time - server.calls[-2].time >= 0.02 * 8 / 2


async def test_lasting_unusable_replies_stop_the_chain(back_end, server):
    agent = back_end.agent(server, retries=0)
    async with running(agent) as notebook:
        server.script = lambda call: back_end.replies.reply("Puce")
        with pytest.raises(ChainStopped, match="Puce"):
            await agent.choose(trial())
    assert notebook.outcomes == ["off-list"] * MOST_UNUSABLE


async def test_a_server_that_was_never_there_is_given_up_early():
    with FakeGemini() as server:
        agent = gemini_agent(server)
    async with running(agent) as notebook:
        with pytest.raises(AgentStopped, match=f"No connection to {server.url.removeprefix('http://')}"):
            await agent.choose(trial())
    assert list(notebook.ended.values()) == [("unreachable", Usage())] * MOST_UNREACHABLE


async def test_a_timeout_has_an_unknown_bill(back_end, server):
    agent = back_end.agent(server, timeout=0.7)
    async with running(agent) as notebook:
        server.script = scripted([Response(delay=30)])
        await agent.choose(trial())
    assert ("timeout", None) in notebook.ended.values()


async def test_a_429_pauses_every_agent_on_that_model_and_no_other(back_end, server):
    notebook = Notebook()
    refused, sibling = back_end.agent(server), back_end.agent(server, temperature=1)
    other = back_end.agent(server, model="gemini-other")
    async with running(refused, notebook), running(sibling, notebook), running(other, notebook):
        server.script, before = scripted([server.too_many(50)]), len(notebook.ended)
        async with never_finishing(refused.choose(trial(0))):
            await until(lambda: len(notebook.ended) > before)
            async with never_finishing(sibling.choose(trial(1))):
                await other.choose(trial(2))
                await asyncio.sleep(0.2)  # time for a call that should not be made
    assert notebook.outcomes == ["http-429", "ok"]
    assert "gemini-other" in f"{server.calls[-1].path} {server.calls[-1].body}"


async def test_calls_in_flight_are_capped_across_agents(back_end, server):
    notebook = Notebook()
    loose, strict = back_end.agent(server, concurrency=50), back_end.agent(server, concurrency=3)
    async with running(loose, notebook), running(strict, notebook):
        await loose.choose(trial())
        server.latency = 30
        async with never_finishing(*(loose.choose(trial(position)) for position in range(9))):
            await until(lambda: server.in_flight >= 3)
            await asyncio.sleep(0.2)  # time for a call that should not be made
    assert server.most_in_flight == 3


async def test_calls_held_by_the_disk_do_not_arrive_together(back_end, server):
    agent = back_end.agent(server, requests_per_minute=300)
    async with running(agent) as notebook:
        await agent.choose(trial())
        committed = time.monotonic() + 1.5
        notebook.commit = lambda: asyncio.sleep(committed - time.monotonic())
        await asyncio.gather(*(agent.choose(trial(position)) for position in range(7)))
    assert server.calls[-2].time - committed >= 1


async def test_calls_held_by_the_disk_wait_out_a_pause(back_end, server):
    agent = back_end.agent(server)
    async with running(agent) as notebook:
        await agent.choose(trial())
        hold_until_one_call_ends(notebook)
        server.script = scripted([server.too_many(1)])
        await asyncio.gather(agent.choose(trial(0)), agent.choose(trial(1)))
    assert server.calls[-2].time - server.calls[-3].time >= 1


async def test_a_generations_trials_do_not_each_pay_for_giving_up(back_end, server):
    agent = back_end.agent(server)
    async with running(agent) as notebook, learning(agent) as learner:
        await learner.choose(trial())
        server.script = lambda call: back_end.replies.UNUSABLE[0]
        ends = await asyncio.gather(*(learner.choose(trial(p)) for p in range(20)), return_exceptions=True)
    assert all(isinstance(end, ChainStopped) for end in ends)
    assert len(notebook.outcomes) == 1 + 19 + MOST_UNUSABLE


async def test_nothing_is_sent_unbooked_and_a_cancelled_call_is_closed(back_end, server):
    async def refuse():
        notebook.booked.pop()
        raise AgentStopped("budget")

    agent = back_end.agent(server, concurrency=1)
    async with running(agent) as notebook:
        commit, notebook.commit = notebook.commit, refuse
        with pytest.raises(AgentStopped, match="budget"):
            await agent.choose(trial())
        assert len(server.calls) == back_end.setup_calls
        notebook.commit, server.latency = commit, 30
        async with never_finishing(agent.choose(trial())):
            await until(lambda: server.in_flight)
    assert (notebook.outcomes, notebook.last_usage) == (["interrupted"], None)


async def test_the_loop_gets_no_turn_between_closing_a_call_and_its_answer(back_end, server):
    events = []

    class Watching(Notebook):
        def end_call(self, *arguments):
            super().end_call(*arguments)
            asyncio.get_running_loop().call_soon(events.append, "turn")

    agent = back_end.agent(server)
    async with running(agent, Watching()):
        await asyncio.sleep(0)
        events.clear()
        await agent.choose(trial())
        assert not events
        await asyncio.sleep(0)
        assert events == ["turn"]


async def test_a_call_reserves_more_than_any_tokenizer_can_bill_and_the_whole_cap(back_end, server):
    agent, shown = back_end.agent(server, max_tokens=300), "😀青い" * 500
    async with running(agent) as notebook:
        await agent.choose(trial(shown=shown))
    _, reserved = notebook.booked[-1]
    assert reserved.input > len("".join(server.calls[-1].prompt).encode()) > 5000
    assert reserved.output == 300


async def test_a_server_that_bills_past_the_cap_raises_the_reservations_of_this_launch_alone(
    back_end, server
):
    agent = back_end.agent(server, max_tokens=3)
    for _ in range(2):
        async with running(agent) as notebook:
            await agent.choose(trial())
            await agent.choose(trial())
        assert [notebook.booked[call][1].output for call in (0, -1)] == [3, 7]


async def test_a_subclass_reaches_the_generations_learner_through_super(back_end, server):
    plain = back_end.agent(server)

    class Reversed(type(plain)):
        async def choose(self, trial):
            return await super().choose(evolve(trial, labels=trial.labels[::-1]))

    agent = Reversed(**plain.settings())
    async with running(agent) as notebook, learning(agent) as yielded:
        server.script = lambda call: back_end.replies.UNUSABLE[0]
        for position in range(2):
            with pytest.raises(ChainStopped):
                await learner_to_ask(agent, yielded).choose(trial(position))
    assert server.calls[-1].labels == ["Feglu", "Tovo"]
    assert len(notebook.outcomes) == MOST_UNUSABLE


async def test_a_new_served_version_is_refused_in_a_run_and_on_resuming_unless_allowed(back_end, server):
    async def answer(**settings):
        agent = back_end.agent(server, **settings)
        async with running(agent, evolve(Notebook(), recorded=notebook.recorded)):
            return await agent.choose(trial())

    agent = back_end.agent(server)
    async with running(agent) as notebook:
        await agent.choose(trial())
        server.version = "served-2"
        with pytest.raises(InputError, match="from 'served-1' to 'served-2'"):
            await agent.choose(trial())
    assert notebook.outcomes == ["ok", "new-version"]
    assert notebook.last_usage.input
    with pytest.raises(InputError, match="allow_version_change"):
        await answer()
    assert (await answer(allow_version_change=True)).model_version == "served-2"
    assert (await answer()).model_version == "served-2"


async def test_a_picture_stands_in_the_text_and_is_rendered_once(back_end, server):
    rendered, data = [], Picture.of_pixels(lambda: np.zeros((2, 2, 3), np.uint8)).data
    picture = Picture(lambda: rendered.append(1) or data)
    agent = back_end.agent(server)
    async with running(agent):
        for position in range(2):
            await agent.choose(trial(position, shown=picture))
    before, image, after = server.calls[-1].prompt[-3:]
    assert (before.endswith("Features: "), image, after) == (True, data, " -> Label: ")
    assert len(rendered) == 1
