"""Labels in spreadsheets, as people keep them."""

import datetime
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from label_helpers import EXAMPLE, EXPECTED, HEADER, PHASES, ROWS, ids, saved, workbook_of

from ssst_jax.labels import registry
from ssst_jax.runtime.errors import UserError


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


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_hidden_sheets_are_passed_over(state):
    workbook = workbook_of(Example=EXAMPLE, Labels=ROWS)
    workbook["Example"].sheet_state, workbook.active = state, 1
    assert ids(saved(workbook), "x.xlsx") == EXPECTED


def test_several_visible_tables_must_agree():
    harmless = workbook_of(Ids=list(enumerate(PHASES)), Form=[HEADER], Labels=ROWS, Copy=ROWS)
    assert ids(saved(harmless), "x.xlsx") == EXPECTED
    with pytest.raises(UserError, match=r"^x\.xlsx.*sheet 'Example'.*sheet 'Labels'"):
        ids(saved(workbook_of(Example=EXAMPLE, Labels=ROWS)), "x.xlsx")


@pytest.mark.parametrize(
    "other",
    [
        [("Phase", "Seconds"), (0, 61.5), (1, 38.5)],
        [("Phase", "Start"), (0, 0), (1, 61.5)],
        [("phase", "start", "end"), (0, "first incision", "clipper in")],
        [("time", "label"), (30, "bleeding")],
        [("start", "end", "step"), (0, 30, "port"), (30, 100, "hook")],
    ],
    ids=["totals", "starts", "definitions", "events", "steps"],
)
def test_sheets_of_other_tables_are_passed_over(other):
    for workbook in (workbook_of(Labels=ROWS, Other=other), workbook_of(Other=other, Labels=ROWS)):
        assert ids(saved(workbook), "x.xlsx") == EXPECTED


def test_an_example_sheet_never_stands_in_for_the_labels():
    for labels, message in (
        ([("start", "phase"), (0, 0), (61.5, 1)], "different labels"),
        ([HEADER, (0, 61.5, 0), (61.5, "1oo", 1)], "'1oo' is not a time"),
    ):
        with pytest.raises(UserError, match=message):
            ids(saved(workbook_of(Example=EXAMPLE, Labels=labels)), "x.xlsx")


def test_hidden_rows_and_columns():
    example = workbook_of(S=EXAMPLE + ROWS[1:])
    example["S"].row_dimensions[2].hidden = True
    assert ids(saved(example), "x.xlsx") == EXPECTED
    older = workbook_of(S=[("phase", *HEADER), *((1, *row) for row in ROWS[1:])])
    older["S"].column_dimensions["A"].hidden = True
    assert ids(saved(older), "x.xlsx") == EXPECTED
    unclear = workbook_of(S=ROWS)
    unclear["S"].row_dimensions[2].hidden = True
    with pytest.raises(UserError, match="Unhide them"):
        ids(saved(unclear), "x.xlsx")
    unclear["S"].auto_filter.ref = "A1:C3"
    unclear["S"].auto_filter.add_filter_column(2, ["1"])
    assert ids(saved(unclear), "x.xlsx") == EXPECTED


@pytest.mark.parametrize("short", ["h:mm", "h:mm;@", "hh:mm", "[h]:mm", "[$-409]h:mm;@"])
@pytest.mark.parametrize("long", ["[h]:mm:ss", "[h]:mm", "h:mm"])
def test_minutes_and_seconds_that_excel_took_for_hours(short, long):
    times = [(0, short), (11 * 60 + 13, short), (24 * 60 + 30, long), (75 * 60 + 10, long)]
    workbook = workbook_of(S=[("start", "phase"), *((t / 1440, "a") for t, _ in times)])
    for (cell,), (_, layout) in zip(workbook["S"]["A2:A5"], times, strict=True):
        cell.number_format = layout
    assert registry.read("x.xlsx", saved(workbook)).spans.start.tolist() == [t for t, _ in times]


def test_the_same_once_excel_has_saved_it_as_text():
    text = b"start,phase\n0:00,a\n23:59,b\n24:30:00,a\n1:02:10,b"
    assert registry.read("x.csv", text).spans.start.tolist() == [0, 1439, 1470, 3730]


def test_seconds_that_a_format_hides_still_count():
    workbook = workbook_of(S=[("start", "phase"), (0, 0), (datetime.time(0, 1, 2), 1)])
    workbook["S"]["A3"].number_format = "h:mm"
    assert ids(saved(workbook), "x.xlsx") == EXPECTED


def test_a_formatted_cell_far_away_costs_nothing():
    workbook = workbook_of(S=ROWS)
    workbook["S"]["XFD1048576"].number_format = "0.00"
    assert ids(saved(workbook), "x.xlsx") == EXPECTED


@settings(max_examples=80)
@given(place=st.floats(0, 1, exclude_max=True), bits=st.integers(1, 255), cut=st.booleans())
def test_a_damaged_workbook_gives_its_labels_or_a_message(place, bits, cut):
    content = bytearray(saved(workbook_of(S=ROWS)))
    content[index := int(place * len(content))] ^= bits
    try:
        assert ids(bytes(content[:index] if cut else content), "x.xlsx") == EXPECTED
    except UserError as error:
        assert str(error).startswith("x.xlsx")
