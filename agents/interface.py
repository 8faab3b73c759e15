"""The interface of every agent, ours and users'. An agent is the configured object that a study names."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any, ClassVar, Self, TypeAlias

from attrs import NOTHING, Factory, define, frozen

from agents.arguments import constructor_arguments, present_values, remember_arguments
from agents.context import Context, Preflight, RateLimits
from agents.learner import Learner, inheritance_depth, offers
from agents.memory import SlidingWindow
from agents.prompts import Message, Wording
from agents.trials import Choice, Lesson, Trial
from domains import Description, Transform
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
_COMMON_TYPES: dict[str, type] = {
    "memory": SlidingWindow,
    "show": str,
    "transform": Transform,
    "tags": Mapping,
}

# While an agent's own `choose` is being asked: that agent, and the learner that it yielded.
_answering: ContextVar[tuple["Agent", Learner] | None] = ContextVar("answering", default=None)


def _present_value(name: str) -> Any:
    """A default that keeps what a subclass, or a study file, has set before our constructor runs."""
    return Factory(lambda agent: getattr(agent, name, COMMON_SETTINGS[name]), takes_self=True)


def describe_unknown(class_name: str) -> Description:
    """All that can be said of a user's agent that does not describe itself."""
    departure = f"The learner ({class_name}) is not one of the paper's."
    return Description(f"was a learner of the class {class_name}", [departure])


@frozen
class StatedIdentity:
    """How a built-in agent appears in a stored run. These names are part of the store's format.

    `settings` are those that affect answers. `added` gives, for each one that a later release brought, the
    value that it had in effect before it existed, so that runs stored without it still resume.
    """

    kind: str
    settings: tuple[str, ...] = ()
    added: Mapping[str, Any] = Factory(dict)


@define(slots=False, eq=False, kw_only=True)
class Agent(Learner, ABC):
    """Write `choose`, or else write `learning` to yield a `Learner`. The rest are optional hooks.

    An agent holds settings and shared resources, never a chain's state. A run calls `prepare`, then enters
    `running` once, and `learning` for each generation.
    """

    memory: SlidingWindow = _present_value("memory")
    show: str | None = _present_value("show")
    transform: Transform | None = _present_value("transform")
    tags: Mapping[str, Tag] = _present_value("tags")
    cpus: float = _present_value("cpus")  # for each of its workers on a cluster
    gpus: float = _present_value("gpus")

    free_settings: ClassVar[tuple[str, ...]] = ()
    """Constructor arguments that affect no answer, and so may change when a run resumes."""

    paid: ClassVar[bool] = False
    """Whether each answer is committed to disk before it is used, rather than within a second."""

    caveat: ClassVar[str] = ""
    """A warning about its method, which the run prints when it starts and the report repeats."""

    has_probabilities: ClassVar[bool] = True
    """False if its answers never come with probabilities, so that a study that needs them is refused."""

    never_blocks: ClassVar[bool] = False
    """Whether it only ever waits by `await`. Such agents get an event loop that no other can hold up."""

    stated_identity: ClassVar[StatedIdentity] = StatedIdentity("")
    """Built-in agents alone set this. A user's agent is known by its import path, arguments and code."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        agent = super().__new__(cls)
        remember_arguments(agent, args, kwargs)
        return agent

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
    async def learning(self, lesson: Lesson) -> AsyncIterator[Learner | None]:
        """Yield the learner of one generation. Yield nothing, and the agent answers for itself.

        Waiting here limits how many generations are under way at once. In a reference game, an agent that
        yields a learner is entered again for its partner, and must not keep that second seat waiting.
        """
        yield None

    @property
    def current_learner(self) -> Learner | None:
        """Within a subclass's `choose`: the learner that `learning` yielded for this generation, if any."""
        answering = _answering.get()
        return answering[1] if answering and answering[0] is self else None

    async def choose(self, trial: Trial) -> Choice:
        """Pick one of `trial.labels`. By default the generation's learner does."""
        if self.current_learner is None:
            return await super().choose(trial)
        return await self.current_learner.choose(trial)

    def settings(self) -> dict[str, Any]:
        """The agent's own settings by name, as they are now."""
        inherited = {name: vars(self)[name] for name in self.stated_identity.settings if name in vars(self)}
        arguments = constructor_arguments(self)
        own = {name: value for name, value in arguments.items() if name not in COMMON_SETTINGS}
        # A constructor may use one of the common names for something of its own, such as `memory=5`.
        namesakes = {
            name: arguments[name]
            for name, kind in _COMMON_TYPES.items()
            if not isinstance(arguments.get(name), kind | None) and arguments[name] is not NOTHING
        }
        return inherited | present_values(self, own, self.free_settings) | namesakes

    def variants(self) -> Sequence[Mapping[str, Tag]]:
        """Expand a wildcard such as `revision="step*"` into one set of overrides for each match."""
        return ()

    def describe(self) -> Description:
        """Words for the report. The text completes the sentence "The agent NAME ...".

        They must follow from the settings alone, because older runs are described without being prepared.
        """
        return describe_unknown(type(self).__name__)

    @property
    def perceives(self) -> tuple[Aspect, ...]:
        """The aspects of the stimuli that can affect its answers."""
        return ("shown", "features", "coordinates")

    @property
    def reads_history(self) -> bool:
        """Whether its earlier answers can affect its later ones. If not, its trials hold no history."""
        return True

    @property
    def prompt_wording(self) -> Wording | None:
        """The wording of its prompts, if it is a language model."""
        return None

    def estimate_tokens(self, messages: Sequence[Message]) -> int:
        """A prompt's length for forecasts, found without a tokenizer."""
        return 0

    @property
    def setup_calls(self) -> int:
        """Paid calls that `running` makes, for forecasts."""
        return 0

    @property
    def rate_limits(self) -> RateLimits | None:
        """The limits on its calls, for forecasts."""
        return None

    @property
    def exclusive(self) -> Hashable | None:
        """Agents with different values here never run at once: a key for weights that fill the memory."""
        return None

    @property
    def suits_cluster(self) -> bool:
        """Whether a cluster's workers should answer for it. Paid calls stay where the budget is."""
        return not self.paid

    @property
    def prefers_gpu(self) -> bool:
        """Whether, if `gpus` is not set, each of its workers should get one GPU of a cluster that has any."""
        return False


for _name, _default in COMMON_SETTINGS.items():
    setattr(Agent, _name, _default)


class VectorAgent(Agent):
    """An agent that ignores history, and labels a whole phase in one call."""

    @abstractmethod
    def label_phase(self, lesson: Lesson, phase: str, stimuli: Integers) -> Integers:
        """The index in `lesson.labels` for each of `stimuli` (m,), which are indices in the order asked.

        Take any random numbers from `lesson.place.rng(phase, 0)`.
        """

    @property
    def reads_history(self) -> bool:
        return not offers(self, "label_phase")

    @property
    def suits_cluster(self) -> bool:
        return super().suits_cluster and not offers(self, "label_phase")


class _ThroughAgent(Learner):
    """Asks an agent whose own `choose` or `choose_batch` wraps the learner that it yielded."""

    def __init__(self, agent: Agent, learner: Learner) -> None:
        self._agent, self._learner = agent, learner

    @property
    def batch_size(self) -> int:
        return self._agent.batch_size if offers(self._agent, "choose_batch") else 1

    async def choose(self, trial: Trial) -> Choice:
        token = _answering.set((self._agent, self._learner))
        try:
            return await self._agent.choose(trial)
        finally:
            _answering.reset(token)

    async def choose_batch(self, trials: Sequence[Trial]) -> Sequence[Choice]:
        if not offers(self._agent, "choose_batch"):
            return await super().choose_batch(trials)
        token = _answering.set((self._agent, self._learner))
        try:
            return await self._agent.choose_batch(trials)
        finally:
            _answering.reset(token)


def learner_to_ask(agent: Agent, yielded: Learner | None) -> Learner:
    """Who answers in a generation for which `agent.learning` has yielded this.

    An agent whose `choose` or `choose_batch` is as new as its `learning` is asked itself, so that a
    subclass is never passed over. Its `super().choose` then reaches the learner.
    """
    if yielded is None or yielded is agent:
        return agent
    own_answers = min(inheritance_depth(agent, method) for method in ("choose", "choose_batch"))
    if own_answers <= inheritance_depth(agent, "learning"):
        return _ThroughAgent(agent, yielded)
    return yielded
