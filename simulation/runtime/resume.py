"""Join a study to what its folder already holds: refuse changes that affect answers, and add the rest."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from itertools import count, product
from typing import Any

from attrs import asdict, evolve

from agents import LanguageAgent
from domains import Domain, InputError, Picture, Transform
from simulation.analysis.scorer import Scorer
from simulation.experiment.procedure import Procedure
from simulation.store import ChainRecord, ConditionRecord, Progress, StoredRun, Writer
from simulation.store.schema import to_json
from simulation.study.conditions import Condition, plain
from simulation.study.objects import Study

PACKAGES = ("iicll", "numpy", "scipy", "torch", "transformers", "google-genai", "ray")
ELSEWHERE = "use another output folder"


def _changes(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            yield from _changes(old.get(key), new.get(key), f"{name}.{key}" if name else key)
    elif old != new:
        yield f"  {name}: {old!r} -> {new!r}"


def _refuse_changes(what: str, old: Mapping[str, Any], new: Mapping[str, Any], remedy: str) -> None:
    if changes := "\n".join(_changes(old, new)):
        raise InputError(
            f"This run holds answers from {what} as it was, so these changes are refused:\n{changes}\n"
            f"Change them back, or {remedy}."
        )


class Manifest:
    """The records that one launch works on. Until a condition has an answer, nothing about it is binding."""

    def __init__(
        self, stored: StoredRun, domain: Domain, procedure: Procedure, conditions: Sequence[Condition]
    ) -> None:
        self._stored, self._procedure, self._conditions = stored, procedure, conditions
        progress = stored.progress
        self._answered = {
            c.condition for c in stored.chains if progress[c.id].generation or progress[c.id].answered
        }
        if self._answered:
            _refuse_changes("the study", stored.settings["procedure"], procedure.identity, ELSEWHERE)
        self._check_stimuli(domain)
        by_name = {record.name: record for record in stored.conditions.values()}
        new_ids = count(max(stored.conditions, default=0) + 1)
        self.records = {c.name: self._record(c, by_name.get(c.name), new_ids) for c in conditions}
        kept = {(c.condition, c.size, c.replicate): c for c in stored.chains if c.condition in self._answered}
        new_ids = count(max((chain.id for chain in stored.chains), default=0) + 1)
        self._chains: list[ChainRecord] = []
        self.unfinished: dict[str, list[tuple[ChainRecord, Progress]]] = {name: [] for name in self.records}
        sizes, replicates = procedure.vocabulary_sizes, range(procedure.replicates)
        for (name, record), size, replicate in product(self.records.items(), sizes, replicates):
            chain = kept.get((record.id, size, replicate))
            done = progress[chain.id] if chain else Progress(0, [], [])
            ended = chain is not None and stored.ended_on_collapse(chain)
            chain = chain or ChainRecord(
                next(new_ids), record.id, replicate, procedure.labels(size, replicate), 0
            )
            chain.generations, chain.stopped = max(procedure.generations, done.generation), None
            self._chains.append(chain)
            if done.generation < chain.generations and not ended:
                self.unfinished[name].append((chain, done))

    def _check_stimuli(self, domain: Domain) -> None:
        """A run has one domain, which must still present what each stored agent saw."""
        present = cache(domain.stimuli)
        for record in map(self._stored.conditions.__getitem__, self._answered):
            show, transform, seen = (record.identity[key] for key in ("show", "transform", "stimuli"))
            stimuli = present(show, transform and Transform(**transform))
            now = {"stimuli": {aspect: stimuli.digest(aspect) for aspect in seen}}
            _refuse_changes("the domain", {"stimuli": seen}, now, ELSEWHERE)

    def _record(
        self, condition: Condition, old: ConditionRecord | None, new_ids: Iterator[int]
    ) -> ConditionRecord:
        agent = condition.agent
        settings = agent.settings()
        free = {name: settings[name] for name in agent.free_settings if name in settings}
        record = ConditionRecord(
            id=old.id if old else next(new_ids),
            name=condition.name,
            identity=condition.identity,
            free=plain(free | {"prices": condition.prices}),
            tags=dict(condition.tags),
            wording=asdict(agent.wording) if isinstance(agent, LanguageAgent) else None,
            caveat=agent.caveat,
        )
        if old is None or old.id not in self._answered:
            return record
        # Writing out the commit or the dtype that was found for a setting changes nothing.
        pinned = {
            name: v
            for name, v in old.facts.items()
            if name in old.identity and record.identity.get(name) == v
        }
        if "shown" not in agent.perceives:
            pinned["show"] = condition.show
        self._refuse(old.name, old.identity | pinned, record.identity)
        return evolve(record, identity=old.identity, facts=old.facts, notes=old.notes)

    def settle(self, name: str, facts: Mapping[str, Any]) -> None:
        """Take the facts that an agent's `prepare` found."""
        record = self.records[name]
        if record.id in self._answered:
            self._refuse(name, record.facts, plain(facts))
        record.facts = plain(facts)

    @staticmethod
    def _refuse(name: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
        remedy = "give the agent a new name to start afresh beside the old"
        _refuse_changes(f"the agent {name!r}", old, new, remedy)

    def write(self, writer: Writer, study: Study, scorer: Scorer) -> None:
        """Commit all the records as one, and start the writer."""
        procedure = self._procedure
        writer.put("settings", ("procedure", to_json(procedure.identity)))
        writer.put("settings", ("scoring", to_json(scorer.settings)))
        for snapshot in scorer.snapshots():
            writer.put("snapshots", snapshot)
        launch = {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "study": study.name,
            "agents": list(self.records),
            "vocabulary_sizes": procedure.vocabulary_sizes,
            "replicates": procedure.replicates,
            "generations": procedure.generations,
            "budget": asdict(study.budget),
            "platform": f"{platform.system()} {platform.machine()}",
            "versions": _versions(),
        }
        writer.put("launches", (len(self._stored.launches) + 1, to_json(launch)))
        displays = {
            c.stimuli.digest("shown"): c.stimuli.shown
            for c in self._conditions
            if self.records[c.name].wording
        }
        for digest in displays.keys() - self._stored.displays:
            for index, shown in enumerate(displays[digest]):
                cells = (
                    (None, shown.data, shown.mime_type) if isinstance(shown, Picture) else (shown, None, None)
                )
                writer.put("displays", (digest, index, *cells))
        for record in self.records.values():
            writer.put("conditions", record.row)
        for chain in self._chains:
            writer.put("chains", chain.row)
        writer.start(
            discard=[chain.id for chain in self._stored.chains if chain.condition not in self._answered]
        )


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
