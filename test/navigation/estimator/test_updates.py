"""The filter's steps, on exact measurements of known poses."""

from dataclasses import replace

import numpy as np
import pytest

from support import CAMERA, shoot
from uav_matcher.config import AircraftSettings
from uav_matcher.geometry.rotations import map_from_camera
from uav_matcher.navigation.estimator import fixes, odometry
from uav_matcher.navigation.estimator.points import Points
from uav_matcher.navigation.estimator.sensors import unlocated
from uav_matcher.navigation.estimator.state import (
    FITTED,
    KEY_POSE,
    LENS,
    POSE,
    POSITION,
    SIZE,
    SLOPE,
    Estimate,
)
from uav_matcher.navigation.flow.links import Keyframe, Link, follow
from uav_matcher.navigation.flow.picture import Picture
from uav_matcher.navigation.matching import Sighting

VARIANCES = np.array([4.0, 4, 1, 1e-4, 1e-3, 1e-3])


def at(position_m, angles_deg=(0, 0, 0)):
    estimate = unlocated(AircraftSettings(), 5).restarted(SLOPE, 0, 1e-3).restarted(LENS, 0, 1e-4)
    pose = np.r_[position_m, np.radians(angles_deg)]
    return estimate.restarted(POSE, pose, VARIANCES).cloned(KEY_POSE)


def followed(estimate, link, reference):
    points = Points.of(estimate, link.picture.rays(link.key.corners_px), reference)
    return odometry.followed(estimate, link, points)


@pytest.mark.parametrize("seed", range(8))
def test_an_update_is_the_kalman_filters(seed):
    rng = np.random.default_rng(seed)
    root, rows, target = rng.normal(size=(SIZE, SIZE)), rng.normal(size=(3, 6)), rng.normal(size=3)
    before = Estimate(rng.normal(size=SIZE), root @ root.T)
    after = before.updated(lambda states: states[:, POSE] @ rows.T - target, POSE)
    rows = np.pad(rows, ((0, 0), (0, SIZE - 6)))
    gain = before.covariance @ rows.T @ np.linalg.inv(rows @ before.covariance @ rows.T + np.eye(3))
    expected = before.covariance - gain @ rows @ before.covariance
    assert after.mean == pytest.approx(before.mean + gain @ (target - rows @ before.mean), abs=1e-5)
    assert after.covariance == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_exact_flow_carries_any_pose_exactly_and_no_more_surely(localizer, seed):
    rng = np.random.default_rng(seed)
    key_m, key_deg = (
        rng.uniform((-99, -99, 60), (99, 99, 200)),
        rng.uniform(-1, 1, 3) * (180, 25, 25),
    )
    new_m, new_deg = key_m + rng.normal(0, 12, 3), key_deg + rng.normal(0, (60, 5, 5))
    picture = Picture(np.zeros((360, 640), np.uint8), CAMERA, 0)
    key = replace(Keyframe.of(picture), corners_px=rng.uniform((100, 50), (540, 310), (60, 2)))
    pointing = picture.rays(key.corners_px) @ map_from_camera(*np.radians(key_deg)).T
    points_m = key_m - pointing * key_m[2] / pointing[:, 2:]
    xy_px = np.column_stack(
        CAMERA.project((points_m - new_m) @ map_from_camera(*np.radians(new_deg)))
    )
    link = Link(key, picture, np.arange(60), xy_px, np.eye(3), 1)
    vars(link)["scatter_rad"] = 0
    after = followed(at(key_m, key_deg), link, localizer.map)
    assert after.mean[POSITION] == pytest.approx(new_m, abs=0.01)
    assert after.pose.map_from_camera == pytest.approx(
        map_from_camera(*np.radians(new_deg)), abs=1e-4
    )
    assert after.sigma_m >= 2


@pytest.mark.parametrize(
    "lens",
    [
        {},
        {"distortion": (-0.25, 0.06, 0.001, 0, 0)},
        {"distortion_model": "equidistant", "distortion": (0.02, 0, 0, 0)},
    ],
)
def test_a_long_turning_step_is_measured_through_any_lens(localizer, flown, lens):
    poses = ((0, 0, 90), (10, 3, 0)), ((25, 12, 94), (50, -2, 4))
    first, second = (Picture.of(shoot(flown, *pose, replace(CAMERA, **lens))) for pose in poses)
    after = followed(at(*poses[0]), follow(Keyframe.of(first), second, np.eye(3)), localizer.map)
    assert after.mean[POSITION] == pytest.approx(poses[1][0], abs=1)


def sighting(east_m, scale=1):
    """Unsure of the slope, and so of the tilt and the position together."""
    mean, covariance = np.zeros(len(FITTED)), np.diag(np.r_[VARIANCES / 100, [1e-5] * 5])
    mean[:3] = east_m, 0, 90
    leaning = np.zeros((len(FITTED), 2))
    leaning[[0, 5, 6], 0] = leaning[[1, 4, 7], 1] = -90, 1, 1
    return Sighting(None, mean, scale * (covariance + 1e-3 * leaning @ leaning.T), 0, 15, 0, 15)


@pytest.mark.parametrize("fresh", [0, 1])
def test_fixes_again_and_again_cannot_tell_a_slope_from_a_tilt(fresh):
    estimate = first = fixes.relocated(at((0, 0, 90)), sighting(0), False)
    for _ in range(50):
        estimate = fixes.fused(estimate, sighting(0), fresh)
    assert estimate.sigma_m == pytest.approx(first.sigma_m, rel=0.02)
    heading_share = estimate.sigmas(POSE)[3] / first.sigmas(POSE)[3]
    assert heading_share == pytest.approx(1 / np.sqrt(1 + 50 * fresh), rel=0.05)


def test_the_surer_pose_weighs_more():
    vague, sure = sighting(0, 25), sighting(10)
    for first, second in ((vague, sure), (sure, vague)):
        start = fixes.relocated(at((0, 0, 90)), first, False)
        assert fixes.fused(start, second, 1).mean[0] > 8.5
