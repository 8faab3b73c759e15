"""Time the engine: many baseline chains, a game, a cheap agent's trials, Ray workers, and a large domain.

`python benchmarks/engine.py [chains] [game] [trials] [cluster] [domain]`; by default all five.
"""

import os
import resource
import sqlite3
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from processes import in_new_process

from agents import Agent, Choice, NearestNeighborAgent
from domains import TableDomain, WCSColors
from simulation import Chains, Scoring, Study, run
from simulation.analysis.scorer import Scorer

SIZES = [2, 3, 4, 6, 14]
PLAIN_SAMPLE = 3  # replicates; the plain script's chains are independent, so its time is proportional


def timed_run(study, **options):
    """Seconds to run, store, score and write the tables; the peak memory in GB; and the final mean loss."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        results = run(study, folder, progress=False, **{"report": False} | options)
        seconds = time.perf_counter() - start
    return (
        seconds,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        results.final.efficiency_loss.mean(),
    )


def baseline_chains(count, interactions=0):
    chains = Chains(vocabulary_sizes=SIZES, replicates=count // len(SIZES), interactions=interactions)
    return timed_run(Study(domain=WCSColors(), agents={"nn": NearestNeighborAgent()}, chains=chains))


def information(joint):
    expected = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
    seen = joint > 0
    return (joint[seen] * np.log2(joint[seen] / expected[seen])).sum()


def plain_convexity(labels, points):
    from scipy.spatial import Delaunay, QhullError

    total = 0
    for word in np.unique(labels):
        inside = size = (members := labels == word).sum()
        with suppress(QhullError):  # a flat hull
            inside = (members | (Delaunay(points[members]).find_simplex(points) >= 0)).sum()
        total += size * size / inside
    return total / len(labels)


def plain_chains(scorer, complete, interactions=0, replicates=PLAIN_SAMPLE):
    """Seconds a chain, as a researcher would write it. If `complete`, with convexity and rotations too."""
    from sklearn.neighbors import KNeighborsClassifier

    bound, need, geometry = scorer.bound, scorer.need, scorer.geometry
    languages = [encoder.argmax(axis=1) for reference in scorer.references for encoder in reference.encoders]

    def alignment(ours, theirs):
        joint = np.zeros((ours.max() + 1, theirs.max() + 1))
        np.add.at(joint, (ours, theirs), need)
        entropies = [-(p[p > 0] * np.log2(p[p > 0])).sum() for p in (joint.sum(axis=0), joint.sum(axis=1))]
        return information(joint) / max(*entropies, 1e-12)

    def store(labels, convexity=None):
        joint = np.eye(labels.max() + 1)[labels] * need[:, None]
        complexity, accuracy = information(joint), information(joint.T @ bound.meanings)
        losses = (complexity - bound.complexity) / bound.betas - accuracy + bound.accuracy
        scores = [alignment(labels, other) for other in (bound.mode_maps[losses.argmin()], *languages)]
        row = (labels.tobytes(), losses.min(), scores[0], np.mean(scores[1:]), convexity)
        db.execute("INSERT INTO systems VALUES (?, ?, ?, ?, ?)", row)

    def play(taught, words):
        """The learner after a game with four candidates. It is fitted again only when it gains an example."""
        learner = KNeighborsClassifier(1).fit(colors[taught], words)
        for _ in range(interactions):
            candidates = rng.choice(len(need), 4, replace=False)
            named = learner.predict(colors[candidates])
            chosen = rng.choice(candidates[named == named[0]])
            db.execute(
                "INSERT INTO turns VALUES (?, ?, ?)", (candidates.tobytes(), int(named[0]), int(chosen))
            )
            if chosen == candidates[0]:
                taught.append(chosen)
                words.append(named[0])
                learner = KNeighborsClassifier(1).fit(colors[taught], words)
        return learner

    rng, colors, start = np.random.default_rng(0), geometry.colors, time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, sqlite3.connect(Path(folder) / "plain.sqlite") as db:
        db.execute("CREATE TABLE systems (labels, loss, ib, wcs, convexity)")
        db.execute("CREATE TABLE turns (candidates, word, chosen)")
        for size in SIZES * replicates:
            labels = rng.permutation(len(need)) % size
            for generation in range(14):
                if generation:
                    taught = rng.choice(len(need), 6 * size, replace=False)
                    labels = play(list(taught), list(labels[taught])).predict(colors)
                store(labels, complete and plain_convexity(labels, geometry.coordinates))
            for sources in geometry.rotations if complete else ():
                store(labels[sources])
    return (time.perf_counter() - start) / (replicates * len(SIZES))


def chains():
    scorer = Scorer.of_domain(WCSColors(), Scoring())
    plain = {complete: 1000 * plain_chains(scorer, complete) for complete in (True, False)}
    small, large = (in_new_process(baseline_chains, count) for count in (1000, 10_000))
    print(f"1,000 chains: {small[0]:.1f} s, {small[1]:.2f} GB")
    for complete, name in ((True, "with convexity and rotations"), (False, "with loss and alignments only")):
        print(f"  a plain script {name}: {plain[complete]:.0f} s ({plain[complete] / small[0]:.1f}x)")
    print(f"10,000 chains: {large[0]:.1f} s ({large[0] / small[0]:.1f} times as long), {large[1]:.2f} GB")


def game():
    scorer = Scorer.of_domain(WCSColors(), Scoring())
    plain = 1000 * plain_chains(scorer, complete=True, interactions=120, replicates=1)
    seconds, memory, _ = in_new_process(baseline_chains, 1000, 120)
    print(f"1,000 chains with 120 interactions a generation: {seconds:.0f} s, {memory:.2f} GB")
    print(f"  a plain script: {plain:.0f} s ({plain / seconds:.1f}x)")
    for interactions in (120, 1200):
        seconds, memory, _ = in_new_process(baseline_chains, 30, interactions)
        # An interaction stores its target, word, 4 candidates and choice, and 5 trials' stimuli and words.
        rows = 30 * 13 * interactions * (7 + 10) * 2 / 2**20
        print(f"30 chains with {interactions}: {seconds:.0f} s, {1024 * memory:.0f} MB, rows {rows:.0f} MB")


class Busy(Agent):
    """Does `work` additions for each answer."""

    def __init__(self, work):
        self.work = work

    async def choose(self, trial):
        sum(range(self.work))
        return Choice(trial.labels[trial.stimulus.index % 2])


def busy_study(work, **chains):
    scoring = Scoring(need="uniform", references=[])
    Scorer.of_domain(WCSColors(), scoring).bound  # noqa: B018 (solved before the clock starts)
    return Study(domain=WCSColors(), agents={"a": Busy(work)}, chains=Chains(**chains), scoring=scoring)


def trials():
    for sizes, replicates, generations in (([6], 1, 100), ([6], 24, 13)):
        seconds = timed_run(
            busy_study(0, vocabulary_sizes=sizes, replicates=replicates, generations=generations)
        )[0]
        count = replicates * generations * 366
        print(f"A cheap agent, {replicates} chains: {1000 * seconds / count:.3f} ms a trial, all told")


def cluster():
    study = busy_study(3_000_000, vocabulary_sizes=[2], replicates=4, generations=2)
    study.agents["a"].cpus = os.cpu_count() // 2
    alone, spread = timed_run(study), timed_run(study, cluster="local")
    assert alone[2] == spread[2]
    print(
        f"A CPU-bound agent: {alone[0]:.1f} s alone, {spread[0]:.1f} s on two workers, Ray's start included",
        end=" ",
    )
    print(f"({alone[0] / spread[0]:.2f}x)")


def cube(points):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["IICLL_CACHE"] = folder
        rows = np.column_stack([np.arange(points), np.random.default_rng(7).random((points, 3))])
        np.savetxt(path := Path(folder) / "cube.csv", rows, "%.6f", ",", header="name,x,y,z", comments="")
        domain = TableDomain(path, id="name", features=["x", "y", "z"], sigma=0.1)
        chains = Chains(vocabulary_sizes=[2, 3, 4, 5, 6, 14])
        return timed_run(
            Study(domain=domain, agents={"nn": NearestNeighborAgent()}, chains=chains), report=True
        )


def domain():
    seconds, memory, _ = in_new_process(cube, 2000)
    print(f"2,000 points: bound solved, 24 chains run and reported in {seconds:.0f} s and {memory:.2f} GB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (chains, game, trials, cluster, domain)}
    for name in sys.argv[1:] or parts:
        parts[name]()
