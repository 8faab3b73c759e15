"""Solved bounds, kept on disk under the hash of their inputs."""

import contextlib
import hashlib
import os
import time
import uuid
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

import attrs
import numpy as np
import platformdirs
from numpy.typing import ArrayLike

from metrics.checks import Floats, checked_betas, checked_meanings, checked_need
from metrics.solver.bound import Bound, solve_bound
from metrics.solver.packing import PackedEncoders

# Raise this with any change to the solver's results or to the file's layout.
SOLVER_VERSION = 4
# A half-written file of this age was left by a process that was killed.
ABANDONED_AFTER_SECONDS = 3600
CURVE_FIELDS = ("betas", "complexity", "accuracy", "converged", "mode_maps")


def cache_folder() -> Path:
    """The folder that IICLL_CACHE names, or else the user's cache folder."""
    return Path(os.environ.get("IICLL_CACHE") or platformdirs.user_cache_dir("iicll")).expanduser()


def cached_bound(
    meanings: ArrayLike,
    need: ArrayLike,
    betas: ArrayLike | None = None,
    folder: str | os.PathLike[str] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Bound:
    """`solve_bound`, solved once for each content.

    Files go to `folder`, or else to `cache_folder()`.
    A damaged file or a folder that cannot be written gives a warning, and the same result.
    """
    prior = checked_need(need)
    rows = checked_meanings(meanings, prior)
    grid = checked_betas(betas)
    path = Path(folder or cache_folder()).expanduser() / f"bound-{_digest(rows, prior, grid)}.npz"
    if os.path.exists(path):
        try:
            return _read(path, rows, prior)
        except Exception as error:  # damage can surface as almost any error of zipfile or NumPy's parser
            warnings.warn(f"Cannot read the cached bound {path} ({error}); solving it again.", stacklevel=2)
    bound = solve_bound(meanings, need, betas, progress)
    try:
        _write(path, bound)
    except OSError as error:
        warnings.warn(
            f"Cannot cache the bound in {path.parent} ({error}), so it will be solved again next time. "
            "Set IICLL_CACHE to a folder that can be written.",
            stacklevel=2,
        )
    return bound


def _digest(*arrays: Floats) -> str:
    digest = hashlib.sha256(f"{SOLVER_VERSION} {[array.shape for array in arrays]}".encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]


def _read(path: Path, meanings: Floats, need: Floats) -> Bound:
    with zipfile.ZipFile(path) as archive:
        # NumPy stops reading where a header says, which can be before the checksum is compared.
        if damaged := archive.testzip():
            raise ValueError(f"wrong checksum in {damaged}")
    with np.load(path, allow_pickle=False) as stored:
        packed = PackedEncoders(**{name: stored[name] for name in attrs.fields_dict(PackedEncoders)})
        return Bound(meanings, need, packed=packed, **{name: stored[name] for name in CURVE_FIELDS})


def _write(path: Path, bound: Bound) -> None:
    arrays = {name: getattr(bound, name) for name in CURVE_FIELDS} | attrs.asdict(bound.packed)
    path.parent.mkdir(parents=True, exist_ok=True)
    for abandoned in path.parent.glob("bound-*.partial"):
        with contextlib.suppress(OSError):
            if time.time() - abandoned.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                abandoned.unlink()
    partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, **arrays)
        partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
