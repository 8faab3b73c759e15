"""Messages and replies in the format of Gemini's API."""

from collections.abc import Sequence
from typing import Any

from agents.hosted.bills import reported_usage, token_count
from agents.hosted.exchange import Receipt, Reply, as_name
from agents.prompts import Message, Part

# Every other finish reason is one of Google's filters, of which there are ever more.
PROBLEMS = {"STOP": None, "MAX_TOKENS": "cut", "CONTINUATION": "cut"}


def to_contents(messages: Sequence[Message]) -> list[dict[str, Any]]:
    return [
        {"role": "user" if message.role == "user" else "model", "parts": list(map(_to_part, message.parts))}
        for message in messages
    ]


def _to_part(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"text": part}
    return {"inline_data": {"data": part.data, "mime_type": part.mime_type}}


def read_reply(body: Any, output_cap: int) -> Reply:
    candidate = (body.get("candidates") or [{}])[0]
    parts = (candidate.get("content") or {}).get("parts") or []
    text = "".join(part.get("text") or "" for part in parts if not part.get("thought"))
    ending = (body.get("promptFeedback") or {}).get("blockReason") or candidate.get("finishReason")
    receipt = _read_receipt(body, has_text=bool(text))
    if ending and ending != "FINISH_REASON_UNSPECIFIED":
        problem = PROBLEMS.get(ending, "blocked")
    elif receipt.usage and receipt.usage.output + receipt.usage.thinking >= output_cap:
        problem = "cut"
    else:
        problem = None
    return Reply(text=text, ending=str(ending), problem=problem, receipt=receipt)


def _read_receipt(body: Any, has_text: bool) -> Receipt:
    counts = body.get("usageMetadata")
    prompt, output, thinking, total, cached = (
        token_count(counts, f"{kind}TokenCount")
        for kind in ("prompt", "candidates", "thoughts", "total", "cachedContent")
    )
    # Google leaves out a count that is zero, so a missing one is unknown only if it cannot be zero.
    is_unknown = output is None and has_text
    if prompt and thinking is None and counts.get("thoughtsTokenCount") is not None:
        is_unknown = True
    generated = None if is_unknown else (output or 0) + (thinking or 0)
    usage = reported_usage(prompt=prompt, generated=generated, total=total, thinking=thinking, cached=cached)
    return Receipt(usage=usage, prompt_tokens=prompt, version=as_name(body.get("modelVersion")))
