"""What is checked and settled about a model's prompts before a run, without its weights."""

from typing import Any

from attrs import frozen

from agents.context import Preflight
from agents.local.encoding.encoder import PromptEncoder
from agents.local.encoding.lengths import PromptLengths, check_context
from agents.local.loading import hub
from agents.local.loading.checkpoint import Checkpoint
from agents.prompts import Wording
from domains import InputError


@frozen(eq=False)
class PreparedPrompts:
    """An encoder that suits a study.

    `facts` are for the agent's `prepare` to return. `longest` is the most tokens that a prompt can have with
    its label, and `picture_tokens` the most that a picture takes, or 0 where the stimuli are text.
    """

    encoder: PromptEncoder
    facts: dict[str, Any]
    longest: int
    picture_tokens: int


def prepare_prompts(
    model: str, revision: str | None, wording: Wording, chat: bool | None, preflight: Preflight
) -> PreparedPrompts:
    """Find the model's commit, and refuse a study whose prompts it cannot read rightly. This blocks."""
    recorded = preflight.recorded.get("revision")
    commit = hub.resolve(model, revision, recorded)
    encoder = PromptEncoder(Checkpoint(model, commit), wording, chat)
    if not preflight.planning:
        hub.remember_revision(model, revision, commit, replace=recorded is None)
    facts: dict[str, Any] = {"revision": commit, "chat": encoder.chat}
    if encoder.template and encoder.template.needs_generation_prompt:
        facts["generation_prompt"] = True
        is_same_template = recorded == commit and preflight.recorded.get("chat")
        if is_same_template and not preflight.recorded.get("generation_prompt"):
            raise InputError(
                f"This run holds answers that iicll 0.1 scored without the last part of the generation "
                f"prompt of {model}, such as its empty thinking block. New answers would not be comparable "
                "with them, so use another output folder."
            )
    lengths = PromptLengths(encoder)
    prompts = [lengths.longest(lesson, preflight.history) for lesson in preflight.lessons]
    prompts.sort(key=lambda prompt: prompt.length)
    for prompt in prompts:
        check_context(encoder, prompt, InputError)
    picture_tokens = max(
        (placed.format.tokens for prompt in prompts for placed in prompt.pictures), default=0
    )
    return PreparedPrompts(encoder, facts, prompts[-1].length if prompts else 0, picture_tokens)
