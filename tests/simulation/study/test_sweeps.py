"""Sweeps that change between launches: nothing is bought again, and the tables keep every value."""

import pytest

from agents import Prices
from domains import InputError
from simulation import Budget, Sweep, merge, plan
from tests.learners import Keeper, Paid, Wanderer, quick, small_study


class Noisy(Paid):
    def __init__(self, noise):
        super().__init__()


def study_of(agents, **chains):
    return small_study(agents, generations=1, replicates=1, vocabulary_sizes=[2], **chains)


def values(results, *columns):
    rows = results.generations.drop_duplicates("agent")
    return {row["agent"]: tuple(row[column] for column in columns) for _, row in rows.iterrows()}


def test_an_agents_sweep_is_not_bought_again_when_the_chains_sweep_the_same_name(tmp_path):
    agents = {"a": Sweep(Noisy, {"noise": [7]})}
    for sweep in ({}, {"noise": [0]}, {}):
        results = quick(study_of(agents, sweep=sweep), tmp_path)
        assert [status.calls for status in results.status] == [24]
    assert values(results, "agent_noise", "noise") == {"a[agent_noise=7,noise=0]": (7, 0)}


def test_a_key_that_leaves_the_sweep_stays_in_the_name_and_the_tables(tmp_path):
    quick(study_of({"a": Wanderer()}, sweep={"noise": [0.25, 0.5]}), tmp_path)
    for _ in range(2):
        results = quick(study_of({"a": Wanderer()}, noise=0.5, sweep={"interactions": [0, 2]}), tmp_path)
        assert values(results, "noise", "interactions") == {
            "a[noise=0.25]": (0.25, 0),
            "a[interactions=0,noise=0.5]": (0.5, 0),
            "a[interactions=2]": (0.5, 2),
        }


def test_an_agents_own_column_is_not_filled_from_the_design(tmp_path):
    results = quick(study_of({"a": Sweep(Noisy, {"noise": [0, 7]}), "b": Wanderer()}), tmp_path)
    assert results.generations.query("agent == 'b'").noise.isna().all()


def test_a_value_that_is_listed_in_two_spellings_is_refused():
    with pytest.raises(InputError, match="defined twice"):
        plan(study_of({"a": Wanderer()}, sweep={"noise": [0, 0.0]}))


def test_a_condition_is_picked_by_its_name_in_any_order():
    study = study_of({"a": Wanderer()}, sweep={"interactions": [0, 2], "noise": [0, 0.5]})
    (forecast,) = plan(study, agents=["a[noise=0.5,interactions=2]"]).forecasts
    assert forecast.agent == "a[interactions=2,noise=0.5]"


def test_prices_given_later_count_for_an_agent_that_ran_before_the_sweep(tmp_path):
    unpriced, priced = Paid(), Paid()
    unpriced.prices, priced.prices = None, Prices(input=1, output=1)
    quick(study_of({"a": unpriced}), tmp_path)
    budget = {"budget": Budget(max_cost=1)}
    later = study_of({"a": priced, "b": Wanderer()}, sweep={"noise": [0, 0.5]}, study=budget)
    assert quick(later, tmp_path, agents=["b"]).finished


def test_an_agent_that_keeps_state_by_place_gives_each_condition_what_it_would_alone(tmp_path):
    swept = quick(small_study({"a": Keeper()}, sweep={"noise": [0, 1]}), tmp_path / "swept").trials
    for noise in (0, 1):
        alone = quick(small_study({"a": Keeper()}, noise=noise), tmp_path / str(noise)).trials
        assert list(swept[swept.agent == f"a[noise={noise}]"].label) == list(alone.label)


def test_a_condition_that_a_merged_run_holds_twice_never_takes_the_others_name(tmp_path):
    for name, sweep in {"few": {"noise": [0]}, "more": {"interactions": [0], "noise": [0]}}.items():
        quick(study_of({"a": Wanderer()}, sweep=sweep), tmp_path / name)
    merge([tmp_path / "few", tmp_path / "more"], tmp_path / "both", report=False)
    results = quick(study_of({"a": Wanderer()}, sweep={"interactions": [0]}), tmp_path / "both")
    assert [status.agent for status in results.status] == ["a[noise=0]", "a[interactions=0,noise=0]"]
