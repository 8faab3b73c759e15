"""A stored run as tables. Nothing here needs a model, a key, a plug-in or a user's file."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from attrs import evolve
from numpy.typing import NDArray

from domains import InputError
from domains.stimuli import Integers
from simulation.analysis import summaries, tables, transcripts
from simulation.analysis.overview import Overview, ShownAsOverview
from simulation.analysis.probabilities import probability_batches
from simulation.analysis.prompts_file import write_prompts
from simulation.analysis.scorer import Scorer
from simulation.analysis.status import StatusList, statuses
from simulation.analysis.tables import CHAIN_KEYS, KEYS, chain_key
from simulation.files import adopt_table, check_outputs, is_unlisted, write_csv
from simulation.store import ConditionRecord, StoredRun
from simulation.store.schema import FILE_NAME
from simulation.study.design import GAME_SETTINGS, SWEEPABLE
from simulation.study.objects import Scoring

TABLES = (
    *("generations", "summary", "summary_by_size", "differences", "differences_by_size"),
    *("slopes", "rotations"),
)


class Results(ShownAsOverview):
    """The run in `folder` as it stands now, under its own scoring but for what `scoring` changes.

    Each table is computed when it is first used.
    """

    def __init__(self, folder: str | Path, scoring: Scoring | None = None) -> None:
        self.folder = Path(folder)
        self.stored = StoredRun.open(self.folder)
        self._changes = scoring or Scoring()

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer.of_run(self.stored, self._changes)

    @cached_property
    def finished(self) -> bool:
        """Whether every chain that the last launch asked for has ended."""
        asked = self.stored.launches[-1]
        return all(
            self.stored.is_finished(chain)
            for chain in self.stored.chains
            if self.stored.conditions[chain.condition].name in asked["agents"]
            and chain.size in asked["vocabulary_sizes"]
            and chain.replicate < asked["replicates"]
        )

    @cached_property
    def status(self) -> StatusList:
        return statuses(self.stored)

    @property
    def overview(self) -> Overview:
        """The progress, and what else there is to look at. Nothing is scored for it."""
        progress = self.status.overview
        notes = [
            f"Results of the {'finished' if self.finished else 'unfinished'} run in {self.folder}.",
            f"Tables: {', '.join(f'.{name}' for name in ('final', *TABLES, 'trials'))}.",
        ]
        return evolve(progress, notes=[*notes, *progress.notes])

    @property
    def manifest(self) -> dict[str, Any]:
        """The procedure, the scoring, each condition's settings and facts, and each launch's versions."""
        used = dict.fromkeys(chain.condition for chain in self.stored.chains)
        records = self.stored.conditions
        members = {member.id: None for id_ in used for member in self.stored.members(records[id_])}
        conditions = [records[id_].as_json() for id_ in used | members]
        return self.stored.settings | {"conditions": conditions, "launches": self.stored.launches}

    @cached_property
    def _recorded(self) -> tuple[pd.DataFrame, Integers]:
        self.stored.refuse_pilot(self.folder)
        return tables.read_systems(self.stored)

    @cached_property
    def _carried_forward(self) -> pd.DataFrame:
        """`scores`, indexed by the rows of `_recorded`."""
        run = self.stored
        until = {
            chain_key(run, chain): chain.generations for chain in run.chains if run.ended_on_collapse(chain)
        }
        rows, systems = self._recorded
        table = tables.generations_table(rows, systems, self.scorer, self._scored_systems(rows, systems))
        return summaries.carry_forward(table, until).assign(**self._scoring_columns)

    def _scored_systems(self, rows: pd.DataFrame, drawn: Integers) -> Iterator[NDArray[Any]]:
        """What is scored for those rows, in batches: their `drawn` systems, or else their probabilities."""
        if self.scorer.systems == "probabilities" and len(rows):
            yield from probability_batches(self.stored, rows[KEYS].itertuples(index=False, name=None))
        else:
            yield drawn

    @property
    def _scoring_columns(self) -> dict[str, Any]:
        return self.scorer.columns | {"systems": self.scorer.systems}

    @cached_property
    def scores(self) -> pd.DataFrame:
        """`generations` without the tags, whose names are the user's and so could be taken for scores."""
        return self._carried_forward.reset_index(drop=True)

    @cached_property
    def generations(self) -> pd.DataFrame:
        """A row for each system. A chain that ended with one word repeats its last, marked `carried`."""
        return self._tagged(self.scores)

    @cached_property
    def systems(self) -> Integers:
        """(S, n): for each row of `generations`, each stimulus's answer as an index into the labels."""
        return self._recorded[1][self._carried_forward.index]

    @cached_property
    def final(self) -> pd.DataFrame:
        """The last system that each finished chain made. Its index is that of `generations` and `systems`."""
        finished = {
            chain_key(self.stored, chain) for chain in self.stored.chains if self.stored.is_finished(chain)
        }
        last = self.generations[~self.generations["carried"]].drop_duplicates(CHAIN_KEYS, keep="last")
        return last.loc[[key in finished for key in last[CHAIN_KEYS].itertuples(index=False, name=None)]]

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._tagged(summaries.summarize(self.scores).assign(**self._scoring_columns))

    @cached_property
    def summary_by_size(self) -> pd.DataFrame:
        return self._tagged(summaries.summarize(self.scores, by_size=True).assign(**self._scoring_columns))

    @cached_property
    def differences(self) -> pd.DataFrame:
        return summaries.differences(self.scores)

    @cached_property
    def differences_by_size(self) -> pd.DataFrame:
        return summaries.differences(self.scores, by_size=True)

    @cached_property
    def slopes(self) -> pd.DataFrame:
        return summaries.slopes(self.scores)

    @cached_property
    def rotations(self) -> pd.DataFrame:
        parts, first = [], 0
        for batch in self._scored_systems(self.final, self.systems[self.final.index]):
            parts.append(
                tables.rotations_table(self.final[KEYS][first : first + len(batch)], batch, self.scorer)
            )
            first += len(batch)
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def trials(self) -> pd.DataFrame:
        return pd.concat(transcripts.trial_tables(self.stored), ignore_index=True)

    def prompts(self, agent: str | None = None) -> Iterator[dict[str, Any]]:
        """Each trial of the language models, or of one, with its `messages` as sent."""
        return transcripts.prompts(self.stored, agent)

    def write_tables(self, folder: str | Path | None = None) -> None:
        """Write each of `TABLES` as a CSV file, by default into the run's folder."""
        target = Path(folder or self.folder)
        refuse_another_runs_folder(target, [self])
        adopt_tables(target)
        check_outputs(target, [f"{name}.csv" for name in TABLES])
        for name in TABLES:
            write_csv(target / f"{name}.csv", [getattr(self, name)])

    def export(self, prompts: bool = False, compress: bool = False) -> list[Path]:
        """Write `trials.csv` and, if asked, `prompts.jsonl`, and return their paths.

        With `compress`, the prompts go into `prompts.jsonl.gz` instead.
        """
        if compress and not prompts:
            raise InputError("Only the prompts are compressed, so --compress needs --prompts.")
        trials_path = self.folder / "trials.csv"
        prompts_path = self.folder / ("prompts.jsonl.gz" if compress else "prompts.jsonl")
        if prompts:
            check_outputs(self.folder, [prompts_path.name])
        write_csv(trials_path, transcripts.trial_tables(self.stored))
        if not prompts:
            return [trials_path]
        write_prompts(self.prompts(), prompts_path)
        return [trials_path, prompts_path]

    def _tagged(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add each agent's tags. One named like a score, such as a swept `beta`, gets `agent_` before it."""
        present = set(table["agent"])
        tags = _tags_by_agent([c for c in self.stored.conditions.values() if c.name in present])
        taken = {*self.scores.columns, "chains", "share_collapsed"}
        columns = {
            f"agent_{name}" if name in taken else name: table["agent"].map(
                {a: t.get(name) for a, t in tags.items()}
            )
            for name in dict.fromkeys(name for each in tags.values() for name in each)
        }
        return pd.concat([table, pd.DataFrame(columns, index=table.index)], axis=1)


def _tags_by_agent(conditions: Sequence[ConditionRecord]) -> dict[str, dict[str, Any]]:
    """A condition that ran before the chains swept a setting has its own value for that setting too."""
    tags = {each.name: dict(each.tags) for each in conditions}
    for key in SWEEPABLE:
        affected = [each for each in conditions if each.design.interactions or key not in GAME_SETTINGS]
        sweeping = [each for each in affected if key in each.swept]
        # Values other than the designs' belong to an agent's own setting of this name.
        if sweeping and all(each.swept[key] == getattr(each.design, key) for each in sweeping):
            for each in affected:
                tags[each.name].setdefault(key, getattr(each.design, key))
    return tags


def refuse_another_runs_folder(folder: Path, runs: Sequence[Results]) -> None:
    """A run's folder takes the tables and the report of that run alone."""
    is_own = [run.folder.resolve() for run in runs] == [folder.resolve()]
    if (folder / FILE_NAME).exists() and not is_own:
        raise InputError(
            f"{folder} holds a run, whose own tables and report this would replace. Choose another --output."
        )


def adopt_tables(folder: Path) -> None:
    """Let iicll replace a run's tables that came without their record, unless their columns were edited."""
    if names := [name for name in TABLES if is_unlisted(folder / f"{name}.csv")]:
        results = Results(folder)
        # 0.1 did not record `cluster`. The version that it gave was the installed one, and not its own.
        is_old = "cluster" not in results.stored.launches[0]
        for name in names:
            adopt_table(folder / f"{name}.csv", getattr(results, name).columns, may_be_first_release=is_old)
