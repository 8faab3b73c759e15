"""Scores against plain uncached passes."""

import asyncio

import numpy as np
import pytest
from attrs import evolve

from agents import SlidingWindow, Wording
from agents.local import local_setup
from agents.local.encoding.pictures import PictureProcessor
from agents.local.fast_path.kernels import CPU_KERNELS
from agents.local.fast_path.tuning import LINEAR_KERNELS, KernelChoice
from agents.local.scoring import model as scoring_model
from tests.agents.local.families import ID, WINDOW
from tests.agents.local.harness import (
    COLORS,
    GPT2,
    NESTED,
    SHARING,
    SMOL,
    SMOL_VLM,
    SQUARES,
    WORDS,
    agent_of,
    assert_exact,
    generation,
    lesson_of,
    production,
    running,
    table,
)
from tests.agents.local.oracle import Oracle

pytestmark = pytest.mark.slow

TEXT = ["llama", "llama-base", "qwen", "thinking", "gemma", "olmo-instruct", "gpt2"]
VISION = ["gemma-vision", "qwen-vision"]
CASES = [(name, COLORS) for name in TEXT + VISION] + [(name, SQUARES) for name in VISION]
IDS = [name + "-images" * (stimuli is SQUARES) for name, stimuli in CASES]
SHORT = Wording(question="Which of {labels}? {stimulus} -> Label: ")


def oracle_of(model):
    return Oracle(model, end="<eos>" if "olmo" in model else "<end>")


@pytest.mark.parametrize(("family", "stimuli"), CASES, ids=IDS)
async def test_each_family_matches_the_oracle_as_its_memory_fills_and_slides(tiny, passes, family, stimuli):
    agent, oracle = agent_of(tiny(family)), oracle_of(tiny(family))
    async with running(agent, lesson_of(stimuli=stimuli)) as context:
        assert context.recorded["scoring_path"] == "fast"
        for labels in (SHARING, NESTED):
            trials, found = await generation(agent, lesson_of(labels, stimuli=stimuli), 6)
            assert_exact(found, oracle, trials)
            assert np.diff(found).std(axis=0).min() > 0.01, "the scores must depend on the prompt"
    assert passes[-1][0][0] > 4 * WINDOW


@pytest.mark.parametrize(("family", "stimuli"), CASES, ids=IDS)
async def test_naming_batches_match_the_oracle(tiny, family, stimuli):
    agent, lesson = agent_of(tiny(family)), lesson_of(("Red", "Dark red", "Grün"), 0, stimuli)
    trials = [lesson.trial("production", position, 40 * position) for position in range(4)]
    async with running(agent, lesson), agent.learning(lesson):
        assert_exact(table(await agent.choose_batch(trials)), oracle_of(agent.model), trials)


@pytest.mark.parametrize(("family", "stimuli"), [("llama", COLORS), ("gemma-vision", SQUARES)])
@pytest.mark.parametrize(("linear", "name"), list(zip(LINEAR_KERNELS, CPU_KERNELS, strict=True)))
async def test_each_cpu_kernel_is_exact_in_small_blocks(tiny, monkeypatch, linear, name, family, stimuli):
    # Blocks this small end inside images.
    monkeypatch.setitem(CPU_KERNELS, name, evolve(CPU_KERNELS[name], block=7))
    monkeypatch.setattr(local_setup, "choose_kernels", lambda *_: KernelChoice(linear, name))
    agent, lesson = agent_of(tiny(family)), lesson_of(NESTED, stimuli=stimuli)
    async with running(agent, lesson) as context:
        trials, found = await generation(agent, lesson, 5)
    assert context.recorded["scoring_path"] == "fast"
    assert_exact(found, oracle_of(agent.model), trials)


@pytest.mark.parametrize(("family", "stimuli"), [("qwen", COLORS), *((name, SQUARES) for name in VISION)])
async def test_chains_that_share_passes_match_the_oracle(tiny, as_on_gpu, passes, family, stimuli):
    agent = agent_of(tiny(family))
    lessons = [lesson_of(labels, 2 + i, stimuli, i) for i, labels in enumerate((WORDS, SHARING, NESTED))]
    async with running(agent, lessons[-1]):
        results = await asyncio.gather(*(generation(agent, lesson, 5) for lesson in lessons))
    assert max(len({start for start, _, _ in steps}) for steps in passes) > 1
    for trials, found in results:
        assert_exact(found, oracle_of(agent.model), trials)


@pytest.mark.parametrize(("family", "stimuli"), [("qwen", COLORS), ("gemma-vision", SQUARES)])
async def test_a_template_can_be_left_unused(tiny, family, stimuli):
    agent, lesson = agent_of(tiny(family), chat=False), lesson_of(NESTED, stimuli=stimuli)
    async with running(agent, lesson):
        trials, found = await generation(agent, lesson, 4)
    assert_exact(found, oracle_of(agent.model), trials, chat=False)


@pytest.mark.parametrize("family", ["llama-base", "gpt2"])
async def test_a_prompt_may_begin_with_its_stimulus(tiny, family):
    wording = Wording(naming="{stimulus} is called")
    agent, lesson = agent_of(tiny(family), wording=wording), lesson_of(examples=0)
    trials = [lesson.trial("production", position, position) for position in range(3)]
    async with running(agent, lesson):
        found = table([await agent.choose(trial) for trial in trials])
    assert_exact(found, oracle_of(agent.model), trials, wording=wording)


@pytest.mark.parametrize(("family", "count"), [("llama", 1), ("llama-base", 1), ("gemma", 1), ("qwen", 0)])
async def test_one_bos_reaches_a_model_that_wants_one(tiny, family, count):
    agent, lesson, seen = agent_of(tiny(family)), lesson_of(), []
    async with running(agent, lesson) as context:
        embedding = context.runner.loaded.model.get_input_embeddings()
        embedding.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[0][0].tolist()))
        await generation(agent, lesson, 3)
    assert seen.count(ID["<bos>"]) == seen[:1].count(ID["<bos>"]) == count


@pytest.mark.parametrize(("family", "path"), [("bloom", "cached"), ("stray-window", "plain")])
async def test_an_unfamiliar_architecture_leaves_the_fast_path(tiny, family, path):
    agent, lesson = agent_of(tiny(family)), lesson_of(NESTED)
    async with running(agent, lesson) as context:
        trials, found = await generation(agent, lesson, 3)
    assert context.recorded["scoring_path"].startswith(path)
    assert_exact(found, oracle_of(agent.model), trials)


@pytest.mark.parametrize(("family", "stimuli"), [("llama", COLORS), *((name, SQUARES) for name in VISION)])
async def test_a_fast_path_that_is_silently_wrong_is_not_used(tiny, monkeypatch, family, stimuli):
    positions = scoring_model.positions_of
    monkeypatch.setattr(
        scoring_model, "positions_of", lambda model, tree: positions(model, tree) - tree.start
    )
    agent, lesson = agent_of(tiny(family)), lesson_of(stimuli=stimuli)
    async with running(agent, lesson) as context:
        trials, found = await generation(agent, lesson, 2)
    assert "differ from a plain pass" in context.recorded["scoring_path"]
    assert_exact(found, oracle_of(agent.model), trials)


async def test_each_image_is_preprocessed_and_encoded_once(tiny, monkeypatch):
    agent, lesson, processed, encoded = agent_of(tiny("gemma-vision")), lesson_of(stimuli=SQUARES), [], []
    pixels = PictureProcessor.pixels
    async with running(agent, lesson) as context:
        monkeypatch.setattr(
            PictureProcessor, "pixels", lambda self, some: processed.extend(some) or pixels(self, some)
        )
        tower = context.runner.loaded.model.model.vision_tower
        tower.register_forward_hook(lambda _, __, output: encoded.extend(output.last_hidden_state))
        for _ in range(2):
            trials, _ = await generation(agent, lesson, 6)
    assert len(processed) == len(encoded) == len({trial.stimulus.shown.digest for trial in trials})


@pytest.mark.parametrize(("model", "end"), [(SMOL, "<|im_end|>"), (GPT2, None)])
async def test_real_text_models_match_the_oracle(model, end):
    agent, oracle = agent_of(model, memory=SlidingWindow(1), wording=SHORT), Oracle(model, end)
    async with running(agent, lesson_of()) as context:
        for labels in (("Tovo", "Tovi"), ("Mib", "Mibo")):
            trials = production(agent, lesson_of(labels, 1), 3)
            assert_exact(
                table([await agent.choose(trial) for trial in trials]), oracle, trials, wording=SHORT
            )
    assert context.recorded["scoring_path"] == "fast"


async def test_smolvlm_matches_the_oracle_on_images():
    agent, lesson = agent_of(SMOL_VLM, wording=SHORT), lesson_of(("Mib", "Mibo"), 1, SQUARES)
    (trial,) = production(agent, lesson, 1)
    async with running(agent, lesson) as context:
        found = table([await agent.choose(trial)])
    assert (context.recorded["scoring_path"], agent.tokens_per_picture) == ("fast", 64)
    assert_exact(found, Oracle(SMOL_VLM, "<end_of_utterance>", space=" "), [trial], wording=SHORT)


async def test_bfloat16_is_about_as_close_to_float32_as_the_stock_pass(monkeypatch):
    # Kernels round differently, and would otherwise be chosen by timing them.
    monkeypatch.setattr(local_setup, "choose_kernels", lambda *_: KernelChoice("torch", "products"))
    agent = agent_of(SMOL, dtype="bfloat16", memory=SlidingWindow(1, 2), wording=SHORT)
    lesson = lesson_of(("Narp", "Tovo", "Feglu", "Blim"), 2)
    async with running(agent, lesson) as context:
        trials, found = await generation(agent, lesson, 4)
    assert context.recorded["scoring_path"] == "fast"
    oracles = (Oracle(SMOL, dtype=dtype) for dtype in ("float32", "bfloat16"))
    exact, stock = (np.array([oracle.log_probs(trial, SHORT) for trial in trials]) for oracle in oracles)
    print(f"mean error {np.abs(found - exact).mean():.3f}, stock {np.abs(stock - exact).mean():.3f}")
    assert np.abs(found - exact).mean() <= 1.5 * np.abs(stock - exact).mean()
