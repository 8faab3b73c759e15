"""One launch of a run: check the study against its folder, prepare the agents, and run what is left."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import structlog
from attrs import evolve, frozen

from agents import Agent, AgentStopped, Preflight
from domains import InputError
from simulation.runtime.agenda import Assignment, agenda_of
from simulation.runtime.budget import Ledger
from simulation.runtime.expansion import expand
from simulation.runtime.folder import lock, refuse_namesake
from simulation.runtime.log import logging_to
from simulation.runtime.preparation import preflight_of, prepare
from simulation.runtime.progress import ProgressDisplay
from simulation.runtime.registration import ScoringRecord, register
from simulation.runtime.resume import ResumeCheck
from simulation.runtime.scheduling import Scheduler
from simulation.runtime.stopping import LaunchState
from simulation.store import StoredRun, Writer
from simulation.study.keeping import keep_study
from simulation.study.objects import Study

log = structlog.get_logger()


@frozen
class LaunchOptions:
    """The arguments of `simulation.run` that a launch heeds. `output` is None if the user named no folder."""

    output: str | Path | None
    agents: Sequence[str]
    cluster: str | None
    progress: bool
    accept_code_change: bool
    wait: bool = False


class Launch(ExitStack):
    """Building one checks the study and locks its folder, and leaving it frees the folder."""

    def __init__(self, study: Study, scoring: ScoringRecord, folder: Path, options: LaunchOptions) -> None:
        super().__init__()
        self.folder, self.state = folder, LaunchState()
        self._study, self._scoring = study, scoring
        self._waits_for_quota = options.wait
        self._display = ProgressDisplay(options.progress)
        self._scheduler: Scheduler | None = None
        self._stand_in: Callable[[Agent, Preflight, int], Agent] | None = None
        self._procedure, conditions = expand(study, options.agents)
        with ExitStack() as stack:
            stack.enter_context(lock(self.folder))
            self._stored = StoredRun.open(self.folder, missing_ok=True)
            if not self._procedure.is_pilot:
                self._stored.refuse_pilot(self.folder)
            elif self._stored.chains and not self._stored.is_pilot:
                raise InputError(f"{self.folder} holds a study's run. A pilot needs a folder of its own.")
            if not options.output:
                refuse_namesake(study, self._stored, self.folder)
            self._check = ResumeCheck(self._stored, options.accept_code_change)
            self._check.compare_study(self._procedure, study.domain)
            self._agenda = agenda_of(self._procedure, conditions, self._stored, self._check)
            if options.cluster:
                from simulation.runtime.cluster import connect

                self._stand_in = stack.enter_context(connect(options.cluster))
            self.push(stack.pop_all())

    async def run(self) -> None:
        """Run until all is done or stopped. An error met on the way is left in `state.failure`."""
        with logging_to(self.folder / "events.jsonl", echo=self._display.is_visible):
            ready = await self._prepare_all()
            if self.state.is_interrupted:
                return
            self._scheduler = scheduler = self._open_store()
            try:
                keep_study(self._study, self.folder)
                log.info("run started", agents=[assignment.name for assignment in ready])
                with self._display:
                    await scheduler.run(ready)
            finally:
                scheduler.writer.close()
            failure = self.state.failure and str(self.state.failure)
            log.info("run ended", interrupted=self.state.is_interrupted, error=failure)

    @property
    def calls_in_flight(self) -> int:
        return self._scheduler.calls_in_flight if self._scheduler else 0

    def interrupt(self) -> None:
        """Start nothing new, and end once the paid calls in flight are answered. Any thread may call this."""
        self.state.is_interrupted = True
        if calls := self.calls_in_flight:
            self._display.say(
                f"Stopping. Waiting for the paid calls in flight ({calls:,}), to save their answers. "
                "Interrupt again to stop at once, and lose them."
            )

    def abandon(self) -> None:
        """Save what has been answered, and wait for nothing. Any thread may call this."""
        self.state.is_interrupted = self.state.is_abandoned = True
        if self._scheduler:
            self._scheduler.writer.close()

    async def _prepare_all(self) -> list[Assignment]:
        """The conditions that have work and can do it."""
        ready, reasons = [], []
        for assignment in self._agenda:
            if not assignment.open_chains or self.state.is_interrupted:
                continue
            try:
                await self._prepare(assignment)
            except AgentStopped as reason:
                assignment.own.record = evolve(assignment.own.record, stopped=str(reason))
                reasons.append(f"{assignment.name}: {reason}")
                continue
            ready.append(assignment)
            left = sum(chain.record.trials - chain.answered for chain in assignment.open_chains)
            self._display.add(assignment.name, left)
        if len(reasons) == len(self._agenda):
            raise InputError("\n".join(reasons))
        return ready

    async def _prepare(self, assignment: Assignment) -> None:
        if self._stand_in and sum(member.agent.suits_cluster for member in assignment.members) > 1:
            raise InputError(
                f"{assignment.name} mixes agents that would each take all of a cluster's workers. "
                "Run it without --cluster, and pick the other agents with --agent."
            )
        for member in assignment.members:
            agent, record = member.condition.agent, member.record
            preflight = preflight_of(member.condition, self._procedure, recorded=record.facts | record.notes)
            preflight.waits_for_quota = self._waits_for_quota
            member.record = self._check.compare_facts(record, await prepare(member.condition, preflight))
            if self._stand_in and agent.suits_cluster:
                preflight.recorded = member.record.facts | record.notes
                member.agent = self._stand_in(agent, preflight, len(assignment.open_chains))
            if loss := member.condition.lost_in_rounding:
                self._display.say(loss)
            if agent.caveat:
                self._display.say(f"{record.name}: {agent.caveat}")

    def _open_store(self) -> Scheduler:
        """Commit this launch's records as one, and start the writer."""
        stored, study = self._stored, self._study
        records = {member.record.id: member.record for each in self._agenda for member in each.members}
        ledger = Ledger.of(study, stored, records)
        writer = Writer(self.folder, self.state.fail)
        register(writer, stored, study, self._procedure, self._agenda, self._scoring, self.folder)
        unanswered = [
            c.id for c in stored.chains if not self._check.has_answers(stored.conditions[c.condition])
        ]
        writer.start(discard=unanswered)
        del self._stored, self._check  # the copy of the store is as large as the run
        return Scheduler(self._procedure, self.state, writer, ledger, self._display)
