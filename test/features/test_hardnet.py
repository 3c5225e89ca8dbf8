from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from support import grey
from uav_matcher import InputError
from uav_matcher.config import SHIPPED_MODELS, RuntimeSettings
from uav_matcher.features import kernels
from uav_matcher.features.hardnet import HardNet
from uav_matcher.features.patches import build_pyramid, keypoint_patches, squares
from uav_matcher.features.sessions import lower_precisions, model_path

MODEL = model_path("").read_bytes()
EXACT = RuntimeSettings("cpu", int8=False)


def ground_patches(count):
    rng = np.random.default_rng(0)
    places = squares(rng.uniform(0, 400, (count, 2)), rng.uniform(28, 96, count), 0)
    return keypoint_patches(build_pyramid(grey(0)), places, 1)


def changed_bits(first, second):
    codes = map(kernels.quantise_three_quantile, (first, second))
    return np.unpackbits(np.bitwise_xor(*codes)).mean()


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_descriptors_ignore_brightness_and_batch_size(name):
    network = HardNet(model_path(name).read_bytes(), name, EXACT)
    patches = np.random.default_rng(0).random((70, 32, 32), np.float32)
    descriptors = network(patches)
    np.testing.assert_allclose(np.linalg.norm(descriptors, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(network(100 * patches[65:] + 20), descriptors[65:], atol=1e-4)


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_the_twins_give_nearly_the_same_codes(name):
    model, patches = model_path(name).read_bytes(), ground_patches(200)
    exact = HardNet(model, name, EXACT)(patches)
    assert 0 < changed_bits(HardNet(model, name, RuntimeSettings("cpu"))(patches), exact) < 0.025
    assert (
        0
        < changed_bits(HardNet(lower_precisions(model)["fp16"], name, EXACT)(patches), exact)
        < 0.01
    )


def test_a_model_with_no_twins_runs_as_it_is():
    plain, patches = lower_precisions(MODEL)["fp16"], ground_patches(20)
    assert not lower_precisions(plain)
    by_default, exact = (HardNet(plain, "", runtime) for runtime in (RuntimeSettings(), EXACT))
    np.testing.assert_array_equal(by_default(patches), exact(patches))


def test_threads_change_no_descriptor():
    patches = ground_patches(300)
    expected = HardNet(MODEL, "", RuntimeSettings(threads=1))(patches)
    shared = HardNet(MODEL, "", RuntimeSettings(threads=3))
    with ThreadPoolExecutor(4) as pool:
        for start, found in enumerate(pool.map(shared, [patches[n:] for n in range(8)])):
            np.testing.assert_array_equal(found, expected[start:])
    assert shared(patches[:0]).shape == (0, 128)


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
