"""A hosted model's part in one generation."""

import asyncio
from contextlib import AsyncExitStack

from agents.errors import ChainStopped
from agents.hosted.session import Question, Session
from agents.hosted.truncation import TruncationWatch
from agents.learner import Learner
from agents.prompts import Wording
from agents.trials import Choice, Trial


class HostedLearner(Learner):
    """Asks one generation's trials, many of which may be in flight at once.

    After an unusable reply they ask again one at a time. Otherwise each would pay for all its attempts
    before the first gave up, and with it the chain.
    """

    def __init__(self, session: Session, wording: Wording, watch: TruncationWatch | None) -> None:
        self._session, self._wording, self._watch = session, wording, watch
        self._asking_again = asyncio.Lock()
        self._reason_given_up: str | None = None

    async def choose(self, trial: Trial) -> Choice:
        has_turn = False

        async def before_attempt(unusable_replies: int) -> None:
            nonlocal has_turn
            if unusable_replies and not has_turn:
                await turn.enter_async_context(self._asking_again)
                has_turn = True
            if self._reason_given_up:
                raise ChainStopped(self._reason_given_up)

        check = self._watch.check if self._watch else None
        question = Question(trial, trial.labels, lambda: self._wording.messages(trial), before_attempt, check)
        async with AsyncExitStack() as turn:
            try:
                result = await self._session.ask(question)
            except ChainStopped as reason:
                self._reason_given_up = str(reason)
                raise
        return Choice(result.text, model_version=result.receipt.version)
