from dataclasses import dataclass, replace

import numpy as np
import pytest

from support import ORIGIN
from uav_matcher import Prior
from uav_matcher.config import DescriptorSettings, LocalizeSettings
from uav_matcher.localize.belief import Belief
from uav_matcher.maps.format import Header
from uav_matcher.registration.kernels import linearise, rays_to
from uav_matcher.registration.pose import PARAMETERS, SLOPE, Pose
from uav_matcher.registration.priors import pose_prior
from uav_matcher.registration.solver import Equations, Posterior, fit_pose, measured
from uav_matcher.search.initial_pose import initial_poses

FLAT = Header(ORIGIN, 0.5, (0, 0, 1, 1), 5, False, DescriptorSettings(), ())
UNKNOWN = pose_prior(Prior(), FLAT, LocalizeSettings())


@dataclass
class Gaussian:
    rays: np.ndarray
    points_m: np.ndarray
    sigma_m: float = 1

    def derivatives(self, residuals_m, robust_scale):
        weight, identities = self.sigma_m**-2, np.tile(np.eye(2), (len(residuals_m), 1, 1))
        return Equations(
            weight * np.sum(residuals_m**2) / 2, weight * residuals_m, weight * identities
        )


def scene(rng, tilt_deg=25):
    angles_rad = np.radians(rng.uniform(-1, 1, 3) * (180, tilt_deg, 10))
    pose = Pose(rng.uniform((-900, -900, 60), (900, 900, 200)), angles_rad)
    rays = np.c_[rng.uniform(-0.5, 0.5, (60, 2)), np.ones(60)]
    directions = rays @ pose.map_from_camera.T
    return pose, rays, pose.position_m - directions * pose.position_m[2] / directions[:, 2:]


def solved(start, factor, prior):
    pose = fit_pose(start, [factor], prior, (2, 1, 1))
    return Posterior.of(pose, measured(pose.parameters, [factor], 1), prior)


@pytest.mark.parametrize("seed", range(5))
def test_the_jacobian_equals_finite_differences(seed):
    rng = np.random.default_rng(seed)
    pose, rays, points_m = scene(rng)
    points_m[:, 2] = rng.uniform(-10, 10, 60)
    values = replace(pose, corrections=rng.normal(0, 0.05, len(pose.corrections))).parameters
    residuals_m, jacobian = linearise(values, rays, points_m)
    for index, step in enumerate(1e-6 * np.eye(PARAMETERS, PARAMETERS + 1)):
        moved_m = linearise(values + step, rays, points_m)[0]
        np.testing.assert_allclose((moved_m - residuals_m) / 1e-6, jacobian[..., index], atol=5e-3)


@pytest.mark.parametrize("seed", range(5))
def test_the_ray_to_a_point_hits_it(seed):
    rng = np.random.default_rng(seed)
    pose, rays, points_m = scene(rng)
    np.testing.assert_allclose(pose.residuals_m(rays, points_m), 0, atol=1e-9)
    points_m[:, 2] = rng.uniform(-10, 10, 60)
    pose = replace(pose, corrections=rng.normal(0, 0.05, len(pose.corrections)))
    np.testing.assert_allclose(
        pose.residuals_m(rays_to(pose.parameters, points_m), points_m), 0, atol=1e-3
    )


def test_the_covariance_matches_the_scatter_of_scenes_drawn_from_the_prior():
    rng, squares = np.random.default_rng(0), []
    for _ in range(150):
        truth, _, points_m = scene(rng)
        given = np.degrees(truth.angles_rad[1:]) + rng.normal(0, 2, 2)
        prior = pose_prior(Prior(pitch_deg=given[0], roll_deg=given[1]), FLAT, LocalizeSettings())
        sound = np.exp(prior.log_weights) * ~(prior.faults["attitude"] | prior.faults["lens"])
        drawn = rng.choice(len(sound), p=sound / sound.sum())
        values = rng.normal(
            prior.means(prior.slopes[drawn])[drawn], prior.sigmas[prior.kinds[drawn]]
        )
        truth = replace(truth, corrections=values[SLOPE.start :])
        noisy_m = points_m + rng.normal(0, 0.5, (60, 3)) * (1, 1, 0)
        factor = Gaussian(rays_to(truth.parameters, points_m), noisy_m, 0.5)
        mean, covariance = solved(truth, factor, prior).moments
        error_m = (mean - truth.parameters[:PARAMETERS])[:2]
        squares.append(error_m @ np.linalg.solve(covariance[:2, :2], error_m))
    # Chi-squared with two degrees of freedom has a median of 1.39, and 95 % under 5.99.
    assert 0.9 < np.median(squares) < 1.9
    assert 0.9 <= np.mean(np.less(squares, 5.99)) <= 0.99


def test_a_beliefs_covariance_is_about_the_maps_axes():
    pose, change = scene(np.random.default_rng(0))[0], 1e-4 * np.arange(1, PARAMETERS + 1)
    moved = pose.with_parameters(pose.parameters[:PARAMETERS] + change)
    turn = moved.map_from_camera @ pose.map_from_camera.T
    error = np.r_[change[:3], turn[[2, 0, 1], [1, 2, 0]]]
    covariance = Belief.at(pose, np.outer(change, change)).covariance
    np.testing.assert_allclose(covariance, np.outer(error, error), atol=1e-9)


@pytest.mark.parametrize("factor_of_hessian", [1 / 5, 4])
def test_a_rough_hessian_still_converges(factor_of_hessian):
    class Rough(Gaussian):
        def derivatives(self, residuals_m, robust_scale):
            exact = super().derivatives(residuals_m, robust_scale)
            return exact._replace(hessian=factor_of_hessian * exact.hessian)

    truth, *factor = scene(np.random.default_rng(0))
    pose = fit_pose(truth.moved((3, -2)), [Rough(*factor)], UNKNOWN, (2, 1))
    assert np.abs(pose.residuals_m(*factor)).max() < 1


def test_a_slope_and_its_opposite_both_count():
    # A camera that looks square on at a slope of 20° sees only that the map is foreshortened.
    rise, (x, y) = np.tan(np.radians(20)), np.random.default_rng(0).uniform(-50, 50, (2, 200))
    factor = Gaussian(np.c_[x * np.hypot(1, rise), -y, np.full(200, 100)], np.c_[x, y, 0 * x], 0.2)
    posterior = solved(Pose(np.array([0, 0, 100.0]), np.zeros(3)), factor, UNKNOWN)
    mean, covariance = posterior.moments
    for side in (-1, 1):
        assert abs(mean[0] - side * 100 * np.sin(np.radians(20))) < 2.5 * np.sqrt(covariance[0, 0])
    assert covariance[1, 1] < covariance[0, 0] / 4


@pytest.mark.parametrize("seed", range(10))
def test_an_initial_pose_survives_outliers_and_an_unknown_tilt(seed):
    rng = np.random.default_rng(seed)
    truth, rays, points_m = scene(rng, tilt_deg=45)
    points_m[35:, :2] += rng.uniform(-300, 300, (25, 2))
    core = np.argsort(np.hypot(*rays[:35, :2].T))[:8]
    poses = initial_poses(rays, points_m, core, np.zeros(2), 2.5)
    error_m = min(np.linalg.norm(pose.position_m - truth.position_m) for pose, _ in poses)
    assert error_m < 0.5 * truth.height_m
