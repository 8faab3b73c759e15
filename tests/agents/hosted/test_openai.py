import time
from email.utils import formatdate

import pytest
from attrs import evolve

from agents import AgentStopped, SlidingWindow, Turn, Usage
from agents.hosted.dialects import DIALECTS
from domains import InputError
from simulation import Results
from tests.agents.hosted.rig import AWKWARD_LABELS, Notebook, learning, openai_agent, running, trial
from tests.fakes import FakeOpenAI, Response, scripted
from tests.fakes.openai import PROSE, error, reply
from tests.learners import quick, small_study


async def ask(server, **settings):
    agent = openai_agent(server, **settings)
    async with running(agent) as notebook:
        return await agent.choose(trial()), notebook


def after_the_check(response):
    return FakeOpenAI(scripted([None, None, response]))


@pytest.mark.parametrize(
    ("dialect", "neutral"),
    [
        ("openai", {"max_tokens": 128}),
        ("vllm", {"top_k": -1, "min_p": 0, "repetition_penalty": 1}),
        ("llama.cpp", {"top_k": 0, "min_p": 0, "max_tokens": 128, "samplers": ["temperature", "top_p"]}),
    ],
)
async def test_each_dialect_forces_awkward_labels_and_leaves_no_sampling_to_the_server(dialect, neutral):
    with FakeOpenAI(dialect=dialect) as server:
        agent = openai_agent(server)
        async with running(agent) as notebook:
            chosen = [(await agent.choose(trial(p, AWKWARD_LABELS))).label for p in range(40)]
    check, _, *calls = server.calls
    assert notebook.booked[0][0] is None
    assert not any(label in check.prompt[0] for label in check.labels)
    assert chosen == [call.label for call in calls]
    assert set(chosen) == set(AWKWARD_LABELS)
    assert calls[0].body.items() >= (neutral | {"temperature": 0.6, "top_p": 0.9, "model": "served"}).items()
    assert all(isinstance(message["content"], str) for message in calls[0].body["messages"])
    assert notebook.last_usage == Usage(calls[-1].tokens, output=2, thinking=5)


async def test_fields_can_be_added_and_left_out():
    extra = {"chat_template_kwargs": {"enable_thinking": False}}
    with FakeOpenAI() as server:
        await ask(server, extra_body=extra, send_sampling=False, send_seed=False)
    body = server.calls[1].body
    assert body.items() >= extra.items()
    assert not {"temperature", "top_p", "seed"} & set(body)


@pytest.mark.parametrize("dialect", sorted(set(DIALECTS) - {"llama.cpp"}))
async def test_an_ignored_constraint_is_found_before_any_trial(dialect):
    notebook = Notebook()
    with FakeOpenAI(dialect="llama.cpp") as server, pytest.raises(InputError, match=f"prose.*{PROSE}"):
        async with running(openai_agent(server, dialect=dialect), notebook):
            pass
    assert len(notebook.ended) == len(server.calls) == 1
    assert not notebook.outcomes


@pytest.mark.parametrize(
    ("response", "outcome"),
    [
        (reply(None, refusal="No."), "blocked"),
        (reply('{"label": "Tovo"}', "content_filter"), "blocked"),
        (reply('{"label": "Tovo"}', "length"), "cut"),
        (reply(None), "empty"),
        (Response(200, {"choices": []}), "empty"),
        (reply("Tovo"), "off-list"),
        (reply('{"label": ["Tovo"]}'), "off-list"),
        (reply(["Tovo"]), "garbled"),
        (Response(200, {"error": {"code": 429, "message": "Upstream is busy"}}), "http-429"),
        (Response(200, {"error": "Upstream is down"}), "http-502"),
        (error(503, "Loading model", **{"Retry-After": "soon"}), "http-503"),
        (error(408), "http-408"),
    ],
)
async def test_a_failure_is_booked_and_the_question_asked_again(response, outcome):
    with after_the_check(response) as server:
        choice, notebook = await ask(server)
    assert notebook.outcomes == [outcome, "ok"]
    assert choice.label == server.calls[2].label


@pytest.mark.parametrize(
    ("response", "kind", "cause"),
    [
        (error(400, "The prompt is too long"), InputError, "too long"),
        (error(404), InputError, "no such model"),
        (Response(413, b"<html>Too large</html>"), InputError, "too large"),
        (error(402), AgentStopped, "credit"),
        (error(429, code="insufficient_quota"), AgentStopped, "credit"),
        (error(429, **{"Retry-After": "86400"}), AgentStopped, "wait of 86400 s"),
        (
            error(429, **{"Retry-After": formatdate(time.time() + 86400, usegmt=True)}),
            AgentStopped,
            "wait of 8",
        ),
    ],
)
async def test_what_cannot_pass_stops_at_once(response, kind, cause):
    with after_the_check(response) as server, pytest.raises(kind, match=cause):
        await ask(server)
    assert len(server.calls) == 3


async def produce(agent, count, window=10):
    turns = []
    async with learning(agent) as learner:
        for position in range(count):
            question = evolve(trial(position), history=tuple(turns[-window:]))
            turns.append(Turn(question.stimulus, (await learner.choose(question)).label))


@pytest.mark.parametrize("window", [0, 10])
def test_a_context_too_short_for_the_run_is_found_before_any_trial_at_each_launch(tmp_path, window):
    with FakeOpenAI() as server:
        study = small_study({"a": openai_agent(server, memory=SlidingWindow(window))}, generations=1)
        quick(study, tmp_path / "whole")
        server.context = max(call.tokens for call in server.calls[2:]) - 1
        for _ in range(2):
            with pytest.raises(InputError, match="cut a prompt"):
                quick(study, tmp_path / "cut")
        assert Results(tmp_path / "cut").status[0].answered == 0
        server.context += 200
        assert quick(study, tmp_path / "cut").finished


@pytest.mark.parametrize("context", [20, 100, 400, 700])
async def test_a_prompt_cut_during_the_run_is_refused(context):
    with FakeOpenAI() as server:
        agent = openai_agent(server)
        async with running(agent) as notebook:
            server.context = context
            with pytest.raises(InputError, match="cut a prompt"):
                await produce(agent, 12)
    assert notebook.outcomes[-1] == "cut-prompt"
    # A cut of less than one turn shows only in the next prompt.
    assert sum(call.tokens > context for call in server.calls[2:]) in (1, 2)


@pytest.mark.parametrize(("context", "settings"), [(10**6, {}), (20, {"check_prompt_tokens": False})])
async def test_a_full_memory_is_no_cut_and_the_check_can_be_turned_off(context, settings):
    with FakeOpenAI(context=context) as server:
        agent = openai_agent(server, **settings)
        async with running(agent) as notebook:
            await produce(agent, 8, window=3)
    assert notebook.outcomes == ["ok"] * 8
