"""The learner under the real engine."""

import simulation
from agents import AgentStopped, LogProbAgent, SlidingWindow
from domains import ShepardCircles
from simulation import Chains, Scoring, Study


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
