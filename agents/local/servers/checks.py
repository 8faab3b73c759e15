"""The checks of a server before each launch. Each raises `InputError`, and nothing falls back."""

import math
import re
from collections.abc import Iterator

from agents.local.encoding.encoder import EncodedPrompt
from agents.local.loading.checkpoint import Checkpoint
from agents.local.servers.base import ScoringServer, ServedWeights, Tokens
from domains import InputError

SAMPLED_TOKENS = 200
SHORT_PROMPT_TOKENS = 24
# In nats. Two passes in half precision can differ by a good part of this.
TOLERANCE = 0.5


def check_weights(weights: ServedWeights, recorded_name: str | None, longest_prompt: int) -> None:
    if recorded_name not in (None, weights.name):
        raise InputError(
            f"The server holds {weights.name}, but this run's answers came from {recorded_name}, and a chain "
            "must not mix two models. Serve that one again, or give the agent a new name."
        )
    if longest_prompt >= weights.context_length:
        option = "--ctx-size, which its --parallel slots share" if weights.slots else "--max-model-len"
        raise InputError(
            f"A prompt can reach {longest_prompt:,} tokens, but the server's context holds "
            f"{weights.context_length:,}. Start it with a larger {option}."
        )


def check_same_checkpoint(weights: ServedWeights, first: Checkpoint, ours: Checkpoint) -> None:
    """`first` is what the launch's first agent on these weights took them for."""
    if first.revision != ours.revision:
        raise InputError(
            f"The server holds {weights.name}, which cannot be both {first.name} at {first.revision} and "
            f"{ours.name} at {ours.revision}. Give each its own server, or serve them in turn and pick "
            "each with --agent."
        )


async def check_vocabulary(server: ScoringServer, sample: EncodedPrompt) -> None:
    """We send token ids, so each must stand for the same text on the server as it does here."""
    tokenizer = server.checkpoint.tokenizer
    for tokens in _sequences_to_compare(server, sample):
        ours, theirs = _visible(tokenizer.decode(list(tokens))), _visible(await server.detokenize(tokens))
        if ours != theirs:
            pairs = enumerate(zip(ours, theirs, strict=False))
            at = next((i for i, (a, b) in pairs if a != b), min(len(ours), len(theirs)))
            raise InputError(
                f"The server's vocabulary is not that of {server.checkpoint.name}: it reads "
                f"{theirs[at : at + 40]!r} where we write {ours[at : at + 40]!r}. "
                "Set `model` to the model that the server holds."
            )


def _sequences_to_compare(server: ScoringServer, sample: EncodedPrompt) -> Iterator[Tokens]:
    """A real prompt with its labels, and then ordinary tokens from all over the vocabulary."""
    yield tuple(int(token) for part in (sample.tokens, *sample.labels) for token in part)
    tokenizer = server.checkpoint.tokenizer
    added = tokenizer.added_tokens_decoder
    spread = range(0, tokenizer.vocab_size, max(tokenizer.vocab_size // SAMPLED_TOKENS, 1))
    yield tuple(
        token for token in spread if token not in added and tokenizer.decode([token]).strip().isalnum()
    )


def _visible(text: str) -> str:
    """Without spaces and broken characters, which each program writes in its own way."""
    return re.sub(r"[\s\ufffd]", "", text)


async def check_numbers(server: ScoringServer, sample: EncodedPrompt, slot: int) -> None:
    """The scores must be normalised over the vocabulary, and must agree with those found another way."""
    prompt = tuple(sample.tokens[:SHORT_PROMPT_TOKENS].tolist())
    likeliest = await server.likeliest_next(prompt, slot)
    server.require_log_probs(likeliest.values())
    # The likeliest token has at least an even share. Logits, which have an arbitrary offset, may lie lower.
    best = max(likeliest.values(), default=-math.inf)
    if best < -math.log(len(server.checkpoint.tokenizer)) - TOLERANCE:
        raise server.wrong_numbers(f"its likeliest token has {best:.1f}")
    # The last token of a label is most unlikely here, so an old server will not list it by chance.
    tokens = [*list(likeliest)[1:4], int(sample.labels[0][-1])]
    scores = (await server.score(prompt, {(): tokens}, slot))[()]
    for token, score in scores.items():
        if abs(score - likeliest.get(token, score)) > TOLERANCE:
            raise server.wrong_numbers(f"it gave one token both {score:.2f} and {likeliest[token]:.2f}")
