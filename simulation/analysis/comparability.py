"""Scores of two runs share an axis only if they were measured alike. This compares content, not names."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from domains import InputError
from domains.errors import listed
from simulation.analysis.results import Results
from simulation.analysis.scorer import Scorer


def check_comparable(runs: Sequence[Results]) -> None:
    """Raise `InputError`, listing the differences, unless all the runs are scored alike."""
    for run in runs[1:]:
        if lines := "\n".join(f"  {line}" for line in _differences(runs[0].scorer, run.scorer)):
            raise InputError(
                f"{runs[0].folder} and {run.folder} cannot share a report, since their scoring differs:\n"
                f"{lines}\nRuns of one domain can be rescored: give them the same [scoring] and run them "
                "again, which asks no agent anything."
            )


def _same(first: Any, second: Any) -> bool:
    if first is None or second is None:
        return first is second
    return np.shape(first) == np.shape(second) and np.allclose(first, second, rtol=1e-9, atol=1e-15)


def _against(what: str, first: object, second: object) -> str:
    if first == second:
        return f"{what}: both are called {first}, but their values differ"
    return f"{what}: {first} against {second}"


def _differences(first: Scorer, second: Scorer) -> Iterator[str]:
    ours, theirs = first.geometry, second.geometry
    if ours.kind != theirs.kind:
        yield _against("domain", ours.kind, theirs.kind)
        return
    if ours.ids != theirs.ids:
        odd = sorted(set(ours.ids) ^ set(theirs.ids))
        yield f"stimuli: only one run has {listed(odd)}" if odd else "stimuli: their order differs"
        return
    for name in ("coordinates", "similarity", "rotations"):
        if not _same(getattr(ours, name), getattr(theirs, name)):
            yield f"{name}: the domains' values differ"
    if not _same(first.sigma, second.sigma):
        yield _against("sigma", first.sigma, second.sigma)
    if not _same(first.need, second.need):
        yield _against("need", first.need_name, second.need_name)
    if first.fit != second.fit:
        yield _against("fit", first.fit, second.fit)
    if first.systems != second.systems:
        yield _against("systems", first.systems, second.systems)
    some, others = ({each.name: each for each in scorer.references} for scorer in (first, second))
    if some.keys() != others.keys():
        yield _against("references", list(some), list(others))
    for name in sorted(some.keys() & others.keys()):
        one, other = some[name], others[name]
        if one is not other and not (_same(one.encoders, other.encoders) and _same(one.final, other.final)):
            yield _against("references", name, name)
