"""What is settled about a model that runs on this machine, before its weights are loaded."""

from collections.abc import AsyncIterator, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

import structlog
from attrs import frozen

from agents.context import Context, Preflight
from agents.local.encoding.preparation import PreparedPrompts
from agents.local.fast_path.tuning import KernelChoice, choose_kernels, processor_name
from agents.local.loading import hardware
from agents.local.loading.weights import quantisation_of
from agents.local.scheduling.runner import ModelRunner
from agents.local.scheduling.scorer import ScorerPool
from agents.memory import SlidingWindow

log = structlog.get_logger()


@frozen(eq=False)
class LocalSetup:
    """A model with the dtype, device and kernels that it will run on. `history` is as in `Preflight`."""

    prompts: PreparedPrompts
    dtype: str
    device: str
    kernels: KernelChoice | None
    history: int

    @classmethod
    def choose(cls, prompts: PreparedPrompts, dtype: str, device: str, preflight: Preflight) -> "LocalSetup":
        """Decide what "auto" stands for, as the run has recorded it if it has begun. This blocks."""
        checkpoint = prompts.encoder.checkpoint
        quantisation_of(checkpoint)
        device, kernels = hardware.resolve_device(device), None
        if dtype == "auto":
            dtype = preflight.recorded.get("dtype") or hardware.fast_dtype(device)
        if device == "cpu" and dtype != "float16" and not preflight.planning:
            config = checkpoint.text_config
            head_width = getattr(config, "hidden_size", 0) // (getattr(config, "num_attention_heads", 0) or 1)
            # A thread that has run torch keeps a team of OpenMP threads until it ends. With a second team
            # alive, the model's would sleep between operations, and a trial would take a fifth longer.
            with ThreadPoolExecutor(1) as passing:
                kernels = passing.submit(choose_kernels, dtype, head_width, preflight.recorded).result()
        return cls(prompts, dtype, device, kernels, preflight.history)

    @property
    def facts(self) -> dict[str, Any]:
        return self.prompts.facts | {"dtype": self.dtype}

    @property
    def weights_key(self) -> Hashable:
        """Conditions with the same key share one copy of the weights."""
        return ("weights", *self._to_load)

    @property
    def _to_load(self) -> tuple[str, str, str, str, KernelChoice | None]:
        checkpoint = self.prompts.encoder.checkpoint
        return checkpoint.name, checkpoint.revision, self.dtype, self.device, self.kernels

    @asynccontextmanager
    async def scorers(
        self, context: Context, memory: SlidingWindow, cache_gb: float | None, batch_size: int
    ) -> AsyncIterator[ScorerPool]:
        """Load and check the model, unless another condition has, and record how it runs."""
        runner = await context.share(self.weights_key, lambda: ModelRunner.open(*self._to_load))
        path = await runner.path(with_pictures=self.prompts.picture_tokens > 0)
        context.record("device", self.device)
        context.record("scoring_path", str(path))
        if self.kernels:
            context.record("processor", processor_name())
            context.record("kernels", str(self.kernels))
        if path.name == "plain":
            log.warning(
                "each label takes a pass of its own, which is exact but much slower", cause=path.cause
            )
        cache_bytes = runner.spare_bytes if cache_gb is None else cache_gb * 1e9
        yield ScorerPool(runner, self.prompts.encoder, memory, self.history, cache_bytes, batch_size)
