"""Text to tokens, reading only what is new in each prompt."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from domains.stimuli import Integers

# Unicode keeps this code point for a program's own use. Inside a control token's name, it marks mere text.
_LITERAL = "\ufdd0"
_TAIL_CHARACTERS = 96
_ANCHOR_TOKENS = 4


def shared_length(first: Integers, *others: Integers) -> int:
    """How many leading tokens all the sequences have in common."""
    length = min(map(len, (first, *others)))
    for other in others:
        if len(differences := np.flatnonzero(first[:length] != other[:length])):
            length = int(differences[0])
    return length


def _any_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"


class CachingTokenizer:
    """A tokenizer that remembers the pieces between control tokens, across which no token can reach."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        controls = [token for token in tokenizer.added_tokens_decoder.values() if token.special]
        self.control = re.compile(f"({_any_of(token.content for token in controls)})")
        # A token that swallows the space before it, or heeds its neighbours, is no safe place to cut.
        firm = (t.content for t in controls if not (t.lstrip or t.single_word or t.normalized))
        self._cut = re.compile(f"(?:{_any_of(firm)})+")
        self._piece = lru_cache(maxsize=1024)(self._read)
        bos = tokenizer.bos_token_id
        self._bos = bos if tokenizer("a").input_ids[0] == bos else None

    def literal(self, text: str) -> str:
        """Mark `text` so that no control token is read in it."""
        return self.control.sub(lambda name: name[0][0] + _LITERAL + name[0][1:], text)

    def encode(self, text: str, endings: Sequence[str] = ("",)) -> tuple[Integers, list[Integers]]:
        """The tokens of `text` with each of `endings`, as a head that they share and the rest of each.

        The head opens with one BOS if the tokenizer or the text asks for it.
        """
        cuts = [0, *(match.start() for match in self._cut.finditer(text)), len(text)]
        *body, last = (text[start:end] for start, end in pairwise(cuts))
        end, rests = self._continue(last, endings)
        head = np.concatenate([*map(self._piece, body), end])
        if self._bos is not None and self._bos not in np.concatenate([head[:1], rests[0][:1]])[:1]:
            head = np.insert(head, 0, self._bos)
        return head, rests

    def _continue(self, text: str, endings: Sequence[str]) -> tuple[Integers, list[Integers]]:
        """Read each ending after the last words alone, if those split as they do in the whole of `text`."""
        whole = self._piece(text)
        for tail in (text[-_TAIL_CHARACTERS:], text):
            alone, ended = self._piece(tail), [self._piece(tail + ending) for ending in endings]
            kept = shared_length(alone, *ended)
            anchor = alone[max(kept - _ANCHOR_TOKENS, 0) :]
            if kept > _ANCHOR_TOKENS and np.array_equal(whole[-len(anchor) :], anchor):
                break
        return whole[: len(whole) - len(alone) + kept], [tokens[kept:] for tokens in ended]

    def _read(self, piece: str) -> Integers:
        ids: list[int] = []
        for part in self.control.split(piece) if _LITERAL in piece else [piece]:
            ids += self._tokenizer.encode(
                part.replace(_LITERAL, ""),
                add_special_tokens=False,
                split_special_tokens=_LITERAL in part,
                verbose=False,
            )
        return np.array(ids, np.intp)
