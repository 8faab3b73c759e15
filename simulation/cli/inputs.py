"""The files that `score` reads, or that its study file or its run names. No output may replace one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from domains import PUBLISHED, InputError, Picture
from domains.human.downloads import FILES
from simulation.store import StoredRun
from simulation.store.schema import FILE_NAME
from simulation.study.loading import load_domain, read_study_file
from simulation.study.plugins import module_of


def score_inputs(arguments: Iterable[str | None], config: Path | None) -> Iterator[Path]:
    """Every path that may be an input. `arguments` are those of the command that can name a table."""
    for path in map(Path, filter(None, arguments)):
        yield path
        # If it is a run's folder, the study that it keeps may be a co-author's only copy.
        yield from path.glob("*.toml")
        yield from path.glob("*.inputs/**/*")
        if (path / FILE_NAME).exists():
            yield from _originals_of_run(path)
    yield from (file.local for file in FILES)
    if config is None:
        return
    yield from _study_and_its_files(config)
    # A study file that cannot be loaded is reported by the command itself, if it needs that part.
    with suppress(InputError):
        domain = load_domain(config)
        if domain is not None and "image" in domain.shows:
            shown: Any = domain.appearance("image")
            yield from (Path(each.name) for each in shown if isinstance(each, Picture))


def _originals_of_run(folder: Path) -> Iterator[Path]:
    """The study files or scripts that made a run, and what they read. None of their code is run."""
    run = StoredRun.open(folder)
    origins = {folder / launch["file"] for launch in run.launches if launch.get("file")}
    origins |= {Path(f"{launch['study']}.toml") for launch in run.launches}  # iicll 0.1 stored only the name
    # These paths start from the study's folder. A run from Python knows only the names of its scoring tables.
    scoring = run.settings["scoring"]
    paths = [scoring["need"], *(f"{name}.csv" for name in scoring["references"] if name not in PUBLISHED)]
    for kept in folder.glob("*.toml"):
        with suppress(InputError):
            _, base = read_study_file(kept)
            copies = (folder / f"{kept.stem}.inputs").resolve().rglob("*")
            paths += [kept.name, *(os.path.relpath(copy, base) for copy in copies)]
    # The run may have been moved since, so the study may also be in the folder where the user is working.
    for place in (Path(), *(origin.parent for origin in origins)):
        yield from (place / path for path in paths)
    for study in (*origins, *folder.glob("*.toml")):
        yield from _study_and_its_files(study)


def _study_and_its_files(study: Path) -> Iterator[Path]:
    """The file and, if it can be read as a study file, each of its texts as a path and as a plug-in."""
    yield study
    with suppress(InputError):
        tables, folder = read_study_file(study)
        for text in _texts(tables):
            with suppress(RuntimeError):  # a text such as "~x" that is no path at all
                yield folder / Path(text).expanduser()
            yield folder / f"{module_of(text).replace('.', '/')}.py"


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
