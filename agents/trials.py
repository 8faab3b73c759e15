"""The records that pass between the engine and a learner."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from attrs import evolve, frozen

from agents.randomness import Place
from domains import Stimuli, Stimulus
from domains.stimuli import Integers


@frozen
class Turn:
    """A labelled stimulus: a training example, or an earlier answer."""

    stimulus: Stimulus
    label: str


@frozen
class Failure:
    """A word that the listener did not understand. In a prompt it stands `after` that many examples."""

    turn: Turn
    after: int


@frozen
class Utterance:
    """What a listener is asked about: the speaker's word, and the stimuli that it may refer to."""

    word: str
    candidates: tuple[Stimulus, ...]


@frozen(eq=False, slots=False)
class Trial:
    """One question: which of `labels` fits `stimulus`? A naming trial has no examples and no history.

    The last two fields belong to the reference game, and only a language model's prompt shows them. A trial
    with an `utterance` asks which candidate was meant, and its labels are the candidates' letters.
    """

    stimulus: Stimulus
    labels: tuple[str, ...]
    examples: tuple[Turn, ...] = ()
    history: tuple[Turn, ...] = ()
    place: Place = Place()
    phase: str = "production"
    position: int = 0
    failures: tuple[Failure, ...] = ()
    utterance: Utterance | None = None

    @cached_property
    def rng(self) -> np.random.Generator:
        """This trial's own generator. Draw from no other, and a run repeats exactly."""
        return self.place.rng(self.phase, self.position)


@frozen
class Choice:
    """An answer, with what else the learner knows about it.

    `log_probs` are the learner's own scores, normalised over the labels. `probabilities` are what the label
    was drawn from, and are needed only where they differ from those, as after a temperature.
    """

    label: str
    log_probs: Mapping[str, float] | None = None
    model_version: str | None = None
    probabilities: Mapping[str, float] | None = None


@frozen
class Growth:
    """How far a reference game can lengthen a generation's prompts, for checks of their size.

    Each of `interactions` can add one example or, if `shows_failures`, one failure. A listener may be asked
    to choose among `lettered_candidates`.
    """

    interactions: int = 0
    shows_failures: bool = False
    lettered_candidates: int = 0


def letters(count: int) -> tuple[str, ...]:
    """The labels of a listener's `count` candidates, of which there are at most 26."""
    return tuple(chr(ord("A") + index) for index in range(count))


@frozen(eq=False, slots=False)
class Lesson:
    """What one learner learns from: the `taught` stimuli (e,) and their `words` (e,), both as indices.

    `seat` is 0 for the generation's learner, and 1 for its partner in a reference game.
    """

    place: Place
    stimuli: Stimuli
    labels: tuple[str, ...]
    taught: Integers
    words: Integers
    seat: int = 0
    growth: Growth = Growth()
    failures: tuple[Failure, ...] = ()

    @cached_property
    def rng(self) -> np.random.Generator:
        """This learner's own generator, such as for its first weights. A resumed run gives the same one."""
        return self.place.learner_rng(self.seat)

    @cached_property
    def examples(self) -> tuple[Turn, ...]:
        return self.turns(self.taught, self.words)

    def turns(self, stimuli: Integers, words: Integers) -> tuple[Turn, ...]:
        items = self.stimuli.items
        return tuple(Turn(items[s], self.labels[w]) for s, w in zip(stimuli, words, strict=True))

    def with_examples(self, taught: Integers, words: Integers) -> Self:
        """This lesson once a game has lengthened its examples to these."""
        return self._with(taught, words, self.failures)

    def with_failure(self, stimulus: int, word: int) -> Self:
        """This lesson with one more word that was not understood."""
        failure = Failure(Turn(self.stimuli.items[stimulus], self.labels[word]), after=len(self.taught))
        return self._with(self.taught, self.words, (*self.failures, failure))

    def _with(self, taught: Integers, words: Integers, failures: tuple[Failure, ...]) -> Self:
        return type(self)(
            self.place, self.stimuli, self.labels, taught, words, self.seat, self.growth, failures
        )

    def trial(self, phase: str, position: int, stimulus: int, history: tuple[Turn, ...] = ()) -> Trial:
        """The ordinary question about the stimulus with this index."""
        item = self.stimuli.items[stimulus]
        return Trial(item, self.labels, self.examples, history, self.place, phase, position, self.failures)

    def listening_trial(self, phase: str, position: int, word: int, candidates: Sequence[int]) -> Trial:
        """The question which of the stimuli with these indices the speaker meant by `word`."""
        items = tuple(self.stimuli.items[candidate] for candidate in candidates)
        return Trial(
            items[0],
            letters(len(items)),
            self.examples,
            place=self.place,
            phase=phase,
            position=position,
            failures=self.failures,
            utterance=Utterance(self.labels[word], items),
        )


def after_whole_game(trial: Trial, growth: Growth, longest: Turn) -> list[Trial]:
    """The longest forms of a trial after a game whose every interaction was about the `longest` turn."""
    played = (longest,) * growth.interactions
    trials = [evolve(trial, examples=trial.examples + played)]
    if growth.shows_failures:
        failures = tuple(Failure(turn, after=len(trial.examples)) for turn in played)
        trials.append(evolve(trial, failures=failures))
    if count := growth.lettered_candidates:
        utterance = Utterance(longest.label, (longest.stimulus,) * count)
        trials += [evolve(each, labels=letters(count), history=(), utterance=utterance) for each in trials]
    return trials
