"""The checks of a loaded model: that it is causal, and which path gives the scores of its plain passes."""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

import numpy as np
import torch
from attrs import evolve, frozen

from agents.local.encoding.encoder import EncodedPrompt, PromptEncoder
from agents.local.encoding.tree import TokenTree
from agents.local.fast_path.attention import NotCacheable, Unsupported
from agents.local.loading.hardware import is_out_of_memory
from agents.local.loading.hub import one_line
from agents.local.scoring.model import LoadedModel
from agents.local.scoring.paths import CacheSize, FastPathCache, PathName, SnapshotCache, Work, score_plainly
from agents.local.scoring.prefix_cache import PrefixCache
from agents.memory import SlidingWindow
from agents.prompts import Wording
from agents.trials import Trial, Turn
from domains import InputError, Picture, Stimulus
from domains.stimuli import Floats, Integers

T = TypeVar("T")
Pausing: TypeAlias = Generator[None, None, T]
"""Work that yields between passes, so that it can be cancelled."""

FLOAT32_TOLERANCE = 1e-3
# For each token of a label. In bfloat16, rounding alone parts two paths by about 0.01 on small models.
HALF_TOLERANCE = 0.15
# In 16 bits, the largest error just after a picture, as a share of the effect of showing another picture.
# Rounding alone gives about 0.09 on SmolVLM.
PICTURE_TOLERANCE = 0.25
_WORDING = Wording(example="{stimulus} is {label}", question="{stimulus} is ")
_LABELS = ("Mibozarn", "Feglutov")


@frozen
class CheckedPath:
    """The fastest path that a model may take, why not a faster one, and the size of its cache."""

    name: PathName
    cause: str | None
    cache_size: CacheSize

    def __str__(self) -> str:
        return f"{self.name} ({self.cause})" if self.cause else self.name


def check_fast_path(loaded: LoadedModel, with_pictures: bool) -> Pausing[CheckedPath]:
    """Score a short trial on each path in turn, until one agrees with plain passes."""
    encoder = PromptEncoder(loaded.checkpoint, _WORDING, chat=False)
    trial = _trial(_picture(251) if with_pictures else "ink")
    prompt = encoder.encode(trial)
    _require_causal(loaded, encoder.encode(_trial("ink")).tokens)
    expected = yield from _alone(loaded, score_plainly(loaded, prompt))
    tolerance = _tolerance(loaded, sum(map(len, prompt.labels)) / len(prompt.labels))
    causes: list[str] = []
    for path in ("fast", "cached"):
        cache = PrefixCache(encoder, SlidingWindow(1), None, 0)
        try:
            (found,) = yield from _alone(loaded, cache.score(loaded, path, [trial]))
            _require_close(np.abs(found - expected), tolerance, loaded)
            if with_pictures:
                other = encoder.encode(_trial(_picture(7)))
                yield from _alone(loaded, _check_picture(loaded, path, prompt, other))
            return CheckedPath(path, "; ".join(causes) or None, cache.storage.size())
        except Exception as error:
            # An unfamiliar architecture can fail in any way, and still runs on the plain path.
            if is_out_of_memory(error):
                raise
            causes.append(f"not {path}: {error if isinstance(error, Unsupported) else one_line(error)}")
            if isinstance(error, NotCacheable):
                break
    return CheckedPath("plain", "; ".join(causes), CacheSize())


def _trial(remembered: str | Picture) -> Trial:
    """A short trial that takes a prefix, an added turn and a tree of labels."""
    shown: list[str | Picture] = ["snow", "coal", remembered, "milk"]
    snow, coal, ink, milk = (Stimulus(str(i), i, s, np.empty(0), np.empty(0)) for i, s in enumerate(shown))
    white, black = _LABELS
    return Trial(milk, _LABELS, (Turn(snow, white), Turn(coal, black)), (Turn(ink, black),), position=1)


def _picture(period: int) -> Picture:
    pixels = (np.arange(56 * 56 * 3) % period).astype(np.uint8).reshape(56, 56, 3)
    return Picture.of_pixels(lambda: pixels)


def _tolerance(loaded: LoadedModel, tokens: float) -> float:
    return FLOAT32_TOLERANCE if loaded.model.dtype == torch.float32 else HALF_TOLERANCE * tokens


def _require_close(gaps: Floats, tolerance: float, loaded: LoadedModel) -> None:
    gap = gaps.max() if loaded.model.dtype == torch.float32 else gaps.mean()
    if not gap <= tolerance:
        raise Unsupported(f"its scores differ from a plain pass by {gap:.2g}")


def _check_picture(
    loaded: LoadedModel, path: PathName, prompt: EncodedPrompt, other: EncodedPrompt
) -> Work[None]:
    """Compare many tokens' scores at a picture's own last slot, where they depend most on its features.

    Further on, a fault in the features can be smaller than the rounding of 16 bits.
    """
    labels = tuple(np.arange(20, 276)[:, None])
    prompt, other = (evolve(p.beginning(p.pictures[0].slots[-1] + 1), labels=labels) for p in (prompt, other))
    storage = FastPathCache(0) if path == "fast" else SnapshotCache()
    (found,) = yield from storage.run(loaded, [TokenTree([prompt], 0)], keep=())
    expected = yield from score_plainly(loaded, prompt)

    def gaps(scores: Floats) -> Floats:
        """Without what is added to all the tokens alike, which would change no answer."""
        return np.abs(scores - expected - np.mean(scores - expected))

    tolerance = FLOAT32_TOLERANCE
    if loaded.model.dtype != torch.float32:
        tolerance = PICTURE_TOLERANCE * gaps((yield from score_plainly(loaded, other))).mean()
    _require_close(gaps(found), tolerance, loaded)


def _require_causal(loaded: LoadedModel, tokens: Integers) -> None:
    """Refuse a model whose first prediction changes with the tokens that follow."""
    other_tokens = np.concatenate([tokens[:1], np.full(len(tokens) - 1, tokens[-1])])
    if (loaded.first_logits(tokens) - loaded.first_logits(other_tokens)).abs().mean() > _tolerance(loaded, 1):
        raise InputError(
            f"{loaded.checkpoint.name} is not causal: like a masked model, it would see the label that it "
            "scores. Labels are scored with a causal (left-to-right) model."
        )


def _alone(loaded: LoadedModel, work: Work[T]) -> Pausing[T]:
    """Do the work with its passes to itself."""
    try:
        steps = next(work)
        while True:
            yield
            steps = work.send(loaded.run_steps(steps) if steps else [])
    except StopIteration as done:
        return done.value
