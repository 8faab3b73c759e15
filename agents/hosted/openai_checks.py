"""The calls with which each launch finds the two ways in which an OpenAI-compatible server fails silently."""

from collections.abc import Sequence

import structlog

from agents.hosted.dialects import DIALECTS
from agents.hosted.retries import NoUsableReply
from agents.hosted.session import Question, Session
from agents.hosted.truncation import NO_COUNT, check_gain, padded
from agents.prompts import Message
from domains import InputError
from domains.errors import listed

# The prompt does not mention these labels, so only a working constraint can produce one.
CHECK_PROMPT = Message("user", ("In one short sentence, say what the sea looks like.",))
CHECK_LABELS = ("Quilp", "Vresk")
OTHER_DIALECTS = (
    f"Set the `dialect` that the server speaks ({listed(DIALECTS)}). A server with no constrained decoding "
    'at all cannot be used: serve the model with vLLM or llama.cpp, or run it with kind = "logprob".'
)

log = structlog.get_logger()


async def check_constraint_and_context(
    session: Session, longest_exchange: Sequence[Message], dialect: str, check_context: bool
) -> None:
    """Raise `InputError` if the server ignores the list of labels, or cuts the run's longest prompt.

    The trials would hide an ignored list: their prompts ask for a label, so a good model gives one unforced.
    """
    prompt = [*longest_exchange, CHECK_PROMPT]
    try:
        first = await session.ask(Question(None, CHECK_LABELS, lambda: prompt))
        if not check_context:
            return
        second = await session.ask(Question(None, CHECK_LABELS, lambda: padded(prompt)))
    except NoUsableReply as error:
        prose = f"answers in prose where dialect = {dialect!r} should force a label. {OTHER_DIALECTS}"
        if error.outcome == "off-list":
            raise InputError(f"The server {prose} {error}") from None
        if error.outcome == "cut":
            raise InputError(f"{error}. If that text is no label, the server {prose}") from None
        raise InputError(str(error)) from None
    if first.receipt.prompt_tokens and second.receipt.prompt_tokens:
        check_gain(first.receipt.prompt_tokens, second.receipt.prompt_tokens)
    else:
        log.warning(NO_COUNT)
