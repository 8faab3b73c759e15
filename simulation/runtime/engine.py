"""Transmission: one condition's chains, generation by generation and trial by trial."""

import asyncio
import json
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import structlog
from attrs import define

from agents import Agent, ChainStopped, Choice, Lesson, Place, Trial, Turn, VectorAgent
from agents.randomness import PAPER_PHASE_CODES
from domains import InputError
from domains.stimuli import Integers
from simulation.experiment.procedure import Procedure, has_collapsed
from simulation.runtime.context import RunContext
from simulation.store import ChainRecord, Progress, StoreError
from simulation.store.schema import pack
from simulation.study.conditions import Condition
from simulation.study.plugins import source_of

T = TypeVar("T")
log = structlog.get_logger()

# Chains, and trials without history, under way at once for one condition. It bounds memory.
MAX_UNDER_WAY = 1024
UNANSWERED = -1


async def _each(items: Sequence[T], work: Callable[[T], Awaitable[None]], width: int) -> None:
    """Work on `width` items at a time, in order. A failure starts no more, and cancels none."""
    waiting = deque(items)
    failures: list[Exception] = []

    async def worker() -> None:
        while waiting and not failures:
            try:
                await work(waiting.popleft())
            except Exception as failure:
                failures.append(failure)

    async with asyncio.TaskGroup() as workers:
        for _ in range(min(width, len(items))):
            workers.create_task(worker())
    if failures:
        raise failures[0]


class _Halted(Exception):
    """The condition is stopping for a reason that is already known."""


@define(eq=False)
class Transmission:
    """Runs a condition's unfinished chains. `agent` answers: the condition's own, or its stand-in."""

    procedure: Procedure
    condition: Condition
    agent: Agent
    context: RunContext
    chains: Sequence[tuple[ChainRecord, Progress]]
    halt: Callable[[Exception], None]
    advance: Callable[[int], None]

    async def run(self) -> None:
        width = 1 if isinstance(self.agent, VectorAgent) else MAX_UNDER_WAY
        await _each(self.chains, lambda pair: self._run_chain(*pair), width)

    async def _run_chain(self, chain: ChainRecord, progress: Progress) -> None:
        procedure, systems = self.procedure, list(progress.systems)
        if not systems:
            systems = [procedure.start(chain.size, chain.replicate)]
            if not procedure.is_naming:
                self._put_phase(chain, 0, "start", np.arange(len(systems[0])), systems[0])
        for generation in range(progress.generation + 1, chain.generations + 1):
            if procedure.stop_on_collapse and has_collapsed(systems):
                self.advance((chain.generations + 1 - generation) * procedure.trials(chain.size))
                return
            place = Place(procedure.seed, chain.size, chain.replicate, generation)
            lesson = procedure.lesson(place, self.condition.stimuli, chain.labels, systems[-1])
            try:
                systems = [systems[-1], await self._run_generation(chain, lesson, progress)]
            except ChainStopped as reason:
                chain.stopped = str(reason).encode(errors="replace").decode()
                self.context.writer.put("chains", chain.row)
                log.warning("chain stopped", size=chain.size, replicate=chain.replicate, reason=chain.stopped)
                return
            except _Halted:
                return
            except Exception as error:
                self.halt(error)
                return
        log.info("chain finished", size=chain.size, replicate=chain.replicate)

    async def _run_generation(self, chain: ChainRecord, lesson: Lesson, progress: Progress) -> Integers:
        generation = lesson.place.generation
        stored = {list(PAPER_PHASE_CODES)[r.phase]: r for r in progress.partial if r.generation == generation}
        questions = self.procedure.questions(lesson)
        for phase, record in stored.items():
            if not np.array_equal(record.stimuli, questions.get(phase, lesson.taught)[record.positions]):
                raise StoreError(f"The stored {phase} order is not the one that this seed gives.")
        async with self.agent.learning(lesson):
            if len(lesson.taught):
                self._put_phase(chain, generation, "training", lesson.taught, lesson.words)
            for phase, order in questions.items():
                words = np.full(len(order), UNANSWERED)
                if phase in stored:
                    words[stored[phase].positions] = stored[phase].words
                await self._run_phase(chain, lesson, phase, order, words)
                if words.min() == UNANSWERED:  # a worker was cancelled
                    raise _Halted
                self._put_phase(chain, generation, phase, order, words)
        system = np.empty_like(words)
        system[order] = words
        return system

    async def _run_phase(
        self, chain: ChainRecord, lesson: Lesson, phase: str, order: Integers, words: Integers
    ) -> None:
        """Fill in the unanswered `words`."""
        agent, memory = self.agent, self.condition.memory
        if words.min() != UNANSWERED:
            return
        if isinstance(agent, VectorAgent):
            await self._take_turn()
            words[:] = self._checked_words(agent.label_phase(lesson, phase, order), lesson, len(order))
            self.advance(len(order))
            return
        stimuli: list[int] = order.tolist()
        ask = partial(self._ask, chain, words)
        if phase == "production" and memory.window:
            turns: list[Turn] = []
            for position, stimulus in enumerate(stimuli):
                if words[position] == UNANSWERED:
                    await ask([lesson.trial(phase, position, stimulus, tuple(memory.recall(turns)))])
                turns.append(Turn(lesson.stimuli.items[stimulus], lesson.labels[words[position]]))
            return
        # A half-stored batch is asked again whole, because a batch's numbers depend on its members.
        size = 1 if type(agent).choose_batch is Agent.choose_batch else agent.batch_size
        batches = [range(len(order))[first : first + size] for first in range(0, len(order), size)]
        await _each(
            [batch for batch in batches if UNANSWERED in words[batch.start : batch.stop]],
            lambda batch: ask([lesson.trial(phase, p, stimuli[p]) for p in batch], batched=True),
            max(1, MAX_UNDER_WAY // len(self.chains)),
        )

    async def _ask(
        self, chain: ChainRecord, words: Integers, trials: list[Trial], batched: bool = False
    ) -> None:
        await self._take_turn()
        agent, writer = self.agent, self.context.writer
        try:
            choices = await agent.choose_batch(trials) if batched else [await agent.choose(trials[0])]
            for trial, choice in zip(trials, choices, strict=True):
                if words[trial.position] == UNANSWERED:
                    word = self._checked_word(choice, trial)
                    place = (
                        chain.id,
                        trial.place.generation,
                        list(PAPER_PHASE_CODES).index(trial.phase),
                        trial.position,
                    )
                    writer.put("answers", (*place, trial.stimulus.index, word, *_details(choice)))
                    words[trial.position] = word
                    self.advance(1)
            if agent.paid:
                await writer.durable()
        except ChainStopped:
            raise
        except asyncio.CancelledError as error:
            if self.context.stopping:
                raise
            # Left alone, this would end the worker without a word.
            self.halt(self._wrong("awaited something that was cancelled"))
            raise _Halted from error
        except Exception as error:
            self.halt(error)  # now, not when this phase's other trials have waited out their rate limit
            raise _Halted from error

    async def _take_turn(self) -> None:
        """Let other chains run, even if this learner never waits."""
        await asyncio.sleep(0)
        if self.context.stopping:
            raise _Halted

    def _put_phase(self, chain: ChainRecord, generation: int, phase: str, stimuli: Any, words: Any) -> None:
        row = (chain.id, generation, list(PAPER_PHASE_CODES).index(phase), pack(stimuli), pack(words))
        self.context.writer.put("phases", row)

    def _checked_word(self, choice: Any, trial: Trial) -> int:
        if not isinstance(choice, Choice):
            raise self._wrong(f"returned {choice!r}, not a Choice. Return Choice(label)")
        if choice.label not in trial.labels:
            raise self._wrong(f"chose {choice.label!r}, which is not one of {list(trial.labels)}")
        return trial.labels.index(choice.label)

    def _checked_words(self, returned: Any, lesson: Lesson, count: int) -> Integers:
        words, size = np.asarray(returned), len(lesson.labels)
        if words.shape != (count,) or words.dtype.kind not in "iu" or words.min() < 0 or words.max() >= size:
            raise self._wrong(f"must return {count} whole numbers from 0 to {size - 1}, not {words!r}")
        return words

    def _wrong(self, what: str) -> InputError:
        return InputError(f"{source_of(type(self.condition.agent))} {what}.")


def _details(choice: Choice) -> tuple[str | None, str | None]:
    log_probs = choice.log_probs and {str(label): float(p) for label, p in choice.log_probs.items()}
    return json.dumps(log_probs) if log_probs else None, choice.model_version and str(choice.model_version)
