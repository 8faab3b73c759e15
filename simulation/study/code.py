"""A digest of a plug-in's code, by which a run notices that the code has been edited.

It covers the class and all that it uses of the user's own code, but not installed libraries, comments,
docstrings or layout. The rest of a script does not count, so a study defined beside the class may grow.
"""

import ast
import dis
import inspect
import site
import symtable
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from agents import Learner
from domains.stimuli import digest_of
from simulation.study.values import is_built_in, to_json_value

OUR_PACKAGES = ("agents", "domains", "metrics", "simulation")
_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
# Data in a notebook counts as it was first seen: a new value is an edit, but a growing log is not.
_first_seen: dict[int, tuple[object, str]] = {}


def code_digest(cls: type) -> str:
    pieces: set[str] = set()
    for base in cls.__mro__:
        module = sys.modules.get(base.__module__)
        is_plug_in = issubclass(base, Learner) and not is_built_in(base)
        if is_plug_in or _is_users(base):
            pieces.add(_as_first_seen(base, _closure_values(base), "closure"))
            if not (module and _add_class_source(base, module, pieces)):
                _add_live(base, pieces, set())
    return digest_of(sorted(pieces))


def is_users_file(module_name: str, path: str | None) -> bool:
    """Whether a module is neither ours nor an installed library."""
    is_ours = module_name.partition(".")[0] in OUR_PACKAGES
    return bool(path) and not is_ours and str(path).endswith(".py") and not str(path).startswith(_LIBRARIES)


def _is_users(value: type | FunctionType) -> bool:
    name = value.__module__ or "__main__"
    if name == "__main__" or name not in sys.modules:
        return True
    return is_users_file(name, getattr(sys.modules[name], "__file__", None))


@lru_cache(maxsize=64)
def _parse(source: bytes) -> ast.Module:
    """A file's syntax tree, without its docstrings."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, *_DEFINITIONS)) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return tree


def _tree_of(path: str | None) -> ast.Module:
    with suppress(OSError, SyntaxError, ValueError):
        return _parse(Path(path or "").read_bytes())
    return ast.Module([], [])


def _add_class_source(cls: type, module: ModuleType, pieces: set[str]) -> bool:
    """Add a class's source, and the statements of its file that it depends on. Return whether it has any."""
    tree = _tree_of(getattr(module, "__file__", None))
    found = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef) and node.name == cls.__name__]
    lines = [function.__code__.co_firstlineno for function in _methods(cls)]
    holding_methods = [
        node for node in found if any(node.lineno <= n <= (node.end_lineno or 0) for n in lines)
    ]
    waiting: list[ast.stmt] = list(holding_methods or found)
    statements = list(_top_level(tree))
    while waiting:
        statement = waiting.pop()
        if (text := ast.unparse(statement)) not in pieces:
            _add_imported_files(statement, module.__package__, pieces)
            if not isinstance(statement, ast.Import | ast.ImportFrom):
                pieces.add(text)
                used = set(_global_names(symtable.symtable(text, "plug-in", "exec")))
                waiting += [other for other in statements if used & _names_set_by(other)]
    return bool(found)


def _top_level(node: ast.AST) -> Iterator[ast.stmt]:
    """The simple statements and definitions of a module, those within `if` or `try` included."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and (isinstance(child, _DEFINITIONS) or not hasattr(child, "body")):
            yield child
        elif isinstance(child, ast.For):
            yield ast.Assign([child.target], child.iter, lineno=0)
            yield from _top_level(child)
        else:
            yield from _top_level(child)


def _names_set_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    # The name at the root of each target: `x = 1`, `x["a"] = 1` and `x.a = 1` all set `x`.
    names = set()
    for node in ast.walk(statement):
        if isinstance(getattr(node, "ctx", None), ast.Store):
            while isinstance(node, ast.Attribute | ast.Subscript):
                node = node.value
            if isinstance(node, ast.Name):
                names.add(node.id)
    return names


def _global_names(table: symtable.SymbolTable) -> Iterator[str]:
    yield "*"  # what `from helpers import *` sets
    yield from (s.get_name() for s in table.get_symbols() if s.is_referenced() and s.is_global())
    for child in table.get_children():
        yield from _global_names(child)


def _add_imported_files(tree: ast.AST, package: str | None, pieces: set[str]) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                _add_file(alias.name, pieces)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                for name in (parent, *(f"{parent}.{alias.name}" for alias in node.names)):
                    _add_file(name, pieces)


def _add_file(module_name: str, pieces: set[str]) -> None:
    """Add the whole of another module of the user's, with those that it imports."""
    with suppress(ImportError, ValueError):
        # Finding `a.b` imports `a`, so a library must be ruled out by its first name.
        root = find_spec(module_name.partition(".")[0])
        if root is None or (root.origin and not is_users_file(root.name, root.origin)):
            return
        spec = find_spec(module_name)
        if spec and is_users_file(spec.name, spec.origin):
            tree = _tree_of(spec.origin)
            if (text := ast.unparse(tree)) not in pieces:
                pieces.add(text)
                _add_imported_files(tree, spec.parent, pieces)


def _methods(cls: type) -> list[FunctionType]:
    members = [getattr(member, "fget", member) for member in vars(cls).values()]
    unwrapped = [inspect.unwrap(getattr(member, "func", member)) for member in members]
    return [member for member in unwrapped if isinstance(member, FunctionType)]


def _closure_values(cls: type) -> dict[str, Any]:
    """The numbers and texts that a class takes from the function within which it was defined."""
    values = {}
    for method in _methods(cls):
        for name, cell in zip(method.__code__.co_freevars, method.__closure__ or (), strict=True):
            with suppress(ValueError):  # a variable that has no value yet
                if isinstance(cell.cell_contents, str | int | float):
                    values[name] = cell.cell_contents
    return values


def _as_first_seen(owner: object, data: Any, what: str) -> str:
    key = hash((id(owner), what))
    if key not in _first_seen:
        _first_seen[key] = owner, f"{what} = {to_json_value(data, read_files=False)}"
    return _first_seen[key][1]


def _add_live(value: Any, pieces: set[str], seen: set[int]) -> None:
    """Add a class or a function that has no file, as in a notebook, by what it was compiled to."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, type):
        data = {name: item for name, item in vars(value).items() if not name.startswith(("__", "_abc_"))}
        pieces.add(_as_first_seen(value, data, value.__name__))
        for method in _methods(value):
            _add_live(method, pieces, seen)
        return
    instructions = list(_instructions(value.__code__))
    defaults = _as_first_seen(value, [value.__defaults__, value.__kwdefaults__], "defaults")
    pieces.add(f"{value.__name__}: {instructions} {defaults}")
    assigned = {name for operation, name in instructions if operation == "STORE_GLOBAL"}
    for name in {name for operation, name in instructions if operation == "LOAD_GLOBAL"} - assigned:
        used = value.__globals__.get(name)
        used = inspect.unwrap(used) if callable(used) else used
        if isinstance(used, ModuleType):
            _add_file(used.__name__, pieces)
        elif not isinstance(used, type | FunctionType):
            pieces.add(_as_first_seen(used, used, name))
        elif _is_users(used):
            _add_live(used, pieces, seen)


def _instructions(code: CodeType) -> Iterator[tuple[str, str]]:
    for instruction in dis.get_instructions(code):
        argument = instruction.argval
        if isinstance(argument, CodeType):
            yield from _instructions(argument)
        elif isinstance(argument, frozenset):
            yield instruction.opname, str(sorted(map(repr, argument)))
        else:
            yield instruction.opname, repr(argument) if "CONST" in instruction.opname else str(argument)
