import dataclasses
import functools
import hashlib
import io

import numpy as np
import pytest
from PIL import Image

from ssst_jax.data import splits
from ssst_jax.data.copies import fingerprints, matching
from ssst_jax.data.copies.changes import SAMPLE
from ssst_jax.data.copies.hashes import Hashes
from ssst_jax.data.operation import Operation
from ssst_jax.runtime.errors import UserError

SIZE = 48


@functools.cache
def film(seed, seconds=120, first=0.0):
    """A sample a second of shapes that wander over one scene, the same for every seed."""
    scene = Image.fromarray(np.random.default_rng(0).uniform(60, 190, (6, 6)).astype("f4"))
    rng, times = np.random.default_rng(seed), first + np.arange(seconds)
    frames = np.tile(scene.resize((SIZE, SIZE), Image.Resampling.BICUBIC), (seconds, 1, 1))
    for light in (60, -60, 50, -50):
        rates, phases = rng.uniform(0.1, 0.7, (3, 2, 1)), rng.uniform(0, 7, (3, 2, 1))
        path = SIZE / 2 + SIZE / 5 * np.sin(rates * times + phases).sum(axis=0)
        rows, columns = np.exp(-(((np.arange(SIZE) - path[..., None]) / 7) ** 2))
        frames = frames + light * rows[:, :, None] * columns[:, None, :]
    return frames


def operation(frames, name="video", quality=90, **fields):
    jpegs = []
    for frame in frames:
        picture = Image.fromarray(frame.clip(0, 255).astype(np.uint8))
        picture.resize((64, 64)).save(file := io.BytesIO(), "JPEG", quality=quality)
        jpegs.append(file.getvalue())
    digest = hashlib.sha256(b"".join(jpegs)).hexdigest()
    return Operation(name, np.zeros(len(jpegs), int), digest, lambda: jpegs, **fields)


def blank(level, seconds):
    return np.full((seconds, SIZE, SIZE), level)


@pytest.fixture(scope="module")
def trials():
    return [operation(film(seed), f"trial{seed}") for seed in range(1, 7)]


EDITS = {
    "re-encoded": lambda: film(1),
    "scaled": lambda: film(1)[:, ::2, ::2],
    "brighter": lambda: 30 + 220 * (film(1).clip(0) / 255) ** 0.7,
    "grey bars": lambda: np.pad(film(1), ((0, 0), (0, 0), (12, 12)), constant_values=90),
    "cropped": lambda: film(1)[:, 2:-2, 2:-2],
    "a frame shorter": lambda: film(1, 119, first=0.04),
    "between the samples": lambda: film(1, 100, first=7.5),
    "an excerpt": lambda: film(1, 40, first=50.3),
    "with a title": lambda: np.concatenate([blank(0, 200), film(1)]),
    "with cuts": lambda: np.concatenate([film(1)[:35], film(1)[42:77], film(1)[85:]]),
    "partly blanked": lambda: np.concatenate([film(1)[:50], blank(255, 15), film(1)[65:]]),
    "inside another": lambda: np.concatenate([film(8), film(1), film(9)]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_is_known_and_other_trials_in_its_scene_are_not(trials, edit):
    copy = operation(EDITS[edit](), quality=30)
    assert fingerprints.seen(trials, [fingerprints.of(copy)]) == trials[:1]
    assert fingerprints.seen([copy], map(fingerprints.of, trials)) == [copy]
    assert set(map(frozenset, fingerprints.copies([*trials, copy]))) == {
        frozenset([trials[0], copy])
    }


def test_shared_blank_frames_and_titles_make_no_copy():
    title = [blank(0, 60), np.tile(film(7)[:1], (60, 1, 1)), film(7, 20), blank(255, 60)]
    titled = [operation(np.concatenate([*title, film(seed, 50)])) for seed in range(1, 4)]
    stills = [operation(blank(level, 30)) for level in (0, 1, 255)]
    short = [operation(film(seed, seconds)) for seed, seconds in enumerate([1, 2, 5, 9, 9], 10)]
    assert fingerprints.copies([*titled, *stills, *short]) == []


def test_one_animation_in_colours_that_change_at_other_times_makes_no_copy():
    def animation(*seconds):
        colours = [(200, 40, 40), (40, 200, 40), (40, 40, 200), (200, 200, 40)]
        frames = np.tile(np.repeat(colours, seconds, axis=0)[:, None, None], (1, SIZE, SIZE, 1))
        for second, frame in enumerate(frames):
            frame[20:30, (left := 3 * second % 39) : left + 9] = 255
        return frames + np.random.default_rng(seconds).normal(0, 12, frames.shape)

    scripts = (20, 45, 30, 25), (33, 22, 48, 40), (46, 30, 21, 35), (27, 36, 39, 22)
    videos = [operation(animation(*script)) for script in scripts]
    assert fingerprints.copies(videos) == []
    copy = operation(animation(*scripts[1])[3:], quality=30)
    assert fingerprints.seen(videos, [fingerprints.of(copy)]) == [videos[1]]


def test_a_short_video_is_known_when_whole():
    original, copy = operation(film(1, 16)), operation(film(1, 16), quality=50)
    assert fingerprints.seen([copy], [fingerprints.of(original)]) == [copy]


def test_a_long_recording_has_a_short_fingerprint_that_knows_its_excerpts():
    known = fingerprints.of(operation(film(1, 2400)))
    assert known.isascii() and len(known) < 6200
    excerpt = operation(film(1, 120, first=1000.5))
    assert fingerprints.seen([excerpt, operation(film(2))], [known]) == [excerpt]


def test_a_digest_or_another_versions_fingerprint_tells_exact_copies(trials):
    copy = operation(film(1), quality=30)
    for known in (trials[0].digest, f"{trials[0].digest}:99:unknown"):
        assert fingerprints.seen([copy, *trials], [known]) == trials[:1]


def test_a_search_checks_no_more_as_the_index_grows(monkeypatch):
    changes = np.zeros((300, 40), SAMPLE)
    changes["change"] = np.random.default_rng(0).integers(-127, 127, (300, 40, 64))
    changes[:, :10] = changes[0, :10]  # Every pair has something in common.
    checked, is_copy = [], matching.is_copy
    monkeypatch.setattr(matching, "is_copy", lambda *a: checked.append(a) or is_copy(*a))
    index = matching.Index([Hashes.of(each) for each in changes])
    assert index.copied_by(changes[299]) == [299]
    assert len(checked) <= 16


def test_the_cache_spares_the_frames_and_mends_itself(trials, tmp_path):
    reads, expected = [], fingerprints.of(trials[0])

    def fingerprint(folder):
        def jpegs():
            reads.append(folder)
            return trials[0].jpegs()

        return fingerprints.of(dataclasses.replace(trials[0], jpegs=jpegs, feature_cache=folder))

    assert (fingerprint(str(tmp_path)), fingerprint(str(tmp_path))) == (expected, expected)
    assert len(reads) == 1
    (entry,) = tmp_path.glob("*/*")
    whole = entry.read_bytes()
    for damaged in (b"", whole[:100], whole[:100] + bytes(50) + whole[150:]):
        entry.write_bytes(damaged)
        assert fingerprint(str(tmp_path)) == expected
    assert (fingerprint(str(tmp_path)), len(reads)) == (expected, 4)
    assert fingerprint(str(entry)) == expected  # No folder can be made there.


def test_a_copy_never_trains_beside_its_test_video(trials):
    copy = operation(film(1, 100, first=7.5), "copy", quality=30).without_labels()
    with pytest.raises(UserError, match="trial1 shows the same footage as the training video copy"):
        splits.holdout([*trials, copy], ["trial1"])
    for fold in splits.folds([*trials, copy], 3):
        trained = [op.name for op in fold.train]
        assert ("copy" in trained) == ("trial1" in trained)
    cameras = [dataclasses.replace(op, group="trial") for op in (trials[0], copy)]
    assert splits.holdout([*cameras, *trials[1:]], ["trial1"]).train == tuple(trials[1:])
