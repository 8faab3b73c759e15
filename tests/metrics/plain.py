"""The scores as their formulas read, one system at a time, and random inputs for them."""

import numpy as np
from hypothesis import strategies
from scipy.special import softmax
from scipy.stats import entropy

import metrics

generators = strategies.integers(0, 2**32).map(np.random.default_rng)


def information(joint):
    return entropy(joint.ravel(), np.outer(joint.sum(axis=1), joint.sum(axis=0)).ravel(), base=2)


def one_hot(labels):
    return (labels[:, None] == np.unique(labels)).astype(float)


def complexity(encoder, need):
    return information(need[:, None] * encoder)


def accuracy(encoder, meanings, need):
    return information(np.einsum("m,mw,mu->wu", need, encoder, meanings))


def gnid(a, b, need):
    def shared(x, y):
        return information(np.einsum("m,mw,mv->wv", need, x, y))

    return 1 - shared(a, b) / max(shared(a, a), shared(b, b))


def update(encoder, meanings, need, beta):
    """One step of the self-consistent equations."""
    mass = need @ encoder + 1e-300
    decoder = (need[:, None] * encoder).T @ meanings / mass[:, None]
    return softmax(np.log(mass) + beta * meanings @ np.log(decoder + 1e-300).T, axis=1)


def hard_systems(rng, count, stimuli):
    return rng.integers(rng.integers(2, 9, (count, 1)), size=(count, stimuli))


def soft_systems(rng, count, stimuli, words=5):
    """Frequencies from a few speakers, so with zeros and ties, and a last column of padding."""
    counts = rng.multinomial(6, rng.dirichlet(np.full(words, 0.5), (count, stimuli)))
    return np.pad(counts / 6, [(0, 0), (0, 0), (0, 1)])


def random_domain(rng, stimuli):
    """Meanings and need, from sharp to broad and from even to lopsided."""
    if rng.random() < 0.2:
        meanings = metrics.similarity_meanings(rng.random((stimuli, stimuli)) ** 6)
    else:
        meanings = metrics.gaussian_meanings(
            rng.random((stimuli, rng.integers(1, 4))), 10 ** rng.uniform(-1.5, 0)
        )
    return meanings, rng.dirichlet(np.full(stimuli, rng.choice([0.3, 1, 20])))
