"""A real llama.cpp server, with a small real model."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import httpx
import pytest

from agents import OpenAIAgent, Wording
from domains import InputError
from simulation import Results
from tests.agents.hosted.rig import AWKWARD_LABELS, run, running, small_study, trial


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    program, model = shutil.which("llama-server"), os.environ.get("IICLL_GGUF", "")
    if not program or not Path(model).is_file():
        pytest.skip("needs llama-server on PATH, and IICLL_GGUF set to a chat model's GGUF file")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size 1024 --parallel 1 --threads 1 --offline".split()
    log, url = tmp_path_factory.mktemp("llama") / "log", f"http://127.0.0.1:{port}"
    with (
        log.open("w") as output,
        subprocess.Popen([program, "--model", model, *options], stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + 120
            while not is_ready(url):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield url
        finally:
            server.kill()


def is_ready(url):
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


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
