"""Naming tables as they come from the field: each is read rightly, or refused with the option to give."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from domains import InputError, NamingTable, load_reference
from tests.learners import Line

LINE = Line(4).geometry
PLAIN = "stimulus,label\ns0,ka\ns1,ka\ns2,po\ns3,po\n"
COUNTED = "stimulus,label,count\ns0,ka,3\ns0,po,1\ns1,ka,2\n"
TWO_GROUPS = "group,stimulus,label\nA,s0,ka\nA,s1,po\nB,s0,mu\nB,s1,mu\n"
DISJOINT_GROUPS = "village,stimulus,label\nA,s0,ka\nA,s1,po\nB,s2,mu\nB,s3,ti\n"
TWO_CHAINS = "chain,generation,stimulus,label\n" + "".join(
    f"{chain},{generation},s{stimulus},w{stimulus % (generation % 3 + 1)}\n"
    for generation in (10, 9)
    for chain in (7, 2)
    for stimulus in range(4)
)


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, geometry=LINE, **options):
        (tmp_path / "ours.csv").write_text(text, encoding="utf-8")
        return load_reference(NamingTable(tmp_path / "ours.csv", **options), geometry)

    return write_and_read


def shares(reference, system=0):
    """{(stimulus, word): share} of one system."""
    encoder, words = reference.encoders[system], reference.words[system]
    return {(s, words[w]): encoder[s, w] for s, w in np.argwhere(encoder).tolist()}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (COUNTED, {}),
        (COUNTED.replace("count", "responses"), {"columns": {"count": "responses"}}),
        (COUNTED.replace("stimulus,label", "Chip ID,Term"), {}),
        (COUNTED.replace("stimulus,label", "tone,said"), {"columns": {"stimulus": "tone", "label": "said"}}),
        ("s0\tka\t3\ns0\tpo\t1\ns1\tka\t2\n", {"columns": {"stimulus": 1, "label": 2, "count": 3}}),
        (COUNTED.replace("stimulus", "order").replace("s1", "2").replace("s0", "1"), {}),
        (COUNTED + "s1,,5\ns2,,\n", {}),
        (COUNTED + "s1,*,5\ns2,error,1\n", {"missing": ["*", "error"]}),
        (COUNTED.replace("s1,ka", "s1\u200b,k\u200ba\ufeff"), {}),
        ("stimulus,label\ns0,\"['ka', 'po', 'ka', 'ka']\"\ns1,['ka']\ns2,[]\n", {}),
        ("stimulus,label\ns0,['ka' 'po' 'ka' 'ka']\ns1,ka\n", {}),
        ('stimulus;label\ns0;["k\\u0061", "po"]\ns0;c("ka", "ka")\ns1;[ka, ka]\n', {}),
        ("stimulus;label\ns0;[np.str_('ka'), np.str_('po')]\ns0;['ka', 'ka']\ns1;[np.str_('ka')]\n", {}),
        ("stimulus;label\ns0;['ka' nan 'po' 'ka']\ns0;[nan 'ka']\ns1;[ka]\n", {"missing": "nan"}),
        ("stimulus,A,B,C,D\ns0,ka,po,ka,ka\ns1,ka,,,\n", {"columns": {"label": list("ABCD")}}),
        ("0,1,2,3,order\nka,po,ka,ka,1\nka,,,,2\n", {}),
        ("speaker,trial,stimulus,label\na,1,s0,ka\nb,2,s0,ka\nc,1,s0,ka\nd,7,s0,po\na,2,s1,ka\n", {}),
        (",stimulus,label,count,hue,note\n0,s0,ka,3,5,x\n1,s0,po,1,5,y\n2,s1,ka,2,9,y\n", {}),
        ("stimulus,label,count,gloss\ns0,ka,3,red\ns0,po,1,blue\ns1,ka,2,red\n", {}),
        ("stimulus,label,count,age\ns0,ka,3,20\ns0,po,1,30\ns1,ka,2,30\n", {"pool": "age"}),
    ],
)
def test_each_way_to_write_the_same_answers_gives_the_same_system(read, text, options):
    assert shares(read(text, **options)) == {(0, "ka"): 0.75, (0, "po"): 0.25, (1, "ka"): 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO_GROUPS, "'group' could split.*--column system=group.*--pool group"),
        (TWO_GROUPS.replace("group", "village"), "--column system=village"),
        (TWO_GROUPS.replace("B,s0", "B,s2").replace("B,s1", "B,s3"), "--column system=group"),
        (DISJOINT_GROUPS, "'village' could split.*--column system=village"),
        (DISJOINT_GROUPS.replace("A,", "1,").replace("B,", "2,"), "--column system=village"),
        ("village,stimulus,label\nA,s0,ka\n,s1,po\nB,s0,mu\n,s1,ti\n", "--column system=village"),
        ("stimulus,label,n\ns0,ka,3\ns0,po,1\ns1,ka,NA\n", "--column count=n"),
        ("stimulus,label,share\ns0,ka,90 %\ns0,po,10 %\ns1,ka,100 %\n", "--column count=share"),
        ("stimulus,label,n\ns0,ka,1 200\ns0,po,3 400\ns1,ka,5\n", "--column count=n"),
        (PLAIN + "s0,['ka' 'ka' ... 'po' 'po']\n", "line 6.*lost its middle"),
        (PLAIN + "s0,\"{'ka': 3, 'po': 1}\"\n", "line 6.*neither a word nor a plain list"),
        (PLAIN + "s0,\"[('ka', 3), ('po', 1)]\"\n", "neither a word nor a plain list"),
        (COUNTED.replace("count", "responses"), "'responses' could weigh.*--column count=responses"),
        (TWO_CHAINS.replace("chain", "replicate"), "--column system=replicate"),
        (TWO_CHAINS.replace(",9,", ",ninth,"), "line 10: the generation 'ninth'"),
        (PLAIN + "s0,*\n", r"'\*' \(1 times\).*--missing \"\*\".*--missing \"\""),
        (PLAIN + "s0,NA\n", "--missing NA"),
        *(
            (f"{PLAIN}s0,{mark}\n", f"--missing {mark}")
            for mark in ("error", "timeout", "skip", "Skipped", "DK", "NR", "999")
        ),
        (TWO_CHAINS.replace("generation", "gen"), "--column generation=gen"),
        (TWO_CHAINS.replace("generation", "cohort"), "--column generation=cohort"),
        ("iteration,stimulus,label\n1,s0,ka\n1,s1,po\n2,s0,ka\n2,s1,ka\n", "--column generation=iteration"),
        (PLAIN + "s0,\"['ka', None]\"\n", "--missing None"),
        (PLAIN + "s0,ka; po\n", "one word or several answers"),
        (PLAIN + "s0,Ka\n", "differ only in letter case"),
        (PLAIN + "s0,k\u200ca\n", "differ only in letter case or form"),
        (PLAIN + "s9,ka\nq,ka\n", "unknown stimuli: 's9', 'q'"),
        (PLAIN + ",ka\n", "line 6: 'stimulus' is empty"),
        (PLAIN.replace("label", "said"), "lacks 'label', and has: 'stimulus', 'said'.*--column label=NAME"),
        (PLAIN.split("\n", 1)[1], "no header, NAME is a number"),
        ("stimulus,term,word\ns0,a,b\n", "several columns that could hold the label"),
        ("order,tone,label\n1,s1,ka\n2,s0,po\n", "--column stimulus=tone"),
        ("order,label\n0,ka\n1,po\n", "from 1 to 4, not '0'"),
        ("stimulus,label\ns0,ka\n", "at least two stimuli"),
        ("stimulus,1,2\ns0,9,0\ns1,4,5\n", "labels or counts"),
        ("stimulus,label\n", "no rows"),
        ("stimulus,label\ns0,\n", "holds no labels"),
        ("", "is empty"),
        (COUNTED + "s2,ka,-1", "line 5: a count"),
        (COUNTED + "s2,ka,many", "line 5: 'count' is 'many'"),
        (COUNTED + "s2,light,blue,1", "line 5: 4 cells under 3"),
        (COUNTED + 's2,ka,"1,200"', "thousands or decimals"),
        (COUNTED.replace(",", ";") + "s2;ka;1.200", "thousands or decimals"),
        (COUNTED.replace("s0,po", 's0,"po'), "line 3: a cell's quotes do not pair up"),
    ],
)
def test_a_wrong_or_ambiguous_table_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"lable": "label"}, "Did you mean 'label'"),
        ({"count": ["a", "b"]}, "takes one column"),
        ({"label": "label", "system": "label"}, "two roles"),
        ({"label": 2}, "a column number for `stimulus`"),
        ({"stimulus": 1, "label": 3}, "no column 3"),
    ],
)
def test_wrong_roles_are_refused(read, columns, message):
    with pytest.raises(InputError, match=message):
        read(PLAIN, columns=columns)


@pytest.mark.parametrize("words", [["LB", "DK", "G", "NR"], ["1", "2", "99", "999"]])
def test_a_code_among_its_like_is_a_word(read, words):
    rows = "".join(f"s{index},{word}\n" for index, word in enumerate(words))
    assert read(f"stimulus,label\n{rows}").words == [words]


def test_words_that_look_like_marks_or_lists_can_be_words(read):
    assert read("stimulus,label\ns0,NA\ns1,007\ns2,[ka]\n", missing="").words == [["NA", "007", "[ka]"]]
    assert read("stimulus,label\ns0,NA\ns1,*\ns2,ka\n", missing="*").words == [["NA", "ka"]]


@pytest.mark.parametrize(
    "text",
    [
        DISJOINT_GROUPS.replace("village", "Grid row"),
        DISJOINT_GROUPS.replace("A,", "-0.5,").replace("B,", "1.5,"),
        "village,stimulus,label\nA,s0,ka\nB,s1,po\nC,s2,mu\nD,s3,ti\n",
        "language,tone,stimulus,label\n"
        + "".join(f"{name},{row}\n" for name in "xy" for row in DISJOINT_GROUPS.split()[1:]),
    ],
)
def test_a_column_that_plainly_describes_the_stimuli_is_left(read, text):
    assert read(text).named.all()


def test_several_columns_can_make_up_a_system(read):
    text = "village,age,stimulus,label\n" + "".join(
        f"{village},{age},s{s},{village}{age}\n" for village in "AB" for age in "xy" for s in (0, 1)
    )
    reference = read(text, columns={"system": ["village", "age"]})
    assert reference.names == ("A / x", "A / y", "B / x", "B / y")
    assert reference.words == [["Ax"], ["Ay"], ["Bx"], ["By"]]


def test_chains_are_laid_end_to_end_in_the_order_of_their_generations(read):
    reference = read(TWO_CHAINS)
    assert (reference.chains.tolist(), reference.generations.tolist()) == ([7, 7, 2, 2], [9, 10, 9, 10])
    assert [len(words) for words in reference.words] == [1, 2, 1, 2]
    assert reference.final.tolist() == [1, 3]


def test_a_cldf_word_list_is_read_as_it_is(read):
    reference = read(
        "ID,Local_ID,Language_ID,Parameter_ID,Value,Form,Segments,Comment,Source\n"
        'f1,1,abi,s0,"ka, po",ka,k a,,A2001\nf2,1,abi,s0,"ka, po",po,p o,rare,B1999\n'
        "f3,2,abi,s1,ka,ka,k a,,B1999\nf4,3,cre,s0,mu,mu,m u,,A2001\nf5,4,cre,s3,mu,mu,m u,,A2001\n"
    )
    assert reference.names == ("abi", "cre")
    assert shares(reference) == {(0, "ka"): 0.5, (0, "po"): 0.5, (1, "ka"): 1}


def test_the_notes_say_what_was_read(read):
    text = "subject,stimulus,label,hue\na,s0,ka,1\nb,s0,po,1\na,s1,ka,2\nb,s1,,2\nc,s1,*,2\n"
    notes = " ".join(read(text, missing="*").notes)
    for said in ("Answers: 3,", "1 blank, 1 marked", "'ka' (67%)", "pooled: 'subject'", "left: 'hue'"):
        assert said in notes


def test_a_dataframe_may_have_lists_gaps_and_a_named_index():
    frame = pd.DataFrame({"stimulus": ["s0", "s1", "s2"], "label": [["ka", "po"], "ka", None]})
    for table in (frame, frame.set_index("stimulus")):
        assert shares(load_reference(table, LINE)) == {(0, "ka"): 0.5, (0, "po"): 0.5, (1, "ka"): 1}


@pytest.mark.parametrize("kind", [list, np.array, lambda answers: list(np.array(answers))])
def test_numbered_words_in_lists_of_any_kind_are_the_same_words(kind):
    frame = pd.DataFrame({"stimulus": ["s0", "s1"], "label": [kind([1, 12]), kind([1])]})
    assert shares(load_reference(frame, LINE)) == {(0, "1"): 0.5, (0, "12"): 0.5, (1, "1"): 1}


def test_a_system_with_no_answer_is_named_as_left_out(read):
    reference = read("language,stimulus,label\nU,s0,ka\nU,s1,po\nU,s2,*\nL,s0,*\nL,s1,\n", missing="*")
    assert reference.names == ("U",)
    assert reference.notes[-1] == "Systems left out, because they have no answer: 'L'."


def test_a_file_that_is_not_text_is_refused_as_such(tmp_path):
    (tmp_path / "data.zip").write_bytes(b"PK\x03\x04" + np.random.default_rng(0).bytes(2000))
    with pytest.raises(InputError, match="not a table in any known text encoding"):
        load_reference(tmp_path / "data.zip", LINE)


def test_of_several_worksheets_with_tables_one_must_be_chosen(tmp_path):
    path = tmp_path / "ours.xlsx"
    with pd.ExcelWriter(path) as workbook:
        pd.DataFrame({"about": ["Collected in 2026"]}).to_excel(workbook, sheet_name="Notes")
        for name in ("Cree", "Abidji"):
            pd.DataFrame({"order": [1, 2], "label": [name, 7]}).to_excel(workbook, sheet_name=name)
    with pytest.raises(InputError, match=r"worksheets: 'Cree', 'Abidji'.*--sheet"):
        load_reference(path, LINE)
    assert load_reference(NamingTable(path, sheet="Abidji"), LINE).words == [["Abidji", "7"]]


@given(
    st.lists(st.tuples(st.sampled_from("AB"), st.integers(0, 3), st.sampled_from("xyz"), st.integers(1, 9)))
)
def test_frequencies_equal_a_plain_tally(rows):
    rows += [(system, stimulus, "x", 1) for system in "AB" for stimulus in (0, 1)]
    frame = pd.DataFrame(rows, columns=["system", "place", "label", "count"])
    reference = load_reference(frame.assign(stimulus="s" + frame["place"].astype(str)), LINE)
    totals = frame.groupby(["system", "place", "label"])["count"].sum()
    expected = totals / totals.groupby(["system", "place"]).transform("sum")
    for position, name in enumerate(reference.names):
        assert shares(reference, position) == pytest.approx(expected[name].to_dict())


@pytest.fixture
def survey(public_data, reference_folder):
    """The survey's own chip number, grid row and grid column of each chip."""
    lines = (reference_folder / "cnum-vhcm-lab-new.txt").read_text().splitlines()[1:]
    return [line.split("\t")[:3] for line in lines]


def test_chip_numbers_name_the_chips_that_the_survey_gives_them(read, colors, survey):
    by_number = "stimulus,label\n" + "".join(f"{number},{row}\n" for number, row, _ in survey)
    by_code = "stimulus,label\n" + "".join(f"{row.lower()}{col:0>2},{row}\n" for _, row, col in survey)
    first, second = (read(text, colors).encoders for text in (by_number, by_code))
    assert np.array_equal(first, second)
    assert np.array_equal(first[0].argmax(axis=1), colors.grid[:, 0])


@pytest.mark.parametrize("chips", [330, 80])
def test_numbers_that_are_far_more_coherent_in_the_other_chip_order_are_refused(read, colors, survey, chips):
    kept = [
        (number, colors.ids.index(row + col) + 1, f"w{int(col) // 10}") for number, row, col in survey[:chips]
    ]
    numbers = "".join(f"{number},{word}\n" for number, _, word in kept)
    places = "".join(f"{place},{word}\n" for _, place, word in kept)
    with pytest.raises(InputError, match=r"as places in grid order.*--column order=stimulus"):
        read("stimulus,label\n" + places, colors)
    with pytest.raises(InputError, match=r"as the survey's chip numbers.*--column stimulus=order"):
        read("order,label\n" + numbers, colors)
    settled = read("stimulus,label\n" + places, colors, columns={"order": "stimulus"})
    assert shares(settled) == shares(read("stimulus,label\n" + numbers, colors))
    insisted = read("stimulus,label\n" + places, colors, columns={"stimulus": "stimulus"})
    assert shares(insisted) != shares(settled)


def test_an_order_of_presentation_is_not_taken_for_the_grid_beside_chip_numbers(read, colors, survey):
    rows = [f"{number},w{int(col) // 10}" for number, _, col in survey]
    np.random.default_rng(0).shuffle(rows)
    text = "order,tile,label\n" + "".join(f"{place},{row}\n" for place, row in enumerate(rows, 1))
    with pytest.raises(InputError, match="--column stimulus=tile"):
        read(text, colors)
    places = [f"{n},{colors.ids.index(row + col) + 1},w{int(col) // 10}\n" for n, row, col in survey]
    expected = shares(read(text, colors, columns={"stimulus": "tile"}))
    assert shares(read("tile,order,label\n" + "".join(places), colors)) == expected


def test_the_keys_of_joined_dataframes_are_a_column():
    tables = {name: pd.DataFrame({"stimulus": ["s0", "s1"], "label": list(name)}) for name in ("en", "ru")}
    with pytest.raises(InputError, match="--column system=level_0"):
        load_reference(pd.concat(tables), LINE)
    reference = load_reference(NamingTable(pd.concat(tables), columns={"system": "level_0"}), LINE)
    assert list(reference.names) == ["en", "ru"]


def test_naming_one_missing_mark_does_not_make_another_a_word(read):
    text = PLAIN + "s0,NA\ns1,*\n"
    with pytest.raises(InputError, match=r"'\*' \(1 times\)"):
        read(text, missing="NA")
    assert read(text, missing=["NA", "*"]).words == [["ka", "po"]]
    assert read(text, missing=["NA", ""]).words == [["ka", "po", "*"]]


def test_a_missing_mark_is_known_where_pandas_made_it_a_float():
    table = pd.DataFrame({"stimulus": ["s0", "s1", "s2", "s3"], "label": [1, 2, -99, None]})
    with pytest.raises(InputError, match='--missing "-99"'):
        load_reference(table, LINE)
    assert load_reference(NamingTable(table, missing="-99"), LINE).named.tolist() == [
        [True, True, False, False]
    ]
