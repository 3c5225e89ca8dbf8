from itertools import pairwise

import numpy as np
import pytest

from support import CAMERA
from uav_matcher import Frame
from uav_matcher.navigation.flow.links import Keyframe, follow
from uav_matcher.navigation.flow.picture import Picture
from uav_matcher.simulation.landscape import smooth_noise


def link(first, second):
    return follow(Keyframe.of(Picture.of(first)), Picture.of(second), np.eye(3))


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


def test_what_is_fixed_in_the_picture_is_outvoted_and_then_masked(film):
    first, second = (film.frame((east_m, 0, 90)) for east_m in (0, 5))
    second.image[:, :360] = first.image[:, :360]
    found = link(first, second)
    shifts_px = found.xy_px - found.key.corners_px[found.corners]
    assert shifts_px.mean(axis=0) == pytest.approx((-5 / 90 * 285, 0), abs=0.2)
    assert found.as_keyframe().corners_px[:, 0].min() > 260
