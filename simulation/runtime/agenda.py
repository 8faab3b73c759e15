"""The work of one launch: each condition's chains, and how far the store already has them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count, product

from attrs import Factory, define, evolve

from agents import Agent
from agents.learner import Way, fastest_way
from agents.trials import letters
from simulation.experiment.procedure import Procedure
from simulation.experiment.rehearsal import count_trials
from simulation.runtime.resume import ResumeCheck
from simulation.store import ChainRecord, ConditionRecord, Progress, StoredRun
from simulation.store.replay import StoredAnswers
from simulation.study.conditions import Condition


@define(eq=False, slots=False)
class Member:
    """An agent that answers in a condition's chains, with its record as that stands now.

    `agent` is who is asked: the condition's own agent or, on a cluster, its stand-in.
    """

    condition: Condition
    record: ConditionRecord
    agent: Agent

    @cached_property
    def way(self) -> Way:
        """How the agent is asked when it answers for itself."""
        return fastest_way(self.agent)


@define(eq=False)
class OpenChain:
    """A chain with generations still to run. `progress` and `answered` follow it as it runs.

    `unfinished` are the stored answers of the generation in which it last stopped.
    """

    record: ChainRecord
    progress: Progress = Factory(Progress)
    answered: int = 0
    unfinished: StoredAnswers | None = None


@define(eq=False)
class Assignment:
    """One condition's part in a launch. `chains` are all that the study asks for, finished or not."""

    own: Member
    members: Sequence[Member]
    chains: list[ChainRecord] = Factory(list)
    open_chains: list[OpenChain] = Factory(list)

    @property
    def name(self) -> str:
        return self.own.record.name

    def seated(self, generation: int) -> list[Member]:
        """The member in each seat of a generation."""
        by_id = {member.record.id: member for member in self.members}
        return [by_id[id_] for id_ in self.own.record.seated(generation)]


def agenda_of(
    procedure: Procedure, conditions: Sequence[Condition], stored: StoredRun, check: ResumeCheck
) -> list[Assignment]:
    new_ids = count(max((chain.id for chain in stored.chains), default=0) + 1)
    by_condition = defaultdict(list)
    for chain in stored.chains:
        by_condition[chain.condition].append(chain)
    agenda = []
    for condition in conditions:
        assignment = _assign(condition, check)
        record = assignment.own.record
        kept = by_condition[record.id] if check.has_answers(record) else []
        _add_chains(assignment, procedure, stored, kept, new_ids)
        agenda.append(assignment)
    return agenda


def _assign(condition: Condition, check: ResumeCheck) -> Assignment:
    condition, record = check.compare(condition)
    own = Member(condition, record, condition.agent)
    if not condition.learners:
        return Assignment(own, [own])
    members = {}
    for each in condition.members:
        resumed, member_record = check.compare(each, member_of=record.id)
        members[each] = Member(resumed, member_record, resumed.agent)
    learners = tuple(members[each].record.id for each in condition.learners)
    partners = tuple(members[each].record.id for each in condition.partners)
    own.record = evolve(record, learners=learners, partners=partners)
    return Assignment(own, list(members.values()))


def _add_chains(
    assignment: Assignment,
    procedure: Procedure,
    stored: StoredRun,
    kept: Sequence[ChainRecord],
    new_ids: Iterator[int],
) -> None:
    condition = assignment.own.condition
    by_start = {(chain.size, chain.replicate): chain for chain in kept}
    trials = {size: count_trials(procedure, condition, size) for size in procedure.vocabulary_sizes}
    # Asking for less changes no stored result: an ended chain stays in the means as far as the others got.
    reached = [stored.progress[chain.id].generation for chain in kept if not stored.ended_on_collapse(chain)]
    furthest = max(reached, default=max((chain.generations for chain in kept), default=0))
    for size, replicate in product(procedure.vocabulary_sizes, range(procedure.replicates)):
        old = by_start.get((size, replicate))
        progress = stored.progress[old.id] if old else Progress()
        has_ended = old is not None and stored.ended_on_collapse(old)
        generations = max(procedure.generations, progress.generation)
        if old and has_ended:
            generations = max(generations, min(old.generations, furthest))
        planned = trials[size].total(generations)
        if old:
            chain = evolve(old, generations=generations, trials=planned, stopped=None)
        else:
            chain = ChainRecord(
                id=next(new_ids),
                condition=assignment.own.record.id,
                size=size,
                replicate=replicate,
                words=procedure.labels(size, replicate)
                + letters(condition.design.growth(True).lettered_candidates),
                generations=generations,
                trials=planned,
            )
        assignment.chains.append(chain)
        if old is None:
            assignment.open_chains.append(OpenChain(chain))
        elif progress.generation < generations and not has_ended:
            unfinished = StoredAnswers.unfinished(stored, old)
            assignment.open_chains.append(OpenChain(chain, progress, stored.answered[old.id], unfinished))
