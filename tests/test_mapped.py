import numpy as np
import pytest

from ssst_jax.data import mapped


@pytest.mark.parametrize("resident", [0, 1 << 20], ids=["large", "small"])
def test_a_mapped_array_reads_as_its_blocks_joined(monkeypatch, resident):
    monkeypatch.setattr(mapped, "_RESIDENT_BYTES", resident)
    rng = np.random.default_rng(0)
    whole = rng.standard_normal((300, 5, 2), np.float32)
    table = mapped.MappedArray(np.split(whole, [1, 120]))
    indices = rng.integers(300, size=(7, 40))[:, 3:]
    assert (len(table), table.nbytes) == (300, whole.nbytes)
    assert np.array_equal(table[indices], whole[indices])
    assert [len(block) for block in table.blocks] == [1, 119, 180]
    assert np.array_equal(np.concatenate(table.blocks[1:]), whole[1:])
