"""What all hosted learners share: their settings, and their part in a run."""

import math
from abc import abstractmethod
from collections.abc import AsyncIterator, Hashable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import TYPE_CHECKING, Any, ClassVar

from attrs import define, field
from attrs.validators import and_, ge, gt, le, lt, min_len, optional

from agents.context import Context, Preflight, Prices, RateLimits
from agents.hosted.exchange import Send
from agents.hosted.keys import Key, check_address, check_variable_name, is_under, read_key
from agents.hosted.limiter import Limiter
from agents.hosted.retries import RetryPolicy
from agents.hosted.session import Session, SessionSettings
from agents.language import LanguageAgent
from agents.trials import Choice, Trial
from domains import InputError

if TYPE_CHECKING:
    import httpx

POSITIVE: Any = and_(gt(0.0), lt(math.inf))
LIMIT: Any = optional(POSITIVE)
TEMPERATURE: Any = and_(ge(0.0), le(2.0))
TOP_P: Any = and_(gt(0.0), le(1.0))


@define(slots=False, eq=False)
class HostedAgent(LanguageAgent):
    """A language model behind an HTTP service. A back end only translates requests and replies.

    `timeout` and `backoff` (the wait after a first fault, which then doubles) are in seconds.
    """

    model: str = field(validator=min_len(1))
    base_url: str | None = field(default=None, kw_only=True, validator=check_address)
    api_key_env: str | None = field(default=None, kw_only=True, validator=check_variable_name)
    requests_per_minute: float | None = field(default=None, kw_only=True, validator=LIMIT)
    tokens_per_minute: float | None = field(default=None, kw_only=True, validator=LIMIT)
    concurrency: int = field(default=32, kw_only=True, validator=ge(1))
    prices: Prices | None = field(default=None, kw_only=True)
    timeout: float = field(default=120.0, kw_only=True, validator=POSITIVE)
    retries: int = field(default=10, kw_only=True, validator=ge(0))
    backoff: float = field(default=0.5, kw_only=True, validator=POSITIVE)
    allow_version_change: bool = field(default=False, kw_only=True)
    send_seed: bool = field(default=True, kw_only=True)

    paid: ClassVar[bool] = True
    has_probabilities: ClassVar[bool] = False
    never_blocks: ClassVar[bool] = True
    free_settings: ClassVar[tuple[str, ...]] = (
        *("base_url", "api_key_env", "requests_per_minute", "tokens_per_minute", "concurrency"),
        *("prices", "timeout", "retries", "backoff", "allow_version_change"),
    )

    provider_domain: ClassVar[str]
    provider_keys: ClassVar[tuple[str, ...]]
    """The variables that hold the provider's key, which goes to no address outside its domain."""

    def __attrs_post_init__(self) -> None:
        self._recorded: Mapping[str, Any] = {}
        self._session: Session | None = None

    @property
    @abstractmethod
    def endpoint(self) -> Hashable:
        """What the service's limits apply to. Agents with equal values share one limiter."""

    @property
    @abstractmethod
    def decoding(self) -> str:
        """How the reply is held to the labels."""

    @abstractmethod
    def connect(self, client: "httpx.AsyncClient", key: Key) -> AbstractAsyncContextManager[Send]:
        """Give the function that makes one attempt through `client`."""

    async def check_server(self, session: Session) -> None:
        """Make any calls that must succeed before the first trial."""

    @property
    def is_at_provider(self) -> bool:
        return self.base_url is None or is_under(self.base_url, self.provider_domain)

    @property
    def rate_limits(self) -> RateLimits:
        return RateLimits(self.endpoint, self.requests_per_minute, self.tokens_per_minute)

    def key(self) -> Key:
        if self.api_key_env:
            return read_key([self.api_key_env])
        return read_key(self.provider_keys if self.is_at_provider else ())

    async def prepare(self, preflight: Preflight) -> Mapping[str, Any]:
        self._recorded = preflight.recorded
        try:
            self.key()
        except InputError as error:
            if not preflight.planning:
                raise
            preflight.unchecked.append(str(error))
        return {"decoding": self.decoding}

    @asynccontextmanager
    async def running(self, context: Context) -> AsyncIterator[None]:
        from agents.hosted.transport import open_client

        key = self.key()
        limiter = await context.share((Limiter, self.endpoint), lambda: nullcontext(Limiter()))
        limiter.add_limits(self.requests_per_minute, self.tokens_per_minute, self.concurrency)
        settings = SessionSettings(
            model=self.model,
            retry_policy=RetryPolicy(self.retries, self.backoff),
            send_seed=self.send_seed,
            allow_version_change=self.allow_version_change,
            estimate_tokens=self.estimate_tokens,
        )
        async with (
            open_client(self.base_url, self.timeout, limiter) as client,
            self.connect(client, key) as send,
        ):
            self._session = Session(settings, context, limiter, send, key, self._recorded)
            try:
                await self.check_server(self._session)
                yield
            finally:
                self._session = None

    async def choose(self, trial: Trial) -> Choice:
        if self._session is None:
            raise RuntimeError("A hosted agent answers only within `running`, which books its calls.")
        result = await self._session.ask(trial, trial.labels, lambda: self.wording.messages(trial))
        return Choice(result.text, model_version=result.version)
