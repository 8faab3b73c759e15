"""Messages and replies in the format of OpenAI's chat completions, as its many imitators write it."""

from collections.abc import Mapping
from typing import Any

from agents.hosted.bills import reported_usage, token_count
from agents.hosted.exchange import Receipt, Reply, as_name
from agents.prompts import Message

# Servers have many names for a natural ending, so we list the others.
CUT_ENDINGS = ("length", "max_tokens", "max_output_tokens", "model_length", "abort", "error")
BLOCKED_ENDINGS = ("content_filter", "safety", "refusal", "sensitive", "recitation")


def to_content(message: Message) -> str | list[dict[str, Any]]:
    # Some chat templates print a list of parts as Python would, so plain text goes as a string.
    if not message.pictures:
        return message.text
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": part.data_url}}
        for part in message.parts
    ]


def pinned_to(provider: str, preferences: Mapping[str, Any]) -> dict[str, Any]:
    """OpenRouter's `provider` field, with the user's own preferences narrowed to this one provider."""
    order = preferences.get("order", ())
    if len(order) != 1:
        # Replies give a display name, and OpenRouter has documented both that and this short form.
        order = list(dict.fromkeys([provider, provider.lower().replace(" ", "-")]))
    return {**preferences, "order": order, "allow_fallbacks": False}


def read_reply(body: Any, output_cap: int) -> Reply:
    choice = (body.get("choices") or [{}])[0]
    message, ending = choice.get("message") or {}, str(choice.get("finish_reason") or "").lower()
    counts = body.get("usage")
    prompt_tokens, generated = token_count(counts, "prompt_tokens"), token_count(counts, "completion_tokens")
    usage = reported_usage(
        prompt=prompt_tokens,
        generated=generated,
        total=token_count(counts, "total_tokens"),
        thinking=token_count(counts, "completion_tokens_details", "reasoning_tokens"),
        cached=token_count(counts, "prompt_tokens_details", "cached_tokens"),
    )
    problem = None
    if message.get("refusal") or ending in BLOCKED_ENDINGS:
        problem = "blocked"
    elif ending in CUT_ENDINGS or (ending != "stop" and generated == output_cap):
        problem = "cut"
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    return Reply(
        text=_text(message.get("refusal") or message.get("content") or ""),
        reasoning=reasoning if isinstance(reasoning, str) else "",
        ending=ending or "none",
        problem=problem,
        receipt=Receipt(
            usage=usage,
            prompt_tokens=prompt_tokens,
            version=as_name(body.get("model")),
            provider=as_name(body.get("provider")),
        ),
    )


def _text(content: Any) -> str:
    """A reply's text, which may come as a list of parts with the model's thinking among them."""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part.get("type", "text") in ("text", "output_text"))
