"""The compiled loops against plain NumPy and OpenCV."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from support import ROOT, grey
from uav_matcher import Camera, Frame
from uav_matcher.maps.grid import Window
from uav_matcher.registration import kernels
from uav_matcher.registration.pose import Pose
from uav_matcher.registration.pyramid import FramePyramid
from uav_matcher.registration.rectify import rectify
from uav_matcher.search.voting import agreeing_groups

LENSES = [
    ("plumb_bob", ()),
    ("plumb_bob", (-0.3, 0.02, 0.004, -0.003, -0.01)),
    ("rational_polynomial", (0.5, -0.1, 0.002, 0.001, 0.01, 0.8, -0.05, 0.02)),
    ("equidistant", (0.03, -0.01, 0.004, -0.001)),
]


@pytest.mark.parametrize("lens", LENSES)
@pytest.mark.parametrize("seed", range(3))
def test_a_view_shows_the_pixel_that_the_lens_model_names(lens, seed):
    rng = np.random.default_rng(seed)
    camera = Camera(160, 120, 100, 104, 82, 57, *lens)
    corrections = rng.normal(0, 0.03, 14) * (seed > 0)
    pose = Pose(
        np.array([4000.0, -3000, 100]), rng.uniform(-1, 1, 3) * (3, 0.6, 0.3), 0, corrections
    )
    window = Window.covering((3850, -3150, 4150, -2850), 1)
    heights_m = rng.uniform(-5, 5, (window.height, window.width)).astype(np.float32)
    heights_m[140:145] = np.nan

    points_m = np.dstack([*np.meshgrid(*window.axes_m()), heights_m]).reshape(-1, 3)
    x, y = camera.project(kernels.rays_to(pose.parameters, points_m))
    level = replace(
        pose, angles_rad=np.zeros(3), corrections=corrections * ~np.isin(range(14), (11, 12))
    )
    steep = kernels.rays_to(level.parameters, points_m)[:, 2] > np.cos(np.radians(65))
    seen = steep & (x >= 0) & (x <= 159) & (y >= 0) & (y <= 119)
    assert 0.05 < seen.mean() < 0.95
    for ramp, expected in zip(np.meshgrid(np.arange(160.0), np.arange(120.0)), (x, y), strict=True):
        image = rectify(FramePyramid(Frame(ramp, camera)), pose, window, heights_m).image.ravel()
        assert np.sum(np.isfinite(image) != seen) <= 2
        assert np.nanmax(np.abs(image - expected)) < 2e-3


def plain_channels(image):
    def blurred(values, taps):
        return cv2.sepFilter2D(values, -1, taps, taps, borderType=cv2.BORDER_CONSTANT)

    def softened(contrast):
        return contrast + 0.5 * contrast[known].mean() + 1e-9

    image = np.pad(image.astype(float), 8, constant_values=np.nan)
    known, filled = np.isfinite(image), np.nan_to_num(image)
    inner, core = (cv2.erode(known.astype(np.uint8), np.ones((n, n))) > 0 for n in (3, 17))
    inner[:8], inner[-8:], core[:8], core[-8:] = [False] * 4
    across, down = (cv2.Sobel(filled, -1, *axis) * inner for axis in ((1, 0), (0, 1)))
    along = [np.abs(across * np.cos(a) + down * np.sin(a)) for a in np.radians([0, 60, 120])]
    edges = np.array([blurred(e, cv2.getGaussianKernel(5, 0.8)) for e in along]) * known
    fine, coarse = (blurred(filled, cv2.getGaussianKernel(*way)) for way in ((5, 0.7), (17, 3)))
    detail = (fine - coarse) * core
    contrast = np.sqrt(blurred(detail**2, np.full(17, 1 / 17)).clip(0))
    layers = [*edges / softened(np.linalg.norm(edges, axis=0)), 0.2 * detail / softened(contrast)]
    return np.array(layers)[:, 8:-8, 8:-8]


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (40, 3), (50, 47), (33, 48), (90, 129)])
@pytest.mark.parametrize("masked", [False, True])
def test_channels_equal_plain_filters(shape, masked):
    image = grey(0)[: shape[0], : shape[1]].copy()
    if masked and min(shape) > 20:
        y, x = np.indices(shape)
        image[(x + 2 * y < 45) | (x - y > 70) | (np.hypot(x - 40, y - 60) < 4) | (y == 28)] = np.nan
    np.testing.assert_allclose(kernels.channels(image), plain_channels(image), atol=1e-3)


def test_no_data_and_no_texture_give_no_channels():
    for value in (np.nan, 0):
        assert not kernels.channels(np.full((30, 30), value, np.float32)).any()


def two_dates():
    return [kernels.channels(grey(date)[:70, :90].copy()) for date in (0, 1)]


def test_correlation_equals_opencv_on_every_path():
    seen, mapped = two_dates()
    corners = np.array([(0, 0), (74, 54), (3, 50), (31, 22)])
    padded = np.pad(mapped, [(0,), (10,), (10,)])
    scores = kernels.correlate(seen, mapped, corners)
    for (x, y), found in zip(corners, scores, strict=True):
        block = seen[:, y : y + 16, x : x + 16]
        pairs = zip(padded[:, y : y + 36, x : x + 36], block, strict=True)
        expected = sum(cv2.matchTemplate(*pair, cv2.TM_CCOEFF) for pair in pairs)[::-1].T
        expected -= expected.mean()
        np.testing.assert_allclose(found[:, :21], expected, atol=0.2 * expected.std())
    for path in kernels.correlation_paths():
        np.testing.assert_array_equal(kernels.correlate(seen, mapped, corners, path), scores)


def test_the_arm_paths_give_the_same_scores(tmp_path):
    if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
        pytest.skip("needs gcc-aarch64-linux-gnu and qemu-user")
    folders = [ROOT / "uav_matcher" / name / "native" for name in ("features", "registration")]
    sources = [Path(__file__).with_name("blocks_driver.c"), *ROOT.glob("uav_matcher/*/native/*.c")]
    flags = ["-O3", "-fopenmp-simd", "-Wall", "-Werror", "-static", *(f"-I{f}" for f in folders)]
    program = tmp_path / "driver"
    subprocess.run(["aarch64-linux-gnu-gcc", *flags, *sources, "-lm", "-o", program], check=True)
    for cpu, paths in (("cortex-a76", ["dotprod", "portable"]), ("cortex-a57", ["portable"])):
        driver = ["qemu-aarch64", "-cpu", cpu, program]
        assert subprocess.check_output(driver, text=True).split() == paths
        images = np.array(two_dates())
        command = [*driver, "0", "90", "70", "5", "50"]
        output = subprocess.check_output(command, input=images.tobytes())
        expected = kernels.correlate(*images, np.array([(5, 50)])).ravel()
        np.testing.assert_allclose(np.frombuffer(output, np.float32), expected, atol=0.03)


@pytest.mark.parametrize("robust_scale", [1, 3])
def test_a_blocks_pull_is_the_slope_and_convex_bend_of_its_log_odds(robust_scale):
    rng = np.random.default_rng(robust_scale)
    odds = np.pad(rng.normal(size=(40, 21, 21)).astype(np.float32), [(0, 0), (0, 0), (0, 3)])
    gains, slack_px = rng.uniform(1, 3, 40).astype(np.float32), rng.uniform(1, 2, 40)
    plain = np.exp(gains[:, None, None] * odds[..., :21].astype(float))
    plain = 0.3 * (plain / plain.mean(axis=(1, 2), keepdims=True) - 1)
    kernels.scores_to_odds(odds, gains, 0.3)
    np.testing.assert_allclose(odds[..., :21], plain, rtol=1e-4, atol=1e-5)

    def cost(residuals_m):
        sigma = (robust_scale * slack_px)[:, None, None]
        away = (np.arange(-10, 11) - residuals_m[:, :, None] / 0.5) / sigma
        east, north = (np.exp(-0.5 * away**2) / sigma / np.sqrt(2 * np.pi)).swapaxes(0, 1)
        return -0.4 * np.log1p(np.einsum("be,ben,bn->b", east, plain, north))

    def slope(function, at):
        steps = 1e-3 * np.eye(2)
        return np.stack([(function(at + h) - function(at - h)) / 2e-3 for h in steps], axis=-1)

    residuals_m = rng.uniform(-7, 7, (40, 2))
    gradients, hessians, excesses = kernels.block_derivatives(
        odds, residuals_m, slack_px, robust_scale, 0.5, 0.4
    )
    values, vectors = np.linalg.eigh(slope(lambda at: slope(cost, at), residuals_m))
    convex = vectors * values.clip(0)[:, None] @ vectors.swapaxes(1, 2)
    np.testing.assert_allclose(-0.4 * np.log1p(excesses), cost(residuals_m), atol=1e-5)
    np.testing.assert_allclose(gradients, slope(cost, residuals_m), atol=1e-4)
    np.testing.assert_allclose(hessians, convex, atol=1e-4)


def test_local_scores_are_z_scores_with_north_up():
    rng = np.random.default_rng(0)
    volume, valid = rng.integers(40, 200, (3, 30, 26), np.uint8), rng.random((30, 26)) < 0.8
    corners = np.array([(0, 0), (5, 9), (2, 3)])
    for cell, (x, y), found in zip(
        volume, corners, kernels.local_scores(volume, valid, corners), strict=True
    ):
        part, known = (values[y : y + 21, x : x + 21] for values in (cell, valid))
        expected = known * (part[known].mean() - part) / np.sqrt(part[known].var() + 1)
        np.testing.assert_allclose(found[:, :21], expected[::-1].T, atol=1e-3)


def test_the_shifted_sum_equals_numpy():
    rng = np.random.default_rng(0)
    surfaces, steps = rng.random((40, 21, 24), np.float32), rng.integers(-25, 26, (40, 2), np.intc)
    padded = np.pad(surfaces[..., :21], [(0,), (25,), (25,)])
    expected = sum(part[x:, y:][:21, :21] for part, (x, y) in zip(padded, steps + 25, strict=True))
    np.testing.assert_allclose(kernels.shifted_sum(surfaces, steps), expected, rtol=1e-5)


@pytest.mark.parametrize("free", [10, 20])
def test_a_step_solves_its_equations_and_leaves_the_unconstrained_alone(free):
    rng = np.random.default_rng(free)
    rows = rng.normal(size=(40, free)) * 10 ** rng.uniform(-1, 2, free) * (np.arange(free) != 3)
    gradient, hessian = rows.T @ rng.normal(size=40), rows.T @ rows
    expected = -np.linalg.pinv(hessian) @ gradient
    np.testing.assert_allclose(kernels.newton_step(gradient, hessian), expected, atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_two_places_are_found_among_wrong_matches(seed):
    rng = np.random.default_rng(seed)
    seen, mapped, noise = rng.uniform(-1, 1, (3, 300, 2)) @ (1, 1j) * [[60], [900], [1]]
    proposals = np.exp(2j * np.pi * rng.random(300))
    first, second, _ = np.split(rng.permutation(300), [40, 60])
    for members, similarity, shift in ((first, 1.2j, 300), (second, -0.8, -200j)):
        mapped[members] = similarity * seen[members] + shift + noise[members]
        proposals[members] = similarity * (1 + 0.1 * noise[members])
    found = [sorted(core) for _, core in agreeing_groups(seen, mapped, proposals, 4)]
    assert found == [sorted(first), sorted(second)]
    assert len(list(agreeing_groups(seen, mapped, proposals, 4, share=0.7))) == 1
    assert not list(agreeing_groups(seen[:0], mapped[:0], proposals[:0], 4))


def test_shapes_that_would_read_out_of_bounds_are_refused():
    seen, mapped = two_dates()
    for kernel, *arguments in (
        (kernels.correlate, seen, mapped, np.array([(75, 0)])),
        (kernels.correlate, seen, mapped[:, :50].copy(), np.array([(0, 0)])),
        (
            kernels.local_scores,
            np.zeros((1, 25, 25), np.uint8),
            np.ones((25, 25), bool),
            np.array([(5, 0)]),
        ),
        (kernels.shifted_sum, np.zeros((2, 21, 24), np.float32), np.zeros((1, 2), np.intc)),
        (kernels.linearise, np.zeros(21), np.ones((5, 3)), np.ones((4, 3))),
        (kernels.linearise, np.zeros(10), np.ones((5, 3)), np.ones((5, 3))),
        (kernels.newton_step, np.ones(21), np.eye(21)),
    ):
        with pytest.raises(ValueError, match="needs"):
            kernel(*arguments)
