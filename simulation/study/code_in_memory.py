"""Describing a class or a function by what it was compiled to, for code that no file holds, as in a notebook.

Each `add_` function adds `pieces` of text, of which `code.py` makes a digest.
"""

import dis
import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from simulation.study.code_in_files import add_file, is_users
from simulation.study.values import to_json_value

# What running code may alter is described once, when it is first seen. So a new value counts as an edit,
# and a growing log does not. Each entry keeps its object alive, so that its id stays its own.
_first_seen: dict[tuple[int, str], tuple[object, str]] = {}
_logs: dict[int, object] = {}


def functions_of(definition: type | FunctionType) -> list[FunctionType]:
    """A class's own methods or a function itself, without wrappers and without generated ones."""
    members = list(vars(definition).values()) if isinstance(definition, type) else [definition]
    members = [getattr(member, "fget", member) for member in members]
    members = [inspect.unwrap(getattr(member, "func", member)) for member in members]
    return [member for member in members if isinstance(member, FunctionType) and not _is_generated(member)]


def _is_generated(function: FunctionType) -> bool:
    code = function.__code__
    is_of_attrs = code.co_filename.startswith("<attrs") or function.__globals__.get("__package__") == "attr"
    is_of_dataclasses = "__create_fn__" in code.co_qualname or function.__module__ == "dataclasses"
    return is_of_attrs or is_of_dataclasses


def match_their_files(functions: Sequence[FunctionType]) -> bool:
    """Whether functions and their helpers are as their files have them.

    They are not if they came from `exec`, or if a file has been edited since it was imported.
    """
    waiting, seen = list(functions), set(functions)
    while waiting:
        function = waiting.pop()
        instructions = list(_instructions(function.__code__))
        if tuple(instructions) not in _functions_in(_read(function.__code__.co_filename)):
            return False
        used = [function.__globals__.get(name) for name in _names(instructions, "LOAD_GLOBAL")]
        own = [each for each in used if isinstance(each, type | FunctionType) and is_users(each)]
        helpers = {helper for each in own for helper in functions_of(each)} - seen
        waiting += helpers
        seen |= helpers
    return True


def _read(path: str) -> bytes:
    with suppress(OSError):
        return Path(path).read_bytes()
    return b""


def add_compiled(definition: type | FunctionType, pieces: set[str], seen: set[int]) -> None:
    """Add a class or a function, with the global names that it reads."""
    if id(definition) in seen:
        return
    seen.add(id(definition))
    if isinstance(definition, type):
        _add_class(definition, pieces, seen)
        return
    instructions = list(_instructions(definition.__code__))
    pieces.add(f"{definition.__name__}: {instructions}")
    for name, default in (
        *enumerate(definition.__defaults__ or ()),
        *(definition.__kwdefaults__ or {}).items(),
    ):
        _add_value(f"{definition.__name__}.{name}", default, pieces, seen)
    add_closure(definition, pieces, seen)
    for name in _names(instructions, "LOAD_GLOBAL") - _names(instructions, "STORE_GLOBAL"):
        _add_value(name, definition.__globals__.get(name), pieces, seen)


def add_closure(function: FunctionType, pieces: set[str], seen: set[int]) -> None:
    """Add the numbers, texts and functions that a function takes from another, within which it was made."""
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that has no value yet
            value = cell.cell_contents
            if isinstance(value, FunctionType):
                _add_value(name, value, pieces, seen)
            else:
                plain = value if isinstance(value, str | int | float) else None
                pieces.add(_as_first_seen(cell, name, plain))


def _add_class(cls: type, pieces: set[str], seen: set[int]) -> None:
    methods = functions_of(cls)
    counters = {name for each in methods for name in _names(list(_instructions(each.__code__)), "STORE_ATTR")}
    for name, value in vars(cls).items():
        if name in counters:
            pieces.add(_as_first_seen(cls, name, value))
        elif not name.startswith(("__", "_abc_")):
            _add_value(f"{cls.__name__}.{name}", value, pieces, seen)
    for method in methods:
        add_compiled(method, pieces, seen)
    for base in filter(is_users, cls.__bases__):
        add_compiled(base, pieces, seen)


def _add_value(name: str, value: Any, pieces: set[str], seen: set[int]) -> None:
    if isinstance(value, ModuleType):
        pieces.add(f"{name} = {value.__name__}")
        add_file(value.__name__, pieces)
        return
    is_container = isinstance(value, dict | list | set)
    # A list or a table that starts empty is a log or a cache. One that does not is taken for settings.
    if is_container and (not value or id(value) in _logs):
        _logs[id(value)] = value
        return
    if is_container or isinstance(value, str | int | float | None):
        pieces.add(_described(name, value))
    else:
        is_own_object = is_users(type(value))
        pieces.add(_as_first_seen(value, name, getattr(value, "__dict__", value) if is_own_object else value))
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    for item in (value, *items):
        item = inspect.unwrap(item) if callable(item) else item
        definition = item if isinstance(item, type | FunctionType) else type(item)
        if is_users(definition):
            add_compiled(definition, pieces, seen)


def _described(name: str, value: Any) -> str:
    return str(to_json_value({name: value}, read_files=False))


def _as_first_seen(owner: object, name: str, value: Any) -> str:
    if (id(owner), name) not in _first_seen:
        _first_seen[id(owner), name] = owner, _described(name, value)
    return _first_seen[id(owner), name][1]


def _names(instructions: list[tuple[str, str]], operation: str) -> set[str]:
    return {name for each, name in instructions if each == operation}


def _instructions(code: CodeType) -> Iterator[tuple[str, str]]:
    for instruction in dis.get_instructions(code):
        argument = instruction.argval
        if isinstance(argument, CodeType):
            yield from _instructions(argument)
        elif isinstance(argument, frozenset):
            yield instruction.opname, str(sorted(map(repr, argument)))
        else:
            yield instruction.opname, repr(argument) if "CONST" in instruction.opname else str(argument)


@lru_cache(maxsize=64)
def _functions_in(source: bytes) -> set[tuple[tuple[str, str], ...]]:
    """The instructions of each function that a file defines."""
    try:
        waiting, found = [compile(source, "plug-in", "exec", dont_inherit=True)], set()
    except (SyntaxError, ValueError):
        return set()
    while waiting:
        inner = [constant for constant in waiting.pop().co_consts if isinstance(constant, CodeType)]
        found |= {tuple(_instructions(code)) for code in inner}
        waiting += inner
    return found
