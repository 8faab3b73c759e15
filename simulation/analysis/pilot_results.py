"""A stored pilot as a table."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from agents import Lesson, NearestNeighborAgent, Place
from agents.sampling import sample
from domains import Domain, Transform
from domains.stimuli import Integers
from simulation.analysis.results import Results
from simulation.analysis.verdicts import PilotDraw, PilotFigures
from simulation.experiment.pilot import HELD_OUT
from simulation.runtime.stopwatch import TIMING_NOTE
from simulation.store import ChainRecord, ConditionRecord, PhaseRecord
from simulation.store.reader import COMPREHENSION, START, TRAINING
from simulation.study.pilot import TWIN_SUFFIX

COLUMNS = [
    *("agent", "vocabulary_size", "recall", "held_out", "held_out_calibrated", "majority"),
    *("nearest_neighbor", "top_share", "repeats", "seconds_per_trial", "verdict"),
]
_NOTHING = PhaseRecord(1, 0, *np.empty((3, 0), np.intp))


class PilotResults:
    """The pilot in `folder`, which was run on `domain`. `run` has its status, trials and prompts."""

    def __init__(self, folder: Path, domain: Domain) -> None:
        self.folder, self.run = folder, Results(folder)
        self._stored, self._present = self.run.stored, cache(domain.stimuli)

    @property
    def finished(self) -> bool:
        return self.run.finished

    @cached_property
    def _chains(self) -> dict[tuple[int, int], list[ChainRecord]]:
        """By condition and vocabulary size. A calibrated twin only fills a column of its agent's row."""
        chains = defaultdict(list)
        for chain in self._stored.chains:
            if not self._stored.conditions[chain.condition].base.endswith(TWIN_SUFFIX):
                chains[chain.condition, chain.size].append(chain)
        return chains

    @cached_property
    def draws(self) -> dict[tuple[str, int], dict[int, PilotDraw]]:
        """By agent and vocabulary size, and then by replicate: those that have begun."""
        return {
            (self._stored.conditions[id_].name, size): {
                chain.replicate: draw for chain in chains if (draw := self._draw(chain))
            }
            for (id_, size), chains in self._chains.items()
        }

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of `pilot.csv`: one for each agent and vocabulary size."""
        return pd.DataFrame(list(self._rows()), columns=COLUMNS)

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        for (id_, size), chains in self._chains.items():
            record = self._stored.conditions[id_]
            figures = PilotFigures.of(list(self.draws[record.name, size].values()))
            timed = [row for row in record.notes.get(TIMING_NOTE, []) if row["vocabulary_size"] == size]
            seconds, trials = (sum(row[key] for row in timed) for key in ("seconds", "trials"))
            yield (
                *(record.name, size, figures.recall, figures.own.share, figures.calibrated.share),
                *(figures.majority, figures.nearest.share, figures.top_share, figures.repeats),
                seconds / trials if trials else np.nan,
                figures.verdict(bool(record.memory.window), all(map(self._stored.is_finished, chains))),
            )

    def _phases(self, chain: ChainRecord) -> defaultdict[int, PhaseRecord]:
        return defaultdict(lambda: _NOTHING, {record.phase: record for record in self._stored.phases(chain)})

    def _draw(self, chain: ChainRecord) -> PilotDraw | None:
        phases, record = self._phases(chain), self._stored.conditions[chain.condition]
        training, recall, held_out = phases[TRAINING], phases[COMPREHENSION], phases[HELD_OUT.code]
        if training is _NOTHING:
            return None
        transform = record.identity["transform"] and Transform(**record.identity["transform"])
        lesson = Lesson(
            Place(self._stored.settings["procedure"]["seed"], chain.size, chain.replicate, 1),
            self._present(record.identity["show"], transform),
            chain.labels,
            training.stimuli.astype(np.intp),
            training.words.astype(np.intp),
        )
        draw = PilotDraw(
            system=phases[START].system(),
            taught=lesson.taught,
            asked_back=recall.stimuli,
            recalled=recall.words,
            held_out=held_out.stimuli,
            answers=held_out.words,
        )
        if not len(held_out.words):
            return draw
        return evolve(
            draw,
            calibrated=self._calibrated(chain, lesson, held_out),
            nearest=_nearest_neighbors(record, lesson, held_out.stimuli),
        )

    def _calibrated(self, chain: ChainRecord, lesson: Lesson, held_out: PhaseRecord) -> Integers | None:
        """The answers (m,) that the agent gives with `calibrate`, if they are known."""
        record = self._stored.conditions[chain.condition]
        settings = record.identity["settings"]
        if settings.get("calibrate") is True:
            return held_out.words
        if twin := self._twin_of(chain):
            theirs = self._phases(twin)[HELD_OUT.code]
            return theirs.words if np.array_equal(theirs.positions, held_out.positions) else None
        scores = {
            (phase, position): np.array([details.log_probs.get(label, -np.inf) for label in chain.labels])
            for (_, phase, position), details in self._stored.details(chain).items()
            if details.log_probs
        }
        if (
            len(scores) < len(lesson.taught) + len(held_out.words)
            or not np.isfinite([*scores.values()]).all()
        ):
            return None
        bias = np.mean([each for (phase, _), each in scores.items() if phase == COMPREHENSION], axis=0)
        # A whole-label learner's own draw is made again. For any other, the likeliest label is taken.
        temperature, top_p = 0, 1
        if settings.keys() >= {"calibrate", "temperature", "top_p"}:
            temperature, top_p = settings["temperature"], settings["top_p"]
        words = []
        for position, stimulus in zip(held_out.positions.tolist(), held_out.stimuli.tolist(), strict=True):
            trial = lesson.trial(HELD_OUT.key, position, stimulus)
            choice = sample(trial, scores[HELD_OUT.code, position], temperature, top_p, bias)
            words.append(chain.labels.index(choice.label))
        return np.array(words)

    def _twin_of(self, chain: ChainRecord) -> ChainRecord | None:
        own = self._stored.conditions[chain.condition]
        wanted = (own.base + TWIN_SUFFIX, own.swept, chain.size, chain.replicate)
        for other in self._stored.chains:
            record = self._stored.conditions[other.condition]
            if (record.base, record.swept, other.size, other.replicate) == wanted:
                return other
        return None


def _nearest_neighbors(record: ConditionRecord, lesson: Lesson, stimuli: Integers) -> Integers | None:
    """The baseline's answers (m,), by the features unless the agent, or the domain, has only coordinates."""
    if lesson.stimuli.features.shape[1] and list(record.identity["stimuli"]) != ["coordinates"]:
        return NearestNeighborAgent().label_phase(lesson, HELD_OUT.key, stimuli)
    if lesson.stimuli.coordinates.shape[1]:
        return NearestNeighborAgent(space="coordinates").label_phase(lesson, HELD_OUT.key, stimuli)
    return None
