"""The calls, tokens, cost and time that a condition will take, found by rehearsing its phases."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from attrs import Factory, astuple, define

from agents import Message, Trial, Usage
from agents.context import RateLimits
from simulation.analysis.transcripts import messages_as_sent
from simulation.experiment.generation import Answers, Questions
from simulation.experiment.procedure import Procedure
from simulation.experiment.rehearsal import rehearse
from simulation.study.conditions import Condition

TOKENS_PER_ANSWER = 4
MOST_PROMPTS_MEASURED = 8


@define
class Workload:
    """What one agent has to do in one condition.

    `trials` are counted by vocabulary size and phase code. `seconds` and `measured_usage` come from a pilot.
    """

    member: Condition
    calls: int
    tokens: float = 0.0
    trials: Counter[tuple[int, int]] = Factory(Counter)
    seconds: float | None = None
    measured_usage: Usage | None = None

    @property
    def usage(self) -> Usage:
        if self.measured_usage:
            return self.measured_usage
        return Usage(round(self.tokens), self.calls * TOKENS_PER_ANSWER if self.member.agent.paid else 0)

    @property
    def cost(self) -> float | None:
        return self.member.prices.cost(self.usage) if self.member.prices else None


@define
class Forecast:
    """One condition's whole study. `calls` is exact if no chain ends early and no call is repeated.

    Tokens are estimates that count no thinking and no cache hits. `seconds` is the least that the rate
    limits allow. If it `is_measured`, both come from a pilot instead. `probe` is the answer to one real call.
    """

    agent: str
    chains: int
    calls: int
    usage: Usage | None = None
    cost: float | None = None
    seconds: float | None = None
    prompt: list[Message] = Factory(list)
    probe: str | None = None
    is_measured: bool = False
    has_roles: bool = True


def workloads_of(procedure: Procedure, condition: Condition) -> list[Workload]:
    """A workload for each of a condition's members."""
    loads = {member: Workload(member, member.agent.setup_calls) for member in condition.members}
    longest: Counter[Condition] = Counter()
    for first in range(1, min(condition.period, procedure.generations) + 1):
        repeats = procedure.replicates * len(range(first, procedure.generations + 1, condition.period))
        for size in procedure.vocabulary_sizes:
            by_phase_and_seat = defaultdict(list)
            for questions, answers in rehearse(procedure, condition, size, first):
                by_phase_and_seat[questions.phase, questions.lesson.seat].append((questions, answers))
            for (phase, seat), asked in by_phase_and_seat.items():
                member = condition.seated(first)[seat]
                # A game's prompts grow evenly, so a few of them give the rest.
                sample = np.unique(np.linspace(0, len(asked) - 1, MOST_PROMPTS_MEASURED).astype(int))
                tokens, most = zip(
                    *(_estimate_tokens(member, *asked[index]) for index in sample), strict=True
                )
                trials = repeats * sum(len(questions.stimuli) for questions, _ in asked)
                loads[member].calls += trials
                loads[member].trials[size, phase.code] += trials
                loads[member].tokens += repeats * float(np.interp(range(len(asked)), sample, tokens).sum())
                longest[member] = max(longest[member], *most)
    for member, load in loads.items():
        load.tokens += member.agent.setup_calls * longest[member]
    return list(loads.values())


def _estimate_tokens(member: Condition, questions: Questions, answers: Answers) -> tuple[float, int]:
    """The tokens of all these questions' prompts, and of the longest. Only two of them are built."""
    wording, count = member.agent.prompt_wording, len(questions.stimuli)
    if wording is None:
        return 0, 0
    bare = member.agent.estimate_tokens(wording.messages(questions.trial(0)))
    remembered = (
        [len(member.memory.recall(range(index))) for index in range(count)] if questions.history else [0]
    )
    if not max(remembered):
        return bare * count, bare
    fullest = _trial_at(member, questions, answers, remembered.index(max(remembered)))
    full = member.agent.estimate_tokens(wording.messages(fullest))
    return bare * count + sum(remembered) * (full - bare) / max(remembered), full


def _trial_at(member: Condition, questions: Questions, answers: Answers, index: int) -> Trial:
    trials = enumerate(questions.trials(answers.words, member.memory))
    return next(trial for place, trial in trials if place == index)


def forecast_of(
    procedure: Procedure, condition: Condition, loads: Sequence[Workload], has_roles: Mapping[Condition, bool]
) -> Forecast:
    chains = len(procedure.vocabulary_sizes) * procedure.replicates
    forecast = Forecast(condition.name, chains, sum(load.calls for load in loads))
    if all(load.seconds is not None for load in loads):
        forecast.seconds, forecast.is_measured = sum(load.seconds or 0 for load in loads), True
    if read := [load for load in loads if load.member.agent.prompt_wording]:
        forecast.usage = Usage(*map(sum, zip(*(astuple(load.usage) for load in read), strict=True)))
        costs = [load.cost for load in read if load.member.agent.paid]
        if costs and None not in costs:
            forecast.cost = sum(cost or 0 for cost in costs)
        member = read[0].member
        questions, answers = rehearse(procedure, member, procedure.vocabulary_sizes[0])[-1]
        sample = _trial_at(
            member, questions, answers, min(member.memory.window, len(questions.stimuli) - 1, 1)
        )
        assert member.agent.prompt_wording
        forecast.has_roles = has_roles.get(member, True)
        forecast.prompt = messages_as_sent(member.agent.prompt_wording, sample, forecast.has_roles)
    return forecast


def least_seconds(loads: Sequence[Workload]) -> dict[Condition, float]:
    """By member. Agents at one endpoint share the strictest of their limits, so they finish together."""
    sharing: defaultdict[object, list[tuple[Workload, RateLimits]]] = defaultdict(list)
    for load in loads:
        if limits := load.member.agent.rate_limits:
            sharing[limits.endpoint].append((load, limits))
    seconds: dict[Condition, float] = {}
    for group in sharing.values():
        calls, tokens = sum(load.calls for load, _ in group), sum(load.tokens for load, _ in group)
        rates: list[tuple[float, float | None]] = [(calls, limits.requests_per_minute) for _, limits in group]
        rates += [(tokens, limits.tokens_per_minute) for _, limits in group]
        if minutes := [amount / rate for amount, rate in rates if rate]:
            seconds |= {load.member: 60 * max(minutes) for load, _ in group}
    return seconds
