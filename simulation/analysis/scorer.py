"""What systems are measured with: a need, meanings, their bound, and human references."""

import math
import os
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from attrs import asdict, frozen
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

import metrics
from domains import (
    NEEDS,
    PUBLISHED,
    Domain,
    Geometry,
    InputError,
    Reference,
    WCSColors,
    load_reference,
    need_of,
)
from domains.human.loading import ReferenceSource
from domains.stimuli import Floats, Integers
from simulation.analysis.alignment import AlignmentTarget, same_systems
from simulation.analysis.solving import ShareDone, progress_lines
from simulation.store import StoredRun
from simulation.store.schema import to_npz
from simulation.study.objects import Scoring

SHUFFLES = 39
# NumPy frees the interpreter for most of the scoring, so a few threads help.
THREADS = min(os.cpu_count() or 1, 4)
CELLS_WORTH_A_THREAD = 100_000


@frozen(eq=False, slots=False, kw_only=True)
class Scorer:
    """Scoring settings with their defaults filled in and their data loaded."""

    geometry: Geometry
    need_name: str
    need: Floats
    references: tuple[Reference, ...]
    sigma: float | None
    fit: str
    systems: str = "drawn"

    def __attrs_post_init__(self) -> None:
        if self.geometry.similarity is not None:
            if self.sigma is not None:
                raise InputError("The domain gives its meanings as a matrix, so `sigma` has no use with it.")
        elif self.sigma is None:
            raise InputError(
                "sigma is required: the width of a meaning, in the units of the domain's coordinates. "
                "It has no default here, because it decides the scores. Set it under [domain] or [scoring]."
            )
        elif not 0 < self.sigma < math.inf:
            raise InputError(f"sigma must be a positive number, not {self.sigma}.")
        names = ["ib", *(reference.name for reference in self.references)]
        if len(set(names)) < len(names):
            raise InputError(
                f"Each reference needs a name of its own for its column, not {names[1:]}. A table has its "
                'file\'s name unless you set `name`, as in { path = "ours.xlsx", name = "cree" }.'
            )

    @classmethod
    def of_domain(cls, domain: Domain, scoring: Scoring) -> Self:
        geometry = domain.geometry
        need = scoring.need or domain.default_need
        sources = domain.references if scoring.references is None else scoring.references
        return cls(
            geometry=geometry,
            need_name=Path(need).name,
            need=need_of(geometry, need),
            references=tuple(_reference(source, geometry) for source in sources),
            sigma=geometry.sigma if scoring.sigma is None else scoring.sigma,
            fit=scoring.fit or "paper",
            systems=scoring.systems or "drawn",
        )

    @classmethod
    def of_run(cls, run: StoredRun, changes: Scoring) -> Self:
        """The run's own scoring, but for `changes`. Users' files come from the store's snapshots."""
        geometry, stored = run.geometry, run.settings["scoring"]
        source = changes.need or stored["need"]
        is_snapshot = not changes.need and source not in NEEDS
        if changes.references is None:
            references = [
                load_reference(name, geometry)
                if name in PUBLISHED
                else Reference(**run.snapshot(f"reference {name}"))
                for name in stored["references"]
            ]
        else:
            references = [_reference(each, geometry) for each in changes.references]
        return cls(
            geometry=geometry,
            need_name=Path(source).name,
            need=run.snapshot("need")["need"] if is_snapshot else need_of(geometry, source),
            references=tuple(references),
            sigma=stored["sigma"] if changes.sigma is None else changes.sigma,
            fit=changes.fit or stored["fit"],
            systems=changes.systems or stored.get("systems", "drawn"),
        )

    @property
    def settings(self) -> dict[str, Any]:
        names = [reference.name for reference in self.references]
        return {
            "need": self.need_name,
            "references": names,
            "sigma": self.sigma,
            "fit": self.fit,
            "systems": self.systems,
        }

    def snapshots(self) -> Iterator[tuple[str, bytes]]:
        """All that `of_run` needs and that is not public."""
        yield "geometry", to_npz(asdict(self.geometry, recurse=False))
        if self.need_name not in NEEDS:
            yield "need", to_npz({"need": self.need})
        for reference in self.references:
            if reference.name not in PUBLISHED:
                yield f"reference {reference.name}", to_npz(asdict(reference, recurse=False))

    @cached_property
    def bound(self) -> metrics.Bound:
        return self.solve_bound(progress_lines(len(self.need)))

    def use_bound(self, bound: metrics.Bound) -> None:
        """Take the `bound` that a scorer with the same settings has solved."""
        vars(self)["bound"] = bound

    def solve_bound(self, progress: ShareDone) -> metrics.Bound:
        """Read the bound from the cache, or else solve it and tell `progress` the share that is done."""
        geometry = self.geometry
        if geometry.similarity is not None:
            meanings = metrics.similarity_meanings(geometry.similarity)
        else:
            assert geometry.coordinates is not None
            assert self.sigma is not None
            meanings = metrics.gaussian_meanings(geometry.coordinates, self.sigma)
        is_published = geometry.kind == WCSColors.kind and self.sigma == WCSColors.sigma
        betas = metrics.COLOR_BETAS if is_published else None
        bound = metrics.cached_bound(meanings, self.need, betas, progress=progress)
        if unsettled := np.count_nonzero(~bound.converged):
            warnings.warn(
                f"The bound did not converge at {unsettled} of {len(bound.betas)} betas.", stacklevel=2
            )
        return bound

    @cached_property
    def _targets(self) -> list[AlignmentTarget]:
        return [AlignmentTarget.of(reference, self.need) for reference in self.references]

    def score(
        self, systems: NDArray[Any], brief: bool = False, own: Integers | None = None
    ) -> dict[str, NDArray[Any]]:
        """The scores of hard (S, n) or soft (S, n, w) systems; if `brief`, complexity, loss and alignments.

        `own` (S, references) is each system's own place among each reference's final systems, or -1.
        A system is not compared with itself.
        """
        if own is None:
            own = np.full((len(systems), len(self.references)), -1)
        threads = min(THREADS, systems.size // CELLS_WORTH_A_THREAD)
        score = partial(self._score, self.bound, self._targets, brief)
        if threads < 2:
            return score(systems, own)
        with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
            parts = list(pool.map(score, np.array_split(systems, threads), np.array_split(own, threads)))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _score(
        self,
        bound: metrics.Bound,
        targets: list[AlignmentTarget],
        brief: bool,
        systems: NDArray[Any],
        own: Integers,
    ) -> dict[str, NDArray[Any]]:
        efficiency = metrics.efficiency(systems, bound, self.fit, gnid=not brief)
        columns = asdict(efficiency, recurse=False)
        collapsed = columns.pop("collapsed")
        for target, places in zip(targets, own.T, strict=True):
            columns |= target.columns(systems, places, brief)
        if brief:
            kept = [name for name in columns if name.endswith("_alignment")]
            return {name: columns[name] for name in ["complexity", "efficiency_loss", *kept]}
        columns.setdefault("nearest_wcs", np.full(len(systems), None))
        points = self.geometry.coordinates
        convexity = np.full(len(systems), np.nan) if points is None else metrics.convexity(systems, points)
        return columns | {"convexity": convexity, "collapsed": collapsed}

    def own_places(self, scored: Reference) -> Integers:
        """`own` for `score`: where each of these human systems stands in each of the references.

        Any generation of a human chain counts as that chain's last, which descends from it.
        """
        own = np.full((len(scored.names), len(self.references)), -1)
        for column, reference in enumerate(self.references):
            for row, position in same_systems(scored, reference):
                own[row, column] = np.searchsorted(reference.final, position)
        return own

    @property
    def columns(self) -> dict[str, Any]:
        """The columns that say how a table was scored."""
        return {
            "need": self.need_name,
            "sigma": np.nan if self.sigma is None else self.sigma,
            "fit": self.fit,
        }

    @cached_property
    def null(self) -> tuple[str, Integers]:
        """The null model's name and its (r, n) permutations: hue rotations, or else fixed shuffles."""
        if self.geometry.rotations is not None:
            return "rotation", self.geometry.rotations
        return "shuffle", np.random.default_rng(0).random((SHUFFLES, len(self.need))).argsort(axis=1)


def _reference(source: ReferenceSource, geometry: Geometry) -> Reference:
    reference = load_reference(source, geometry)
    if reference.name in PUBLISHED and not (isinstance(source, str) and source == reference.name):
        raise InputError(
            f"A table would pass for the published reference {reference.name!r}. Rename the file."
        )
    return reference
