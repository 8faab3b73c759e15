"""The habits of the OpenAI-compatible servers that people use."""

import itertools

import pytest
from attrs import evolve

from agents import OpenAIAgent, Usage
from domains import InputError
from tests.agents.hosted.rig import Notebook, openai_agent, running, trial
from tests.fakes import KEY, FakeOpenAI, Response, scripted
from tests.fakes.openai import PROSE, error, reply

LABEL = '{"label": "Feglu"}'
COUNTS = {"prompt_tokens": 900, "completion_tokens": 4}


async def ask(server, notebook=None, count=1, **settings):
    agent = openai_agent(server, **settings)
    async with running(agent, notebook) as notebook:
        return [(await agent.choose(trial(position))).label for position in range(count)], notebook


@pytest.mark.parametrize(
    ("response", "usage"),
    [
        *(
            (reply(LABEL, ending, usage=COUNTS), Usage(900, 4))
            for ending in ("eos_token", "end_turn", "", None)
        ),
        (reply([{"type": "thinking", "thinking": []}, {"type": "text", "text": LABEL}]), None),
        (reply(LABEL, usage={"prompt_tokens": "900", "completion_tokens": "4.0"}), Usage(900, 4)),
        (reply(LABEL, usage=COUNTS | {"prompt_tokens_details": "none"}), Usage(900, 4)),
        (reply(LABEL, usage=COUNTS | {"total_tokens": 1404}), Usage(900, 4, thinking=500)),
        (
            reply(LABEL, usage=COUNTS | {"completion_tokens_details": {"reasoning_tokens": 50}}),
            Usage(900, 4, 50),
        ),
        (
            reply(LABEL, usage=COUNTS | {"prompt_tokens_details": {"cached_tokens": 5000}}),
            Usage(900, 4, 0, 900),
        ),
        (reply(LABEL, usage=COUNTS, model={"name": "x"}), Usage(900, 4)),
        *(
            (reply(LABEL, usage=COUNTS | {"completion_tokens": bad}), None)
            for bad in ("n/a", -1, 2**63 - 1, None)
        ),
        (reply(LABEL, usage="none"), None),
    ],
)
async def test_a_right_label_is_bought_once_and_billed_in_full_or_as_unknown(response, usage):
    with FakeOpenAI(scripted([None, None, response])) as server:
        labels, notebook = await ask(server)
    assert (labels, notebook.outcomes, notebook.last_usage) == (["Feglu"], ["ok"], usage)


async def test_a_reply_that_fills_the_cap_and_gives_no_ending_is_cut():
    full = reply(LABEL, None, usage=COUNTS | {"completion_tokens": 128})
    with FakeOpenAI(scripted([None, None, full])) as server:
        _, notebook = await ask(server)
    assert notebook.outcomes == ["cut", "ok"]


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({}, "max_completion_tokens"),
        ({"base_url": "https://api.mistral.ai/v1"}, "max_tokens"),
        ({"base_url": "http://localhost:11434/v1"}, "max_tokens"),
        ({"base_url": "https://lab.openai.azure.com/openai/v1"}, "max_completion_tokens"),
        ({"max_tokens_field": "max_tokens"}, "max_tokens"),
    ],
)
def test_each_service_is_sent_the_cap_under_the_name_that_it_knows(settings, field):
    assert OpenAIAgent("m", dialect="openai", **settings)._cap_field == field


async def test_a_server_that_refuses_the_new_name_works_by_default_and_otherwise_names_the_setting():
    def mistral(call):
        if "max_completion_tokens" in call.body:
            return Response(422, {"message": {"detail": [{"loc": ["body", "max_completion_tokens"]}]}})

    with FakeOpenAI(mistral) as server:
        await ask(server)
        assert server.calls[-1].body["max_tokens"] == 128
        with pytest.raises(InputError, match='max_tokens_field = "max_tokens"'):
            await ask(server, max_tokens_field="max_completion_tokens")


async def test_extra_fields_that_lengthen_the_reply_are_reserved_for():
    with FakeOpenAI() as server:
        _, notebook = await ask(server, extra_body={"max_tokens": 1000, "n": 3})
    assert notebook.booked[-1][1].output == 3000


@pytest.mark.parametrize("ending", ["", "/chat/completions"])
async def test_azure_gets_its_query_and_its_header(ending):
    with FakeOpenAI() as server:
        server.route = "/openai/deployments/gpt/chat/completions?api-version=2024-10-21"
        server.url += f"/openai/deployments/gpt{ending}?api-version=2024-10-21"
        await ask(server)
    assert server.calls[-1].headers["api-key"] == KEY
    assert "max_completion_tokens" in server.calls[-1].body


class Gateway(FakeOpenAI):
    """Hands each call to its next provider, unless the call is pinned to one."""

    def __init__(self, *providers, obeys=True):
        super().__init__()
        self.providers, self.obeys, self.used = itertools.cycle(providers), obeys, []

    def answer(self, call):
        pin = call.body.get("provider", {})
        is_pinned = self.obeys and pin.get("allow_fallbacks") is False
        self.used.append(pin["order"][0] if is_pinned else next(self.providers))
        response = super().answer(call)
        return evolve(response, body=response.body | {"provider": self.used[-1]})


async def test_a_gateway_is_pinned_to_its_first_provider_over_all_launches():
    with Gateway("Deep Infra", "Together") as server:
        _, first = await ask(server, count=3, extra_body={"provider": {"quantizations": ["bf16"]}})
        assert server.calls[-1].body["provider"]["quantizations"] == ["bf16"]
        await ask(server, Notebook(recorded=first.recorded), count=3)
        assert set(server.used) == {"Deep Infra"}
        await ask(server, Notebook(recorded=first.recorded), count=3, allow_version_change=True)
    assert server.used[-5:] == ["Together"] * 5


async def test_a_label_from_another_provider_is_refused():
    with Gateway("A", "B", obeys=False) as server, pytest.raises(InputError, match="provider changed"):
        await ask(server, count=2)


def thinking_only(call):
    response = reply(None)
    response.body["choices"][0]["message"]["reasoning_content"] = f'{{"label": "{call.labels[0]}"}}'
    return response


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (lambda call: error(400, "Unsupported value: 'temperature'"), "temperature.*send_sampling = false"),
        (thinking_only, "reasoning_content.*enable_thinking = false"),
        (lambda call: reply(PROSE), "`dialect`.*no constrained decoding"),
        (lambda call: reply(PROSE, "length"), "max_tokens.*no constrained decoding"),
        (lambda call: error(400, "response_format is unavailable"), "`dialect`.*no constrained decoding"),
    ],
)
async def test_an_error_names_the_cause_and_the_setting(script, cause):
    with FakeOpenAI(script) as server, pytest.raises(InputError, match=cause):
        await ask(server)
