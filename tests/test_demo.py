import json

import numpy as np

from ssst_jax.data.synthetic import scene, script


def test_operations_follow_m2cai16s_order_and_proportions():
    rng = np.random.default_rng(0)
    operations = [script.phase_per_frame(rng, 2500) for _ in range(300)]
    shares = np.bincount(np.concatenate(operations)) / sum(map(len, operations))
    np.testing.assert_allclose(shares, script.MEAN_SECONDS / script.MEAN_SECONDS.sum(), atol=0.02)
    orders = {tuple(ids[np.append(True, np.diff(ids) != 0)].tolist()) for ids in operations}
    assert {order[:5] for order in orders} == {(0, 1, 2, 3, 4)}
    assert {(5, 6, 7), (5, 7), (5, 7, 6), (6, 5, 7, 6)} <= {order[5:] for order in orders}


def test_the_two_dissections_look_alike_but_move_and_differ_between_operations():
    def frames(seed, phase):
        return np.stack([*scene.Scene(np.random.default_rng(seed)).frames(np.full(3, phase), 1)])

    assert np.array_equal(frames(0, 2), frames(0, 4))
    for other in (frames(0, 3)[0], frames(1, 2)[0], frames(0, 2)[1]):
        assert not np.array_equal(frames(0, 2)[0], other)


def test_the_demo_learns_what_no_single_frame_shows(ssst, tmp_path):
    assert "This data is synthetic" in ssst("demo", "--workdir", tmp_path)
    strict = json.loads((tmp_path / "metrics.json").read_text())["strict"]
    assert strict["accuracy"]["mean"] >= 80
    recall = strict["recall"]["per_phase"]
    assert min(recall["CalotTriangleDissection"], recall["GallbladderDissection"]) > 70
    assert "This data is synthetic" in (tmp_path / "report.html").read_text()
