"""A stand-in for an OpenAI-compatible server that knows one way to force a label, and ignores the others."""

import ast
import base64
import json
import re
from typing import Any

from tests.fakes.server import DROP, HTML_200, HTML_502, Call, FakeServer, Response, Script

PROSE = "It is wide and blue."


def error(status: int, message: str = "Something went wrong.", code: Any = None, **headers: str) -> Response:
    return Response(status, {"error": {"message": message, "code": code}}, headers)


def reply(text: str | None, ending: str = "stop", refusal: str | None = None, **fields: Any) -> Response:
    """A 200 with this text. `fields` replace those at the top of the body."""
    message = {"role": "assistant", "content": text, "refusal": refusal}
    return Response(200, {"choices": [{"message": message, "finish_reason": ending}]} | fields)


FAULTS = [
    error(429, **{"Retry-After": "0.02"}),
    error(500),
    error(503),
    Response(200, {"error": {"code": 502, "message": "The provider is down."}}),
    *(HTML_502, HTML_200, DROP),
]
UNUSABLE = [reply(None, refusal="No."), reply(""), reply("To", "length"), reply(PROSE)]


class FakeOpenAI(FakeServer):
    """Cuts any prompt to `context` tokens, silently."""

    route = "/v1/chat/completions"

    def __init__(
        self, script: Script | None = None, *, dialect: str = "openai", context: int = 10**9, **settings: Any
    ) -> None:
        super().__init__(script, **settings)
        self.dialect, self.context = dialect, context

    def read(self, call: Call) -> Response | None:
        sent = call.headers.get("authorization")
        if self.key is not None and sent != f"Bearer {self.key}":
            return error(401, f"Not valid: {sent}", "invalid_api_key")
        if call.path != self.route:
            return error(404, "No such route.")
        body = call.body
        if self.dialect == "openai" and "response_format" in body:
            call.labels = body["response_format"]["json_schema"]["schema"]["properties"]["label"]["enum"]
        elif self.dialect == "vllm" and "structured_outputs" in body:
            call.labels = body["structured_outputs"]["choice"]
        elif self.dialect == "llama.cpp" and "grammar" in body:
            call.labels = list(map(ast.literal_eval, re.findall(r'"(?:[^"\\]|\\.)*"', body["grammar"])))
        for content in (message["content"] for message in body["messages"]):
            call.prompt += [content] if isinstance(content, str) else map(_part, content)
        return None

    def answer(self, call: Call) -> Response:
        text = call.label if call.labels else PROSE
        if call.labels and self.dialect == "openai":
            text = json.dumps({"label": text})
        usage = {
            "prompt_tokens": min(call.tokens, self.context),
            "completion_tokens": 7,
            "completion_tokens_details": {"reasoning_tokens": 5},
        }
        return reply(text, usage=usage, model=self.version)

    def too_many(self, seconds: float) -> Response:
        return error(429, "Slow down.", **{"Retry-After": f"{seconds:.3f}"})


def _part(part: dict[str, Any]) -> str | bytes:
    if part["type"] == "text":
        return part["text"]
    return base64.b64decode(part["image_url"]["url"].partition(";base64,")[2], validate=True)
