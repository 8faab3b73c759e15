"""Edited plug-in code must not return the old results, or mix two learners in a chain."""

import importlib
import os
import subprocess
import sys
import types
from pathlib import Path

import pytest

from agents import Agent, Choice
from domains import InputError
from simulation import Results
from tests.learners import quick, small_study

ROOT = Path(__file__).parents[3]
REFUSAL = "--accept-code-change"
PLUG_IN = '''
"""A learner."""
import os
from math import floor as rounded

import sibling
from agents import Agent, Choice

SHIFT = 1
TABLE = {"step": 1}
TABLE.update(extra=2)
if len("ab") == 2:
    SIDE = 0
else:
    SIDE = 1
UNUSED = 5


def helper(trial):
    return trial.stimulus.index * 3


class Base(Agent):
    offset = 7


class Mine(Base):
    async def choose(self, trial):
        """Pick a word."""
        total = helper(trial) + SHIFT + TABLE["step"] + SIDE + self.offset + sibling.amount()  # all of it
        return Choice(trial.labels[rounded(total / 2) % len(trial.labels)])


def main():
    print("The rest of a script")
'''
SIBLING = "import cousin\n\ndef amount():\n    return 11 + cousin.MORE\n"
EDITS = {
    "a method": ("total / 2", "total / 4"),
    "a helper": ("index * 3", "index * 5"),
    "a constant": ("SHIFT = 1", "SHIFT = 2"),
    "a table": ('"step": 1', '"step": 2'),
    "a later change to a table": ("extra=2", "step=22"),
    "a branch": ('"ab"', '"abc"'),
    "an import": ("import floor", "import ceil"),
    "a base class": ("offset = 7", "offset = 8"),
    "a line below the class": ("def main():", "Mine.offset = 8\ndef main():"),
    "a sibling module": ("return 11", "return 12"),
    "a module that the sibling imports": ("MORE = 0", "MORE = 1"),
}
HARMLESS_EDITS = {
    "a comment": ("# all of it", "# the sum\n        # of it all"),
    "a docstring": ('"""Pick a word."""', '"""Choose\n        a word."""'),
    "the layout": ("trial.stimulus.index * 3", "(\n        trial.stimulus.index*3\n    )"),
    "an unused constant": ("UNUSED = 5", "UNUSED = 6"),
    "an unused import": ("import os", "import os, re"),
    "the rest of a script": ("The rest", "More"),
    "a comment in a sibling": ("import cousin\n", "import cousin  # for MORE\n"),
}


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Write the plug-in and its siblings, and return a function that replaces text in them."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    files = {"mine": PLUG_IN, "sibling": SIBLING, "cousin": "MORE = 0\n"}
    for name, text in files.items():
        (tmp_path / f"{name}.py").write_text(text)

    def replace(old, new):
        (path,) = [path for path in tmp_path.glob("*.py") if old in path.read_text()]
        path.write_text(path.read_text().replace(old, new))

    yield replace
    for name in files:
        sys.modules.pop(name, None)


@pytest.fixture
def study(study_file):
    return lambda generations=1: study_file('[agents.a]\nkind = "mine:Mine"', f"generations = {generations}")


@pytest.mark.parametrize("change", EDITS)
def test_edited_code_is_refused(edit, study, tmp_path, change):
    quick(study(), tmp_path / "out")
    edit(*EDITS[change])
    with pytest.raises(InputError, match=REFUSAL):
        quick(study(), tmp_path / "out")


@pytest.mark.parametrize("change", HARMLESS_EDITS)
def test_an_edit_that_cannot_affect_answers_resumes(edit, study, tmp_path, change):
    quick(study(), tmp_path / "out")
    edit(*HARMLESS_EDITS[change])
    assert quick(study(2), tmp_path / "out").finished


LOADERS = {
    "JSON": "import json\nDATA = json.loads(FILE.read_text())",
    "a with block": "with FILE.open() as file:\n    DATA = [int(file.read())]",
    "NumPy": "import numpy\nDATA = numpy.loadtxt(FILE)",
    "pandas": "import pandas\nDATA = pandas.read_csv(FILE, header=None)",
}


@pytest.mark.parametrize("loader", LOADERS)
@pytest.mark.parametrize("place", ["SHIFT = 1", "MORE = 0"])
def test_a_changed_file_that_is_read_on_import_is_refused(edit, study, tmp_path, loader, place):
    def launch(number):
        (tmp_path / "data.txt").write_text(str(number))
        for name in ("mine", "sibling", "cousin"):  # as in a new process
            sys.modules.pop(name, None)
        return quick(study(), tmp_path / "out")

    opening = "from pathlib import Path\nFILE = Path(__file__).with_name('data.txt')"
    edit(place, f"{opening}\n{LOADERS[loader]}\n{place} + len(str(DATA))")
    launch(3)
    assert launch(3).finished
    with pytest.raises(InputError, match=REFUSAL):
        launch(4)


def test_an_accepted_change_is_recorded_and_takes_effect(edit, study, tmp_path):
    before = quick(study(), tmp_path / "out")
    edit("trial.labels[rounded(total / 2) % len(trial.labels)]", "trial.labels[0]")
    after = quick(study(2), tmp_path / "out", accept_code_change=True)
    assert after.trials.query("generation < 2").reset_index(drop=True).equals(before.trials)
    assert set(after.final.words_used) == {1}
    (change,) = quick(study(2), tmp_path / "out").manifest["conditions"][0]["code_changes"]
    assert change["answers_before"] == before.status[0].answered


def test_accepting_new_code_does_not_accept_new_settings(edit, study_file, tmp_path):
    edit("offset = 7", "def __init__(self, offset: int):\n        self.offset = offset")
    table = '[agents.a]\nkind = "mine:Mine"\noffset = '
    quick(study_file(table + "1"), tmp_path / "out")
    edit(*EDITS["a helper"])
    with pytest.raises(InputError, match="offset: 1 -> 2"):
        quick(study_file(table + "2"), tmp_path / "out", accept_code_change=True)


@pytest.mark.parametrize("change", ["a method", "a helper", "a constant"])
def test_a_file_that_was_edited_after_its_import_is_not_taken_for_the_code_that_ran(edit, tmp_path, change):
    module = importlib.import_module("mine")
    edit(*EDITS[change])
    quick(small_study({"a": module.Mine()}, generations=1), tmp_path / "out")
    with pytest.raises(InputError, match=REFUSAL):
        quick(small_study({"a": importlib.reload(module).Mine()}), tmp_path / "out")


def test_a_constant_that_a_script_sets_counts(edit, tmp_path):
    module = importlib.import_module("mine")
    quick(small_study({"a": module.Mine()}, generations=1), tmp_path / "out")
    module.SHIFT = 2
    with pytest.raises(InputError, match=REFUSAL):
        quick(small_study({"a": module.Mine()}), tmp_path / "out")


@pytest.fixture
def cell(monkeypatch):
    """Run text as a notebook does, in a main module that has no file, and return a study of its class."""
    main = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)

    def execute(text, generations=1):
        exec(text, vars(main))
        return small_study({"a": main.Mine()}, generations=generations)

    return execute


@pytest.mark.parametrize("change", EDITS)
def test_a_class_that_is_redefined_in_memory_is_refused(edit, cell, tmp_path, change):
    quick(cell(PLUG_IN), tmp_path / "out")
    edit(*EDITS[change])
    with pytest.raises(InputError, match=REFUSAL):
        quick(cell((tmp_path / "mine.py").read_text()), tmp_path / "out")


@pytest.mark.parametrize("text", ["TABLE['step'] = 2", "Base.offset = 8", "def helper(trial): return 0"])
def test_a_later_cell_that_changes_what_the_class_uses_is_refused(edit, cell, tmp_path, text):
    quick(cell(PLUG_IN), tmp_path / "out")
    with pytest.raises(InputError, match=REFUSAL):
        quick(cell(text), tmp_path / "out")


def test_a_cell_that_is_run_again_resumes_though_its_log_and_counters_have_grown(cell, tmp_path):
    text = """
from agents import Agent, Choice
LOG, calls = [], 0
class Mine(Agent):
    count = 0
    async def choose(self, trial):
        global calls
        calls += 1
        Mine.count += 1
        LOG.append(trial.position)
        return Choice(trial.labels[trial.position % 2])
"""
    quick(cell(text), tmp_path)
    assert quick(cell("", generations=2), tmp_path).finished
    assert quick(cell("# Again\n\n" + text, generations=3), tmp_path).finished


class Ruled(Agent):
    def __init__(self, rule):
        self.rule = rule

    async def choose(self, trial):
        return Choice(trial.labels[self.rule(trial.stimulus.index) % len(trial.labels)])


def test_a_function_that_is_given_as_a_setting_counts_by_its_code(tmp_path):
    def times(factor):
        return lambda index: index * factor

    for name, same, other in (
        ("body", [lambda index: index, lambda index: index], lambda index: index + 1),
        ("closure", [times(1), times(1)], times(5)),
    ):
        for rule in same:
            assert quick(small_study({name: Ruled(rule)}, generations=1), tmp_path).finished
        with pytest.raises(InputError, match=REFUSAL):
            quick(small_study({name: Ruled(other)}, generations=1), tmp_path)


NOTEBOOK = """
import sys
from IPython.core.interactiveshell import InteractiveShell

text, generations = sys.argv[1:]
shell = InteractiveShell.instance()
shell.run_cell("import attrs; from agents import *; from tests.learners import quick, small_study")
shell.run_cell('''
@attrs.frozen
class Part:
    size: int = 2
''')
for each in text.split("|"):
    shell.run_cell(f'''
class Mine(Agent):
    async def choose(self, trial):
        return Choice(trial.labels[({each}) % Part().size])
''')
    result = shell.run_cell(f"quick(small_study(dict(a=Mine()), generations={generations}), 'out')")
    print("outcome:", "refused" if "accept-code-change" in str(result.error_in_exec) else result.success)
"""


@pytest.mark.slow
def test_ipython_resumes_after_a_restart_and_refuses_a_redefined_class(tmp_path):
    def session(text, generations):
        variables = os.environ | {"PYTHONPATH": str(ROOT), "IPYTHONDIR": str(tmp_path / "ipython")}
        command = [sys.executable, "-c", NOTEBOOK, text, generations]
        printed = subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)
        return [line.split()[-1] for line in printed.splitlines() if "outcome: " in line]

    assert session("trial.position", "1") == ["True"]
    assert session("trial.position|trial.position + 1", "2") == ["True", "refused"]
    assert Results(tmp_path / "out").generations.generation.max() == 2
