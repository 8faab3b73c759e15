"""The choice of a CPU's kernels."""

import threading
import time

import pytest
import torch

from agents.local.fast_path import onednn, tuning
from agents.local.fast_path.tuning import KernelChoice, choose_kernels, processor_name
from tests.agents.local.harness import (
    Context,
    agent_of,
    assert_exact,
    generation,
    lesson_of,
    preflight_of,
    running,
)
from tests.agents.local.oracle import Oracle


@pytest.fixture
def slow_kernels(monkeypatch, tmp_path):
    """A new machine, on which the kernels that are named in this set take longer."""
    names = set()

    def attention_job(kernels, *_):
        (name,) = (name for name, known in tuning.CPU_KERNELS.items() if known is kernels)
        return job(name)

    def job(name, *_):
        return lambda: time.sleep(0.002) if name in names else None

    monkeypatch.setenv("IICLL_CACHE", str(tmp_path))
    monkeypatch.setattr(tuning, "_linear_job", job)
    monkeypatch.setattr(tuning, "_attention_job", attention_job)
    return names


def test_the_fastest_kernels_are_kept_for_the_machine(slow_kernels, monkeypatch):
    slow_kernels.update({"fused onednn", "products", "onednn products"})
    assert choose_kernels("float32", 64, {}) == KernelChoice("torch", "flash")
    slow_kernels.symmetric_difference_update({"fused onednn", "torch", "products", "flash"})
    assert choose_kernels("float32", 64, {}) == KernelChoice("torch", "flash")
    monkeypatch.setattr(tuning, "processor_name", lambda: "Another node of the cluster")
    assert choose_kernels("float32", 64, {}) == KernelChoice("fused onednn", "products")


async def test_a_run_resumes_with_the_kernels_that_it_recorded(tiny, slow_kernels, monkeypatch, tmp_path):
    slow_kernels.update({"fused onednn", "products", "onednn products"})
    agent, lesson = agent_of(tiny("llama")), lesson_of()
    async with running(agent, lesson) as first:
        assert first.recorded["kernels"] == "torch layers, flash attention"
        assert first.recorded["processor"] == processor_name()
    monkeypatch.setenv("IICLL_CACHE", str(tmp_path / "emptied"))
    slow_kernels.symmetric_difference_update({"fused onednn", "torch", "products", "flash"})
    await agent.prepare(preflight_of(agent, lesson, recorded=first.recorded))
    async with Context() as second, agent.running(second):
        assert second.recorded == first.recorded
    first_release = {"device": "cpu", "scoring_path": "fast"}
    assert choose_kernels("float32", 64, first_release) == KernelChoice("onednn", "onednn products")


async def test_torchs_private_calls_may_be_missing(tiny, monkeypatch, tmp_path, request):
    def missing(*_, **__):
        raise AttributeError("no such operator")

    monkeypatch.setenv("IICLL_CACHE", str(tmp_path))
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", missing)
    monkeypatch.setattr(torch.ops.aten, "_scaled_dot_product_flash_attention_for_cpu", missing)
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    onednn.is_usable.cache_clear()
    request.addfinalizer(onednn.is_usable.cache_clear)
    agent, lesson = agent_of(tiny("llama"), dtype="auto"), lesson_of()
    async with running(agent, lesson) as context:
        trials, found = await generation(agent, lesson, 2)
    assert (context.recorded["scoring_path"], context.recorded["kernels"]) == (
        "fast",
        "torch layers, products attention",
    )
    assert_exact(found, Oracle(agent.model), trials)


async def test_the_thread_that_tries_the_kernels_ends_before_the_model_runs(tiny, monkeypatch):
    """While it lives, so does its team of OpenMP threads, which slows the model's own."""
    threads, is_usable = set(), tuning._is_usable

    def noting(*arguments):
        threads.add(threading.current_thread())
        return is_usable(*arguments)

    monkeypatch.setattr(tuning, "_is_usable", noting)
    async with running(agent_of(tiny("llama")), lesson_of()):
        assert [thread.is_alive() for thread in threads] == [False]
