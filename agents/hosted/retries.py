"""The one retry policy: when to try again, after how long, and how to give up."""

import random
from collections import Counter
from collections.abc import Awaitable, Callable

import structlog
from attrs import Factory, define, frozen
from tenacity import AsyncRetrying, RetryCallState, retry_if_result

from agents.errors import AgentStopped, ChainStopped
from agents.hosted.exchange import AttemptResult, NextStep
from agents.hosted.limiter import Limiter
from domains import InputError

MOST_UNUSABLE = 8
LONGEST_BACKOFF = 60.0
# A server that has never answered is more likely off, or elsewhere, than about to recover.
MOST_UNREACHABLE = 3

log = structlog.get_logger()


@frozen
class RetryPolicy:
    """How many times to retry after faults, and the seconds to wait after the first, which then double."""

    retries: int
    backoff: float


@define
class Retries:
    """The attempts at one question. Faults and unusable replies have an allowance each.

    A question that `checks` the server's constraint has none for a reply off the list: one disproves it.
    """

    model: str
    limiter: Limiter
    policy: RetryPolicy
    has_reached_server: Callable[[], bool]
    checks: bool
    failures: list[AttemptResult] = Factory(list)

    def count(self, action: NextStep) -> int:
        return sum(failure.next_step is action for failure in self.failures)

    async def run(self, attempt: Callable[[], Awaitable[AttemptResult]]) -> AttemptResult:
        """Return the first accepted result, without suspending after it, or raise why there is none."""
        retrying = AsyncRetrying(
            retry=retry_if_result(self._note),
            wait=self._wait,
            stop=self._is_spent,
            before_sleep=self._announce,
            retry_error_callback=lambda state: self.failures[-1],
        )
        result: AttemptResult = await retrying(attempt)
        if result.next_step is not NextStep.ACCEPT:
            raise self._error(result)
        return result

    def _note(self, result: AttemptResult) -> bool:
        """Keep a failure, and say whether another attempt could go better."""
        if result.next_step is not NextStep.ACCEPT:
            self.failures.append(result)
        return result.next_step in (NextStep.ASK_AGAIN, NextStep.BACK_OFF)

    def _is_spent(self, state: RetryCallState) -> bool:
        faults = self.count(NextStep.BACK_OFF)
        is_absent = faults >= MOST_UNREACHABLE and not self.has_reached_server()
        most_unusable = 1 if self.checks and self.failures[-1].outcome == "off-list" else MOST_UNUSABLE
        return is_absent or faults > self.policy.retries or self.count(NextStep.ASK_AGAIN) >= most_unusable

    def _wait(self, state: RetryCallState) -> float:
        last = self.failures[-1]
        if last.next_step is NextStep.ASK_AGAIN:
            return 0.0
        doublings = min(self.count(NextStep.BACK_OFF) - 1, 30)
        # Not the trial's generator: a fault must leave the seeds as they are.
        backoff = min(self.policy.backoff * 2**doublings, LONGEST_BACKOFF) * random.uniform(0.5, 1)
        return max(backoff, last.wait or 0.0)

    def _announce(self, state: RetryCallState) -> None:
        last, wait = self.failures[-1], state.upcoming_sleep
        if last.outcome == "http-429":
            self.limiter.pause(last.wait or wait)
        # Short waits are routine, and the run counts them. A long one would look like a hang.
        report = log.warning if wait >= 5 else log.debug
        report("trying again", model=self.model, outcome=last.outcome, wait=round(wait, 1), cause=last.text)

    def _error(self, last: AttemptResult) -> Exception:
        if last.next_step is NextStep.REFUSE:
            return InputError(f"{self.model}: {last.text}")
        if last.next_step is NextStep.STOP:
            return AgentStopped(f"{self.model}: {last.text}")
        outcomes = Counter(failure.outcome for failure in self.failures)
        tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
        kind = ChainStopped if last.next_step is NextStep.ASK_AGAIN else AgentStopped
        return kind(f"{self.model} gave no label in {outcomes.total()} attempts ({tally}). Last: {last.text}")
