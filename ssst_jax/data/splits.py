"""Divides operations between training and testing. No split depends on the seed.

No operation trains while another of its group, or a copy of it, is scored.
"""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from ssst_jax.data import groups
from ssst_jax.data.copies import fingerprints
from ssst_jax.data.features import writing
from ssst_jax.data.operation import Operation, Task
from ssst_jax.data.sources.listing import VIDEO_SUFFIXES
from ssst_jax.labels import spelling
from ssst_jax.labels.phases import Phases
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.progress import note

POINTS_NEVER_TEST = (
    "Points only train, as they say nothing of boundaries. To measure a model, give another "
    "video whole labels ('start, end, phase')."
)


@dataclasses.dataclass(frozen=True)
class Split:
    """Only `train` feeds any stage. The other two are labelled, and are only scored."""

    train: tuple[Operation, ...]
    test: tuple[Operation, ...]
    validation: tuple[Operation, ...] = ()

    def __post_init__(self) -> None:
        trained = {operation.digest: operation for operation in self.train}
        for operation in self.test + self.validation:
            if operation.digest in trained:
                raise _leak(operation, trained[operation.digest])

    def untrained_phases(self, task: Task) -> Phases:
        """Those that are scored but not trained on. Refuses one that looks like a misspelling."""
        train = {operation.name: operation.annotations for operation in self.train}
        scored = {operation.name: operation.labels for operation in self.test + self.validation}
        return spelling.untrained_phases(task.phases, train, scored, listed=task.order_known)

    def keeping_labels(self, count: int, seed: int) -> "Split":
        """The split with labels on `count` training videos. Smaller counts give subsets.

        Labels are kept group by group, so only the last group taken may be partly labelled.
        """
        labelled = _annotated(self.train)
        if count > len(labelled):
            raise UserError(f"--labelled={count}: a split has only {len(labelled)} to train on.")
        members = groups.members(labelled)
        order = np.random.default_rng(seed).permutation(len(members))
        kept = set([operation for index in order for operation in members[index]][:count])
        train = tuple(op if op in kept else op.without_labels() for op in self.train)
        return dataclasses.replace(self, train=train)


def named(operations: Sequence[Operation], names: Sequence[str]) -> tuple[Operation, ...]:
    """The operations that `--test_videos` names, with or without a file's suffix."""
    known = {
        f"{operation.name}{suffix}".casefold(): operation
        for suffix in (*VIDEO_SUFFIXES, writing.SUFFIX, "")
        for operation in operations
    }
    if unknown := [name for name in names if name.casefold() not in known]:
        raise UserError(
            f"--test_videos: there is no {some(unknown)}. "
            f"The recordings are {some((op.name for op in operations), 12)}."
        )
    chosen = {known[name.casefold()] for name in names}
    if bare := sorted(operation.name for operation in chosen if not operation.labelled):
        why = f" {POINTS_NEVER_TEST}" if any(op.points for op in chosen if op.name in bare) else ""
        raise UserError(f"--test_videos: {some(bare)} has no labels to score against.{why}")
    return tuple(operation for operation in operations if operation in chosen)


def holdout(operations: Sequence[Operation], test_videos: Sequence[str] = ()) -> Split:
    """Tests on the source's test split, else on `test_videos`, else on a fifth of the labelled."""
    given = _given_split(operations, test_videos)
    if given.test:
        return given
    _refuse_one_group(groups.members(_shuffled(_annotated(given.train))))
    test = _fifth(groups.members(_shuffled(_labelled(given.train))))
    if not test and _annotated(given.train):
        note(f"No video is held out. {POINTS_NEVER_TEST}")
    return dataclasses.replace(_testing_on(test, given.train), validation=given.validation)


def everything(operations: Sequence[Operation]) -> Split:
    """Trains on every operation, whatever its split, and leaves none to score."""
    return Split(tuple(with_copies_grouped(operations)), ())


def with_copies_grouped(operations: Sequence[Operation]) -> list[Operation]:
    return _grouping(operations, fingerprints.copies(operations))


def folds(
    operations: Sequence[Operation], count: int, test_videos: Sequence[str] = ()
) -> list[Split]:
    """Cross-validation over the labelled training videos. Given test videos take no part."""
    pool = _given_split(operations, test_videos).train
    labelled = _labelled(pool)
    members = groups.members(_shuffled(labelled))
    if not 2 <= count <= len(members):
        if len(members) < 2 and any(operation.points for operation in pool):
            raise UserError(f"--folds needs two videos, or groups, to test on. {POINTS_NEVER_TEST}")
        _refuse_one_group(members)
        what = "the" if len(members) == len(labelled) else "the groups of"
        raise UserError(
            f"--folds={count}: give 2 to {len(members)}, {what} labelled training videos."
        )
    tests: list[list[Operation]] = [[] for _ in range(count)]
    for group in sorted(members, key=len, reverse=True):
        min(tests, key=len).extend(group)
    splits = [_testing_on(test, pool) for test in tests]
    return sorted(splits, key=lambda split: pool.index(split.test[0]))


def check_apart(split: Split) -> None:
    """Refuses a stored split in which a held-out video's copy, or another of its group, trained."""
    held_out = split.test + split.validation
    apart = _apart_from(held_out, split.train)
    if leaked := some(operation.name for operation in split.train if operation not in apart):
        raise UserError(
            f"The model trained on {leaked}, of one group with a held-out video, so its scores "
            "would be too high. Train again in a new --workdir or, if that group is wrong, correct "
            "it with --group_by."
        )
    _refuse_leaks(fingerprints.copies(held_out + split.train), held_out, split.train)


def _refuse_leaks(
    copies: Iterable[tuple[Operation, Operation]],
    held_out: Iterable[Operation],
    train: Iterable[Operation],
) -> None:
    scored, trained = set(held_out), set(train)
    for pair in copies:
        for first, second in itertools.permutations(pair):
            if first in scored and second in trained:
                raise _leak(first, second)


def _given_split(operations: Sequence[Operation], test_videos: Sequence[str]) -> Split:
    """What the source's folders and `test_videos` hold out, and all that may train beside it."""
    test, validation, candidates = _given_parts(operations, test_videos)
    unused = (op for op in operations if op.points and op not in test + validation + candidates)
    if names := some(operation.name for operation in unused):
        note(f"Held out by the source, but not scored: {names}. {POINTS_NEVER_TEST}")
    copies = fingerprints.copies(test + validation + candidates)
    _refuse_leaks(copies, test + validation, _apart_from(test + validation, candidates))
    test, validation, candidates = _given_parts(_grouping(operations, copies), test_videos)
    train = _apart_from(test + validation, candidates)
    if left_out := some(operation.name for operation in candidates if operation not in train):
        if _annotated(candidates) and not _annotated(train):
            raise UserError(
                f"Nothing is left to train on: each of {left_out} is of one group with a held-out "
                "video. Hold out whole groups, or give a finer --group_by."
            )
        note(f"Left out of training, as each is of one group with a held-out video: {left_out}.")
    return Split(train, test, validation)


def _given_parts(
    operations: Sequence[Operation], test_videos: Sequence[str]
) -> tuple[tuple[Operation, ...], ...]:
    """The test videos, the validation videos, and the rest of the source's training split."""
    test = _given_test(operations, test_videos)
    rest = [operation for operation in operations if operation not in test]
    return test, _labelled(_in("validation", rest)), _in("train", rest)


def _grouping(
    operations: Sequence[Operation], copies: Sequence[tuple[Operation, Operation]]
) -> list[Operation]:
    """The operations, with each pair of copies in one group."""
    apart = [pair for pair in copies if groups.key(pair[0]) != groups.key(pair[1])]
    if pairs := sorted({" and ".join(sorted(op.name for op in pair)) for pair in apart}):
        note(f"Kept together, as they show the same footage: {some(pairs)}.")
    return groups.linked(operations, apart)


def _leak(held_out: Operation, trained: Operation) -> UserError:
    samples = "features" if held_out.features else "frames"
    what = (
        f"has the same {samples}" if held_out.digest == trained.digest else "shows the same footage"
    )
    return UserError(
        f"The held-out video {held_out.name} {what} as the training video {trained.name}. "
        "Remove one of the copies."
    )


def _given_test(operations: Sequence[Operation], names: Sequence[str]) -> tuple[Operation, ...]:
    given, chosen = _labelled(_in("test", operations)), named(operations, names)
    if given and chosen and given != chosen:
        raise UserError(
            f"The source already sets the test videos ({some(op.name for op in given)}). "
            "Leave --test_videos out."
        )
    return given or chosen


def _fifth(members: list[list[Operation]]) -> list[Operation]:
    """Whole groups, taken in order while they bring the count nearer to a fifth of the videos."""
    wanted = max(1, round(sum(map(len, members)) / 5))
    chosen: list[Operation] = []
    for group in members:
        if len(chosen) + len(group) / 2 < wanted:
            chosen += group
    return chosen or min(members, key=len, default=[])


def _refuse_one_group(members: list[list[Operation]]) -> None:
    if len(members) == 1 and len(members[0]) > 1:
        raise UserError(
            f"The labelled videos ({some(sorted(op.name for op in members[0]))}) are all one "
            f"group, {members[0][0].group}, so none can test a model of the others. Label another "
            "operation, give a finer --group_by, or train with --all_videos."
        )


def _testing_on(test: Sequence[Operation], pool: Sequence[Operation]) -> Split:
    chosen = set(test)
    return Split(_apart_from(test, pool), tuple(op for op in pool if op in chosen))


def _apart_from(held_out: Sequence[Operation], pool: Sequence[Operation]) -> tuple[Operation, ...]:
    """The operations of `pool` that are neither held out nor of a held-out one's group."""
    taken = set(map(groups.key, held_out))
    return tuple(operation for operation in pool if groups.key(operation) not in taken)


def _in(split: str, operations: Iterable[Operation]) -> tuple[Operation, ...]:
    return tuple(operation for operation in operations if operation.split == split)


def _labelled(operations: Iterable[Operation]) -> tuple[Operation, ...]:
    return tuple(operation for operation in operations if operation.labelled)


def _annotated(operations: Iterable[Operation]) -> tuple[Operation, ...]:
    return tuple(operation for operation in operations if operation.annotated)


def _shuffled(operations: Iterable[Operation]) -> list[Operation]:
    return sorted(
        operations, key=lambda operation: hashlib.sha256(operation.name.encode()).digest()
    )
