"""A study's time and cost, from what its pilot measured."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from agents import Usage
from simulation.analysis.transcripts import messages_as_sent
from simulation.cli.forecasts import Workload
from simulation.experiment.pilot import HELD_OUT
from simulation.runtime.stopwatch import TIMING_NOTE
from simulation.store import ConditionRecord, StoredRun
from simulation.store.reader import COMPREHENSION, PRODUCTION
from simulation.store.replay import Replay
from simulation.study.conditions import Condition


def with_measurements(load: Workload, pilot: StoredRun) -> Workload:
    """A workload with the seconds and the usage that a pilot implies, if it had this very agent."""
    # Settings that affect no answer, such as the device, do affect the time, so they must agree too.
    free = _without_prices(load.member.free_settings)
    for record in pilot.conditions.values():
        if is_same_learning(record, load.member) and _without_prices(record.free) == free:
            return evolve(load, seconds=_seconds(load, record), measured_usage=_usage(load, record, pilot))
    return load


def is_same_learning(piloted: Condition | ConditionRecord, member: Condition) -> bool:
    """Whether the two have the same agent and the same size of training set."""
    ours, theirs = member.design, piloted.design
    is_same_size = (ours.examples, ours.examples_per_word) == (theirs.examples, theirs.examples_per_word)
    return is_same_size and piloted.identity == member.identity


def _without_prices(free_settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in free_settings.items() if name != "prices"}


def _seconds(load: Workload, record: ConditionRecord) -> float | None:
    """Production goes at the pace of the held-out trials, and trials without history at that of recall."""
    paces = {
        (row["vocabulary_size"], row["phase"]): row["seconds"] / row["trials"]
        for row in record.notes.get(TIMING_NOTE, [])
    }
    seconds = 0.0
    for (size, phase), trials in load.trials.items():
        pace = paces.get((size, HELD_OUT.code if phase == PRODUCTION else COMPREHENSION))
        if pace is None:
            return None
        seconds += trials * pace
    return seconds


def _usage(load: Workload, record: ConditionRecord, pilot: StoredRun) -> Usage | None:
    """The pilot's bill, retries and thinking included: input scaled by prompts' lengths, output by trials."""
    # Setup calls do not grow with the trials, and the workload already counts its own.
    billed = pilot.bill_for_answers(record.id, with_other_calls=not load.member.agent.setup_calls)
    chains = [chain for chain in pilot.chains if chain.condition == record.id]
    answered = sum(pilot.answered[chain.id] for chain in chains)
    if billed == Usage() or not answered:
        return None
    by_trials = by_length = load.calls / answered
    if record.wording:
        replay = Replay(pilot)
        trials = (trial for chain in chains for _, trial, _, _ in replay.trials(chain))
        prompts = (messages_as_sent(record.wording, trial, chat=True) for trial in trials)
        if estimated := sum(map(load.member.agent.estimate_tokens, prompts)):
            by_length = load.tokens / estimated
    return Usage(
        input=round(billed.input * by_length),
        output=round(billed.output * by_trials),
        thinking=round(billed.thinking * by_trials),
        cached=round(billed.cached * by_length),
    )
