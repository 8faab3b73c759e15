"""Output that nobody reads neither stops a run nor fails it."""

import os

import pytest

from simulation import Results

pytestmark = pytest.mark.slow

CHATTY = """
from tests.learners import Wanderer

class Chatty(Wanderer):
    caveat = "It talks."

    async def choose(self, trial):
        print("x" * 1000)
        return await super().choose(trial)
"""


@pytest.mark.parametrize("closed", ["the pipe", "the descriptors"])
def test_a_run_finishes_with_its_output_closed(launch, study_file, tmp_path, closed):
    (tmp_path / "chatty.py").write_text(CHATTY)
    study = study_file('[agents.a]\nkind = "chatty:Chatty"')
    options = {"preexec_fn": lambda: os.closerange(1, 3)} if closed == "the descriptors" else {}
    process = launch("run", study, "--output", "out", "--no-report", **options)
    process.stdout.close()
    assert process.wait(timeout=120) == 0
    assert Results(tmp_path / "out").finished
    assert (tmp_path / "out" / "summary.csv").exists()
