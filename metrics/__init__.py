"""Information Bottleneck scores for naming systems: arrays in, numbers out, in bits.

Wherever a function takes `systems`, it takes one system or a batch of S, over n stimuli:

- hard, as integer labels of shape (n,) or (S, n);
- soft, as float probabilities q(w|m) of shape (n, w) or (S, n, w), where unused columns may be zero.

One system gives scalars and a batch gives arrays.
"""

from metrics.distances import gnid, nid, transmission_error
from metrics.fitting import COLLAPSED_BITS, FITS, Efficiency, Fit, efficiency
from metrics.hulls import convexity
from metrics.information import accuracy, complexity
from metrics.meanings import gaussian_meanings, similarity_meanings
from metrics.references import alignments, least_gnid
from metrics.solver.bound import COLOR_BETAS, Bound, solve_bound
from metrics.solver.cache import cached_bound
from metrics.solver.equations import LARGE_DOMAIN
from metrics.summaries import Interval, adjusted_difference, mean_interval, paired_difference
from metrics.systems import mode_map, rotate

__all__ = [
    "COLLAPSED_BITS",
    "COLOR_BETAS",
    "FITS",
    "LARGE_DOMAIN",
    "Bound",
    "Efficiency",
    "Fit",
    "Interval",
    "accuracy",
    "adjusted_difference",
    "alignments",
    "cached_bound",
    "complexity",
    "convexity",
    "efficiency",
    "gaussian_meanings",
    "gnid",
    "least_gnid",
    "mean_interval",
    "mode_map",
    "nid",
    "paired_difference",
    "rotate",
    "similarity_meanings",
    "solve_bound",
    "transmission_error",
]
