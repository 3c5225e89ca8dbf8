import numpy as np
import pytest

from support import grey
from uav_matcher import InputError
from uav_matcher.config import RuntimeSettings
from uav_matcher.features import kernels
from uav_matcher.features.cells import has_data, spread_cells
from uav_matcher.features.contrast import normalise_contrast
from uav_matcher.features.dense import DenseHardNet
from uav_matcher.features.sessions import model_path


def load(model="dense", **runtime):
    return DenseHardNet(model_path(model).read_bytes(), model, RuntimeSettings("cpu", **runtime))


@pytest.fixture(scope="module")
def network():
    return load()


def share_found(codes, others):
    """Of the inner cells: how many have their own place as the nearest of all the others."""
    x, y = spread_cells(np.pad(np.ones((40, 40), bool), 5), 200).T
    nearest = kernels.cost_volume(codes[y, x], others).reshape(len(x), -1).argmin(axis=1)
    return np.mean(nearest == y * others.shape[1] + x)


def test_cells_find_their_place_on_another_date_and_in_inverted_tones(network):
    mapped = network(grey(0))
    assert share_found(network(grey(1)), mapped) > 0.6
    assert share_found(network(255 - grey(1)), mapped) > 0.4
    assert share_found(network(grey(1, seed=2)), mapped) < 0.02


def test_brightness_and_contrast_do_not_matter():
    np.testing.assert_allclose(
        normalise_contrast(30 * grey() + 500), normalise_contrast(grey()), atol=0.03
    )


def test_no_data_gives_no_code(network):
    image = grey()[:100, :77].copy()
    image[:, 40:] = np.nan
    expected = np.broadcast_to(np.arange(10) < 5, (13, 10))
    np.testing.assert_array_equal(has_data(network(image)), expected)
    assert not network(np.full((9, 9), np.nan, np.float32)).any()


def test_squares_of_one_shape_as_on_a_gpu_give_the_same_descriptors():
    network, image = load(int8=False), normalise_contrast(grey()[:300])
    inner = np.s_[5:-5, 5:-5]
    np.testing.assert_allclose(
        network.descriptors(image, 32)[inner], network.descriptors(image)[inner], atol=1e-4
    )


def test_int8_changes_few_bits(network):
    assert 0 < np.unpackbits(network(grey()) ^ load(int8=False)(grey())).mean() < 0.05


def test_a_model_for_patches_is_refused():
    with pytest.raises(InputError, match="slim"):
        load("slim")
