"""What all hosted learners share: their settings, and their part in a run."""

import math
from abc import abstractmethod
from collections.abc import AsyncIterator, Hashable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, ClassVar

from attrs import define, field
from attrs.validators import and_, ge, gt, le, lt, min_len, optional

from agents.context import Context, Preflight, Prices, RateLimits, Usage
from agents.hosted.bills import most_input_tokens
from agents.hosted.credentials import Key, check_address, check_variable_name, is_under, read_key
from agents.hosted.exchange import LabelRequest, Send
from agents.hosted.learner import HostedLearner
from agents.hosted.longest import check_request_size, longest_exchange
from agents.hosted.retries import RetryPolicy
from agents.hosted.service import Service, ServiceSettings, open_service
from agents.hosted.session import Session, SessionSettings
from agents.hosted.truncation import TruncationWatch
from agents.keys import remember_keys_in
from agents.language import LanguageAgent
from agents.learner import Learner
from agents.prompts import Message
from agents.trials import Choice, Lesson, Trial
from domains import InputError

POSITIVE: Any = and_(gt(0.0), lt(math.inf))
LIMIT: Any = optional(POSITIVE)
TEMPERATURE: Any = and_(ge(0.0), le(2.0))
TOP_P: Any = and_(gt(0.0), le(1.0))


@define(slots=False, eq=False)
class HostedAgent(LanguageAgent):
    """A language model behind an HTTP service. A back end only translates requests and replies.

    `timeout` (for one attempt), `patience` (for an outage) and `backoff` (the wait after a first fault, which
    then doubles) are in seconds. If `retries` is set, it limits a question's attempts in place of `patience`.
    """

    model: str = field(validator=min_len(1))
    base_url: str | None = field(default=None, kw_only=True, validator=check_address)
    api_key_env: str | None = field(default=None, kw_only=True, validator=check_variable_name)
    requests_per_minute: float | None = field(default=None, kw_only=True, validator=LIMIT)
    tokens_per_minute: float | None = field(default=None, kw_only=True, validator=LIMIT)
    concurrency: int = field(default=32, kw_only=True, validator=ge(1))
    prices: Prices | None = field(default=None, kw_only=True)
    timeout: float = field(default=120.0, kw_only=True, validator=POSITIVE)
    patience: float = field(default=3600.0, kw_only=True, validator=POSITIVE)
    retries: int | None = field(default=None, kw_only=True, validator=optional(ge(0)))
    backoff: float = field(default=0.5, kw_only=True, validator=POSITIVE)
    max_request_mb: float = field(default=50.0, kw_only=True, validator=POSITIVE)
    allow_version_change: bool = field(default=False, kw_only=True)
    send_seed: bool = field(default=True, kw_only=True)

    paid: ClassVar[bool] = True
    has_probabilities: ClassVar[bool] = False
    never_blocks: ClassVar[bool] = True
    free_settings: ClassVar[tuple[str, ...]] = (
        *("base_url", "api_key_env", "requests_per_minute", "tokens_per_minute", "concurrency"),
        *("prices", "timeout", "patience", "retries", "backoff", "max_request_mb", "allow_version_change"),
    )

    provider_domain: ClassVar[str]
    provider_keys: ClassVar[tuple[str, ...]]
    """The variables that hold the provider's key, which goes to no address outside its domain."""

    def __attrs_post_init__(self) -> None:
        remember_keys_in({"base_url": self.base_url, "api_key_env": self.api_key_env})
        self._recorded: Mapping[str, Any] = {}
        self._waits_for_quota = False
        self._longest_exchange: list[Message] = []
        self._session: Session | None = None

    @property
    @abstractmethod
    def endpoint(self) -> Hashable:
        """What the service's limits apply to. Agents with equal values share one limiter."""

    @property
    @abstractmethod
    def decoding(self) -> str:
        """How the reply is held to the labels."""

    @property
    @abstractmethod
    def output_cap(self) -> int:
        """The most tokens that one call may generate, thinking included."""

    @property
    @abstractmethod
    def advice(self) -> Mapping[str, str]:
        """For each pattern in a server's refusal, a sentence that names the setting to change."""

    @abstractmethod
    def most_picture_tokens(self, width: int, height: int) -> int:
        """An upper bound on the tokens billed for one picture."""

    @abstractmethod
    def connect(self, service: Service) -> AbstractAsyncContextManager[Send]:
        """Give the function that makes one attempt."""

    async def check_server(self, session: Session) -> None:
        """Make any calls that must succeed before the first trial."""

    def truncation_watch(self) -> TruncationWatch | None:
        """A new watch for one generation, if the server might cut a prompt silently."""
        return None

    def worst_case(self, request: LabelRequest) -> Usage:
        """The most that a request can be billed for, which the budget reserves."""
        return Usage(most_input_tokens(request, self.most_picture_tokens), self.output_cap)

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
        self._recorded, self._waits_for_quota = preflight.recorded, preflight.waits_for_quota
        self._longest_exchange = longest_exchange(preflight, self.wording)
        check_request_size(self._longest_exchange, self.max_request_mb)
        try:
            self.key()
        except InputError as error:
            if not preflight.planning:
                raise
            preflight.unchecked.append(str(error))
        return {"decoding": self.decoding}

    @asynccontextmanager
    async def running(self, context: Context) -> AsyncIterator[None]:
        retry_policy = RetryPolicy(
            patience=self.patience,
            retries=self.retries,
            backoff=self.backoff,
            waits_for_quota=self._waits_for_quota,
        )
        service_settings = ServiceSettings(
            model=self.model,
            base_url=self.base_url,
            key=self.key(),
            limits=self.rate_limits,
            concurrency=self.concurrency,
            timeout=self.timeout,
            retry_policy=retry_policy,
            advice=self.advice,
        )
        session_settings = SessionSettings(
            send_seed=self.send_seed,
            allow_version_change=self.allow_version_change,
            estimate_tokens=self.estimate_tokens,
            worst_case=self.worst_case,
        )
        async with open_service(context, service_settings) as service, self.connect(service) as send:
            self._session = Session(session_settings, context, service, send, self._recorded)
            try:
                await self.check_server(self._session)
                yield
            finally:
                self._session = None

    @asynccontextmanager
    async def learning(self, lesson: Lesson) -> AsyncIterator[Learner]:
        yield self._new_learner()

    async def choose(self, trial: Trial) -> Choice:
        # A subclass's own `learning` may yield no learner.
        return await (self.current_learner or self._new_learner()).choose(trial)

    def _new_learner(self) -> HostedLearner:
        if self._session is None:
            raise RuntimeError("A hosted agent answers only within `running`, which books its calls.")
        return HostedLearner(self._session, self.wording, self.truncation_watch())
