"""The values that a plug-in reads from files as it is imported, such as its settings in a JSON file.

They can change while its source stays the same, so they count as part of its code.
"""

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import resolve_name
from types import ModuleType

from agents.keys import SECRET_NAME
from simulation.study.code_in_files import is_users_file, names_set_by, top_level, tree_of
from simulation.study.values import MAYBE_SECRET, digest_of_state

READS_A_FILE = re.compile(r"open|(safe_)?load\w*|read\w*|genfromtxt")

# A later run in this process may find a value changed by the first, so each is described only once.
_as_imported: dict[int, tuple[object, str]] = {}


def add_loaded_data(module: ModuleType, pieces: set[str]) -> None:
    """Add what those statements of `module` that are in `pieces` have read, with the modules they import."""
    statements = top_level(tree_of(getattr(module, "__file__", None)))
    _add_statements(module, [each for each in statements if ast.unparse(each[0]) in pieces], pieces, {module})


def _add_statements(
    module: ModuleType,
    statements: Sequence[tuple[ast.AST, Sequence[ast.expr]]],
    pieces: set[str],
    seen: set[ModuleType],
) -> None:
    tree = tree_of(module.__file__)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    # What the plug-in goes on to change is a cache or a log.
    changing = {name for function in functions for line in function.body for name in names_set_by(line)}
    for statement, heads in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for imported in set(_users_modules(statement, module.__package__)) - seen:
                seen.add(imported)
                _add_statements(imported, list(top_level(tree_of(imported.__file__))), pieces, seen)
        elif isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr) and _reads([statement, *heads]):
            for name in (names_set_by(statement) - changing) & vars(module).keys():
                if not (SECRET_NAME.search(name) or MAYBE_SECRET.search(name)):
                    pieces.add(f"{name} holds {_described(vars(module)[name])}")


def _reads(trees: Sequence[ast.AST]) -> bool:
    called = [node.func for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return any(READS_A_FILE.fullmatch(ast.unparse(each).rpartition(".")[2]) for each in called)


def _users_modules(statement: ast.Import | ast.ImportFrom, package: str | None) -> Iterator[ModuleType]:
    names = [alias.name for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        with suppress(ImportError):
            parent = resolve_name("." * statement.level + (statement.module or ""), package)
            names = [parent, *(f"{parent}.{name}" for name in names)]
    for name in names:
        if is_users_file(name, getattr(sys.modules.get(name), "__file__", None)):
            yield sys.modules[name]


def _described(value: object) -> str:
    if id(value) not in _as_imported:
        _as_imported[id(value)] = value, digest_of_state(value)
    return _as_imported[id(value)][1]
