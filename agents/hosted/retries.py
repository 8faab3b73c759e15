"""The one retry policy: when to try again, after how long, and how to give up."""

import random
from collections import Counter
from collections.abc import Awaitable, Callable

import structlog
from attrs import Factory, define
from tenacity import AsyncRetrying, RetryCallState, retry_if_result

from agents.errors import AgentStopped, ChainStopped
from agents.hosted.exchange import Action, Result
from agents.hosted.limiter import Limiter
from domains import InputError

MOST_UNUSABLE = 8
LONGEST_BACKOFF = 60.0
# A server that has never answered is more likely off, or elsewhere, than about to recover.
MOST_UNREACHABLE = 3

log = structlog.get_logger()


@define
class Retries:
    """The attempts at one question. Faults and unusable replies have an allowance each.

    A question that `checks` the server's constraint has none for a reply off the list: one disproves it.
    """

    model: str
    limiter: Limiter
    retries: int
    backoff: float
    has_reached_server: Callable[[], bool]
    checks: bool
    failures: list[Result] = Factory(list)

    def count(self, action: Action) -> int:
        return sum(failure.action is action for failure in self.failures)

    async def run(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """Return the first accepted result, without suspending after it, or raise why there is none."""
        retrying = AsyncRetrying(
            retry=retry_if_result(self._note),
            wait=self._wait,
            stop=self._is_spent,
            before_sleep=self._announce,
            retry_error_callback=lambda state: self.failures[-1],
        )
        result: Result = await retrying(attempt)
        if result.action is not Action.ACCEPT:
            raise self._error(result)
        return result

    def _note(self, result: Result) -> bool:
        """Keep a failure, and say whether another attempt could go better."""
        if result.action is not Action.ACCEPT:
            self.failures.append(result)
        return result.action in (Action.ASK_AGAIN, Action.BACK_OFF)

    def _is_spent(self, state: RetryCallState) -> bool:
        faults = self.count(Action.BACK_OFF)
        is_absent = faults >= MOST_UNREACHABLE and not self.has_reached_server()
        most_unusable = 1 if self.checks and self.failures[-1].outcome == "off-list" else MOST_UNUSABLE
        return is_absent or faults > self.retries or self.count(Action.ASK_AGAIN) >= most_unusable

    def _wait(self, state: RetryCallState) -> float:
        last = self.failures[-1]
        if last.action is Action.ASK_AGAIN:
            return 0.0
        doublings = min(self.count(Action.BACK_OFF) - 1, 30)
        # Not the trial's generator: a fault must leave the seeds as they are.
        backoff = min(self.backoff * 2**doublings, LONGEST_BACKOFF) * random.uniform(0.5, 1)
        return max(backoff, last.wait or 0.0)

    def _announce(self, state: RetryCallState) -> None:
        last, wait = self.failures[-1], state.upcoming_sleep
        if last.outcome == "http-429":
            self.limiter.pause(last.wait or wait)
        # Short waits are routine, and the run counts them. A long one would look like a hang.
        report = log.warning if wait >= 5 else log.debug
        report("trying again", model=self.model, outcome=last.outcome, wait=round(wait, 1), cause=last.text)

    def _error(self, last: Result) -> Exception:
        if last.action is Action.REFUSE:
            return InputError(f"{self.model}: {last.text}")
        if last.action is Action.STOP:
            return AgentStopped(f"{self.model}: {last.text}")
        outcomes = Counter(failure.outcome for failure in self.failures)
        tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
        kind = ChainStopped if last.action is Action.ASK_AGAIN else AgentStopped
        return kind(f"{self.model} gave no label in {outcomes.total()} attempts ({tally}). Last: {last.text}")
