"""How each kind of OpenAI-compatible server is made to reply with one label."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from attrs import frozen

from agents.hosted.exchange import from_json


@frozen
class Dialect:
    """`fields` gives the request's constraint, and `decode` the label in a reply's text."""

    decoding: str
    fields: Callable[[Sequence[str]], dict[str, Any]]
    decode: Callable[[str], object] = str


def _schema(labels: Sequence[str]) -> dict[str, Any]:
    # A strict schema must have an object at its root.
    schema = {
        "type": "object",
        "properties": {"label": {"type": "string", "enum": list(labels)}},
        "required": ["label"],
        "additionalProperties": False,
    }
    named = {"name": "label", "strict": True, "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


def _label_in_object(text: str) -> object:
    value = from_json(text)
    return value.get("label") if isinstance(value, dict) else None


def _choice(labels: Sequence[str]) -> dict[str, Any]:
    # vLLM takes whatever is left out from the model's generation_config.json.
    neutral = {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}
    return {"structured_outputs": {"choice": list(labels)}, **neutral}


def _grammar(labels: Sequence[str]) -> dict[str, Any]:
    escaped = (re.sub(r'["\\\x00-\x1f]', lambda found: f"\\x{ord(found[0]):02X}", label) for label in labels)
    # By default llama.cpp also cuts by top-k and min-p, and applies the temperature last.
    neutral = {"samplers": ["temperature", "top_p"], "top_k": 0, "min_p": 0.0}
    return {"grammar": "root ::= " + " | ".join(f'"{label}"' for label in escaped), **neutral}


DIALECTS = {
    "openai": Dialect("constrained decoding by a JSON schema", _schema, _label_in_object),
    "vllm": Dialect("constrained decoding by vLLM's choice list", _choice),
    "llama.cpp": Dialect("constrained decoding by a llama.cpp grammar", _grammar),
}
