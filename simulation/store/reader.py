"""A consistent copy of a stored run, which can be taken while the run goes on."""

import json
import sqlite3
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

import numpy as np

from agents import Usage
from agents.randomness import PAPER_PHASE_CODES
from domains import Description, Geometry, Picture
from domains.stimuli import Floats
from simulation.experiment.procedure import ends_on_collapse
from simulation.store.opening import copy_into_memory
from simulation.store.records import (
    MOST_STORED_TOKENS,
    NOT_SENT,
    AnswerDetails,
    ChainRecord,
    ConditionRecord,
    GameRecord,
    PhaseRecord,
    Progress,
    name_without_keys,
    read_description,
)
from simulation.store.schema import (
    FILE_NAME,
    INDEX,
    StoreError,
    from_npz,
    unpack,
)
from simulation.study.objects import MAX_GENERATIONS

START, TRAINING, COMPREHENSION, PRODUCTION = PAPER_PHASE_CODES.values()


class StoredRun:
    """The store, copied into memory: a reader then holds up the writer only for that moment."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        weakref.finalize(self, db.close)
        self.settings: dict[str, Any] = {n: json.loads(j) for n, j in db.execute("SELECT * FROM settings")}
        self.conditions = {
            row[0]: ConditionRecord.from_row(row) for row in db.execute("SELECT * FROM conditions")
        }
        # These come after the conditions, whose settings make their keys known.
        self.launches = [json.loads(text) for (text,) in db.execute("SELECT json FROM launches")]
        for launch in self.launches:
            launch["agents"] = [name_without_keys(name) for name in launch["agents"]]
        self.chains = [ChainRecord.from_row(row) for row in db.execute("SELECT * FROM chains")]
        self.chains.sort(key=lambda chain: (chain.condition, chain.size, chain.replicate))

    @classmethod
    def open(cls, folder: Path, missing_ok: bool = False) -> Self:
        try:
            run = cls(copy_into_memory(folder))
        except (sqlite3.Error, json.JSONDecodeError) as error:
            raise StoreError(
                f"{folder / FILE_NAME} is damaged or unreadable ({error}), and has been left as it is. If it "
                "was copied during a run, copy it again with `merge RUN --output COPY`, which is safe then. "
                "docs/store.md says how to save what is left."
            ) from error
        if not run.chains and not missing_ok:
            raise StoreError(f"{folder} holds no run: there is no {FILE_NAME} with a chain in it.")
        return run

    @property
    def is_pilot(self) -> bool:
        return self.settings.get("procedure", {}).get("task") == "pilot"

    def refuse_pilot(self, folder: Path) -> None:
        """A pilot asks about only some of the stimuli, so it has no systems to score or to go on from."""
        if self.is_pilot:
            raise StoreError(
                f"{folder} holds a pilot, and not a study's run. Its table is pilot.csv. `status` and "
                "`export` can read it, and `pilot` goes on with it. The study needs a folder of its own."
            )

    def snapshot(self, name: str) -> dict[str, Any]:
        return from_npz(self.db.execute("SELECT npz FROM snapshots WHERE name = ?", [name]).fetchone()[0])

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(**self.snapshot("geometry"))

    @property
    def domain_description(self) -> Description:
        return read_description(self.settings["domain"])

    @cached_property
    def phase_names(self) -> dict[int, str]:
        """By code. The store lists its own phases, so it can be read without their code."""
        return {phase["code"]: name for name, phase in self.settings.get("phases", {}).items()}

    @cached_property
    def _phase_orders(self) -> dict[int, dict[int, int]]:
        """For each condition, the place of each phase's code within a generation."""
        codes = {name: code for code, name in self.phase_names.items()}
        return {
            id_: {codes[name]: place for place, name in enumerate(["start", *condition.design.phases])}
            for id_, condition in self.conditions.items()
        }

    @cached_property
    def _starts(self) -> dict[tuple[int, int], tuple[tuple[str, ...], bytes]]:
        """By vocabulary size and replicate, the labels and the generation 0 that all such chains share."""
        chains, starts = {chain.id: chain for chain in self.chains}, {}
        query = "SELECT chain, stimuli, words FROM phases WHERE phase = ?"
        for id_, stimuli, words in self.db.execute(query, [START]):
            chain, system = chains[id_], unpack(words)[unpack(stimuli).argsort()]
            starts[chain.size, chain.replicate] = tuple(chain.labels), system.tobytes()
        return starts

    def shares_starts_with(self, other: Self) -> bool:
        """Equal settings do not show this, since each run may go on from the ends of a different one."""
        return all(other._starts.get(key, start) == start for key, start in self._starts.items())

    @property
    def earlier_generations(self) -> int:
        """How many generations its chains had in the runs from which it goes on."""
        return self.settings["procedure"].get("earlier_generations", 0)

    def members(self, condition: ConditionRecord) -> list[ConditionRecord]:
        """The records whose agents answer in a condition's chains: its own, unless it is mixed."""
        ids = dict.fromkeys([*condition.learners, *condition.partners]) or [condition.id]
        return [self.conditions[id_] for id_ in ids]

    @property
    def displays(self) -> set[str]:
        """The digests of the stored presentations."""
        return {digest for (digest,) in self.db.execute("SELECT DISTINCT digest FROM displays")}

    def shown(self, condition: ConditionRecord) -> list[str | Picture]:
        """The stimuli as they stood in a language model's prompts."""
        query = "SELECT text, image, mime_type FROM displays WHERE digest = ? ORDER BY stimulus"
        rows = self.db.execute(query, [condition.identity["stimuli"]["shown"]])
        return [text if image is None else Picture(partial(bytes, image), mime) for text, image, mime in rows]

    def features(self, condition: ConditionRecord) -> Floats | None:
        """The numbers (n, f) that an agent was given, if they are stored. Format 1 did not store them."""
        with suppress(KeyError, TypeError):
            return self.snapshot(f"features {condition.identity['stimuli']['features']}")["features"]
        return None

    def phases(self, chain: ChainRecord, since: int = 0) -> list[PhaseRecord]:
        """A chain's phases in order, from generation `since`. Those of its last may be incomplete."""
        order = self._phase_orders[chain.condition]
        query = "SELECT generation, phase, stimuli, words FROM phases WHERE chain = ? AND generation >= ?"
        records = {}
        for generation, phase, stimuli, words in self.db.execute(query, [chain.id, since]):
            positions = np.arange(len(words) // INDEX.itemsize)
            records[generation, order[phase]] = PhaseRecord(
                generation, phase, positions, unpack(stimuli), unpack(words)
            )
        # A phase gets its row when it is complete. Until then, only its single answers are stored.
        query = """SELECT generation, phase, position, stimulus, word FROM answers
            WHERE chain = ? AND generation > ? ORDER BY 1, 2, 3"""
        loose = defaultdict(list)
        for generation, phase, *answer in self.db.execute(query, [chain.id, self._completed[chain.id]]):
            if (generation, order[phase]) not in records:
                loose[generation, phase].append(answer)
        for (generation, phase), answers in loose.items():
            records[generation, order[phase]] = PhaseRecord(generation, phase, *np.array(answers).T)
        return [records[key] for key in sorted(records)]

    @cached_property
    def _completed(self) -> dict[int, int]:
        """By chain id, the last generation whose last phase is complete."""
        query = "SELECT chain, phase, max(generation) FROM phases GROUP BY chain, phase"
        latest = {(chain, phase): generation for chain, phase, generation in self.db.execute(query)}
        last_phases = {id_: list(order)[-1] for id_, order in self._phase_orders.items()}
        return {chain.id: latest.get((chain.id, last_phases[chain.condition]), 0) for chain in self.chains}

    @cached_property
    def progress(self) -> dict[int, Progress]:
        """By chain id."""
        progress = {}
        for chain in self.chains:
            done = self._completed[chain.id]
            records = self.phases(chain, since=done - 1)
            systems = [r.system() for r in records if r.generation <= done and r.phase in (START, PRODUCTION)]
            progress[chain.id] = Progress(done, systems, [r for r in records if r.generation > done])
        return progress

    @cached_property
    def answered(self) -> Counter[int]:
        """By chain id, the number of stored answers."""
        asked = [phase["code"] for phase in self.settings.get("phases", {}).values() if phase["asks"]]
        query = f"""SELECT chain, generation, sum(length(words)) / {INDEX.itemsize} FROM phases
            WHERE phase IN ({",".join("?" * len(asked))}) GROUP BY 1, 2"""
        counts: Counter[int] = Counter()
        for chain, generation, count in self.db.execute(query, asked):
            if generation <= self._completed.get(chain, 0):
                counts[chain] += count
        for chain, progress in self.progress.items():
            counts[chain] += sum(len(record.words) for record in progress.partial if record.phase in asked)
        return counts

    def ended_on_collapse(self, chain: ChainRecord) -> bool:
        stops = self.settings["procedure"]["stop_on_collapse"]
        return stops and ends_on_collapse(self.progress[chain.id].systems)

    def is_finished(self, chain: ChainRecord) -> bool:
        return self.progress[chain.id].generation >= chain.generations or self.ended_on_collapse(chain)

    def games(self, chain: ChainRecord, first: int = 0, last: int = MAX_GENERATIONS) -> dict[int, GameRecord]:
        """A chain's reference games by generation, from `first` to `last`. Its latest may be incomplete."""
        design = self.conditions[chain.condition].design
        if not design.interactions:
            return {}
        query = """SELECT generation, targets, words, candidates, chosen FROM interactions
            WHERE chain = ? AND generation BETWEEN ? AND ? ORDER BY generation, first"""
        games = {}
        for generation, rows in groupby(self.db.execute(query, [chain.id, first, last]), itemgetter(0)):
            _, *columns = zip(*rows, strict=True)
            targets, words, candidates, chosen = (unpack(b"".join(column)) for column in columns)
            games[generation] = GameRecord(targets, words, candidates.reshape(-1, design.candidates), chosen)
        return games

    def need(self, condition: ConditionRecord) -> Floats | None:
        """The need (n,) by which a condition drew its stimuli, if it did."""
        digest = condition.identity.get("need")
        return self.snapshot(f"need {digest}")["need"] if digest else None

    def agent_name(self, record: ConditionRecord) -> str:
        """The name that a condition's agent, or a member of a mixed one, has in the study."""
        if record.member_of is None:
            return record.base
        return record.base.removeprefix(f"{self.conditions[record.member_of].base}/")

    def details(self, chain: ChainRecord, since: int = 0) -> dict[tuple[int, int, int], AnswerDetails]:
        """What came with each answer that was stored singly, by generation, phase code and position."""
        query = """SELECT generation, phase, position, log_probs, model_version, probabilities FROM answers
            WHERE chain = ? AND generation >= ?"""
        return {
            (generation, phase, position): AnswerDetails(
                log_probs and json.loads(log_probs), version, probabilities and json.loads(probabilities)
            )
            for generation, phase, position, log_probs, version, probabilities in self.db.execute(
                query, [chain.id, since]
            )
        }

    @property
    def last_call_number(self) -> int:
        return self.db.execute("SELECT coalesce(max(id), 0) FROM calls").fetchone()[0]

    def bill_for_answers(self, condition: int, with_other_calls: bool) -> Usage:
        """A condition's usage, less the calls that a stop cut off, which are stored at their worst case.

        The other calls are those that belong to no chain, such as the checks with which a launch begins.
        """
        query = (
            "SELECT total(input), total(output), total(thinking), total(cached) FROM calls "
            "WHERE condition = ? AND outcome NOT IN ('open', 'interrupted') AND (? OR chain IS NOT NULL)"
        )
        return Usage(*map(int, self.db.execute(query, [condition, with_other_calls]).fetchone()))

    def spending(self) -> Iterator[tuple[ConditionRecord, dict[str, int], Usage]]:
        """Each paid condition, with its count of calls by outcome and its total usage."""
        outcomes: defaultdict[int, dict[str, int]] = defaultdict(dict)
        query = "SELECT condition, outcome, count(*) FROM calls WHERE outcome != ? GROUP BY 1, 2"
        for id_, outcome, count in self.db.execute(query, [NOT_SENT]):
            outcomes[id_][outcome] = count
        # Format 1 stored whatever count a server gave. An impossible one counts as the largest of the others.
        sums = []
        for column in ("input", "output", "thinking", "cached"):
            sound = f"CASE WHEN {column} BETWEEN 0 AND {MOST_STORED_TOKENS} THEN {column} END"
            sums.append(f"coalesce(sum({sound}) + (count(*) - count({sound})) * max({sound}), 0)")
        query = f"SELECT condition, {', '.join(sums)} FROM calls GROUP BY 1"
        for id_, *tokens in self.db.execute(query).fetchall():
            yield self.conditions[id_], outcomes[id_], Usage(*tokens)
