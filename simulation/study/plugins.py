"""Users' own classes: finding them, and pointing at their code when it fails."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from agents import AgentStopped, ChainStopped
from domains import InputError
from domains.errors import unknown

T = TypeVar("T")


def source_of(cls: type) -> str:
    """A class with its file and line, for messages."""
    try:
        return f"{cls.__name__} ({inspect.getfile(cls)}, line {inspect.getsourcelines(cls)[1]})"
    except (OSError, TypeError):
        return cls.__name__


def blame(error: Exception, culprit: type | str) -> InputError:
    """Describe a failure by the innermost line of the culprit's module that it passed through."""
    what, module = (culprit, culprit) if isinstance(culprit, str) else (culprit.__name__, culprit.__module__)
    lines = [
        f"{frame.f_code.co_filename}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == module
    ]
    place = f" at {lines[-1]}" if lines else ""
    blamed = InputError(f"{what} raised {type(error).__name__}{place}: {error}")
    blamed.__cause__ = error
    return blamed


@contextmanager
def blaming(culprit: type | str) -> Iterator[None]:
    """Turn an unforeseen failure into an error that points at a class's code, or at a module by name."""
    try:
        yield
    except (InputError, AgentStopped, ChainStopped):
        raise
    except Exception as error:
        raise blame(error, culprit) from error


def load_class(spec: str, base: type[T], folder: Path) -> type[T]:
    """Import `module:Class`, looking beside the study file first."""
    module_name, _, class_name = spec.partition(":")
    module_name = module_name.removeprefix("./").removesuffix(".py").replace("/", ".")
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    with blaming(module_name):
        try:
            module = importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            if not f"{module_name}.".startswith(f"{error.name}."):
                raise
            near = unknown("module", module_name, sorted(path.stem for path in folder.glob("*.py")))
            raise InputError(f"{near} Put {module_name}.py in {folder}, or install it.") from error
    beside = folder / f"{module_name}.py"
    if beside.is_file() and Path(module.__file__ or "").resolve() != beside.resolve():
        raise InputError(f"{beside} has the name of a module that is already loaded ({module}). Rename it.")
    found = getattr(module, class_name, None)
    if found is None:
        classes = [
            name for name, value in vars(module).items() if getattr(value, "__module__", "") == module_name
        ]
        raise unknown(f"class in {module.__file__}:", class_name, classes)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{class_name} in {module.__file__} must be a subclass of {base.__name__}.")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"{source_of(found)} must define {' and '.join(missing)}.")
    return found
