import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def launch(tmp_path):
    """Start the command line in a process of its own, in a temporary folder."""
    started = []

    def start(*arguments, env=None, **options):
        command = [sys.executable, "-m", "simulation", *map(str, arguments)]
        variables = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=variables, **pipes, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


@pytest.fixture
def cli(launch):
    """Run a command to its end, check its exit status, and return what it printed."""

    def call(*arguments, status=0, **options):
        process = launch(*arguments, **options)
        output = process.communicate(timeout=300)[0]
        assert process.returncode == status, output
        assert "Traceback" not in output
        return output

    return call


@pytest.fixture
def study_file(tmp_path):
    """Write a study on a line of 20 points, with the given agent tables and chain settings."""

    def write(agents, chains="replicates = 2\ngenerations = 3", rest=""):
        path = tmp_path / "study.toml"
        path.write_text(
            f'[domain]\nkind = "tests.learners:Line"\n{agents}\n'
            f"[chains]\nexamples_per_word = 2\n{chains}\n{rest}"
        )
        return path

    return write
