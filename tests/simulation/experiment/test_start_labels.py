"""A start keeps its own words where they are the chains' labels."""

import pytest

from domains import InputError
from simulation import Chains
from simulation.experiment.starts import start_of
from tests.learners import Line


def test_a_start_whose_letters_may_be_misread_does_not_lose_its_words_silently(tmp_path):
    def start(labels, encoding):
        path = tmp_path / "start.csv"
        path.write_text(f"stimulus,label\ns0,{labels[0]}\ns1,{labels[1]}\n", encoding=encoding)
        return start_of(Chains(start=path, labels=labels), Line(2).geometry)

    assert start(["синий", "белый"], "utf-8").own_words == ("синий", "белый")
    assert start(["grün", "weiß"], "cp1252").own_words == ("grün", "weiß")
    with pytest.raises(InputError, match=r"chains\.start is not Unicode"):
        start(["синий", "белый"], "cp1251")
