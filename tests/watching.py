"""Watching a run that another process is making."""

import time
from contextlib import suppress

from domains import InputError
from simulation.store import StoredRun

LONG = "replicates = 2\ngenerations = 40\nstop_on_collapse = false"


def agent(kind, pause=0.0):
    return f'[agents.a]\nkind = "tests.learners:{kind}"\npause = {pause}\nlog = "asked.txt"\n'


def answers(folder):
    with suppress(InputError):
        run = StoredRun.open(folder)
        return set(run.db.execute("SELECT * FROM answers"))
    return set()


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def asked(folder):
    """How many trials the agent of `agent` has been asked."""
    log = folder / "asked.txt"
    return len(log.read_text().split()) if log.exists() else 0
