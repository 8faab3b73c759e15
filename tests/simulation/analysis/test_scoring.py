"""Tables of scores, against published figures and plain computations."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

from agents import NearestNeighborAgent, PrototypeAgent
from domains import InputError, ShepardCircles, TableDomain, WCSColors
from domains.human import downloads
from simulation import Chains, Results, Scoring, Study, score
from tests.learners import Line, Monotone, Wanderer, quick, small_study


@pytest.mark.slow
def test_nearest_neighbour_chains_give_the_known_figures(public_data, tmp_path):
    chains = Chains(vocabulary_sizes=[14], replicates=200)
    study = Study(domain=WCSColors(), agents={"nn": NearestNeighborAgent()}, chains=chains)
    means = quick(study, tmp_path).summary.set_index("generation").loc[[0, 1, 13]]
    assert list(means.efficiency_loss) == pytest.approx([2.13, 1.25, 0.575], abs=0.03)
    assert list(means.wcs_alignment) == pytest.approx([0.113, 0.270, 0.457], abs=0.015)


@pytest.mark.parametrize(
    ("fit", "loss", "beta", "gnid", "nid"),
    [("paper", 0.186, 1.044, 0.208, 0.306), ("zaslavsky2018", 0.187, 1.035, 0.178, 0.317)],
)
@pytest.mark.slow
def test_score_wcs_gives_the_published_figures(public_data, cli, tmp_path, fit, loss, beta, gnid, nid):
    (tmp_path / "fit.toml").write_text(f'[scoring]\nfit = "{fit}"')
    cli("score", "wcs", "--config", "fit.toml", "--output", "wcs.csv", "--rotations", "rotations.csv")
    table = pd.read_csv(tmp_path / "wcs.csv", index_col="system")
    assert [table.efficiency_loss.mean(), table.beta.mean()] == pytest.approx([loss, beta], abs=0.002)
    assert table.gnid.mean() == pytest.approx(gnid, abs=0.005)
    assert 1 - table.ib_alignment.mean() == pytest.approx(nid, abs=0.006)
    abidji = table.loc["Abidji", ["complexity", "accuracy", "efficiency_loss"]]
    assert list(abidji) == pytest.approx([1.5301, 1.3525, 0.152], abs=0.001)
    assert (table.nearest_wcs != table.index).all()
    best = pd.read_csv(tmp_path / "rotations.csv").groupby("system").delta_efficiency_loss.min() > 0
    assert best.sum() == pytest.approx(103, abs=1)


@pytest.mark.slow
def test_gpt4s_answers_score_as_they_are_and_as_a_long_table(
    public_data, reference_folder, cli, colors, tmp_path
):
    source = reference_folder / "english-colors-WCS-GPT4.csv"
    long = pd.read_csv(source).melt("order", value_name="label")
    long.assign(stimulus=np.array(colors.ids)[long.order - 1])[["stimulus", "label"]].to_csv(
        tmp_path / "long.csv"
    )
    cli("score", source, "--output", "gpt4.csv")
    direct = pd.read_csv(tmp_path / "gpt4.csv").select_dtypes("number").iloc[0]
    assert list(direct) == pytest.approx(list(score(tmp_path / "long.csv")[direct.index].iloc[0]))
    assert direct.words_used == long.label.nunique()
    assert score("marjieh2024").efficiency_loss[0] == pytest.approx(0.40, abs=0.005)


def test_the_human_shepard_chains(public_data):
    table = score("carr2020")
    chains = json.loads(downloads.CARR_CHAINS.local.read_text())["chains"]
    stored = [person["prod_error"] for chain in chains for person in chain["generations"][1:]]
    assert len(stored) == 224
    assert list(table.transmission_error.dropna()) == pytest.approx(stored, abs=1e-9)
    losses = table.groupby("chain").efficiency_loss
    assert (losses.last() < losses.first()).all()
    assert [losses.first().mean(), losses.last().mean()] == pytest.approx([1.25, 0.233], abs=0.005)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    agents = {"walk": Wanderer(), "proto": PrototypeAgent(c=0.3), "one": Monotone()}
    return quick(small_study(agents, replicates=3, generations=4), tmp_path_factory.mktemp("mixed"))


def test_each_generations_row_follows_from_the_trials(mixed):
    keys = ["agent", "vocabulary_size", "replicate", "generation"]
    phases = {
        key: rows.set_index("stimulus").label.sort_index()
        for key, rows in mixed.trials.groupby([*keys, "phase"])
    }
    for row in mixed.generations.query("generation > 0 and not carried").itertuples():
        chain, generation = row[1:4], row.generation
        taught, checked, now = (
            phases[*chain, generation, p] for p in ("training", "comprehension", "production")
        )
        before = phases[*chain, generation - 1, "production" if generation > 1 else "start"]
        assert row.comprehension == (checked == taught).mean()
        assert row.consistency == (now[taught.index] == taught).mean()
        assert row.words_used == now.nunique()
        assert row.complexity == pytest.approx(entropy(now.value_counts(), base=2))
        nats = (
            entropy(now.value_counts()) + entropy(before.value_counts()) - 2 * mutual_info_score(now, before)
        )
        assert row.transmission_error == pytest.approx(nats / np.log(2), abs=1e-9)
    assert mixed.generations.query("generation == 0").transmission_error.isna().all()


def test_summaries_and_differences_equal_plain_means(mixed):
    last = mixed.generations.groupby(["agent", "vocabulary_size", "replicate"]).accuracy.last()
    summary = mixed.summary.query("generation == 4").set_index("agent")
    for agent in summary.index:
        assert summary.accuracy[agent] == pytest.approx(last[agent].mean())
    row = mixed.differences.query("generation == 4 and agent == 'proto' and other == 'walk'").iloc[0]
    gaps = last["proto"] - last["walk"]
    assert (row.pairs, row.accuracy) == (6, pytest.approx(gaps.mean()))


def test_shuffling_a_structured_system_raises_its_loss(tmp_path):
    study = small_study({"nn": NearestNeighborAgent()}, Line(40), vocabulary_sizes=[3], examples_per_word=5)
    rotations = quick(study, tmp_path).rotations
    assert (len(rotations), set(rotations.null)) == (2 * 39, {"shuffle"})
    assert (rotations.delta_efficiency_loss > 0).all()


def test_chains_can_start_from_a_language(wcs, tmp_path):
    modal_words = len(set(wcs.encoders[0].argmax(axis=1)))
    chains = Chains(start="wcs", start_system="Abidji", replicates=2, generations=1)
    table = quick(
        Study(domain=WCSColors(), agents={"nn": NearestNeighborAgent()}, chains=chains), tmp_path
    ).generations
    assert set(table.query("generation == 0").nearest_wcs) == {"Abidji"}
    assert set(table.vocabulary_size) == set(table.query("generation == 0").words_used) == {modal_words}


def test_a_start_keeps_its_own_words_if_they_are_among_the_labels(tmp_path):
    named = {f"s{i}": "mug" if i % 3 else "cup" for i in range(20)}
    (tmp_path / "start.csv").write_text("stimulus,label\n" + "".join(f"{s},{w}\n" for s, w in named.items()))
    chains = {"start": tmp_path / "start.csv", "labels": ["bowl", "mug", "jar", "cup"], "replicates": 6}
    results = quick(small_study({"a": Wanderer()}, vocabulary_sizes=[2, 3], **chains), tmp_path / "out")
    starts = results.trials.query("phase == 'start'")
    assert list(starts.label) == list(starts.stimulus.map(named))
    assert len({chain.labels for chain in results.stored.chains if chain.size == 3}) > 2


def test_a_run_is_rescored_without_the_users_files(tmp_path):
    files = {
        "points.csv": "name,x\n" + "".join(f"p{i},{i}\n" for i in range(12)),
        "need.csv": "stimulus,need\n" + "".join(f"p{i},{i + 1}\n" for i in range(12)),
        "people.csv": "stimulus,label\n" + "".join(f"p{i},{'ab'[i > 4]}\n" for i in range(12)),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    domain = TableDomain(tmp_path / "points.csv", id="name", features=["x"], sigma=1)
    scoring = Scoring(need=tmp_path / "need.csv", references=[tmp_path / "people.csv"])
    study = small_study({"a": Wanderer()}, domain, {"scoring": scoring}, start=tmp_path / "people.csv")
    first = quick(study, tmp_path / "out").generations
    assert first.people_alignment[0] == pytest.approx(1)
    assert first.complexity[0] == pytest.approx(entropy([15, 63], base=2))
    for name in files:
        (tmp_path / name).unlink()
    assert Results(tmp_path / "out").generations.equals(first)
    uniform = Results(tmp_path / "out", Scoring(need="uniform")).generations
    assert uniform.complexity[0] == pytest.approx(entropy([5, 7], base=2))
    with pytest.raises(InputError, match="prior for colour"):
        Results(tmp_path / "out", Scoring(need="published")).generations  # noqa: B018


def test_a_similarity_matrix_scores_like_the_coordinates_that_it_came_from(tmp_path):
    circles, by_similarity = ShepardCircles("numbers"), ShepardCircles("numbers")
    by_similarity.sigma = None
    by_similarity.similarity = np.exp(
        -((circles.coordinates[:, None] - circles.coordinates) ** 2).sum(axis=2)
    )
    tables = [
        quick(
            small_study({"a": Wanderer()}, domain, {"scoring": Scoring(references=[])}), tmp_path / name
        ).generations
        for name, domain in (("x", circles), ("s", by_similarity))
    ]
    assert list(tables[0].efficiency_loss) == pytest.approx(list(tables[1].efficiency_loss), abs=1e-4)
