"""A stand-in for Gemini's generateContent, on the developer API and on Vertex AI."""

import base64
import json
import re
from itertools import pairwise
from typing import Any

from tests.fakes.server import DROP, HTML_200, HTML_502, Call, FakeServer, Response

PER_MINUTE = "GenerateRequestsPerMinutePerProjectPerModel-FreeTier"
TOKENS_PER_MINUTE = "GenerateContentInputTokensPerModelPerMinute-FreeTier"
PER_DAY = "GenerateRequestsPerDayPerProjectPerModel-FreeTier"
ROUTE = re.compile(
    r"/(v1|v1beta|v1beta1(/projects/.+/locations/.+)?/publishers/google)/models/gemini-.+:generateContent"
)


def error(code: int, status: str, message: str = "Something went wrong.", *details: Any) -> Response:
    fields = {"code": code, "message": message, "status": status}
    return Response(code, {"error": fields | ({"details": details} if details else {})})


def quota_error(seconds: float, *quotas: str) -> Response:
    violations = [{"quotaMetric": "generate_content_requests", "quotaId": quota} for quota in quotas]
    failure = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": violations}
    retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds:g}s"}
    return error(429, "RESOURCE_EXHAUSTED", "The quota is used up.", failure, retry)


def no_free_tier(in_message: bool) -> Response:
    """A quota of zero, which Google states either in the message or in the details."""
    response = quota_error(36, PER_MINUTE, PER_DAY)
    if in_message:
        response.body["error"]["message"] = "Quota exceeded for metric: requests, limit: 0, model: gemini-x"
    else:
        response.body["error"]["details"][0]["violations"][1]["quotaValue"] = "0"
    return response


def reply(*parts: str | dict[str, Any], ending: str = "STOP", **fields: Any) -> Response:
    """A 200 with these parts. `fields` replace those at the top of the body."""
    content = {"role": "model"} | (
        {"parts": [{"text": part} if isinstance(part, str) else part for part in parts]} if parts else {}
    )
    body = {
        "candidates": [{"content": content, "finishReason": ending}],
        "usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 1},
        "modelVersion": "served-1",
    }
    return Response(200, body | fields)


BLOCKED = Response(200, {"promptFeedback": {"blockReason": "SAFETY"}})
FAULTS = [
    quota_error(0.02, PER_MINUTE),
    error(429, "RESOURCE_EXHAUSTED"),
    error(500, "INTERNAL"),
    error(503, "UNAVAILABLE"),
    error(504, "DEADLINE_EXCEEDED"),
    *(HTML_502, HTML_200, DROP),
]
UNUSABLE = [BLOCKED, Response(200, {}), reply("To", ending="MAX_TOKENS"), reply("I cannot say.")]


class FakeGemini(FakeServer):
    """Knows the models whose names begin with `gemini-`."""

    def read(self, call: Call) -> Response | None:
        sent = call.headers.get("x-goog-api-key", call.headers.get("authorization", "")).removeprefix(
            "Bearer "
        )
        if self.key is not None and sent != self.key:
            reason = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}
            return error(400, "INVALID_ARGUMENT", f"Not valid: {sent}", reason)
        if not ROUTE.fullmatch(call.path):
            return error(404, "NOT_FOUND", "That model is not found.")
        config = call.body["generationConfig"]
        roles = [content["role"] for content in call.body["contents"]]
        if roles[-1] != "user" or any({a, b} != {"user", "model"} for a, b in pairwise(roles)):
            return error(400, "INVALID_ARGUMENT", "Turns must alternate, and end with the user's.")
        if abs(config.get("seed", 0)) >= 2**31 or len(config.get("thinkingConfig", ())) > 1:
            return error(400, "INVALID_ARGUMENT", "A bad seed, or both a thinking budget and a level.")
        call.labels = config["responseJsonSchema" if _wants_json(call) else "responseSchema"]["enum"]
        call.prompt = [
            part["text"] if "text" in part else base64.urlsafe_b64decode(part["inlineData"]["data"])
            for content in call.body["contents"]
            for part in content["parts"]
        ]
        return None

    def answer(self, call: Call) -> Response:
        usage = {"promptTokenCount": call.tokens, "candidatesTokenCount": 2, "thoughtsTokenCount": 5}
        text = json.dumps(call.label) if _wants_json(call) else call.label
        return reply(text, usageMetadata=usage, modelVersion=self.version)

    def too_many(self, seconds: float) -> Response:
        return quota_error(seconds, PER_MINUTE)


def _wants_json(call: Call) -> bool:
    return {"application/json": True, "text/x.enum": False}[call.body["generationConfig"]["responseMimeType"]]
