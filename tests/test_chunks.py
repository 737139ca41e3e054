"""Cutting a recording into chunks changes nothing."""

import numpy as np
import pytest
from helpers import SCRIPTS, checkpoint, operation
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.recipes.registry import RECIPES
from ssst_jax.temporal import chunks

LENGTHS = st.integers(1, 3 * chunks.SIZE + 1)


@given(LENGTHS)
@example(chunks.SIZE)
@example(chunks.SIZE + 1)
def test_a_scan_carries_its_state_over_chunks_of_one_shape(length):
    rows, shapes = np.random.default_rng(length).integers(9, size=(length, 2)), set()

    def advance(total, chunk):
        shapes.add(chunk.shape)
        totals = total + chunk.cumsum(axis=0)
        return totals[-1], {"totals": totals, "rows": chunk}

    found = chunks.scan(advance, 0, iter(rows))
    assert np.array_equal(found["totals"], rows.cumsum(axis=0))
    assert np.array_equal(found["rows"], rows)
    assert shapes == {(chunks.SIZE, 2)}


@pytest.fixture(scope="module")
def predictor_and_features(either):
    saved = checkpoint(either)
    predictor = RECIPES[saved.record.recipe].predictor(saved.record, saved.params())
    jpegs = list(operation("c", 2, SCRIPTS["c"]).jpegs())
    features = FrozenEncoder.of(saved).load().each(jpegs)
    return predictor, np.array(list(map(predictor.inputs, features, jpegs, strict=True)))


@settings(max_examples=8)
@given(length=LENGTHS)
@example(length=2 * chunks.SIZE)
def test_chunks_give_what_one_sample_at_a_time_does(predictor_and_features, length):
    predictor, features = predictor_and_features
    features = features[np.random.default_rng(length).integers(len(features), size=length)]
    push = predictor.stream()
    singly = np.array([push(row)["probabilities"] for row in features])
    assert predictor.modes(features, False)[-1]["probabilities"] == pytest.approx(singly, abs=1e-4)


@pytest.mark.parametrize("offline", [False, True])
def test_the_chunk_size_changes_no_prediction(predictor_and_features, monkeypatch, offline):
    predictor, features = predictor_and_features
    usual = predictor.modes(features, offline)[-1]["probabilities"]
    monkeypatch.setattr(chunks, "SIZE", 1)
    assert predictor.modes(features, offline)[-1]["probabilities"] == pytest.approx(usual, abs=1e-4)
