"""The real SDK against the fake: what is sent, and what each kind of reply leads to."""

import google.auth
import pytest
from google.auth.exceptions import DefaultCredentialsError, RefreshError
from google.oauth2.credentials import Credentials

from agents import AgentStopped, GeminiAgent, Usage
from domains import InputError
from tests.agents.hosted.rig import AWKWARD_LABELS, gemini_agent, preflight, running, trial
from tests.fakes import KEY, FakeGemini, Response, scripted
from tests.fakes.gemini import (
    BLOCKED,
    PER_DAY,
    PER_MINUTE,
    TOKENS_PER_MINUTE,
    error,
    no_free_tier,
    quota_error,
    reply,
)
from tests.fakes.server import DROP, HTML_200, HTML_502

BILLED, FREE = Usage(9, 1), Usage()
COUNTS = {"promptTokenCount": 9, "candidatesTokenCount": 1}


async def ask(server, question=None, **settings):
    agent = gemini_agent(server, **settings)
    async with running(agent) as notebook:
        return await agent.choose(question or trial()), notebook


async def test_by_default_only_the_enum_a_seed_and_a_cap_are_sent():
    with FakeGemini() as server:
        choice, notebook = await ask(server, timeout=30)
    (call,) = server.calls
    assert call.path == "/v1beta/models/gemini-x:generateContent"
    assert call.headers["x-server-timeout"] == "30"
    assert call.body["generationConfig"] == {
        "responseMimeType": "text/x.enum",
        "responseSchema": {"type": "STRING", "enum": ["Tovo", "Feglu"]},
        "maxOutputTokens": 8192,
        "seed": trial().rng.integers(2**31),
    }
    assert [content["role"] for content in call.body["contents"]] == ["user", "model", "user"]
    assert (choice.label, choice.model_version) == (call.label, "served-1")
    assert notebook.last_usage == Usage(call.tokens, output=2, thinking=5)


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({"temperature": 0, "top_p": 0.9}, {"temperature": 0, "topP": 0.9}),
        ({"thinking_budget": 0}, {"thinkingConfig": {"thinking_budget": 0}, "maxOutputTokens": 1024}),
        ({"thinking_budget": 8192}, {"thinkingConfig": {"thinking_budget": 8192}, "maxOutputTokens": 9216}),
        ({"max_tokens": 300}, {"maxOutputTokens": 300}),
        ({"thinking_level": "minimal"}, {"thinkingConfig": {"thinking_level": "MINIMAL"}}),
        ({"media_resolution": "low"}, {"mediaResolution": "MEDIA_RESOLUTION_LOW"}),
    ],
)
async def test_a_field_is_sent_when_it_is_set(settings, sent):
    with FakeGemini() as server:
        await ask(server, send_seed=False, api_version="v1", **settings)
    (call,) = server.calls
    fields = {k: v for k, v in call.body["generationConfig"].items() if not k.startswith("response")}
    assert fields == {"maxOutputTokens": 8192} | sent
    assert call.path.startswith("/v1/")


@pytest.mark.parametrize("form", ["text", "json"])
async def test_awkward_labels_survive_either_enum(form):
    with FakeGemini() as server:
        agent = gemini_agent(server, enum_form=form)
        async with running(agent):
            chosen = [(await agent.choose(trial(p, AWKWARD_LABELS))).label for p in range(40)]
    assert chosen == [call.label for call in server.calls]
    assert set(chosen) == set(AWKWARD_LABELS)


@pytest.mark.parametrize(
    ("response", "outcome", "usage"),
    [
        (quota_error(0.01, PER_MINUTE), "http-429", FREE),
        (quota_error(0.01, TOKENS_PER_MINUTE), "http-429", FREE),
        (error(429, "RESOURCE_EXHAUSTED"), "http-429", FREE),
        (error(500, "INTERNAL"), "http-500", FREE),
        (error(503, "UNAVAILABLE"), "http-503", FREE),
        (error(504, "DEADLINE_EXCEEDED"), "http-504", None),
        (HTML_502, "http-502", None),
        (HTML_200, "garbled", None),
        (Response(200, {"candidates": "Tovo"}), "garbled", None),
        (DROP, "dropped", None),
        (BLOCKED, "blocked", None),
        (Response(200, {}), "empty", None),
        (Response(200, b""), "empty", None),
        (reply(), "empty", BILLED),
        (
            reply(ending="MAX_TOKENS", usageMetadata={"promptTokenCount": 9, "thoughtsTokenCount": 16}),
            "cut",
            Usage(9, thinking=16),
        ),
        (reply("To", ending="MAX_TOKENS"), "cut", BILLED),
        (reply("Tovo", ending="MAX_TOKENS"), "cut", BILLED),
        (reply("Tovo", ending="CONTINUATION"), "cut", BILLED),
        (reply("Tovo", ending="SAFETY"), "blocked", BILLED),
        (reply("Tovo", ending="A_REASON_NOT_YET_KNOWN"), "blocked", BILLED),
        (reply({"text": "Tovo", "thought": True}), "empty", BILLED),
        (reply("tovo"), "off-list", BILLED),
        (reply("Tovo, I think"), "off-list", BILLED),
    ],
)
async def test_a_failure_is_booked_and_the_question_asked_again(response, outcome, usage):
    with FakeGemini(scripted([response])) as server:
        choice, notebook = await ask(server)
    assert notebook.ended[0] == (outcome, usage)
    assert notebook.outcomes == [outcome, "ok"]
    assert len(server.calls) == 2
    assert choice.label == server.calls[1].label


@pytest.mark.parametrize(
    ("response", "usage"),
    [
        (reply({"text": "Tovo?", "thought": True}, "Feg", "lu"), BILLED),
        (reply("Feglu\n", usageMetadata=None), None),
        (reply("Feglu", ending=None), BILLED),
        (reply("Feglu", usageMetadata=COUNTS | {"cachedContentTokenCount": 4}), Usage(9, 1, cached=4)),
        (reply("Feglu", usageMetadata=COUNTS | {"totalTokenCount": 510}), Usage(9, 1, thinking=500)),
        (reply("Feglu", usageMetadata=COUNTS | {"thoughtsTokenCount": 2**63 - 1}), None),
        (reply("Feglu", usageMetadata={"promptTokenCount": "9", "candidatesTokenCount": "1"}), BILLED),
        (reply("Feglu", usageMetadata={"promptTokenCount": 9}), None),
    ],
)
async def test_a_label_is_read_past_thoughts_and_missing_counts(response, usage):
    with FakeGemini(scripted([response])) as server:
        choice, notebook = await ask(server)
    assert (choice.label, notebook.outcomes, notebook.last_usage) == ("Feglu", ["ok"], usage)


@pytest.mark.parametrize(
    ("response", "settings", "kind", "cause"),
    [
        (
            error(400, "INVALID_ARGUMENT", "No such field"),
            {},
            InputError,
            "refused the request.*No such field",
        ),
        (None, {"api_key_env": "WRONG_KEY"}, InputError, "refused the key"),
        (error(400, "FAILED_PRECONDITION", "Not in your region"), {}, InputError, "Not in your region"),
        (error(401, "UNAUTHENTICATED"), {}, InputError, "refused the key"),
        (error(403, "PERMISSION_DENIED", "It has leaked"), {}, InputError, "no access.*leaked"),
        (None, {"model": "retired"}, InputError, "retired: .*no such model"),
        (quota_error(36, PER_DAY), {}, AgentStopped, "daily quota.*--wait"),
        (no_free_tier(in_message=True), {}, InputError, "no free tier.*billing.*`model`"),
        (no_free_tier(in_message=False), {}, InputError, "no free tier.*billing.*`model`"),
        (
            error(400, "INVALID_ARGUMENT", "temperature is unsupported"),
            {},
            InputError,
            "remove `temperature`",
        ),
        (quota_error(36, PER_MINUTE, TOKENS_PER_MINUTE, PER_DAY), {}, AgentStopped, "daily quota"),
    ],
)
async def test_what_cannot_pass_stops_at_the_first_call(monkeypatch, response, settings, kind, cause):
    monkeypatch.setenv("WRONG_KEY", "another")
    with FakeGemini(scripted([response])) as server, pytest.raises(kind, match=cause):
        await ask(server, **settings)
    assert len(server.calls) == 1


async def test_vertex_takes_a_key():
    with FakeGemini() as server:
        await ask(server, vertexai=True)
    assert server.calls[0].path == "/v1beta1/publishers/google/models/gemini-x:generateContent"


@pytest.mark.parametrize("service", ["GEMINI", "VERTEX"])
async def test_an_address_in_the_sdks_variable_does_not_get_the_providers_key(monkeypatch, service):
    monkeypatch.setenv(f"GOOGLE_{service}_BASE_URL", "http://127.0.0.1:1")
    with pytest.raises(InputError, match=f"GOOGLE_{service}_BASE_URL points outside"):
        await GeminiAgent("gemini-x", vertexai=service == "VERTEX").prepare(preflight(planning=True))


@pytest.fixture
def account(monkeypatch):
    """A Vertex agent on a fake, whose credentials are whatever the test puts in the list."""
    found = []

    def default(**_):
        if not found:
            raise DefaultCredentialsError
        return found[0], "from-credentials"

    monkeypatch.setattr(google.auth, "default", default)
    with FakeGemini() as server:
        monkeypatch.setenv("GOOGLE_VERTEX_BASE_URL", server.url)
        monkeypatch.setattr("agents.hosted.gemini.is_under", lambda url, _: url == server.url)
        monkeypatch.setenv("GOOGLE_API_KEY", "not-for-vertex")
        yield GeminiAgent("gemini-x", vertexai=True, location="europe-west4"), server, found


async def test_vertex_takes_the_accounts_token(account):
    agent, server, found = account
    found.append(Credentials(token=KEY))
    async with running(agent):
        await agent.choose(trial())
    (call,) = server.calls
    assert call.path.startswith("/v1beta1/projects/from-credentials/locations/europe-west4/publishers/")
    assert "x-goog-api-key" not in call.headers


async def test_missing_or_revoked_credentials_are_bad_input(account):
    class Revoked(Credentials):
        def refresh(self, request):
            raise RefreshError("invalid_grant")

    agent, server, found = account
    planning = preflight(planning=True)
    await agent.prepare(planning)
    assert "credentials" in planning.unchecked[0]
    with pytest.raises(InputError, match="gcloud auth"):
        await agent.prepare(preflight())
    found.append(Revoked(token=None))
    async with running(agent):
        with pytest.raises(InputError, match="invalid_grant"):
            await agent.choose(trial())
    assert not server.calls
