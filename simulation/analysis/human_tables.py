"""The tables of scores for human systems: one row a system, a speaker or a rotation.

A system that names only some stimuli is scored on those, against a bound that is solved for them.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from attrs import evolve

import metrics
from domains import InputError, Reference
from domains.human.naming_tables import NamingAnswers
from domains.stimuli import Floats, Integers
from simulation.analysis.scorer import Scorer
from simulation.analysis.tables import rotations_table


def reference_table(reference: Reference, scorer: Scorer, own: Integers | None = None) -> pd.DataFrame:
    """Score a reference's systems. Human chains also get `chain`, `generation` and transmission error.

    `own` is as in `Scorer.score`. By default, each system is looked for among the scorer's references.
    """
    if own is None:
        own = scorer.own_places(reference)
    parts = [
        pd.DataFrame(cut_scorer.score(encoders, own=own[rows]), index=rows)
        for rows, encoders, cut_scorer in _on_their_own_stimuli(reference, scorer)
    ]
    table = pd.concat(parts).sort_index().reset_index(drop=True)
    table.insert(0, "system", list(reference.names))
    table.insert(1, "stimuli_named", reference.named.sum(axis=1))
    if reference.chains is not None and reference.generations is not None:
        table.insert(1, "chain", reference.chains)
        table.insert(2, "generation", reference.generations)
        table["transmission_error"] = transmission_errors(reference)
    return table.assign(**scorer.columns)


def reference_rotations(reference: Reference, scorer: Scorer) -> pd.DataFrame:
    """The rotation analysis of a reference's systems; of human chains, their last generations."""
    final = reference.select(reference.final)
    own, keys = scorer.own_places(final), pd.DataFrame({"system": final.names})
    parts = [
        rotations_table(keys.iloc[rows], encoders, cut_scorer, own[rows])
        for rows, encoders, cut_scorer in _on_their_own_stimuli(final, scorer)
    ]
    return pd.concat(parts, ignore_index=True)


def speakers_table(answers: NamingAnswers, scorer: Scorer) -> pd.DataFrame:
    """Score each speaker alone. One who named a single stimulus has no system, and is left out.

    A speaker is not compared with their own system, or their own chain's end, since they helped to make it.
    """
    parts, places_of_systems = [], scorer.own_places(answers.by_system())
    for position, name in enumerate(answers.system_names):
        speakers = answers.by_speaker(position)
        if len(with_system := np.flatnonzero(speakers.named.sum(axis=1) > 1)):
            speakers, places = speakers.select(with_system), places_of_systems[position]
            # A reference without their system may still hold the speakers one by one.
            table = reference_table(
                speakers, scorer, np.where(places >= 0, places, scorer.own_places(speakers))
            )
            table.insert(1, "speaker", table["system"])
            parts.append(table.assign(system=name))
    if not parts:
        raise InputError(f"No speaker of {answers.name} names two stimuli or more.")
    return pd.concat(parts, ignore_index=True)


def speaker_means(answers: NamingAnswers, scorer: Scorer) -> pd.DataFrame:
    """For each system, the mean scores of its single speakers, with 95% intervals over speakers.

    The means are over the speakers who named all of the system's stimuli, and so share its bound.
    """
    rows = []
    for position in range(len(answers.system_names)):
        speakers = answers.by_speaker(position)
        stimuli = np.unique(answers.stimuli[(answers.systems == position) & (answers.counts > 0)])
        complete = np.flatnonzero(speakers.named[:, stimuli].all(axis=1))
        scores = {"complexity": np.empty(0), "efficiency_loss": np.empty(0)}
        if len(complete):
            cut_scorer = _restricted(scorer, stimuli, speakers.name)
            encoders = speakers.encoders[np.ix_(complete, stimuli)]
            efficiency = metrics.efficiency(encoders, cut_scorer.bound, scorer.fit, gnid=False)
            scores = {name: getattr(efficiency, name) for name in scores}
        row: dict[str, object] = {"speakers": len(speakers.names), "speakers_averaged": len(complete)}
        for name, values in scores.items():
            mean, low, high = map(float, metrics.mean_interval(values))
            row |= {f"speaker_{name}": mean, f"speaker_{name}_low": low, f"speaker_{name}_high": high}
        rows.append(row)
    return pd.DataFrame(rows)


def _on_their_own_stimuli(reference: Reference, scorer: Scorer) -> Iterator[tuple[Integers, Floats, Scorer]]:
    """For each set of stimuli that systems name: those systems' positions, cut encoders and scorer."""
    for rows, stimuli in reference.by_stimuli_named():
        cut_scorer = _restricted(scorer, stimuli, reference.names[rows[0]])
        yield rows, reference.encoders[np.ix_(rows, stimuli)], cut_scorer


def _restricted(scorer: Scorer, stimuli: Integers, system_name: str) -> Scorer:
    """The scorer of a domain that has only these stimuli, with its need and references cut alike."""
    if len(stimuli) == len(scorer.need):
        return scorer
    need = scorer.need[stimuli]
    if not need.any():
        raise InputError(f"The system {system_name!r} names only stimuli whose need is 0.")
    return evolve(
        scorer,
        geometry=scorer.geometry.restricted_to(stimuli),
        need=need / need.sum(),
        references=tuple(evolve(each, encoders=each.encoders[:, stimuli]) for each in scorer.references),
    )


def transmission_errors(reference: Reference) -> Floats:
    """Each system's error from the generation before it in its chain, on the stimuli that both name."""
    assert reference.chains is not None
    assert reference.generations is not None
    errors, named = np.full(len(reference.names), np.nan), reference.named
    follows = (np.diff(reference.generations) == 1) & (reference.chains[1:] == reference.chains[:-1])
    for teacher in np.flatnonzero(follows):
        shared = named[teacher] & named[teacher + 1]
        if shared.any():
            errors[teacher + 1] = metrics.transmission_error(
                *reference.encoders[teacher : teacher + 2, shared]
            )
    return errors
