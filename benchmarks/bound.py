"""Time the colour bound against `embo`, per value of beta: python benchmarks/bound.py

Needs `pip install embo` and the published need prior. Set IICLL_REFERENCE to check against the published
curve too. `--large [STIMULI]` solves random points in a cube instead, which is beyond `embo`. With
`--curve FILE` it saves that curve, or compares with the one that another version of iicll saved there.
"""

import argparse
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np

import domains
import metrics

SAMPLED_BETAS = 8
# At high beta embo runs to its iteration limit and returns NaN, which would inflate its time.
HIGHEST_SAMPLED_BETA = 20


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def scaled_objective(complexity, accuracy, betas):
    return complexity / betas - accuracy


def embo_objective(joint, beta):
    """F / beta as `embo` finds it with its default settings."""
    from embo import InformationBottleneck

    solver = InformationBottleneck(
        pxy=joint, minbeta=beta, maxbeta=beta, numbeta=1, ensure_monotonic_bound=False
    )
    complexity, accuracy, _, _ = solver.get_bottleneck()
    return scaled_objective(complexity[0], accuracy[0], beta)


def check(bound, colors):
    """The solve that was timed must be the one that gives the published figures."""
    assert bound.converged.all()
    scores = metrics.efficiency(domains.load_reference("wcs", colors).encoders, bound)
    loss, nid = scores.efficiency_loss.mean(), 1 - scores.ib_alignment.mean()
    print(f"WCS languages: loss {loss:.3f}, NID {nid:.3f}")
    assert abs(loss - 0.186) < 0.002
    assert abs(nid - 0.306) < 0.006
    if folder := os.environ.get("IICLL_REFERENCE"):
        betas, complexity, accuracy = np.loadtxt(Path(folder) / "ib_curve.csv", delimiter=",", skiprows=1).T
        gap = scaled_objective(bound.complexity - complexity, bound.accuracy - accuracy, betas)
        print(f"F / beta less the reference curve's: from {gap.min():+.5f} to {gap.max():+.5f} bit")
        assert gap.max() < 1e-4


def against_embo():
    colors = domains.WCSColors().geometry
    need = domains.need_of(colors, "published")
    meanings = metrics.gaussian_meanings(colors.coordinates, colors.sigma)
    joint = need[:, None] * meanings
    betas = metrics.COLOR_BETAS
    sample = (
        (np.arange(SAMPLED_BETAS) + 0.5) * betas.searchsorted(HIGHEST_SAMPLED_BETA) / SAMPLED_BETAS
    ).astype(int)

    metrics.solve_bound(meanings, need, betas[sample])
    embo_objective(joint, betas[sample[-1]])
    bound, ours = timed(metrics.solve_bound, meanings, need, betas)
    values, theirs = timed(lambda: np.array([embo_objective(joint, beta) for beta in betas[sample]]))

    check(bound, colors)
    excess = values - scaled_objective(bound.complexity, bound.accuracy, betas)[sample]
    assert excess.min() > -1e-4, f"embo failed or found a better optimum: {excess}"
    print(f"{'':6}{'betas':>7}{'seconds':>10}{'ms a beta':>12}{'worst F / beta above ours':>28}")
    print(f"{'iicll':6}{len(betas):7}{ours:10.2f}{1e3 * ours / len(betas):12.2f}")
    print(f"{'embo':6}{len(sample):7}{theirs:10.2f}{1e3 * theirs / len(sample):12.2f}{excess.max():28.4f}")
    print(f"{theirs / len(sample) / (ours / len(betas)):.0f} times faster per beta")


def large_domain(stimuli, curve_file):
    meanings = metrics.gaussian_meanings(np.random.default_rng(0).random((stimuli, 3)), sigma=0.1)
    cpu_start = time.process_time()
    bound, seconds = timed(metrics.solve_bound, meanings, np.full(stimuli, 1 / stimuli))
    assert bound.converged.all()
    assert abs(bound.accuracy[-1] - bound.information) < 1e-6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{stimuli} stimuli, {len(bound.betas)} betas, peak memory {peak / 1e9:.2f} GB")
    print(f"{seconds:.1f} s ({time.process_time() - cpu_start:.1f} s of CPU)")
    curve = np.array([bound.betas, bound.complexity, bound.accuracy])
    if curve_file and curve_file.exists():
        saved = np.loadtxt(curve_file)
        betas = np.concatenate([curve[0], saved[0]])[:, None]
        ours, theirs = (scaled_objective(*each[1:], betas).min(axis=1) for each in (curve, saved))
        gap = ours - theirs
        print(f"F / beta less the saved curve's: from {gap.min():+.6f} to {gap.max():+.6f} bit")
    elif curve_file:
        np.savetxt(curve_file, curve)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", type=int, nargs="?", const=2000, metavar="STIMULI")
    parser.add_argument("--curve", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    if arguments.large:
        large_domain(arguments.large, arguments.curve)
    else:
        against_embo()
