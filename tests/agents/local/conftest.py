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
    from agents.local.scoring.model import LoadedModel

    seen, run = [], LoadedModel.run_steps

    def spy(loaded, steps):
        seen.append([(step.tree.start, len(step.tree), not step.tree.prompts[0].labels) for step in steps])
        return run(loaded, steps)

    monkeypatch.setattr(LoadedModel, "run_steps", spy)
    return seen


@pytest.fixture
def as_on_gpu(monkeypatch):
    """Schedule and attend on the CPU as on a GPU."""
    from agents.local import local_setup
    from agents.local.loading import hardware

    monkeypatch.setattr(hardware, "CPU_LIMITS", hardware.GPU_LIMITS)
    monkeypatch.setattr(local_setup, "choose_kernels", lambda *_: None)
