"""Users' files as they are saved, need tables and table domains."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from domains import InputError, TableDomain, load_reference, need_of
from domains.sheets import composed, guard, read_sheet
from tests.learners import Line

LINE = Line(3).geometry
NAMING = "stimulus,label,count\ns0,ná,3\ns0,007,1\ns1,weiß,1.5\ns1,7,0.5\ns2,ná,2\n"
ENCODER = [[0.75, 0.25, 0, 0], [0, 0, 0.75, 0.25], [1, 0, 0, 0]]
STIMULI = "name,x,y,p\na,0.5,10,1\nb,1.25,-20,3\nc,2,1500,0\n"

SAVED_AS = {
    "clean": lambda text: text,
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "Excel's CSV": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "Excel's Unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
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
    reference = load_reference(write(save(NAMING)), LINE)
    assert reference.encoders[0].tolist() == ENCODER
    assert reference.words == [["ná", "007", "weiß", "7"]]
    domain = TableDomain(write(save(STIMULI)), id="name", features=["x", "y"], need="p", sigma=1)
    assert domain.stimuli().shown == ["[0.5, 10.0]", "[1.25, -20.0]", "[2.0, 1500.0]"]
    assert need_of(domain.geometry, domain.default_need).tolist() == [0.25, 0.75, 0]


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


def test_a_workbook_is_read_like_its_csv(write, tmp_path):
    pd.read_csv(write(STIMULI)).to_excel(tmp_path / "stimuli.xlsx", index=False, startrow=2, startcol=1)
    domain = TableDomain(tmp_path / "stimuli.xlsx", id="name", features=["x", "y"], sigma=1)
    assert domain.stimuli().shown == ["[0.5, 10.0]", "[1.25, -20.0]", "[2.0, 1500.0]"]
    with pytest.raises(InputError, match="empty or damaged"):
        TableDomain(write(STIMULI, "text.xlsx"), id="name", features=["x"], sigma=1)


def test_meanings_are_rows_of_a_table_of_features_that_need_not_be_square(write):
    features = write("name,fur,wings,legs,fins\nc,0,0,0,1\na,1,0,1,0\nb,0,1,1,0\n", "features.csv")
    geometry = TableDomain(write(STIMULI), id="name", text="name", meanings=features).geometry
    assert geometry.similarity.tolist() == [[1, 0, 1, 0], [0, 1, 1, 0], [0, 0, 0, 1]]
    assert geometry.restricted_to(np.array([0, 2])).similarity.tolist() == [[1, 0, 1, 0], [0, 0, 0, 1]]
    with pytest.raises(InputError, match="give it as `meanings`"):
        TableDomain(write(STIMULI), id="name", text="name", similarity=features)


def test_a_point_in_a_workbook_is_in_doubt_only_in_a_number_typed_as_text(tmp_path):
    def features(values):
        pd.DataFrame({"name": ["a", "b"], "x": values}).to_excel(tmp_path / "x.xlsx", index=False)
        return TableDomain(tmp_path / "x.xlsx", id="name", features=["x"], sigma=1).stimuli().shown

    assert features([1.234, 2.345]) == ["[1.234]", "[2.345]"]
    with pytest.raises(InputError, match="thousands or decimals"):
        features(["1.234", "2.345"])


@pytest.mark.parametrize(("word", "encoding"), [("синий", "cp1251"), ("kırmızı", "cp1254"), ("赤", "cp932")])  # noqa: RUF001
def test_descriptions_reach_a_model_rightly_or_not_at_all(write, word, encoding):
    table = f"name,word,plain\na,{word},one\nb,x,two\n"
    for unicode in ("utf-8", "utf-8-sig", "utf-16"):
        assert TableDomain(write(table.encode(unicode)), id="name", text="word").appearance("text")[0] == word
    with pytest.raises(InputError, match=r"not Unicode.*CSV UTF-8"):
        TableDomain(write(table.encode(encoding)), id="name", text="word")
    assert TableDomain(write(table.encode(encoding)), id="name", text="plain").appearance("text")[0] == "one"


def test_a_table_that_is_its_own_meanings_does_not_count_its_need_as_a_feature(write):
    path = write("name,word,fur,wings,p\na,cat,1,0,90\nb,owl,0,1,10\n")
    domain = TableDomain(path, id="name", text="word", need="p", meanings=path)
    assert domain.geometry.similarity.tolist() == [[1, 0], [0, 1]]


def test_a_last_row_of_totals_is_not_taken_for_a_stimulus(write):
    def ids(last_row):
        return TableDomain(write(STIMULI + last_row), id="name", features=["x", "y"], sigma=1).ids

    for row in ("Total,3.75,1490,4\n", "Mean:,1.25,496.7,1.3\n"):
        with pytest.raises(InputError, match=r"line 5: the row .* seems to sum up the others"):
            ids(row)
    assert list(ids("total,7,8,9\n")) == ["a", "b", "c", "total"]


def test_a_dataframe_keeps_all_its_digits_whatever_numpy_is_set_to_print():
    table = pd.DataFrame({"name": ["a", "b"], "x": [1 / 3, 2 / 3]})
    with np.printoptions(legacy="1.13"):  # as after `import colour`
        sheet = read_sheet(table, ["name", "x"])
    assert sheet.numbers(["x"]).tolist() == [[1 / 3], [2 / 3]]


@pytest.mark.parametrize(
    ("header", "values", "cause"),
    [
        ("Unnamed: 0", "012", "number the rows"),
        ("X", "123", "number the rows"),
        ("Number", "123", "number the rows"),
        ("Total", "345", "sum up"),
    ],
)
def test_row_numbers_and_totals_are_not_taken_for_features(write, header, values, cause):
    def domain(name):
        rows = zip(["a,1,2", "b,4,0", "c,2,3"], values, strict=True)
        path = write(f"name,fur,fins,{name}\n" + "".join(f"{row},{value}\n" for row, value in rows))
        return TableDomain(path, id="name", text="name", meanings=path)

    with pytest.raises(InputError, match=cause):
        domain(header)
    assert domain("legs").meanings.shape == (3, 3)


def test_remarks_are_no_features_and_a_row_of_totals_is_no_stimulus(write):
    def meanings(text):
        path = write(text)
        return TableDomain(path, id="name", text="name", meanings=path).meanings.tolist()

    assert meanings("name,fur,fins,Notes\na,1,2,checked\nb,4,0,\n") == [[1, 2], [4, 0]]
    assert meanings("name,fur,fins,Notes\na,1,2,3\nb,4,0,7\n") == [[1, 2, 3], [4, 0, 7]]
    with pytest.raises(InputError, match="'Notes' is empty"):
        meanings("name,fur,fins,Notes\na,1,2,3\nb,4,0,\n")
    with pytest.raises(InputError, match="'Total' seems to sum up"):
        meanings("name,fur,fins\na,1,2\nb,4,0\nTotal,5,2\n")
