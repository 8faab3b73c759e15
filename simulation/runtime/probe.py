"""Asking an agent one real trial, which is stored nowhere."""

from functools import partial

from agents import Choice
from agents.interface import learner_to_ask
from simulation.experiment.procedure import Procedure
from simulation.experiment.rehearsal import rehearse
from simulation.runtime.agenda import Member
from simulation.runtime.asking import checked_word
from simulation.runtime.budget import Ledger
from simulation.runtime.context import Resources, RunContext
from simulation.runtime.resume import record_of
from simulation.runtime.stopping import ConditionState, LaunchState
from simulation.store import Writer
from simulation.study.blame import blaming, entering
from simulation.study.conditions import Condition


async def ask_one_trial(condition: Condition, procedure: Procedure, ledger: Ledger) -> Choice:
    """The first trial of generation 1's last phase, from an agent that has been prepared."""
    agent, size = condition.agent, procedure.vocabulary_sizes[0]
    lesson = procedure.first_lessons(condition, size, 0)[0]
    questions, _ = rehearse(procedure, condition, size)[-1]
    trial = lesson.trial(questions.phase, 0, questions.stimuli[0])
    member = Member(condition, record_of(condition, 0), agent)
    state = ConditionState(condition.name, LaunchState(), keep_reason=lambda _: None)
    writer = Writer(None, state.launch.fail)
    writer.start()
    try:
        async with (
            Resources() as resources,
            entering(
                type(agent), partial(agent.running, RunContext(member, state, writer, ledger, resources))
            ),
            entering(type(agent), partial(agent.learning, lesson)) as yielded,
        ):
            with blaming(type(agent)):
                choice = await learner_to_ask(agent, yielded).choose(trial)
    finally:
        writer.close()
    checked_word(choice, trial, type(agent))
    return choice
