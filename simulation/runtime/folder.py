"""A run's folder: one process at a time works in it, and by default it belongs to one study."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from domains import InputError
from simulation.store import StoredRun
from simulation.study.objects import Study


def lock(folder: Path) -> AbstractContextManager[Any]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / "run.lock", thread_local=False).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another process is running in {folder}. `status` can read it meanwhile.") from None
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Choose another output folder."
        ) from error


def refuse_namesake(study: Study, stored: StoredRun, folder: Path) -> None:
    """Refuse a default folder that holds the run of another study with the same name.

    A study that was moved still resumes, because no file is left in its old place.
    """
    earlier = [(folder / launch["file"]).resolve() for launch in stored.launches if launch.get("file")]
    others = [file for file in earlier if file.exists()]
    if study.origin and others and not any(study.origin == file for file in others):
        raise InputError(
            f"{folder} holds the run of {others[-1]}, which has the same name as {study.origin}. Give this "
            f"study a folder of its own with --output (in Python, `output`). To go on with that run instead, "
            f"name it: --output {folder}"
        )
