"""Time every command and its Python call, on a small study and on ten times the paper's 24 chains."""

import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np

import simulation
from domains import WCSColors
from simulation import Results
from simulation.reporting import write_report

STUDY = '[agents.nn]\nkind = "nearest-neighbor"\n[chains]\nvocabulary_sizes = {}\nreplicates = {}\n'
SCALES = {"2 chains": ([2, 6], 1, 1), "240 chains": ([2, 3, 4, 5, 6, 14], 40, 1100)}
USES = {
    "--help": None,
    "init": None,
    "data": None,
    "plan study.toml": lambda: simulation.plan("study.toml"),
    "run study.toml --output out": lambda: simulation.run("study.toml", "script", progress=False),
    "run study.toml --output out # finished": lambda: simulation.run("study.toml", "script", progress=False),
    "status out": lambda: Results("script").status,
    "export out": lambda: Results("script").export(),
    "report out": lambda: write_report([Results("script")]),
    "score out --need uniform": lambda: Results("script", simulation.Scoring(need="uniform")).generations,
    "score naming.csv": lambda: simulation.score("naming.csv"),
    "score wcs": lambda: simulation.score("wcs"),
}


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return f"{time.perf_counter() - start:.2f}"


def measure(sizes, replicates, systems):
    """The naming table has 1 system, or ten times the survey's 110."""
    Path("study.toml").write_text(STUDY.format(sizes, replicates))
    ids, labels = WCSColors().ids, np.random.default_rng(0).integers(8, size=(systems, 330))
    rows = (f"s{s},{id_},w{labels[s, i]}\n" for s in range(systems) for i, id_ in enumerate(ids))
    Path("naming.csv").write_text("system,stimulus,label\n" + "".join(rows))
    for use, call in USES.items():
        command = [sys.executable, "-m", "simulation", *use.partition(" #")[0].split()]
        in_shell = seconds(subprocess.run, command, check=True, capture_output=True)
        yield f"{in_shell} | {seconds(call) if call else ''}"


def main():
    for need in ("published", "uniform"):  # the bounds are cached before the clock starts
        simulation.score("marjieh2024", scoring=simulation.Scoring(need=need))
    columns = []
    for scale in SCALES.values():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            columns.append(list(measure(*scale)))
    print(
        "| Seconds | "
        + " | ".join(f"{name}: command | Python" for name in SCALES)
        + " |\n|---|---|---|---|---|"
    )
    for use, *cells in zip(USES, *columns, strict=True):
        print(f"| `{use.replace(' --output out', '')}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
