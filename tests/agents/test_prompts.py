"""Prompts, to the letter of the paper's appendix J, and the memory that fills them."""

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from agents import SlidingWindow, Trial, Turn, Wording
from agents.prompts import without_roles
from domains import InputError, WCSColors

CHIP = evolve(WCSColors().stimuli().items[0], shown="[0.1, 0.0]")
OTHER = evolve(CHIP, shown="[0.2, 1.0]")
TRIAL = Trial(OTHER, ("Narp", "Tovo"), (Turn(CHIP, "Tovo"), Turn(OTHER, "Narp")), (Turn(CHIP, "Narp"),))
EXAMPLES = "Features: [0.1, 0.0] -> Label: Tovo\nFeatures: [0.2, 1.0] -> Label: Narp"
QUESTION = (
    "Based on the preceding examples, what is the label that best describes this? Do not give any "
    "explanation, and limit your response to exactly one word from this list of labels: ['Narp', 'Tovo'].\n"
    "Features: "
)


def test_a_chain_prompt():
    assert [(message.role, message.text) for message in Wording().messages(TRIAL)] == [
        ("user", EXAMPLES),
        ("assistant", "OK."),
        ("user", QUESTION + "[0.1, 0.0] -> Label: "),
        ("assistant", "Narp"),
        ("user", QUESTION + "[0.2, 1.0] -> Label: "),
    ]


def test_a_base_models_prompt_has_no_roles():
    expected = f"{EXAMPLES}\n{QUESTION}[0.1, 0.0] -> Label: Narp\n{QUESTION}[0.2, 1.0] -> Label:"
    assert without_roles(Wording().messages(TRIAL)).text == expected


def test_the_naming_prompt_with_its_hint():
    (message,) = Wording(hint="rgb=").messages(Trial(CHIP, WCSColors.naming_labels))
    assert message.text == (
        "What color is this rgb=[0.1, 0.0]? You may only use one of the following allowed labels: ['Red', "
        "'Blue', 'Yellow', 'Green', 'Orange', 'Purple', 'Pink', 'Brown', 'Black', 'White', 'Gray', 'Peach', "
        "'Lavender', 'Maroon']. Please provide only a single label from the list just provided. Do not give "
        "any explanation."
    )


def test_a_picture_stands_where_the_triple_would():
    chip = WCSColors("image").stimuli().items[5]
    messages = Wording().messages(Trial(chip, TRIAL.labels, (Turn(chip, "Tovo"),)))
    assert messages[0].parts == ("Features: ", chip.shown, " -> Label: Tovo")
    assert messages[2].parts == (QUESTION, chip.shown, " -> Label: ")


def test_own_wording_is_used_and_braces_in_text_stay_text():
    odd = evolve(CHIP, shown="{label}")
    wording = Wording(instruction="Learn.", example="{stimulus} is {label}", question="{stimulus} is?")
    messages = wording.messages(Trial(odd, ("{stimulus}", "b"), (Turn(odd, "{stimulus}"),)))
    assert [message.text for message in messages] == ["Learn.\n{label} is {stimulus}", "OK.", "{label} is?"]


@pytest.mark.parametrize(
    "wrong", [{"question": "Which?"}, {"example": "{stimulus}"}, {"naming": "{stimulus} {x}"}]
)
def test_wording_with_a_missing_or_unknown_slot_is_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Wording(**wrong)


@given(st.integers(0, 12), st.integers(1, 12))
def test_the_window_equals_a_list_that_drops_its_oldest_turns(window, stride):
    memory, kept = SlidingWindow(window, stride), []
    for turn in range(60):
        assert list(memory.recall(range(turn))) == kept
        assert len(kept) <= memory.most
        kept = [*kept, turn] if window else []
        kept = kept[stride:] if len(kept) == window + stride else kept
