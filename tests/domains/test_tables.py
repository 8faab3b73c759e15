"""Users' files: naming tables, need tables and table domains."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from domains import InputError, TableDomain, load_reference, need_of
from domains.sheets import composed, guard, read_sheet
from tests.learners import Line

LINE = Line(3).geometry
NAMING = "stimulus,label,count\ns0,NA,3\ns0,007,1\ns1,None,1.5\ns1,7,0.5\ns2,NA,2\n"
ENCODER = [[0.75, 0.25, 0, 0], [0, 0, 0.75, 0.25], [1, 0, 0, 0]]
STIMULI = "name,x,y,p\na,0.5,10,1\nb,1.25,-20,3\nc,2,1500,0\n"

SAVED_AS = {
    "clean": lambda text: text,
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "a title and empty rows": lambda text: "My data, 2026\n,,\n\n" + text.replace("\n", "\n,,\n\n"),
    "a header in capitals": lambda text: text.replace(head := text.split("\n")[0], head.upper()),
    "spaces and trailing commas": lambda text: text.replace(",", " , ").replace("\n", ",,\n"),
}


@pytest.fixture
def write(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_files_as_people_save_them_read_like_clean_ones(write, save):
    assert load_reference(write(save(NAMING)), LINE).encoders[0].tolist() == ENCODER
    domain = TableDomain(write(save(STIMULI)), id="name", features=["x", "y"], need="p", sigma=1)
    assert domain.stimuli().shown == ["[0.5, 10.0]", "[1.25, -20.0]", "[2.0, 1500.0]"]
    assert need_of(domain.geometry, domain.default_need).tolist() == [0.25, 0.75, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NAMING + "s9,NA,1\nq,NA,1", "unknown stimuli: 's9', 'q'"),
        (NAMING.replace("s2", "s0"), "no label for the stimuli s2"),
        (NAMING + "s2,na,1", "differ only in letter case"),
        (NAMING + "s2,,1", "line 7: 'label' is empty"),
        (NAMING + "s2,NA,-1", "line 7: a count"),
        (NAMING + "s2,NA,many", "line 7: 'count' is 'many'"),
        (NAMING + "s2,light,blue,1", "line 7: 4 cells under 3"),
        ('stimulus,label,count\ns0,a,"1,200"\ns1,a,3\ns2,a,1', "thousands or decimals"),
        ("stimulus;label;count\ns0;a;1.200\ns1;a;3\ns2;a;1", "thousands or decimals"),
        (NAMING.replace("count", "counts"), "Rename it 'count'"),
        (NAMING.replace("label", "word"), "lacks 'label', and has: 'stimulus', 'word'"),
        (NAMING.replace("s0,007", 's0,"007'), "line 3: a cell's quotes do not pair up"),
        (NAMING + "s2,NA.,1", "differ only in letter case or form"),
        ("stimulus,1,2\ns0,9,0\ns1,4,5\ns2,0,9", "labels or counts"),
        ("stimulus,label\n", "no rows"),
        (NAMING.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_wrong_or_ambiguous_naming_table_is_refused_with_its_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        load_reference(write(text), LINE)


def test_systems_have_their_own_words_and_answers_may_stand_side_by_side(write):
    long = "system,stimulus,label\nA,s0,x\nB,S0,y\nA,s1,x\nB,s1,z\nA,s2,w\nB,s2,z\n"
    reference = load_reference(write(long), LINE)
    assert (reference.names, reference.words) == (("A", "B"), [["x", "w"], ["y", "z"]])
    assert reference.encoders.argmax(axis=2).tolist() == [[0, 0, 1], [0, 1, 1]]
    wide = load_reference(write("0,1,order\nx,y,3\nx,x,1\ny,,2\n"), LINE)
    assert wide.encoders[0].tolist() == [[1, 0], [0, 1], [0.5, 0.5]]


def test_chip_numbers_name_the_chips_that_the_survey_gives_them(write, colors, public_data, reference_folder):
    survey = [
        line.split("\t") for line in (reference_folder / "cnum-vhcm-lab-new.txt").read_text().splitlines()[1:]
    ]
    by_number = "stimulus,label\n" + "".join(f"{number},{row}\n" for number, row, *_ in survey)
    by_code = "stimulus,label\n" + "".join(f"{row.lower()}{col:0>2},{row}\n" for _, row, col, *_ in survey)
    first, second = (load_reference(write(text), colors).encoders for text in (by_number, by_code))
    assert np.array_equal(first, second)
    assert np.array_equal(first[0].argmax(axis=1), colors.grid[:, 0])


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from("'\"=+-@,;"), min_size=1))
def test_text_survives_being_guarded_written_and_read(tmp_path_factory, text):
    text, path = composed(text).strip() or "=1+1", tmp_path_factory.getbasetemp() / "guarded.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["key", "label"], ["k", guard(text)]])
    assert read_sheet(path, ["key", "label"]).texts("label") == [text.replace("\xa0", " ")]


def test_a_need_table_covers_each_stimulus_once(write):
    assert need_of(LINE, write("stimulus,need\ns2,2\ns0,1\ns1,1\n")).tolist() == [0.25, 0.25, 0.5]
    with pytest.raises(InputError, match="none or several for s1"):
        need_of(LINE, write("stimulus,need\ns2,2\ns0,1\n"))


def test_a_table_shows_text_or_images_and_scores_by_other_columns(write, tmp_path):
    Image.new("RGB", (4, 4), "red").save(tmp_path / "red.png")
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    path = write('name,word,file,x,z\na,"café,\xa0noir",red.png,1,7\nb,猫,clear.png,2,9\n')
    domain = TableDomain(
        path, id="name", features=["x"], coordinates=["z"], text="word", image="file", sigma=1
    )
    assert domain.stimuli().shown == ["[1.0]", "[2.0]"]
    assert domain.geometry.coordinates.tolist() == [[7], [9]]
    assert domain.stimuli("text").shown == ["café, noir", "猫"]
    assert [p.image().getpixel((0, 0)) for p in domain.stimuli("image").shown] == [
        (255, 0, 0),
        (255, 255, 255),
    ]
    (tmp_path / "red.png").write_text("no picture")
    with pytest.raises(InputError, match=r"red\.png"):
        domain.stimuli("image")


@pytest.mark.parametrize("corner", ["name,", ",", "stimulus,", ""])
def test_a_similarity_matrix_is_matched_by_name(write, corner):
    matrix = write(f"{corner}c,a,b\nb,0.2,0.5,1\na,0.1,1,0.4\nc,1,0.3,0.6\n", "similarity.csv")
    domain = TableDomain(write(STIMULI), id="name", text="name", similarity=matrix)
    assert domain.geometry.similarity.tolist() == [[1, 0.4, 0.1], [0.5, 1, 0.2], [0.3, 0.6, 1]]


def test_a_table_past_the_limit_is_refused(write):
    path = write("name,x\n" + "".join(f"s{i},{i}\n" for i in range(3001)))
    with pytest.raises(InputError, match="3,000 stimuli, and this one has 3,001"):
        TableDomain(path, id="name", features=["x"], sigma=1)
