"""A real Ray cluster on this machine."""

import os
import signal
from importlib.util import find_spec

import pytest

from agents import LogProbAgent, NearestNeighborAgent
from domains import InputError
from simulation.runtime.cluster import connect
from tests.learners import Paid, Parking, Wanderer, note, quick, small_study

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("ray"), reason="needs Ray")]


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    with connect("local"):
        yield


def two_workers(agent):
    import ray

    agent.cpus = ray.cluster_resources()["CPU"] / 2 // 1 or 0.5
    return agent


def test_results_equal_a_single_process_even_if_a_worker_is_killed(tmp_path):
    grave = tmp_path / "killed.txt"

    class Doomed(Wanderer):
        async def choose(self, trial):
            if (trial.place.generation, trial.position) == (2, 9) and not grave.exists():
                note(grave, os.getpid())
                os.kill(os.getpid(), signal.SIGKILL)
            return await super().choose(trial)

    logs = {name: tmp_path / f"{name}.txt" for name in ("slow", "paid")}
    agents = {"slow": two_workers(Doomed(0.03, logs["slow"])), "paid": Paid(log=logs["paid"])}
    spread = quick(small_study(agents | {"nn": NearestNeighborAgent()}), tmp_path / "ray", cluster="local")
    single = {"slow": Wanderer(), "paid": Wanderer(), "nn": NearestNeighborAgent()}
    assert spread.trials.equals(quick(small_study(single), tmp_path / "single").trials)
    workers = set(logs["slow"].read_text().split())
    assert grave.exists()
    assert len(workers) >= 2
    assert str(os.getpid()) not in workers
    assert set(logs["paid"].read_text().split()) == {str(os.getpid())}


def test_a_plug_in_that_answers_for_itself_plays_both_seats_on_a_worker(tmp_path):
    study = small_study({"a": Parking()}, vocabulary_sizes=[2], replicates=1, generations=1, interactions=2)
    spread = quick(study, tmp_path / "ray", cluster="local")
    assert spread.trials.equals(quick(study, tmp_path / "single").trials)


def test_a_failure_on_a_worker_points_at_the_users_code(tmp_path):
    class Faulty(Wanderer):
        async def choose(self, trial):
            raise KeyError("oops")

    with pytest.raises(InputError, match=r"Faulty raised KeyError at .*test_cluster.py, line"):
        quick(small_study({"a": Faulty()}), tmp_path, cluster="local")


def test_asking_for_more_than_the_cluster_has_is_refused(tmp_path):
    agent = Wanderer()
    agent.gpus = 999
    with pytest.raises(InputError, match="gpus = 999"):
        quick(small_study({"a": agent}), tmp_path, cluster="local")


def test_a_worker_that_asked_for_no_gpu_sees_none(tmp_path):
    log = tmp_path / "visible.txt"

    class Looking(Wanderer):
        async def choose(self, trial):
            note(log, repr(os.environ.get("CUDA_VISIBLE_DEVICES")))
            return await super().choose(trial)

    quick(small_study({"a": two_workers(Looking())}), tmp_path / "run", cluster="local")
    assert set(log.read_text().split()) == {"''"}


@pytest.mark.parametrize(
    ("settings", "gpus", "workers"), [({}, 1, 4), ({"gpus": 2}, 2, 2), ({"device": "cpu"}, 0, 24)], ids=str
)
def test_a_local_model_gets_one_gpu_a_copy_unless_told_otherwise(monkeypatch, settings, gpus, workers):
    import ray

    from simulation.runtime.cluster.remote import RemoteAgent

    machine = {"CPU": 64, "GPU": 4}
    monkeypatch.setattr(ray, "cluster_resources", lambda: machine)
    monkeypatch.setattr(ray, "nodes", lambda: [{"Resources": machine}])
    stand_in = RemoteAgent(LogProbAgent("lab/model", **settings), None, chains=24)
    assert (stand_in._gpus, stand_in._workers) == (gpus, workers)
