"""Point labels, from the table to the split."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ssst_jax.labels import registry, timing, units
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.runtime.errors import UserError
from ssst_jax.scores.pairs import score_pairs

PHASES = ("a", "b", "c")


def read(text):
    return registry.read("x.csv", text.encode())


def intervals(text):
    table = read(text)
    return timing.to_intervals(table, PHASES, timing.timebase(table, 25))


@pytest.mark.parametrize(
    "text",
    [
        "at,phase\n3.2,a\n61,b\n",
        "Phase;At (s)\nb;1:01\na;3,2\n;80\n",
        "at_frame,phase\n80,a\n1525,b\n",
        "start,end,phase\n3.2,3.2,a\n61,61,b\n",
    ],
)
def test_points_mark_samples_and_label_no_time(text):
    assert intervals(text).points(100, 1) == [(3, 0), (61, 1)]
    assert (intervals(text).at(np.arange(0, 100, 0.2)) == UNLABELLED).all()


def test_points_mix_with_intervals():
    mixed = intervals("start,end,phase\n0,10,a\n5,5,a\n10,10,c\n10,12,b\n50,50,c\n")
    assert mixed.at(np.array([4, 5, 6, 10, 50])).tolist() == [0, 0, 0, 1, UNLABELLED]
    assert mixed.points(100, 1) == [(50, 2)]
    with pytest.raises(UserError, match=r"row 3.*overlap"):
        read("start,end,phase\n0,10,a\n5,5,b\n")


def test_a_sample_takes_its_nearest_point_and_the_last_takes_one_past_the_end():
    found = intervals("at,phase\n3,a\n4.5,b\n5.9,a\n103,c\n").points(25, 0.25)
    assert found == [(1, 1), (24, 2)]


@given(st.dictionaries(st.integers(0, 99), st.integers(0, 2), min_size=1))
def test_points_on_samples_come_back_as_written(points):
    rows = "".join(f"{sample / 2},{PHASES[phase]}\n" for sample, phase in points.items())
    assert intervals("at,phase\n" + rows).points(100, 2) == sorted(points.items())


def test_points_may_stop_early_but_must_be_seconds_of_this_video():
    def check(text):
        units.check_against_video(units.Extent(read(text), intervals(text)), 1800, 1)

    check("at,phase\n20,a\n400,b\n")
    with pytest.raises(UserError, match="minutes"):
        check("at,phase\n1,a\n25,b\n")
    with pytest.raises(UserError, match=r"row 3.*reach 1900 s"):
        check("at,phase\n20,a\n1900,b\n")


def test_points_are_never_scored_against():
    prediction = read("start,end,phase\n0,50,a\n50,100,b\n")
    with pytest.raises(UserError, match=r"x\.csv: it holds only points"):
        score_pairs({"x": (read("at,phase\n3,a\n61,b\n"), prediction)}, None, None)
    mixed = read("start,end,phase\n0,40,a\n45,45,b\n90,90,a\n")
    assert score_pairs({"x": (mixed, prediction)}, None, None).confusion.tolist() == [
        [40, 0],
        [0, 0],
    ]
