"""Reverse annealing."""

from collections.abc import Iterator

import numpy as np

from metrics.checks import Floats
from metrics.information import source


def anneal(meanings: Floats, need: Floats, betas: Floats) -> Iterator[tuple[Floats, bool]]:
    """An encoder (w, n) for each of the falling betas, and whether it converged."""
    joint = source(meanings, need)
    meanings = np.where(meanings < 1e-100, 0, meanings)
    encoder = np.eye(len(need))[need > 0]
    for beta in betas:
        last, converged = np.inf, False
        for _ in range(3000):
            mass = encoder @ need
            encoder, mass = encoder[mass > 1e-10], mass[mass > 1e-10, None]
            logits = np.log(mass) + beta * np.log(np.maximum(encoder @ joint / mass, 1e-100)) @ meanings.T
            top = logits.max(axis=0)
            encoder = np.exp(np.maximum(logits - top, -100))
            total = encoder.sum(axis=0)
            encoder /= total
            value = -need @ (top + np.log(total))
            if converged := last - value < 1e-8:
                break
            last = value
        posterior = encoder * need / (encoder @ need)[:, None]
        roots = np.sqrt(posterior)
        keep = np.ones(len(encoder), dtype=bool)
        for a, b in np.argwhere(np.triu(roots @ roots.T > 0.989, 1)):
            if keep[a] and keep[b] and np.abs(posterior[a] - posterior[b]).sum() < 0.02:
                encoder[a] += encoder[b]
                keep[b] = False
        encoder = encoder[keep]
        yield encoder, bool(converged)
