"""Hamming search in the map, and the vote that turns its matches into a few places."""

from dataclasses import dataclass

import numpy as np

from uav_matcher.features import kernels
from uav_matcher.features.detect import Keypoints
from uav_matcher.features.rerank import SHORTLIST, rerank
from uav_matcher.localize.groups import agreeing_groups, as_complex
from uav_matcher.localize.view import View
from uav_matcher.maps.grid import Tile
from uav_matcher.maps.reader import ReferenceMap

_NEIGHBOURS = 3
_TILES_PER_SCAN = 32
# Keypoints of the same thing lie this far apart, in view pixels.
PLACE_PX = 5
_PLACES = 3
# A place with fewer than this share of the best one's votes is not worth verifying.
_RIVAL_SHARE = 0.35


@dataclass(frozen=True)
class Matches:
    """View keypoints and their map points, best first, each with the similarity it proposes."""

    xy_px: np.ndarray
    points_m: np.ndarray
    similarity: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "Matches":
        return Matches(self.xy_px[which], self.points_m[which], self.similarity[which])


@dataclass(frozen=True)
class Place:
    """All usable matches as camera rays and map points, and the `core` that votes for one place."""

    rays: np.ndarray
    points_m: np.ndarray
    core: np.ndarray
    # The size on the ground of a pixel of the view, if this is the place.
    pixel_m: float


def find_matches(
    view: View,
    keypoints: Keypoints,
    descriptors: np.ndarray,
    codes: np.ndarray,
    reference: ReferenceMap,
    layer: str,
    tiles: list[Tile],
) -> Matches:
    """Each descriptor's likest landmarks. The map is scanned in parts, so memory does not grow."""
    landmarks = reference.landmarks(layer, [])[None].repeat(len(codes), axis=0)
    distances = np.empty(landmarks.shape, np.int32)
    for start in range(0, len(tiles), _TILES_PER_SCAN):
        part = reference.landmarks(layer, tiles[start : start + _TILES_PER_SCAN])
        if len(part):
            index, distance = kernels.nearest(codes, part["code"], min(SHORTLIST, len(part)))
            landmarks = np.hstack([landmarks, part[index]])
            distances = np.hstack([distances, distance])
            best = np.argsort(distances, axis=1, kind="stable")[:, :SHORTLIST]
            landmarks = np.take_along_axis(landmarks, best, axis=1)
            distances = np.take_along_axis(distances, best, axis=1)

    landmarks, cosines = rerank(descriptors, landmarks, landmarks["code"], _NEIGHBOURS)
    order = np.argsort(-cosines, axis=None, kind="stable")
    found, seen = landmarks.ravel()[order], keypoints[order // max(np.size(cosines, 1), 1)]
    scale = found["size_m"] / (seen.size_px * view.window.pixel_m)
    # Keypoint angles run clockwise, and complex ones the other way.
    similarity = scale * np.exp(1j * (seen.angle_rad - found["angle_rad"]))
    return Matches(seen.xy_px, found["point_m"].astype(float), similarity.astype(np.complex64))


def vote(view: View, matches: Matches, scales: tuple[float, float]) -> list[Place]:
    """The best place and its rivals. `scales` bounds the true height over the view's."""
    # A landmark that attracts many codes gets one vote, by the nearest.
    matches = matches[np.sort(np.unique(as_complex(matches.points_m), return_index=True)[1])]
    scale = np.abs(matches.similarity)
    matches = matches[(scale > scales[0] / 1.25) & (scale < scales[1] * 1.25)]
    seen, mapped = as_complex(view.window.east_north_m(matches.xy_px)), as_complex(matches.points_m)
    place_m = PLACE_PX * view.window.pixel_m

    rays = view.rays(matches.xy_px)
    places = [
        Place(rays, matches.points_m, core, view.window.pixel_m * float(abs(similarity)))
        for similarity, core in agreeing_groups(seen, mapped, matches.similarity, place_m)
        if scales[0] <= abs(similarity) <= scales[1]
    ]
    places.sort(key=lambda place: -len(place.core))
    return [p for p in places[:_PLACES] if len(p.core) >= _RIVAL_SHARE * len(places[0].core)]
