"""A learner is an agent's part in one generation: it answers that generation's trials."""

from collections.abc import Sequence
from typing import Literal, get_args

from agents.trials import Choice, Trial

# From the most general way to answer to the fastest. Each must give the answers of those before it.
Way = Literal["choose", "choose_batch", "label_phase", "word_weights"]
WAYS_TO_ANSWER: tuple[Way, ...] = get_args(Way)


class Learner:
    """Answers trials. `choose` is the one method to write.

    State that lasts a generation, such as trained weights or a cached prompt, belongs here. It must follow
    from the lesson alone, because a resumed run makes the learner anew and skips the answered trials.

    A learner may also offer shortcuts, by defining them: `choose_batch`, `VectorAgent.label_phase` or
    `DistanceAgent.word_weights`. See `offers` for when they are taken.
    """

    async def choose(self, trial: Trial) -> Choice:
        """Pick one of `trial.labels`."""
        raise NotImplementedError(f"{type(self).__name__} must define `async def choose`.")

    @property
    def batch_size(self) -> int:
        """How many trials without history `choose_batch` takes at once. Batches are fixed by position."""
        return 1

    async def choose_batch(self, trials: Sequence[Trial]) -> Sequence[Choice]:
        """Answer consecutive trials of one phase, none of which has history."""
        return [await self.choose(trial) for trial in trials]


def inheritance_depth(owner: object, method: str) -> float:
    """How far up an object's classes a method is defined: 0 on the object itself, and infinity nowhere."""
    if method in getattr(owner, "__dict__", {}):
        return 0
    for depth, cls in enumerate(type(owner).__mro__, start=1):
        if method in vars(cls):
            return depth
    return float("inf")


def offers(learner: Learner, shortcut: Way) -> bool:
    """Whether a learner may be asked through `shortcut`, which is one of `WAYS_TO_ANSWER`.

    It may not if a subclass has since overridden a more general way to answer, because the shortcut would
    then pass over that subclass's code.
    """
    if getattr(type(learner), shortcut, None) is getattr(Learner, shortcut, None):
        return False
    depth = inheritance_depth(learner, shortcut)
    more_general = WAYS_TO_ANSWER[: WAYS_TO_ANSWER.index(shortcut)]
    return all(depth <= inheritance_depth(learner, method) for method in more_general)


def fastest_way(learner: Learner) -> Way:
    return next((way for way in reversed(WAYS_TO_ANSWER[1:]) if offers(learner, way)), "choose")
