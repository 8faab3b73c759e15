"""What is settled about a model that a server holds, and the connection to it during a run."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from attrs import frozen

from agents.context import Context, Preflight, RateLimits
from agents.hosted.credentials import Key, read_key
from agents.hosted.retries import RetryPolicy
from agents.hosted.service import ServiceSettings, open_service
from agents.local.encoding.encoder import EncodedPrompt
from agents.local.encoding.preparation import PreparedPrompts
from agents.local.servers.base import ScoringServer
from agents.local.servers.checks import check_numbers, check_same_checkpoint, check_vocabulary, check_weights
from agents.local.servers.llama_cpp import LlamaCppServer
from agents.local.servers.scorer import ServerScorers, SlotLease
from agents.local.servers.vllm import VllmServer
from domains import InputError

SERVERS: dict[str, type[ScoringServer]] = {"vllm": VllmServer, "llama.cpp": LlamaCppServer}
# llama.cpp may have to list the whole vocabulary, at about a hundred bytes for each token.
MOST_REPLY_BYTES = 64_000_000


@frozen(kw_only=True)
class ServerAddress:
    """The agent's settings that say which server to call, and how."""

    server: str
    base_url: str
    api_key_env: str | None
    concurrency: int
    timeout: float
    patience: float

    def key(self) -> Key:
        return read_key([self.api_key_env] if self.api_key_env else [])


@frozen(eq=False)
class ServerSetup:
    """`sample` is one of the run's prompts, and `recorded_weights` names those that gave its answers."""

    prompts: PreparedPrompts
    address: ServerAddress
    sample: EncodedPrompt
    recorded_weights: str | None

    @classmethod
    def of(cls, prompts: PreparedPrompts, address: ServerAddress, preflight: Preflight) -> "ServerSetup":
        if preflight.planning:
            preflight.unchecked.append("The server is checked by `plan --probe`, and when a run starts.")
        else:
            address.key()
        sample = prompts.encoder.encode(preflight.lessons[0].trial("production", 0, 0))
        return cls(prompts, address, sample, preflight.recorded.get("served_model"))

    @asynccontextmanager
    async def scorers(self, context: Context) -> AsyncIterator[ServerScorers]:
        """Connect to the server and check it."""
        address, encoder = self.address, self.prompts.encoder
        endpoint = address.base_url.rstrip("/").removesuffix("/v1")
        settings = ServiceSettings(
            model=encoder.checkpoint.name,
            base_url=address.base_url,
            key=address.key(),
            limits=RateLimits(endpoint, None, None),
            concurrency=address.concurrency,
            timeout=address.timeout,
            retry_policy=RetryPolicy(patience=address.patience),
            advice={"HTTP 404": f"Check that {address.server} is what runs at base_url."},
            most_reply_bytes=MOST_REPLY_BYTES,
        )
        async with open_service(context, settings) as service:
            server = SERVERS[address.server](service, encoder.checkpoint)
            weights = await server.find_weights()
            check_weights(weights, self.recorded_weights, self.prompts.longest)
            key = ("served", endpoint, weights.name)
            first = await context.share(key, lambda: nullcontext(encoder.checkpoint))
            check_same_checkpoint(weights, first, encoder.checkpoint)
            await check_vocabulary(server, self.sample)
            free_slots = None
            if slots := weights.slots:
                free_slots = await context.share(("slots", endpoint), lambda: nullcontext(_queue_of(slots)))
            # Another condition may already be using the server, and must not lose its cached prompt.
            lease = SlotLease(free_slots or _queue_of(1))
            async with lease.use() as slot:
                await check_numbers(server, self.sample, slot)
            lease.release()
            context.record("served_model", weights.name)
            yield ServerScorers(server, encoder, free_slots)


def require_text(preflight: Preflight) -> None:
    if not all(isinstance(stimulus.shown, str) for stimulus in preflight.stimuli.items):
        raise InputError("A server scores text only, and these stimuli are images. Leave `server` out.")


def _queue_of(count: int) -> asyncio.Queue[int]:
    slots: asyncio.Queue[int] = asyncio.Queue()
    for slot in range(count):
        slots.put_nowait(slot)
    return slots
