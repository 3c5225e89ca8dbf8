"""The search's compiled loops against plain NumPy, and its plan."""

import numpy as np
import pytest

from support import CAMERA, shoot
from uav_matcher import Prior
from uav_matcher.registration.pyramid import FramePyramid
from uav_matcher.search import kernels
from uav_matcher.search.dense import search_dense
from uav_matcher.search.plan import Area, plan


@pytest.mark.parametrize("shape", [(1, 3), (30, 41), (150, 130)])
def test_votes_are_a_hinge_on_each_cells_z_score(shape):
    rng = np.random.default_rng(shape)
    volume = rng.normal([[[90]], [[130]]], [[[12]], [[20]]], (2, *shape)).round().astype(np.uint8)
    valid = rng.random(shape) < 0.8
    known = volume[:, valid].astype(float)
    z = (known.mean(axis=1) - volume.T).T / np.sqrt(known.var(axis=1) + 1)[:, None, None]
    kernels.to_votes(volume, valid, 0.5, 4)
    np.testing.assert_allclose(volume, (4 * (z - 0.5)).clip(0, 15) * valid, atol=1)


@pytest.mark.parametrize(("cells", "width"), [(1, 1), (17, 64), (18, 65), (300, 9)])
def test_the_best_warp_equals_numpy(cells, width):
    rng = np.random.default_rng(cells)
    votes = rng.choice([0, 3, 15], (cells, 30, width + 8)).astype(np.uint8)
    shifts = rng.integers(0, 9, (5, cells, 2))
    sums = np.array(
        [
            sum(
                cell[y : y + 7, x : x + width].astype(int)
                for cell, (x, y) in zip(votes, warp, strict=True)
            )
            for warp in shifts
        ]
    )
    best, warps = kernels.best_warps(votes, shifts, 7, width)
    np.testing.assert_array_equal([best, warps], [sums.max(axis=0), sums.argmax(axis=0)])


@pytest.mark.parametrize("shift", [(-1, 0), (9, 0), (0, 21)])
def test_shifts_that_would_read_out_of_bounds_are_refused(shift):
    with pytest.raises(ValueError, match="needs"):
        kernels.best_warps(np.zeros((1, 30, 18), np.uint8), np.array([[shift]]), 7, 10)


@pytest.mark.parametrize("seed", range(4))
def test_the_best_position_is_right_whatever_the_chunks(localizer, flown, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    position_m, yaw_deg = (
        np.r_[rng.uniform(-150, 150, 2), rng.uniform(60, 200)],
        rng.uniform(0, 360),
    )
    frame = FramePyramid(shoot(flown, position_m, (yaw_deg, 0, 0)))
    prior = Prior(
        agl_m=position_m[2] * rng.uniform(0.8, 1.25), yaw_deg=yaw_deg + rng.uniform(-12, 12)
    )
    (view,), area = (
        plan(CAMERA, prior, localizer.map.header, True)[0],
        Area.of(prior, localizer.map.header),
    )
    for side in (256, 25):
        monkeypatch.setattr("uav_matcher.search.dense._CHUNK_CELLS", side)
        found = search_dense(frame, view, area, localizer.map, localizer.network)
        best = max(found, key=lambda hypothesis: hypothesis.score)
        assert best.pose.position_m == pytest.approx(position_m, abs=0.1 * position_m[2])
