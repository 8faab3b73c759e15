"""A study: the same objects whether a script builds them or a study file does."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from attrs import Attribute, Factory, field, frozen
from attrs.validators import optional

from agents import Agent
from domains import Domain, InputError, NamingTable
from domains.errors import listed, refuse_near_duplicates, unknown
from metrics import FITS, Fit
from simulation.study.code_in_files import is_users_file
from simulation.study.design import Design

ScoredSystems = Literal["drawn", "probabilities"]

MAX_VOCABULARY = 500
MAX_GENERATIONS = 100_000
MAX_CHAINS = 100_000


def _within(low: float, high: float = math.inf) -> Callable[[Any, "Attribute[Any]", Any], None]:
    def check(_: Any, attribute: "Attribute[Any]", value: Any) -> None:
        if not low <= value <= high:
            span = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
            raise InputError(f"{attribute.name} must be {span}, not {value:,}.")

    return check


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
    """

    vocabulary_sizes: Sequence[int] | None = field(default=None, validator=optional(_distinct))
    replicates: int = field(default=4, validator=_within(1, MAX_CHAINS))
    generations: int = field(default=13, validator=_within(1, MAX_GENERATIONS))
    examples_per_word: int = field(default=6, validator=_within(1))
    comprehension_check: bool = True
    stop_on_collapse: bool = True
    labels: Sequence[str] | None = field(default=None, validator=optional(_labels))
    start: str | Path | NamingTable | None = None
    start_system: str | None = None

    def __attrs_post_init__(self) -> None:
        sizes = self.vocabulary_sizes
        if sizes is not None and not (sizes and min(sizes) >= 2 and max(sizes) <= MAX_VOCABULARY):
            raise InputError(f"vocabulary_sizes must hold sizes from 2 to {MAX_VOCABULARY}, not {sizes}.")
        if self.start_system and not self.start:
            raise InputError("start_system picks a system of `start`, which is not set.")

    def phases(self) -> tuple[str, ...]:
        """The names of a generation's phases in order, as `simulation.experiment.phases` knows them."""
        check = ("comprehension",) if self.comprehension_check else ()
        return ("training", *check, "production")

    def design(self) -> Design:
        return Design(phases=self.phases(), examples_per_word=self.examples_per_word)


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
