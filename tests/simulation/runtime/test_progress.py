"""Progress where there is no terminal."""

import re
import sys

from simulation import run
from simulation.runtime import progress
from tests.learners import Wanderer, small_study


def test_a_run_that_is_redirected_to_a_file_writes_lines_as_it_goes(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 0.01)
    monkeypatch.setattr(progress, "LONGEST_LINE_SECONDS", 0.05)
    study = small_study({"a": Wanderer(pause=0.02)}, vocabulary_sizes=[2], replicates=1, generations=1)
    with open(tmp_path / "log.txt", "w") as file:
        monkeypatch.setattr(sys, "stderr", file)
        run(study, tmp_path / "out", report=False)
        written = (tmp_path / "log.txt").read_text()  # before closing, which would flush it
    counts = [int(count) for count in re.findall(r"a: (\d+) of 24 trials, about \d:\d\d:\d\d left", written)]
    assert len(set(counts)) > 1
    assert counts == sorted(counts)
    assert "\x1b" not in written
