"""What a launch stores before its first trial, so that the run can be read with nothing else at hand."""

import os
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Protocol

from attrs import asdict

from domains import InputError, NamingTable, Picture
from simulation.experiment.phase import Phase
from simulation.experiment.phases import PHASES, START, phases_of
from simulation.experiment.procedure import Procedure
from simulation.runtime.agenda import Assignment, Member
from simulation.store import StoredRun, Writer
from simulation.store.records import description_as_json
from simulation.store.schema import to_json, to_npz
from simulation.study.objects import Study
from simulation.version import __version__

PACKAGES = ("numpy", "scipy", "torch", "transformers", "google-genai", "ray")


class ScoringRecord(Protocol):
    """What a run stores of its scoring."""

    @property
    def settings(self) -> Mapping[str, Any]: ...

    def snapshots(self) -> Iterable[tuple[str, bytes]]: ...


def register(
    writer: Writer,
    stored: StoredRun,
    study: Study,
    procedure: Procedure,
    agenda: Sequence[Assignment],
    scoring: ScoringRecord,
    folder: Path,
) -> None:
    """Put the settings, this launch, and its conditions and chains."""
    phases = [START, *(phase for each in agenda for phase in phases_of(each.own.condition.design))]
    _refuse_shared_codes([*phases, *PHASES.values()], stored)
    settings = {
        "procedure": procedure.identity,
        "scoring": scoring.settings,
        "domain": description_as_json(study.domain.describe()),
        "phases": stored.settings.get("phases", {})
        | {phase.name: {"code": phase.code, "asks": phase.asks} for phase in phases},
    }
    for name, value in settings.items():
        writer.put("settings", (name, to_json(value)))
    for snapshot in scoring.snapshots():
        writer.put("snapshots", snapshot)
    launch = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "study": study.name,
        "file": origin_as_stored(study, folder),
        "agents": [assignment.name for assignment in agenda],
        "vocabulary_sizes": procedure.vocabulary_sizes,
        "replicates": procedure.replicates,
        "generations": procedure.generations,
        "budget": asdict(study.budget),
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": _versions(),
        "cluster": any(m.agent is not m.condition.agent for each in agenda for m in each.members),
        "start": _start_of(study),
    }
    writer.put("launches", (len(stored.launches) + 1, to_json(launch)))
    members = dict.fromkeys(member for each in agenda for member in (each.own, *each.members))
    for table, row in _presentations(members, stored):
        writer.put(table, row)
    for member in members:
        writer.put("conditions", member.record.row)
    for assignment in agenda:
        for chain in assignment.chains:
            writer.put("chains", chain.row)


def _refuse_shared_codes(phases: Iterable[Phase], stored: StoredRun) -> None:
    """Two phases with one code would share their draws, and write over each other's answers."""
    names = dict(stored.phase_names)
    for phase in phases:
        if names.setdefault(phase.code, phase.name) != phase.name:
            raise InputError(
                f"The phases {names[phase.code]!r} and {phase.name!r} both have the code {phase.code}."
            )


def _start_of(study: Study) -> dict[str, str] | None:
    """The names of the given start, for the methods paragraph. Its content is checked elsewhere."""
    if not study.chains or not study.chains.start:
        return None
    source = study.chains.start
    if isinstance(source, NamingTable):
        source = source.name or (source.path if isinstance(source.path, str | Path) else "a table")
    return {"source": Path(source).name, "system": study.chains.start_system or ""}


def origin_as_stored(study: Study, folder: Path) -> str | None:
    """The file that defines a study, relative to the run's folder, so that the two can move together."""
    with suppress(ValueError):  # there is no relative path between two drives
        if study.origin:
            return Path(os.path.relpath(study.origin, folder.resolve())).as_posix()
    return None


def _presentations(members: Iterable[Member], stored: StoredRun) -> Iterator[tuple[str, Sequence[Any]]]:
    """The rows that hold the stimuli as agents read or measure them, and the need that draws them."""
    displays, features, needs = {}, {}, {}
    for member in members:
        stimuli, seen = member.condition.stimuli, member.record.identity["stimuli"]
        if member.record.wording:
            displays[stimuli.digest("shown")] = stimuli.shown
        if member.condition.need is not None:
            needs[member.record.identity["need"]] = member.condition.need
        if "features" in seen:
            features[seen["features"]] = stimuli.features
    for digest in displays.keys() - stored.displays:
        for index, shown in enumerate(displays[digest]):
            if isinstance(shown, Picture):
                yield "displays", (digest, index, None, shown.data, shown.mime_type)
            else:
                yield "displays", (digest, index, shown, None, None)
    for digest, values in features.items():
        yield "snapshots", (f"features {digest}", to_npz({"features": values}))
    for digest, need in needs.items():
        yield "snapshots", (f"need {digest}", to_npz({"need": need}))


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "iicll": __version__}
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
