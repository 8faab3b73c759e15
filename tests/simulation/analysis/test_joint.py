"""The joint tables of several runs."""

import pandas as pd
import pytest

from agents import NearestNeighborAgent
from domains import InputError
from simulation import merge
from simulation.analysis.findings import Findings
from simulation.analysis.joint import JointResults
from simulation.analysis.results import TABLES
from tests.learners import Wanderer, quick, small_study


@pytest.mark.slow
def test_two_runs_give_the_tables_of_one_run_of_both_agents(tmp_path, cli):
    agents = {"nn": NearestNeighborAgent(), "walk": Wanderer()}
    for name, agent in agents.items():
        quick(small_study({name: agent}), tmp_path / name)
    both = quick(small_study(agents), tmp_path / "both")
    cli("report", "nn", "walk", "--output", "joint")
    for name in TABLES:
        joint = pd.read_csv(tmp_path / "joint" / f"{name}.csv")
        assert list(joint.pop("run")) == list(joint.agent)
        assert set(joint.pop("seed")) == {1}
        pd.testing.assert_frame_equal(joint, pd.read_csv(both.folder / f"{name}.csv"))


@pytest.mark.parametrize(
    ("change", "column", "values"),
    [({"study": {"seed": 2}}, "seed", [1, 2]), ({"examples_per_word": 3}, "examples_per_word", [2, 3])],
)
def test_other_seeds_and_designs_are_told_apart_and_never_paired(tmp_path, change, column, values):
    agents = {"nn": NearestNeighborAgent(), "walk": Wanderer()}
    runs = [quick(small_study(agents), tmp_path / "a"), quick(small_study(agents, **change), tmp_path / "b")]
    joint = JointResults(runs)
    assert list(joint.table("summary").groupby("run")[column].first()) == values
    pairs = [("walk (a)", "nn (a)"), ("walk (b)", "nn (b)")]
    assert list(joint.table("differences").groupby(["agent", "other"]).groups) == pairs
    assert Findings(joint).pairs == pairs


def test_runs_that_go_on_from_different_chains_are_neither_paired_nor_merged(tmp_path):
    agents = {"nn": NearestNeighborAgent(), "walk": Wanderer()}
    quick(small_study(agents), tmp_path / "first")
    a, b, c = (
        quick(small_study({name: Wanderer()}, start=tmp_path / "first", start_system=start), tmp_path / name)
        for name, start in {"a": "nn", "b": "walk", "c": "nn"}.items()
    )
    assert Findings(JointResults([a, b, c])).pairs == [("c", "a")]
    with pytest.raises(InputError, match="the systems that their chains start from"):
        merge([a.folder, b.folder], tmp_path / "merged", report=False)
    assert merge([a.folder, c.folder], tmp_path / "merged", report=False).finished
