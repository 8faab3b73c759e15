"""Every trial of a stored run, and every prompt, rebuilt from the store alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agents import Message, Trial, Wording
from agents.prompts import without_roles
from agents.randomness import code_of
from simulation.analysis.interactions import GAME_COLUMNS, GameColumns
from simulation.analysis.tables import KEYS, chain_key
from simulation.experiment.game import LISTENING, SPEAKING
from simulation.store import StoredRun
from simulation.store.records import AnswerDetails
from simulation.store.replay import Replay

COLUMNS = [*KEYS, "phase", "position", "stimulus", "label"]
ROWS_AT_A_TIME = 500_000


def trial_tables(run: StoredRun) -> Iterator[pd.DataFrame]:
    """The rows of `trials.csv`, in parts of bounded size."""
    ids, phases = np.array(run.geometry.ids, dtype=object), run.phase_names
    has_game = any(condition.design.interactions for condition in run.conditions.values())
    heads: list[tuple[Any, ...]] = []
    bodies: list[tuple[Any, ...]] = []
    games: list[NDArray[Any]] = []
    rows = 0
    for chain in run.chains:
        labels, game = np.array(chain.words, dtype=object), GameColumns(run, chain) if has_game else None
        for record in run.phases(chain):
            heads.append((*chain_key(run, chain), record.generation, phases[record.phase]))
            bodies.append((record.positions, ids[record.stimuli], labels[record.words]))
            if game:
                games.append(game.of(record.generation, record.phase, record.positions))
            rows += len(record.words)
        if rows >= ROWS_AT_A_TIME or chain is run.chains[-1]:
            table = pd.DataFrame(heads, columns=COLUMNS[:5])
            table = table.loc[table.index.repeat([len(body[0]) for body in bodies])].reset_index(drop=True)
            columns: Any = map(np.concatenate, zip(*bodies, strict=True)) if bodies else ([], [], [])
            table = table.assign(**dict(zip(COLUMNS[5:], columns, strict=True)))
            yield table.join(_game_table(games)) if has_game else table
            heads, bodies, games, rows = [], [], [], 0


def _game_table(parts: list[NDArray[Any]]) -> pd.DataFrame:
    table = pd.DataFrame(np.concatenate(parts) if parts else None, columns=GAME_COLUMNS)
    return table.astype({"interaction": "Int64", "success": "boolean"})


def messages_as_sent(wording: Wording, trial: Trial, chat: bool) -> list[Message]:
    messages = wording.messages(trial)
    return messages if chat else [without_roles(messages)]


def prompts(run: StoredRun, agent: str | None = None) -> Iterator[dict[str, Any]]:
    """A language model's trials: the columns of `trials.csv`, `messages`, and what else was recorded."""
    replay = Replay(run)
    for chain in run.chains:
        condition = run.conditions[chain.condition]
        if agent not in (None, condition.name) or not any(each.wording for each in run.members(condition)):
            continue
        details, game = run.details(chain), GameColumns(run, chain)
        for member, trial, stimulus, label in replay.trials(chain):
            if member.wording is None:
                continue
            generation = trial.place.generation
            cells = (*chain_key(run, chain), generation, str(trial.phase), trial.position, stimulus, label)
            row: dict[str, Any] = dict(zip(COLUMNS, cells, strict=True))
            if trial.phase in (SPEAKING.name, LISTENING.name):
                [cells] = game.of(generation, code_of(trial.phase), np.array([trial.position]))
                row |= dict(zip(GAME_COLUMNS, cells, strict=True))
            if member is not condition:
                row["answered_by"] = run.agent_name(member)
            row["messages"] = messages_as_sent(member.wording, trial, member.has_roles)
            answer = details.get((generation, code_of(trial.phase), trial.position), AnswerDetails())
            extras = {"log_probs": answer.log_probs, "model_version": answer.model_version}
            yield row | {name: value for name, value in extras.items() if value}
