import errno
import os

import attrs
import numpy as np
import pytest

import metrics
from metrics.solver import cache

MEANINGS = metrics.gaussian_meanings(np.arange(5), 1)
NEED = np.array([0.1, 0.2, 0.3, 0.2, 0.2])


@pytest.fixture(scope="module")
def solved():
    return attrs.asdict(metrics.solve_bound(MEANINGS, NEED))


@pytest.fixture
def solves(monkeypatch):
    calls = []

    def counted(*arguments):
        calls.append(arguments)
        return metrics.solve_bound(*arguments)

    monkeypatch.setattr(cache, "solve_bound", counted)
    return calls


def test_the_second_call_reads_the_same_bound(tmp_path, solves, solved):
    for _ in range(2):
        np.testing.assert_equal(
            attrs.asdict(metrics.cached_bound(MEANINGS, NEED, folder=tmp_path / "new")), solved
        )
    assert len(solves) == 1


def test_any_change_of_input_or_solver_is_solved_afresh(tmp_path, solves, monkeypatch):
    monkeypatch.setenv("IICLL_CACHE", str(tmp_path))
    metrics.cached_bound(MEANINGS, NEED)
    metrics.cached_bound(np.asfortranarray(MEANINGS), list(NEED))
    assert len(solves) == 1
    metrics.cached_bound(MEANINGS[::-1], NEED)
    metrics.cached_bound(MEANINGS, NEED[::-1])
    metrics.cached_bound(MEANINGS, NEED, [1, 2])
    monkeypatch.setattr(cache, "SOLVER_VERSION", cache.SOLVER_VERSION + 1)
    metrics.cached_bound(MEANINGS, NEED)
    assert len(solves) == len(list(tmp_path.iterdir())) == 5


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:900] + bytes([content[900] ^ 1]) + content[901:],
        lambda content: content.replace(b"<f8", b"<f4", 1),
    ],
    ids=["emptied", "cut", "one bit", "header"],
)
def test_a_damaged_file_is_replaced(tmp_path, solves, solved, damage):
    metrics.cached_bound(MEANINGS, NEED, folder=tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    with pytest.warns(UserWarning, match="solving it again"):
        np.testing.assert_equal(attrs.asdict(metrics.cached_bound(MEANINGS, NEED, folder=tmp_path)), solved)
    metrics.cached_bound(MEANINGS, NEED, folder=tmp_path)
    assert len(solves) == 2


def test_a_folder_that_cannot_be_made_costs_only_the_caching(tmp_path, solved):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="IICLL_CACHE"):
        bound = metrics.cached_bound(MEANINGS, NEED, folder=tmp_path / "file" / "cache")
    np.testing.assert_equal(attrs.asdict(bound), solved)


def test_a_full_disk_leaves_nothing_behind(tmp_path, solved, monkeypatch):
    def fill(file, **arrays):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", fill)
    with pytest.warns(UserWarning, match="No space left"):
        np.testing.assert_equal(attrs.asdict(metrics.cached_bound(MEANINGS, NEED, folder=tmp_path)), solved)
    assert not list(tmp_path.iterdir())


def test_a_partial_file_that_was_abandoned_long_ago_is_deleted(tmp_path):
    for name in ("bound-old.1.partial", "bound-new.2.partial"):
        (tmp_path / name).touch()
    os.utime(tmp_path / "bound-old.1.partial", (0, 0))
    metrics.cached_bound(MEANINGS, NEED, folder=tmp_path)
    assert [path.name for path in tmp_path.glob("*.partial")] == ["bound-new.2.partial"]
