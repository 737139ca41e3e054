import dataclasses

import numpy as np
import openpyxl
import pytest

from ssst_jax.data import groups
from ssst_jax.data.operation import Operation
from ssst_jax.runtime.errors import UserError


def operations(*names, **automatic):
    return [
        Operation(name, np.zeros(1, int), name, list, group=automatic.get(name)) for name in names
    ]


def test_an_expression_gives_groups():
    trials = operations("Suturing_C001", "Suturing_B001", "Knot_C002")
    assigned = groups.assign(trials, r"_([A-Z])\d")
    assert [operation.group for operation in assigned] == ["C", "B", "C"]
    assert groups.indices(assigned) == [0, 1, 0]
    assert groups.indices(groups.assign(trials, "^[A-Za-z]+")) == [0, 0, 1]


def test_names_alone_keep_parts_and_cameras_together():
    names = "t1_capture1", "video_1", "t1_capture2", "video_2", "p1_part1", "p1_part2"
    assert groups.indices(groups.assign(operations(*names), None)) == [0, 1, 0, 2, 3, 3]


def test_given_groups_are_joined_by_automatic_ones():
    shared = operations("A1", "A2", "B1", "B2", "C1", "x", A2="op", B1="op", C1="y", x="y")
    assert groups.indices(groups.assign(shared, "([A-C])")) == [0, 0, 0, 0, 1, 1]


def test_one_surgeons_labels_are_cross_fitted_by_operation():
    given = operations("A1_part1", "A1_part2", "A2", "A3", "B1")
    given[3] = dataclasses.replace(given[3], digest="A2")  # A copy.
    both = groups.assign(given, "([AB])")
    assert groups.indices(groups.for_cross_fitting(both)) == [0, 0, 0, 0, 1]
    one = [*both[:4], both[4].without_labels()]
    assert groups.indices(groups.for_cross_fitting(one)) == [0, 0, 1, 1, 2]


def test_a_group_is_not_taken_for_an_operation_of_its_name():
    numbered = operations("a_by2", "b_by2", "c_by1", a_by2="1", b_by2="1")
    assert groups.indices(groups.assign(numbered, r"by(\d)")) == [0, 0, 1]


def test_a_table_of_operations_replaces_what_paths_suggest(tmp_path, capsys):
    def assigned(text):
        (table := tmp_path / "groups.csv").write_text(text)
        found = operations(*"abcde", "f_cam1", "f_cam2", a="day", b="day", c="day")
        return groups.indices(groups.assign(found, str(table)))

    surgeons = "a,1\nb,2\nc,3\nd,1\ne,4\nf_cam1,5"
    assert assigned(f"video,group\n{surgeons}") == [0, 0, 0, 0, 1, 2, 2]
    assert "a + b + c, f_cam1 + f_cam2. If they are not" in capsys.readouterr().err
    assert assigned("video,operation\na,1\nb,2\nc,3\nd,3") == [0, 1, 2, 2, 3, 4, 4]
    assert "a + b" not in capsys.readouterr().err
    both = "video,operation,group\na,1,2\nb,2,3\nc,3,1\nd,,2\ne,,4\nf_cam1,,5"
    assert assigned(both) == [0, 1, 2, 0, 3, 4, 4]
    with pytest.raises(UserError, match="of f_cam1, but not of f_cam2"):
        assigned("video,operation\nf_cam1,1")


@pytest.mark.parametrize(
    "text",
    [
        "video,group\none,Smith\nsite_two,Jones\nthree,Smith\n",
        "\ufeffVideo;Surgeon\r\nONE.mp4;Smith\r\nsite\\two.MOV;Jones\r\nthree;smith \r\n;\r\n",
        "videos/one.mp4\tSmith\nsite_two\tJones\nthree\tSmith\nabsent\tLee\n",
        "group,date,video\nSmith,1,one\nJones,2,site_two\nSmith,3,three\n",
    ],
)
def test_a_table_gives_groups(tmp_path, text):
    (tmp_path / "groups.csv").write_text(text)
    assigned = groups.assign(operations("one", "site_two", "three"), str(tmp_path / "groups.csv"))
    assert [operation.group for operation in assigned] == ["Smith", "Jones", "Smith"]


def test_a_workbook_gives_groups(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (("video", "group"), (1, 7), (2, 8), (3, 7)):
        workbook.active.append(row)
    workbook.save(tmp_path / "groups.xlsx")
    assigned = groups.assign(operations("1", "2", "3"), str(tmp_path / "groups.xlsx"))
    assert groups.indices(assigned) == [0, 1, 0]


@pytest.mark.parametrize(
    ("group_by", "text", "message"),
    [
        ("(a)", "", "no group for b"),
        ("(a", "", "not a regular expression"),
        ("absent.csv", "", "no such table"),
        ("g.csv", "video,group\na,x\nb,\n", "g.csv: it gives no group for b"),
        ("g.csv", "video,group\na,x\nb,x\na,y\n", "a is in both x and y"),
        ("g.csv", "a\nb\n", "needs the columns"),
    ],
)
def test_unclear_groups_are_refused(tmp_path, monkeypatch, group_by, text, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "g.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        groups.assign(operations("a", "b"), group_by)
