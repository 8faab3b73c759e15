"""The longest prompt that a lesson can lead to."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import cycle, islice

from agents.local.encoding.encoder import EncodedPrompt, PromptEncoder
from agents.trials import Lesson, Trial, Turn, after_whole_game
from domains import Stimuli, Stimulus


class PromptLengths:
    """Finds the worst case by measuring each stimulus and each label where it stands in a short prompt."""

    def __init__(self, encoder: PromptEncoder) -> None:
        self._encoder = encoder
        self._longest_first = cache(self._rank)

    def longest(self, lesson: Lesson, history: int) -> EncodedPrompt:
        """The prompt with the longest stimuli and labels, a whole game, and `history` remembered turns."""
        prompts = map(self._encoder.encode, self._long_trials(lesson, history))
        return max(prompts, key=lambda prompt: prompt.length)

    def _long_trials(self, lesson: Lesson, history: int) -> Iterator[Trial]:
        labels, growth = lesson.labels, lesson.growth
        stimuli = self._longest_first(lesson.stimuli, bool(len(lesson.taught)))
        longest = stimuli[0]
        if not len(lesson.taught):
            yield Trial(longest, labels)
            return
        one_example = [Turn(longest, labels[0])]
        word = max(labels, key=lambda label: self._length(longest, [Turn(longest, label)], []))
        answer = max(labels, key=lambda label: self._length(longest, one_example, [Turn(longest, label)]))
        examples = tuple(Turn(stimulus, word) for stimulus in islice(cycle(stimuli), len(lesson.taught)))
        remembered = tuple(Turn(stimulus, answer) for stimulus in islice(cycle(stimuli), 1, 1 + history))
        yield from after_whole_game(Trial(longest, labels, examples, remembered), growth, Turn(longest, word))

    def _rank(self, stimuli: Stimuli, with_examples: bool) -> list[Stimulus]:
        def length(stimulus: Stimulus) -> int:
            return self._length(stimulus, [Turn(stimulus, "A")] if with_examples else [], [])

        return sorted(stimuli.items, key=length, reverse=True)

    def _length(self, stimulus: Stimulus, examples: Sequence[Turn], history: Sequence[Turn]) -> int:
        return self._encoder.encode(Trial(stimulus, ("A",), tuple(examples), tuple(history))).length


def check_context(encoder: PromptEncoder, prompt: EncodedPrompt, error: type[Exception]) -> None:
    """Raise `error` if the model cannot hold `prompt`. A prompt is never cut."""
    context = encoder.checkpoint.context_length
    if context is not None and prompt.length > context:
        raise error(
            f"With {len(prompt.labels)} labels a prompt can reach {prompt.length:,} tokens, but the context "
            f"of {encoder.checkpoint.name} holds {context:,}. Lower window, stride, examples_per_word, "
            "interactions or the vocabulary size."
        )
