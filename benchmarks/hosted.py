"""How much of a rate limit a run holds, and what it costs to wait on one.

    python benchmarks/hosted.py [--seconds 75] [--kind gemini]

Both are colour studies through `simulation.run`, against a loopback server in another process.
The exit status is 1 if a target is missed. A run must last over a minute to meet the server's limit.
"""

import argparse
import multiprocessing
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

import simulation
from agents import GeminiAgent, OpenAIAgent
from domains import WCSColors
from simulation import Budget, Chains, Scoring, Study

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.fakes import FakeGemini, FakeOpenAI

LATENCY = 0.2
HIGH_LIMIT, LEAST_SHARE = 3000, 0.95
LOW_LIMIT, MOST_CORE = 60, 0.05


def serve(kind: str, limit: int, pipe: Connection) -> None:
    """Send the address, then each call's arrival time, then the number of 429s."""
    fake = FakeGemini if kind == "gemini" else FakeOpenAI
    with fake(lambda call: pipe.send(call.time), key=None, latency=LATENCY, limit=limit) as server:
        pipe.send(server.url)
        pipe.recv()
        pipe.send(server.over_limit)


class Observer(threading.Thread):
    """Notes each call's arrival at the server, and this process's CPU time by then."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__(daemon=True)
        self.pipe, self.url = pipe, pipe.recv()
        self.arrivals: list[float] = []
        self.cpu: list[float] = []
        self.refused = 0

    def run(self) -> None:
        while isinstance(message := self.pipe.recv(), float):
            self.arrivals.append(message)
            self.cpu.append(time.process_time())
        self.refused = message


@contextmanager
def observed_server(kind: str, limit: int) -> Iterator[Observer]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(kind, limit, theirs), daemon=True)
    process.start()
    observer = Observer(ours)
    observer.start()
    yield observer
    ours.send("stop")
    observer.join()
    process.join()


def measure(kind: str, limit: int, replicates: int, sizes: list[int], seconds: float) -> Observer:
    """Run until the budget, which is this many seconds of the limit, is spent."""
    with observed_server(kind, limit) as server, tempfile.TemporaryDirectory() as folder:
        if kind == "gemini":
            agent = GeminiAgent("gemini-x", base_url=server.url, vertexai=False, requests_per_minute=limit)
        else:
            agent = OpenAIAgent("x", base_url=server.url, dialect="openai", requests_per_minute=limit)
        study = Study(
            domain=WCSColors(),
            agents={kind: agent},
            # Production is the hard case: each chain has one call at a time, and the longest prompts.
            chains=Chains(vocabulary_sizes=sizes, replicates=replicates, comprehension_check=False),
            scoring=Scoring(need="uniform", references=[]),
            budget=Budget(max_calls=max(round(limit * seconds / 60), 4)),
        )
        simulation.run(study, folder, progress=False, report=False)
    return server


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=75, help="the length of each of the two runs")
    parser.add_argument("--kind", choices=["gemini", "openai"], default="gemini")
    options = parser.parse_args()

    busy = measure(options.kind, HIGH_LIMIT, 4, [2, 3, 4, 5, 6, 14], options.seconds)
    # The first call may be the check of the constraint, which runs alone.
    times = np.array(busy.arrivals[1:])
    share = (len(times) - 1) / (times[-1] - times[0]) * 60 / HIGH_LIMIT
    fullest = (np.searchsorted(times, times + 1) - np.arange(len(times))).max()
    print(
        f"24 chains, {HIGH_LIMIT:,} requests a minute, {LATENCY * 1000:.0f} ms latency: {share:.1%} of the "
        f"limit over {len(times):,} calls, {busy.refused} refused with 429, at most {fullest} in a second"
    )

    idle = measure(options.kind, LOW_LIMIT, 200, [2, 3, 4, 5, 6], options.seconds)
    # From the third call on, every chain has started and is waiting.
    core = (idle.cpu[-1] - idle.cpu[2]) / (idle.arrivals[-1] - idle.arrivals[2])
    print(f"1,000 chains, {LOW_LIMIT} requests a minute: {core:.1%} of a core")
    return int(share < LEAST_SHARE or busy.refused > 0 or core >= MOST_CORE)


if __name__ == "__main__":
    sys.exit(main())
