"""What a study will take, and whether it can run, found without spending anything."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path

from attrs import Factory, define

from agents import AgentStopped, ChainStopped
from agents.keys import hide_keys, hiding_keys_in_errors
from domains import InputError, MissingData
from domains.errors import listed
from simulation.analysis.overview import Overview, ShownAsOverview
from simulation.analysis.scorer import Scorer
from simulation.cli.forecasts import Forecast, Workload, forecast_of, least_seconds, workloads_of
from simulation.cli.measurements import with_measurements
from simulation.experiment.procedure import Procedure
from simulation.running import OUTPUT
from simulation.runtime.budget import Ledger
from simulation.runtime.expansion import expand
from simulation.runtime.log import logging_to
from simulation.runtime.preparation import preflight_of, prepare
from simulation.runtime.probe import ask_one_trial
from simulation.runtime.signals import block_on
from simulation.store import StoredRun
from simulation.study.conditions import Condition
from simulation.study.loading import as_study
from simulation.study.objects import Budget, Study


@define(repr=False)
class Plan(ShownAsOverview):
    """The forecasts, and `notes` on each check that could not be made or that calls for attention."""

    forecasts: list[Forecast] = Factory(list)
    notes: list[str] = Factory(list)

    @property
    def overview(self) -> Overview:
        forecasts = self.forecasts
        measured = [forecast.agent for forecast in forecasts if forecast.is_measured]
        columns = ["agent", "chains", "calls", "input_tokens", "cost", "time" if measured else "least_time"]
        rows = []
        for each in forecasts:
            time = None if each.seconds is None else timedelta(seconds=round(each.seconds))
            rows.append(
                (each.agent, each.chains, each.calls, each.usage and each.usage.input, each.cost, time)
            )
        notes = [f"{sum(forecast.calls for forecast in forecasts):,} calls in all, if no chain ends early."]
        if measured:
            whose = "" if len(measured) == len(rows) else f" of {', '.join(measured)}"
            notes.append(
                f"The time and cost{whose} go by what the pilot measured, with each agent running alone."
            )
        if len(measured) < len(rows):
            notes.append(
                f"{'Other tokens and costs' if measured else 'Tokens and cost'} are estimates, "
                "without thinking or cache hits. The least time is the rate limits'."
            )
        notes += [f"{each.agent} answered its probe: {each.probe}" for each in forecasts if each.probe]
        return Overview(columns, rows, notes + self.notes)


@hiding_keys_in_errors()
def plan(
    study: Study | str | Path,
    *,
    agents: Sequence[str] = (),
    probe: bool = False,
    pilot: str | Path | None = None,
) -> Plan:
    """Check a study and forecast it. With `probe`, each agent also answers one real trial, stored nowhere.

    Time and cost go by the study's pilot, if there is one in the folder `pilot` or in the default folder.
    """
    study = as_study(study)
    procedure, conditions = expand(study, agents)
    measured = StoredRun.open(Path(pilot or pilot_folder(study)), missing_ok=not pilot)
    if pilot and not measured.is_pilot:
        raise InputError(f"{pilot} holds a study's run, and not a pilot.")
    notes: list[str] = []
    try:
        Scorer.of_domain(study.domain, study.scoring)
    except MissingData as error:
        notes.append(f"Not checked: the public data. {error}")
    has_roles: dict[Condition, bool] = {}
    probes: dict[str, str] = {}

    async def visit() -> None:
        ledger = Ledger(study.budget)  # all the probes share one budget
        with logging_to(None):
            for condition in conditions:
                for member in condition.members:
                    has_roles[member] = await _check(member, procedure, probe, notes)
                if probe:
                    answers = [await _probe(member, procedure, ledger) for member in condition.members]
                    probes[condition.name] = ", ".join(answers)

    block_on(visit())
    result = forecasts_of(study, procedure, conditions, measured, has_roles)
    for forecast in result.forecasts:
        forecast.probe = probes.get(forecast.agent)
    result.notes = hide_keys(list(dict.fromkeys(notes)) + result.notes)
    return result


def pilot_folder(study: Study) -> Path:
    return OUTPUT / f"{study.name}-pilot"


def forecasts_of(
    study: Study,
    procedure: Procedure,
    conditions: Sequence[Condition],
    pilot: StoredRun | None = None,
    has_roles: Mapping[Condition, bool] | None = None,
) -> Plan:
    """The part of a plan that needs no agent to be prepared."""
    loads = {condition: workloads_of(procedure, condition) for condition in conditions}
    if pilot and pilot.is_pilot:
        loads = {each: [with_measurements(load, pilot) for load in own] for each, own in loads.items()}
    all_loads = [load for own in loads.values() for load in own]
    result, least = Plan(), least_seconds(all_loads)
    for condition in conditions:
        forecast = forecast_of(procedure, condition, loads[condition], has_roles or {})
        times = [forecast.seconds, *map(least.get, condition.members)]
        forecast.seconds = max((seconds for seconds in times if seconds is not None), default=None)
        result.forecasts.append(forecast)
    result.notes += dict.fromkeys(note for each in conditions for note in _design_notes(each, procedure))
    result.notes += _twin_notes(conditions)
    result.notes += _budget_notes(study.budget, [load for load in all_loads if load.member.agent.paid])
    return result


async def _check(member: Condition, procedure: Procedure, probe: bool, notes: list[str]) -> bool:
    """Make an agent's own checks, and add to the `notes`. Return whether its prompts have roles."""
    preflight = preflight_of(member, procedure, planning=not probe)
    try:
        has_roles = (await prepare(member, preflight)).get("chat", True)
    except AgentStopped as reason:
        if probe:
            raise InputError(f"{member.name}: {reason}") from reason
        has_roles = member.agent.settings().get("chat") is not False
        unchecked = str(reason)
        if member.unavailable:
            unchecked += " The forecast is for one of the models that its pattern names."
        preflight.unchecked.append(unchecked)
    notes += [f"Not checked for {member.name}: {check}" for check in preflight.unchecked]
    if member.agent.caveat:
        notes.append(f"{member.base}: {member.agent.caveat}")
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
    if design.noise and procedure.stop_on_collapse:
        yield (
            "A chain ends after two one-word systems, although noise could bring other words back. "
            "To let it, set chains.stop_on_collapse = false."
        )
    yield from filter(None, (member.lost_in_rounding for member in condition.members))
    for member in condition.members if design.interactions else ():
        if member.agent.prompt_wording:
            yield "Tokens and cost are for games in which every interaction succeeds and becomes an example."
        elif design.listener == "ask":
            yield f'{member.base} reads no prompts, so as a listener it infers although listener = "ask".'


def _twin_notes(conditions: Sequence[Condition]) -> list[str]:
    """A sweep over a game's settings gives the same design several times where there is no game."""
    names = defaultdict(list)
    for each in conditions:
        own_values = tuple(value for key, value in each.swept.items() if key not in each.swept_design)
        names[each.base, own_values, each.design].append(each.name)
    return [
        f"{listed(twins)} are the same experiment, and each is run in full. To run only one of them, "
        "name the conditions that you want with --agent."
        for twins in names.values()
        if len(twins) > 1
    ]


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
