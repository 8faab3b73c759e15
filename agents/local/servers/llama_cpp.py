"""llama.cpp's server, which gives the log-probabilities of one next token for each request."""

from functools import cached_property
from pathlib import PureWindowsPath
from typing import ClassVar

from agents.local.servers.base import Branches, BranchScores, ScoringServer, ServedWeights, Tokens
from domains import InputError

# Each reply lists this many of the likeliest tokens, which often settles a whole branch at once.
LISTED_TOKENS = 32
# Enough to outweigh any gap between logits.
FORCING_BIAS = 1000


class LlamaCppServer(ScoringServer):
    """The server reports the log-probability that a token had before any bias. So we force it, and read."""

    name: ClassVar[str] = "llama.cpp"
    advice_on_numbers: ClassVar[str] = "Upgrade llama-server, and start it without any sampling options."

    async def find_weights(self) -> ServedWeights:
        properties, models = await self.fetch("/props"), await self.fetch("/v1/models")
        with self.reading_reply():
            self._alias, shape = models["data"][0]["id"], models["data"][0]["meta"]
            self._vocabulary_size = int(shape["n_vocab"])
            width = getattr(self.checkpoint.text_config, "hidden_size", shape["n_embd"])
            if width != shape["n_embd"]:
                raise InputError(
                    f"The server holds another model than {self.checkpoint.name}: its layers are "
                    f"{shape['n_embd']} wide, not {width}. Set `model` to the one that it was made from."
                )
            # This kind of path takes either slash. The size tells one quantisation from another.
            file_name = PureWindowsPath(properties["model_path"]).name
            return ServedWeights(
                f"{file_name} ({shape['size']:,} bytes)",
                int(properties["default_generation_settings"]["n_ctx"]),
                int(properties["total_slots"]),
            )

    async def detokenize(self, tokens: Tokens) -> str:
        if max(tokens) >= self._vocabulary_size:
            return f"(a vocabulary of only {self._vocabulary_size:,} tokens)"
        reply = await self.fetch("/detokenize", {"tokens": tokens})
        with self.reading_reply():
            return str(reply["content"])

    async def score(self, prompt: Tokens, branches: Branches, slot: int) -> BranchScores:
        # In this order each request adds one token to what the slot has cached.
        return {
            beginning: await self._score_next(prompt + beginning, set(branches[beginning]), slot)
            for beginning in sorted(branches)
        }

    async def likeliest_next(self, prompt: Tokens, slot: int) -> dict[int, float]:
        _, listed = await self._ask(prompt, self._plain_token, LISTED_TOKENS, slot)
        return listed

    async def _score_next(self, prompt: Tokens, wanted: set[int], slot: int) -> dict[int, float]:
        found: dict[int, float] = {}
        count = LISTED_TOKENS
        while missing := sorted(wanted - set(found)):
            forced = next(filter(self._is_whole_text, missing), None)
            if forced is not None:
                log_prob, listed = await self._ask(prompt, forced, LISTED_TOKENS, slot)
                found = listed | found | {forced: log_prob}
                continue
            # The server reports nothing for a forced token that is part of a character, as tokens of
            # Chinese or Persian words can be. Such a token has to be found in an ever longer list.
            if count >= self._vocabulary_size:
                raise self.wrong_numbers(f"it gives none for the token {missing[0]}")
            count = min(count * 16, self._vocabulary_size)
            _, listed = await self._ask(prompt, self._plain_token, count, slot)
            found = listed | found
        scores = {token: found[token] for token in wanted}
        self.require_log_probs(scores.values())
        return scores

    async def _ask(
        self, prompt: Tokens, forced: int, count: int, slot: int
    ) -> tuple[float, dict[int, float]]:
        """The log-probability of the `forced` token, and those of the `count` likeliest."""
        request = {
            "prompt": prompt,
            "n_predict": 1,
            "n_probs": count,
            "post_sampling_probs": False,
            "temperature": 0,
            "logit_bias": [[forced, FORCING_BIAS]],
            "cache_prompt": True,
            "id_slot": slot,
        }
        reply = await self.fetch("/completion", request)
        with self.reading_reply():
            if reply["model"] != self._alias:
                raise InputError(f"The server's model changed from {self._alias} to {reply['model']}.")
            self.require_whole_prompt(len(prompt), reply["tokens_evaluated"])
            (step,) = reply["completion_probabilities"]
            if step["id"] != forced:
                raise self.wrong_numbers("it did not take the token that it was told to")
            return float(step["logprob"]), {top["id"]: float(top["logprob"]) for top in step["top_logprobs"]}

    def _is_whole_text(self, token: int) -> bool:
        return "\N{REPLACEMENT CHARACTER}" not in self.checkpoint.tokenizer.decode([token])

    @cached_property
    def _plain_token(self) -> int:
        """One to force where only the list matters, lest the server pick part of a character."""
        return int(self.checkpoint.tokenizer.encode("a", add_special_tokens=False)[-1])
