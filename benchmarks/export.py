"""Time `export --prompts` on chains of the paper's design: python benchmarks/export.py

The paper's study has four agents, and its prompts take 2.7 GB. The default here is one. The learner is a
stand-in that answers at once. Equal digests show that two versions of iicll write the same bytes.
"""

import argparse
import gzip
import hashlib
import tempfile
import time

import numpy as np

from agents import Choice, LanguageAgent
from domains import WCSColors
from simulation import Chains, Results, Scoring, Study, run


class Guesser(LanguageAgent):
    async def choose(self, trial):
        log_probs = np.log(trial.rng.dirichlet(np.ones(len(trial.labels))))
        return Choice(trial.labels[log_probs.argmax()], dict(zip(trial.labels, log_probs, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=1)
    parser.add_argument("--replicates", type=int, default=4)
    parser.add_argument("--compress", action="store_true", help="time the compressed file too")
    arguments = parser.parse_args()
    study = Study(
        domain=WCSColors(),
        agents={f"model-{number}": Guesser() for number in range(arguments.agents)},
        chains=Chains(replicates=arguments.replicates),
        scoring=Scoring(need="uniform", references=[]),
    )
    with tempfile.TemporaryDirectory() as folder:
        trials = sum(status.answered for status in run(study, folder, progress=False, report=False).status)
        for options in [{}, {"compress": True}] if arguments.compress else [{}]:
            start, cpu_start = time.perf_counter(), time.process_time()
            _, path = Results(folder).export(prompts=True, **options)
            seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
            with gzip.open(path) if options else path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
            megabytes = path.stat().st_size / 1e6
            print(f"{path.name}: {trials:,} trials, {megabytes:,.0f} MB, digest {digest}")
            print(f"  {seconds:.1f} s ({cpu:.1f} s of CPU)")


if __name__ == "__main__":
    main()
