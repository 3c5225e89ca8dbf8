from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from support import CAMERA, shoot
from uav_matcher import Frame
from uav_matcher.geometry.rotations import map_from_camera
from uav_matcher.localize.belief import Belief
from uav_matcher.navigation.flow.links import Correspondences, Picture, follow
from uav_matcher.navigation.motion import Motion
from uav_matcher.navigation.propagate import propagate
from uav_matcher.simulation.landscape import smooth_noise

COVARIANCE = np.diag([4.0, 4, 1, 1e-3, 1e-3, 1e-4])


def belief(position_m, angles_deg=(0, 0, 0), covariance=COVARIANCE):
    return Belief(
        np.array(position_m, float), map_from_camera(*np.radians(angles_deg)), covariance, 0
    )


def link(first, second):
    return follow(Picture.of(first), Picture.of(second), np.eye(3))


@pytest.mark.parametrize("seed", range(8))
def test_exact_flow_carries_any_pose_exactly_and_less_surely(localizer, seed):
    rng = np.random.default_rng(seed)
    key = belief(rng.uniform((-99, -99, 60), (99, 99, 200)), rng.uniform(-1, 1, 3) * (180, 25, 25))
    new = replace(
        belief(key.position_m + rng.normal(0, 12, 3)),
        map_from_camera=key.map_from_camera @ map_from_camera(*rng.normal(0, 0.1, 3)) * (1, -1, -1),
    )
    key_rays = np.c_[rng.uniform(-0.5, 0.5, (60, 2)), np.ones(60)]
    pointing = key_rays @ key.map_from_camera.T
    points_m = key.position_m - pointing * key.position_m[2] / pointing[:, 2:]
    rays = (points_m - new.position_m) @ new.map_from_camera
    exact = Correspondences(key_rays, rays / rays[:, 2:], np.eye(3), 1 / 300)
    propagated = propagate(key, exact, 0, localizer.map, 0.03)
    np.testing.assert_allclose(propagated.belief.position_m, new.position_m, atol=1e-3)
    np.testing.assert_allclose(propagated.belief.map_from_camera, new.map_from_camera, atol=1e-5)
    assert propagated.belief.sigma_m > key.sigma_m


@pytest.mark.parametrize(
    "lens",
    [
        {},
        {"distortion": (-0.25, 0.06, 0.001, 0, 0)},
        {"distortion_model": "equidistant", "distortion": (0.02, 0, 0, 0)},
    ],
)
def test_a_long_turning_step_is_measured_through_any_lens(localizer, flown, lens):
    camera = replace(CAMERA, **lens)
    poses = ((0, 0, 90), (10, 3, 0)), ((25, 12, 94), (50, -2, 4))
    found = link(*(shoot(flown, *pose, camera) for pose in poses))
    propagated = propagate(belief(*poses[0]), found, 0, localizer.map, 0.03)
    assert propagated.belief.position_m == pytest.approx(poses[1][0], abs=1)


def test_bit_depth_and_exposure_do_not_matter(film):
    first, second = film.frame((0, 0, 90)), film.frame((6, 0, 90))
    dim = Frame(second.image.astype(np.uint16) * 3 + 200, CAMERA)
    assert link(first, dim).homography == pytest.approx(link(first, second).homography, abs=0.3)


def test_other_ground_blank_ground_and_landing_gear_are_not_followed(film):
    here = film.frame((-100, 0, 90))
    assert not link(here, film.frame((100, 50, 90)))
    water = np.random.default_rng(0).normal(80, 2, (2, 360, 640)).astype(np.uint8)
    assert not link(here, Frame(water[0], CAMERA))
    water[:, 240:, :200] = here.image[240:, :200]
    assert not link(*(Frame(image, CAMERA) for image in water))


@pytest.mark.parametrize("grain_px", [1, 6, 20])
def test_noise_and_cloud_are_never_followed(film, grain_px):
    rng = np.random.default_rng(0)
    clouds = [Frame(smooth_noise((360, 640), grain_px, rng), CAMERA) for _ in range(13)]
    for cloud, other in pairwise(clouds):
        assert not link(film.frame((-100, 0, 90)), cloud)
        assert not link(cloud, other)


def test_the_same_fix_again_and_again_adds_no_certainty():
    fused = fix = belief((0, 0, 90))
    for _ in range(50):
        fused = fused.fused_with(fix)
    np.testing.assert_allclose(fused.covariance, fix.covariance)


def test_the_surer_pose_weighs_more():
    vague, sure = belief((0, 0, 90), covariance=25 * COVARIANCE), belief((10, 0, 90))
    assert vague.fused_with(sure).position_m[0] > 9
    assert sure.fused_with(vague).position_m[0] > 9


def test_velocity_does_not_lag_a_steady_acceleration():
    motion, times_s, here = Motion.starting(100.0), np.arange(1, 60) / 30, belief((0, 0, 90))
    for time_s, step_m in zip(times_s, np.diff(np.r_[0, 1.5 * times_s**2]), strict=True):
        motion = motion.extended(100 + time_s, np.array([step_m, 0, 0]), here)
    assert motion.velocity(here, 50).m_s == pytest.approx([3 * times_s[-1], 0, 0])
    assert Motion.starting(None).extended(None, np.ones(3), here).velocity(here, 50) is None
