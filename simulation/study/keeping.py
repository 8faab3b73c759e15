"""A run's folder keeps its study file, with the tables and plug-ins that it names, for a co-author.

The copy of `chain.toml` has that name too. What it names is copied into `chain.inputs/`, and a first line
`inputs = ...` tells the loader to look there.
"""

import ast
import filecmp
import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import structlog

from agents import Agent
from agents.keys import hide_keys, remember_keys_in
from domains import InputError, TableDomain
from domains.sheets import read_text
from simulation.files import replacing, was_written
from simulation.study.code_in_files import OUR_PACKAGES
from simulation.study.loading import agent_class, read_study_file
from simulation.study.objects import Chains, Scoring, Study
from simulation.study.plugins import module_of
from simulation.study.settings import convert, parameters

log = structlog.get_logger()

MOST_BYTES = 200_000_000  # for one file or folder, so that a model's weights stay where they are
# A setting of such a name may lead to a file that holds a key.
_MAY_BE_SECRET = re.compile(r"(^|_)(keys?|token|secrets?|password|credentials?|auth|env)(_|$)", re.IGNORECASE)
# Keys are blanked in the copies of these. Tables and pictures are copied as they are.
_CODE_AND_SETTINGS = (".py", ".sh", ".json", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".env")
_INPUTS_LINE = re.compile(r"^inputs *=.*\n", re.MULTILINE)
_QUOTED = re.compile(r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'""")


def is_kept_study(file: Path) -> bool:
    """Whether this study file is the copy in a run's folder, edited since or not."""
    return was_written(file, file.parent)


def keep_study(study: Study, folder: Path) -> None:
    """Copy the study's file and inputs into a run's folder. A failure is a warning, and stops no run."""
    if study.file is None or study.file.parent == folder.resolve():
        return
    try:
        _keep(study, study.file, folder)
    except (InputError, OSError) as error:
        log.warning("the run's folder has no up-to-date copy of the study file", reason=str(error))


def _keep(study: Study, file: Path, folder: Path) -> None:
    tables, base = read_study_file(file)
    remember_keys_in(tables)
    text = read_text(file)
    if base != file.parent:
        text = _INPUTS_LINE.sub("", text, count=1)
    copied, left_out = [], []
    for path in dict.fromkeys(Path(os.path.normpath(each)) for each in _inputs(study, tables, base)):
        holds_the_run = folder.resolve().is_relative_to(path.resolve())
        if holds_the_run or sum(each.stat().st_size for each in _files_in(path)) > MOST_BYTES:
            left_out.append(path)
        elif path.exists():
            copied.append(path)
    if copied or left_out:
        # The copies stand to each other as the originals do, so paths such as "../people.csv" still hold.
        root = Path(os.path.commonpath([base, *(path.parent for path in copied)]))
        target = folder / f"{file.stem}.inputs"
        for path in copied:
            for each in _files_in(path):
                _copy(each, target / each.relative_to(root), folder)
        (target / base.relative_to(root)).mkdir(parents=True, exist_ok=True)
        inputs = _quoted(Path(target.name, base.relative_to(root)))
        head = [f"inputs = {inputs}  # The tables and plug-ins that this file names are looked for here.\n"]
        head += [f"# Not copied there: {_quoted(os.path.relpath(path, base))}\n" for path in left_out]
        text = "".join(head) + _QUOTED.sub(lambda match: _made_relative(match[0], copied, base), text)
    _write(hide_keys(text), folder / f"{file.stem}.toml")


def _inputs(study: Study, tables: Mapping[str, Any], base: Path) -> Iterator[Path]:
    """The files and folders that the study reads."""
    classes: list[tuple[type, Mapping[str, Any]]] = [
        (type(study.domain), tables.get("domain", {})),
        (Chains, tables.get("chains", {})),
        (Scoring, tables.get("scoring", {})),
    ]
    for table in tables["agents"].values():
        swept = [{key: value} for key, values in table.get("sweep", {}).items() for value in values]
        for settings in (table | change for change in swept or [{}]):
            classes.append((agent_class(settings["kind"], base), settings))
    for cls, settings in classes:
        if ":" in settings.get("kind", ""):
            yield from _module_files(module_of(settings["kind"]), base, set())
        free = cls.free_settings if issubclass(cls, Agent) else ()
        for name, parameter in parameters(cls).items():
            if name in settings and name not in free and not _MAY_BE_SECRET.search(name):
                yield from _paths_in(convert(settings[name], parameter.annotation, name, base))
    if isinstance(study.domain, TableDomain):
        yield from study.domain.image_files


def _paths_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(item)
    elif isinstance(path := getattr(value, "path", None), Path):  # a table with settings of its own
        yield path


def _module_files(name: str, base: Path, seen: set[Path]) -> Iterator[Path]:
    """The files under `base` that importing a module runs, with all that they import from there in turn."""
    parts = name.split(".")
    if parts[0] in OUR_PACKAGES:
        return
    for length in range(1, len(parts) + 1):
        stem = base.joinpath(*parts[:length])
        for file in (stem / "__init__.py", stem.parent / f"{stem.name}.py"):
            if file.is_file() and file not in seen:
                seen.add(file)
                yield file
                for imported in _imported_names(file, file.relative_to(base).parent.parts):
                    yield from _module_files(imported, base, seen)


def _imported_names(file: Path, package: tuple[str, ...]) -> Iterator[str]:
    with suppress(SyntaxError):  # in a module that is never really imported
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                start = package[: len(package) + 1 - node.level] if node.level else ()
                yield from (".".join(filter(None, [*start, node.module, alias.name])) for alias in node.names)


def _files_in(path: Path) -> list[Path]:
    """The file itself, or a folder's files without the hidden ones."""
    if path.is_file():
        return [path]
    return [
        file
        for file in path.rglob("*")
        if file.is_file()
        and not any(p.startswith((".", "__pycache__")) for p in file.relative_to(path).parts)
    ]


def _quoted(path: str | Path) -> str:
    return json.dumps(Path(path).as_posix(), ensure_ascii=False)


def _made_relative(literal: str, copied: list[Path], base: Path) -> str:
    """A TOML string that is the absolute path of a copied input becomes a path from `base`."""
    with suppress(tomllib.TOMLDecodeError):  # quotation marks in a comment
        path = Path(os.path.normpath(os.path.expanduser(tomllib.loads(f"text = {literal}")["text"])))
        if path.is_absolute() and path in copied:
            return _quoted(os.path.relpath(path, base))
    return literal


def _copy(source: Path, target: Path, folder: Path) -> None:
    if target.is_file() and filecmp.cmp(source, target, shallow=False):
        return
    with replacing(target, folder) as partial:
        shutil.copyfile(source, partial)
        if source.suffix.lower() in _CODE_AND_SETTINGS:
            text = partial.read_bytes().decode(errors="surrogateescape")
            partial.write_bytes(hide_keys(text).encode(errors="surrogateescape"))


def _write(text: str, target: Path) -> None:
    with replacing(target) as partial:
        partial.write_bytes(text.encode())


def copy_kept_studies(source: Path, folder: Path) -> None:
    """Copy the study files that one run keeps into another run's folder. A name in use gets a number."""
    for file in filter(is_kept_study, sorted(source.glob("*.toml"))):
        stem, number = file.stem, 1
        while (folder / f"{stem}.toml").exists() or (folder / f"{stem}.inputs").exists():
            number += 1
            stem = f"{file.stem}-{number}"
        inputs = source / f"{file.stem}.inputs"
        for each in _files_in(inputs):
            _copy(each, folder / f"{stem}.inputs" / each.relative_to(inputs), folder)
        for each in (inputs, *inputs.rglob("*")):
            if each.is_dir() and each.name != "__pycache__":
                (folder / f"{stem}.inputs" / each.relative_to(inputs)).mkdir(parents=True, exist_ok=True)
        text = read_text(file).replace(f'inputs = "{inputs.name}', f'inputs = "{stem}.inputs', 1)
        _write(hide_keys(text), folder / f"{stem}.toml")
