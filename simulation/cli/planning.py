"""What a study will take, found without spending anything."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from attrs import Factory, define

from agents import AgentStopped, ChainStopped, LanguageAgent, Lesson, Message, Preflight, Trial, Usage
from agents.hosted.base import HostedAgent
from domains import InputError, MissingData
from simulation.analysis.scorer import Scorer
from simulation.analysis.transcripts import messages_as_sent
from simulation.experiment.procedure import Procedure
from simulation.running import block_on
from simulation.runtime.context import Ledger, Resources, RunContext
from simulation.runtime.launch import check_budget
from simulation.runtime.log import logging_to
from simulation.store import ConditionRecord, Writer
from simulation.study.conditions import Condition, conditions_of, plain
from simulation.study.loading import as_study
from simulation.study.objects import Study
from simulation.study.plugins import blaming

TOKENS_PER_ANSWER = 4


@define
class Forecast:
    """One condition's whole study. `calls` is exact if no chain ends early and no call is repeated.

    Tokens are estimates that count no thinking and no cache hits. `seconds` is the least that the rate
    limits allow, and `probe` the answer to one real call.
    """

    agent: str
    chains: int
    calls: int
    usage: Usage | None = None
    cost: float | None = None
    seconds: float | None = None
    prompt: list[Message] = Factory(list)
    probe: str | None = None


@define
class Plan:
    """The forecasts, and `notes` on each check that could not be made or that calls for attention."""

    forecasts: list[Forecast] = Factory(list)
    notes: list[str] = Factory(list)


def plan(study: Study | str | Path, *, agents: Sequence[str] = (), probe: bool = False) -> Plan:
    """Check a study and forecast it. With `probe`, each agent also answers one real trial, stored nowhere."""
    study = as_study(study)
    procedure = Procedure.of(study)
    conditions = conditions_of(study, procedure, agents)
    check_budget(study, conditions)
    result = Plan()
    try:
        Scorer.of_domain(study.domain, study.scoring)
    except MissingData as error:
        result.notes.append(f"Not checked: the public data. {error}")

    async def visit() -> None:
        ledger = Ledger(study.budget) if probe else None
        with logging_to(None):
            for condition in conditions:
                await _visit(procedure, condition, ledger, result)

    block_on(visit())
    _time(result.forecasts, conditions)
    paid = [forecast for forecast, c in zip(result.forecasts, conditions, strict=True) if c.agent.paid]
    for name, limit, total in (
        ("max_calls", study.budget.max_calls, sum(forecast.calls for forecast in paid)),
        ("max_cost", study.budget.max_cost, sum(forecast.cost or 0 for forecast in paid)),
    ):
        if limit is not None and total > limit:
            result.notes.append(
                f"The run will stop early: it needs {total:,.10g}, and budget.{name} is {limit:,}."
            )
    return result


def _time(forecasts: Sequence[Forecast], conditions: Sequence[Condition]) -> None:
    """Agents at one endpoint share the strictest of their limits, so they finish together."""
    sharing = defaultdict(list)
    for forecast, condition in zip(forecasts, conditions, strict=True):
        if isinstance(agent := condition.agent, HostedAgent):
            sharing[agent.endpoint].append((forecast, agent))
    for group in sharing.values():
        calls, tokens = sum(f.calls for f, _ in group), sum(f.usage.input for f, _ in group if f.usage)
        loads = [(calls, a.requests_per_minute) for _, a in group]
        loads += [(tokens, a.tokens_per_minute) for _, a in group]
        for forecast, _ in group:
            forecast.seconds = max((60 * amount / limit for amount, limit in loads if limit), default=None)


async def _visit(procedure: Procedure, condition: Condition, probe: Ledger | None, result: Plan) -> None:
    """`probe` is the budget that all the probes share, if there are to be any."""
    agent = condition.agent
    preflight = condition.preflight(procedure, planning=not probe)
    chat = True
    try:
        chat = (await condition.prepare(preflight)).get("chat", True)
    except AgentStopped as reason:
        if probe:
            raise InputError(f"{condition.name}: {reason}") from reason
        pattern = " The forecast is for one of the models that its pattern names." * bool(
            condition.unavailable
        )
        preflight.unchecked.append(f"{reason}{pattern}")
    result.notes += [f"Not checked for {condition.name}: {check}" for check in preflight.unchecked]
    result.notes += [f"{condition.name}: {agent.caveat}"] if agent.caveat else []
    forecast = _forecast(procedure, condition, preflight, chat)
    if probe:
        forecast.probe = await _probe(probe, procedure, condition, preflight.lessons[0])
    result.forecasts.append(forecast)


def _trial(procedure: Procedure, lesson: Lesson, turns: int) -> Trial:
    """A production trial of generation 1, after `turns` answers that keep the start's labels."""
    order = procedure.questions(lesson)["production"]
    history = lesson.turns(order[:turns], procedure.start(len(lesson.labels), 0)[order[:turns]])
    return lesson.trial("production", turns, order[turns], history)


def _forecast(procedure: Procedure, condition: Condition, preflight: Preflight, chat: bool) -> Forecast:
    agent, sizes = condition.agent, procedure.vocabulary_sizes
    repeats = procedure.replicates * procedure.generations
    calls = repeats * sum(map(procedure.trials, sizes)) + agent.setup_calls
    forecast = Forecast(condition.name, len(sizes) * procedure.replicates, calls)
    if not isinstance(agent, LanguageAgent):
        return forecast
    turns = sum(len(condition.memory.recall(range(position))) for position in range(len(procedure.ids)))
    tokens = longest = 0.0
    for lesson in preflight.lessons[: len(sizes)]:
        bare, full = (
            agent.estimate_tokens(agent.wording.messages(_trial(procedure, lesson, count)))
            for count in (0, preflight.history)
        )
        tokens += bare * procedure.trials(len(lesson.labels)) + turns * (full - bare) / max(
            preflight.history, 1
        )
        longest = max(longest, full)
    tokens = repeats * tokens + agent.setup_calls * longest
    forecast.usage = usage = Usage(round(tokens), calls * TOKENS_PER_ANSWER * agent.paid)
    forecast.cost = condition.prices.cost(usage) if condition.prices else None
    sample = _trial(procedure, preflight.lessons[0], min(preflight.history, 1))
    forecast.prompt = messages_as_sent(agent.wording, sample, chat)
    return forecast


async def _probe(ledger: Ledger, procedure: Procedure, condition: Condition, lesson: Lesson) -> str:
    agent = condition.agent
    writer = Writer(":memory:", lambda _: None)
    writer.start()
    try:
        async with Resources() as resources:
            record = ConditionRecord(
                id=0, name=condition.name, identity={}, free=plain({"prices": condition.prices})
            )
            context = RunContext(record, writer, ledger, resources)
            with blaming(type(agent)):
                async with agent.running(context), agent.learning(lesson):
                    choice = await agent.choose(_trial(procedure, lesson, 0))
                    if choice.label not in lesson.labels:
                        raise InputError(
                            f"It chose {choice.label!r}, which is not one of {list(lesson.labels)}."
                        )
    except (AgentStopped, ChainStopped, InputError) as error:
        raise InputError(f"{condition.name} failed its probe. {error}") from error
    finally:
        writer.close()
    return f"{choice.label} (from {choice.model_version})" if choice.model_version else choice.label
