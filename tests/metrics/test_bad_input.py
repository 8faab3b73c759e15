import numpy as np
import pytest

import metrics

NEED = [0.5, 0.25, 0.25]
LABELS = [0, 1, 1]


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (metrics.complexity, (LABELS, [2, 1, 1]), "need must sum to 1, but sums to 4"),
        (metrics.complexity, (LABELS, [1.5, -0.5, 0]), r"need holds a negative value, first at \[1\]"),
        (metrics.complexity, (LABELS, [1, 0, np.nan]), "need holds NaN"),
        (metrics.complexity, (LABELS, np.c_[NEED]), r"need must be .* 1-D .* \(3, 1\)"),
        (metrics.complexity, ([0, 1], NEED), "cover 2 stimuli, but 3 are expected"),
        (metrics.complexity, ([0, -1, 1], NEED), "the label -1"),
        (metrics.complexity, ([0.0, 1.0, 1.0], NEED), "must be integer labels .* not float64"),
        (metrics.complexity, (["a", "b", "b"], NEED), "must be integer labels"),
        (metrics.complexity, (np.ones((3, 2)), NEED), r"sum to 1 in each row, but row \[0\] sums to 2"),
        (metrics.complexity, ([np.eye(3), np.ones((3, 1))], NEED), "pad soft systems"),
        (metrics.accuracy, (LABELS, np.eye(2), NEED), "meanings has 2 rows, but need covers 3"),
        (metrics.nid, ([LABELS] * 2, [LABELS] * 3, NEED), "cannot pair 2 systems with 3"),
        (metrics.transmission_error, (LABELS, [0, 1]), "the second systems .* cover 2 stimuli"),
        (metrics.alignments, (LABELS, np.empty((0, 3), dtype=int), NEED), "references is empty"),
        (metrics.rotate, (LABELS, [[0, 1, 2], [0, 0, 1]]), "row 1 of permutations"),
        (metrics.rotate, (LABELS, [0, 1, 2]), r"shape \(P, 3\)"),
        (metrics.convexity, (LABELS, [0, 1, np.inf]), "coordinates holds NaN or infinity"),
        (metrics.gaussian_meanings, ([["a"], ["b"]], 1), "coordinates must be .* numbers"),
        (metrics.gaussian_meanings, ([0, 1], 0), "sigma must be a positive"),
        (metrics.gaussian_meanings, ([0, 1], np.nan), "sigma must be a positive"),
        (metrics.similarity_meanings, ([[1, 0], [0, 0]],), "row 1 of similarity is all zero"),
        (metrics.solve_bound, (np.ones((3, 3)), NEED), "meanings must sum to 1"),
        (metrics.solve_bound, (np.eye(3), NEED, [2, 1]), "strictly increasing"),
        (metrics.solve_bound, (np.eye(3), NEED, [0, 1]), "betas must be positive"),
        (metrics.mean_interval, (1.0,), "not one number"),
        (metrics.paired_difference, ([1, 2], [1]), "one shape"),
    ],
)
def test_the_error_names_the_cause(function, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        function(*arguments)


def test_an_unknown_fit_lists_the_known_ones(bound):
    with pytest.raises(ValueError, match="'paper', 'zaslavsky2018', not 'papers'"):
        metrics.efficiency(np.arange(30), bound, "papers")
