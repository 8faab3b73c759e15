"""Study files."""

import re

import pytest

from agents import SlidingWindow
from domains import InputError, Transform
from simulation import load_study, plan
from tests.learners import quick

NN = '[agents.nn]\nkind = "nearest-neighbor"\n'
OFFLINE = '[scoring]\nneed = "uniform"\nreferences = []\n'
TABLE = '[domain]\nkind = "table"\npath = "points.csv"\nid = "name"\nfeatures = ["x"]\n'


@pytest.fixture
def write(tmp_path):
    (tmp_path / "points.csv").write_text("name,x\n" + "".join(f"p{i},{i}\n" for i in range(30)))

    def save(text, name="study.toml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NN + "[chain]", "'chain'. Did you mean 'chains'?"),
        (NN + "[chains]\nreplicate = 2", "'replicate'. Did you mean 'replicates'?"),
        (NN + "windw = 2", "[agents.nn]: 'windw'. Did you mean 'window'?"),
        (NN + "generations = 2", "'generations' does not belong in [agents.nn]. It goes under [chains]."),
        ("replicates = 2\n" + NN, "top of the study file. It goes under [chains], or under [naming]."),
        (NN + "sweep = { noise = [0.1] }", "It goes under [chains]."),
        (NN + "[chains]\nseed = 2", "It goes at the top of the file"),
        (NN + "[chains]\nwindow = 2", "It goes under [agents.NAME]."),
        (NN + "[chains]\nsweep = { window = [2] }", "An agent's own settings are swept under [agents.NAME]"),
        (NN + "[chains]\nmax_cost = 2", "It goes under [budget]."),
        (NN + "c = 2", 'It goes under [agents.NAME] with kind = "exemplar" or "prototype".'),
        (NN + "rotate = 2", "It goes in an agent's transform = { rotate = ... }."),
        ('[domain]\nkind = "wcs"\nsigma = 2\n' + NN, '[scoring], or under [domain] with kind = "table"'),
        (NN + 'window = "10"', "agents.nn.window must be a whole number, not '10'"),
        (NN + "window = -1", "'window' must be >= 0"),
        (NN + "[chains]\nreplicates = true", "chains.replicates must be a whole number"),
        (NN + "[chains]\nreplicates = 2.5", "chains.replicates must be a whole number"),
        (NN + '[chains]\nstop_on_collapse = "false"', "must be true or false"),
        (NN + "[chains]\nvocabulary_sizes = 3", "must be a list"),
        (NN + "[chains]\nvocabulary_sizes = [2, 2]", "repeats 2"),
        (NN + "[chains]\nvocabulary_sizes = [60]", "need 360 stimuli"),
        (NN + "[chains]\nvocabulary_sizes = [501]", "from 2 to 500"),
        (NN + "[chains]\ngenerations = 100001", "from 1 to 100,000"),
        (NN + "[chains]\nreplicates = 20000", "limits for one run are 100,000"),
        (NN + '[chains]\nlabels = ["a", "b"]', "a chain needs 14"),
        (NN + "[chains]\n[naming]", "not both"),
        (NN + "[naming]\n" + OFFLINE, "a naming study has none"),
        (NN + '[scoring]\nfit = "papre"', "Did you mean 'paper'?"),
        (NN + '[scoring]\nneed = "unifrom"', "Did you mean 'uniform'?"),
        (NN + '[scoring]\nneed = "uniform"\nreferences = ["english"]', "Unknown reference 'english'"),
        (NN + OFFLINE + "sigma = 0", "sigma must be a positive number"),
        (NN + TABLE, "sigma is required"),
        (NN + TABLE.replace('"x"', '"y"'), "lacks 'y'"),
        (NN + 'transform = { scale = "big" }', "transform.scale must be a number or a list"),
        (NN + 'space = "coordinates"\ntransform = { scale = 2 }\n' + OFFLINE, "does nothing with"),
        (NN + 'api_key = "secret"', "environment only"),
        (NN + 'sweep = { space = "features" }', "sweep.space must be a list"),
        (
            NN + "transform = { scale = 9 }\nsweep = { transform = [{ offset = 1 }, { offset = 2 }] }",
            "replaces the whole of agents.nn.transform, so 'scale' would be lost",
        ),
        (NN + "sweep = { spce = [1] }", "Did you mean 'space'?"),
        (NN.replace("neighbor", "neighbour"), "Did you mean 'nearest-neighbor'?"),
        ('[agents.e]\nkind = "exemplar"', "agents.e.c is required"),
        ('[agents]\nkind = "exemplar"', "agents.kind must be a table"),
        ("[agents.e]", "agents.e.kind is required"),
        ("seed = 1", "at least one named agent"),
        ("seed = ", "not valid TOML"),
        ('[agents.a]\nkind = "nowhere:Mine"', "Put nowhere.py in"),
        ('[agents.a]\nkind = "tests.learners:Wandrer"', "Did you mean 'Wanderer'?"),
        ('[agents.a]\nkind = "tests.learners:Line"', "must be a subclass of Agent"),
    ],
)
def test_bad_input_is_refused_by_name_before_any_work(write, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan(write(text))


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        (
            "unfinished",
            "from agents import Agent\nclass A(Agent):\n    async def chose(self, t): ...",
            "define choose",
        ),
        ("crashing", "x = 1\nimport absent_package", r"ModuleNotFoundError at .*crashing.py, line 2"),
        ("garbled", "class A(", r"SyntaxError.*garbled.py, line 1"),
        ("random", "", "already loaded"),
    ],
)
def test_a_broken_plug_in_is_pointed_at(write, monkeypatch, tmp_path, name, code, message):
    monkeypatch.syspath_prepend(tmp_path)
    write(code, f"{name}.py")
    with pytest.raises(InputError, match=message):
        load_study(write(f'[agents.a]\nkind = "{name}:A"'))


def test_common_settings_reach_an_agent_whose_constructor_lacks_them(write):
    text = '[agents.a]\nkind = "tests.learners:Wanderer"\nwindow = 3\nstride = 2\n'
    text += "transform = { scale = [1, 2, 3] }"
    agent = load_study(write(text)).agents["a"]
    assert (agent.memory, agent.transform) == (SlidingWindow(3, 2), Transform(scale=(1, 2, 3)))


def test_sweeps_and_tags_become_names_and_columns(write, tmp_path):
    agents = (
        '[agents.e]\nkind = "exemplar"\nsweep = { c = [1, 2.5], space = ["features", "coordinates"] }\n'
        'tags = { family = "memory", beta = 7 }\n'
    )
    path = write(f"{TABLE}{NN}{agents}[chains]\ngenerations = 1\n[scoring]\nsigma = 2")
    assert set(quick(path, tmp_path / "out", agents=["nn"]).generations.agent) == {"nn"}
    table = quick(path, tmp_path / "out").generations.drop_duplicates("agent").set_index("agent")
    assert len(table) == 5
    row = table.loc["e[c=2.5,space=features]"]
    assert (row.c, row.space, row.family, row.agent_beta) == (2.5, "features", "memory", 7)
    assert table.loc["nn", ["c", "family"]].isna().all()
    with pytest.raises(InputError, match="Unknown agent 'n'"):
        quick(path, tmp_path / "out", agents=["n"])


def test_an_unknown_key_is_answered_with_each_valid_key_once(write):
    with pytest.raises(InputError) as caught:
        load_study(write(NN + "colour = 2"))
    valid = str(caught.value).partition("Valid: ")[2].removesuffix(".").split(", ")
    assert {"space", "window", "tags"} <= set(valid)
    assert len(valid) == len(set(valid))
