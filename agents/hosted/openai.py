"""Servers that speak OpenAI's chat completions: vLLM, llama.cpp, OpenAI and many more."""

from collections.abc import AsyncIterator, Hashable, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, ClassVar, Literal
from urllib.parse import urlsplit

from attrs import define, field
from attrs.validators import ge, in_

from agents.context import Preflight, Usage
from agents.errors import ChainStopped
from agents.hosted.base import TEMPERATURE, TOP_P, HostedAgent
from agents.hosted.dialects import DIALECTS
from agents.hosted.exchange import AttemptResult, LabelRequest, Reply, Send
from agents.hosted.keys import Key
from agents.hosted.session import Session
from agents.hosted.truncation import TruncationWatch, check_gain, longest_exchange, padded
from agents.interface import StatedIdentity
from agents.language import PAPER_TEMPERATURE, PAPER_TOP_P
from agents.prompts import Message
from domains import Description, InputError
from domains.errors import listed

if TYPE_CHECKING:
    import httpx

# The prompt does not mention these labels, so only a working constraint can produce one.
CHECK_PROMPT = Message("user", ("In one short sentence, say what the sea looks like.",))
CHECK_LABELS = ("Quilp", "Vresk")
PROBLEMS = {"stop": None, "eos": None, "content_filter": "blocked"}


@define(slots=False, eq=False)
class OpenAIAgent(HostedAgent):
    """A model on an OpenAI-compatible server, held to the labels in that server's `dialect`.

    `extra_body` adds fields to each request. `send_sampling = False` is for models that refuse
    temperature and top-p. `max_tokens` includes any thinking.
    """

    dialect: Literal["openai", "vllm", "llama.cpp"] = field(kw_only=True, validator=in_(tuple(DIALECTS)))
    # A local server queues what it cannot serve, and the wait there counts against the timeout.
    concurrency: int = field(default=16, kw_only=True, validator=ge(1))
    temperature: float = field(default=PAPER_TEMPERATURE, kw_only=True, validator=TEMPERATURE)
    top_p: float = field(default=PAPER_TOP_P, kw_only=True, validator=TOP_P)
    send_sampling: bool = field(default=True, kw_only=True)
    max_tokens: int = field(default=128, kw_only=True, validator=ge(1))
    extra_body: dict[str, Any] = field(factory=dict, kw_only=True)
    check_prompt_tokens: bool = field(default=True, kw_only=True)

    stated_identity: ClassVar[StatedIdentity] = StatedIdentity(
        "openai", ("model", "send_seed", "dialect", "temperature", "top_p", "send_sampling", "extra_body")
    )
    # A reply that `max_tokens` cuts is never accepted, so raising it changes no stored answer.
    free_settings: ClassVar[tuple[str, ...]] = (
        *HostedAgent.free_settings,
        "check_prompt_tokens",
        "max_tokens",
    )
    provider_domain: ClassVar[str] = "api.openai.com"
    provider_keys: ClassVar[tuple[str, ...]] = ("OPENAI_API_KEY",)
    caveat: ClassVar[str] = (
        "Constrained decoding picks a label token by token. It is not the paper's whole-label scoring, "
        "and gives other probabilities; the `logprob` agent scores as the paper does."
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.dialect != "openai" and self.base_url is None:
            raise InputError(f"dialect = {self.dialect!r} needs the server's address in base_url.")
        ours = {*self._body(LabelRequest(None, (), CHECK_LABELS, seed=0)), "stream"}
        if taken := ours & set(self.extra_body):
            raise InputError(f"extra_body cannot set {listed(sorted(taken))}, which the agent decides.")

    @property
    def url(self) -> str:
        base = (self.base_url or f"https://{self.provider_domain}").rstrip("/")
        return f"{base}{'' if urlsplit(base).path else '/v1'}/chat/completions"

    @property
    def endpoint(self) -> Hashable:
        return (self.url, self.model)

    @property
    def decoding(self) -> str:
        return DIALECTS[self.dialect].decoding

    @property
    def setup_calls(self) -> int:
        return 2 if self.check_prompt_tokens else 1

    def describe(self) -> Description:
        departures = ["The learner (OpenAIAgent) is not one of the paper's."]
        if self.send_sampling:
            for name, papers in (("temperature", PAPER_TEMPERATURE), ("top_p", PAPER_TOP_P)):
                if getattr(self, name) != papers:
                    departures.append(f"{name} is {getattr(self, name)}; the paper's is {papers}.")
        else:
            departures.append(
                "Sampling is left to the server; "
                f"the paper has temperature {PAPER_TEMPERATURE} and top_p {PAPER_TOP_P}."
            )
        if self.extra_body:
            departures.append(f"Requests also hold {self.extra_body}.")
        return Description("was a language model on an OpenAI-compatible server", tuple(departures))

    async def prepare(self, preflight: Preflight) -> Mapping[str, Any]:
        self._check = [*longest_exchange(preflight, self.wording), CHECK_PROMPT]
        return await super().prepare(preflight)

    async def check_server(self, session: Session) -> None:
        # A server ignores a constraint that it does not know, and the trials would hide that:
        # their prompts ask for a label, so a good model gives one unforced.
        try:
            first = await session.ask(None, CHECK_LABELS, lambda: self._check)
            if self.check_prompt_tokens:
                second = await session.ask(None, CHECK_LABELS, lambda: padded(self._check))
                check_gain(first.usage, second.usage)
        except ChainStopped as error:
            raise InputError(
                f"The server answers in prose, or not at all, where dialect = {self.dialect!r} should force "
                f"a label. Set the dialect that it speaks ({listed(DIALECTS)}); a model that thinks first "
                f"also needs a larger max_tokens. {error}"
            ) from None

    @asynccontextmanager
    async def connect(self, client: "httpx.AsyncClient", key: Key) -> AsyncIterator[Send]:
        from agents.hosted.transport import exchange

        if key.value:
            client.headers["Authorization"] = f"Bearer {key.value}"
        watch, decode = TruncationWatch(), DIALECTS[self.dialect].decode

        async def post(request: LabelRequest) -> str:
            return (await client.post(self.url, json=self.extra_body | self._body(request))).text

        async def send(request: LabelRequest) -> AttemptResult:
            result = await exchange(post(request), lambda body: _read(body).to_result(request.labels, decode))
            return watch.check(request, result) if self.check_prompt_tokens else result

        yield send

    def _body(self, request: LabelRequest) -> dict[str, Any]:
        dialect = DIALECTS[self.dialect]
        return {
            "model": self.model,
            "messages": [{"role": turn.role, "content": _content(turn)} for turn in request.messages],
            dialect.length_field: self.max_tokens,
            **dialect.fields(request.labels),
            **({"temperature": self.temperature, "top_p": self.top_p} if self.send_sampling else {}),
            **({} if request.seed is None else {"seed": request.seed}),
        }


def _content(message: Message) -> str | list[dict[str, Any]]:
    # Some chat templates print a list of parts as Python would, so plain text goes as a string.
    if not message.pictures:
        return message.text
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": part.data_url}}
        for part in message.parts
    ]


def _read(body: Any) -> Reply:
    choice = (body.get("choices") or [{}])[0]
    message, ending = choice.get("message") or {}, choice.get("finish_reason")
    text = message.get("refusal") or message.get("content") or ""
    counts = body.get("usage") or {}
    thinking = int((counts.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
    usage = Usage(
        input=int(counts.get("prompt_tokens") or 0),
        output=max(int(counts.get("completion_tokens") or 0) - thinking, 0),
        thinking=thinking,
        cached=int((counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0),
    )
    return Reply(
        text=text,
        ending=str(ending),
        problem="blocked" if message.get("refusal") else PROBLEMS.get(ending, "cut" if choice else "empty"),
        usage=usage if usage.input else None,
        version=body.get("model"),
    )
