"""A study: the same objects whether a script builds them or a study file does."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import product
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar, Literal, get_args

import numpy as np
from attrs import Attribute, Factory, evolve, field, frozen
from attrs.validators import optional

from agents import Agent
from domains import Domain, InputError, NamingTable
from domains.errors import listed, refuse_near_duplicates, unknown
from metrics import FITS, Fit
from simulation.study.code_in_files import is_users_file
from simulation.study.design import GAME_SETTINGS, SWEEPABLE, Design, Feedback, Listener, Sampling, Task

ScoredSystems = Literal["drawn", "probabilities"]

MAX_VOCABULARY = 500
MAX_GENERATIONS = 100_000
MAX_CHAINS = 100_000
MAX_CONDITIONS = 5_000
MAX_EXAMPLES = 10_000
MAX_INTERACTIONS = 10_000
MAX_CANDIDATES = 100
MAX_LETTERED_CANDIDATES = 26


def _within(low: float, high: float = math.inf) -> Callable[[Any, "Attribute[Any]", Any], None]:
    def check(_: Any, attribute: "Attribute[Any]", value: Any) -> None:
        if isinstance(value, bool) or not isinstance(value, Real):
            raise InputError(f"{attribute.name} must be a number, not {value!r}.")
        if not low <= float(value) <= high:
            span = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
            raise InputError(f"{attribute.name} must be {span}, not {value:,}.")

    return check


def _whole(_: Any, attribute: "Attribute[Any]", value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{attribute.name} must be a whole number, not {value!r}.")


def _one_of(choices: Any) -> Callable[[Any, "Attribute[Any]", Any], None]:
    def check(_: Any, attribute: "Attribute[Any]", value: Any) -> None:
        if value not in get_args(choices):
            raise unknown(attribute.name, value, get_args(choices))

    return check


def combinations(where: str, sweep: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Each combination of a sweep's values. `where` is the sweep's place in a study file."""
    for key, values in sweep.items():
        if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or not len(values):
            raise InputError(f"{where}.{key} must be a list of values.")
    if math.prod(map(len, sweep.values())) > MAX_CONDITIONS:
        raise InputError(f"{where} passes the limit of {MAX_CONDITIONS:,} conditions.")
    return [dict(zip(sweep, values, strict=True)) for values in product(*sweep.values())]


def _distinct(_: Any, attribute: "Attribute[Any]", values: Sequence[Any]) -> None:
    if isinstance(values, str) or not isinstance(values, Sequence):
        raise InputError(f"{attribute.name} must be a list, not {values!r}.")
    if twice := [
        value for value, count in Counter(v for v in values if isinstance(v, Hashable)).items() if count > 1
    ]:
        raise InputError(f"{attribute.name} repeats {listed(twice)}.")


def _labels(_: Any, attribute: "Attribute[Any]", labels: Sequence[str]) -> None:
    _distinct(_, attribute, labels)
    if not 2 <= len(labels) <= MAX_VOCABULARY:
        raise InputError(f"labels must hold from 2 to {MAX_VOCABULARY} words, not {len(labels):,}.")
    for label in labels:
        if not isinstance(label, str) or label != label.strip() or len(label.splitlines()) != 1:
            raise InputError(f"The label {label!r} must be one line of text, with no space around it.")
    refuse_near_duplicates("The study", "labels", (("", label) for label in labels))


@frozen(kw_only=True)
class Chains:
    """Iterated learning: `replicates` chains for each vocabulary size, by default the domain's sizes.

    Each chain draws its words from `labels`, by default nonsense words. It starts from a random partition,
    or from the mode map of `start`: a reference or a naming table, of which `start_system` picks one system.
    `start` may also be another run's folder, whose chains these continue; `start_system` then picks an agent.

    A training set has `examples_per_word` stimuli for each word, or else `examples` in all. `sampling` says
    how they are drawn, and `noise` is the chance that a label is replaced. With `interactions`, each
    generation plays a reference game before it produces. `sweep` lists values for any of these and of the
    game's settings, and each combination gives every agent a condition.
    """

    vocabulary_sizes: Sequence[int] | None = field(default=None, validator=optional(_distinct))
    replicates: int = field(default=4, validator=_within(1, MAX_CHAINS))
    generations: int = field(default=13, validator=_within(1, MAX_GENERATIONS))
    examples_per_word: int = field(default=6, validator=[_whole, _within(1)])
    comprehension_check: bool = True
    stop_on_collapse: bool = True
    labels: Sequence[str] | None = field(default=None, validator=optional(_labels))
    start: str | Path | NamingTable | None = None
    start_system: str | None = None
    examples: int | None = field(default=None, validator=optional([_whole, _within(1, MAX_EXAMPLES)]))
    sampling: Sampling = field(default="uniform", validator=_one_of(Sampling))
    noise: float = field(default=0.0, validator=_within(0, 1))
    interactions: int = field(default=0, validator=[_whole, _within(0, MAX_INTERACTIONS)])
    candidates: int = field(default=4, validator=[_whole, _within(2, MAX_CANDIDATES)])
    listener: Listener = field(default="infer", validator=_one_of(Listener))
    feedback: Feedback = field(default="successes", validator=_one_of(Feedback))
    sweep: Mapping[str, Sequence[Any]] = Factory(dict)

    task: ClassVar[Task] = "chains"

    def __attrs_post_init__(self) -> None:
        sizes = self.vocabulary_sizes
        if sizes is not None and not (sizes and min(sizes) >= 2 and max(sizes) <= MAX_VOCABULARY):
            raise InputError(f"vocabulary_sizes must hold sizes from 2 to {MAX_VOCABULARY}, not {sizes}.")
        if self.start_system and not self.start:
            raise InputError("start_system picks a system of `start`, which is not set.")
        if self.examples is not None and self.examples_per_word != Design().examples_per_word:
            raise InputError("examples fixes the size of the training set, so leave examples_per_word out.")
        if self.interactions and self.listener == "ask" and self.candidates > MAX_LETTERED_CANDIDATES:
            raise InputError(
                f'listener = "ask" has letters for {MAX_LETTERED_CANDIDATES} candidates at most.'
            )
        if self.sweep:
            self._check_sweep()

    def _check_sweep(self) -> None:
        for key in self.sweep:
            if key not in SWEEPABLE:
                error = unknown("key in sweep:", key, SWEEPABLE)
                raise InputError(f"{error} An agent's own settings are swept under [agents.NAME].")
        if "examples_per_word" in self.sweep and (self.examples is not None or "examples" in self.sweep):
            raise InputError(
                "examples fixes the size of the training set, so do not sweep examples_per_word."
            )
        has_game = any(design.interactions for _, design in self.designs())
        if not has_game and (idle := [key for key in self.sweep if key in GAME_SETTINGS]):
            raise InputError(f"sweep.{idle[0]} would change nothing without a game. Set interactions too.")

    def phases(self) -> tuple[str, ...]:
        """The names of a generation's phases in order, as `simulation.experiment.phases` knows them."""
        check = ("comprehension",) if self.comprehension_check else ()
        game = ("speaking", "listening") if self.interactions else ()
        return ("training", *check, *game, "production")

    def designs(self) -> list[tuple[dict[str, Any], Design]]:
        """Each combination of the sweep with its design, or without a sweep the one design."""
        return [
            (swept, evolve(self, sweep={}, **swept)._design()) for swept in combinations("sweep", self.sweep)
        ]

    def _design(self) -> Design:
        # Without a game its settings have no effect, so they are left at their defaults and may change.
        in_effect = [key for key in SWEEPABLE if self.interactions or key not in GAME_SETTINGS]
        return Design(task=self.task, phases=self.phases(), **{key: getattr(self, key) for key in in_effect})


@frozen(kw_only=True)
class Naming:
    """Each stimulus is named once, with no examples and no history. For colour, `labels` has a default."""

    labels: Sequence[str] | None = field(default=None, validator=optional(_labels))
    replicates: int = field(default=1, validator=_within(1, MAX_CHAINS))


@frozen(kw_only=True)
class Scoring:
    """How systems are scored. What is left out comes from the domain or, in rescoring, from the run.

    `systems` says whether a generation is scored by its answers, or by the probabilities that gave them.
    """

    need: str | Path | None = None
    references: Sequence[str | Path | NamingTable] | None = field(default=None, validator=optional(_distinct))
    sigma: float | None = None
    fit: Fit | None = None
    systems: ScoredSystems | None = None

    def __attrs_post_init__(self) -> None:
        if self.fit not in (None, *FITS):
            raise unknown("fit", self.fit, FITS)
        if self.systems not in (None, *get_args(ScoredSystems)):
            raise unknown("systems", self.systems, get_args(ScoredSystems))


@frozen(kw_only=True)
class Budget:
    """Limits on the paid calls of a whole run, over all its agents and resumes."""

    max_calls: int | None = field(default=None, validator=optional(_within(0)))
    max_cost: float | None = field(default=None, validator=optional(_within(0)))


@frozen
class Sweep:
    """One condition for each combination of `values`, built as `make(**combination)`."""

    make: Callable[..., Agent]
    values: Mapping[str, Sequence[Any]]


@frozen(kw_only=True)
class Study:
    """Named agents, each of which runs the same `chains` or the same `naming` task on one domain."""

    domain: Domain
    agents: Mapping[str, Agent | Sweep]
    chains: Chains | None = None
    naming: Naming | None = None
    scoring: Scoring = Factory(Scoring)
    budget: Budget = Factory(Budget)
    seed: int = field(default=1, validator=_within(0))
    name: str = "study"
    file: Path | None = None  # the study file that it was read from, if any

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.domain, Domain):
            raise InputError(f"domain must be a Domain object, such as WCSColors(), not {self.domain!r}.")
        if not isinstance(self.agents, Mapping) or not self.agents:
            raise InputError("A study needs at least one named agent, such as the table [agents.nn].")
        for name, kind in (("chains", Chains), ("naming", Naming), ("scoring", Scoring), ("budget", Budget)):
            if not isinstance(value := getattr(self, name), kind | None):
                raise InputError(f"{name} must be a {kind.__name__} object, not {value!r}.")
        if self.chains and self.naming:
            raise InputError("A study has [chains] or [naming], not both.")

    @property
    def origin(self) -> Path | None:
        """What tells this study from another of its name: its file or, if it is unnamed, its script."""
        script = getattr(sys.modules["__main__"], "__file__", None)
        if self.file is None and self.name == "study" and script and is_users_file("__main__", script):
            return Path(script).resolve()
        return self.file
