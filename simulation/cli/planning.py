"""What a study will take, and whether it can run, found without spending anything."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import Factory, define

from agents import AgentStopped, ChainStopped
from agents.keys import hide_keys, hiding_keys_in_errors
from domains import InputError, MissingData
from domains.errors import listed
from domains.stimuli import PAPER_DECIMALS
from simulation.analysis.scorer import Scorer
from simulation.cli.forecasts import Forecast, Workload, forecast_of, least_seconds, workloads_of
from simulation.experiment.procedure import Procedure
from simulation.runtime.budget import Ledger
from simulation.runtime.expansion import expand
from simulation.runtime.log import logging_to
from simulation.runtime.preparation import preflight_of, prepare
from simulation.runtime.probe import ask_one_trial
from simulation.runtime.signals import block_on
from simulation.study.conditions import Condition
from simulation.study.loading import as_study
from simulation.study.objects import Budget, Study


@define
class Plan:
    """The forecasts, and `notes` on each check that could not be made or that calls for attention."""

    forecasts: list[Forecast] = Factory(list)
    notes: list[str] = Factory(list)


@hiding_keys_in_errors()
def plan(study: Study | str | Path, *, agents: Sequence[str] = (), probe: bool = False) -> Plan:
    """Check a study and forecast it. With `probe`, each agent also answers one real trial, stored nowhere."""
    study = as_study(study)
    procedure, conditions = expand(study, agents)
    result = Plan()
    try:
        Scorer.of_domain(study.domain, study.scoring)
    except MissingData as error:
        result.notes.append(f"Not checked: the public data. {error}")
    loads: list[Workload] = []

    async def visit() -> None:
        ledger = Ledger(study.budget)  # all the probes share one budget
        with logging_to(None):
            for condition in conditions:
                has_roles = {m: await _check(m, procedure, probe, result.notes) for m in condition.members}
                own_loads = workloads_of(procedure, condition)
                loads.extend(own_loads)
                result.forecasts.append(forecast_of(procedure, condition, own_loads, has_roles))
                if probe:
                    answers = [await _probe(member, procedure, ledger) for member in condition.members]
                    result.forecasts[-1].probe = ", ".join(answers)

    block_on(visit())
    seconds = least_seconds(loads)
    for forecast, condition in zip(result.forecasts, conditions, strict=True):
        forecast.seconds = max(
            (seconds[member] for member in condition.members if member in seconds), default=None
        )
    result.notes += dict.fromkeys(note for each in conditions for note in _design_notes(each, procedure))
    result.notes += _budget_notes(study.budget, [load for load in loads if load.member.agent.paid])
    result.notes = hide_keys(result.notes)
    return result


async def _check(member: Condition, procedure: Procedure, probe: bool, notes: list[str]) -> bool:
    """Make an agent's own checks, and add to the `notes`. Return whether its prompts have roles."""
    preflight, has_roles = preflight_of(member, procedure, planning=not probe), True
    try:
        has_roles = (await prepare(member, preflight)).get("chat", True)
    except AgentStopped as reason:
        if probe:
            raise InputError(f"{member.name}: {reason}") from reason
        unchecked = str(reason)
        if member.unavailable:
            unchecked += " The forecast is for one of the models that its pattern names."
        preflight.unchecked.append(unchecked)
    notes += [f"Not checked for {member.name}: {check}" for check in preflight.unchecked]
    if member.agent.caveat:
        notes.append(f"{member.name}: {member.agent.caveat}")
    return has_roles


async def _probe(member: Condition, procedure: Procedure, ledger: Ledger) -> str:
    try:
        choice = await ask_one_trial(member, procedure, ledger)
    except (AgentStopped, ChainStopped, InputError) as error:
        raise InputError(f"{member.name} failed its probe. {error}") from error
    return f"{choice.label} (from {choice.model_version})" if choice.model_version else choice.label


def _design_notes(condition: Condition, procedure: Procedure) -> Iterator[str]:
    design = condition.design
    whole = [size for size in procedure.vocabulary_sizes if design.training_size(size) >= len(procedure.ids)]
    if whole and design.sampling == "uniform":
        yield (
            f"{condition.name}: at k = {listed(whole)} the training set holds the whole domain, "
            "so there is no bottleneck."
        )
    for member in condition.members:
        wording, shown = member.agent.prompt_wording, member.stimuli.shown
        if wording and wording.decimals < PAPER_DECIMALS and len(set(shown)) < len(shown):
            yield (
                f"{member.base}: with wording.decimals = {wording.decimals}, the {len(shown):,} stimuli are "
                f"shown in only {len(set(shown)):,} different ways, so the model cannot tell some apart."
            )
    for member in condition.members if design.interactions else ():
        if member.agent.prompt_wording:
            yield "Tokens and cost are for games in which every interaction succeeds and becomes an example."
        elif design.listener == "ask":
            yield f'{member.base} reads no prompts, so as a listener it infers although listener = "ask".'


def _budget_notes(budget: Budget, paid: Sequence[Workload]) -> list[str]:
    needs = (
        ("max_calls", budget.max_calls, sum(load.calls for load in paid)),
        ("max_cost", budget.max_cost, sum(load.cost or 0 for load in paid)),
    )
    return [
        f"The run will stop early: it needs {total:,.10g}, and budget.{name} is {limit:,}."
        for name, limit, total in needs
        if limit is not None and total > limit
    ]
