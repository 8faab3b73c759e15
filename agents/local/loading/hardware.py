"""What suits each device."""

from collections.abc import Collection

import psutil
import torch
from attrs import frozen

from agents.errors import AgentStopped

# What a GPU keeps free for the activations and logits of one pass.
PASS_BYTES = 6e9


@frozen
class DeviceLimits:
    """How many `learners` may hold caches at once, and up to how many rows their work shares a pass.

    With no rows to share, each request has its passes to itself, so its bits depend on nothing else.
    """

    learners: int
    shared_rows: int


# A second learner keeps the CPU busy while the first stores its answer. More would gain nothing.
CPU_LIMITS = DeviceLimits(learners=2, shared_rows=0)
GPU_LIMITS = DeviceLimits(learners=64, shared_rows=16_384)


def limits_of(device: str) -> DeviceLimits:
    return CPU_LIMITS if device == "cpu" else GPU_LIMITS


def resolve_device(device: str) -> str:
    """`cuda` stands for all the visible GPUs."""
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    return device


def require_device(device: str) -> None:
    kind, _, index = device.partition(":")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise AgentStopped(f"device is {device!r}, but torch sees {torch.cuda.device_count()} GPUs.")


def fast_dtype(device: str) -> str:
    """bfloat16 where the hardware multiplies it natively. Never float16, in which some models overflow."""
    if device.startswith("cuda"):
        native = not torch.cuda.is_available() or torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # torch has no public way to ask this.
        native = device == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return "bfloat16" if native else "float32"


def memory_for_caches(devices: Collection[torch.device]) -> float:
    """The bytes that caches may take, now that these devices hold a model's weights."""
    if all(device.type != "cuda" for device in devices):
        return psutil.virtual_memory().available / 2
    torch.cuda.empty_cache()
    # A cache is spread over the GPUs as the layers are, which is about evenly.
    free = min(torch.cuda.mem_get_info(device)[0] for device in devices)
    return max(0.9 * free - PASS_BYTES, 0.25 * free) * len(devices)


def is_out_of_memory(error: BaseException) -> bool:
    # The CPU's allocator, cuBLAS and Apple's GPUs raise a plain RuntimeError.
    signs = ("can't allocate memory", "out of memory", "ALLOC_FAILED")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(s in str(error) for s in signs)
