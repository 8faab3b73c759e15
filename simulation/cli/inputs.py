"""The files that `score` reads or that its study file names, none of which an output may replace."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from domains import InputError, Picture
from domains.human.downloads import FILES
from simulation.study.loading import load_domain, read_study_file
from simulation.study.plugins import module_of


def score_inputs(arguments: Iterable[str | None], config: Path | None) -> Iterator[Path]:
    """Every path that may be an input. `arguments` are those of the command that can name a table."""
    for path in map(Path, filter(None, arguments)):
        yield path
        # If it is a run's folder, the study that it keeps may be a co-author's only copy.
        yield from path.glob("*.toml")
        yield from path.glob("*.inputs/**/*")
    yield from (file.local for file in FILES)
    if config is None:
        return
    yield config
    # A study file that cannot be loaded is reported by the command itself, if it needs that part.
    with suppress(InputError):
        tables, folder = read_study_file(config)
        for text in _texts(tables):
            with suppress(RuntimeError):  # a text such as "~x" that is no path at all
                yield folder / Path(text).expanduser()
            yield folder / f"{module_of(text).replace('.', '/')}.py"
        domain = load_domain(config)
        if domain is not None and "image" in domain.shows:
            shown: Any = domain.appearance("image")
            yield from (Path(each.name) for each in shown if isinstance(each, Picture))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
