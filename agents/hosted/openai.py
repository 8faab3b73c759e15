"""Servers that speak OpenAI's chat completions: vLLM, llama.cpp, OpenAI and many more."""

import json
from collections.abc import AsyncIterator, Hashable, Mapping
from contextlib import asynccontextmanager
from typing import Any, ClassVar, Literal, TypeAlias, get_args
from urllib.parse import urlsplit

from attrs import define, field
from attrs.validators import ge, in_, optional

from agents.context import Usage
from agents.hosted.base import TEMPERATURE, TOP_P, HostedAgent
from agents.hosted.bills import count_tiles, token_count
from agents.hosted.dialects import DIALECTS
from agents.hosted.exchange import AttemptResult, LabelRequest, Send
from agents.hosted.openai_checks import CHECK_LABELS, OTHER_DIALECTS, check_constraint_and_context
from agents.hosted.openai_format import pinned_to, read_reply, to_content
from agents.hosted.service import Service
from agents.hosted.session import Session
from agents.hosted.truncation import TruncationWatch
from agents.interface import StatedIdentity
from agents.keys import hide_keys, remember_keys_in
from agents.language import PAPER_TEMPERATURE, PAPER_TOP_P
from domains import Description, InputError
from domains.errors import listed

CapField: TypeAlias = Literal["max_tokens", "max_completion_tokens"]
# The fields by which `extra_body` can lengthen a reply. The last is llama.cpp's.
CAP_FIELDS = (*get_args(CapField), "n_predict")


@define(slots=False, eq=False)
class OpenAIAgent(HostedAgent):
    """A model on an OpenAI-compatible server, held to the labels in that server's `dialect`.

    `extra_body` adds fields to each request. `send_sampling = False` is for models that refuse
    temperature and top-p. `max_tokens` includes any thinking, and is sent as `max_tokens_field`.
    """

    dialect: Literal["openai", "vllm", "llama.cpp"] = field(kw_only=True, validator=in_(tuple(DIALECTS)))
    # A local server queues what it cannot serve, and the wait there counts against the timeout.
    concurrency: int = field(default=16, kw_only=True, validator=ge(1))
    temperature: float = field(default=PAPER_TEMPERATURE, kw_only=True, validator=TEMPERATURE)
    top_p: float = field(default=PAPER_TOP_P, kw_only=True, validator=TOP_P)
    send_sampling: bool = field(default=True, kw_only=True)
    max_tokens: int = field(default=128, kw_only=True, validator=ge(1))
    max_tokens_field: CapField | None = field(
        default=None, kw_only=True, validator=optional(in_(get_args(CapField)))
    )
    extra_body: dict[str, Any] = field(factory=dict, kw_only=True)
    check_prompt_tokens: bool = field(default=True, kw_only=True)

    stated_identity: ClassVar[StatedIdentity] = StatedIdentity(
        "openai", ("model", "send_seed", "dialect", "temperature", "top_p", "send_sampling", "extra_body")
    )
    # A reply that `max_tokens` cuts is never accepted, so raising it changes no stored answer.
    free_settings: ClassVar[tuple[str, ...]] = (
        *HostedAgent.free_settings,
        *("check_prompt_tokens", "max_tokens", "max_tokens_field"),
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
        ours = {*self._own_fields(LabelRequest(None, (), CHECK_LABELS, seed=0)), "stream"}
        if taken := ours & set(self.extra_body):
            raise InputError(f"extra_body cannot set {listed(sorted(taken))}, which the agent decides.")
        for name in set(self.extra_body) & {*CAP_FIELDS, "n", "best_of"}:
            if not token_count(self.extra_body, name):
                raise InputError(f"extra_body.{name} must be a positive number.")
        remember_keys_in(self.extra_body)

    @property
    def url(self) -> str:
        address = urlsplit(self.base_url or f"https://{self.provider_domain}")
        path = address.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return address._replace(path=f"{path}/chat/completions").geturl()

    @property
    def _is_azure(self) -> bool:
        address = urlsplit(self.url)
        return "api-version" in address.query or (address.hostname or "").endswith(".azure.com")

    @property
    def _cap_field(self) -> str:
        """OpenAI has renamed `max_tokens`. Most other servers refuse the new name, or ignore it."""
        if self.max_tokens_field:
            return self.max_tokens_field
        has_new_name = self.dialect == "vllm" or self.is_at_provider or self._is_azure
        return "max_completion_tokens" if has_new_name else "max_tokens"

    @property
    def output_cap(self) -> int:
        return max(self.max_tokens, *(token_count(self.extra_body, name) or 0 for name in CAP_FIELDS))

    def most_picture_tokens(self, width: int, height: int) -> int:
        # This is what gpt-4o-mini bills, which is far more than any other model that we know of.
        return 2833 + 5667 * min(count_tiles(width, height, 512), 8)

    def worst_case(self, request: LabelRequest) -> Usage:
        usage = super().worst_case(request)
        replies = max(token_count(self.extra_body, name) or 1 for name in ("n", "best_of"))
        # A template may write the extra fields into the prompt.
        return Usage(usage.input + len(json.dumps(self.extra_body, default=str)), usage.output * replies)

    @property
    def advice(self) -> Mapping[str, str]:
        (other_name,) = set(get_args(CapField)) - {self._cap_field}
        return {
            r"temperature|top_p": "If the model takes no temperature or top_p, set send_sampling = false.",
            r"\bseed\b": "If the server takes no seed, set send_seed = false.",
            self._cap_field: f'If the server lacks this field, set max_tokens_field = "{other_name}".',
            r"response_format|json_schema|structured_outputs|grammar": OTHER_DIALECTS,
        }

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
            departures.append(f"Requests also hold {json.dumps(hide_keys(self.extra_body))}.")
        return Description("was a language model on an OpenAI-compatible server", tuple(departures))

    def truncation_watch(self) -> TruncationWatch | None:
        return TruncationWatch() if self.check_prompt_tokens else None

    async def check_server(self, session: Session) -> None:
        await check_constraint_and_context(
            session, self._longest_exchange, self.dialect, self.check_prompt_tokens
        )

    @asynccontextmanager
    async def connect(self, service: Service) -> AsyncIterator[Send]:
        if key := service.settings.key.value:
            service.client.headers["Authorization"] = f"Bearer {key}"
            if self._is_azure:
                service.client.headers["api-key"] = key
        url, decode = self.url, DIALECTS[self.dialect].decode

        async def post(request: LabelRequest) -> str:
            return (await service.client.post(url, json=self._body(request))).text

        async def send(request: LabelRequest) -> AttemptResult:
            def read(body: Any) -> AttemptResult:
                return read_reply(body, self.output_cap).to_result(request.labels, decode)

            return await service.exchange(post(request), read)

        yield send

    def _body(self, request: LabelRequest) -> dict[str, Any]:
        body = {self._cap_field: self.max_tokens} | self.extra_body | self._own_fields(request)
        if request.provider:
            body["provider"] = pinned_to(request.provider, self.extra_body.get("provider", {}))
        return body

    def _own_fields(self, request: LabelRequest) -> dict[str, Any]:
        """The fields that `extra_body` may not replace."""
        fields = {
            "model": self.model,
            "messages": [{"role": turn.role, "content": to_content(turn)} for turn in request.messages],
            **DIALECTS[self.dialect].fields(request.labels),
        }
        if self.send_sampling:
            fields |= {"temperature": self.temperature, "top_p": self.top_p}
        if request.seed is not None:
            fields["seed"] = request.seed
        return fields
