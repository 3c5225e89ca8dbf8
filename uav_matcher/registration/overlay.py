"""A frame and a pose, to the rectified image on the grid of the map level that suits the height."""

import math

import numpy as np

from uav_matcher.features.cells import CELL_PX
from uav_matcher.maps.format import CODE_LAYERS
from uav_matcher.maps.grid import Window, coarsening
from uav_matcher.maps.reader import MapLayers
from uav_matcher.registration.pose import Pose
from uav_matcher.registration.pyramid import FramePyramid
from uav_matcher.registration.rectify import Footprint, RectifiedImage, looks_down, rectify

# The most pixels that a frame covers before the next level, with a quarter as many, takes over.
LARGEST_VIEW_PX = 80_000


def level_for(area_m2: float, pixel_m: float) -> int:
    return coarsening(math.sqrt(area_m2 / pixel_m**2 / LARGEST_VIEW_PX)).bit_length() - 1


def overlay(frame: FramePyramid, layers: MapLayers, pose: Pose) -> RectifiedImage | None:
    """On the map's terrain. None unless the pose looks down on it from a height that it serves."""
    if not (np.isfinite(pose.parameters).all() and pose.height_m > 0 and looks_down(pose)):
        return None
    footprint, pixel_m = Footprint.of(frame.camera, pose), layers.header.pixel_m
    if not footprint.area_m2 > 0:
        return None
    if (level := level_for(footprint.area_m2, pixel_m)) >= len(CODE_LAYERS):
        return None
    window = Window.covering(footprint.bounds_m, pixel_m * 2**level * CELL_PX).split(CELL_PX)
    return rectify(frame, pose, window, layers.terrain_m(window))
