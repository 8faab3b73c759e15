"""The three ways to compute scores. Each gives the same numbers; the first that suits a model is fastest.

- "fast": our own attention and cache, with a whole tree of tokens in one pass.
- "cached": transformers' own cache, copied at each fork of the tree.
- "plain": one pass over the whole prompt for each label.
"""

import copy
from collections import defaultdict
from collections.abc import Generator, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
import torch
from attrs import frozen

from agents.local.encoding.encoder import EncodedPrompt
from agents.local.encoding.tree import TokenTree
from agents.local.fast_path.steps import KeyValueCache, Step, aligned
from agents.local.scoring.model import LoadedModel
from domains.stimuli import Floats

T = TypeVar("T")
PathName: TypeAlias = Literal["fast", "cached", "plain"]
Work: TypeAlias = Generator[list[Step], list[list[Floats]], T]
"""Yields steps for the fast path to run, and is sent their scores. Yielding none marks a place to pause."""

# The examples, the prefix and the last trial.
_MOST_SNAPSHOTS = 3


@frozen
class CacheSize:
    """The bytes of a cache. Those of recurrent layers are `fixed`, whatever the prompt's length."""

    fixed: int = 0
    per_token: int = 0

    def bytes_for(self, tokens: int) -> int:
        return self.fixed + self.per_token * aligned(tokens)


def score_plainly(loaded: LoadedModel, prompt: EncodedPrompt) -> Work[Floats]:
    """The label scores (k,) from uncached passes."""
    alike = defaultdict(list)
    for index, label in enumerate(prompt.labels):
        alike[label[:-1].tobytes()].append(index)
    scores = np.empty(len(prompt.labels))
    for indices in alike.values():
        scores[indices] = loaded.run_plain(prompt, [prompt.labels[index] for index in indices])
        yield []
    return scores


class FastPathCache:
    """Keys and values, from which a prompt can go on at any token."""

    def __init__(self, capacity: int) -> None:
        self._cache = KeyValueCache(capacity)

    def resumable(self, length: int) -> int:
        """The most tokens, up to `length`, that a prompt can go on from."""
        return length

    def run(self, loaded: LoadedModel, trees: Sequence[TokenTree], keep: Sequence[int]) -> Work[list[Floats]]:
        """The scores of the trees' prompts. Later prompts may go on from the lengths in `keep`."""
        scores = yield [Step(self._cache, tree, is_kept=bool(keep)) for tree in trees]
        return [of_prompt for of_tree in scores for of_prompt in of_tree]

    def size(self) -> CacheSize:
        """The memory that such a cache takes, judging by this one, which has been used."""
        return CacheSize(per_token=self._cache.bytes_per_token)


class SnapshotCache:
    """Copies of transformers' own cache at a few lengths, because a recurrent layer cannot be rewound.

    Its methods are those of `FastPathCache`.
    """

    def __init__(self) -> None:
        self._snapshots: dict[int, Any] = {}

    def resumable(self, length: int) -> int:
        return max((held for held in self._snapshots if held <= length), default=0)

    def run(self, loaded: LoadedModel, trees: Sequence[TokenTree], keep: Sequence[int]) -> Work[list[Floats]]:
        scores = []
        for tree in trees:
            origin = self._snapshots.get(tree.start)
            if keep:
                self._snapshots = {n: s for n, s in self._snapshots.items() if n <= tree.start and n in keep}
            scores += tree.scores((yield from self._walk(loaded, tree, origin, keep)))
        return scores

    def size(self) -> CacheSize:
        fixed = per_token = 0
        for layer in self._snapshots[max(self._snapshots)].layers:
            for name, held in vars(layer).items():
                for tensor in held.values() if isinstance(held, dict) else [held]:
                    if not isinstance(tensor, torch.Tensor) or not tensor.numel():
                        continue
                    if name in ("keys", "values"):
                        per_token += tensor.nbytes // tensor.shape[-2]
                    else:
                        fixed += tensor.nbytes
        return CacheSize(fixed * _MOST_SNAPSHOTS, per_token * _MOST_SNAPSHOTS)

    def _walk(self, loaded: LoadedModel, tree: TokenTree, origin: Any, keep: Sequence[int]) -> Work[Floats]:
        """Run each stretch between forks, depth first. Returns the readings' log-probabilities."""
        log_probs, read_at = np.empty(len(tree.read_tokens)), tree.wanted[tree.read_rows]
        is_kept = np.isin(tree.places + 1, keep) & (tree.places < len(tree.prompts[0].tokens))
        stops = np.flatnonzero((np.diff(tree.places) != 1) | (np.diff(tree.ends) != 0) | is_kept[:-1]) + 1
        # The caches that later stretches go on from, each with the row at which its descendants end.
        forks = [(len(tree), origin)]
        for first, stop in zip([0, *stops], [*stops, len(tree)], strict=True):
            while forks[-1][0] <= first:
                forks.pop()
            read = np.flatnonzero((first <= read_at) & (read_at < stop))
            with torch.inference_mode():
                cache = copy.deepcopy(forks[-1][1])
            log_probs[read], cache = loaded.continue_cache(cache, tree, range(first, stop), read)
            forks.append((tree.ends[first], cache))
            if is_kept[stop - 1]:
                self._snapshots[int(tree.places[stop - 1]) + 1] = cache
            yield []
        return log_probs
