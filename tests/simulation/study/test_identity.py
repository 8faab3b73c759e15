"""What a run knows of an agent: every change that affects its answers is refused, and no other."""

import inspect
import json
import re
import sqlite3
import threading
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import attrs
import numpy as np
import pytest

from agents import BUILT_IN_AGENTS, ExemplarAgent, LogProbAgent, SlidingWindow, Wording
from agents.interface import COMMON_SETTINGS
from domains import InputError, Transform
from simulation import Sweep, load_study
from tests.learners import Paid, Reader, Spy, Wanderer, quick, small_study


def once(agent, folder, generations=1):
    return quick(small_study({"a": agent}, generations=generations), folder)


class Anything(Wanderer):
    def __init__(self, **options):
        super().__init__()
        self.options = options


class Namesakes(Wanderer):
    def __init__(self, kind="a", stimuli="a", show=0, memory=0, transform="a", wording="a"):
        super().__init__()
        self.own = (kind, stimuli, show, memory, transform, wording)


@pytest.mark.parametrize("cls", [Namesakes, Anything])
@pytest.mark.parametrize("name", ["kind", "stimuli", "show", "memory", "transform", "wording"])
def test_an_argument_with_the_name_of_one_of_ours_counts(tmp_path, cls, name):
    once(cls(**{name: 1}), tmp_path)
    assert once(cls(**{name: 1}), tmp_path).finished
    with pytest.raises(InputError, match=f"{name}: 1 -> 2"):
        once(cls(**{name: 2}), tmp_path)


class Forwarding(ExemplarAgent):
    def __init__(self, **settings):
        super().__init__(c=1.0, **settings)


class Pausing(Wanderer):
    def __init__(self, bias=0):
        super().__init__()
        self.bias = bias


class Inheriting(Pausing):
    def __init__(self, **settings):
        super().__init__(**settings)


@pytest.mark.parametrize(("cls", "name"), [(Forwarding, "c"), (Inheriting, "bias")])
def test_a_setting_that_a_constructor_reaches_through_kwargs_counts(tmp_path, cls, name):
    once(cls(), tmp_path)
    changed = cls()
    setattr(changed, name, 3)
    with pytest.raises(InputError, match=f"{name}: .* -> 3"):
        once(changed, tmp_path)


def test_writing_out_a_default_that_kwargs_reach_is_no_change(tmp_path):
    once(Forwarding(), tmp_path)
    assert once(Forwarding(space="features"), tmp_path, generations=2).finished


class Loading(Wanderer):
    def __init__(self, source: Path, api_key: str = ""):
        super().__init__()
        self.source, self.api_key = source, api_key.upper()


class Shortening(Wanderer):
    def __init__(self, source):
        super().__init__()
        self.source = Path(source).name


def folder_with(path, weights):
    path.mkdir(parents=True, exist_ok=True)
    (path / "weights.txt").write_text(weights)
    return path


@pytest.mark.parametrize(("cls", "kind"), [(Loading, Path), (Shortening, Path), (Shortening, str)])
def test_another_folder_of_the_same_name_is_refused(tmp_path, cls, kind):
    once(cls(kind(folder_with(tmp_path / "small" / "final", "1"))), tmp_path / "out")
    with pytest.raises(InputError, match="source"):
        once(cls(kind(folder_with(tmp_path / "large" / "final", "2"))), tmp_path / "out")


def test_a_folder_may_move_and_its_contents_may_not_change(tmp_path):
    once(Loading(folder_with(tmp_path / "here" / "final", "1"), "sk-first"), tmp_path / "out")
    moved = (tmp_path / "here").rename(tmp_path / "there") / "final"
    assert once(Loading(moved, "sk-second"), tmp_path / "out").finished
    with pytest.raises(InputError, match="source"):
        once(Loading(folder_with(moved, "2")), tmp_path / "out")
    assert b"sk-" not in (tmp_path / "out" / "run.sqlite").read_bytes().lower()


@pytest.mark.parametrize("cls", [Loading, Shortening])
@pytest.mark.parametrize("named", ["final", "final/model.pt"])
def test_new_weights_are_refused_where_their_path_is_given_as_text(tmp_path, cls, named):
    folder, source = folder_with(tmp_path / "final", "notes"), str(tmp_path / named)
    (folder / "model.pt").write_text("1")
    once(cls(source), tmp_path / "out")
    folder_with(folder, "other notes")
    assert once(cls(source), tmp_path / "out", generations=2).finished
    (folder / "model.pt").write_text("2")
    with pytest.raises(InputError, match=r"weight_files\..*source"):
        once(cls(source), tmp_path / "out", generations=2)


def test_an_agent_may_save_its_own_weights_into_a_folder_given_as_text(tmp_path):
    folder = folder_with(tmp_path / "saved", "notes")
    for generations in (1, 2, 3):
        assert once(Loading(str(folder)), tmp_path / "out", generations).finished
        (folder / f"generation-{generations}.pt").write_text("1")


class Kernel:
    def __init__(self, width):
        self._width, self.itself, self.library, self.lock = width, self, np, threading.Lock()


def network(seed):
    torch = pytest.importorskip("torch")
    torch.manual_seed(seed)
    return torch.nn.Sequential(torch.nn.Linear(2, 2))


@pytest.mark.parametrize(
    "make",
    [
        Kernel,
        lambda number: Kernel(Kernel(np.full(3, number))),
        lambda number: SimpleNamespace(rate=number),
        lambda number: Fraction(number, 7),
        lambda number: re.compile("a" * number),
        pytest.param(network, marks=pytest.mark.slow),
    ],
)
def test_an_object_counts_by_what_it_holds(tmp_path, make):
    once(Anything(part=make(1)), tmp_path)
    assert once(Anything(part=make(1)), tmp_path).finished
    with pytest.raises(InputError, match="part"):
        once(Anything(part=make(2)), tmp_path)


@pytest.mark.slow
def test_new_weights_in_a_models_folder_are_refused_after_the_run_has_finished(tmp_path):
    families = pytest.importorskip("tests.agents.local.families")
    from safetensors.torch import load_file, save_file

    folder = tmp_path / "model"
    folder.mkdir()
    families.build("llama", folder)
    study = small_study({"a": LogProbAgent(folder)}, vocabulary_sizes=[2], replicates=1, generations=1)
    assert quick(study, tmp_path / "out").finished
    weights = {name: -values for name, values in load_file(folder / "model.safetensors").items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="weights"):
        quick(study, tmp_path / "out")


def test_the_order_of_a_sweeps_keys_and_values_buys_nothing(tmp_path):
    def study(values):
        return small_study({"a": Sweep(Paid, values)}, replicates=1, generations=1)

    first = quick(study({"flavor": [1, 2], "pause": [0]}), tmp_path)
    again = quick(study({"pause": [0], "flavor": [2, 1]}), tmp_path)
    assert [(s.agent, s.calls) for s in again.status] == [(s.agent, s.calls) for s in first.status]


class Windowed(Wanderer):
    def __init__(self, window: int = 1, stride: str = "short"):
        super().__init__()
        self.own = (window, stride)


class Measuring(Spy):
    def __init__(self, **common):
        super().__init__(**common)
        self.slots = self.memory.window


class Bare(Wanderer):
    def __init__(self):
        self.slots = self.memory.window


@pytest.fixture
def from_file(study_file, monkeypatch):
    def load(cls, settings):
        monkeypatch.setattr(f"tests.learners.{cls.__name__}", cls, raising=False)
        table = f'[agents.a]\nkind = "tests.learners:{cls.__name__}"\n{settings}'
        return load_study(study_file(table)).agents["a"]

    return load


def test_a_plug_ins_own_window_and_stride_reach_it(from_file):
    agent = from_file(Windowed, 'window = 3\nstride = "long"')
    assert (agent.own, agent.memory) == ((3, "long"), SlidingWindow())


@pytest.mark.parametrize("cls", [Measuring, Bare])
def test_a_constructor_sees_the_memory_that_a_study_file_gives(from_file, cls):
    assert from_file(cls, "window = 3").slots == Measuring(memory=SlidingWindow(3)).slots == 3


@pytest.mark.parametrize("kind", BUILT_IN_AGENTS)
def test_every_setting_of_a_built_in_agent_is_either_stated_or_free(kind):
    cls = BUILT_IN_AGENTS[kind]
    stated, free = {*cls.stated_identity.settings, *cls.stated_identity.added}, set(cls.free_settings)
    settings = set(inspect.signature(cls).parameters) - {*COMMON_SETTINGS, "wording"}
    assert settings <= stated | free
    assert not stated & free


def forget(folder, *path):
    """Take a setting out of the stored condition, as if an earlier release had written it."""
    with closing(sqlite3.connect(folder / "run.sqlite")) as db, db:
        record = table = json.loads(db.execute("SELECT json FROM conditions").fetchone()[0])
        for key in path[:-1]:
            table = table[key]
        del table[path[-1]]
        db.execute("UPDATE conditions SET json = ?", [json.dumps(record)])


@pytest.mark.parametrize(
    "path",
    [
        ("identity", "wording", "acknowledgement"),
        ("identity", "memory", "stride"),
        ("identity", "transform", "offset"),
        ("design", "noise"),
    ],
    ids="/".join,
)
def test_a_setting_that_came_later_has_its_default_in_an_old_run(tmp_path, path):
    once(Reader(transform=Transform(scale=2)), tmp_path)
    forget(tmp_path, *path)
    with pytest.raises(InputError, match=r"acknowledgement: 'OK\.' -> 'Yes'"):
        once(Reader(transform=Transform(scale=2), wording=Wording(acknowledgement="Yes")), tmp_path)
    results = once(Reader(transform=Transform(scale=2)), tmp_path, generations=2)
    assert len(list(results.prompts())) == results.status[0].answered


def test_an_agents_setting_that_came_later_has_its_earlier_value_in_an_old_run(tmp_path, monkeypatch):
    once(ExemplarAgent(c=1), tmp_path)
    forget(tmp_path, "identity", "settings", "space")
    stated = attrs.evolve(ExemplarAgent.stated_identity, added={"space": "features"})
    monkeypatch.setattr(ExemplarAgent, "stated_identity", stated)
    with pytest.raises(InputError, match="space: 'features' -> 'coordinates'"):
        once(ExemplarAgent(c=1, space="coordinates"), tmp_path)
    assert once(ExemplarAgent(c=1), tmp_path, generations=2).finished
