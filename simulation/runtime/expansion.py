"""From a study to its procedure and conditions, with the checks that need no agent and no store."""

from collections.abc import Sequence
from pathlib import Path

from domains import PUBLISHED, InputError
from domains.errors import listed, unknown
from simulation.experiment.procedure import Procedure, procedure_of
from simulation.experiment.starts import InheritedStart
from simulation.store import StoredRun
from simulation.study.conditions import Condition
from simulation.study.objects import Chains, Study
from simulation.study.pilot import with_calibrated_twins
from simulation.study.sweeps import conditions_of


def expand(study: Study, only: Sequence[str]) -> tuple[Procedure, list[Condition]]:
    """`only` picks some of the study's agents by name."""
    chains, inherited = study.chains, None
    if chains and isinstance(chains.start, str | Path) and _names_a_folder(chains.start):
        inherited = _final_systems(chains, Path(chains.start), study.domain.geometry.ids)
    elif chains and isinstance(chains.start, str) and _names_nothing(chains.start):
        raise InputError(
            f"chains.start: there is no run's folder and no naming table at {chains.start!r}, and it is none "
            f"of the references {listed(PUBLISHED)}. In a study file, a path begins at the file's folder."
        )
    procedure = procedure_of(study, inherited)
    conditions = conditions_of(study, only)
    if procedure.is_pilot:
        conditions = list(with_calibrated_twins(conditions))
    procedure.check_size(conditions)
    for member in (member for condition in conditions for member in condition.members):
        if member.lost_in_rounding and len(set(member.stimuli.shown)) == 1:
            raise InputError(member.lost_in_rounding)
        if study.budget.max_cost is not None and member.agent.paid and member.prices is None:
            raise InputError(f"budget.max_cost needs prices for the agent {member.name!r}.")
        if study.scoring.systems == "probabilities" and not member.agent.has_probabilities:
            raise InputError(
                f'The agent {member.name!r} gives no probabilities, so scoring.systems must be "drawn".'
            )
    return procedure, conditions


def _names_a_folder(start: str | Path) -> bool:
    return start not in PUBLISHED and Path(start).is_dir()


def _names_nothing(start: str) -> bool:
    return start not in PUBLISHED and not Path(start).exists()


def _final_systems(chains: Chains, folder: Path, ids: tuple[str, ...]) -> InheritedStart:
    """Where the finished chains of one agent in another run ended."""
    run = StoredRun.open(folder)
    run.refuse_pilot(folder)
    if run.geometry.ids != ids:
        raise InputError(f"chains.start: the run in {folder} has other stimuli than this study's domain.")
    names = list(dict.fromkeys(run.conditions[chain.condition].name for chain in run.chains))
    if chains.start_system is None and len(names) > 1:
        raise InputError(f"chains.start has several agents. Set start_system to one of: {listed(names)}.")
    name = chains.start_system or names[0]
    if name not in names:
        raise unknown("chains.start_system", name, names)
    finished = [c for c in run.chains if run.conditions[c.condition].name == name and run.is_finished(c)]
    if not finished:
        raise InputError(
            f"chains.start: no chain of {name!r} in {folder} has finished. Finish that run first."
        )
    ends = {
        (chain.size, chain.replicate): (chain.labels, run.progress[chain.id].systems[-1].astype(int))
        for chain in finished
    }
    generations = run.earlier_generations + max(chain.generations for chain in finished)
    return InheritedStart(len(ids), tuple(chains.labels) if chains.labels else None, ends, generations)
