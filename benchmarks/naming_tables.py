"""Time `score` on large naming tables: python benchmarks/naming_tables.py [ROWS]

Needs the public data. The tables are made from the WCS languages, and each command is timed from its start.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import domains

GEOMETRY = domains.WCSColors().geometry
CHIPS = np.array(GEOMETRY.ids)
MODE_MAPS = domains.load_reference("wcs", GEOMETRY).encoders.argmax(axis=2)


def long_table(rows):
    """100 languages, whose speakers each name every chip. A tenth of the answers are another chip's."""
    rng, row = np.random.default_rng(0), np.arange(rows)
    chips, languages = row % len(CHIPS), row * 100 // rows
    meant = np.where(rng.random(rows) < 0.1, rng.integers(len(CHIPS), size=rows), chips)
    columns = {"system": languages, "speaker": row // len(CHIPS), "stimulus": CHIPS[chips]}
    return pd.DataFrame(columns | {"label": MODE_MAPS[languages, meant]})


def partial_table():
    """Twenty languages, each of which names its own 80 to 300 chips."""
    rng, parts = np.random.default_rng(0), []
    for language, size in enumerate(np.linspace(80, 300, 20, dtype=int)):
        chips = rng.permutation(len(CHIPS))[:size]
        parts.append(
            pd.DataFrame({"system": language, "stimulus": CHIPS[chips], "label": MODE_MAPS[language, chips]})
        )
    return pd.concat(parts)


def seconds_to_score(source, folder):
    start = time.perf_counter()
    command = [sys.executable, "-m", "simulation", "score", str(source)]
    subprocess.run(
        command, env=os.environ | {"IICLL_CACHE": folder}, cwd=folder, check=True, stdout=subprocess.DEVNULL
    )
    return time.perf_counter() - start


def main(rows=1_000_000):
    long = long_table(rows)
    tables = {
        f"{rows:,} rows": long.drop(columns="speaker"),
        f"{rows:,} rows, with speakers": long,
        "20 sets of chips, with their bounds to solve": partial_table(),
    }
    with tempfile.TemporaryDirectory() as folder:
        seconds_to_score("marjieh2024", folder)  # solves the bound of the whole domain
        for name, table in tables.items():
            table.to_csv(Path(folder) / "table.csv", index=False)
            print(f"{name}: {seconds_to_score('table.csv', folder):.1f} s", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
