"""Choosing a CPU's kernels by a short measurement, because no one choice is fastest on every processor."""

import hashlib
import json
import os
import platform
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs
import torch
from attrs import frozen
from transformers import LlamaConfig
from transformers.models.llama.modeling_llama import LlamaMLP

from agents.local.fast_path import onednn
from agents.local.fast_path.kernels import CPU_KERNELS, AttentionKernels

# Variables that hold the maths libraries to an older instruction set.
_SWITCHES = ("ONEDNN_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS", "ATEN_CPU_CAPABILITY")
_ROUNDS = 5
LINEAR_KERNELS = ("onednn", "fused onednn", "torch")


@frozen
class KernelChoice:
    """`linear` is one of `LINEAR_KERNELS`, and `attention` a key of `CPU_KERNELS`. They round differently."""

    linear: str
    attention: str

    def __str__(self) -> str:
        return f"{self.linear} layers, {self.attention} attention"

    def apply_to(self, decoder: torch.nn.Module) -> None:
        """Make a text model's linear layers use these kernels."""
        if self.linear != "torch":
            onednn.pack_weights(decoder, fuse=self.linear == "fused onednn")


def processor_name() -> str:
    """The processor as its maker names it, with its family, since virtual machines leave the model out."""
    with suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text()
        name, family = (re.search(rf"{field}\s*: (.*)", lines) for field in ("model name", "cpu family"))
        if name and family:
            return f"{name[1]} (family {family[1]})"
    return platform.processor() or platform.machine()


def choose_kernels(dtype_name: str, head_width: int, recorded: Mapping[str, Any]) -> KernelChoice:
    """The kernels that a run has `recorded` for this processor, or else this machine's fastest."""
    dtype = getattr(torch, dtype_name)
    linears = LINEAR_KERNELS if onednn.is_usable(dtype) else ("torch",)
    attentions = [name for name in CPU_KERNELS if _is_usable(name, dtype)]
    choices = {str(c): c for c in (KernelChoice(one, other) for one in linears for other in attentions)}
    if recorded.get("processor") == processor_name() and recorded.get("kernels") in choices:
        return choices[recorded["kernels"]]
    if "scoring_path" in recorded and "kernels" not in recorded and recorded.get("device") == "cpu":
        # The run began before kernels were measured, when these were always taken.
        return KernelChoice(linears[0], "onednn products" if "onednn products" in attentions else "products")
    width = 64 if head_width <= 64 else 128
    path = _saved_choice(dtype_name, width)
    with suppress(OSError, KeyError):
        return choices[path.read_text()]
    choice = KernelChoice(
        # Fusing only saves work, so oneDNN is not timed without it.
        _fastest({name: _linear_job(name, dtype, width) for name in linears if name != "onednn"}),
        _fastest({name: _attention_job(CPU_KERNELS[name], dtype, width) for name in attentions}),
    )
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x") as file:
            file.write(str(choice))
    # Of several processes that measured at once, such as a cluster's workers, all follow the first.
    with suppress(OSError, KeyError):
        return choices[path.read_text()]
    return choice


def _saved_choice(dtype_name: str, width: int) -> Path:
    """Machines that share a home folder each have their own file."""
    machine = [processor_name(), torch.__version__, torch.get_num_threads(), *map(os.environ.get, _SWITCHES)]
    digest = hashlib.sha256(json.dumps(machine).encode()).hexdigest()[:16]
    folder = Path(os.environ.get("IICLL_CACHE") or platformdirs.user_cache_dir("iicll")).expanduser()
    return folder / f"kernels-{digest}-{dtype_name}-{width}.txt"


def _is_usable(attention: str, dtype: torch.dtype) -> bool:
    """Whether these kernels run here, and agree with torch's public attention function."""
    if attention == "onednn products" and dtype != torch.float32:
        return False  # torch already hands 16-bit products to oneDNN
    generator = torch.Generator().manual_seed(0)
    shapes = ((4, 3, 8), (2, 7, 8), (2, 7, 8))
    query, key, value = (torch.randn(shape, generator=generator).to(dtype) for shape in shapes)
    bias = torch.full((3, 7), -torch.inf, dtype=dtype).triu(5)
    expected = torch.nn.functional.scaled_dot_product_attention(
        query, key, value, bias, scale=0.3, enable_gqa=True
    )
    try:
        found = CPU_KERNELS[attention].masked(query, key, value, 0.3, bias[:, 4:])
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return False
    return torch.allclose(found, expected, atol=0.05)


def _fastest(jobs: Mapping[str, Callable[[], object]]) -> str:
    """Time the jobs in turn, and go by each one's best, since other programs only ever slow a job down."""
    best = dict.fromkeys(jobs, float("inf"))
    with torch.inference_mode():
        for _ in range(_ROUNDS):
            for name, job in jobs.items():
                start = time.perf_counter()
                job()
                best[name] = min(best[name], time.perf_counter() - start)
    return min(best, key=best.__getitem__)


def _linear_job(name: str, dtype: torch.dtype, head_width: int) -> Callable[[], object]:
    """One MLP block. Models with wider heads have wider layers."""
    width = 8 * head_width
    block = LlamaMLP(LlamaConfig(hidden_size=width, intermediate_size=3 * width)).to(dtype)
    KernelChoice(name, "").apply_to(block)
    return partial(block, torch.ones(1, 1024 if head_width == 64 else 384, width, dtype=dtype))


def _attention_job(kernels: AttentionKernels, dtype: torch.dtype, width: int) -> Callable[[], object]:
    """One block of a chain's trial, after a prompt of a usual length."""
    generator, rows = torch.Generator().manual_seed(0), kernels.block
    query = torch.randn(8, rows, width, generator=generator).to(dtype)
    key, value = torch.randn(2, 2, 2500, width, generator=generator).to(dtype)
    bias = torch.full((rows, rows), -torch.inf, dtype=dtype).triu(1)
    return partial(kernels.masked, query, key, value, width**-0.5, bias)
