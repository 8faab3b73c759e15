"""A consistent copy of a stored run, which can be taken while the run goes on."""

import json
import sqlite3
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from attrs import frozen

from agents import Usage
from agents.randomness import PAPER_PHASE_CODES
from domains import Geometry, Picture
from domains.stimuli import Integers
from simulation.experiment.procedure import has_collapsed
from simulation.store.records import ChainRecord, ConditionRecord
from simulation.store.schema import (
    APPLICATION_ID,
    FILE_NAME,
    FORMAT_VERSION,
    INDEX,
    TABLES,
    StoreError,
    from_npz,
)

START, TRAINING, COMPREHENSION, PRODUCTION = range(len(list(PAPER_PHASE_CODES)))


@frozen(eq=False)
class PhaseRecord:
    """The answered part of one phase: `positions`, `stimuli` and `words`, each (m,)."""

    generation: int
    phase: int
    positions: Integers
    stimuli: Integers
    words: Integers

    def system(self) -> Integers:
        """The word of each stimulus (n,), for a complete start or production phase."""
        system = np.empty_like(self.words)
        system[self.stimuli] = self.words
        return system


@frozen(eq=False)
class Progress:
    """How far a chain is: its last complete generation, its last two systems, and the answers since."""

    generation: int
    systems: list[Integers]
    partial: list[PhaseRecord]

    @property
    def answered(self) -> int:
        """Answers in the unfinished generation."""
        return sum(len(record.words) for record in self.partial if record.phase >= COMPREHENSION)


def _indices(blob: bytes) -> Integers:
    return np.frombuffer(blob, INDEX)


class StoredRun:
    """The store, copied into memory: a reader then holds up the writer only for that moment."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        weakref.finalize(self, db.close)
        self.settings: dict[str, Any] = {n: json.loads(j) for n, j in db.execute("SELECT * FROM settings")}
        self.launches = [json.loads(text) for (text,) in db.execute("SELECT json FROM launches")]
        self.conditions = {
            id_: ConditionRecord(**json.loads(text)) for id_, text in db.execute("SELECT * FROM conditions")
        }
        self.chains = [
            ChainRecord(id_, condition, replicate, tuple(json.loads(labels)), generations, stopped)
            for id_, condition, replicate, labels, generations, stopped in db.execute("SELECT * FROM chains")
        ]
        self.chains.sort(key=lambda chain: (chain.condition, chain.size, chain.replicate))

    @classmethod
    def open(cls, folder: Path, missing_ok: bool = False) -> Self:
        path = folder / FILE_NAME
        copy = sqlite3.connect(":memory:", check_same_thread=False)
        try:
            if path.exists():
                with closing(sqlite3.connect(path, timeout=60)) as db:
                    db.backup(copy)
            if not copy.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                copy.executescript(TABLES)
            if copy.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise StoreError(f"{path} is not an iicll run.")
            if (version := copy.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise StoreError(
                    f"{path} has format {version}, and this iicll reads up to {FORMAT_VERSION}. Upgrade it."
                )
            if (verdict := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(" ".join(verdict.split()))
            run = cls(copy)
        except (sqlite3.Error, json.JSONDecodeError) as error:
            raise StoreError(
                f"{path} is damaged or unreadable ({error}), and has been left as it is. Restore a copy, "
                "try the `.recover` command of sqlite3 on one, or choose another output folder."
            ) from error
        if not run.chains and not missing_ok:
            raise StoreError(f"{folder} holds no run: there is no {FILE_NAME} with a chain in it.")
        return run

    def snapshot(self, name: str) -> dict[str, Any]:
        return from_npz(self.db.execute("SELECT npz FROM snapshots WHERE name = ?", [name]).fetchone()[0])

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(**self.snapshot("geometry"))

    @property
    def displays(self) -> set[str]:
        """The digests of the stored presentations."""
        return {digest for (digest,) in self.db.execute("SELECT DISTINCT digest FROM displays")}

    def shown(self, condition: ConditionRecord) -> list[str | Picture]:
        """The stimuli as they stood in a language model's prompts."""
        query = "SELECT text, image, mime_type FROM displays WHERE digest = ? ORDER BY stimulus"
        rows = self.db.execute(query, [condition.identity["stimuli"]["shown"]])
        return [text if image is None else Picture(partial(bytes, image), mime) for text, image, mime in rows]

    def phases(self, chain: ChainRecord, since: int = 0) -> list[PhaseRecord]:
        """A chain's phases in order, from generation `since`. The last may be incomplete."""
        query = "SELECT generation, phase, stimuli, words FROM phases WHERE chain = ? AND generation >= ?"
        records = [
            PhaseRecord(generation, phase, np.arange(len(words) // 2), _indices(stimuli), _indices(words))
            for generation, phase, stimuli, words in self.db.execute(
                f"{query} ORDER BY 1, 2", [chain.id, since]
            )
        ]
        last = (records[-1].generation, records[-1].phase) if records else (since, -1)
        query = (
            "SELECT generation, phase, position, stimulus, word FROM answers "
            "WHERE chain = ? AND (generation, phase) > (?, ?) ORDER BY 1, 2, 3"
        )
        if loose := self.db.execute(query, [chain.id, *last]).fetchall():
            records.append(PhaseRecord(loose[0][0], loose[0][1], *np.array(loose).T[2:]))
        return records

    @cached_property
    def progress(self) -> dict[int, Progress]:
        """By chain id."""
        query = f"SELECT chain, max(generation) FROM phases WHERE phase = {PRODUCTION} GROUP BY chain"
        complete = dict(self.db.execute(query))
        progress = {}
        for chain in self.chains:
            done = complete.get(chain.id, 0)
            records = self.phases(chain, since=done - 1)
            systems = [r.system() for r in records if r.generation <= done and r.phase in (START, PRODUCTION)]
            progress[chain.id] = Progress(done, systems, [r for r in records if r.generation > done])
        return progress

    def ended_on_collapse(self, chain: ChainRecord) -> bool:
        stops = self.settings["procedure"]["stop_on_collapse"]
        return stops and has_collapsed(self.progress[chain.id].systems)

    def is_finished(self, chain: ChainRecord) -> bool:
        return self.progress[chain.id].generation >= chain.generations or self.ended_on_collapse(chain)

    def details(self, chain: ChainRecord) -> dict[tuple[int, int, int], tuple[str | None, str | None]]:
        """Each answer's log-probabilities (JSON) and served model, by generation, phase and position."""
        query = "SELECT generation, phase, position, log_probs, model_version FROM answers WHERE chain = ?"
        return {row[:3]: row[3:] for row in self.db.execute(query, [chain.id])}

    def spending(self) -> Iterator[tuple[ConditionRecord, dict[str, int], Usage]]:
        """Each paid condition, with its count of calls by outcome and its total usage."""
        outcomes: defaultdict[int, dict[str, int]] = defaultdict(dict)
        for id_, outcome, count in self.db.execute(
            "SELECT condition, outcome, count(*) FROM calls GROUP BY 1, 2"
        ):
            outcomes[id_][outcome] = count
        query = "SELECT condition, sum(input), sum(output), sum(thinking), sum(cached) FROM calls GROUP BY 1"
        for id_, *tokens in self.db.execute(query).fetchall():
            yield self.conditions[id_], outcomes[id_], Usage(*tokens)
