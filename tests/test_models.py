import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ssst_jax.encoders.convolution import layer, patches, products, winograd
from ssst_jax.recipes.paper.networks.lstm import Lstm


@pytest.mark.parametrize(
    ("scheme", "size", "precision", "tolerance"),
    [
        (patches, (2, 2), "float32", 1e-4),
        (patches, (6, 10), "float32", 1e-4),
        (patches, (8, 12), "bfloat16", 0.3),
        (winograd, (4, 4), "float32", 1e-4),
        (winograd, (8, 12), "float32", 1e-4),
        (winograd, (8, 12), "bfloat16", 0.4),
    ],
)
@pytest.mark.parametrize(("name", "channels"), [("down", (3, 5)), ("up", (5, 3))])
def test_cpu_convolutions_match_lax_in_values_and_gradients(
    name, channels, scheme, size, precision, tolerance, monkeypatch
):
    monkeypatch.setattr(products, "_scheme", lambda *_: scheme)
    fast, stock = (
        functools.partial(getattr(m, name), precision=precision) for m in (products, layer)
    )
    rng = np.random.default_rng(0)
    images = rng.standard_normal((2, *size, 3), np.float32)
    kernel = rng.standard_normal((4, 4, *channels), np.float32)
    cotangent = rng.standard_normal(jax.eval_shape(stock, images, kernel).shape, np.float32)

    def with_gradients(convolve):
        values, pull_back = jax.vjp(convolve, images, kernel)
        return values, *pull_back(cotangent)

    ours, theirs = (jax.jit(with_gradients, static_argnums=0)(form) for form in (fast, stock))
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got, expected, atol=tolerance)


def test_winograd_is_chosen_for_large_even_maps_alone():
    kernel = np.zeros((4, 4, 64, 128))
    assert products._scheme((32, 16, 16), kernel) is winograd
    assert products._scheme((1, 16, 16), kernel) is patches
    assert products._scheme((32, 16, 17), kernel) is patches


def test_lstm_matches_the_cell_in_flax():
    sequences = jax.random.normal(jax.random.key(0), (2, 5, 3))
    params = jax.tree.map(lambda x: 50 * x, Lstm(4).init(jax.random.key(1), sequences)["params"])
    inputs, hidden = (jnp.split(x, 4, 1) for x in (params["input"]["kernel"], params["recurrent"]))
    cell = {}
    for index, gate in enumerate("ifgo"):
        cell[f"i{gate}"] = {"kernel": inputs[index]}
        cell[f"h{gate}"] = {"kernel": hidden[index], "bias": jnp.full(4, float(gate == "f"))}
    expected = nn.RNN(nn.LSTMCell(4)).apply({"params": {"cell": cell}}, sequences)[:, -1]
    np.testing.assert_allclose(Lstm(4).apply({"params": params}, sequences), expected, atol=1e-5)
