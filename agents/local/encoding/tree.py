"""Several prompts and all their labels as one tree of tokens, in which a shared beginning stands once."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from attrs import evolve

from agents.local.encoding.encoder import EncodedPrompt, PlacedPicture
from agents.local.encoding.tokens import shared_length
from domains.stimuli import Floats, Integers

_NOTHING = np.empty(0, np.intp)


class TokenTree:
    """The tokens of `prompts` after the first `start`, which they share and a cache holds.

    Each prompt goes on with each of its labels, but for a label's last token, which predicts nothing. A row
    is one token of the tree. Rows are in depth-first order, and these arrays have an entry for each:

    - `tokens`: its id.
    - `places`: its index in its own prompt.
    - `ends`: the first later row that does not descend from it.
    - `owners`: the index of a prompt that it belongs to.

    `pictures` have rows as their slots. `wanted` are the rows whose logits are needed, in order.
    """

    def __init__(self, prompts: Sequence[EncodedPrompt], start: int) -> None:
        self.prompts, self.start = prompts, start
        self.pictures: list[PlacedPicture] = []
        branches = [
            (np.concatenate([prompt.signatures[start:], label[:-1]]), owner, label_index)
            for owner, prompt in enumerate(prompts)
            for label_index, label in enumerate(prompt.labels or [_NOTHING])
        ]
        branches.sort(key=lambda branch: branch[0].tobytes())
        # The four arrays above, with room for a tree in which only a prompt's own labels share anything.
        table = np.empty((4, sum(len(p.tokens) - start + sum(map(len, p.labels)) for p in prompts)), np.intp)
        tokens, places, ends, owners = table
        count, previous, path = 0, _NOTHING, _NOTHING
        readings: list[tuple[int, int, int, int]] = []
        for signatures, owner, label_index in branches:
            prompt, shared = prompts[owner], shared_length(previous, signatures)
            label = prompt.labels[label_index] if prompt.labels else _NOTHING
            new = np.arange(count, count + len(signatures) - shared)
            tokens[new] = np.concatenate([prompt.tokens[start:], label[:-1]])[shared:]
            places[new], owners[new] = start + shared + new - count, owner
            ends[path[shared:]] = count
            count, previous, path = count + len(new), signatures, np.concatenate([path[:shared], new])
            self.pictures += [
                evolve(placed, slots=path[placed.slots - start])
                for placed in prompt.pictures
                if placed.slots[0] >= start + shared
            ]
            predictors = path[len(path) - len(label) :].tolist()
            readings += [(owner, label_index, *pair) for pair in zip(predictors, label.tolist(), strict=True)]
        ends[path] = count
        self.tokens, self.places, self.ends, self.owners = table[:, :count]
        self._read_owners, self._read_labels, rows, self.read_tokens = (
            np.array(readings, np.intp).reshape(-1, 4).T
        )
        # A model cannot be asked for no logits at all.
        self.wanted = np.unique(rows) if readings else path[-1:]
        self.read_rows = np.searchsorted(self.wanted, rows)

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def trunk(self) -> int:
        """How many leading rows come before the first fork and the first wanted row."""
        return min(int(np.count_nonzero((self.ends == len(self)).cumprod())), int(self.wanted[0]))

    def ancestors(self, row: int) -> Integers:
        """The rows that lead to this one, in order."""
        return np.flatnonzero(self.ends[:row] > row)

    def scores(self, log_probs: Floats) -> list[Floats]:
        """Each prompt's label scores (k,), given those of `read_tokens` at the `read_rows` of `wanted`."""
        totals = np.zeros((len(self.prompts), max(len(prompt.labels) for prompt in self.prompts)))
        np.add.at(totals, (self._read_owners, self._read_labels), log_probs)
        return [row[: len(prompt.labels)] for row, prompt in zip(totals, self.prompts, strict=True)]


def group_into_trees(
    prompts: Sequence[EncodedPrompt], most_rows: int, most_wanted: int
) -> Iterator[list[int]]:
    """Divide the prompts' indices so that like prompts stand together, and each group's tree is small.

    A group's first prompt may be of any length. `most_rows` limits what the others add to it.
    """
    order = sorted(range(len(prompts)), key=lambda index: prompts[index].signatures.tobytes())
    group: list[int] = []
    rows = wanted = 0
    for index in order:
        prompt = prompts[index]
        forks = 1 + sum(len(label) - 1 for label in prompt.labels)
        if not group:
            wanted = forks
        elif own := len(prompt.tokens) - shared_length(prompts[group[-1]].signatures, prompt.signatures):
            rows, wanted = rows + own + forks - 1, wanted + forks
            if rows > most_rows or wanted > most_wanted:
                yield group
                group, rows, wanted = [], 0, forks
        group.append(index)
    yield group
