"""Settings as JSON, in which form a run stores and compares them."""

import hashlib
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from enum import Enum
from functools import cache, partial
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs
import numpy as np

from agents.keys import SECRET_NAME
from domains.stimuli import digest_of
from simulation.study.code_in_files import is_users

# A setting with a secret's name is never stored. One with this kind of name is stored as a hash.
MAYBE_SECRET = re.compile(r"(^|[ _-])(key|token)$", re.IGNORECASE)
# An object may refer to half the program, and to itself.
OBJECT_DEPTH = 4
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".gguf", ".pt", ".pth", ".ckpt", ".onnx", ".h5", ".keras", ".npz")


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith(("agents.", "domains."))


def to_json_value(value: Any, read_files: bool = True) -> Any:
    """Describe a setting as JSON.

    A file, a folder or an object of some other class counts by its contents. Without `read_files`, the
    first two count by their names, and the object by its type.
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
            if not SECRET_NAME.search(str(name))
        }
    if isinstance(value, set | frozenset):
        return sorted(map(convert, value), key=str)
    if isinstance(value, Sequence):
        return [convert(item) for item in value]
    if isinstance(value, partial):
        return convert([value.func, value.args, value.keywords])
    if hasattr(value, "to_dict"):
        return convert(value.to_dict())
    if hasattr(value, "__qualname__"):
        return f"{getattr(value, '__module__', None)}:{value.__qualname__}"
    if read_files:
        return {"object": convert(type(value)), "contents": digest_of_state(value)}
    return convert(type(value))


def digest_of_state(value: Any) -> str:
    return digest_of([_state_of(value, OBJECT_DEPTH)])


def _state_of(value: Any, depth: int) -> Any:
    """What any object holds: its weights or its attributes, down to `depth` objects within it."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.shape, hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
    if isinstance(value, np.number):  # NumPy's own text for it depends on the print options
        return str(value.item())
    if (
        value is None
        or isinstance(value, str | bytes | Number | Enum | Path)
        or hasattr(value, "__qualname__")
    ):
        return str(value if isinstance(value, Number | bytes) else to_json_value(value, read_files=False))
    if isinstance(value, ModuleType):
        return value.__name__
    if not depth:
        return None
    if isinstance(value, Mapping):
        named = ((str(name), item) for name, item in value.items() if not SECRET_NAME.search(str(name)))
        return sorted((name, str(_state_of(item, depth - 1))) for name, item in named)
    if isinstance(value, list | tuple):
        return [_state_of(item, depth - 1) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(str(_state_of(item, depth - 1)) for item in value)
    if hasattr(value, "requires_grad"):  # a tensor
        return _state_of(value.detach().cpu().float().numpy(), depth)
    if hasattr(value, "to_csv"):  # a pandas table, whose repr leaves out rows
        return str(value.to_dict())
    if hasattr(value, "state_dict"):
        return _state_of(value.state_dict(), depth)
    names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
    if not is_users(type(value)):  # a library keeps its connections and caches under private names
        names = [name for name in names if not name.startswith("_")]
    if names:
        return _state_of({name: getattr(value, name, None) for name in names}, depth)
    return None if "0x" in repr(value) else repr(value)  # an address differs in each process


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


def weights_at(setting: Any) -> str | None:
    """A digest of the weights that a text names as their file or folder, if it does.

    A text may be a folder's name by chance, so only the files of weights count, and none in inner folders.
    """
    if not isinstance(setting, str) or not os.path.exists(path := os.path.expanduser(setting)):
        return None
    files = sorted(Path(path).glob("*")) if os.path.isdir(path) else [Path(path)]
    weights = [_file_digest(file) for file in files if file.suffix in WEIGHT_SUFFIXES and file.is_file()]
    return digest_of(weights) if weights else None


def _file_digest(path: Path) -> str:
    status = path.stat()
    return _read_digest(path.resolve(), status.st_size, status.st_ctime_ns)


@cache
def _read_digest(path: Path, _size: int, _changed: int) -> str:
    """The other arguments key the cache, so that a sweep reads large weights once."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
