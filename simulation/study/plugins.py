"""Finding the class that a study file names as `module:Class`."""

import importlib
import sys
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from domains import InputError
from domains.errors import unknown
from simulation.study.blame import blaming, source_of
from simulation.study.code_in_files import is_users_file

T = TypeVar("T")

# The user's modules that study files have brought in: each one's file, and what it held then.
_imported: dict[str, tuple[Path, bytes]] = {}


def _import(name: str) -> ModuleType:
    """Import a plug-in as its files are now, though a notebook may have imported them before an edit."""
    edited = [path for path, text in _imported.values() if path.is_file() and path.read_bytes() != text]
    if edited:
        for path in edited:
            # Python would trust this copy if the edit kept the file's length and came within a second.
            with suppress(OSError):
                Path(cache_from_source(str(path))).unlink()
        for stale in _imported:
            sys.modules.pop(stale, None)
        _imported.clear()
    importlib.invalidate_caches()
    before = set(sys.modules)
    module = importlib.import_module(name)
    for new in set(sys.modules) - before:
        if is_users_file(new, file := getattr(sys.modules[new], "__file__", None)):
            _imported[new] = Path(str(file)), Path(str(file)).read_bytes()
    return module


def module_of(spec: str) -> str:
    """The module of `module:Class`, which may also be written as a path."""
    return spec.partition(":")[0].removeprefix("./").removesuffix(".py").replace("/", ".")


def load_class(spec: str, base: type[T], folder: Path) -> type[T]:
    """Import `module:Class`, looking beside the study file first."""
    module_name, class_name = module_of(spec), spec.partition(":")[2]
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    with blaming(module_name):
        try:
            module = _import(module_name)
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
