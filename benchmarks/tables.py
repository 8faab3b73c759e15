"""Time the tables of 10,002 colour chains with human references: python benchmarks/tables.py

The time is that of opening the run, scoring it and writing every CSV file, with the bound solved
beforehand. It uses only the public interface, so an earlier release on PYTHONPATH can be timed too.
Needs the public data.
"""

import argparse
import tempfile
import time

from agents import NearestNeighborAgent
from domains import WCSColors
from simulation import Chains, Results, Study, run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1667, help="for each of the six vocabulary sizes")
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    chains = Chains(replicates=arguments.replicates)
    study = Study(domain=WCSColors(), agents={"nn": NearestNeighborAgent()}, chains=chains)
    with tempfile.TemporaryDirectory() as folder:
        run(study, folder, progress=False, report=False)
        for _ in range(arguments.repeats):
            clock, processor = time.perf_counter(), time.process_time()
            Results(folder).write_tables()
            print(
                f"{6 * arguments.replicates:,} chains: {time.perf_counter() - clock:.1f} s "
                f"({time.process_time() - processor:.1f} s of processor)"
            )


if __name__ == "__main__":
    main()
