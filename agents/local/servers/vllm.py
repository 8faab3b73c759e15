"""vLLM's server, which gives the log-probabilities of chosen tokens after many prompts in one request."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import Any, ClassVar

from agents.local.servers.base import Branches, BranchScores, ScoringServer, ServedWeights, Tokens
from domains import InputError
from domains.errors import listed

MOST_TOKEN_IDS = 256
# vLLM takes whatever is left out from the model's generation_config.json. With these values, even a server
# that reports log-probabilities after its sampling steps reports the model's own.
NEUTRAL_SAMPLING = {"temperature": 1.0, "top_p": 1.0, "top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}


class VllmServer(ScoringServer):
    """Each beginning of a label is a prompt of its own, and vLLM's prefix cache shares the work."""

    name: ClassVar[str] = "vllm"
    advice_on_numbers: ClassVar[str] = "Start vLLM with --logprobs-mode raw_logprobs, which is its default."

    async def find_weights(self) -> ServedWeights:
        reply, ours = await self.fetch("/v1/models"), PurePath(self.checkpoint.name).name
        with self.reading_reply():
            # `root` is what vLLM loaded, and `id` the name under which it serves that.
            for key in ("id", "root"):
                for card in reply["data"]:
                    if PurePath(card[key] or "").name == ours:
                        self._served_name = card["id"]
                        # An adapter's card has no length, and takes that of the model beneath it.
                        length = card["max_model_len"] or reply["data"][0]["max_model_len"]
                        return ServedWeights(PurePath(card["root"]).name, int(length))
            served = listed(card["id"] for card in reply["data"])
            raise InputError(
                f"The server holds {served}, not {self.checkpoint.name}. "
                f"Set `model` to that or, if they are the same, start vLLM with --served-model-name {ours}."
            )

    async def detokenize(self, tokens: Tokens) -> str:
        reply = await self.fetch("/detokenize", {"model": self._served_name, "tokens": tokens})
        with self.reading_reply():
            return str(reply["prompt"])

    async def score(self, prompt: Tokens, branches: Branches, slot: int) -> BranchScores:
        beginnings = sorted(branches)
        # Recurrent layers cannot share a prompt within one request, so it is sent alone to be cached first.
        groups = [beginnings[:1], beginnings[1:]] if self._is_recurrent else [beginnings]
        found: BranchScores = {beginning: {} for beginning in beginnings}
        for group in groups:
            ids = sorted({token for beginning in group for token in branches[beginning]})
            for start in range(0, len(ids), MOST_TOKEN_IDS):
                fields = {"logprobs": 1, "logprob_token_ids": ids[start : start + MOST_TOKEN_IDS]}
                replies = await self._complete([prompt + beginning for beginning in group], fields)
                for beginning, log_probs in zip(group, replies, strict=True):
                    found[beginning] |= log_probs
        return {beginning: self._pick(found[beginning], branches[beginning]) for beginning in beginnings}

    async def likeliest_next(self, prompt: Tokens, slot: int) -> dict[int, float]:
        # With `echo`, vLLM computes the whole prompt and reads nothing from its cache.
        (log_probs,) = await self._complete([prompt], {"logprobs": 5, "echo": True})
        return log_probs

    def _pick(self, log_probs: Mapping[int, float], wanted: Sequence[int]) -> dict[int, float]:
        if not set(wanted) <= set(log_probs):
            raise InputError(
                "This vLLM ignores logprob_token_ids, which we need. Upgrade it to 0.36 or later."
            )
        scores = {token: log_probs[token] for token in wanted}
        self.require_log_probs(scores.values())
        return scores

    async def _complete(self, prompts: list[Tokens], fields: Mapping[str, Any]) -> list[dict[int, float]]:
        """The log-probabilities that the server lists after each prompt."""
        request = {
            "model": self._served_name,
            "prompt": prompts,
            "max_tokens": 1,
            "return_tokens_as_token_ids": True,
        }
        reply = await self.fetch("/v1/completions", request | NEUTRAL_SAMPLING | dict(fields))
        with self.reading_reply():
            self.require_whole_prompt(sum(map(len, prompts)), reply["usage"]["prompt_tokens"])
            by_index = {
                choice["index"]: choice["logprobs"]["top_logprobs"][-1] for choice in reply["choices"]
            }
            return [
                {int(token.removeprefix("token_id:")): float(value) for token, value in by_index[i].items()}
                for i in range(len(prompts))
            ]

    @cached_property
    def _is_recurrent(self) -> bool:
        config = self.checkpoint.text_config
        kinds = getattr(config, "layer_types", None) or getattr(config, "layers_block_type", None) or ()
        return any(word in kind for kind in kinds for word in ("linear", "mamba", "conv", "hybrid"))
