"""The rotation analysis of published references, kept beside the solved bounds.

That of the WCS languages takes a third of a small report's time, and is the same in every report.
"""

import hashlib
import uuid
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from domains import PUBLISHED, Reference
from metrics import cache_folder
from simulation.analysis.human_tables import reference_rotations
from simulation.analysis.scorer import Scorer
from simulation.version import __version__


def cached_rotations(reference: Reference, scorer: Scorer) -> pd.DataFrame:
    """The numeric columns of `reference_rotations`. A file that is missing or damaged only costs time."""
    if reference.name not in PUBLISHED:
        return reference_rotations(reference, scorer).select_dtypes("number")
    path = _path_for(reference, scorer)
    with suppress(OSError, ValueError, EOFError, BadZipFile), path.open("rb") as file:
        return pd.DataFrame(dict(np.load(file, allow_pickle=False)))
    table = reference_rotations(reference, scorer).select_dtypes("number")
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    with suppress(OSError):
        try:
            with partial.open("wb") as file:
                np.savez(file, **{name: table[name].to_numpy() for name in table.columns})  # type: ignore[arg-type]
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return table


def _path_for(reference: Reference, scorer: Scorer) -> Path:
    """A file named by the hash of all that the analysis depends on."""
    bound, references = scorer.bound, [reference, *scorer.references]
    names = [(each.name, each.names, each.final.tolist(), each.encoders.shape) for each in references]
    digest = hashlib.sha256(repr((__version__, scorer.fit, names)).encode())
    arrays = [bound.meanings, bound.need, bound.betas, bound.complexity, bound.accuracy, bound.mode_maps]
    for array in (*arrays, scorer.null[1], *(each.encoders for each in references)):
        digest.update(np.ascontiguousarray(array).data)
    return cache_folder() / f"rotations-{digest.hexdigest()[:32]}.npz"
