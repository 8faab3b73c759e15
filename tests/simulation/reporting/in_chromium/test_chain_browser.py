"""The chain browser's behaviour."""

import pytest

pytestmark = pytest.mark.slow


def title(page, side="first"):
    return page.inner_text(f"#{side} .title")


def choose(page, agent, chain, generation):
    page.select_option("#agent", agent)
    page.select_option("#chain", chain)
    page.fill("#step", str(generation))


def test_stepping_shows_each_generations_map_examples_and_scores(page, chains, table):
    page.select_option("#chain", "k = 4, replicate 1")
    chain = "agent == 'nn' and vocabulary_size == 4 and replicate == 1"
    ids, places = chains.stored.geometry.ids, {}
    for generation in (3, 2, 1, 0):
        assert page.inner_text("#generation") == f"Generation {generation}"
        trials = chains.trials.query(f"{chain} and generation == {generation}")
        said = dict(trials.query("phase in ('start', 'production')")[["stimulus", "label"]].to_numpy())
        taught = dict(trials.query("phase == 'training'")[["stimulus", "label"]].to_numpy())
        titles = [f"{i}: {said[i]}" + (f" (taught as {taught[i]})" if i in taught else "") for i in ids]
        assert page.locator("#first .map .stimulus title").all_text_contents() == titles
        fills = page.locator("#first .map .stimulus").evaluate_all(
            "cells => cells.map(c => c.getAttribute('fill'))"
        )
        assert len({*zip(fills, map(said.get, ids), strict=True)}) == len({*fills}) == len({*said.values()})
        assert page.locator("#first .map .example").count() == len(taught)
        row = chains.generations.query(f"{chain} and generation == {generation}").iloc[0]
        assert (
            dict(table(page, "#first .scores"))["Efficiency loss (bits)"] == f"{row['efficiency_loss']:.3f}"
        )
        places[row["accuracy"]] = float(page.get_attribute("#first .here", "cy"))
        if generation:
            page.click("#previous")
    assert page.get_attribute("#previous", "aria-disabled") == "true"
    heights = [places[accuracy] for accuracy in sorted(places)]
    assert heights == sorted(heights, reverse=True)
    assert heights[0] > heights[-1]
    page.click("#next")
    page.press("#step", "ArrowRight")
    assert page.inner_text("#generation") == "Generation 2"


def test_another_agent_or_chain_keeps_the_generation(page):
    choose(page, "nn", "k = 4, replicate 2", 1)
    page.select_option("#agent", "stubborn")
    assert title(page) == "stubborn: k = 4, replicate 2, generation 1"
    page.select_option("#chain", "k = 2, replicate 1")
    assert title(page) == "stubborn: k = 2, replicate 1, generation 1"
    assert page.is_hidden("#first .note")


def test_a_chain_that_ended_sooner_says_so_and_the_generation_is_not_forgotten(page, table):
    choose(page, "nn", "k = 4, replicate 2", 3)
    page.select_option("#agent", "stubborn")
    assert "no generation 3 here, so generation 2 is shown" in page.inner_text("#first .note")
    assert dict(table(page, "#first .scores"))["Collapsed"] == "yes"
    assert "two successive one-word systems" in page.inner_text("#first .ending")
    page.select_option("#agent", "nn")
    assert title(page) == "nn: k = 4, replicate 2, generation 3"


def test_an_agent_without_that_chain_says_so(reports, open_report):
    page = open_report(reports["two runs"])
    page.select_option("#chain", "k = 2, replicate 1")
    page.select_option("#agent", index=1)
    assert 'no "k = 2, replicate 1"' in page.inner_text("#first .note")
    assert page.input_value("#chain") == "k = 3, replicate 0"
    page.select_option("#agent", index=0)
    assert page.input_value("#chain") == "k = 2, replicate 1"


def test_the_view_survives_going_back_a_link_a_reload_and_being_sent(page, reports, open_report, markup):
    def state(page):
        menus = [page.input_value(f"#{name}") for name in ("agent", "chain", "beside", "step")]
        return menus, page.inner_html("#panels")

    choose(page, markup, "k = 4, replicate 2", 1)
    page.select_option("#beside", "nn")
    chosen = state(page)
    page.goto(reports["game"].as_uri())
    page.go_back()
    assert state(page) == chosen
    page.click("nav >> text=Methods")
    page.wait_for_url("**#methods?*")
    page.reload()
    assert state(page) == chosen
    assert state(open_report(reports["chains"], "#" + page.url.partition("#")[2])) == chosen


def test_an_address_that_names_nothing_still_opens(reports, open_report):
    page = open_report(reports["chains"], "#browser?agent=<b>&chain=x&generation=soon&beside=y")
    assert "This page has no agent <b>." in page.inner_text("#first .note")
    assert title(page) == "nn: k = 2, replicate 0, generation 0"


def test_it_opens_on_a_chain_that_has_not_collapsed(page):
    page.evaluate("data.agents[0].chains[0].collapsed.fill(1); showView()")
    assert page.input_value("#chain") != "k = 2, replicate 0"
    assert "Collapsed\tno" in page.inner_text("#first .scores")


def test_two_agents_stand_side_by_side(page):
    choose(page, "nn", "k = 4, replicate 1", 1)
    page.select_option("#beside", "stubborn")
    assert title(page, "second") == "stubborn: k = 4, replicate 1, generation 1"
    left, right = (page.locator(f"#{side} .map").bounding_box() for side in ("first", "second"))
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] < right["x"]
    page.select_option("#beside-chain", "k = 2, replicate 2")
    page.click("#next")
    assert title(page, "second") == "stubborn: k = 2, replicate 2, generation 2"


def test_a_word_is_read_by_touch_and_by_keyboard(reports, open_report):
    page = open_report(reports["chains"], has_touch=True)
    titles = page.locator("#first .stimulus title").all_text_contents()
    page.tap("#first .stimulus >> nth=5")
    assert page.inner_text("#first .picked") == titles[5]
    for key, stimulus in (("ArrowDown", 9), ("ArrowLeft", 8), ("ArrowLeft", 8)):
        page.press("#first .map", key)
        assert page.inner_text("#first .picked") == titles[stimulus]
    word = page.locator("#first .words button").first
    word.tap()
    assert page.locator("#first .mark").count() == sum(f": {word.text_content()}" in each for each in titles)
    assert "Row of the grid" in page.text_content("#first .axes")


def test_the_next_button_keeps_the_focus_at_the_end(page):
    page.fill("#step", "2")
    page.focus("#next")
    for _ in range(2):
        page.keyboard.press("Enter")
    assert page.inner_text("#generation") == "Generation 3"
    assert page.evaluate("document.activeElement.id") == "next"


def test_the_game_is_the_one_in_the_trials(reports, open_report, game, table):
    page = open_report(reports["game"])
    choose(page, "relay[interactions=6]", "k = 3, replicate 1", 1)
    chain = "agent == 'relay[interactions=6]' and replicate == 1 and generation == 1"
    spoken = game.trials.query(f"{chain} and phase == 'speaking'")
    assert table(page, "#first .game")[1:] == [
        [
            *(str(row.interaction), ("learner", "partner")[row.interaction % 2], row.stimulus, row.label),
            *(row.candidates.replace("|", ", "), row.chosen, "yes" if row.success else "no"),
        ]
        for row in spoken.itertuples()
    ]
    assert f"{spoken['success'].sum()} understood in 6 interactions. Chance is 1 in 3" in page.inner_text(
        "#first .game"
    )
    page.click("#first [data-interaction='3']")
    assert page.locator("#first .mark").count() == 3
    assert table(page, "#first .scores")[:2] == [["Learned by", "gcm"], ["Played with", "lm"]]
    page.click("#next")
    assert table(page, "#first .scores")[0] == ["Learned by", "lm"]
    page.select_option("#agent", "gcm[interactions=0]")
    assert page.is_hidden("#first .game")


def test_a_naming_study_has_no_generations_to_step_through(reports, open_report, naming, table):
    page = open_report(reports["naming"])
    page.select_option("#agent", "small")
    assert page.is_hidden("#stepper")
    assert sorted(row[1] for row in table(page, "#first .words")[1:]) == ["0", "0", "8", "8"]
    assert page.inner_text(".prompt .turn").startswith("Name [")
    assert [row[0] for row in table(page, "#final")[1:]] == naming.final["agent"].tolist()
