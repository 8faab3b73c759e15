"""Joining a study to what its folder holds: changes that affect answers are refused, and the rest added."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import count
from typing import Any

from attrs import asdict, evolve

from agents import Wording
from agents.arguments import keyword_arguments
from agents.keys import comparable
from domains import Domain, InputError, Transform
from simulation.experiment.procedure import Procedure
from simulation.experiment.starts import FROM_ANOTHER_RUN
from simulation.store import ConditionRecord, StoredRun
from simulation.study.conditions import Condition, apart_from_design, condition_name, sweeps_agree
from simulation.study.values import to_json_value

USE_ANOTHER_FOLDER = "use another output folder"
USE_ANOTHER_NAME = "give the agent a new name to start afresh beside the old"


def _differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            yield from _differences(old.get(key), new.get(key), f"{name}.{key}" if name else key)
    elif comparable(old) != comparable(new):
        yield f"  {name.removeprefix('settings.')}: {old!r} -> {new!r}"


def _refuse_differences(what: str, old: Mapping[str, Any], new: Mapping[str, Any], remedy: str) -> None:
    if lines := "\n".join(_differences(old, new)):
        raise InputError(
            f"This run holds answers from {what} as it was, so these changes are refused:\n{lines}\n"
            f"Change them back, or {remedy}."
        )


def _recognition_key(base: str, swept: Mapping[str, Any]) -> tuple[str, frozenset[tuple[str, Any]]]:
    """A condition is recognised by its agent's name and its swept values, in whatever order they come."""
    values = dict(swept)
    for key, value in swept.items():
        if isinstance(value, str) and value.startswith("{"):
            with suppress(ValueError):
                values[key] = json.dumps(json.loads(value), sort_keys=True)
    return base, frozenset(comparable(values).items())


class ResumeCheck:
    """Compares a study with a stored run. Until a condition has an answer, nothing about it is binding."""

    def __init__(self, stored: StoredRun, accept_code_change: bool) -> None:
        self._stored, self._accepts_code_change = stored, accept_code_change
        self._answers: dict[int, int] = {}
        for chain in stored.chains:
            if answers := stored.answered[chain.id]:
                self._answers[chain.condition] = self._answers.get(chain.condition, 0) + answers
        # A merged run can hold a condition twice. The fuller name goes first, or the other could take it.
        records = sorted(stored.conditions.values(), key=lambda record: -len(record.swept))
        self._by_key = {_recognition_key(r.base, r.swept): r for r in records if r.member_of is None}
        self._members = {(r.member_of, r.base): r for r in records if r.member_of is not None}
        self._new_ids = count(max(stored.conditions, default=0) + 1)

    def has_answers(self, record: ConditionRecord) -> bool:
        return (record.member_of or record.id) in self._answers

    def compare_study(self, procedure: Procedure, domain: Domain) -> None:
        """Refuse a change to what all the conditions of a run share."""
        if not self._answers:
            return
        old, new = self._stored.settings["procedure"], procedure.identity
        # A setting that is swept, now or before, is missing from one side. Each condition answers for it.
        shared = old.keys() & new.keys()
        old, new = ({key: value for key, value in side.items() if key in shared} for side in (old, new))
        if old["start"] == new["start"] == FROM_ANOTHER_RUN:
            self._compare_starts(procedure)
        _refuse_differences("the study", old, new, USE_ANOTHER_FOLDER)
        present = cache(domain.stimuli)
        for record in filter(self.has_answers, self._stored.conditions.values()):
            show, transform, seen = (record.identity[key] for key in ("show", "transform", "stimuli"))
            decimals = (record.wording or Wording()).decimals
            stimuli = present(show, transform and Transform(**transform), decimals)
            now = {aspect: stimuli.digest(aspect) for aspect in seen}
            _refuse_differences("the domain", {"stimuli": seen}, {"stimuli": now}, USE_ANOTHER_FOLDER)

    def _compare_starts(self, procedure: Procedure) -> None:
        for chain in self._stored.chains:
            phases = self._stored.phases(chain) if chain.condition in self._answers else []
            if phases and procedure.contradicts_start(chain.size, chain.replicate, phases[0].system()):
                raise InputError(
                    f"This run's chain with k = {chain.size}, replicate {chain.replicate} did not start from "
                    "the system in which the run in chains.start now ends. Point that at the run as it was, "
                    f"or {USE_ANOTHER_FOLDER}."
                )

    def _stored_record(self, condition: Condition, member_of: int | None) -> ConditionRecord | None:
        if member_of is not None:
            return self._members.get((member_of, condition.base))
        if old := self._by_key.get(_recognition_key(condition.base, condition.swept)):
            return old
        # A key may have joined the sweep or left it. What has the same values is not bought again.
        for key, old in self._by_key.items():
            is_relative = _differ_in_keys_alone(old, condition) and self.has_answers(old)
            if is_relative and not any(_differences(*self._as_compared(old, condition))):
                return self._by_key.pop(key)
        return None

    def _as_compared(
        self, old: ConditionRecord, condition: Condition
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """What binds a stored condition, and the same of the condition that would continue it."""
        if old.wording:
            condition = condition.with_prompt_version(old.wording.version)
        stored = asdict(old.design) | self._identity_today(old, condition, _is_edited(old, condition))
        now = asdict(condition.design) | condition.identity
        # Weights bind only if they were there at the start: later ones may be what the agent itself saves.
        before, since = (side.pop("weight_files", {}) for side in (stored, now))
        for side, weights in ((stored, before), (now, since)):
            side["weight_files"] = {name: weights[name] for name in before if name in since}
        return stored, now

    def compare(
        self, condition: Condition, member_of: int | None = None
    ) -> tuple[Condition, ConditionRecord]:
        """The condition as it is to run, and its record. A change that affects its answers is refused.

        `member_of` is the id of the mixed condition in which it takes part, if it does.
        """
        old = self._stored_record(condition, member_of)
        if old is None or not self.has_answers(old):
            new = record_of(condition, old.id if old else next(self._new_ids))
            return condition, evolve(new, member_of=member_of)
        _refuse_differences(f"the agent {old.name!r}", *self._as_compared(old, condition), USE_ANOTHER_NAME)
        if old.wording:
            condition = condition.with_prompt_version(old.wording.version)
        new = evolve(record_of(condition, old.id), member_of=member_of)
        if old.wording and condition.stimuli.has_pictures:
            # The same files may have been reduced or encoded in another way when the run began.
            condition = evolve(condition, stimuli=condition.stimuli.shown_as(self._stored.shown(old)))
        swept = _swept_since(old, condition)
        new = evolve(new, name=condition_name(old.base, swept), swept=swept, tags=new.tags | swept)
        is_edited = _is_edited(old, condition)
        changes = [*old.code_changes, self._code_change(old)] if is_edited else old.code_changes
        # What was written out in place of a fact is not kept, so that it may be left out again.
        settings = new.identity["settings"] | {
            name: value for name, value in old.identity["settings"].items() if name in old.facts
        }
        identity = new.identity | {"settings": settings}
        identity.pop("weight_files", None)
        if "weight_files" in old.identity:
            identity["weight_files"] = old.identity["weight_files"]
        return condition, evolve(
            new, identity=identity, code_changes=changes, facts=old.facts, notes=old.notes
        )

    def _identity_today(self, old: ConditionRecord, condition: Condition, is_edited: bool) -> dict[str, Any]:
        """A stored identity as this release would state it, with the differences that change nothing."""
        agent, now = condition.agent, condition.identity["settings"]
        settings = to_json_value(agent.stated_identity.added) | old.identity["settings"]
        settings = {name: value for name, value in settings.items() if name not in agent.free_settings}
        for name, found in old.facts.items():
            if name in settings and now.get(name) == found:  # such as a commit that has been written out
                settings[name] = found
        if is_edited or (old.code is None and condition.code and self._accepts_code_change):
            # New code may bring arguments and drop them, but those that stay still bind.
            settings = {name: settings.get(name, value) for name, value in now.items()}
        if old.code is None and condition.code:
            # Format 1 knew less of a plug-in: only the arguments of its own constructor, and a folder's name.
            for name, value in now.items():
                is_unrecorded = name not in settings and name not in keyword_arguments(agent)
                if is_unrecorded or _without_contents(value) == settings.get(name):
                    settings[name] = value
        # Read back as objects, these gain the default of any field that came after the run.
        transform = old.identity["transform"] and Transform(**old.identity["transform"])
        records = to_json_value({"wording": old.wording, "memory": old.memory, "transform": transform})
        identity = old.identity | records | {"settings": settings}
        if "shown" not in agent.perceives:
            identity["show"] = condition.show
        return identity

    def _code_change(self, old: ConditionRecord) -> dict[str, Any]:
        if not self._accepts_code_change:
            raise InputError(
                f"The code of the agent {old.name!r} ({old.identity['kind']}) has changed since it gave its "
                f"stored answers, so its chains would mix two learners. Either {USE_ANOTHER_NAME} or, if the "
                "stored answers still hold, run with --accept-code-change (in Python, "
                "accept_code_change=True). The run then records the change."
            )
        time = datetime.now(UTC).isoformat(timespec="seconds")
        return {
            "time": time,
            "answers_before": self._answers[old.member_of or old.id],
            "code_before": old.code,
        }

    def compare_facts(self, record: ConditionRecord, facts: Mapping[str, Any]) -> ConditionRecord:
        """The record with the facts that its agent's `prepare` has found, unless they contradict it."""
        found = to_json_value(facts)
        if self.has_answers(record):
            _refuse_differences(f"the agent {record.name!r}", record.facts, found, USE_ANOTHER_NAME)
        return evolve(record, facts=found)


def _differ_in_keys_alone(old: ConditionRecord, condition: Condition) -> bool:
    """Whether two conditions of one agent sweep different keys, and agree on those that both sweep."""
    if old.base != condition.base or old.swept.keys() == condition.swept.keys():
        return False
    return sweeps_agree(old.swept, condition.swept)


def _swept_since(old: ConditionRecord, condition: Condition) -> dict[str, Any]:
    """Every value by which a stored condition has been set apart. Only a new key changes its name."""
    # An agent's setting that has given way to the chains' setting of the same name stays out of its way.
    taken = {key.removeprefix("agent_") for key in old.swept if key.startswith("agent_")}
    taken -= set(condition.swept_design)
    now = {apart_from_design(key, taken): value for key, value in condition.swept.items()}
    if now.keys() <= old.swept.keys():
        return dict(old.swept)
    return now | {key: value for key, value in old.swept.items() if key not in now}


def _is_edited(old: ConditionRecord, condition: Condition) -> bool:
    return old.code is not None and condition.code is not None and old.code != condition.code


def _without_contents(value: Any) -> Any:
    """A setting with each folder in it reduced to its name, and each object to its type."""
    if isinstance(value, dict) and value.keys() in ({"folder", "contents"}, {"object", "contents"}):
        return value.get("folder", value.get("object"))
    if isinstance(value, dict):
        return {key: _without_contents(item) for key, item in value.items()}
    return [_without_contents(item) for item in value] if isinstance(value, list) else value


def record_of(condition: Condition, id_: int) -> ConditionRecord:
    """The record of a condition that has not answered yet."""
    return ConditionRecord(
        id=id_,
        name=condition.name,
        base=condition.base,
        swept=dict(condition.swept),
        design=condition.design,
        identity=condition.identity,
        code=condition.code,
        free=condition.free_settings,
        tags=condition.tags,
        description=condition.agent.describe(),
        reads_history=condition.agent.reads_history,
        caveat=condition.agent.caveat,
    )
