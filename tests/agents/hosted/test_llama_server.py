"""A real llama.cpp server, with a small real model."""

import pytest

from agents import OpenAIAgent, Wording
from domains import InputError
from simulation import Results
from tests.agents.hosted.rig import AWKWARD_LABELS, run, running, small_study, trial
from tests.fakes.llama_server import llama_server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama") / "log") as url:
        yield url


def agent_for(address, dialect, **settings):
    return OpenAIAgent("smollm", base_url=address, dialect=dialect, concurrency=1, **settings)


def tiny_study(folder, agent):
    return small_study(
        folder, {"a": agent}, count=3, replicates=1, examples_per_word=1, comprehension_check=False
    )


def test_a_grammar_runs_a_chain(address, tmp_path):
    results = run(tiny_study(tmp_path, agent_for(address, "llama.cpp")), tmp_path / "out")
    (status,) = results.status
    assert results.finished
    assert status.outcomes == {"ok": 2 + 2 * 3}
    assert status.usage.input > 6 * 80


def test_the_wrong_dialect_is_named_and_stores_no_label(address, tmp_path):
    with pytest.raises(InputError, match=r"answers in prose.*'vllm'"):
        run(tiny_study(tmp_path, agent_for(address, "vllm", max_tokens=6)), tmp_path / "out")
    (status,) = Results(tmp_path / "out").status
    assert (status.answered, status.invalid) == (0, status.calls)


@pytest.mark.parametrize("dialect", ["llama.cpp", "openai"])
async def test_a_label_of_awkward_characters_comes_back_whole(address, dialect):
    label = " ".join(AWKWARD_LABELS[:5])
    agent = agent_for(address, dialect, wording=Wording(question="{stimulus}"))
    async with running(agent):
        assert (await agent.choose(trial(labels=(label,)))).label == label
