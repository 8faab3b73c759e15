"""Time batch scoring against NumPy loops, on colour systems: python benchmarks/scoring.py

Needs the public data. Each loop scores a sample of the same systems, and must agree with the batch.
"""

import time
import tracemalloc

import numpy as np

import domains
import metrics

GENERATIONS = 14
SYSTEMS = 10_000
LOOPED = 1_000
WHOLE_RUN = 14_000


def chains(coordinates, count):
    """Nearest-neighbour chains of 2 to 14 words from random starts, one generation a row."""
    rng = np.random.default_rng(0)
    distances = np.linalg.norm(coordinates[:, None] - coordinates, axis=2)
    systems = np.empty((count, len(coordinates)), dtype=np.intp)
    for row in range(count):
        words = 2 + row // GENERATIONS % 13
        if row % GENERATIONS == 0:
            systems[row] = rng.permutation(len(coordinates)) % words
        else:
            examples = rng.choice(len(coordinates), 6 * words, replace=False)
            systems[row] = systems[row - 1, examples[distances[:, examples].argmin(axis=1)]]
    return systems


def entropy(probabilities):
    positive = probabilities[probabilities > 0]
    return -(positive * np.log2(positive)).sum()


def one_hot(labels):
    return np.eye(labels.max() + 1)[labels]


def table_by_product(labels, other, need):
    """p(w, v) as the formula has it."""
    return one_hot(labels).T @ (need[:, None] * one_hot(other))


def table_by_counting(labels, other, need):
    """p(w, v) as someone who had profiled the loop would have it."""
    width = other.max() + 1
    return np.bincount(labels * width + other, need, (labels.max() + 1) * width).reshape(-1, width)


def loop(systems, languages, bound, table):
    def alignment(labels, other):
        joint = table(labels, other, bound.need)
        first, second = entropy(joint.sum(axis=1)), entropy(joint.sum(axis=0))
        return (first + second - entropy(joint)) / max(first, second)

    source = bound.need[:, None] * bound.meanings
    optimal = bound.complexity - bound.betas * bound.accuracy
    rows = []
    for labels in systems:
        joint = one_hot(labels).T @ source
        complexity = entropy(joint.sum(axis=1))
        accuracy = complexity + entropy(joint.sum(axis=0)) - entropy(joint)
        losses = (complexity - bound.betas * accuracy - optimal) / bound.betas
        one_word = labels.min() == labels.max()
        fitted = np.nan if one_word else alignment(labels, bound.mode_maps[losses.argmin()])
        human = np.mean([alignment(labels, language) for language in languages])
        rows.append((losses.min(), fitted, human))
    return np.array(rows)


def batch(systems, languages, bound):
    scores = metrics.efficiency(systems, bound, gnid=False)
    human = metrics.alignments(systems, languages, bound.need).mean(axis=1)
    return np.column_stack([scores.efficiency_loss, scores.ib_alignment, human])


def every_score(systems, languages, bound, coordinates):
    metrics.efficiency(systems, bound)
    metrics.alignments(systems, languages, bound.need)
    metrics.transmission_error(systems[1:], systems[:-1])
    metrics.convexity(systems, coordinates)


def measure(name, function, systems, *arguments):
    """Print a row, after a warm-up. Memory is traced in a pass of its own, since tracing is slow."""
    function(systems[:100], *arguments)
    start = time.perf_counter()
    result = function(systems, *arguments)
    each = (time.perf_counter() - start) / len(systems)
    tracemalloc.start()
    function(systems[:100] if function is loop else systems, *arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{name:26}{len(systems):9}{each * len(systems):10.2f}{each * 1e3:13.3f}{peak / 1e6:10.0f}")
    return result, each


def main():
    colors = domains.WCSColors().geometry
    need = domains.need_of(colors, "published")
    bound = metrics.cached_bound(
        metrics.gaussian_meanings(colors.coordinates, colors.sigma), need, metrics.COLOR_BETAS
    )
    # Both sides get the mode maps ready-made, with words numbered from 0 so that the loop's tables are small.
    modes = metrics.mode_map(domains.load_reference("wcs", colors).encoders)
    languages = np.array([np.unique(labels, return_inverse=True)[1] for labels in modes])
    systems = chains(colors.coordinates, WHOLE_RUN)

    print(f"{'':26}{'systems':>9}{'seconds':>10}{'ms a system':>13}{'peak MB':>10}")
    found, ours = measure("iicll, three scores", batch, systems[:SYSTEMS], languages, bound)
    ratios = []
    for name, table in [("plain", table_by_product), ("tuned", table_by_counting)]:
        expected, theirs = measure(
            f"{name} loop, three scores", loop, systems[:LOOPED], languages, bound, table
        )
        np.testing.assert_allclose(found[:LOOPED], expected, atol=1e-9)
        ratios.append(f"{theirs / ours:.0f} times faster than the {name} loop")
    measure("iicll, every score", every_score, systems, languages, bound, colors.coordinates)
    print(f"Loss, IB alignment and WCS alignment agree. iicll is {' and '.join(ratios)}.")


if __name__ == "__main__":
    main()
