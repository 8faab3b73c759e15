"""The interface of every learner, ours and users'."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager
from types import MappingProxyType
from typing import Any, ClassVar, Self, TypeAlias

from attrs import Factory, define, fields_dict

from agents.context import Context, Preflight
from agents.memory import SlidingWindow
from agents.trials import Choice, Lesson, Phase, Trial
from domains import Transform
from domains.stimuli import Aspect, Integers

Tag: TypeAlias = str | int | float | bool

# These are class attributes too, so a subclass may set its own, or write an `__init__` that skips ours.
COMMON_SETTINGS: dict[str, Any] = {
    "memory": SlidingWindow(),
    "show": None,
    "transform": None,
    "cpus": 1.0,
    "gpus": 0.0,
    "tags": MappingProxyType({}),
}


def _of_class(name: str) -> Any:
    return Factory(lambda agent: getattr(type(agent), name, COMMON_SETTINGS[name]), takes_self=True)


@define(slots=False, eq=False, kw_only=True)
class Agent(ABC):
    """A learner. `choose` is the one method to write; the rest are optional hooks.

    An agent holds settings and shared resources, never a chain's state: all that it knows is in the trial.
    A run calls `prepare`, then enters `running` once and `learning` for each generation.
    """

    memory: SlidingWindow = _of_class("memory")
    show: str | None = _of_class("show")
    transform: Transform | None = _of_class("transform")
    tags: Mapping[str, Tag] = _of_class("tags")
    cpus: float = _of_class("cpus")  # for each of its workers on a cluster
    gpus: float = _of_class("gpus")

    free_settings: ClassVar[tuple[str, ...]] = ()
    """Constructor arguments that affect no answer, and so may change when a run resumes."""

    paid: ClassVar[bool] = False
    """Whether each answer is committed to disk before it is used, rather than within a second."""

    caveat: ClassVar[str] = ""
    """How it departs from the paper's method, for the run and the report to say."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        agent = super().__new__(cls)
        # Under a key that no attribute of a subclass can have.
        vars(agent)["constructor arguments"] = (args, kwargs)
        return agent

    @abstractmethod
    async def choose(self, trial: Trial) -> Choice:
        """Pick one of `trial.labels`."""

    @property
    def batch_size(self) -> int:
        """How many trials without history `choose_batch` takes at once. Batches are fixed by position."""
        return 1

    async def choose_batch(self, trials: Sequence[Trial]) -> Sequence[Choice]:
        """Answer consecutive trials of one phase, none of which has history."""
        return [await self.choose(trial) for trial in trials]

    @property
    def setup_calls(self) -> int:
        """Paid calls that `running` makes, for forecasts."""
        return 0

    @property
    def perceives(self) -> tuple[Aspect, ...]:
        """The aspects of the stimuli that can affect its answers."""
        return ("shown", "features", "coordinates")

    @property
    def exclusive(self) -> Hashable | None:
        """Agents with different values here never run at once: a key for weights that fill the memory."""
        return None

    def settings(self) -> dict[str, Any]:
        """The constructor's own arguments, with any later change to an attribute that plainly holds one."""
        args, kwargs = vars(self)["constructor arguments"]
        signature = inspect.signature(type(self).__init__)
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        values: dict[str, Any] = {}
        for name, value in list(bound.arguments.items())[1:]:
            is_rest = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            values |= value if is_rest else {name: value}
        for name, given in values.items():
            # An attribute may instead hold something built from the argument, such as a loaded model.
            now = vars(self).get(name, given)
            if isinstance(now, str | int | float | type(given)) or name in fields_dict(type(self)):
                values[name] = now
        return {name: value for name, value in values.items() if name not in COMMON_SETTINGS}

    def variants(self) -> Sequence[Mapping[str, Tag]]:
        """The settings that a pattern among this agent's stands for, one condition each; or none."""
        return ()

    async def prepare(self, preflight: Preflight) -> Mapping[str, Any]:
        """Check the work without loading or spending, and return JSON facts that affect answers.

        Raise `InputError` to refuse the run. A resumed run is refused if a fact differs from its record.
        """
        return {}

    @asynccontextmanager
    async def running(self, context: Context) -> AsyncIterator[None]:
        """Hold weights or a client while this agent's chains run."""
        yield

    @asynccontextmanager
    async def learning(self, lesson: Lesson) -> AsyncIterator[None]:
        """Surround one generation's trials. Waiting here limits how many are under way at once."""
        yield


for _name, _default in COMMON_SETTINGS.items():
    setattr(Agent, _name, _default)


class VectorAgent(Agent):
    """A learner that ignores history and labels a whole phase in one call."""

    @abstractmethod
    def label_phase(self, lesson: Lesson, phase: Phase, stimuli: Integers) -> Integers:
        """The index in `lesson.labels` for each of `stimuli` (m,), which are indices in the order asked."""
