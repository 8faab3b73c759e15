"""A stand-in for vLLM's completions, which runs a real model. It behaves as the source of vLLM 0.36 reads."""

from typing import Any

import torch
import transformers

from tests.fakes.openai import error
from tests.fakes.server import Call, FakeServer, Response

MOST_TOKEN_IDS = 256


class FakeVllm(FakeServer):
    """`mode` is its --logprobs-mode. An `old` server ignores `logprob_token_ids`.

    `defaults` stand for the model's generation_config.json, and `offset` is added to every logit, which
    changes no probability.
    """

    def __init__(
        self,
        folder: str,
        *,
        mode: str = "raw_logprobs",
        old: bool = False,
        context: int = 4096,
        offset: float = 0.0,
        defaults: dict[str, float] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(**{"key": None} | settings)
        self.name = self.root = folder
        self.mode, self.old, self.context, self.offset = mode, old, context, offset
        self.defaults = {"temperature": 1.0, "top_k": -1} | (defaults or {})
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32").eval()

    def read(self, call: Call) -> Response | None:
        if self.key is not None and call.headers.get("authorization") != f"Bearer {self.key}":
            return Response(401, {"error": "Unauthorized"})
        if call.path not in ("/v1/models", "/detokenize", "/v1/completions"):
            return Response(404, {"detail": "Not Found"})
        if call.body.get("model", self.name) != self.name:
            return error(404, f"There is no model {call.body['model']}.")
        if any(len(prompt) >= self.context for prompt in call.body.get("prompt", ())):
            return error(400, "The prompt is longer than the model's context.")
        ids = None if self.old else call.body.get("logprob_token_ids")
        if ids and (len(ids) > MOST_TOKEN_IDS or call.body.get("logprobs") is None):
            return error(400, "Too many logprob_token_ids, or no logprobs.")
        return None

    def answer(self, call: Call) -> Response:
        if call.path == "/v1/models":
            card = {"id": self.name, "root": self.root, "max_model_len": self.context}
            return Response(200, {"object": "list", "data": [card]})
        if call.path == "/detokenize":
            return Response(200, {"prompt": self.tokenizer.decode(call.body["tokens"])})
        prompts = call.body["prompt"]
        choices = [
            {"index": index, "logprobs": {"top_logprobs": self._listed(prompt, self.defaults | call.body)}}
            for index, prompt in enumerate(prompts)
        ]
        usage = {"prompt_tokens": sum(map(len, prompts)), "completion_tokens": len(prompts)}
        return Response(200, {"model": self.name, "choices": choices, "usage": usage})

    def too_many(self, seconds: float) -> Response:
        return error(429)

    @torch.inference_mode()
    def _listed(self, prompt: list[int], body: dict[str, Any]) -> list[dict[str, float] | None]:
        """One entry for each echoed token, and then the generated token's."""
        values = self.model(torch.tensor([prompt]), use_cache=False).logits[0] + self.offset
        if self.mode.startswith("processed"):
            values[-1] /= body["temperature"]
            if body["top_k"] > 0:
                values[-1][values[-1] < values[-1].topk(body["top_k"]).values[-1]] = -torch.inf
        if self.mode.endswith("logprobs"):
            values = values.log_softmax(-1)

        def entry(place: int, token: int, others: list[int] | None) -> dict[str, float]:
            tokens = [token, *(others or values[place].topk(body["logprobs"]).indices.tolist())]
            return {self._spell(t, body): max(values[place, t].item(), -9999.0) for t in tokens}

        sampled = int(torch.multinomial(values[-1].softmax(-1), 1))
        generated = entry(-1, sampled, None if self.old else body.get("logprob_token_ids"))
        if not body.get("echo"):
            return [generated]
        return [None, *(entry(place, token, None) for place, token in enumerate(prompt[1:])), generated]

    def _spell(self, token: int, body: dict[str, Any]) -> str:
        return f"token_id:{token}" if body.get("return_tokens_as_token_ids") else self.tokenizer.decode(token)
