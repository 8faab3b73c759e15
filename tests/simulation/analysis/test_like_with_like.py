"""The tables and the terminal compare like with like."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import metrics
from agents import AgentStopped, NearestNeighborAgent, PrototypeAgent
from domains import WCSColors
from simulation import Chains, Scoring, Study, score, score_rotations
from simulation.analysis import summaries, tables
from simulation.analysis.findings import Findings
from simulation.analysis.joint import JointResults
from simulation.analysis.scorer import Scorer
from simulation.cli.findings import show_findings
from tests.learners import Line, Monotone, Wanderer, quick, small_study

CHAIN = ["agent", "vocabulary_size", "replicate"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    agents = {"nn": NearestNeighborAgent(), "walk": Wanderer(), "one": Monotone()}
    study = small_study(agents, vocabulary_sizes=[2, 5], replicates=4, generations=9)
    return quick(study, tmp_path_factory.mktemp("run"))


def read(results, name):
    return pd.read_csv(results.folder / f"{name}.csv")


@pytest.mark.parametrize(("name", "keys"), [("summary", []), ("summary_by_size", ["vocabulary_size"])])
def test_a_group_mean_of_the_generations_is_the_summary(results, name, keys):
    keys = ["agent", *keys, "generation"]
    groups, summary = (
        read(results, "generations").groupby(keys, sort=False),
        read(results, name).set_index(keys),
    )
    for column in summaries.score_columns(results.scores):
        assert_allclose(summary[column], groups[column].mean(), atol=1e-12)
        assert list(summary[f"{column}_n"]) == list(groups[column].count())
    assert_allclose(summary.share_collapsed, groups.collapsed.mean())
    assert (summary.ib_alignment_n < summary.chains).any()


def test_an_ended_chain_is_carried_with_its_system_and_without_its_learning(results):
    rows = results.generations.query("agent == 'one' and vocabulary_size == 2 and replicate == 0")
    assert list(rows.carried) == [False] * 3 + [True] * 7
    assert list(rows.generation) == list(range(10))
    assert (
        rows[rows.carried][["comprehension", "comprehension_chance", "transmission_error"]]
        .isna()
        .all(axis=None)
    )
    assert_allclose(metrics.complexity(results.systems, results.scorer.need), results.generations.complexity)
    assert set(results.final.query("agent == 'one'").generation) == {2}


def test_the_starting_number_of_words_has_no_band(results):
    start = results.summary.iloc[0]
    assert (start.words_used_low, start.words_used_high) == (3.5, 3.5)


def test_one_size_has_the_paired_t_interval_and_the_regressions_intercept(results):
    last = results.generations.query("generation == 9 and vocabulary_size == 5").set_index(CHAIN).sort_index()
    walk, nn = last.loc["walk"], last.loc["nn"]
    query = "agent == 'walk' and other == 'nn' and generation == 9 and vocabulary_size == 5"
    row = read(results, "differences_by_size").query(query).iloc[0]
    ends = stats.ttest_rel(walk.accuracy, nn.accuracy).confidence_interval()
    assert (row.accuracy_low, row.accuracy_high, row.accuracy_n) == pytest.approx((*ends, 4))
    fit = stats.linregress(walk.complexity - nn.complexity, walk.efficiency_loss - nn.efficiency_loss)
    assert row.efficiency_loss_adjusted == pytest.approx(fit.intercept)


def test_a_one_word_chain_comprehends_no_better_than_chance(results):
    training = results.trials.query("phase == 'training'").groupby([*CHAIN, "generation"], sort=False).label
    rows = results.generations.query("generation > 0 and not carried")
    assert_allclose(rows.comprehension_chance, training.agg(lambda s: s.value_counts().max() / len(s)))
    last = results.final.query("agent == 'one'")
    assert set(last.comprehension) == set(last.comprehension_chance) == {1}


def test_slopes_are_those_of_lines_through_the_last_third(results):
    late = results.generations.query("agent == 'walk' and generation >= 7")
    slopes = [np.polyfit(c.generation, c.complexity, 1)[0] for _, c in late.groupby(CHAIN)]
    row = read(results, "slopes").set_index("agent").loc["walk"]
    assert (row.first_generation, row.generation, row.chains) == (7, 9, 8)
    expected = metrics.mean_interval(slopes, [2] * 4 + [5] * 4)
    assert (row.complexity_slope, row.complexity_slope_low) == pytest.approx(expected[:2])


def test_each_agent_is_set_against_each_baseline(results):
    contrasts = Findings(JointResults([results])).contrasts
    assert contrasts[["agent", "other", "generation", "note"]].values.tolist() == [
        ["walk", "nn", 9, ""],
        ["one", "nn", 9, ""],
    ]
    expected = results.differences.query("other == 'nn' and generation == 9")
    assert_allclose(contrasts.efficiency_loss_high, expected.efficiency_loss_high)


def test_identical_agents_stay_identical_when_one_is_extended(tmp_path, capsys):
    agents = {"a": PrototypeAgent(c=0.5), "b": PrototypeAgent(c=0.5)}
    quick(small_study(agents, generations=2), tmp_path)
    results = quick(small_study(agents, generations=6, vocabulary_sizes=[2, 3, 7]), tmp_path, agents=["b"])
    show_findings(results)
    said = capsys.readouterr().out
    a, b = (
        [line.split()[1:] for line in said.split("Paired")[0].splitlines() if line[:3] == f" {n} "]
        for n in "ab"
    )
    assert a == b
    assert [row[:3] for row in a] == [["2", "2", "2"], ["3", "2", "2"]]
    assert "8 of 10 finished" in said
    assert "at generation 2, the last that they share. Some go on to generation 6" in said
    assert list(results.differences.unpaired) == [2, 2, 2]
    assert (results.differences.complexity == 0).all()


def test_short_and_long_chains_are_not_averaged_into_one_final_score(tmp_path):
    agents = {"a": PrototypeAgent(c=0.5)}
    quick(small_study(agents, vocabulary_sizes=[4], replicates=8, generations=1), tmp_path)
    results = quick(small_study(agents, vocabulary_sizes=[4], replicates=2, generations=12), tmp_path)
    rows, [note] = Findings(JointResults([results])).final_systems()
    assert list(rows.generation) == [1] * 8
    assert "generation 12" in note


def test_agents_with_no_chain_in_common_are_said_not_to_compare(tmp_path):
    quick(small_study({"a": Wanderer()}, vocabulary_sizes=[2]), tmp_path)
    findings = Findings(JointResults([quick(small_study({"b": Wanderer()}, vocabulary_sizes=[3]), tmp_path)]))
    rows, [note] = findings.final_systems()
    assert (len(rows), len(findings.contrasts)) == (4, 0)
    assert "not comparable" in note


def test_rank_p_counts_the_shuffles_that_are_no_worse(results):
    for (agent, *_), rows in results.rotations.groupby(CHAIN):
        assert set(rows.rank_p) == {(1 + (rows.delta_efficiency_loss < 1e-9).sum()) / 40}
        assert agent != "one" or set(rows.rank_p) == {1}
    assert_allclose(results.rotations.delta_complexity, 0, atol=1e-12)  # the need is uniform


def share_significant(scorer, count):
    systems = np.random.default_rng(0).integers(4, size=(count, len(scorer.need)))
    return (tables.rotations_table(pd.DataFrame(index=range(count)), systems, scorer).rank_p <= 0.05).mean()


def test_random_systems_seldom_beat_their_shuffles():
    assert 0.02 < share_significant(Scorer.of_domain(Line(), Scoring()), 1000) <= 0.07


@pytest.mark.slow
def test_random_systems_seldom_beat_their_rotations(public_data):
    assert 0.02 < share_significant(Scorer.of_domain(WCSColors(), Scoring(references=[])), 1000) <= 0.07


def test_a_human_system_is_left_out_of_its_own_alignment(tmp_path):
    cuts = {"ann": 10, "bo": 10, "cy": 4}  # two people who happen to agree still count for each other
    lines = [f"{name},s{i},{'ab'[i < cut]}" for name, cut in cuts.items() for i in range(20)]
    path = tmp_path / "us.csv"
    path.write_text("\n".join(["system,stimulus,label", *lines]))
    table = score(path, Line(), Scoring(references=[path]))
    apart = metrics.nid(np.arange(20) < 10, np.arange(20) < 4, np.full(20, 0.05))
    assert_allclose(table.us_alignment, [1 - apart / 2, 1 - apart / 2, 1 - apart])
    assert_allclose(table.us_gnid, [0, 0, apart], atol=1e-12)
    assert list(table.nearest_us) == ["bo", "ann", "ann"]


@pytest.mark.slow
def test_languages_and_human_chains_are_left_out_of_their_own_alignments(wcs, published_need):
    pairs = metrics.alignments(wcs.encoders, wcs.encoders, published_need)
    assert_allclose(score("wcs").wcs_alignment, (pairs.sum(axis=1) - 1) / 109)
    assert score_rotations("marjieh2024").delta_marjieh2024_alignment.isna().all()
    chains = score("carr2020").dropna(subset="nearest_carr2020")
    assert all(row.nearest_carr2020.split()[1] != str(row.chain) for row in chains.itertuples())


@pytest.mark.slow
def test_intervals_cover_the_mean_of_real_chains(public_data, tmp_path):
    """Draw small studies from a pool of chains, whose own mean is then the truth."""
    chains, scoring = Chains(replicates=150), Scoring(references=[])
    study = Study(domain=WCSColors(), agents={"nn": NearestNeighborAgent()}, chains=chains, scoring=scoring)
    last = quick(study, tmp_path).generations.query("generation == 13")
    rng, sizes = np.random.default_rng(0), np.arange(6).repeat(4)

    def coverage(interval, truth):
        return np.mean((interval.low <= truth) & (truth <= interval.high))

    for name in ("complexity", "efficiency_loss"):
        pool = last[name].to_numpy().reshape(6, 150)
        first, second = pool[sizes[:, None], rng.integers(150, size=(2, 24, 5000))]
        found = [
            *(coverage(metrics.mean_interval(first[sizes == size]), pool[size].mean()) for size in (3, 4, 5)),
            coverage(metrics.mean_interval(first, sizes), pool.mean()),
            coverage(metrics.paired_difference(first, second, sizes), 0),
            coverage(metrics.paired_difference(first[-4:], second[-4:]), 0),
        ]
        assert found == pytest.approx([0.95] * 6, abs=0.02)


class StopsUnlessItCollapses(Monotone):
    async def choose(self, trial):
        if len(trial.labels) > 2:
            raise AgentStopped("out of credit")
        return await super().choose(trial)


def test_the_chains_that_finish_first_do_not_pass_for_a_settled_run(tmp_path):
    study = small_study({"a": StopsUnlessItCollapses()}, vocabulary_sizes=[2], generations=9)
    assert list(Findings(JointResults([quick(study, tmp_path)])).settling.verdict) == ["no trend detected"]
    study = small_study({"a": StopsUnlessItCollapses()}, vocabulary_sizes=[2, 3], generations=9)
    findings = Findings(JointResults([quick(study, tmp_path)]))
    rows, [note] = findings.final_systems()
    assert rows.collapsed.all()
    assert "Unfinished chains are left out: 2" in note
    assert list(findings.settling.verdict) == ["some chains are unfinished"]
