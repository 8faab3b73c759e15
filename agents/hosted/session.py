"""One agent's paid calls during a run. Each attempt is paced, booked, sent, checked and closed here."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import structlog
from attrs import frozen

from agents.context import Context, Usage
from agents.hosted.bills import BillHistory
from agents.hosted.exchange import AttemptResult, LabelRequest, NextStep, Send
from agents.hosted.served_model import ServedModel
from agents.hosted.service import Service
from agents.prompts import Message
from agents.trials import Trial

log = structlog.get_logger()


@frozen(kw_only=True)
class SessionSettings:
    """The part of an agent's settings that governs its paid calls."""

    send_seed: bool
    allow_version_change: bool
    estimate_tokens: Callable[[Sequence[Message]], int]
    worst_case: Callable[[LabelRequest], Usage]


@frozen
class Question:
    """What to ask. Thousands may be waiting, so `compose` builds the prompt only when its turn comes.

    `before_attempt` is given the number of unusable replies so far. `check` may turn a result down.
    """

    trial: Trial | None
    labels: tuple[str, ...]
    compose: Callable[[], Sequence[Message]]
    before_attempt: Callable[[int], Awaitable[None]] | None = None
    check: Callable[[LabelRequest, AttemptResult], AttemptResult] | None = None


class Session:
    """An agent's open connection. `recorded` is what earlier launches learned of the served model."""

    def __init__(
        self,
        settings: SessionSettings,
        context: Context,
        service: Service,
        send: Send,
        recorded: Mapping[str, Any],
    ) -> None:
        self._settings, self._context, self._service, self._send = settings, context, service, send
        self._served = ServedModel(context, recorded, settings.allow_version_change)
        self._bills = BillHistory()
        self._first_trial = asyncio.Lock()
        self._has_asked = False

    async def ask(self, question: Question) -> AttemptResult:
        """Get one of the question's labels, or raise why there is none."""
        # The first trial goes alone, so that a wrong setting costs one call and not one for each chain.
        async with self._first_trial:
            if not self._has_asked:
                self._has_asked = question.trial is not None
                return await self._ask(question)
        return await self._ask(question)

    async def _ask(self, question: Question) -> AttemptResult:
        trial = question.trial
        retries = self._service.retries(is_check=trial is None)
        seeds: list[int] = []

        def request() -> LabelRequest:
            # Only an unusable reply changes the seed, and to one that no earlier launch has tried:
            # the same seed would bring the same reply.
            if len(seeds) == retries.count(NextStep.ASK_AGAIN):
                rng = trial.rng if trial and not seeds else np.random.default_rng()
                seeds.append(int(rng.integers(2**31)))  # Gemini takes a signed 32-bit number.
            seed = seeds[-1] if self._settings.send_seed else None
            return LabelRequest(trial, question.compose(), question.labels, seed, self._served.provider)

        async def attempt() -> AttemptResult:
            if question.before_attempt:
                await question.before_attempt(retries.count(NextStep.ASK_AGAIN))
            return await self._attempt(question, cache(request))

        return await retries.run(attempt)

    async def _attempt(self, question: Question, request: Callable[[], LabelRequest]) -> AttemptResult:
        estimate = cache(lambda: self._settings.estimate_tokens(request().messages))
        async with self._service.admit(lambda: self._bills.likely_input(estimate())):
            worst_case = self._settings.worst_case(request())
            reserved = self._bills.widened(worst_case)
            call = await self._context.begin_call(question.trial, reserved)
            outcome, bill = "interrupted", None
            try:
                result = await self._send(request())
                if question.check:
                    result = question.check(request(), result)
                result = self._served.check(request(), result)
                outcome, bill = result.outcome, result.receipt.usage
            finally:
                self._context.end_call(call, outcome, bill)
        if bill and bill.input:
            self._bills.add(bill, estimate(), worst_case)
            if bill.output + bill.thinking > reserved.output:
                log.warning(
                    "the server ignored the cap on the reply's length, so later calls reserve more",
                    cap=worst_case.output,
                    billed=bill.output + bill.thinking,
                )
        return result
