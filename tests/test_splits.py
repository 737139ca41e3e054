import dataclasses

import pytest
from helpers import operation

from ssst_jax.data import splits
from ssst_jax.runtime.errors import UserError

OPERATIONS = [operation(name, seed) for seed, name in enumerate("abcde")]
OPERATIONS.append(operation("u", 9).without_labels())


def names(operations):
    return "".join(operation.name for operation in operations)


def test_folds_test_each_labelled_video_once_and_keep_given_test_videos_out():
    given = dataclasses.replace(operation("t", 8), split="test")
    folds = splits.folds([*OPERATIONS, given], 3)
    assert sorted("".join(names(fold.test) for fold in folds)) == list("abcde")
    assert all(sorted(names(fold.train + fold.test)) == list("abcdeu") for fold in folds)
    with pytest.raises(UserError, match="give 2 to 5"):
        splits.folds(OPERATIONS, 6)


def test_fewer_labels_keep_every_video_and_nest():
    split = splits.holdout(OPERATIONS, ["E.mp4"])
    limited = [split.keeping_labels(count, seed=3) for count in (1, 3)]
    one, three = ({op.name for op in each.train if op.labelled} for each in limited)
    assert (len(one), len(three), one < three) == (1, 3, True)
    assert names(limited[0].train) == "abcdu"


def test_a_copy_of_a_test_video_cannot_train():
    with pytest.raises(UserError, match="same frames as the training video copy"):
        splits.holdout([*OPERATIONS, operation("copy", 0)], ["a"])
    validating = dataclasses.replace(operation("copy", 1), split="validation")
    with pytest.raises(UserError, match="copy has the same frames as the training video b"):
        splits.holdout([*OPERATIONS, validating], ["a"])
