"""Why and when work stops: a whole launch, or one condition of it."""

import traceback
from collections.abc import Callable

import structlog
from attrs import define

from agents import AgentStopped
from domains import InputError
from simulation.store import StoreError

log = structlog.get_logger()

OUR_FAULT = (
    "This is a fault in iicll itself, and not in the study or in its agents. "
    "What was answered is saved. Please report it with this traceback."
)


class Halted(Exception):
    """This work is ending for a reason that has already been recorded."""


@define
class LaunchState:
    """What every thread of a launch watches.

    After an interrupt or a `failure`, no new trial starts and paid calls in flight are waited for. Once the
    launch `is_abandoned`, nothing is.
    """

    is_interrupted: bool = False
    is_abandoned: bool = False
    failure: Exception | None = None

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or error


@define
class ConditionState:
    """Whether one condition is stopping. `keep_reason` stores why it did."""

    name: str
    launch: LaunchState
    keep_reason: Callable[[str], None]
    has_stopped: bool = False

    @property
    def is_stopping(self) -> bool:
        return self.has_stopped or self.launch.is_interrupted or self.launch.failure is not None

    def halt(self, error: Exception) -> None:
        """Stop for an error. `AgentStopped` stops only this condition, and any other error the launch."""
        if isinstance(error, Halted) or (isinstance(error, AgentStopped) and self.is_stopping):
            return
        reason = str(error)
        if isinstance(error, StoreError):
            self.launch.fail(error)
        elif isinstance(error, InputError):
            named = InputError(f"{self.name}: {error}")
            named.__cause__ = error.__cause__
            if error.__cause__:
                log.error("agent failed", traceback="".join(traceback.format_exception(error)))
            self.launch.fail(named)
        elif not isinstance(error, AgentStopped):
            log.error("iicll failed", traceback="".join(traceback.format_exception(error)))
            reason = f"A fault in iicll itself: {error!r}"
            error.add_note(OUR_FAULT)
            self.launch.fail(error)
        if not self.has_stopped:
            self.has_stopped = True
            self.keep_reason(reason)
            log.error("agent stopped", reason=reason)
