"""Domains and references say what they are, for the methods of a report."""

import pytest

from domains import BUILT_IN_DOMAINS, PUBLISHED, TableDomain, load_reference
from tests.learners import Line


@pytest.mark.parametrize("domain", BUILT_IN_DOMAINS.values())
def test_a_built_in_domain_cites_the_source_that_its_text_names(domain):
    description = domain().describe()
    author, year = description.sources[0].split(",")[0], description.sources[0].split("(")[1][:4]
    assert author in description.text
    assert year in description.text


def test_a_table_domain_names_its_table_and_columns(tmp_path):
    (tmp_path / "tones.csv").write_text("name,hertz,step\nC,261,0\nD,293,2\n")
    domain = TableDomain(tmp_path / "tones.csv", id="name", features=["hertz"], coordinates=["step"], sigma=1)
    assert domain.describe().text == "stimuli of the table tones.csv (features: hertz; coordinates: step)"
    assert "not one of the paper's" in domain.describe().departures[0]


def test_a_users_reference_is_described_as_their_own(tmp_path):
    (tmp_path / "ours.csv").write_text("stimulus,label\ns0,a\ns1,b\n")
    reference = load_reference(tmp_path / "ours.csv", Line(2).geometry)
    assert (reference.label, reference.describe().text) == ("ours", "the systems of ours")


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_reference_has_a_label_and_a_source(name, public_data):
    reference = load_reference(name, PUBLISHED[name].domain().geometry)
    assert reference.label != name
    assert reference.describe().sources
