"""DOG+Rot+SIFT-HardNet: a frame's keypoints, matched to the map's and voted into hypotheses.

Each keypoint brings its own scale and angle, so this search needs neither height nor heading.
"""

import numpy as np

from uav_matcher.features.detect import detect, first_occurrences
from uav_matcher.features.extractor import Extractor
from uav_matcher.features.rerank import nearest_reranked
from uav_matcher.maps.reader import MapLayers
from uav_matcher.records import Method
from uav_matcher.registration.pyramid import FramePyramid
from uav_matcher.search.hypothesis import Hypothesis
from uav_matcher.search.initial_pose import initial_poses
from uav_matcher.search.plan import Area, KeypointView
from uav_matcher.search.voting import agreeing_groups, as_complex

# Matches of the same ground lie within this many of the rectified image's pixels.
PLACE_PX = 5
# On another date, the true match is often not the nearest.
_NEIGHBOURS = 3
_TILES_PER_SCAN = 32


def search_keypoints(
    frame: FramePyramid,
    view: KeypointView,
    area: Area,
    layers: MapLayers,
    extractor: Extractor,
    most_keypoints: int,
) -> list[Hypothesis]:
    rectified = view.rectified(frame, layers.header.pixel_m)
    window, keypoints = rectified.window, detect(rectified.image)[:most_keypoints]
    # The footprint's reach, with room for a wrong height.
    bounds_m = area.bounds_m(view.pose.height_m, np.zeros(2), 1.5 * np.abs(window.bounds_m).max())
    if not (len(keypoints) and bounds_m and (tiles := layers.tiles_within(bounds_m))):
        return []
    descriptors = extractor.describe(rectified.image, keypoints)
    parts = (tiles[start:][:_TILES_PER_SCAN] for start in range(0, len(tiles), _TILES_PER_SCAN))
    landmarks, cosines = nearest_reranked(
        descriptors, extractor.encode(descriptors), map(layers.landmarks, parts), _NEIGHBOURS
    )
    if not landmarks.size:
        return []

    # Best first. A landmark that attracts many codes gets one vote, by the nearest.
    order = np.argsort(-cosines, axis=None, kind="stable")
    order = order[first_occurrences(landmarks.ravel()["point_m"][order])]
    found, seen = landmarks.ravel()[order], keypoints[order // cosines.shape[1]]
    scale = found["size_m"] / (seen.size_px * window.pixel_m)
    # Keypoint angles run clockwise, and complex ones the other way.
    proposals = (scale * np.exp(1j * (seen.angle_rad - found["angle_rad"]))).astype(np.complex64)
    usable = (scale > view.scales[0]) & (scale < view.scales[1])
    xy_px, points_m = seen.xy_px[usable], found["point_m"][usable].astype(float)

    rays, place_m, hypotheses = rectified.rays(xy_px), PLACE_PX * window.pixel_m, []
    planes = as_complex(window.east_north_m(xy_px)), as_complex(points_m)
    for similarity, core in agreeing_groups(*planes, proposals[usable], place_m, 0.5):
        tolerance_m = place_m * float(abs(similarity))
        poses = initial_poses(rays, points_m, core, view.pose.angles_rad[1:], tolerance_m)
        hypotheses += [Hypothesis(pose, count, Method.DOG_ROT) for pose, count in poses]
    return hypotheses
