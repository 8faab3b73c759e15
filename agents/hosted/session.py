"""One agent's calls during a run. Each attempt is paced, booked, sent, checked and closed, here alone."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import structlog
from attrs import asdict, define, evolve, frozen

from agents.context import Context, Usage
from agents.errors import ChainStopped
from agents.hosted.exchange import AttemptResult, LabelRequest, NextStep, Send
from agents.hosted.keys import Key
from agents.hosted.limiter import Limiter
from agents.hosted.retries import Retries, RetryPolicy
from agents.prompts import Message
from agents.randomness import Place
from agents.trials import Trial

log = structlog.get_logger()


@define
class UsageEstimate:
    """The likely usage of a call, for the limiter and the budget, corrected by the bills so far."""

    estimated: int = 0
    reported: int = 0
    output: int = 8
    thinking: int = 0

    def expect(self, estimate: int) -> Usage:
        scale = self.reported / self.estimated if self.estimated else 1
        return Usage(round(estimate * scale), self.output, self.thinking)

    def learn(self, estimate: int, usage: Usage) -> bool:
        """Whether this bill is the first, or has the longest reply so far."""
        is_news = not self.estimated or usage.output > self.output or usage.thinking > self.thinking
        self.estimated += estimate
        self.reported += usage.input
        self.output, self.thinking = max(self.output, usage.output), max(self.thinking, usage.thinking)
        return is_news


@frozen(kw_only=True)
class SessionSettings:
    """The part of an agent's settings that governs its calls."""

    model: str
    retry_policy: RetryPolicy
    send_seed: bool
    allow_version_change: bool
    estimate_tokens: Callable[[Sequence[Message]], int]


class Session:
    """An agent's open connection. `recorded` is what earlier launches learned of the served model."""

    def __init__(
        self,
        settings: SessionSettings,
        context: Context,
        limiter: Limiter,
        send: Send,
        key: Key,
        recorded: Mapping[str, Any],
    ) -> None:
        self._settings, self._context, self._limiter, self._send = settings, context, limiter, send
        self._key, self._version = key, recorded.get("model_version")
        self._estimate = UsageEstimate(**recorded.get("usage_forecast", {}))
        self._has_reached_server = self._has_asked = False
        self._first = asyncio.Lock()
        self._second_chances: WeakValueDictionary[Place, asyncio.Lock] = WeakValueDictionary()
        self._given_up: dict[Place, str] = {}

    async def ask(
        self, trial: Trial | None, labels: tuple[str, ...], compose: Callable[[], Sequence[Message]]
    ) -> AttemptResult:
        """Get one of `labels`. Thousands may be waiting, so the prompt is composed when its turn comes."""
        # The first trial goes alone, since the budget cannot guess how long a model thinks before a bill.
        async with self._first:
            if not self._has_asked:
                self._has_asked = trial is not None
                return await self._ask(trial, labels, compose)
        return await self._ask(trial, labels, compose)

    async def _ask(
        self, trial: Trial | None, labels: tuple[str, ...], compose: Callable[[], Sequence[Message]]
    ) -> AttemptResult:
        settings = self._settings
        retries = Retries(
            settings.model,
            self._limiter,
            settings.retry_policy,
            lambda: self._has_reached_server,
            checks=trial is None,
        )
        seeds: list[int] = []

        def request() -> LabelRequest:
            # Only an unusable reply changes the seed, and to one that no earlier launch has tried:
            # the same seed would bring the same reply.
            if len(seeds) == retries.count(NextStep.ASK_AGAIN):
                rng = trial.rng if trial and not seeds else np.random.default_rng()
                seeds.append(int(rng.integers(2**31)))  # Gemini takes a signed 32-bit number.
            return LabelRequest(trial, compose(), labels, seeds[-1] if settings.send_seed else None)

        async def attempt() -> AttemptResult:
            # A generation's trials ask again one at a time, or each would pay for all its attempts
            # before the first gave up.
            if trial and len(seeds) == retries.count(NextStep.ASK_AGAIN) == 1:
                await turn.enter_async_context(self._second_chances.setdefault(trial.place, asyncio.Lock()))
            if trial and trial.place in self._given_up:
                raise ChainStopped(self._given_up[trial.place])
            return await self._attempt(cache(request))

        async with AsyncExitStack() as turn:
            try:
                return await retries.run(attempt)
            except ChainStopped as reason:
                if trial:
                    self._given_up[trial.place] = str(reason)
                raise

    async def _attempt(self, request: Callable[[], LabelRequest]) -> AttemptResult:
        estimate = cache(lambda: self._settings.estimate_tokens(request().messages))
        async with self._limiter.admit(lambda: self._estimate.expect(estimate()).input):
            call = await self._context.begin_call(request().trial, self._estimate.expect(estimate()))
            outcome, usage = "interrupted", None
            try:
                result = self._check_version(self._without_key(await self._send(request())), request())
                outcome, usage = result.outcome, result.usage
            finally:
                self._context.end_call(call, outcome, usage)
        self._has_reached_server |= outcome != "unreachable"
        if usage and usage.input and request().trial and self._estimate.learn(estimate(), usage):
            self._context.record("usage_forecast", asdict(self._estimate))
        return result

    def _without_key(self, result: AttemptResult) -> AttemptResult:
        if result.next_step is NextStep.ACCEPT:
            return result
        # Hide first, or the cut could leave half a key.
        text = " ".join(self._key.hide(result.text).split())[:500]
        if result.next_step is NextStep.REFUSE and "key" in text and not self._key.value:
            text += " (No key was sent. To send one, name its variable in api_key_env.)"
        return evolve(result, text=text)

    def _check_version(self, result: AttemptResult, request: LabelRequest) -> AttemptResult:
        """Refuse a label from another model than the one that gave the earlier labels."""
        before, served = self._version, result.version
        if result.next_step is not NextStep.ACCEPT or served in (None, before):
            return result
        if before and not self._settings.allow_version_change:
            text = (
                f"The served version changed from {before!r} to {served!r}, so a chain would mix two models. "
                "Give the agent a new name to start afresh, or set allow_version_change = true."
            )
            return AttemptResult(NextStep.REFUSE, "new-version", text, result.usage)
        if before:
            log.warning("the served version changed", model=self._settings.model, before=before, now=served)
        if request.trial:
            self._version = served
            self._context.record("model_version", served)
        return result
