import cv2
import numpy as np
import pytest

from support import grey
from uav_matcher.config import DescriptorSettings, RuntimeSettings
from uav_matcher.features import kernels
from uav_matcher.features.detect import detect
from uav_matcher.features.extractor import Extractor
from uav_matcher.features.patches import build_pyramid, cut_patches, patch_axes
from uav_matcher.features.sessions import model_path

MODEL = model_path("").read_bytes()


def test_patches_sample_the_published_positions_at_every_level():
    rng = np.random.default_rng(0)
    xy, side, angle = (
        rng.uniform(400, 600, (30, 2)),
        rng.uniform(10, 300, 30),
        rng.uniform(0, 7, 30),
    )
    u, v = np.meshgrid(np.arange(32) - 15.5, np.arange(32) - 15.5)
    cos, sin = (side / 32 * [np.cos(angle), np.sin(angle)])[..., None, None]
    expected = (cos * u - sin * v, sin * u + cos * v)
    x, y = np.meshgrid(*[np.arange(1000, dtype=np.float32)] * 2)

    def waves(x, y):
        return np.sin(x / 60) + np.cos(y / 45)

    patches = cut_patches(build_pyramid(waves(x, y)), xy, patch_axes(side, angle))
    plain = waves(*(xy.T[..., None, None] + expected))
    plain -= plain.mean(axis=(1, 2), keepdims=True)
    plain /= plain.std(axis=(1, 2), keepdims=True, ddof=1)
    np.testing.assert_allclose(patches, plain, atol=0.02)


def test_large_patches_do_not_alias_and_missing_ground_is_neutral():
    ramp = np.arange(600, dtype=np.float32)[:, None]
    stripes = np.tile(np.float32([0, 255]), (600, 300)) + ramp
    axes = patch_axes(np.array([130.0, 32, 32]), np.zeros(3))
    xy = np.array([[300, 300], [0.5, 300.5], [-99, 0]])
    large, at_edge, outside = cut_patches(build_pyramid(stripes), xy, axes)
    assert large.std(axis=1).max() < 0.03
    assert not at_edge[:, :15].any() and at_edge[:, 15:].all()
    assert (at_edge.mean(), at_edge.std(ddof=1)) == pytest.approx((0, 1), abs=1e-4)
    assert not outside.any()


def test_a_blob_is_found_where_it_is():
    x, y = np.meshgrid(np.arange(100.0), np.arange(100.0))
    blob = np.exp(-((x - 40.3) ** 2 + (y - 55.6) ** 2) / 18) + 0.01 * x
    assert np.hypot(*(detect(blob.astype(np.float32)).xy_px - (40.3, 55.6)).T).min() < 0.15


def test_keypoints_spread_to_faint_ground_and_avoid_holes():
    image = grey(0)
    image[:, 200:] = image.mean() + (image[:, 200:] - image.mean()) / 4
    image[:100] = np.nan
    x, y = detect(image)[:150].xy_px.T
    assert np.mean(x > 200) > 0.35
    assert y.min() > 101
    assert len(detect(np.full((50, 50), np.nan, np.float32))) == 0


@pytest.mark.parametrize(("code", "width"), [("three_quantile", 32), ("median", 16)])
def test_codes_match_across_season_turn_and_scale(code, width):
    extractor = Extractor(MODEL, "shipped", DescriptorSettings(code=code), RuntimeSettings())
    b_from_a = cv2.getRotationMatrix2D((200, 200), 130, 0.7)
    a, b = grey(0), cv2.warpAffine(grey(1), b_from_a, (400, 400), borderValue=np.nan)
    in_a, in_b = detect(a), detect(b)[:500]
    codes = extractor.encode(extractor.describe(b, in_b))
    index, _ = kernels.nearest(codes, extractor.encode(extractor.describe(a, in_a)), 1)
    residual_px = in_a.xy_px[index[:, 0]] @ b_from_a[:, :2].T + b_from_a[:, 2] - in_b.xy_px
    assert codes.shape == (500, width)
    assert np.sum(np.hypot(*residual_px.T) < 4) > 80
