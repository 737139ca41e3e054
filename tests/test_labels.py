import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from label_helpers import CLEAN, EXPECTED, HEADER, PHASES, ids, saved, workbook_of

from ssst_jax.labels import naming, registry, timing
from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import CHOLEC80, M2CAI16, parse_phases
from ssst_jax.runtime.errors import UserError


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", "\n,,\n")),
        *(CLEAN.replace(",", separator) for separator in ("\t", ";", "|", ", ", " ", "   ")),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("61.5", '"61,5"'),
        CLEAN.upper(),
        *(CLEAN.replace("phase\n", f"phase\n{units}\n") for units in ("(s),(s),", "-,-,-")),
        *(CLEAN.replace("100", end) for end in ("1 000.5", "1\xa0000", "1'000")),
        "start,duration,phase\n0,61.5,0.0\n61.5,38.5,1.0",
        "Start of phase,End of phase,phase,phase name\n0,61.50000000001,7,0\n61.5,100,8,1",
        "start_frame,end_frame,start,end,phase\n0,1,0,61.5,0\n1,2,61.5,100,1",
        CLEAN.replace("61.5", "6.15E+01"),
        CLEAN.replace("ing\n", "ing.\n"),
        CLEAN.replace("gC", "g C"),
        CLEAN.replace("gC", "g_c"),
        CLEAN.replace("é", "e\u0301"),
        "Case 12, left side\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.partition("\n")[2],
        "Phase,Note,End (s),Start (s)\nClippingCutting,,100,61.5\nPréparation,slow,61.5,0",
        "start,end,phase\n00:00,1:01.5,0\n0:01:01.5,01:40,1",
        "start,phase\n0,Préparation\n61.5,ClippingCutting",
        "0:00\tPréparation\n1:01.5\tClippingCutting",
        "start_frame,phase\n0,0\n1540,1",
        "Frame\tPhase\n" + "".join(f"{n}\t{PHASES[n > 1537]}\n" for n in range(2500)),
        "".join(f"{25 * n} {PHASES[n > 61]}\n" for n in range(100)),
    ],
    ids=lambda content: repr(content[:40]),
)
def test_files_as_people_save_them(content):
    assert ids(content) == EXPECTED


def test_names_may_hold_numbers_between_spaces():
    assert ids("0 1 Step 2\n1 2 Step 1", phases=("Step 1", "Step 2"), seconds=2) == [1, 0]


def test_gaps_are_unlabelled():
    assert ids("start,end,phase\n1,2,0\n3,4,1", seconds=5) == [-1, 0, -1, 1, -1]
    assert ids("start,phase\n1,0\n2,\n3,1", seconds=5) == [-1, 0, -1, 1, 1]
    assert ids("frame,phase\n0,0\n25,0\n75,0\n100,1", seconds=6) == [0, 0, -1, 0, 1, -1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "found no label table"),
        ("start,end,phase\n", "no labelled row"),
        ("start (ms),end (ms),phase\n0,1000,0", "found no label table"),
        ("start,end,phase\n0,10,0\n9,20,1", "row 3: it starts at 9, but row 2 lasts until 10"),
        ("start,end,phase\n900,1.200,0", "row 2: it ends at 1.2, before its start"),
        ("start,end,phase\n0,ten,0", "row 2: 'ten' is not a time"),
        ("start,phase\n9:15 AM,0", "row 2: '9:15 AM' is a time of day"),
        ("start,phase\n2024-03-01 09:15:00,0", "is a time of day"),
        ("start,end,phase\nmin,min,\n0,5,0", "row 2: 'min' is not a time"),
        ("start,end,phase\n0,1:75,0", "row 2: '1:75' is not a time"),
        ('start,end,phase,note\n0,5,0,"5 mm\n5,9,1,x', 'row 2: a " is not closed'),
        ("start,end_ms,phase\n0,5000,0", "if 'end_ms' gives each phase's end"),
        ("start,end,phase\n0,5,Clipping, cutting", "more cells than the header"),
        ("start end phase surgeon\n0 5 Préparation AB", "found no label table"),
        ("0,0\n50,1\n100,0", "add the header"),
        ("start,end,phase\n#REF!,5,0", "row 2: '#REF!' is not a time"),
        ("start,end,phase\n0,61,1,Préparation", "row 2: it has more cells than the header"),
        ("start,end,phase\n-1,5,0", "row 2: '-1' is not a time"),
        ("start,end,phase\n0,5,Sewing", "row 2: 'Sewing' is not one of the phases"),
        ("start,end,phase\n0,5,2", "row 2: '2' is not one of the phases"),
        ("start,end,phase\n0,1e999,0", "not a time"),
        ("start,end,phase\n0,999999999,0", "limit of 48 hours"),
        ("start,end,phase,Phase\n0,5,0,1", "mean the same"),
        ("start,phase\n5,0\n5,1", "row 3: 5 does not come after 5"),
        ("0,0\n21,1\n673,0\n887,1", "add the header"),
        (bytes(range(256)) * 9, "not a text file"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_unclear_files_name_the_cause(content, message):
    with pytest.raises(UserError, match=f"^x.csv.*{message}"):
        ids(content)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.2.3,901,0", "'1.2.3' is not a time"),
        (",901,0", "'' is not a time"),
        ("900", "'' is not a time"),
        ("900,nan,0\nx,902,0", "'nan' is not a time"),
        ("900,x,0\n901,902,0,1", "'x' is not a time"),
        ("x,901,0,1", "it has more cells"),
        ('900,x,0\n901,902,"0\n902,903,0', "'x' is not a time"),
        ('900,901,"0\n901,902,0', 'a " is not closed'),
        ("899.5,901,0", "it starts at 899.5, but row 1800 lasts"),
    ],
)
def test_a_long_table_names_its_first_fault(rows, message):
    above = "".join(f"{n},{n + 1},0\n\n" for n in range(900))
    with pytest.raises(UserError, match=f"^x.csv, row 1802: {message}"):
        ids("start,end,phase\n" + above + rows)


def test_phase_order_is_a_data_sets_or_else_the_usual_one():
    def inferred(*operations):
        texts = [
            "start,phase\n" + "".join(f"{t},{n}\n" for t, n in enumerate(o)) for o in operations
        ]
        return naming.infer_phases([registry.read("x.csv", text.encode()) for text in texts])

    assert inferred(["clipping cutting", "Preparation"]) == CHOLEC80
    assert inferred(["TrocarPlacement"]) == M2CAI16
    assert inferred("zyx", "ZXY", "zyx") == ("z", "y", "x")
    assert inferred(["10", "2"]) == ("2", "10")
    assert inferred(["Insufflation", "Desufflation"], ["Insufflation"])[1] == "Desufflation"
    with pytest.raises(UserError, match="row 2: 'Disection' looks like another spelling"):
        inferred(["Dissection"], ["Disection"], ["Dissection"])
    assert inferred(["Preparation"], ["3"]) == CHOLEC80
    with pytest.raises(UserError, match="ids among names"):
        inferred("ab", "01")
    with pytest.raises(UserError, match="different names"):
        parse_phases("a,A")


@pytest.mark.parametrize(
    "blank",
    [
        *("\N{EN DASH}", "\N{EM DASH}", "--", "?", "NULL", "None", "n.a.", "<NA>", "#N/A", "\\N"),
        *("(blank)", "Unlabeled", "-1.0", "-2", "\N{MINUS SIGN}2", "-100", "'-2"),
        *("*", "[]", "n.d.", "#NV", "Unassigned", "not set", "no data"),
    ],
)
def test_every_way_to_write_no_label_is_unlabelled(blank):
    text = f"start,end,phase\n0,1,1\n1,2,{blank}\n2,3,2\n3,4,100"
    phases = naming.infer_phases([registry.read("x.csv", text.encode())])
    assert phases == ("1", "2", "100")
    assert ids(text, phases=phases, seconds=4) == [0, -1, 1, 2]


def test_a_listed_phase_may_be_called_none():
    assert ids("start,phase\n0,None\n1,cut", phases=("cut", "None"), seconds=2) == [1, 0]


def test_utf8_is_never_taken_for_another_encoding():
    assert registry.read("x.csv", "start,phase\n0,a→b\n5,✓ 5°".encode()).names == ["a→b", "✓ 5°"]


def test_numbered_steps_stay_apart():
    assert ids("start,phase\n0,1-2\n1,12", phases=("12", "1-2"), seconds=2) == [1, 0]


@pytest.mark.parametrize("cell", ["#REF!", "\N{DITTO MARK}"])
def test_a_broken_formula_or_a_ditto_mark_is_no_phase(cell):
    with pytest.raises(UserError, match=r"row 3: .* is no phase"):
        naming.infer_phases([registry.read("x.csv", f"start,phase\n0,a\n5,{cell}".encode())])


@pytest.mark.parametrize(
    "header",
    [
        *("phase,prediction", "phase,predicted_phase", "gt,pred", "truth,phase", "y_true,y_pred"),
        *("label,pred_label", "Phase,PhasePred", "ground truth,phase", "phase,model"),
        *("phase,pred_online", "actual,phase"),
    ],
)
@pytest.mark.parametrize("names", ["ab", "01"])
def test_each_side_reads_its_own_column(header, names):
    a, b = names
    text = f"start,{header}\n0,{a},{a}\n5,{b},{a}\n9,{b},{b}".encode()
    assert registry.read("x.csv", text).spans.name.tolist() == [a, b, b]
    assert registry.read("x.csv", text, as_prediction=True).spans.name.tolist() == [a, a, b]


@pytest.mark.parametrize("heading", ["TeCNO", "corrected", "label", "phase (rater 2)"])
@pytest.mark.parametrize("as_prediction", [False, True])
def test_two_opinions_are_not_chosen_between(heading, as_prediction):
    text = f"start,phase,{heading}\n0,a,a\n5,b,a".encode()
    with pytest.raises(UserError, match="different labels in column 'phase', column"):
        registry.read("x.csv", text, as_prediction)


@pytest.mark.parametrize(
    "column",
    [
        *("model net net", "target duct liver", "next_phase b a", "title A Long"),
        *("pred_prob 0.5 1", "remark b b", "step a a", "phase_id 3 4"),
    ],
)
@pytest.mark.parametrize("as_prediction", [False, True])
def test_other_columns_are_passed_over(column, as_prediction):
    text = "start,phase,{}\n0,a,{}\n5,b,{}".format(*column.split()).encode()
    assert registry.read("x.csv", text, as_prediction).names == ["a", "b"]


@pytest.mark.parametrize("heading", ["target", "annotated", "manual", "step_id"])
def test_other_numbers_never_stand_in_for_the_phases_ids(heading):
    text = f"start,phase,{heading}\n0,0,1\n5,1,1\n9,2,0".encode()
    assert registry.read("x.csv", text).names == ["0", "1", "2"]


def test_ids_under_any_true_heading_serve_beside_a_prediction():
    assert registry.read("x.csv", b"start,target,pred\n0,0,1\n5,1,1").names == ["0", "1"]


def test_a_prediction_may_give_both_names_and_ids():
    text = b"start,pred_id,pred\n0,1,b\n5,0,a\n9,1,b"
    assert registry.read("x.csv", text, as_prediction=True).names == ["b", "a"]


def test_control_characters_are_no_part_of_a_name():
    table = registry.read("x.csv", b"start,phase\n0,cut\x07\n5,sew\x1bup")
    assert naming.infer_phases([table]) == parse_phases("cut\x07,sew\x1bup") == ("cut", "sew up")


def test_an_empty_prediction_does_not_fall_back_on_the_truth():
    with pytest.raises(UserError, match="no predicted row"):
        registry.read("x.csv", b"start,phase,pred\n0,a,\n5,b,", as_prediction=True)


@st.composite
def labellings(draw):
    """Phase ids per second, of which the first and last are labelled."""
    spans = draw(st.lists(st.tuples(st.integers(-1, 6), st.integers(1, 400)), max_size=8))
    return np.repeat(*zip((0, 2), *spans, (6, 2), strict=True))


@settings(max_examples=60)
@given(
    truth=labellings(),
    spell=st.sampled_from([str, str.upper, lambda name: str(CHOLEC80.index(name))]),
    clock=st.sampled_from([str, "{}.0".format, lambda t: f"{t // 60}:{t % 60:02}"]),
    blank=st.sampled_from(["", "-", "NULL", "-1"]),
    separator=st.sampled_from([",", ";", "\t", "|", "xlsx"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    order=st.permutations(range(3)),
)
def test_any_labelling_reads_back_from_any_table(
    truth, spell, clock, blank, separator, encoding, order
):
    names = [*map(spell, CHOLEC80), blank]
    spans = [(clock(a), clock(b), names[k]) for a, b, k in runs(truth)]
    tables = [
        [HEADER, *(span for span in reversed(spans) if span[2])],
        [("start", "phase", "surgeon"), *((start, name, "AB") for start, _, name in spans)],
        [("frame", "phase", "note"), *((str(25 * t), names[k], "") for t, k in enumerate(truth))],
    ]
    for table in tables[: 2 if separator == "xlsx" else 3]:
        rows = [[row[column] for column in order] for row in table]
        file, content = "x.csv", "\n".join(map(separator.join, rows)).encode(encoding)
        if separator == "xlsx":
            file, content = "x.xlsx", saved(workbook_of(S=rows))
        assert ids(content, file, CHOLEC80, len(truth)) == truth.tolist()


CELLS = st.sampled_from(
    [*HEADER, "frame", "pred", "", '"', "0", "1", "25", "-1", "1:30", "1e99", "9" * 400, "\0", "²"]
)


@settings(max_examples=300)
@given(
    header=st.sampled_from(["", "start,end,phase\n", "frame,phase,pred\n", "start,phase,x\n"]),
    rows=st.lists(st.lists(CELLS, min_size=1, max_size=4), max_size=4),
)
def test_any_text_gives_ordered_intervals_or_a_message(header, rows):
    try:
        table = registry.read("x.csv", (header + "\n".join(map(",".join, rows))).encode())
        read = timing.to_intervals(table, naming.infer_phases([table]), timing.timebase(table, 1))
    except UserError as error:
        assert str(error).startswith("x.csv") and "damaged" not in str(error)
    else:
        edges = np.column_stack([read.starts, read.ends]).ravel()
        assert (edges[:-1] <= edges[1:]).all()
