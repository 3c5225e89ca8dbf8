import cv2
import numpy as np
import onnxruntime
import pytest

from support import grey
from uav_matcher import InputError
from uav_matcher.config import SHIPPED_MODELS, DescriptorSettings, RuntimeSettings, Settings
from uav_matcher.features import kernels
from uav_matcher.features.detect import detect
from uav_matcher.features.extractor import Extractor
from uav_matcher.features.hardnet import HardNet, model_path
from uav_matcher.features.patches import build_pyramid, cut_patches, fill_holes, patch_axes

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
    for axis, ramp in enumerate(np.meshgrid(*[np.arange(1000, dtype=np.float32)] * 2)):
        patches = cut_patches(build_pyramid(ramp), xy, patch_axes(side, angle))
        np.testing.assert_allclose(patches - xy[:, axis, None, None], expected[axis], atol=0.2)


def test_large_patches_do_not_alias_and_missing_ground_is_neutral():
    stripes = np.tile(np.float32([0, 255]), (600, 300))
    axes = patch_axes(np.array([130.0, 32.0]), np.zeros(2))
    large, at_edge = cut_patches(build_pyramid(stripes), np.array([[300, 300], [0.5, 300.5]]), axes)
    assert large.std() < 1
    assert np.isnan(at_edge[:, :15]).all()
    assert not fill_holes(at_edge[None])[0, :, :15].any()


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
    miss_px = in_a.xy_px[index[:, 0]] @ b_from_a[:, :2].T + b_from_a[:, 2] - in_b.xy_px
    assert codes.shape == (500, width)
    assert np.sum(np.hypot(*miss_px.T) < 4) > 80


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_descriptors_ignore_brightness_and_batch_size(name):
    network = Extractor.load(Settings(DescriptorSettings(name))).network
    patches = np.random.default_rng(0).random((70, 32, 32), np.float32)
    descriptors = network(patches)
    np.testing.assert_allclose(np.linalg.norm(descriptors, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(network(100 * patches[65:] + 20), descriptors[65:], atol=1e-4)


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_a_named_provider_never_falls_back(provider):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("needs a CPU-only ONNX Runtime")
    assert HardNet(MODEL, "shipped", RuntimeSettings()).provider == "cpu"
    with pytest.raises(InputError, match=provider):
        HardNet(MODEL, "shipped", RuntimeSettings(provider=provider))


def test_a_damaged_model_is_named():
    with pytest.raises(InputError, match=r"mine\.onnx: the model does not run"):
        HardNet(MODEL[:1000], "mine.onnx", RuntimeSettings())
