import datetime
import io

import numpy as np
import openpyxl
import pytest

from ssst_jax.labels import registry, timing
from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import CHOLEC80, M2CAI16, parse_phases
from ssst_jax.runtime.errors import UserError

PHASES = ("Préparation", "ClippingCutting")
CLEAN = "start,end,phase\n0,61.5,Préparation\n61.5,100,ClippingCutting\n"
EXPECTED = [0] * 62 + [1] * 38


def ids(content, name="x.csv", phases=PHASES, seconds=100):
    table = registry.read(name, content.encode() if isinstance(content, str) else content)
    rate = timing.units_per_second(table, None, video_fps=25)
    return timing.to_intervals(table, phases, rate).at(np.arange(seconds)).tolist()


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


def test_a_workbook_with_a_cover_sheet_a_title_and_time_cells():
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    sheet, change = workbook.create_sheet(), datetime.timedelta(seconds=61.5)
    sheet.append(["Case 12"])
    sheet.append([None, "Start", "End", "Phase"])
    sheet.append([None, 0, change, "Préparation"])
    sheet.append([None, datetime.time(0, 1, 1, 500_000), 100, 1])
    workbook.save(content := io.BytesIO())
    assert ids(content.getvalue(), "x.xlsx") == EXPECTED


def test_a_workbook_is_read_as_it_shows():
    workbook = openpyxl.Workbook()
    for row in (["start", "phase"], [0, 1], [10], [datetime.time(0, 40), 0]):
        workbook.active.append(row)
    workbook.active.merge_cells("B2:B3")
    workbook.active["A4"].number_format = "h:mm"
    workbook.save(content := io.BytesIO())
    assert ids(content.getvalue(), "x.xlsx", seconds=42) == [1] * 40 + [0] * 2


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


@pytest.mark.parametrize("seed", range(30))
def test_any_labelling_reads_back_from_any_table(seed):
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.append(0, rng.integers(-1, 7, 12)), rng.integers(1, 400, 13))
    spell = [str, str.upper, lambda name: str(CHOLEC80.index(name))][rng.integers(3)]
    clock = [str, lambda t: f"{t // 60}:{t % 60:02}", lambda t: f"{t}.0"][rng.integers(3)]
    names, separator = [*map(spell, CHOLEC80), ""], rng.choice(list(",;\t"))
    spans = [(clock(a), clock(b), names[k]) for a, b, k in runs(truth)]
    tables = [
        [("start", "end", "phase"), *(span for span in spans if span[2])],
        [("start", "phase"), *((start, name) for start, _, name in spans)],
        [("frame", "phase"), *((str(25 * t), names[k]) for t, k in enumerate(truth))],
    ]
    for rows in tables:
        order = rng.permutation(len(rows[0]))
        text = "\n".join(separator.join(row[column] for column in order) for row in rows)
        assert ids(text, phases=CHOLEC80, seconds=len(truth)) == truth.tolist()


def test_phase_order_is_a_data_sets_or_else_the_usual_one():
    def inferred(*operations):
        texts = [
            "start,phase\n" + "".join(f"{t},{n}\n" for t, n in enumerate(o)) for o in operations
        ]
        return timing.infer_phases([registry.read("x.csv", text.encode()) for text in texts])

    assert inferred(["clipping cutting", "Preparation"]) == CHOLEC80
    assert inferred(["TrocarPlacement"]) == M2CAI16
    assert inferred("zyx", "ZXY", "zyx") == ("z", "y", "x")
    assert inferred(["10", "2"]) == ("2", "10")
    assert inferred(["Insufflation", "Desufflation"], ["Insufflation"])[1] == "Desufflation"
    with pytest.raises(UserError, match="row 2: 'Disection' occurs only here"):
        inferred(["Dissection"], ["Disection"], ["Dissection"])
    assert inferred(["Preparation"], ["3"]) == CHOLEC80
    with pytest.raises(UserError, match="ids among names"):
        inferred("ab", "01")
    with pytest.raises(UserError, match="different names"):
        parse_phases("a,A")
