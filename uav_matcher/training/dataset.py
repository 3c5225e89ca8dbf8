"""Batches of matching patch pairs, across dates, scales and rotations."""

from dataclasses import dataclass

import numpy as np

from uav_matcher.features.patches import PATCH_PX, SIDE_PER_SIZE, patch_axes
from uav_matcher.training.augment import EFFECTS, degrade
from uav_matcher.training.raw_patches import fill_holes, raw_patches
from uav_matcher.training.sites import FEWEST_POINTS, SMALLEST_SCALE, Site, Sites

_USUAL_SCALE, _LARGEST_SCALE = 2.0, 3.0
# Real change between dates teaches more than any augmentation.
_MULTI_DATE_SHARE = 0.75
# Several from each site: ground of the same kind makes the hard negatives.
_POINTS_PER_SITE = FEWEST_POINTS

# One view's error (1σ); a pair differs by √2 times as much. Some pairs get a multiple of it.
_SHIFT_PATCH_PX, _LOG_SCALE, _TURN_DEG, _TILT = 0.9, 0.1, 7.0, 0.045
_ERROR_MULTIPLES = (1, 1, 1.5, 2.2)


@dataclass(frozen=True)
class Variety:
    """What differs from patch to patch, and between the two views of one point."""

    multi_scale: bool = True
    multi_rotation: bool = True
    # Tilt, light, season, optics and compression.
    conditions: bool = True


@dataclass(frozen=True)
class Batch:
    """The network's input, and which of the n anchors and n positives (n, n) share any ground."""

    patches: np.ndarray
    same_ground: np.ndarray
    # The rows of the network's output that are the anchors, followed by their positives.
    rows: np.ndarray


class PatchPairs:
    def __init__(self, sites: Sites, variety: Variety) -> None:
        self._sites, self._overlap, self._variety = sites.sites, sites.overlap, variety
        self._chances = site_chances(self._sites, [len(site.points) ** 0.5 for site in self._sites])

    def draw(self, pairs: int, rng: np.random.Generator) -> Batch:
        chosen = rng.choice(len(self._sites), -(-pairs // _POINTS_PER_SITE), p=self._chances)
        drawn = zip(*(self._draw_from(self._sites[index], rng) for index in chosen), strict=True)
        anchors, positives, xy_px, side_px = (np.concatenate(part)[:pairs] for part in drawn)
        patches = np.concatenate([anchors, positives])

        site = chosen.repeat(_POINTS_PER_SITE)[:pairs]
        place, corner_px = xy_px[:, 0] + 1j * xy_px[:, 1], side_px / np.sqrt(2)
        near = np.abs(place[:, None] - place) < corner_px[:, None] + corner_px
        same_ground = np.where(site[:, None] == site, near, self._overlap[np.ix_(site, site)])
        if self._variety.conditions:
            patches = fill_holes(degrade(patches, rng, EFFECTS))
        return Batch(patches, same_ground, np.arange(len(patches)))

    def _draw_from(self, site: Site, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Two views of some points, the points' positions, and the patches' sides."""
        dates, candidates = two_dates(site, rng)
        chosen = rng.choice(candidates, _POINTS_PER_SITE, len(candidates) < _POINTS_PER_SITE)
        points, count = site.points[chosen], len(chosen)

        scale, angle_rad = np.full(count, _USUAL_SCALE), np.zeros(count)
        if self._variety.multi_scale:
            scale = np.exp(rng.uniform(np.log(SMALLEST_SCALE), np.log(_LARGEST_SCALE), count))
        if self._variety.multi_rotation:
            # Patches turned to their own gradient look alike, as they will in a map.
            angle_rad = rng.uniform(0, 2 * np.pi, count) if rng.random() < 0.5 else points.angle_rad
        room_px = site.room_px[np.ix_(dates, chosen)].min(axis=0)
        side_px = np.minimum(scale * SIDE_PER_SIZE * points.size_px, room_px)
        axes = patch_axes(side_px, angle_rad)
        axes[:, :, 1] *= rng.choice([-1, 1], (count, 1))

        multiple = rng.choice(_ERROR_MULTIPLES, count)
        views = []
        for date in dates:
            shift, warp = self._framing_error(multiple, rng)
            xy_px = points.xy_px + (axes @ shift)[:, :, 0]
            views.append(raw_patches(site.pyramids[date], xy_px, axes @ warp))
        return *views, points.xy_px, side_px

    def _framing_error(
        self, multiple: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Shifts (n, 2, 1) and warps (n, 2, 2) of the patch, as a detector's errors cause."""
        x, y, zoom, turn, stretch, shear = multiple * rng.standard_normal((6, len(multiple)))
        variety = self._variety
        similarity = patch_axes(
            PATCH_PX * np.exp(variety.multi_scale * _LOG_SCALE * zoom),
            np.radians(variety.multi_rotation * _TURN_DEG * turn),
        )
        tilt = np.array([[stretch, shear], [shear, -stretch]]).transpose(2, 0, 1)
        warp = similarity @ (np.eye(2) + variety.conditions * _TILT * tilt)
        return _SHIFT_PATCH_PX * np.c_[x, y][:, :, None], warp


def site_chances(sites: list[Site], sizes: list[float]) -> np.ndarray:
    """In proportion to the sizes, within the sites of several dates and within the others."""
    weights = np.array(sizes, float)
    multi_date = np.array([len(site.pyramids) > 1 for site in sites])
    for kind, share in ((multi_date, _MULTI_DATE_SHARE), (~multi_date, 1 - _MULTI_DATE_SHARE)):
        weights[kind] = share * weights[kind] / weights[kind].sum()
    return weights / weights.sum()


def two_dates(site: Site, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Two dates, or one twice where no other covers its ground, and the points that both hold."""
    present = site.room_px > 0
    covering = np.flatnonzero(present[:, rng.integers(len(site.points))])
    dates = np.resize(rng.permutation(covering), 2)
    return dates, np.flatnonzero(present[dates].all(axis=0))
