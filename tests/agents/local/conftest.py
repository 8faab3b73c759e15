from functools import cache

import pytest


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A function from a family's name to the folder of its tiny model."""
    from tests.agents.local.families import build

    @cache
    def folder(name):
        path = tmp_path_factory.mktemp("model") / name
        path.mkdir()
        build(name, path)
        return str(path)

    return folder


@pytest.fixture
def passes(monkeypatch):
    """The steps of each fast pass so far, as (cached tokens, new rows, whether it is a prefix)."""
    from agents.local.network import Network

    seen, run = [], Network.run

    def spy(network, steps):
        seen.append([(step.start, len(step.tokens), not step.prompt.labels) for step in steps])
        return run(network, steps)

    monkeypatch.setattr(Network, "run", spy)
    return seen


@pytest.fixture
def as_on_gpu(monkeypatch):
    """Schedule and attend on the CPU as on a GPU."""
    from agents.local import attention, hardware, kernels

    monkeypatch.setattr(hardware, "CPU_PACE", hardware.GPU_PACE)
    monkeypatch.setattr(attention, "kernels_for", lambda query: kernels.FUSED)
