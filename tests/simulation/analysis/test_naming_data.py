"""Scores of people's data: published figures, systems over part of a domain, speakers and chains."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

from domains import InputError, TableDomain, load_reference, need_of
from domains.human import downloads
from simulation import Results, Scoring, load_study, reporting, score, score_rotations, score_speakers
from tests.learners import Line, Wanderer, quick, small_study

RUNS = Path(__file__).parents[3] / "runs"
MAIN_SCORES = ["complexity", "accuracy", "efficiency_loss"]


def answers(labels, **columns):
    """A naming table for a `Line`, from one letter a stimulus. A space is a stimulus that is not named."""
    rows = [{"stimulus": f"s{i}", "label": label} for i, label in enumerate(labels) if label != " "]
    return pd.DataFrame(rows).assign(**columns)


def test_demonstratives_give_the_figures_of_chen_and_colleagues(public_data):
    ours = score("chen2023", scoring=Scoring(fit="zaslavsky2018"))
    theirs = pd.read_csv(downloads.CHEN_LANGUAGES.local)
    assert list(ours.system) == list(theirs.Language.str.strip().str.normalize("NFC"))
    assert list(ours.complexity * np.log(2)) == pytest.approx(list(theirs["I[M;W]"]), abs=1e-6)
    assert list(ours.accuracy * np.log(2)) == pytest.approx(list(theirs["I[U;W]"]), abs=1e-6)
    assert ours.efficiency_loss.mean() == pytest.approx(0.0522, abs=0.0005)
    assert ours.gnid.mean() == pytest.approx(0.24, abs=0.01)


def test_russian_gives_its_figures_by_name_and_from_the_unedited_file(public_data):
    for source in ("marjieh2024_ru", downloads.MARJIEH_RUSSIAN.local):
        [row] = score(source).to_dict("records")
        assert row["words_used"] == 15
        assert [row[name] for name in MAIN_SCORES] == pytest.approx([2.882, 2.373, 0.406], abs=0.001)


def test_the_demonstratives_study_runs_and_its_loss_falls(public_data, tmp_path):
    summary = quick(RUNS / "demonstratives.toml", tmp_path).summary.set_index(["generation", "agent"])
    assert summary.chen2023_alignment.notna().all()
    assert (summary.efficiency_loss[10] < summary.efficiency_loss[0]).all()


def test_the_russian_study_offers_the_speakers_own_terms(public_data, colors):
    [terms] = load_reference("marjieh2024_ru", colors).words
    assert sorted(load_study(RUNS / "russian-naming.toml").naming.labels) == sorted(terms)


@pytest.mark.slow
def test_the_surveys_own_file_gives_the_built_in_scores_from_one_command(public_data, cli, tmp_path):
    with zipfile.ZipFile(downloads.WCS_ARCHIVE.local) as archive:
        (tmp_path / "term.txt").write_bytes(archive.read("WCS-Data-20110316/term.txt"))
    roles = [f"--column={role}={i}" for i, role in enumerate(["system", "speaker", "stimulus", "label"], 1)]
    printed = cli("score", "term.txt", *roles, "--missing", "*", "--output", "ours.csv")
    assert "24,035 marked missing" in printed
    ours, built_in = pd.read_csv(tmp_path / "ours.csv"), score("wcs")
    complete = ours.stimuli_named == 330
    assert ours[~complete][["system", "stimuli_named"]].to_numpy().tolist() == [[31, 265]]
    for name in [*MAIN_SCORES, "gnid", "wcs_alignment", "marjieh2024_alignment", "convexity"]:
        assert list(ours[name][complete]) == pytest.approx(list(built_in[name][complete]), abs=1e-9), name


def test_a_partial_system_scores_as_in_a_table_domain_of_its_own_stimuli(public_data, colors, wcs, tmp_path):
    chips = np.sort(np.random.default_rng(0).permutation(330)[:80])
    ids, need = np.array(colors.ids)[chips], need_of(colors, "published")[chips]
    stimuli = pd.DataFrame(colors.coordinates[chips], columns=list("Lab")).assign(chip=ids, need=need)
    stimuli.to_csv(tmp_path / "chips.csv")
    domain = TableDomain(tmp_path / "chips.csv", id="chip", features=list("Lab"), need="need", sigma=8)

    def language(number, chosen):
        labels = wcs.encoders[number, chosen].argmax(axis=1)
        return pd.DataFrame({"stimulus": np.array(colors.ids)[chosen], "label": labels, "system": number})

    whole = pd.concat([language(0, chips), language(1, np.arange(330))])
    partial = score(whole, scoring=Scoring(references=[language(2, np.arange(330))]))
    alone = score(language(0, chips), domain, Scoring(references=[language(2, chips)]))
    assert list(partial.stimuli_named) == [80, 330]
    compared = [*MAIN_SCORES, "table_alignment", "table_gnid", "convexity"]
    assert list(partial.loc[0, compared]) == pytest.approx(list(alone.loc[0, compared]), abs=1e-6)


def test_a_partial_reference_is_compared_on_the_stimuli_that_both_name():
    others = pd.concat([answers("xxyy    ", system="same"), answers("  xyxy  ", system="crossed")])
    scoring = Scoring(references=[others])
    [row] = score(answers("aabbccdd"), Line(8), scoring).to_dict("records")
    assert (row["table_alignment"], row["nearest_table"]) == (pytest.approx((1 + 0) / 2), "same")
    # Nothing that this system names is named by "crossed".
    assert score(answers("ab    ab"), Line(8), scoring).table_alignment[0] == pytest.approx(0)
    assert np.isnan(score(answers("      ab"), Line(8), scoring).table_alignment[0])
    assert set(score_rotations(answers("aab b"), Line(8), scoring).null) == {"shuffle"}


def test_single_speakers_have_their_own_scores_and_an_interval():
    speakers = {"ann": "aaaabbbb", "bo": "aaabbbbb", "cy": "abababcc", "di": "aabb", "ed": "a"}
    table = pd.concat([answers(labels, speaker=name) for name, labels in speakers.items()])
    each = score_speakers(table, Line(8)).set_index("speaker")
    assert each.stimuli_named.to_dict() == {"ann": 8, "bo": 8, "cy": 8, "di": 4}
    losses = [score(answers(speakers[name]), Line(8)).efficiency_loss[0] for name in each.index]
    assert list(each.efficiency_loss) == pytest.approx(losses)
    [pooled] = score(table, Line(8)).itertuples()
    assert (pooled.speakers, pooled.speakers_averaged) == (5, 3)
    interval = stats.ttest_1samp(losses[:3], 0).confidence_interval()
    assert (pooled.speaker_efficiency_loss_low, pooled.speaker_efficiency_loss_high) == pytest.approx(
        interval
    )


@pytest.fixture
def chains():
    systems = {("x", 0): "abababab", ("x", 1): "aaaabbbb", ("y", 2): "aabbaabb", ("y", 3): "aabbaa"}
    return pd.concat([answers(labels, chain=c, generation=g) for (c, g), labels in systems.items()])


def test_a_users_chains_are_scored_by_generation(chains):
    table = score(chains, Line(8))
    assert list(zip(table.chain, table.generation, strict=True)) == [("x", 0), ("x", 1), ("y", 2), ("y", 3)]
    assert list(table.transmission_error) == pytest.approx([np.nan, 2, np.nan, 0], nan_ok=True)


def test_a_speaker_is_not_aligned_with_their_own_chains_end(chains):
    table = chains.assign(speaker="p" + chains.generation.astype(str))
    scoring = Scoring(references=[table])
    each, systems = score_speakers(table, Line(8), scoring), score(table, Line(8), scoring)
    compared = ["table_alignment", "table_gnid"]
    pd.testing.assert_frame_equal(each[compared], systems[compared])


def test_a_speaker_is_not_aligned_with_their_own_language():
    speakers = {("U", "ann"): "aaaabbbb", ("U", "bo"): "aaabbbbb", ("L", "cy"): "aabbbbcc"}
    table = pd.concat([answers(labels, system=s, speaker=name) for (s, name), labels in speakers.items()])
    ann = score_speakers(table, Line(8), Scoring(references=[table])).iloc[0]
    [alone] = score(
        answers("aaaabbbb"), Line(8), Scoring(references=[answers("aabbbbcc", system="L")])
    ).itertuples()
    assert (ann.table_alignment, ann.nearest_table) == (pytest.approx(alone.table_alignment), "L")
    assert ann.table_gnid == pytest.approx(alone.table_gnid)


def test_two_references_of_one_name_are_refused_with_the_setting_that_parts_them():
    with pytest.raises(InputError, match="unless you set `name`"):
        score(answers("aabb"), Line(4), Scoring(references=[answers("aabb"), answers("abab")]))


def test_meanings_over_features_give_the_plain_mutual_information(tmp_path):
    (tmp_path / "animals.csv").write_text("name,fur,wings,fins\ncat,2,0,0\nbat,1,1,0\nhen,0,2,0\ncod,0,0,2\n")
    domain = TableDomain(tmp_path / "animals.csv", id="name", text="name", meanings=tmp_path / "animals.csv")
    naming = pd.DataFrame({"stimulus": ["cat", "bat", "hen", "cod"], "label": list("aabb")})
    [row] = score(naming, domain).itertuples()
    nats = mutual_info_score(None, None, contingency=np.array([[3, 1, 0], [0, 2, 2]]))
    assert row.accuracy == pytest.approx(nats / np.log(2))
    assert 0 <= row.efficiency_loss < 1


def test_a_study_files_tables_have_roles_and_are_stored_and_drawn(chains, tmp_path):
    chains.rename(columns={"label": "said"}).to_excel(tmp_path / "ours.xlsx", index=False)
    answers("aabb", system="Cree").to_csv(tmp_path / "part.csv", index=False)
    (tmp_path / "study.toml").write_text(
        '[domain]\nkind = "tests.learners:Line"\nsize = 8\n[agents.nn]\nkind = "nearest-neighbor"\n'
        "[chains]\nvocabulary_sizes = [2]\nexamples_per_word = 2\ngenerations = 2\n"
        '[scoring]\nreferences = [{ path = "ours.xlsx", columns = { label = "said" } }, "part.csv"]'
    )
    first = quick(load_study(tmp_path / "study.toml"), tmp_path / "out").generations
    (tmp_path / "ours.xlsx").unlink()
    results = Results(tmp_path / "out")
    assert results.generations.equals(first)
    assert first[["ours_alignment", "part_alignment"]].notna().all(axis=None)
    titles = [" ".join(text.get_text().split()) for text in reporting.plot_people(results).texts]
    assert [title.split(" (")[0][:20] for title in titles[:2]] == [
        "chain x generation 1",
        "chain y generation 3",
    ]
    assert titles[2].endswith("on 4 of 8 stimuli")
    # Only the systems that name every stimulus stand beside this bound, or beside the agents' curves.
    drawn = {line.get_label(): len(line.get_xdata()) for line in reporting.plot_plane(results).lines}
    assert drawn["ours"] == 1
    assert "part" not in drawn
    assert "ours" in [line.get_label() for line in np.ravel(reporting.plot_curves(results))[0].lines]


def test_chains_cannot_start_from_a_partial_system(tmp_path):
    answers("aabb").to_csv(tmp_path / "part.csv", index=False)
    with pytest.raises(InputError, match="has none for s4, s5"):
        quick(small_study({"a": Wanderer()}, Line(6), start=tmp_path / "part.csv"), tmp_path / "out")


def test_a_runs_trials_are_not_pooled_into_one_system(tmp_path):
    [trials] = quick(small_study({"a": Wanderer()}), tmp_path).export()
    with pytest.raises(InputError, match="score the run's folder"):
        score(trials, Line())


def test_the_command_says_what_it_read_and_writes_speakers(cli, tmp_path):
    table = pd.concat([answers("aabb", who="ann"), answers("abbb", who="bo")]).assign(site="Lima")
    table.to_csv(tmp_path / "ours.csv", index=False)
    (tmp_path / "line.toml").write_text('[domain]\nkind = "tests.learners:Line"\nsize = 5')
    printed = cli("score", "ours.csv", "--config=line.toml", "--column=speaker=who", "--speakers=each.csv")
    for said in ("Systems: 1 (ours)", "named: 4 of 5", "'b' (62%)", "pooled: 'who'", "left: 'site'"):
        assert said in printed
    assert list(pd.read_csv(tmp_path / "each.csv").speaker) == ["ann", "bo"]


def test_rows_with_no_speaker_are_not_one_more_speaker():
    speakers = {"ann": "aaaabbbb", "bo": "aaabbbbb", "": "abababcc"}
    table = pd.concat([answers(labels, speaker=name) for name, labels in speakers.items()])
    each = score_speakers(table, Line(8))
    [pooled] = score(table, Line(8)).itertuples()
    assert list(each.speaker) == ["ann", "bo"]
    assert (pooled.speakers, pooled.speaker_complexity) == pytest.approx((2, each.complexity.mean()))
