"""One agent's calls during a run. Each attempt is paced, booked, sent, checked and closed, here alone."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import structlog
from attrs import define, evolve

from agents.context import Context, Usage
from agents.hosted.exchange import Action, Request, Result, Send
from agents.hosted.keys import Key
from agents.hosted.limiter import Limiter
from agents.hosted.retries import Retries
from agents.prompts import Message
from agents.trials import Trial

if TYPE_CHECKING:
    from agents.hosted.base import HostedAgent

log = structlog.get_logger()


@define
class Forecast:
    """The likely usage of a call, for the limiter and the budget, corrected by the bills so far."""

    estimated: int = 0
    reported: int = 0
    output: int = 8
    thinking: int = 0

    def expect(self, estimate: int) -> Usage:
        scale = self.reported / self.estimated if self.estimated else 1
        return Usage(round(estimate * scale), self.output, self.thinking)

    def learn(self, estimate: int, usage: Usage) -> None:
        self.estimated += estimate
        self.reported += usage.input
        self.output, self.thinking = max(self.output, usage.output), max(self.thinking, usage.thinking)


class Session:
    """An agent's open connection. `version` is the served model that its stored answers came from."""

    def __init__(
        self,
        agent: "HostedAgent",
        context: Context,
        limiter: Limiter,
        send: Send,
        key: Key,
        version: str | None,
    ) -> None:
        self._agent, self._context, self._limiter, self._send = agent, context, limiter, send
        self._key, self._version = key, version
        self._forecast = Forecast()
        self._has_reached_server = False

    async def ask(
        self, trial: Trial | None, labels: tuple[str, ...], compose: Callable[[], Sequence[Message]]
    ) -> Result:
        """Get one of `labels`. Thousands may be waiting, so the prompt is composed when its turn comes."""
        agent = self._agent
        retries = Retries(
            agent.model, self._limiter, agent.retries, agent.backoff, lambda: self._has_reached_server
        )
        seeds: list[int] = []

        def request() -> Request:
            # Only an unusable reply changes the seed, and to one that no earlier launch has tried:
            # the same seed would bring the same reply.
            if len(seeds) == retries.count(Action.ASK_AGAIN):
                rng = trial.rng if trial and not seeds else np.random.default_rng()
                seeds.append(int(rng.integers(2**31)))  # Gemini takes a signed 32-bit number.
            return Request(trial, compose(), labels, seeds[-1] if agent.send_seed else None)

        async def attempt() -> Result:
            return await self._attempt(cache(request))

        return await retries.run(attempt)

    async def _attempt(self, request: Callable[[], Request]) -> Result:
        estimate = cache(lambda: self._agent.estimate_tokens(request().messages))
        async with self._limiter.admit(lambda: self._forecast.expect(estimate()).input):
            call = await self._context.begin_call(request().trial, self._forecast.expect(estimate()))
            outcome, usage = "interrupted", None
            try:
                result = self._check_version(self._without_key(await self._send(request())), request())
                outcome, usage = result.outcome, result.usage
            finally:
                self._context.end_call(call, outcome, usage)
        self._has_reached_server |= outcome != "unreachable"
        if usage and usage.input and request().trial:
            self._forecast.learn(estimate(), usage)
        return result

    def _without_key(self, result: Result) -> Result:
        if result.action is Action.ACCEPT:
            return result
        # Hide first, or the cut could leave half a key.
        text = " ".join(self._key.hide(result.text).split())[:500]
        if result.action is Action.REFUSE and "key" in text and not self._key.value:
            text += " (No key was sent. To send one, name its variable in api_key_env.)"
        return evolve(result, text=text)

    def _check_version(self, result: Result, request: Request) -> Result:
        """Refuse a label from another model than the one that gave the earlier labels."""
        before, served = self._version, result.version
        if result.action is not Action.ACCEPT or served in (None, before):
            return result
        if before and not self._agent.allow_version_change:
            text = (
                f"The served version changed from {before!r} to {served!r}, so a chain would mix two models. "
                "Give the agent a new name to start afresh, or set allow_version_change = true."
            )
            return Result(Action.REFUSE, "new-version", text, result.usage)
        if before:
            log.warning("the served version changed", model=self._agent.model, before=before, now=served)
        if request.trial:
            self._version = served
            self._context.record("model_version", served)
        return result
