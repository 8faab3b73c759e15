"""Newer architectures: each has a cache, and gives the scores of plain passes."""

import json
import shutil

import numpy as np
import pytest
import torch

from agents import AgentStopped, SlidingWindow
from agents.local import local_setup
from agents.local.fast_path import onednn
from agents.local.fast_path.tuning import KernelChoice
from agents.local.scoring import features
from tests.agents.local.families import WINDOW
from tests.agents.local.harness import (
    COLORS,
    SHARING,
    SQUARES,
    agent_of,
    assert_exact,
    generation,
    lesson_of,
    production,
    running,
    table,
    tokens_computed,
)
from tests.agents.local.oracle import Oracle

pytestmark = pytest.mark.slow

CACHED = ["qwen3.5", "gpt-oss", "gemma2", "llama4", "lfm2", "nemotron"]
SIX = ("Narp", "Tovo", "Feglu", "Mib", "Blim", "Zarn")


@pytest.mark.parametrize(
    ("family", "stimuli", "path"),
    [
        *((family, COLORS, "cached") for family in CACHED),
        ("gemma4", COLORS, "fast"),
        ("qwen3-vision", SQUARES, "fast"),
        ("gemma4-vision", SQUARES, "fast"),
        ("qwen3.5-vision", SQUARES, "cached"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_each_matches_the_oracle_far_beyond_its_window(tiny, family, stimuli, path):
    agent, lesson = agent_of(tiny(family)), lesson_of(SHARING, stimuli=stimuli)
    async with running(agent, lesson) as context:
        assert context.recorded["scoring_path"].startswith(path)
        with tokens_computed(context) as passes:
            trials, found = await generation(agent, lesson, 5)
    assert max(passes) > 2 * WINDOW
    assert_exact(found, Oracle(agent.model), trials)
    assert np.diff(found).std(axis=0).min() > 0.01, "the scores must depend on the prompt"


@pytest.mark.parametrize("memory", [SlidingWindow(3), SlidingWindow(3, 4)], ids=["sliding", "stride"])
async def test_transformers_cache_computes_about_as_few_tokens_as_the_fast_path(tiny, memory):
    counts, lesson = [], lesson_of(SIX, 36)
    # These two have the same tokenizer and template.
    for family in ("thinking", "qwen3.5"):
        agent = agent_of(tiny(family), memory=memory)
        async with running(agent, lesson) as context:
            with tokens_computed(context) as passes:
                await generation(agent, lesson, 8)
        counts.append(sum(passes))
    assert counts[0] <= counts[1] <= 1.02 * counts[0]


@pytest.mark.parametrize("family", ["qwen3.5", "gemma2"])
async def test_transformers_cache_gives_the_same_bits_after_resuming(tiny, family):
    agent, lesson = agent_of(tiny(family), dtype="bfloat16", memory=SlidingWindow(1, 3)), lesson_of()
    async with running(agent, lesson) as context:
        _, whole = await generation(agent, lesson, 6)
        resumed = []
        for trial in production(agent, lesson, 6):
            async with agent.learning(lesson) as learner:
                resumed.append(await learner.choose(trial))
    assert context.recorded["scoring_path"].startswith("cached")
    np.testing.assert_array_equal(table(resumed), whole[3:])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
async def test_the_check_notices_a_small_fault_in_a_pictures_features(tiny, monkeypatch, dtype):
    async def path():
        async with running(
            agent_of(tiny("qwen3-vision"), dtype=dtype), lesson_of(stimuli=SQUARES)
        ) as context:
            return context.recorded["scoring_path"]

    def without_last_deepstack_layer(outputs, device):
        output = joined(outputs, device)
        output["deepstack_features"] = output["deepstack_features"][:1]
        return output

    assert await path() == "fast"
    joined = features._joined
    monkeypatch.setattr(features, "_joined", without_last_deepstack_layer)
    assert (await path()).startswith("plain")


async def test_the_check_notices_packed_weights_that_multiply_wrongly(tiny, monkeypatch):
    assert onednn.is_usable(torch.float32)
    linear = onednn.linear
    monkeypatch.setattr(local_setup, "choose_kernels", lambda *_: KernelChoice("onednn", "flash"))
    monkeypatch.setattr(onednn, "linear", lambda *operands: 1.01 * linear(*operands))
    agent, lesson = agent_of(tiny("llama")), lesson_of()
    async with running(agent, lesson) as context:
        trials, found = await generation(agent, lesson, 1)
    assert context.recorded["scoring_path"].startswith("plain")
    assert_exact(found, Oracle(agent.model), trials)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"quant_method": "gptq", "bits": 4},
            "quantised with gptq, and could not be loaded on cpu.*(optimum|gptq)",
        ),
        ({"quant_method": "exl9"}, "quantised with exl9, which transformers cannot read"),
        ({"group_size": 64, "bits": 4}, "quantised with an unnamed method"),
    ],
)
async def test_quantised_weights_that_cannot_be_read_are_refused(tiny, tmp_path, settings, message):
    config = shutil.copytree(tiny("llama"), tmp_path / "copy") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"quantization_config": settings}))
    with pytest.raises(AgentStopped, match=message):
        async with running(agent_of(config.parent), lesson_of()):
            pass
