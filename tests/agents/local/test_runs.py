"""The learner under the real engine."""

import shutil

import pytest
from safetensors.torch import load_file, save_file

import simulation
from agents import AgentStopped, LogProbAgent, SlidingWindow
from domains import InputError, ShepardCircles, WCSColors
from simulation import Chains, Naming, Scoring, Study

pytestmark = pytest.mark.slow


def _study(model):
    agent = LogProbAgent(model, dtype="bfloat16", temperature=30, top_p=1, memory=SlidingWindow(2, 3))
    chains = Chains(vocabulary_sizes=[2], replicates=2, generations=1, examples_per_word=2)
    return Study(
        domain=ShepardCircles(), agents={"tiny": agent}, chains=chains, scoring=Scoring(references=[])
    )


async def test_an_image_chain_stopped_mid_generation_resumes_to_the_same_answers(tiny, tmp_path, monkeypatch):
    async def run(folder):
        return await simulation.run_async(_study(tiny("gemma-vision")), folder, progress=False, report=False)

    whole, choose = await run(tmp_path / "whole"), LogProbAgent.choose

    async def stop_at_thirty(agent, trial):
        if trial.position == 30:
            raise AgentStopped("Enough.")
        return await choose(agent, trial)

    with monkeypatch.context() as patch:
        patch.setattr(LogProbAgent, "choose", stop_at_thirty)
        assert not (await run(tmp_path / "broken")).finished
    resumed = await run(tmp_path / "broken")
    assert whole.finished
    assert resumed.finished
    expected, found = ([(p["label"], p["log_probs"]) for p in each.prompts()] for each in (whole, resumed))
    assert len(expected) == 2 * (4 + 64)
    assert found == expected


def _name_colors(agent, folder):
    naming, scoring = Naming(labels=["Dark", "Light"]), Scoring(need="uniform", references=[])
    study = Study(domain=WCSColors(), agents={"tiny": agent}, naming=naming, scoring=scoring)
    return simulation.run(study, folder, progress=False, report=False)


def test_new_weights_in_the_folder_are_refused_after_the_run_has_finished(tiny, tmp_path):
    copy = shutil.copytree(tiny("llama"), tmp_path / "llama")
    assert _name_colors(LogProbAgent(tiny("llama")), tmp_path / "run").finished
    assert _name_colors(LogProbAgent(copy), tmp_path / "run").finished
    weights = load_file(copy / "model.safetensors")
    weights["model.norm.weight"] += 1
    save_file(weights, copy / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="weights: 'folder-"):
        _name_colors(LogProbAgent(copy), tmp_path / "run")


class Refusing(LogProbAgent):
    async def choose(self, trial):
        raise ValueError("asked through choose")


def test_a_subclass_is_asked_through_choose_where_trials_have_no_history(tiny, tmp_path):
    with pytest.raises(Exception, match="asked through choose"):
        _name_colors(Refusing(tiny("llama"), memory=SlidingWindow(0)), tmp_path)
