"""Build an object from a TOML table, checking keys and types against its constructor."""

import inspect
import os
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import attrs

from domains import NEEDS, PUBLISHED, InputError
from domains.errors import unknown
from simulation.study.misplaced import unknown_key

T = TypeVar("T")
_VARIADIC = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    Path: "a path",
}


class _Mismatch(Exception):
    """A value has another type. The argument says in words which was wanted."""


def parameters(cls: Any) -> dict[str, inspect.Parameter]:
    """A class's constructor parameters with resolved annotations, and its base's if it takes `**kwargs`."""
    if cls.__init__ is object.__init__:
        return {}
    try:
        hints = get_type_hints(cls.__init__)
    except NameError:  # a user's annotation that exists only for type checkers
        hints = {}
    found = list(inspect.signature(cls.__init__).parameters.values())[1:]
    if attrs.has(cls) and "__attrs_attrs__" in vars(cls):
        # The constructor has its converters' annotations, which say less than the fields' own.
        hints |= {field.alias: field.type for field in attrs.fields(cls) if hints.get(field.alias) is Any}
    own = {p.name: p.replace(annotation=hints.get(p.name, Any)) for p in found}
    if not any(p.kind is p.VAR_KEYWORD for p in found):
        return own
    # The subclass may itself supply what its base requires.
    inherited = [p for p in parameters(cls.__mro__[1]).values() if p.kind not in _VARIADIC]
    return {p.name: p.replace(default=None) for p in inherited} | own


def build(
    cls: Callable[..., T], table: Any, where: str, folder: Path, other_keys: Sequence[str] = (), **ready: Any
) -> T:
    """Call `cls` with the checked `table` and `ready`. Paths resolve in `folder`; errors name `where`."""
    arguments = checked_arguments(cls, table, where, folder, other_keys, **ready)
    with naming_table(where):
        return cls(**arguments)


@contextmanager
def naming_table(where: str) -> Iterator[None]:
    """Say which table of the file a constructor's complaint is about."""
    try:
        yield
    except ValueError as error:
        complaint = str(error.args[0]) if error.args else repr(error)
        raise InputError(f"[{where}] {complaint}" if where else complaint) from error


def checked_arguments(
    cls: Any, table: Any, where: str, folder: Path, other_keys: Sequence[str] = (), **ready: Any
) -> dict[str, Any]:
    """The arguments for `cls`: those in `ready`, and the `table`'s as its annotations describe them."""
    if not isinstance(table, Mapping):
        raise InputError(f"{where} must be a table of settings, not {table!r}.")
    every = parameters(cls)
    named = {n: p for n, p in every.items() if p.kind not in _VARIADIC}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in every.values())
    prefix = f"{where}." if where else ""
    arguments = dict(ready)
    for key, value in table.items():
        if key not in named and not takes_any:
            raise unknown_key(where, key, [*named, *other_keys])
        arguments[key] = convert(value, named[key].annotation if key in named else Any, prefix + key, folder)
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise InputError(f"{prefix}{name} is required.")
    return arguments


def convert(value: Any, kind: Any, where: str, folder: Path) -> Any:
    """Return `value` as the annotation `kind` describes it."""
    try:
        return _convert(value, kind, where, folder)
    except _Mismatch as wanted:
        raise InputError(f"{where} must be {wanted}, not {value!r}.") from None


def _convert(value: Any, kind: Any, where: str, folder: Path) -> Any:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin in (Union, types.UnionType):
        return _convert_union(value, [a for a in arguments if a is not type(None)], where, folder)
    if origin is Literal:
        if value not in arguments:
            raise unknown(where, value, map(str, arguments))
    elif origin in _NAMES:
        if type(value) not in {float: (int, float), Path: (str,)}.get(origin, (origin,)) or value != value:
            raise _Mismatch(_NAMES[origin])
        return folder / Path(value).expanduser() if origin is Path else origin(value)
    elif origin in (list, tuple, Sequence):
        fixed = origin is tuple and arguments and arguments[-1] is not ...
        if not isinstance(value, list) or (fixed and len(value) != len(arguments)):
            raise _Mismatch(f"a list of {len(arguments)}" if fixed else "a list in square brackets")
        kinds = arguments if fixed else [arguments[0] if arguments else Any] * len(value)
        items = [convert(v, k, f"each of {where}", folder) for v, k in zip(value, kinds, strict=True)]
        return items if origin is list else tuple(items)
    elif origin in (dict, Mapping):
        if not isinstance(value, dict):
            raise _Mismatch("a table")
        inner = arguments[1] if arguments else Any
        return {key: convert(item, inner, f"{where}.{key}", folder) for key, item in value.items()}
    elif attrs.has(origin):
        return build(origin, value, where, folder)
    return value


def _convert_union(value: Any, kinds: list[Any], where: str, folder: Path) -> Any:
    if isinstance(value, str) and {str, Path} <= set(kinds):
        # A name, such as "wcs" or a model's id, unless it is a file or folder beside the study file.
        path = folder / Path(value).expanduser()
        is_path = path.suffix.casefold() in (".csv", ".tsv", ".txt", ".xlsx") or os.path.exists(path)
        return path if value and is_path and value not in (*NEEDS, *PUBLISHED) else value
    wanted = []
    for kind in kinds:
        try:
            return _convert(value, kind, where, folder)
        except _Mismatch as mismatch:
            wanted.append(str(mismatch))
    raise _Mismatch(" or ".join(wanted))
