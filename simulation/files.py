"""Output files. Each is replaced whole or not at all, and never takes the place of a user's own file.

Write every output through `replacing` or `write_csv`. They list what they write, by its SHA-256, in the
output folder's `iicll-files.txt`, and replace only a file that is listed there and is unchanged.
"""

import csv
import hashlib
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from domains import InputError
from domains.errors import listed
from domains.sheets import all_digits, guard

if TYPE_CHECKING:
    import pandas as pd

RECORD_NAME = "iicll-files.txt"
RECORD_HEADING = "# The files that iicll wrote here. It replaces no other file, and none that was edited.\n"
SUBFOLDERS = ("figures", "images")
# A run checks for these before it starts, when it cannot yet know which of them its report will have.
FIGURE_FILES = re.compile(
    r"(plane|trajectories|curves|curves-largest-vocabulary|curves-more|success|models|sizes|checkpoints"
    r"|stimuli|systems|chains|people|rotations|rotation-examples)(-\d+)?\.(png|pdf)"
)
SQLITE_HEADER = b"SQLite format 3\0"

# How a file begins, for those that are in no record: the log, the lock, and the outputs of iicll 0.1.
_BEGINNINGS = {
    "events.jsonl": rb'\{"time": "[^"]+", "level": "',
    "run.lock": rb"\d+\n",
    "report.html": rb"(?s)<!doctype html>.*: iicll report</title>",
}
_FIRST_RELEASE_TABLES = {
    "generations.csv": b"agent,vocabulary_size,replicate,generation,words_used,complexity,accuracy,",
    "summary.csv": b"agent,generation,chains,share_collapsed,",
    "differences.csv": b"agent,other,generation,pairs",
    "rotations.csv": b"agent,vocabulary_size,replicate,generation,null,rotation,",
}
_BEGINNINGS_BESIDE_A_STORE = {
    "trials.csv": rb"agent,vocabulary_size,replicate,generation,phase,position,stimulus,label\n",
    "prompts.jsonl": rb'\{"agent": ".*?", "vocabulary_size": \d+, "replicate": \d+, "generation": ',
}
_FIRST_RELEASE_PARTIAL = re.compile(r"\.[0-9a-f]{8}\.(.+)")


def figure_signature(path: Path) -> str:
    """Written into each figure. It holds the file's name, so a copy that a user has renamed is theirs."""
    return f"iicll figure {path.name}"


def report_files(folder: Path) -> list[str]:
    """The names of the files in `folder` that a report might replace."""
    figures = folder / "figures"
    if figures.is_file():
        return ["report.html", "figures"]
    present = sorted(path.name for path in figures.glob("*") if FIGURE_FILES.fullmatch(path.name))
    return ["report.html", *(f"figures/{name}" for name in present)]


def was_written(path: Path, folder: Path) -> bool:
    """Whether the record of the output `folder` lists `path`, which may have been edited since."""
    return f"  {path.relative_to(folder).as_posix()}\n" in _read_record(folder)


def is_as_written(path: Path, folder: Path) -> bool:
    """Whether `path` is a file that iicll wrote into the output `folder`, and that nobody has changed."""
    with suppress(OSError):
        if not path.is_file():
            return False
        if not was_written(path, folder):
            return _has_our_form(path, folder)
        # The record is read again, since another process adds its line before it replaces the file.
        return _record_line(path, path, folder) in _read_record(folder)
    return False


def is_unlisted(path: Path) -> bool:
    """Whether this is a file in a run's folder of which the record says nothing."""
    return path.is_file() and (path.parent / "run.sqlite").exists() and not was_written(path, path.parent)


def adopt_table(path: Path, columns: Iterable[str], *, may_be_first_release: bool) -> None:
    """Add an unlisted table to the record if it has the `columns` that iicll would write there.

    iicll 0.1 kept no record, and wrote only some of today's columns.
    """
    ours = [guard(name) for name in columns]
    try:
        with path.open("rb") as file:
            header = file.readline(2**16)
        theirs = next(csv.reader(header.decode(errors="replace").splitlines()), [])
        beginning = _FIRST_RELEASE_TABLES.get(path.name) if may_be_first_release else None
        if theirs == ours or (beginning and header.startswith(beginning) and set(theirs) <= set(ours)):
            _add_to_record(_record_line(path, path, path.parent), path.parent)
    except OSError as error:
        raise InputError(f"Cannot write in {path.parent}: {error.strerror}.") from error


def check_outputs(folder: Path, names: Iterable[str]) -> None:
    """Refuse if any of these outputs would replace a user's file. Call it before work that is costly."""
    present = [name for name in names if os.path.exists(folder / name) and not _is_empty(folder / name)]
    if taken := [name for name in present if not is_as_written(folder / name, folder)]:
        raise InputError(
            f"{folder.resolve()} holds {listed(taken)}, which iicll did not write or which was edited, "
            "so it is left as it is. Move, rename or delete it, or choose another output folder."
        )


def check_named_outputs(outputs: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Refuse output files that the user named, if one is an input, a run's store, or named twice."""
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError(f"Two outputs would both be written to {outputs[-1]}. Give each its own name.")
    if not outputs:
        return
    existing = [path for path in inputs if os.path.exists(path)]
    for path in outputs:
        is_input = os.path.exists(path) and any(path.samefile(each) for each in existing)
        if is_input or _is_store(path):
            raise InputError(
                f"Writing to {path} would replace an input or a run's store. Choose another name."
            )


@contextmanager
def replacing(path: Path, folder: Path | None = None, *, named_by_user: bool = False) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds.

    Give the output `folder` if `path` is in one of its `SUBFOLDERS`. A file that is `named_by_user` is
    replaced whoever wrote it, and stays the user's: put it through `check_named_outputs` first.
    """
    folder = folder or path.parent
    name = path.relative_to(folder).as_posix()
    if not named_by_user:
        check_outputs(folder, [name])
    # The lock tells other processes that this file is still being written, and not left by a killed one.
    lock = path.with_name(f".iicll-{uuid.uuid4().hex[:8]}.lock")
    partial = lock.with_suffix(".partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.parent == folder:
            remove_abandoned_partials(folder)
        with FileLock(lock):
            yield partial
            if not named_by_user:
                _add_to_record(_record_line(partial, path, folder), folder)
            os.replace(partial, path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. An earlier file of that name is intact."
        ) from error
    finally:
        for temporary in (partial, lock):
            with suppress(OSError):
                temporary.unlink()


def write_csv(path: Path, parts: Iterable["pd.DataFrame"], *, named_by_user: bool = False) -> None:
    """Write tables one under another, with no cell that a spreadsheet would run as a formula."""
    with (
        all_digits(),
        replacing(path, named_by_user=named_by_user) as partial,
        partial.open("w", encoding="utf-8", newline="") as file,
    ):
        for number, table in enumerate(parts):
            safe = table.rename(columns=guard)
            for name in safe.select_dtypes(exclude=["number", "bool"]):
                texts = (value for value in safe[name].unique() if isinstance(value, str))
                if changes := {text: guard(text) for text in texts if guard(text) != text}:
                    safe[name] = safe[name].astype(object).replace(changes)
            safe.to_csv(file, index=False, header=number == 0, lineterminator="\n")


def remove_abandoned_partials(folder: Path) -> None:
    """Delete the half-written files that killed processes left in an output folder."""
    for place in (folder, *(folder / name for name in SUBFOLDERS)):
        for lock in place.glob(".iicll-*.lock"):
            # A lock that is still held raises Timeout, which is an OSError.
            with suppress(OSError), FileLock(lock, blocking=False):
                lock.with_suffix(".partial").unlink(missing_ok=True)
                lock.unlink()
    for path in folder.glob(".*"):
        match = _FIRST_RELEASE_PARTIAL.fullmatch(path.name)
        if match and match[1] in _BEGINNINGS | _BEGINNINGS_BESIDE_A_STORE | _FIRST_RELEASE_TABLES:
            with suppress(OSError):
                path.unlink()


def _is_empty(path: Path) -> bool:
    return path.is_file() and path.stat().st_size == 0


def _read_record(folder: Path) -> str:
    record = folder / RECORD_NAME
    return record.read_text(encoding="utf-8", errors="replace") if record.exists() else ""


def _record_line(content: Path, path: Path, folder: Path) -> str:
    """The line that says that iicll wrote the bytes of the file `content` to `path`."""
    with content.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return f"{digest}  {path.relative_to(folder).as_posix()}\n"


def _add_to_record(line: str, folder: Path) -> None:
    """Earlier lines stay, so a kill between this and the replacement leaves the earlier file still ours."""
    record = _read_record(folder)
    if line not in record:
        with (folder / RECORD_NAME).open("a", encoding="utf-8") as file:
            file.write(line if record else RECORD_HEADING + line)


def _has_our_form(path: Path, folder: Path) -> bool:
    if path.parent == folder / "figures":
        return figure_signature(path).encode() in path.read_bytes()
    beginnings = _BEGINNINGS
    if (folder / "run.sqlite").exists():
        beginnings = beginnings | _BEGINNINGS_BESIDE_A_STORE
    if path.name not in beginnings:
        return False
    with path.open("rb") as file:
        return bool(re.match(beginnings[path.name], file.read(2**16)))


def _is_store(path: Path) -> bool:
    """Whether this is a run's store or its journal, or a backup or a copy under any name."""
    if path.name.casefold().startswith("run.sqlite"):
        return True
    if not os.path.isfile(path):
        return False
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER
    return False
