"""The longest prompt that a run can send, for checks before anything is spent."""

import json
from collections.abc import Sequence
from itertools import cycle, islice

from agents.context import Preflight
from agents.prompts import Message, Wording
from agents.trials import Trial, Turn, after_whole_game
from domains import InputError, Stimulus


def longest_exchange(preflight: Preflight, wording: Wording) -> list[Message]:
    """A prompt that none in the run passes in size, and an answer to it."""
    lesson = max(preflight.lessons, key=lambda lesson: (len(lesson.taught), len("".join(lesson.labels))))
    label = max(lesson.labels, key=len)
    largest = sorted(preflight.stimuli.items, key=_size, reverse=True)
    # Pictures differ too much in size to take the largest for all of them.
    shown = largest[:1] if isinstance(largest[0].shown, str) else largest

    def turns(count: int) -> tuple[Turn, ...]:
        return tuple(Turn(stimulus, label) for stimulus in islice(cycle(shown), count))

    asked, *history = turns(1 + preflight.history)
    trial = Trial(asked.stimulus, lesson.labels, turns(len(lesson.taught)), tuple(history))
    prompts = map(wording.messages, after_whole_game(trial, lesson.growth, asked))
    return [*max(prompts, key=_request_bytes), Message("assistant", (label,))]


def check_request_size(messages: Sequence[Message], most_megabytes: float) -> None:
    """Refuse a run whose longest request is more than the service takes."""
    pictures = [picture for message in messages for picture in message.pictures]
    megabytes = _request_bytes(messages) / 1e6
    if megabytes > most_megabytes:
        raise InputError(
            f"The longest request holds {len(pictures)} pictures and takes {megabytes:,.1f} MB, and the "
            f"service takes at most {most_megabytes:g} MB. Use fewer examples, a shorter window or smaller "
            "pictures (max_image_side in a table's [domain]). "
            "If your service takes more, raise max_request_mb."
        )


def _request_bytes(messages: Sequence[Message]) -> float:
    picture_bytes = sum(len(picture.data) for message in messages for picture in message.pictures)
    # Pictures travel in base 64, which takes four bytes for every three.
    return sum(len(json.dumps(message.text)) for message in messages) + picture_bytes * 4 / 3


def _size(stimulus: Stimulus) -> int:
    return len(stimulus.shown if isinstance(stimulus.shown, str) else stimulus.shown.data)
