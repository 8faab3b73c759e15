"""Making one new store from the agents of others, which are only read."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from attrs import asdict, evolve, frozen

from agents.keys import comparable, hide_keys_in_name
from domains import InputError
from domains.errors import listed, unknown
from simulation.files import replacing
from simulation.store.reader import StoredRun
from simulation.store.records import ChainRecord, ConditionRecord
from simulation.store.schema import FILE_NAME, PENDING_FILE_NAME, create_tables, insert_rows, to_json

# The first column of each of these is a chain's id.
CHAIN_TABLES = ("phases", "answers", "interactions")
WORDED_COLUMNS = ("model_version", "outcome")


@frozen(eq=False)
class MergeInput:
    """A stored run, and the conditions that are taken from it, by their ids there."""

    folder: Path
    run: StoredRun
    conditions: dict[int, ConditionRecord]


def merge_stores(folders: Sequence[Path], output: Path, agents: Sequence[str] = ()) -> None:
    """Write a store into `output` that holds those `agents` of the runs in `folders`, or all their agents.

    A run may still be going on. The new store has the scoring of the first run.
    """
    if any((output / name).exists() for name in (FILE_NAME, PENDING_FILE_NAME)):
        raise InputError(f"{output} already holds a run, and is left as it is. Merge into a new folder.")
    if not folders:
        raise InputError("A merge needs at least one run.")
    inputs = _choose(folders, agents)
    for position, later in enumerate(inputs):
        for earlier in inputs[:position]:
            _check_same_study(earlier, later)
    with replacing(output / FILE_NAME, named_by_user=True) as partial:
        try:
            with closing(sqlite3.connect(partial)) as db:
                create_tables(db)
                with db:
                    _copy_shared_rows(db, inputs, output)
                    _copy_agents(db, inputs)
        except sqlite3.Error as error:
            raise InputError(f"Cannot write {output / FILE_NAME}: {error}.") from error


def _choose(folders: Sequence[Path], agents: Sequence[str]) -> list[MergeInput]:
    inputs = []
    known: dict[str, None] = {}
    for folder in folders:
        run = StoredRun.open(folder)
        run.refuse_pilot(folder)
        owners = [record for record in run.conditions.values() if record.member_of is None]
        known |= dict.fromkeys(name for record in owners for name in (record.base, record.name))
        wanted = {record.id for record in owners if not agents or {record.base, record.name} & set(agents)}
        chosen = {
            id_: record for id_, record in run.conditions.items() if (record.member_of or id_) in wanted
        }
        if chosen:
            inputs.append(MergeInput(folder, run, chosen))
    for name in agents:
        if name not in known:
            raise unknown("agent", name, known)
    return inputs


def _stimulus_digests(source: MergeInput) -> dict[str, str]:
    """What the stimuli were, for each way in which its agents saw them."""
    return {
        f"stimuli ({aspect}, shown as {identity['show']}, transform {identity['transform']})": digest
        for identity in (record.identity for record in source.conditions.values())
        for aspect, digest in identity["stimuli"].items()
    }


def _check_same_study(first: MergeInput, second: MergeInput) -> None:
    """The agents of one run share their starts and draws, so its inputs must have done so too."""
    ours, theirs = (each.run.settings["procedure"] | _stimulus_digests(each) for each in (first, second))
    # A setting that one run sweeps is missing from its side. Each of its conditions holds its own value.
    lines = [
        f"{key}: {ours[key]} against {theirs[key]}" for key in ours if theirs.get(key, ours[key]) != ours[key]
    ]
    for name in ("kind", "coordinates", "similarity", "weights"):
        if not np.array_equal(getattr(first.run.geometry, name), getattr(second.run.geometry, name)):
            lines.append(f"the domain's {name}")
    if not lines and not first.run.shares_starts_with(second.run):
        lines.append("the systems that their chains start from")
    if lines:
        raise InputError(
            f"{first.folder} and {second.folder} cannot be one run, since they differ in:\n  "
            + "\n  ".join(lines)
            + "\n`report` with both folders puts runs of other seeds or designs side by side, unpaired."
        )


def _copy_shared_rows(db: sqlite3.Connection, inputs: Sequence[MergeInput], output: Path) -> None:
    settings = dict(inputs[0].run.settings)
    for source in reversed(inputs):  # so that the first run's snapshots replace the others'
        theirs = source.run.settings
        settings["phases"] = settings["phases"] | theirs["phases"]
        settings["procedure"] = {k: v for k, v in settings["procedure"].items() if k in theirs["procedure"]}
        for table in ("snapshots", "displays"):
            insert_rows(db, {table: source.run.db.execute(f"SELECT * FROM {table}").fetchall()})
    insert_rows(db, {"settings": [(name, to_json(value)) for name, value in settings.items()]})
    launches = _launches(inputs, output)
    insert_rows(db, {"launches": [(id_, to_json(launch)) for id_, launch in enumerate(launches, 1)]})


def _launches(inputs: Sequence[MergeInput], output: Path) -> list[dict[str, Any]]:
    """The launches of the chosen agents. With several runs, a last one asks for all that their last did."""
    launches, latest = [], []
    for source in inputs:
        names = {record.name for record in source.conditions.values()}
        for launch in source.run.launches:
            if agents := [name for name in launch["agents"] if name in names]:
                file = None
                with suppress(ValueError):  # there is no relative path between two drives
                    if launch.get("file"):
                        file = Path(os.path.relpath(source.folder / launch["file"], output)).as_posix()
                launches.append(launch | {"agents": agents, "file": file})
        latest.append(launches[-1])
    if len(inputs) == 1:
        return launches
    combined = {
        "merged_from": [source.folder.resolve().name for source in inputs],
        "agents": list(dict.fromkeys(name for launch in latest for name in launch["agents"])),
        "vocabulary_sizes": sorted({size for launch in latest for size in launch["vocabulary_sizes"]}),
        "replicates": max(launch["replicates"] for launch in latest),
        "generations": max(launch["generations"] for launch in latest),
    }
    launches.sort(key=lambda launch: launch["time"])
    return [*launches, launches[-1] | combined]


def _copy_agents(db: sqlite3.Connection, inputs: Sequence[MergeInput]) -> None:
    """Copy the conditions with their chains and calls, under new ids."""
    records, new_ids = _merged_conditions(inputs)
    insert_rows(db, {"conditions": [record.row for record in records]})
    versions: dict[tuple[int, int, int], list[tuple[MergeInput, ChainRecord]]] = {}
    for source in inputs:
        for chain in source.run.chains:
            if chain.condition in source.conditions:
                key = new_ids[source, chain.condition], chain.size, chain.replicate
                versions.setdefault(key, []).append((source, chain))
    chain_ids: dict[tuple[MergeInput, int], int] = {}
    for id_, key in enumerate(sorted(versions), 1):
        source, chain = _furthest(versions[key])
        longest = max((each for _, each in versions[key]), key=lambda each: each.generations)
        merged = evolve(
            chain, id=id_, condition=key[0], generations=longest.generations, trials=longest.trials
        )
        insert_rows(db, {"chains": [merged.row]})
        for table in CHAIN_TABLES:
            rows = source.run.db.execute(f"SELECT * FROM {table} WHERE chain = ?", [chain.id])
            insert_rows(db, {table: [(id_, *row[1:]) for row in _without_keys(rows)]})
        chain_ids |= {(holder, each.id): id_ for holder, each in versions[key]}
    calls: list[tuple[Any, ...]] = []
    for source in inputs:
        copied = set(calls)  # a run and a copy of it hold the same calls, which were paid for once
        for _, condition, chain_id, *rest in _without_keys(source.run.db.execute("SELECT * FROM calls")):
            if condition in source.conditions:
                call = (new_ids[source, condition], chain_ids.get((source, chain_id)), *rest)
                if call not in copied:
                    calls.append(call)
    insert_rows(db, {"calls": [(id_, *call) for id_, call in enumerate(calls, 1)]})


def _without_keys(rows: sqlite3.Cursor) -> Iterator[list[Any]]:
    """Rows with an agent's own words blanked, in which an earlier release may have stored a key."""
    worded = [index for index, (name, *_) in enumerate(rows.description) if name in WORDED_COLUMNS]
    for row in map(list, rows):
        for index in worded:
            row[index] = row[index] and hide_keys_in_name(row[index])
        yield row


def _merged_conditions(
    inputs: Sequence[MergeInput],
) -> tuple[list[ConditionRecord], dict[tuple[MergeInput, int], int]]:
    """The new records, and the new id of each input's conditions. One that several runs hold is kept once."""
    firsts: dict[Any, tuple[MergeInput, ConditionRecord]] = {}
    new_ids: dict[tuple[MergeInput, int], int] = {}
    unused_ids = count(1)
    for source in inputs:
        for record in source.conditions.values():
            holder, first = firsts.setdefault(
                (record.base, frozenset(record.swept.items())), (source, record)
            )
            ours, theirs = _what_decides_answers(first), _what_decides_answers(record)
            if changed := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
                raise _namesakes(record.name, holder, source, f"they differ in {listed(changed)}")
            new_ids[source, record.id] = next(unused_ids) if first is record else new_ids[holder, first.id]
    records = [
        evolve(
            record,
            id=new_ids[source, record.id],
            learners=tuple(new_ids[source, id_] for id_ in record.learners),
            partners=tuple(new_ids[source, id_] for id_ in record.partners),
            member_of=None if record.member_of is None else new_ids[source, record.member_of],
        )
        for source, record in firsts.values()
    ]
    return records, new_ids


def _what_decides_answers(record: ConditionRecord) -> dict[str, Any]:
    identity = dict(record.identity)
    settings = identity.pop("settings", {})
    return comparable(settings | record.facts) | identity | asdict(record.design) | {"code": record.code}


def _furthest(versions: Sequence[tuple[MergeInput, ChainRecord]]) -> tuple[MergeInput, ChainRecord]:
    """Of the runs that hold one chain, the one with the most answers. The others must agree with it."""
    if len(versions) == 1:
        return versions[0]
    answers = [
        {
            (phase.generation, phase.phase, position): word
            for phase in source.run.phases(chain)
            for position, word in zip(phase.positions.tolist(), phase.words.tolist(), strict=True)
        }
        for source, chain in versions
    ]
    best = max(range(len(versions)), key=lambda index: len(answers[index]))
    for (source, chain), theirs in zip(versions, answers, strict=True):
        if any(answers[best].get(trial, word) != word for trial, word in theirs.items()):
            why = f"their answers differ at k = {chain.size}, replicate {chain.replicate}"
            raise _namesakes(source.conditions[chain.condition].name, versions[best][0], source, why)
    return versions[best]


def _namesakes(name: str, first: MergeInput, second: MergeInput, why: str) -> InputError:
    return InputError(
        f"{first.folder} and {second.folder} both have an agent {name!r}, and {why}. Leave one out, by first "
        "merging its run alone with --agent for the others. To compare the two, `report` both folders."
    )
