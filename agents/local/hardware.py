"""What suits each device."""

import torch
from attrs import frozen

from agents.errors import AgentStopped


@frozen
class Pace:
    """How many `generations` may be under way, and up to how many `tokens` their work shares a pass.

    With no tokens to share, each request has its passes to itself, so its bits depend on nothing else.
    """

    generations: int
    tokens: int


# A second generation keeps the CPU busy while the first stores its answer. More would gain nothing.
CPU_PACE = Pace(generations=2, tokens=0)
GPU_PACE = Pace(generations=64, tokens=16_384)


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
        native = device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def pace_of(device: str) -> Pace:
    return CPU_PACE if device == "cpu" else GPU_PACE


def is_out_of_memory(error: BaseException) -> bool:
    # The CPU's allocator, cuBLAS and Apple's GPUs raise a plain RuntimeError.
    signs = ("can't allocate memory", "out of memory", "ALLOC_FAILED")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(s in str(error) for s in signs)
