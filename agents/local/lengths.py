"""The longest prompt that a lesson can lead to."""

from collections.abc import Sequence
from functools import cache
from itertools import cycle, islice

from agents.local.reader import Prompt, Reader
from agents.local.steps import whole_granules
from agents.trials import Lesson, Trial, Turn
from domains import Stimuli, Stimulus


class Lengths:
    """Finds the worst case by measuring each stimulus and each label where it stands in a short prompt."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._longest_first = cache(self._rank)

    def worst(self, lesson: Lesson, history: int) -> Prompt:
        """The prompt with the longest stimuli and labels, and `history` remembered turns."""
        taught = bool(len(lesson.taught))
        stimuli = self._longest_first(lesson.stimuli, taught)

        def turns(count: int, remembered: bool) -> tuple[Turn, ...]:
            def length(label: str) -> int:
                turn, other = Turn(stimuli[0], label), Turn(stimuli[0], lesson.labels[0])
                return self._length(stimuli[0], *(([other], [turn]) if remembered else ([turn], [])))

            label = max(lesson.labels, key=length) if count else ""
            return tuple(Turn(s, label) for s in islice(cycle(stimuli), remembered, remembered + count))

        examples, remembered = turns(len(lesson.taught), False), turns(history * taught, True)
        return self._reader.prompt(Trial(stimuli[0], lesson.labels, examples, remembered))

    def rows(self, lesson: Lesson, history: int) -> int:
        """How many tokens a cache must hold for the lesson: the worst prompt with all its labels."""
        prompt = self.worst(lesson, history)
        return whole_granules(len(prompt.tokens) + sum(map(len, prompt.labels)))

    def _rank(self, stimuli: Stimuli, taught: bool) -> list[Stimulus]:
        return sorted(stimuli.items, key=lambda item: -self._length(item, [Turn(item, "A")] * taught, []))

    def _length(self, stimulus: Stimulus, examples: Sequence[Turn], history: Sequence[Turn]) -> int:
        return self._reader.prompt(Trial(stimulus, ("A",), tuple(examples), tuple(history))).length


def check_context(reader: Reader, prompt: Prompt, error: type[Exception]) -> None:
    """Raise `error` if the model cannot hold `prompt`. A prompt is never cut."""
    context = reader.checkpoint.context
    if context is not None and prompt.length > context:
        raise error(
            f"With {len(prompt.labels)} labels a prompt can reach {prompt.length:,} tokens, but the context "
            f"of {reader.checkpoint.name} holds {context:,}. Lower window, stride, examples_per_word or the "
            "vocabulary size."
        )
