"""The format of `run.sqlite`. docs/store.md describes it; a change needs a new version and a migration."""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from domains import InputError

FILE_NAME = "run.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"IICL")
INDEX = np.dtype("<u2")

TABLES = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT);
CREATE TABLE snapshots (name TEXT PRIMARY KEY, npz BLOB);
CREATE TABLE launches (id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE displays (digest TEXT, stimulus INT, text TEXT, image BLOB, mime_type TEXT,
    PRIMARY KEY (digest, stimulus));
CREATE TABLE conditions (id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE chains (id INTEGER PRIMARY KEY, condition INT, replicate INT, labels TEXT, generations INT,
    stopped TEXT);
CREATE TABLE phases (chain INT, generation INT, phase INT, stimuli BLOB, words BLOB,
    PRIMARY KEY (chain, generation, phase));
CREATE TABLE answers (chain INT, generation INT, phase INT, position INT, stimulus INT, word INT,
    log_probs TEXT, model_version TEXT, PRIMARY KEY (chain, generation, phase, position)) WITHOUT ROWID;
CREATE TABLE calls (id INTEGER PRIMARY KEY, condition INT, chain INT, generation INT, phase INT,
    position INT, time REAL, outcome TEXT, estimated INT, input INT, output INT, thinking INT, cached INT);
COMMIT;
"""


class StoreError(InputError):
    """The run's file cannot be read or written."""


def pack(indices: ArrayLike) -> bytes:
    return np.asarray(indices, INDEX).tobytes()


def to_json(value: Any) -> str:
    """A script's settings may hold NumPy's numbers."""
    return json.dumps(value, default=lambda number: number.item())


def to_npz(fields: Mapping[str, Any]) -> bytes:
    """A record's arrays, with its other fields as JSON under the name `json`."""
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    rest = to_json({name: value for name, value in fields.items() if name not in arrays})
    buffer = io.BytesIO()
    np.savez(buffer, json=np.array(rest), allow_pickle=False, **arrays)
    return buffer.getvalue()


def from_npz(data: bytes) -> dict[str, Any]:
    arrays = dict(np.load(io.BytesIO(data)))
    rest = json.loads(str(arrays.pop("json")))
    return {name: tuple(v) if isinstance(v, list) else v for name, v in rest.items()} | arrays
