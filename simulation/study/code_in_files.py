"""Reading from a user's files the source of a class or a function, and of all that it uses.

Each function here adds `pieces` of text, of which `code.py` makes a digest.
"""

import ast
import site
import symtable
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import FunctionType, ModuleType

OUR_PACKAGES = ("agents", "domains", "metrics", "simulation")
_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
_METHODS_THAT_CHANGE = ("add", "append", "extend", "insert", "pop", "remove", "setdefault", "sort", "update")


def is_users_file(module_name: str, path: str | None) -> bool:
    """Whether a module is neither ours nor an installed library."""
    is_ours = module_name.partition(".")[0] in OUR_PACKAGES
    return bool(path) and not is_ours and str(path).endswith(".py") and not str(path).startswith(_LIBRARIES)


def is_users(definition: type | FunctionType) -> bool:
    name = definition.__module__ or "__main__"
    if name == "__main__" or name not in sys.modules:
        return True
    return is_users_file(name, getattr(sys.modules[name], "__file__", None))


def add_source(name: str, lines: Sequence[int], module: ModuleType, pieces: set[str]) -> bool:
    """Add a definition, and the statements of its file that it depends on. Return whether the file has it.

    Where the name is defined several times, `lines` that lie within the definition tell which is meant.
    """
    tree = tree_of(getattr(module, "__file__", None))
    found = [node for node in ast.walk(tree) if isinstance(node, _DEFINITIONS) and node.name == name]
    meant = [node for node in found if any(node.lineno <= line <= (node.end_lineno or 0) for line in lines)]
    waiting: list[tuple[ast.AST, Sequence[ast.expr]]] = [(node, ()) for node in meant or found]
    statements = [(names_set_by(statement), statement, heads) for statement, heads in top_level(tree)]
    # Such as `Learner.noise = 0.5` below the class.
    waiting += [
        (s, heads) for names, s, heads in statements if name in names and not isinstance(s, _DEFINITIONS)
    ]
    counters = {name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names}
    seen = set()
    while waiting:
        node, heads = waiting.pop()
        if node in seen:
            continue
        seen.add(node)
        waiting += [(head, ()) for head in heads]
        _add_imported_files(node, module.__package__, pieces)
        if _is_constant(node):
            # A script may have set it since, or the file may have been edited after it was imported.
            values = {name: vars(module).get(name) for name in names_set_by(node) - counters}
            pieces.update(f"{n} is {v!r}" for n, v in values.items() if isinstance(v, str | int | float))
        if isinstance(node, ast.Import | ast.ImportFrom):
            pieces.add(ast.unparse(node))
        elif not isinstance(node, ast.For):
            pieces.add(text := ast.unparse(node))
            used = set(_global_names(symtable.symtable(text, "plug-in", "exec")))
            waiting += [(statement, heads) for names, statement, heads in statements if used & names]
    return bool(found)


def add_file(module_name: str, pieces: set[str]) -> None:
    """Add the whole of another module of the user's, with those that it imports."""
    with suppress(ImportError, ValueError):
        # Finding `a.b` imports `a`, so a library must be ruled out by its first name.
        root = find_spec(module_name.partition(".")[0])
        if root is None or (root.origin and not is_users_file(root.name, root.origin)):
            return
        spec = find_spec(module_name)
        if spec and is_users_file(spec.name, spec.origin):
            tree = tree_of(spec.origin)
            if (text := ast.unparse(tree)) not in pieces:
                pieces.add(text)
                _add_imported_files(tree, spec.parent, pieces)


def tree_of(path: str | None) -> ast.Module:
    with suppress(OSError, SyntaxError, ValueError):
        return _parse(Path(path or "").read_bytes())
    return ast.Module([], [])


@lru_cache(maxsize=64)
def _parse(source: bytes) -> ast.Module:
    """A file's syntax tree, without its docstrings."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, *_DEFINITIONS)) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return tree


def top_level(node: ast.AST, heads: Sequence[ast.expr] = ()) -> Iterator[tuple[ast.AST, Sequence[ast.expr]]]:
    """Each statement that runs on import, with what the `if`, `for` and `with` lines above it depend on."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from ((ast.Import([alias]), heads) for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            yield from ((ast.ImportFrom(child.module, [alias], child.level), heads) for alias in child.names)
        elif isinstance(child, ast.For):
            yield child, heads
            yield from top_level(child, [*heads, child.iter])
        elif isinstance(child, ast.If | ast.While):
            yield from top_level(child, [*heads, child.test])
        elif isinstance(child, ast.With):
            yield from top_level(child, [*heads, *(item.context_expr for item in child.items)])
        elif isinstance(child, ast.Try | ast.ExceptHandler):
            yield from top_level(child, heads)
        elif isinstance(child, ast.stmt):
            yield child, heads


def _is_constant(node: ast.AST) -> bool:
    """Whether a statement gives a name a value that is written out, or each value of a loop in turn."""
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return isinstance(node.value, ast.Constant | ast.UnaryOp)
    return isinstance(node, ast.For)


def names_set_by(statement: ast.AST) -> set[str]:
    """`x = 1`, `x["a"] = 1`, `x.a = 1` and `x.append(1)` all set `x`."""
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    nodes = list(ast.walk(statement.target if isinstance(statement, ast.For) else statement))
    within_comprehensions = {
        name for node in nodes if isinstance(node, ast.comprehension) for name in ast.walk(node.target)
    }
    names = set()
    for node in set(nodes) - within_comprehensions:
        is_change = isinstance(node, ast.Attribute) and node.attr in _METHODS_THAT_CHANGE
        if is_change or isinstance(getattr(node, "ctx", None), ast.Store):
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
                add_file(alias.name, pieces)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                for name in (parent, *(f"{parent}.{alias.name}" for alias in node.names)):
                    add_file(name, pieces)
