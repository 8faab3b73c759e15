"""Settings as JSON, in which form a run stores and compares them."""

import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from enum import Enum
from functools import cache, partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from domains.stimuli import digest_of

# Settings that are never stored, and those stored as a hash because their name leaves it in doubt.
SECRET = re.compile(r"(api.?key|secret|password|authorization|(access|auth|api|hf).?token)$", re.IGNORECASE)
MAYBE_SECRET = re.compile(r"(^|[_-])(key|token)$", re.IGNORECASE)


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith(("agents.", "domains."))


def to_json_value(value: Any, read_files: bool = True) -> Any:
    """Describe a setting as JSON. An opaque object counts by its type alone.

    A file or a folder counts by its contents or, without `read_files`, by its name.
    """
    convert = partial(to_json_value, read_files=read_files)
    if isinstance(value, np.ndarray | np.generic):
        return convert(value.tolist())
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Path):
        return _contents(value) if read_files else value.name
    if attrs.has(kind := type(value)) or is_dataclass(kind):
        names = attrs.fields_dict(kind) if attrs.has(kind) else value.__dataclass_fields__
        whose = {} if is_built_in(kind) else {"class": kind}
        return convert(whose | {name: getattr(value, name) for name in names})
    if isinstance(value, Mapping):
        return {
            str(name): digest_of([item]) if _may_be_secret(str(name), item) else convert(item)
            for name, item in value.items()
            if not SECRET.search(str(name))
        }
    if isinstance(value, set | frozenset):
        return sorted(map(convert, value), key=str)
    if isinstance(value, Sequence):
        return [convert(item) for item in value]
    if isinstance(value, partial):
        return convert([value.func, value.args, value.keywords])
    if hasattr(value, "to_dict"):
        return convert(value.to_dict())
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}:{named.__qualname__}"


def _may_be_secret(name: str, value: Any) -> bool:
    return isinstance(value, str) and MAYBE_SECRET.search(name) is not None


def _contents(path: Path) -> str | dict[str, str]:
    if path.is_file():
        return _file_digest(path)
    if not path.is_dir():
        return path.name
    files = []
    for file in sorted(path.rglob("*")):
        inner = file.relative_to(path)
        is_hidden = any(part.startswith(".") or part == "__pycache__" for part in inner.parts)
        if file.is_file() and not is_hidden:
            files.append((inner.as_posix(), _file_digest(file)))
    return {"folder": path.name, "contents": digest_of(files)}


def _file_digest(path: Path) -> str:
    status = path.stat()
    return _read_digest(path.resolve(), status.st_size, status.st_ctime_ns)


@cache
def _read_digest(path: Path, _size: int, _changed: int) -> str:
    """The other arguments key the cache, so that a sweep reads large weights once."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
