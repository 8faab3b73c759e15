"""Time the report of 24 and of 240 colour chains, with human references: python benchmarks/report.py

Each time is that of a new process that opens the run, scores it and writes the page and its figures.
The bound is solved beforehand, as it is by any run. Needs the public data.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from agents import NearestNeighborAgent
from domains import WCSColors
from simulation import Chains, Study, run

REPORT = (
    "import sys, simulation, simulation.reporting as r; r.write_report([simulation.Results(sys.argv[1])])"
)
MOST_SECONDS, MOST_RATIO, MOST_MEGABYTES = 5, 10, 20


def timed_report(folder):
    """Seconds on the clock, and of the processor."""
    start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-c", REPORT, str(folder)], check=True)
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--large", action="store_true", help="also report on 10,002 chains")
    arguments = parser.parse_args()
    seconds, megabytes = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["IICLL_CACHE"] = str(Path(scratch) / "cache")
        for replicates in (4, 40, 1667) if arguments.large else (4, 40):
            study = Study(
                domain=WCSColors(),
                agents={"nn": NearestNeighborAgent()},
                chains=Chains(replicates=replicates),
            )
            results = run(study, Path(scratch) / str(replicates), report=False)
            chains, folder = len(results.stored.chains), results.folder
            times = [timed_report(folder) for _ in range(arguments.repeats)]
            seconds[chains], processor = map(median, zip(*times, strict=True))
            megabytes[chains] = (folder / "report.html").stat().st_size / 1e6
            figures = sum(path.stat().st_size for path in folder.glob("figures/*")) / 1e6
            print(
                f"{chains:,} chains: {seconds[chains]:.1f} s ({processor:.1f} s of processor), "
                f"page {megabytes[chains]:.1f} MB, figures {figures:.1f} MB"
            )
    targets = {
        f"24 chains in under {MOST_SECONDS} s": seconds[24] < MOST_SECONDS,
        f"240 chains in at most {MOST_RATIO} times that": seconds[240] <= MOST_RATIO * seconds[24],
        f"240 chains in under {MOST_MEGABYTES} MB": megabytes[240] < MOST_MEGABYTES,
    }
    for target, is_met in targets.items():
        print(f"{'met' if is_met else 'MISSED'}: {target}")


if __name__ == "__main__":
    main()
