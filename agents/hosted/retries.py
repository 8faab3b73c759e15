"""The one retry policy: when to try again, after how long, and how to give up."""

import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable

import structlog
from attrs import Factory, define, frozen
from tenacity import AsyncRetrying, RetryCallState

from agents.errors import AgentStopped, ChainStopped
from agents.hosted.exchange import AttemptResult, NextStep
from agents.hosted.limiter import Limiter
from domains import InputError

MOST_UNUSABLE = 8
LONGEST_BACKOFF = 60.0
# A server that has never answered is more likely off, or elsewhere, than about to recover.
MOST_UNREACHABLE = 3
# This many faults in a row, over all the calls to a server, are an outage.
FAULTS_FOR_OUTAGE = 8

log = structlog.get_logger()


class NoUsableReply(ChainStopped):
    """A question was given up. `outcome` names what was wrong with its last reply."""

    def __init__(self, message: str, outcome: str = "") -> None:
        super().__init__(message)
        self.outcome = outcome


@frozen(kw_only=True)
class RetryPolicy:
    """Faults are retried for `patience` seconds or, if `retries` is given, that many times instead.

    `backoff` is the seconds to wait after the first fault, which then double.
    """

    patience: float = 3600.0
    retries: int | None = None
    backoff: float = 0.5
    waits_for_quota: bool = False


@define
class ServerHealth:
    """How all the calls to one server have gone in this launch."""

    has_been_reached: bool = False
    has_answered: bool = False
    _faults_in_a_row: int = 0
    _first_fault_time: float = 0.0

    @property
    def outage_seconds(self) -> float | None:
        """How long the present outage has lasted, if there is one."""
        if self._faults_in_a_row < FAULTS_FOR_OUTAGE:
            return None
        return time.monotonic() - self._first_fault_time

    def add(self, result: AttemptResult) -> None:
        self.has_been_reached |= result.outcome != "unreachable"
        self.has_answered |= result.next_step in (NextStep.ACCEPT, NextStep.ASK_AGAIN)
        if not self._faults_in_a_row:
            self._first_fault_time = time.monotonic()
        self._faults_in_a_row = self._faults_in_a_row + 1 if result.next_step is NextStep.BACK_OFF else 0


@define
class Retries:
    """The attempts at one question. Faults and unusable replies have an allowance each.

    A question that checks the server's constraint has none for a reply off the list: one disproves it.
    """

    model: str
    limiter: Limiter
    health: ServerHealth
    policy: RetryPolicy
    is_check: bool = False
    _failures: list[AttemptResult] = Factory(list)
    _seconds_backed_off: float = 0.0

    def count(self, next_step: NextStep) -> int:
        return sum(failure.next_step is next_step for failure in self._failures)

    async def run(self, attempt: Callable[[], Awaitable[AttemptResult]]) -> AttemptResult:
        """Return the first accepted result, without suspending after it, or raise why there is none."""

        async def sent_attempt() -> AttemptResult:
            while (result := await attempt()).next_step is NextStep.QUEUE_AGAIN:
                pass
            self._note(result)
            return result

        retrying = AsyncRetrying(retry=self._should_retry, wait=self._wait, before_sleep=self._hold_others)
        result: AttemptResult = await retrying(sent_attempt)
        if result.next_step is not NextStep.ACCEPT:
            raise self._error(result)
        return result

    def _note(self, result: AttemptResult) -> None:
        self.health.add(result)
        if result.next_step is not NextStep.ACCEPT:
            self._failures.append(result)
        # Every attempt counts against the budget, so one call at a time finds out when the trouble ends.
        self.limiter.one_at_a_time = (
            self._outage_seconds is not None or result.next_step is NextStep.AWAIT_QUOTA
        )

    @property
    def _outage_seconds(self) -> float | None:
        # A number of retries is for each question, so the questions must not wait for one another.
        return self.health.outage_seconds if self.policy.retries is None else None

    def _should_retry(self, state: RetryCallState) -> bool:
        if state.outcome is None or state.outcome.failed:
            return False
        last: AttemptResult = state.outcome.result()
        if last.next_step is NextStep.ASK_AGAIN:
            disproves_constraint = self.is_check and last.outcome == "off-list"
            return not disproves_constraint and self.count(NextStep.ASK_AGAIN) < MOST_UNUSABLE
        if last.next_step is NextStep.BACK_OFF:
            return self._has_patience()
        return last.next_step is NextStep.AWAIT_QUOTA and self.policy.waits_for_quota

    def _has_patience(self) -> bool:
        faults = self.count(NextStep.BACK_OFF)
        if faults >= MOST_UNREACHABLE and not self.health.has_been_reached:
            return False
        if self.policy.retries is not None:
            return faults <= self.policy.retries
        return max(self._seconds_backed_off, self._outage_seconds or 0.0) < self.policy.patience

    def _wait(self, state: RetryCallState) -> float:
        last = self._failures[-1]
        if last.next_step is not NextStep.BACK_OFF:
            return last.wait or 0.0
        doublings = min(self.count(NextStep.BACK_OFF) - 1, 30)
        # To wait for as long as an outage has lasted is also to double the wait each time.
        backoff = max(self.policy.backoff * 2**doublings, 0.0 if last.wait else self._outage_seconds or 0.0)
        # Not the trial's generator: a fault must leave the seeds as they are.
        wait = max(min(backoff, LONGEST_BACKOFF) * random.uniform(0.5, 1), last.wait or 0.0)
        self._seconds_backed_off += wait
        return wait

    def _hold_others(self, state: RetryCallState) -> None:
        """Make the server's other calls wait too, where they would fare no better, and announce the wait."""
        last, wait = self._failures[-1], state.upcoming_sleep
        if last.outcome == "http-429" or self.limiter.one_at_a_time:
            self.limiter.pause(last.wait or wait)
        event = "waiting for the quota" if last.next_step is NextStep.AWAIT_QUOTA else "trying again"
        # Short waits are routine, and the run counts them. A long one would look like a hang.
        report = log.warning if wait >= 5 else log.debug
        report(event, model=self.model, outcome=last.outcome, wait=round(wait, 1), cause=last.text)

    def _error(self, last: AttemptResult) -> Exception:
        if last.next_step is NextStep.REFUSE:
            return InputError(f"{self.model}: {last.text}")
        if last.next_step is NextStep.STOP:
            return AgentStopped(f"{self.model}: {last.text}")
        if last.next_step is NextStep.AWAIT_QUOTA:
            return AgentStopped(f"{self.model}: {last.text} (`run --wait` sleeps until the quota renews.)")
        outcomes = Counter(failure.outcome for failure in self._failures)
        tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
        message = f"{self.model} gave no label in {outcomes.total()} attempts ({tally}). Last: {last.text}"
        if last.next_step is NextStep.ASK_AGAIN:
            return NoUsableReply(message, last.outcome)
        if (seconds := self._outage_seconds) is not None:
            message += f" (Every call has failed for {seconds:.0f} s. To wait longer, raise `patience`.)"
        return AgentStopped(message)
