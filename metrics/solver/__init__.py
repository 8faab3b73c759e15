"""Solving the Information Bottleneck bound. Each module uses only those below it.

- `cache`: solved bounds, kept on disk.
- `bound`: the best encoder found at each beta.
- `packing`: a compact form for those encoders.
- `annealing`: the path of solutions from a high beta down to 1.
- `merging`: removing the words that have become duplicates or empty.
- `convergence`: the solution at one beta.
- `descent`: the accelerated search that proposes it.
- `grouping`: groups of words that name the same few stimuli.
- `equations`: the two updates that all of this repeats.
"""
