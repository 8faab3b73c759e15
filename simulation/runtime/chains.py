"""Running one condition's chains, generation by generation."""

import asyncio
from collections.abc import Callable, Mapping

import numpy as np
import structlog
from attrs import define, evolve

from agents import ChainStopped
from domains.stimuli import Integers
from simulation.experiment.generation import Generation
from simulation.experiment.phases import START, run_phases
from simulation.experiment.procedure import Procedure, ends_on_collapse
from simulation.runtime.agenda import Assignment, Member, OpenChain
from simulation.runtime.concurrency import for_each
from simulation.runtime.context import RunContext
from simulation.runtime.respondent import LiveRespondent
from simulation.runtime.stopping import ConditionState
from simulation.runtime.stopwatch import Stopwatch
from simulation.store import Progress, Writer

log = structlog.get_logger()

# Chains, and trials without history, that one condition has under way at once. It bounds memory.
MOST_UNDER_WAY = 1024


@define(eq=False)
class ChainRunner:
    """Takes a condition's open chains forward. `advance` is told of trials that need no more work."""

    procedure: Procedure
    assignment: Assignment
    state: ConditionState
    writer: Writer
    contexts: Mapping[Member, RunContext]
    advance: Callable[[int], None]
    stopwatch: Stopwatch | None = None

    async def run_until(self, last: int) -> None:
        """Run the open chains to the end of generation `last`. Those that end or stop are no longer open."""
        chains = [chain for chain in self.assignment.open_chains if chain.progress.generation < last]
        # An agent that answers in bulk never waits, so its chains would gain nothing by overlapping.
        ways = {member.way for member in self.assignment.members}
        at_once = MOST_UNDER_WAY if ways & {"choose", "choose_batch"} else 1
        trials_at_once = max(1, MOST_UNDER_WAY // max(len(chains), 1))
        closed: set[OpenChain] = set()

        async def run(chain: OpenChain) -> None:
            if not await self._run_chain(chain, last, trials_at_once):
                closed.add(chain)

        await for_each(chains, run, at_once)
        self.assignment.open_chains = [chain for chain in self.assignment.open_chains if chain not in closed]

    async def _run_chain(self, chain: OpenChain, last: int, trials_at_once: int) -> bool:
        """Return whether the chain can go on after generation `last`."""
        record = chain.record
        try:
            while chain.progress.generation < last:
                await asyncio.sleep(0)  # other conditions get their turn, even if this agent never waits
                if self.state.is_stopping:
                    return False
                await self._run_generation(chain, trials_at_once)
                if self.procedure.stop_on_collapse and ends_on_collapse(chain.progress.systems):
                    self.advance(record.trials - chain.answered)
                    return False
        except ChainStopped as reason:
            text = str(reason).encode(errors="replace").decode()
            self.writer.put("chains", evolve(record, stopped=text).row)
            log.warning("chain stopped", size=record.size, replicate=record.replicate, reason=text)
            return False
        except Exception as error:
            self.state.halt(error)
            return False
        if last >= record.generations:
            log.info("chain finished", size=record.size, replicate=record.replicate)
        return last < record.generations

    async def _run_generation(self, chain: OpenChain, trials_at_once: int) -> None:
        record, progress, condition = chain.record, chain.progress, self.assignment.own.condition
        teacher = progress.systems[-1] if progress.systems else self._start(chain)
        place = self.procedure.place(record.size, record.replicate, progress.generation + 1)
        lessons = self.procedure.lessons(condition, place, record.labels, teacher)
        contexts = [self.contexts[member] for member in self.assignment.seated(place.generation)]
        stored, chain.unfinished = chain.unfinished, None

        def advance(phase_code: int, trials: int) -> None:
            chain.answered += trials
            if self.stopwatch:
                self.stopwatch.count(record.size, phase_code, trials)
            self.advance(trials)

        async with LiveRespondent(record, contexts, lessons, stored, advance, trials_at_once) as respondent:
            generation = Generation(condition.design, lessons, respondent, condition.need)
            await run_phases(generation)
        systems = [system for system in (teacher, generation.system) if system is not None]
        chain.progress = Progress(place.generation, systems)

    def _start(self, chain: OpenChain) -> Integers | None:
        start = self.procedure.start(chain.record.size, chain.record.replicate)
        if start is not None:
            self.writer.put_phase(chain.record.id, 0, START.code, [np.arange(len(start))], [start])
        return start
