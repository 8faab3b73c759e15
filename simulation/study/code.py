"""A digest of a plug-in's code, by which a run notices that the code has been edited.

It covers the class and all that it uses of the user's own code, but not installed libraries, comments,
docstrings or layout. The rest of a script does not count, so a study defined beside the class may grow.
"""

import sys
from collections.abc import Iterator, Mapping
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from agents import Learner
from domains.stimuli import digest_of
from simulation.study.code_in_files import add_source, is_users
from simulation.study.code_in_memory import add_closure, add_compiled, functions_of, match_their_files
from simulation.study.loaded_data import add_loaded_data
from simulation.study.values import is_built_in


def code_digest(cls: type, *others: type | FunctionType) -> str:
    """`others` are further classes and functions on which the answers of `cls` depend."""
    pieces: set[str] = set()
    for each in (cls, *others):
        for definition in each.__mro__ if isinstance(each, type) else [each]:
            is_learner = isinstance(definition, type) and issubclass(definition, Learner)
            if is_users(definition) or (is_learner and not is_built_in(definition)):  # type: ignore[arg-type]
                _add_definition(definition, pieces)
    return digest_of(sorted(pieces))


def _add_definition(definition: type | FunctionType, pieces: set[str]) -> None:
    """Source text is preferred, because it stays the same under another version of Python."""
    functions = functions_of(definition)
    module = sys.modules.get(definition.__module__)
    lines = [function.__code__.co_firstlineno for function in functions]
    has_source = module is not None and add_source(definition.__name__, lines, module, pieces)
    if module and has_source and match_their_files(functions):
        add_loaded_data(module, pieces)
        for function in functions:
            add_closure(function, pieces, set())
    else:
        add_compiled(definition, pieces, set())


def code_in(setting: Any) -> Iterator[type | FunctionType]:
    """The user's own functions and classes that a setting holds, such as a rule passed to a constructor."""
    if isinstance(setting, partial):
        yield from code_in([setting.func, setting.args, setting.keywords])
    elif isinstance(setting, MethodType):
        yield from code_in(setting.__self__)
    elif isinstance(setting, Mapping | list | tuple):
        for item in setting.values() if isinstance(setting, Mapping) else setting:
            yield from code_in(item)
    else:
        definition = setting if isinstance(setting, type | FunctionType) else type(setting)
        if is_users(definition):
            yield definition
