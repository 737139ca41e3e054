import dataclasses
import hashlib

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ssst_jax.data import groups, splits
from ssst_jax.data.operation import Operation
from ssst_jax.runtime.errors import UserError


def operation(name, labelled=True, digest=None, **fields):
    made = Operation(name, np.zeros(1, int), digest or name, list, **fields)
    return made if labelled else made.without_labels()


OPERATIONS = [*map(operation, "abcde"), operation("u", labelled=False)]


def names(operations):
    return "".join(operation.name for operation in operations)


def keys(operations):
    return set(map(groups.key, operations))


@st.composite
def sources(draw, group=(None, None, "A", "B", "C", "D"), split=("train",)):
    """Operations, with at least two groups of labelled training videos."""
    fields = st.tuples(st.booleans(), st.sampled_from(group), st.sampled_from(split))
    rows = draw(st.dictionaries(st.text("abc", min_size=1, max_size=4), fields, max_size=25))
    rows |= {"x": (True, None, "train"), "y": (True, None, "train")}
    return [operation(name, row[0], group=row[1], split=row[2]) for name, row in rows.items()]


@settings(max_examples=40)
@given(sources(split=("train", "train", "train", "validation", "test")), st.data())
def test_no_group_both_trains_and_is_scored(operations, data):
    labelled = [op.name for op in operations if op.labelled and op.name not in "xy"]
    given_test = any(op.labelled and op.split == "test" for op in operations)
    chosen = [name for name in labelled if not given_test and data.draw(st.booleans())]
    split = splits.holdout(operations, chosen)
    held_out = keys(split.test + split.validation)
    assert split.test and all(op.labelled for op in split.test + split.validation)
    assert any(op.labelled for op in split.train)
    assert not chosen or [op.name for op in split.test] == chosen
    expected = [op for op in operations if op.split == "train" and groups.key(op) not in held_out]
    assert list(split.train) == expected


@settings(max_examples=40)
@given(sources(), st.integers(2, 6))
def test_folds_test_each_labelled_video_once_and_divide_no_group(operations, count):
    labelled = [op for op in operations if op.labelled]
    assume(count <= len(keys(labelled)))
    folds = splits.folds(operations, count)
    assert sorted(op.name for f in folds for op in f.test) == sorted(op.name for op in labelled)
    for fold in folds:
        assert list(fold.train) == [op for op in operations if not keys([op]) & keys(fold.test)]
    sizes = [len(fold.test) for fold in folds]
    assert len(sizes) == count
    assert max(sizes) - min(sizes) <= max(map(len, groups.members(labelled)))


@settings(max_examples=40)
@given(sources(group=(None,)))
def test_without_groups_splits_go_by_the_hashes_of_names(operations):
    labelled = [op for op in operations if op.labelled]
    order = sorted(labelled, key=lambda op: hashlib.sha256(op.name.encode()).digest())
    assert set(splits.holdout(operations).test) == set(order[: max(1, round(len(order) / 5))])
    tests = {frozenset(fold.test) for fold in splits.folds(operations, 2)}
    assert tests == {frozenset(order[::2]), frozenset(order[1::2])}
    kept = splits.everything(operations).keeping_labels(1, seed=5).train
    first = np.random.default_rng(5).permutation(len(labelled))[0]
    assert [op for op in kept if op.labelled] == [labelled[first]]


@settings(max_examples=40)
@given(sources(), st.randoms())
def test_the_order_of_operations_moves_no_split(operations, random):
    shuffled = random.sample(operations, len(operations))
    assert set(splits.holdout(shuffled).test) == set(splits.holdout(operations).test)


@settings(max_examples=40)
@given(sources(), st.integers(0, 9))
def test_fewer_labels_keep_every_video_nest_and_go_group_by_group(operations, seed):
    split, before = splits.everything(operations), set()
    labelled = {op for op in operations if op.labelled}
    for count in range(1, len(labelled) + 1):
        train = split.keeping_labels(count, seed).train
        kept = {op for op in train if op.labelled}
        assert (names(train), len(kept), before < kept) == (names(operations), count, True)
        assert len(keys(kept) & keys(labelled - kept)) <= 1
        before = kept


def test_as_many_folds_as_surgeons_leave_one_out():
    trials = [operation(f"{s}{n}", group=s) for i, s in enumerate("BCDE") for n in range(i + 1)]
    assert [keys(fold.test) for fold in splits.folds(trials, 4)] == [{s} for s in "BCDE"]
    with pytest.raises(UserError, match="give 2 to 4, the groups"):
        splits.folds(trials, 5)


def test_the_default_test_is_never_the_bulk_of_the_videos():
    for bulk in "abcdef":
        many = [operation(f"{bulk}{n}", group=bulk) for n in range(9)]
        assert names(splits.holdout([*many, operation("z")]).test) == "z"


def test_given_test_videos_take_no_part_in_folds():
    folds = splits.folds([*OPERATIONS, operation("t", split="test")], 3)
    assert all(sorted(names(fold.train + fold.test)) == list("abcdeu") for fold in folds)
    with pytest.raises(UserError, match="give 2 to 5"):
        splits.folds(OPERATIONS, 6)


def test_the_rest_of_a_named_videos_group_is_left_out(capsys):
    parts = [operation("p", group="op"), operation("q", group="op")]
    split = splits.holdout([*OPERATIONS, *parts], ["P.mp4"])
    assert (names(split.train), names(split.test)) == ("abcdeu", "p")
    assert "held-out video: q" in capsys.readouterr().err
    with pytest.raises(UserError, match="Nothing is left to train on"):
        splits.holdout(parts, ["p"])
    with pytest.raises(UserError, match="all one group, op"):
        splits.holdout(parts)


def test_a_copy_of_a_test_video_cannot_train():
    copy = operation("copy", digest="a")
    with pytest.raises(UserError, match="same frames as the training video copy"):
        splits.holdout([*OPERATIONS, copy], ["a"])
    with pytest.raises(UserError, match="copy has the same frames as the training video a"):
        splits.holdout([*OPERATIONS, dataclasses.replace(copy, split="validation")], ["b"])


def test_copies_stay_together_where_the_split_is_ours(capsys):
    operations = [*OPERATIONS, *(operation(name.upper(), digest=name) for name in "abcde")]
    for split in [splits.holdout(operations), *splits.folds(operations, 5)]:
        assert names(split.test)[1] == names(split.test)[0].upper()
        assert len(split.train) == 9
    assert groups.indices(splits.everything(operations).train) == [*range(6), *range(5)]
    assert "same footage: A and a" in capsys.readouterr().err
