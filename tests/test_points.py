"""Point labels, from the table to the split."""

import dataclasses
import shutil

import helpers
import numpy as np
import pytest
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st

from ssst_jax.data import splits
from ssst_jax.data.builds.prepared import PreparedData
from ssst_jax.data.config import DataConfig
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.operation import Operation
from ssst_jax.labels import registry, timing, units
from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.recipes.fits import Fits
from ssst_jax.recipes.registry import RECIPES
from ssst_jax.runtime.errors import UserError
from ssst_jax.scores.pairs import score_pairs
from ssst_jax.workflows.prepare import prepare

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


@pytest.fixture(scope="module")
def marked(source, tmp_path_factory):
    """The standard source, with points on a, two seconds of each phase on b, and all of c."""
    folder = shutil.copytree(source, tmp_path_factory.mktemp("marked") / "source")
    (folder / "a.csv").write_text("at,phase\n5,open\n17.2,cut\n35,close\n")
    rows = "2,4,open\n10,12,close\n25,27,cut\n40,42,close\n"
    (folder / "b.csv").write_text(f"start,end,phase\n{rows}")
    return folder


def test_a_build_keeps_points_apart_from_labels(marked, tmp_path):
    made = prepare(DataConfig(marked, data_dir=tmp_path, phases=helpers.PHASES))
    a = (data := PreparedData(made.folder)).operations[0]
    assert a.points == [[5, 0], [17, 1], [35, 2]]
    assert a.annotated and not a.labelled
    assert "0%  0 1 2 (points: 3)" in data.summary()
    examples = tfds.builder_from_directory(data.folder).as_data_source(split="train")
    assert {examples[index]["phase"] for index, _ in a.points} == {UNLABELLED}


def operation(name, phases=(UNLABELLED, UNLABELLED), **fields):
    return Operation(name, np.array(phases), name, list, **fields)


POINTED = [operation(name, points=[(0, 0), (1, 1)]) for name in "pqr"]


def test_points_train_and_whole_labels_test():
    whole = [operation(name, (0, 1)) for name in "ab"]
    split = splits.holdout([*POINTED, whole[0]])
    assert (split.train, split.test) == (tuple(POINTED), (whole[0],))
    assert split.untrained_phases(helpers.TASK) == ()
    assert sum(op.annotated for op in split.keeping_labels(2, seed=0).train) == 2
    for fold in splits.folds(POINTED + whole, 2):
        assert set(POINTED) < set(fold.train)


def test_points_alone_hold_nothing_out(capsys):
    assert not splits.holdout([*POINTED, operation("t", points=[(0, 0)], split="test")]).test
    said = capsys.readouterr().err
    assert "No video is held out" in said and "not scored: t" in said
    with pytest.raises(UserError, match=r"p has no labels to score against\. Points only train"):
        splits.holdout(POINTED, ["p"])
    with pytest.raises(UserError, match="Points only train"):
        splits.folds(POINTED, 3)


@pytest.mark.parametrize("recipe", ["paper", "dinov2"])
def test_each_recipe_plans_its_classifier_on_completed_labels(recipe, request, capsys):
    workdir = request.getfixturevalue("trained" if recipe == "paper" else "trained_dinov2")
    whole = [helpers.operation(name, seed) for seed, name in enumerate("abc")]
    sparse = [
        dataclasses.replace(
            op.without_labels(), points=[((a + b) // 2, phase) for a, b, phase in runs(op.labels)]
        )
        for op in whole
    ]
    planner = RECIPES[recipe].planner()(Corpus(sparse), None)
    record, parent = helpers.checkpoint(workdir).record, helpers.checkpoint(workdir, "sorter")
    plan = planner.plan(record, parent, "float32", Fits())
    assert "from the points or excerpts of a, b, c" in capsys.readouterr().err
    assert 8 < plan.inherited["prior"]["typical"] < 16
    indices, targets = plan.descent.sampler(np.random.default_rng(0), 64)
    assert set((targets[:, 0] if recipe == "paper" else targets).ravel()) == {0, 1, 2}
    assert len(np.unique(indices)) > 50
