"""Each agent's own checks, made before anything is loaded or spent."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from agents import AgentStopped, Preflight
from domains import InputError
from simulation.experiment.procedure import Procedure
from simulation.study.blame import blaming
from simulation.study.conditions import Condition


def preflight_of(member: Condition, procedure: Procedure, **known: Any) -> Preflight:
    """The work ahead of one agent. `known` are further fields of the preflight."""
    has_own_prompts = member.agent.prompt_wording is not None and not member.design.is_naming
    chains = product(range(procedure.replicates if has_own_prompts else 1), procedure.vocabulary_sizes)
    lessons = tuple(procedure.first_lessons(member, size, replicate)[0] for replicate, size in chains)
    return Preflight(member.stimuli, lessons, min(member.memory.most, len(procedure.ids) - 1), **known)


async def prepare(member: Condition, preflight: Preflight) -> Mapping[str, Any]:
    """Return the facts that the agent finds. `AgentStopped` says that it cannot run for now."""
    if member.unavailable:
        raise AgentStopped(member.unavailable)
    try:
        with blaming(type(member.agent)):
            return await member.agent.prepare(preflight) or {}
    except InputError as error:
        raise InputError(f"{member.name}: {error}") from error
