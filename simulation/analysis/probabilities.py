"""The distributions from which a generation's answers were drawn, for `systems = "probabilities"`.

Most agents store theirs with each answer. A built-in baseline stores none, so it is made again and asked.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby, islice
from typing import Any

import numpy as np
from attrs import evolve

from agents import BUILT_IN_AGENTS
from agents.baselines import DistanceAgent
from agents.sampling import sampling_weights
from domains import BUILT_IN_DOMAINS, InputError, Stimuli, Transform
from domains.stimuli import Floats
from simulation.analysis.tables import chain_key
from simulation.store import ChainRecord, ConditionRecord, StoredRun
from simulation.store.reader import PRODUCTION, START
from simulation.store.records import AnswerDetails, PhaseRecord
from simulation.store.replay import Replay

BATCH_CELLS = 2**22


def probability_batches(run: StoredRun, keys: Iterable[tuple[Any, ...]]) -> Iterator[Floats]:
    """The distributions of those systems, in order, as batches (S, n, k) that fit in memory.

    A key is an agent's name, a vocabulary size, a replicate and a generation.
    """
    for shape, group in groupby(_distributions(run, keys), np.shape):
        while batch := list(islice(group, max(1, BATCH_CELLS // (shape[0] * shape[1])))):
            yield np.array(batch)


def _distributions(run: StoredRun, keys: Iterable[tuple[Any, ...]]) -> Iterator[Floats]:
    chains = {chain_key(run, chain): chain for chain in run.chains}
    replay = Replay(run)
    baseline_of = cache(lambda id_: _rebuilt_baseline(run, run.conditions[id_]))
    for key, own_keys in groupby(keys, lambda each: each[:3]):
        chain, generations = chains[key], [each[3] for each in own_keys]
        details = run.details(chain, since=min(generations))
        records = run.phases(chain, since=min(generations))
        phases = {number: list(own) for number, own in groupby(records, lambda record: record.generation)}
        for generation in generations:
            [made] = [record for record in phases[generation] if record.phase in (START, PRODUCTION)]
            if made.phase == START:
                yield np.eye(chain.size)[made.system()]
                continue
            learner = run.conditions[run.conditions[chain.condition].seated(generation)[0]]
            if baseline := baseline_of(learner.id):
                agent, stimuli = baseline
                # The lesson as it stood in production, when a game may have added examples.
                asked = replay.questions(chain, generation, phases[generation])
                lesson = next(each.lesson for each, _ in asked if each.phase.code == PRODUCTION)
                weights = agent.word_weights(evolve(lesson, stimuli=stimuli), np.arange(len(made.stimuli)))
            else:
                weights = _stored_weights(learner, chain, made, details)
            yield _checked(weights, learner, made)


def _stored_weights(
    learner: ConditionRecord,
    chain: ChainRecord,
    production: PhaseRecord,
    details: dict[tuple[int, int, int], AnswerDetails],
) -> Floats:
    weights = np.empty((len(production.stimuli), chain.size))
    settings = learner.identity["settings"]
    for position, stimulus in enumerate(production.stimuli):
        answer = details.get((production.generation, PRODUCTION, position), AnswerDetails())
        if answer.probabilities:
            weights[stimulus] = [answer.probabilities.get(label, 0) for label in chain.labels]
        elif answer.log_probs:
            scores = np.array([answer.log_probs.get(label, -np.inf) for label in chain.labels])
            if "chat" not in learner.facts:
                weights[stimulus] = np.exp(scores - scores.max())
            elif {"temperature", "top_p"} <= settings.keys():
                # In format 1, a local model stored its scores from before temperature and top-p alone.
                weights[stimulus] = sampling_weights(scores, settings["temperature"], settings["top_p"])
            else:
                raise _refusal(learner, "stored no temperature or top_p with its log-probabilities")
        else:
            raise _refusal(learner, "gave no probabilities with its answers")
    return weights


def _checked(weights: Floats, learner: ConditionRecord, production: PhaseRecord) -> Floats:
    """`weights` (n, k) as probabilities, provided that the stored answers can have come from them."""
    of_answers = weights[production.stimuli, production.words]
    if not (np.isfinite(weights).all() and (weights >= 0).all() and (of_answers > 0).all()):
        raise _refusal(learner, "has probabilities from which its answers cannot have been drawn")
    return weights / weights.sum(axis=1, keepdims=True)


def _refusal(learner: ConditionRecord, why: str) -> InputError:
    return InputError(
        f'The agent {learner.name!r} {why}, so this run cannot be scored with systems = "probabilities". '
        'Use systems = "drawn", or copy the other agents into a run of their own with `merge --agent`.'
    )


def _rebuilt_baseline(run: StoredRun, record: ConditionRecord) -> tuple[DistanceAgent, Stimuli] | None:
    """A built-in baseline with the stimuli as it measured them, or None for any other agent."""
    cls = BUILT_IN_AGENTS.get(record.identity["kind"])
    if cls is None or not issubclass(cls, DistanceAgent):
        return None
    agent, geometry = cls(**record.identity["settings"]), run.geometry
    nothing = np.empty((len(geometry.ids), 0))
    coordinates = nothing if geometry.coordinates is None else geometry.coordinates
    features = run.features(record)
    if features is None and agent.space == "features":
        # Format 1 stored only a digest of the features, against which this guess is checked below.
        transform = record.identity["transform"] and Transform(**record.identity["transform"])
        features = coordinates
        if geometry.kind in BUILT_IN_DOMAINS:
            features = BUILT_IN_DOMAINS[geometry.kind]().stimuli(record.identity["show"], transform).features
    stimuli = Stimuli(geometry.ids, geometry.ids, nothing if features is None else features, coordinates)
    if stimuli.digest(agent.space) != record.identity["stimuli"][agent.space]:
        raise InputError(
            f"The run does not hold the numbers that the agent {record.name!r} was given, and its "
            "probabilities follow from them. Run the study once more, which stores them and asks nothing."
        )
    return agent, stimuli
