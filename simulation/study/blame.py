"""Telling a failure of a user's code from a fault of ours, and pointing at the user's line."""

import inspect
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import TypeVar

from agents import AgentStopped, ChainStopped
from domains import InputError
from simulation.study.code_in_files import OUR_PACKAGES, is_users_file
from simulation.study.values import is_built_in

T = TypeVar("T")


def source_of(cls: type) -> str:
    """A class with its file and line, for messages."""
    try:
        return f"{cls.__name__} ({inspect.getfile(cls)}, line {inspect.getsourcelines(cls)[1]})"
    except (OSError, TypeError):
        return cls.__name__


def blame(error: Exception | SystemExit, culprit: type | str) -> Exception:
    """What to raise for an error that came out of a class's code, or of a module with that name.

    It becomes an `InputError` with the user's innermost line. But it stays as it is if it was raised on
    purpose, or if it passed through our learners and through nothing of the user's.
    """
    if isinstance(error, InputError | AgentStopped | ChainStopped):
        return error
    what, module = (culprit, culprit) if isinstance(culprit, str) else (culprit.__name__, culprit.__module__)
    users_lines, is_ours = [], isinstance(culprit, type) and is_built_in(culprit)
    for frame, line in traceback.walk_tb(error.__traceback__):
        name, path = frame.f_globals.get("__name__", ""), frame.f_code.co_filename
        if name.partition(".")[0] in OUR_PACKAGES:
            is_ours = is_ours or not name.startswith(("simulation.", "agents.interface", "agents.learner"))
        elif name == module or is_users_file(name, path):
            users_lines.append(f"{path}, line {line}")
    if is_ours and not users_lines and isinstance(error, Exception):
        return error
    place = f" at {users_lines[-1]}" if users_lines else ""
    if isinstance(error, SystemExit):
        blamed = InputError(f"{what} called sys.exit{place}. To stop it on purpose, raise AgentStopped.")
    else:
        blamed = InputError(f"{what} raised {type(error).__name__}{place}: {error}")
    blamed.__cause__ = error
    return blamed


@contextmanager
def blaming(culprit: type | str) -> Iterator[None]:
    """Run a user's code in this block, and raise what `blame` makes of its failure."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if (blamed := blame(error, culprit)) is error:
            raise
        raise blamed from error


@asynccontextmanager
async def entering(culprit: type, hook: Callable[[], AbstractAsyncContextManager[T]]) -> AsyncIterator[T]:
    """Enter an agent's `running` or `learning`, which is blamed for its own failures but not the block's."""
    failure = None
    with blaming(culprit):
        async with hook() as value:
            try:
                yield value
            except Exception as error:
                failure = error
    if failure:
        raise failure
