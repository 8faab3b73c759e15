"""Settings, facts and refusals."""

import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file, save_file

from agents import AgentStopped, SlidingWindow
from agents.local import LogProbAgent
from agents.local.loading.checkpoint import Checkpoint
from agents.local.loading.hardware import memory_for_caches
from agents.local.loading.weights import load_weights
from domains import InputError
from tests.agents.local.harness import (
    COLORS,
    GPT2,
    SMOL,
    SQUARES,
    lesson_of,
    preflight_of,
    production,
    running,
)


async def facts_of(agent, lesson=None, **options):
    return await agent.prepare(preflight_of(agent, lesson or lesson_of(), **options))


def _unreachable(*_, **__):
    raise ConnectionError("no route")


@pytest.mark.parametrize(
    "setting",
    [
        {"dtype": "bf16"},
        {"device": "gpu"},
        {"temperature": -1},
        {"temperature": float("nan")},
        {"top_p": 0},
        {"top_p": 1.1},
        {"cache_gb": 0},
        {"chat": "yes"},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        LogProbAgent(GPT2, **setting)


def test_making_an_agent_imports_no_heavy_library():
    code = "import sys, agents.local as a; a.LogProbAgent('x'); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert modules & {"agents", "torch", "transformers"} == {"agents"}


async def test_a_missing_extra_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r'pip install "\.\[local\]"'):
        await facts_of(LogProbAgent(GPT2))


def test_a_revision_pattern_gives_checkpoints_in_training_order(monkeypatch):
    ordered = ["stage1-step900-tokens4B", "stage1-step10000-tokens42B", "stage2-ingredient1-step50-tokens1B"]
    branches = [SimpleNamespace(name=name) for name in ("main", *reversed(ordered))]
    monkeypatch.setattr(
        huggingface_hub, "list_repo_refs", lambda _: SimpleNamespace(branches=branches, tags=[])
    )
    assert LogProbAgent(GPT2, revision="stage*").variants() == [{"revision": name} for name in ordered]
    with pytest.raises(InputError, match="matches nothing"):
        LogProbAgent(GPT2, revision="step*").variants()
    monkeypatch.setattr(huggingface_hub, "list_repo_refs", _unreachable)
    assert not LogProbAgent(GPT2, revision="main").variants()
    with pytest.raises(AgentStopped, match="no route"):
        LogProbAgent(GPT2, revision="stage*").variants()


@pytest.mark.slow
async def test_the_facts_need_no_weights_and_outlast_a_moved_branch(monkeypatch):
    monkeypatch.setattr("agents.local.scoring.model.load_weights", _unreachable)
    facts = await facts_of(LogProbAgent(SMOL))
    assert (len(facts["revision"]), facts["chat"]) == (40, True)
    facts["dtype"] = {"float32": "bfloat16", "bfloat16": "float32"}[facts["dtype"]]
    moved = SimpleNamespace(commit_hash="0" * 40)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda *_, **__: moved)
    assert await facts_of(LogProbAgent(SMOL), recorded=facts) == facts


@pytest.mark.slow
async def test_without_the_hub_a_cached_model_runs_and_another_stops(monkeypatch):
    facts = await facts_of(LogProbAgent(SMOL))
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", _unreachable)
    assert await facts_of(LogProbAgent(SMOL)) == facts
    absent, unchecked = LogProbAgent(SMOL, revision="never-fetched"), []
    with pytest.raises(AgentStopped, match="could not be reached"):
        await facts_of(absent)
    await facts_of(absent, planning=True, unchecked=unchecked)
    assert SMOL in unchecked[0]


async def test_a_folder_is_known_by_its_content(tiny, tmp_path):
    copy = shutil.copytree(tiny("llama"), tmp_path / "copy")
    facts = await facts_of(LogProbAgent(tiny("llama")))
    assert await facts_of(LogProbAgent(copy)) == facts
    weights = load_file(copy / "model.safetensors")
    weights["model.layers.1.mlp.up_proj.weight"] += 1
    save_file(weights, copy / "model.safetensors", {"format": "pt"})
    assert (await facts_of(LogProbAgent(copy), recorded=facts))["revision"] != facts["revision"]


@pytest.mark.slow
async def test_gpt2_is_refused_six_words_but_not_a_prompt_that_fits():
    six = lesson_of(("Narp", "Tovo", "Feglu", "Mib", "Blim", "Zarn"), 36)
    with pytest.raises(InputError, match=r"6 labels.*holds 1,024"):
        await facts_of(LogProbAgent(GPT2), six)
    facts = await facts_of(LogProbAgent(GPT2, memory=SlidingWindow(4)), lesson_of(("Narp", "Tovo"), 12))
    assert facts["chat"] is False


async def test_a_prompt_that_outgrows_the_context_later_is_never_cut(tiny):
    agent = LogProbAgent(tiny("gpt2"))
    async with running(agent, lesson_of()):
        with pytest.raises(AgentStopped, match="holds 2,048"):
            await agent.choose(production(agent, lesson_of(examples=100), 1)[0])


@pytest.mark.parametrize(
    ("family", "settings", "stimuli", "message"),
    [
        ("gemma", {}, SQUARES, "reads only text"),
        ("gpt2", {"chat": True}, COLORS, "no chat template"),
        ("qwen-unclear", {}, COLORS, "Set chat = true"),
    ],
)
async def test_what_cannot_be_run_rightly_is_refused(tiny, family, settings, stimuli, message):
    with pytest.raises(InputError, match=message):
        await facts_of(LogProbAgent(tiny(family), **settings), lesson_of(stimuli=stimuli), planning=True)


@pytest.mark.parametrize("chat", [True, False])
async def test_an_unclear_model_is_read_as_told(tiny, chat):
    assert (await facts_of(LogProbAgent(tiny("qwen-unclear"), chat=chat)))["chat"] is chat


async def test_a_missing_folder_is_not_sought_on_the_hub(tmp_path):
    with pytest.raises(InputError, match="neither a folder"):
        await facts_of(LogProbAgent(tmp_path / "absent"))


def _truncate(path):
    path.write_bytes(path.read_bytes()[:100])


def _drop_a_tensor(path):
    save_file({name: x for name, x in load_file(path).items() if name != "model.norm.weight"}, path)


@pytest.mark.parametrize(
    ("damage", "device", "message"),
    [(_truncate, "cpu", "could not be loaded"), (_drop_a_tensor, "cpu", "lacks"), (Path, "cuda:99", "GPUs")],
)
async def test_a_model_that_does_not_load_stops_the_agent(tiny, tmp_path, damage, device, message):
    copy = shutil.copytree(tiny("llama"), tmp_path / "copy")
    damage(copy / "model.safetensors")
    with pytest.raises(AgentStopped, match=message):
        async with running(LogProbAgent(copy, device=device), lesson_of()):
            pass


async def test_loading_prints_nothing(tiny, capfd):
    agent, lesson = LogProbAgent(tiny("gemma-vision")), lesson_of(stimuli=SQUARES)
    capfd.readouterr()
    async with running(agent, lesson):
        await agent.choose(production(agent, lesson, 1)[0])
    assert capfd.readouterr() == ("", "")


async def test_answers_scored_without_the_generation_prompt_are_not_mixed_with_new_ones(tiny):
    facts = await facts_of(LogProbAgent(tiny("gemma4")))
    assert await facts_of(LogProbAgent(tiny("gemma4")), recorded=facts) == facts
    stored_by_first_release = {name: facts[name] for name in ("revision", "dtype", "chat")}
    with pytest.raises(InputError, match="empty thinking block"):
        await facts_of(LogProbAgent(tiny("gemma4")), recorded=stored_by_first_release)
    assert set(await facts_of(LogProbAgent(tiny("thinking")))) == set(stored_by_first_release)


async def test_a_masked_model_is_refused(tiny, monkeypatch):
    with pytest.raises(InputError, match="masked model"):
        await facts_of(LogProbAgent(tiny("bert")), planning=True)
    # So is one whose configuration does not give it away.
    monkeypatch.setattr(Checkpoint, "require_causal", lambda _: None)
    with pytest.raises(InputError, match="not causal"):
        async with running(LogProbAgent(tiny("bert")), lesson_of()):
            pass


@pytest.mark.parametrize("family", ["llama", "qwen", "gpt2", "gemma-vision"])
@pytest.mark.parametrize("missing", ["tokenizer*", "tokenizer.json"])
async def test_a_folder_without_a_tokenizer_is_refused_by_name(tiny, tmp_path, family, missing):
    copy = shutil.copytree(tiny(family), tmp_path / "copy", ignore=shutil.ignore_patterns(missing))
    with pytest.raises(InputError, match="has no tokenizer"):
        await facts_of(LogProbAgent(copy))


def test_a_model_that_lands_on_the_cpu_is_not_taken_to_be_on_the_gpu(tiny):
    # With no room on a GPU, as with no GPU, transformers puts every layer on the CPU and says nothing.
    with pytest.raises(AgentStopped, match="does not fit in the free memory of the device 'cuda'"):
        load_weights(Checkpoint(tiny("llama"), ""), "float32", "cuda")


@pytest.mark.parametrize(
    ("free_gb", "at_least", "at_most"), [([60], 40, 55), ([30, 10], 4, 16), ([2], 0.1, 1)]
)
def test_caches_get_most_of_the_gpus_free_memory(monkeypatch, free_gb, at_least, at_most):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free_gb[device.index] * 1e9, 80e9))
    devices = [torch.device("cuda", index) for index in range(len(free_gb))]
    assert at_least <= memory_for_caches(devices) / 1e9 <= at_most


async def test_what_a_run_downloaded_is_found_offline_by_name_and_by_pattern(tiny, tmp_path, monkeypatch):
    commits = {None: "a" * 40, "step10": "b" * 40, "step9": "c" * 40}
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    # A download by commit leaves the files, and no note of which branch they are.
    for commit in commits.values():
        shutil.copytree(tiny("llama"), tmp_path / "models--lab--tiny" / "snapshots" / commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(AgentStopped, match="a commit that is cached here: aaaa"):
        await facts_of(LogProbAgent("lab/tiny"))
    with monkeypatch.context() as online:
        for revision, commit in commits.items():
            found = SimpleNamespace(commit_hash=commit)
            online.setattr(huggingface_hub, "get_hf_file_metadata", lambda *_, found=found, **__: found)
            await facts_of(LogProbAgent("lab/tiny", revision=revision))
    assert LogProbAgent("lab/tiny", revision="step*").variants() == [
        {"revision": "step9"},
        {"revision": "step10"},
    ]
    for revision, commit in commits.items():
        assert (await facts_of(LogProbAgent("lab/tiny", revision=revision)))["revision"] == commit


def test_the_description_names_each_sampling_departure():
    assert len(LogProbAgent("lab/absent").describe().departures) == 1
    assert LogProbAgent("lab/absent", top_p=1).describe().departures[1] == "top_p is 1; the paper's is 0.9."
