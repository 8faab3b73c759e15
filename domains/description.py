"""How a domain, a reference or an agent is written up. A run stores this, and its report prints it."""

from collections.abc import Iterable

from attrs import field, frozen


def _as_tuple(sentences: Iterable[str]) -> tuple[str, ...]:
    return tuple(sentences)


@frozen
class Description:
    """The words for one part of a study.

    `text` completes a sentence of the methods paragraph. Each of `departures` is a whole sentence on how
    the part differs from the paper, and each of `sources` is a reference to cite.
    """

    text: str
    departures: tuple[str, ...] = field(default=(), converter=_as_tuple)
    sources: tuple[str, ...] = field(default=(), converter=_as_tuple)
