"""The pilot: whether each of a study's agents can learn at all, and what the whole study would take."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd
from attrs import frozen

from agents.keys import hiding_keys_in_errors
from domains import InputError
from simulation.analysis.pilot_results import PilotResults
from simulation.analysis.scorer import Scorer
from simulation.analysis.status import StatusList
from simulation.cli import terminal
from simulation.cli.measurements import is_same_learning
from simulation.cli.planning import Plan, forecasts_of, pilot_folder
from simulation.files import check_outputs, write_csv
from simulation.runtime.expansion import expand
from simulation.runtime.launch import Launch, LaunchOptions
from simulation.runtime.signals import block_on
from simulation.study.conditions import Condition
from simulation.study.loading import as_study
from simulation.study.objects import Study
from simulation.study.pilot import pilot_of
from simulation.study.sweeps import conditions_of

OUTPUT_FILES = ("events.jsonl", "run.lock", "pilot.csv", "figures/pilot.png", "figures/pilot.pdf")


@frozen(eq=False)
class Pilot:
    """`table` is `pilot.csv`, and `plan` forecasts the whole study from what the pilot measured."""

    folder: Path
    table: pd.DataFrame
    plan: Plan
    status: StatusList
    finished: bool


@hiding_keys_in_errors()
def pilot(
    study: Study | str | Path,
    output: str | Path | None = None,
    *,
    agents: Sequence[str] = (),
    progress: bool = True,
    accept_code_change: bool = False,
    wait: bool = False,
) -> Pilot:
    """Teach each agent an easy system and test it, in `output` (by default `runs/out/<name>-pilot`).

    It resumes and keeps to the study's budget as `run` does, and the arguments are those of `run`.
    With `progress`, it prints its own calls and cost before it begins.
    """
    study = as_study(study)
    procedure, conditions = expand(study, agents)
    small = pilot_of(study, procedure.vocabulary_sizes)
    chosen = _needed_for(conditions, small) if agents else []
    folder = Path(output or pilot_folder(study))
    check_outputs(folder, OUTPUT_FILES)
    options = LaunchOptions(output, chosen, None, progress, accept_code_change, wait)
    with Launch(small, Scorer.of_domain(small.domain, small.scoring), folder, options) as launch:
        if progress:
            terminal.say("The pilot itself, from its start:")
            terminal.show_overview(forecasts_of(small, *expand(small, chosen)).overview)
        block_on(launch.run(), launch)
        if launch.state.failure:
            with suppress(InputError):  # a full disk must not hide the failure that it caused
                _write_outputs(folder, study)
            raise launch.state.failure
        results = _write_outputs(folder, study)
    whole = forecasts_of(study, procedure, conditions, pilot=results.run.stored)
    return Pilot(folder, results.table, whole, results.run.status, results.finished)


def _needed_for(conditions: Sequence[Condition], small: Study) -> list[str]:
    """The names of the pilot's conditions that stand for these. A mixed chain stands for its members."""
    return [
        candidate.name
        for candidate in conditions_of(small)
        if any(
            (condition.learners or condition.base == candidate.base) and is_same_learning(candidate, member)
            for condition in conditions
            for member in condition.members
        )
    ]


def _write_outputs(folder: Path, study: Study) -> PilotResults:
    from simulation.reporting.figure_files import save
    from simulation.reporting.figures.pilot import plot_pilot
    from simulation.reporting.gallery import PlannedFigure

    results = PilotResults(folder, study.domain)
    write_csv(folder / "pilot.csv", [results.table])
    figure = PlannedFigure(section="Pilot", name="pilot", caption="", draw=lambda: plot_pilot(results))
    save(figure, folder / "figures")
    return results


def show_pilot(result: Pilot) -> None:
    table = result.table.rename(columns={"vocabulary_size": "k"})
    figures = table.drop(columns="verdict")
    terminal.show_table(list(figures.columns), figures.itertuples(index=False))
    for agent, size, verdict in table[["agent", "k", "verdict"]].itertuples(index=False):
        terminal.say(f"{agent}, k = {size}: {verdict}")
    if any(status.calls or status.stops for status in result.status):
        terminal.show_overview(result.status.overview)
    terminal.say("\nThe whole study:")
    terminal.show_overview(result.plan.overview)
    terminal.say(f"pilot.csv and figures/pilot.png are in {result.folder}")
