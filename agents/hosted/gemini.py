"""Gemini, through Google's SDK."""

import asyncio
import os
from collections.abc import AsyncIterator, Hashable, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias, get_args

from attrs import define, field
from attrs.validators import ge, in_, optional

from agents.context import Preflight
from agents.hosted.base import LIMIT, POSITIVE, TEMPERATURE, TOP_P, HostedAgent
from agents.hosted.bills import count_tiles
from agents.hosted.credentials import Key, is_under
from agents.hosted.exchange import NOT_BILLED, AttemptResult, LabelRequest, NextStep, Send, from_json
from agents.hosted.gemini_format import read_reply, to_contents
from agents.hosted.service import Service
from agents.interface import StatedIdentity
from domains import Description, InputError

if TYPE_CHECKING:
    from google import genai

Level: TypeAlias = Literal["minimal", "low", "medium", "high", "xhigh"]
Resolution: TypeAlias = Literal["low", "medium", "high"]

# The settings that are sent only if they are set. The paper reports none of them for Gemini.
OPTIONAL_FIELDS = ("temperature", "top_p", "thinking_level", "thinking_budget", "media_resolution")
# A reply is capped at this by default or, if the model has a thinking budget, at that plus a margin.
DEFAULT_OUTPUT_CAP = 8192
THINKING_MARGIN = 1024
LARGEST_OUTPUT_CAP = 65536
ADVICE = {
    r"(?i)temperature|top_?p": "This model may take no sampling settings: remove `temperature` and `top_p`.",
    r"(?i)thinking": "Change or remove `thinking_level` or `thinking_budget`.",
    r"(?i)x\.enum|response_?mime": 'Try enum_form = "json".',
    r"(?i)max_?output_?tokens": "Change `max_tokens`.",
}


@define(slots=False, eq=False)
class GeminiAgent(HostedAgent):
    """A Gemini model, held to the labels by an enum schema.

    Sampling and thinking fields are sent only if set, since each model refuses or ignores different ones.
    `max_tokens` caps each reply, thinking included.
    With `vertexai`, it uses the key in `api_key_env` or else Google's application default credentials.
    """

    requests_per_minute: float | None = field(default=60.0, kw_only=True, validator=LIMIT)
    temperature: float | None = field(default=None, kw_only=True, validator=optional(TEMPERATURE))
    top_p: float | None = field(default=None, kw_only=True, validator=optional(TOP_P))
    thinking_level: Level | None = field(default=None, kw_only=True, validator=optional(in_(get_args(Level))))
    thinking_budget: int | None = field(default=None, kw_only=True, validator=optional(ge(-1)))
    media_resolution: Resolution | None = field(
        default=None, kw_only=True, validator=optional(in_(get_args(Resolution)))
    )
    enum_form: Literal["text", "json"] = field(default="text", kw_only=True, validator=in_(("text", "json")))
    max_tokens: int | None = field(default=None, kw_only=True, validator=optional(ge(1)))
    max_request_mb: float = field(default=100.0, kw_only=True, validator=POSITIVE)
    api_version: str | None = field(default=None, kw_only=True)
    vertexai: bool = field(default=False, kw_only=True)
    project: str | None = field(default=None, kw_only=True)
    location: str | None = field(default=None, kw_only=True)

    stated_identity: ClassVar[StatedIdentity] = StatedIdentity(
        "gemini", ("model", "send_seed", "enum_form", *OPTIONAL_FIELDS)
    )
    # A reply that `max_tokens` cuts is never accepted, so raising it changes no stored answer.
    free_settings: ClassVar[tuple[str, ...]] = (
        *HostedAgent.free_settings,
        *("max_tokens", "api_version", "vertexai", "project", "location"),
    )
    provider_domain: ClassVar[str] = "googleapis.com"
    provider_keys: ClassVar[tuple[str, ...]] = ("GOOGLE_API_KEY", "GEMINI_API_KEY")

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.thinking_level is not None and self.thinking_budget is not None:
            raise InputError("Set thinking_level or thinking_budget: Gemini refuses the two together.")
        if (self.project or self.location) and not self.vertexai:
            raise InputError("project and location belong to Vertex AI. Set vertexai = true, or remove them.")
        if "?" in (self.base_url or ""):
            raise InputError("Gemini's base_url takes no query. The version goes in api_version.")
        if self._uses_account and not self.is_at_provider:
            raise InputError(
                "Your Google credentials go to no base_url outside googleapis.com. "
                "Name a key for this address in api_key_env."
            )

    @property
    def _uses_account(self) -> bool:
        return self.vertexai and not self.api_key_env

    @property
    def endpoint(self) -> Hashable:
        address = (self.base_url or "").rstrip("/")
        return (address, self.vertexai, self.project, self.location, self.model.removeprefix("models/"))

    @property
    def decoding(self) -> str:
        return f"Gemini enum schema ({self.enum_form})"

    @property
    def tokens_per_picture(self) -> int:
        return 280 if self.media_resolution == "low" else super().tokens_per_picture

    @property
    def output_cap(self) -> int:
        if self.max_tokens is not None:
            return self.max_tokens
        if self.thinking_budget is None or self.thinking_budget < 0:
            return DEFAULT_OUTPUT_CAP
        return min(self.thinking_budget + THINKING_MARGIN, LARGEST_OUTPUT_CAP)

    @property
    def advice(self) -> Mapping[str, str]:
        return ADVICE

    def most_picture_tokens(self, width: int, height: int) -> int:
        # Recent models bill a fixed number. Earlier ones bill by tiles, which are at least 256 pixels wide.
        return max(2240, 258 * count_tiles(width, height, 256))

    def describe(self) -> Description:
        departures = [
            f"{name} is {getattr(self, name)}; the paper reports no such setting for Gemini."
            for name in OPTIONAL_FIELDS
            if getattr(self, name) is not None
        ]
        if self.temperature is not None or self.top_p is not None:
            departures.append("Recent Gemini models are reported to ignore temperature and top_p.")
        return Description("was a language model on the Gemini API", tuple(departures))

    def key(self) -> Key:
        return Key() if self._uses_account else super().key()

    async def prepare(self, preflight: Preflight) -> Mapping[str, Any]:
        # The SDK would send the provider's key or token to the address in this variable.
        variable = "GOOGLE_VERTEX_BASE_URL" if self.vertexai else "GOOGLE_GEMINI_BASE_URL"
        if (
            not self.base_url
            and (url := os.environ.get(variable))
            and not is_under(url, self.provider_domain)
        ):
            raise InputError(
                f"{variable} points outside {self.provider_domain}. "
                "Unset it, or put the address in base_url and name its key in api_key_env."
            )
        if self._uses_account and preflight.planning:
            preflight.unchecked.append("Google's application default credentials were not looked up.")
        elif self._uses_account:
            await self._account()
        return await super().prepare(preflight)

    async def _account(self) -> dict[str, Any]:
        """The SDK's arguments for the user's Google account."""
        import google.auth
        from google.auth.exceptions import GoogleAuthError

        scopes = ["https://www.googleapis.com/auth/cloud-platform"]
        try:
            credentials, project = await asyncio.to_thread(google.auth.default, scopes=scopes)
        except GoogleAuthError:
            raise InputError(
                "Vertex AI found no usable credentials. Run `gcloud auth application-default login`, "
                "set GOOGLE_APPLICATION_CREDENTIALS, or name a key in api_key_env."
            ) from None
        if not (project := self.project or project):
            raise InputError("Vertex AI needs a Google Cloud project: set `project`.")
        return {"credentials": credentials, "project": project, "location": self.location or "global"}

    async def _open_sdk(self, service: Service) -> "genai.Client":
        import httpx
        from google import genai

        options = genai.types.HttpOptions(
            base_url=self.base_url,
            api_version=self.api_version or ("v1beta1" if self.vertexai else "v1beta"),
            # Milliseconds. Left out, it would switch the client's own timeout off.
            timeout=max(round(self.timeout * 1000), 1),
            # The SDK's retries would pass neither the limiter's queue nor the budget.
            retry_options=genai.types.HttpRetryOptions(attempts=1),
            httpx_async_client=service.client,
            # This is never used. Without it the SDK would make its own, which fails on some proxy settings.
            httpx_client=httpx.Client(transport=httpx.BaseTransport()),
        )
        # Given no key, the SDK would send the one in the environment to whatever address it has.
        key = service.settings.key.value or "none"
        by_key = {"api_key": key, "project": self.project, "location": self.location}
        access = await self._account() if self._uses_account else by_key
        return genai.Client(vertexai=self.vertexai, http_options=options, **access)

    @asynccontextmanager
    async def connect(self, service: Service) -> AsyncIterator[Send]:
        from google.auth.exceptions import GoogleAuthError, TransportError

        async def post(request: LabelRequest) -> str:
            response = await sdk.aio.models.generate_content(
                model=self.model, **self._call_arguments(request)
            )
            return (response.sdk_http_response and response.sdk_http_response.body) or ""

        async def send(request: LabelRequest) -> AttemptResult:
            decode = from_json if self.enum_form == "json" else str
            try:
                return await service.exchange(
                    post(request),
                    lambda body: read_reply(body, self.output_cap).to_result(request.labels, decode),
                )
            except GoogleAuthError as error:
                is_passing = isinstance(error, TransportError) or error.retryable
                next_step = NextStep.BACK_OFF if is_passing else NextStep.REFUSE
                text = service.settings.key.hide(f"Google's credentials failed: {error}")
                return AttemptResult(next_step, "credentials", text, NOT_BILLED)

        with await self._open_sdk(service) as sdk:
            yield send

    def _call_arguments(self, request: LabelRequest) -> dict[str, Any]:
        labels = list(request.labels)
        config: dict[str, Any] = {
            "temperature": self.temperature,
            "top_p": self.top_p,
            "seed": request.seed,
            "max_output_tokens": self.output_cap,
            "media_resolution": self.media_resolution and f"MEDIA_RESOLUTION_{self.media_resolution.upper()}",
            # Either of these could make a second call that nobody booked.
            "automatic_continuation": False,
            "automatic_function_calling": {"disable": True},
            # The plain body lets one reader of faults serve every back end.
            "should_return_http_response": True,
        }
        if self.enum_form == "json":
            config["response_mime_type"] = "application/json"
            config["response_json_schema"] = {"type": "string", "enum": labels}
        else:
            config["response_mime_type"] = "text/x.enum"
            config["response_schema"] = {"type": "STRING", "enum": labels}
        if self.thinking_level:
            config["thinking_config"] = {"thinking_level": self.thinking_level.upper()}
        elif self.thinking_budget is not None:
            config["thinking_config"] = {"thinking_budget": self.thinking_budget}
        return {"contents": to_contents(request.messages), "config": config}
