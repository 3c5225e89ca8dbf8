"""Hamming search in the map, and the vote that turns its matches into a few places.

Ground positions are complex numbers, east + i·north, so a turn with a scaling is one product.
"""

from dataclasses import dataclass

import numpy as np

from uav_matcher.features import kernels
from uav_matcher.features.detect import Keypoints
from uav_matcher.localize.view import View
from uav_matcher.maps.grid import Tile
from uav_matcher.maps.reader import ReferenceMap

_NEIGHBOURS = 3
_TILES_PER_SCAN = 32
_SEEDS = 500
# One match's own scale and angle are only this good, as a share of the distance from it.
_PROPOSAL_ERROR = 0.35
# Keypoints of the same thing lie this far apart, in view pixels.
_PLACE_PX = 5
_FEWEST_VOTES = 4
_GROUPS, _PLACES = 8, 3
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
    codes: np.ndarray,
    reference: ReferenceMap,
    layer: str,
    tiles: list[Tile],
) -> Matches:
    """Each code's nearest landmarks. The map is scanned in parts, so memory does not grow."""
    landmarks = reference.landmarks(layer, [])[None].repeat(len(codes), axis=0)
    distances = np.empty(landmarks.shape, np.int32)
    for start in range(0, len(tiles), _TILES_PER_SCAN):
        part = reference.landmarks(layer, tiles[start : start + _TILES_PER_SCAN])
        if len(part):
            index, distance = kernels.nearest(codes, part["code"], min(_NEIGHBOURS, len(part)))
            landmarks = np.hstack([landmarks, part[index]])
            distances = np.hstack([distances, distance])
            best = np.argsort(distances, axis=1, kind="stable")[:, :_NEIGHBOURS]
            landmarks = np.take_along_axis(landmarks, best, axis=1)
            distances = np.take_along_axis(distances, best, axis=1)

    order = np.argsort(distances, axis=None, kind="stable")
    found, seen = landmarks.ravel()[order], keypoints[order // max(np.size(distances, 1), 1)]
    scale = found["size_m"] / (seen.size_px * view.window.pixel_m)
    # Keypoint angles run clockwise, and complex ones the other way.
    similarity = scale * np.exp(1j * (seen.angle_rad - found["angle_rad"]))
    return Matches(seen.xy_px, found["point_m"].astype(float), similarity.astype(np.complex64))


def vote(view: View, matches: Matches, scales: tuple[float, float]) -> list[Place]:
    """The best place and its rivals. `scales` bounds the true height over the view's."""
    # A landmark that attracts many codes gets one vote, by the nearest.
    matches = matches[np.sort(np.unique(_complex(matches.points_m), return_index=True)[1])]
    scale = np.abs(matches.similarity)
    matches = matches[(scale > scales[0] / 1.25) & (scale < scales[1] * 1.25)]
    seen, mapped = _complex(view.window.east_north_m(matches.xy_px)), _complex(matches.points_m)
    place_m = _PLACE_PX * view.window.pixel_m

    def agree(similarity: np.ndarray, pivot: np.ndarray, image: np.ndarray) -> np.ndarray:
        """Which matches roughly fit the similarities that take `pivot` to `image`."""
        step = similarity * (seen - pivot)
        slack_m = place_m * np.abs(similarity) + _PROPOSAL_ERROR * np.abs(step)
        return (np.abs(mapped - image - step) < slack_m) & _alike(matches.similarity, similarity)

    seeds = np.s_[:_SEEDS, None]
    groups = agree(matches.similarity[seeds], seen[seeds], mapped[seeds])
    rays = view.rays(matches.xy_px)
    places = []
    for _ in range(_GROUPS):
        if not groups.size or (group := groups[groups.sum(axis=1).argmax()]).sum() < _FEWEST_VOTES:
            break
        similarity, core = _consensus(seen, mapped, matches.similarity, group, place_m)
        groups[:, agree(similarity, seen[core].mean(), mapped[core].mean())] = False
        groups[:, core] = False
        if len(core) >= _FEWEST_VOTES and scales[0] <= abs(similarity) <= scales[1]:
            pixel_m = view.window.pixel_m * float(abs(similarity))
            places.append(Place(rays, matches.points_m, core, pixel_m))

    places.sort(key=lambda place: -len(place.core))
    return [p for p in places[:_PLACES] if len(p.core) >= _RIVAL_SHARE * len(places[0].core)]


def _consensus(
    seen: np.ndarray, mapped: np.ndarray, proposals: np.ndarray, group: np.ndarray, place_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """The similarity through two of a group that most others fit closely, and their indices."""
    members = np.flatnonzero(group)
    first, second = members[np.array(np.triu_indices(min(len(members), 30), 1))]
    similarity = (mapped[second] - mapped[first]) / (seen[second] - seen[first] + 1e-6)
    # A pair at odds with its own keypoints' scale and angle could collapse the frame to a point.
    similarity = np.where(_alike(similarity, proposals[first]), similarity, proposals[first])
    step = similarity[:, None] * (seen[members] - seen[first, None])
    miss_m = np.abs(mapped[members] - mapped[first, None] - step)
    close = miss_m < place_m * np.abs(similarity[:, None]) + 0.05 * np.abs(step)
    best = close.sum(axis=1).argmax()
    return similarity[best], members[close[best]]


def _alike(similarity: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.abs(similarity - other) < 0.5 * np.minimum(np.abs(similarity), np.abs(other))


def _complex(points_m: np.ndarray) -> np.ndarray:
    return (points_m[:, 0] + 1j * points_m[:, 1]).astype(np.complex64)
