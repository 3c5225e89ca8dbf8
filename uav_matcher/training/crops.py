"""Batches for the dense network: pairs of crops of one ground, and their corresponding cells."""

import cv2
import numpy as np

from uav_matcher.features.cells import CELL_PX
from uav_matcher.features.contrast import normalise_contrast
from uav_matcher.training.augment import CROP_EFFECTS, degrade, smooth_fields
from uav_matcher.training.dataset import Batch, Variety, site_chances, two_dates
from uav_matcher.training.sites import Site, Sites

CROP_PX = 128
PAIRS_PER_CROP = 96
# Source pixels to a crop pixel. A small picture is not zoomed out beyond its own edges.
_SMALLEST_STEP, _LARGEST_STEP = 0.6, 3.0
# One view's error (1σ); a pair differs by √2 times as much. Some pairs get a multiple of it.
_LOG_SCALE, _TURN_DEG, _TILT, _RELIEF_PX = 0.055, 3.5, 0.03, 0.8
_ERROR_MULTIPLES = (0.3, 1, 1, 1.7)
# The crops' edges must not fall on the same ground, or they would be a cue.
_SHIFT_PX = 12
# Cells nearer than this show much the same ground, so they are no negatives for each other.
_SAME_GROUND_PX = 14

_OFFSETS = np.arange(CROP_PX, dtype=np.float32) - CROP_PX / 2
_PLANE = (_OFFSETS + 1j * _OFFSETS[:, None]).astype(np.complex64)


class CropPairs:
    def __init__(self, sites: Sites, variety: Variety) -> None:
        self._sites, self._overlap, self._variety = sites.sites, sites.overlap, variety
        self._chances = site_chances(self._sites, [len(site.points) for site in self._sites])

    def draw(self, pairs: int, rng: np.random.Generator) -> Batch:
        """`pairs` counts pairs of cells."""
        count = -(-pairs // PAIRS_PER_CROP)
        chosen = rng.choice(len(self._sites), count, p=self._chances)
        drawn = [self._draw_from(self._sites[index], rng) for index in chosen]
        # (view, crop, ...): the pictures, and where each cell lies, in crop pixels.
        crops, places = (np.stack(part, axis=1) for part in zip(*drawn, strict=True))
        crops = crops.reshape(-1, CROP_PX, CROP_PX)
        if self._variety.conditions:
            crops = degrade(crops, rng, CROP_EFFECTS)

        # The partner is the nearest cell, which teaches tolerance of up to half a cell's shift.
        apart_px = np.abs(places[0][:, :, None] - places[1][:, None])
        overlapping = apart_px.min(axis=2) < CELL_PX * 0.7
        anchors = np.argsort(rng.random(overlapping.shape) - overlapping)[:, :PAIRS_PER_CROP]
        positives = np.take_along_axis(apart_px.argmin(axis=2), anchors, axis=1)
        first_cells = np.arange(2 * count)[:, None] * places.shape[2]
        cells = (first_cells + np.r_[anchors, positives]).ravel()

        crop = np.arange(count).repeat(PAIRS_PER_CROP)
        at, at_too = places.ravel()[cells].reshape(2, -1)
        near = np.abs(at[:, None] - at_too) < _SAME_GROUND_PX
        shared = self._overlap[np.ix_(chosen, chosen)][crop][:, crop]
        same_ground = np.where(crop[:, None] == crop, near, shared)
        return Batch(np.array(list(map(normalise_contrast, crops))), same_ground, cells)

    def _draw_from(self, site: Site, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        dates, candidates = two_dates(site, rng)
        room_px = site.room_px[np.ix_(dates, candidates)].min(axis=0)
        step = 1.0
        if self._variety.multi_scale:
            largest = np.clip(room_px.max() / CROP_PX, _SMALLEST_STEP, _LARGEST_STEP)
            step = np.exp(rng.uniform(np.log(_SMALLEST_STEP), np.log(largest)))
        roomy = candidates[room_px >= min(0.7 * step * CROP_PX, room_px.max())]
        centre = complex(*site.points.xy_px[rng.choice(roomy)])
        axis = step * np.exp(2j * np.pi * rng.random() * self._variety.multi_rotation)
        mirrored, multiple = rng.random() < 0.5, rng.choice(_ERROR_MULTIPLES)

        crops, places = [], []
        for date in dates:
            plane = self._misframed(multiple, rng)
            level = min(int(step > 1.5), len(site.pyramids[date]) - 1)
            source = (centre + axis * (plane.conj() if mirrored else plane)) / 2**level
            xy_px = source.astype(np.complex64)[..., None].view(np.float32)
            picture = site.pyramids[date][level]
            crops.append(
                cv2.remap(picture, xy_px, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
            )
            places.append(plane[::CELL_PX, ::CELL_PX].ravel())
        return np.array(crops, np.float32), np.array(places, np.complex64)

    def _misframed(self, multiple: float, rng: np.random.Generator) -> np.ndarray:
        """Where each pixel lies on the ground, under a wrong height, heading and tilt."""
        zoom, turn, stretch, shear = multiple * rng.standard_normal(4)
        variety = self._variety
        similarity = np.exp(
            variety.multi_scale * _LOG_SCALE * zoom
            + 1j * np.radians(variety.multi_rotation * _TURN_DEG * turn)
        )
        plane = complex(similarity) * _PLANE + complex(*rng.uniform(-_SHIFT_PX, _SHIFT_PX, 2))
        if variety.conditions:
            east, south = smooth_fields(2, CROP_PX, rng) * np.float32(multiple * _RELIEF_PX)
            plane += complex(_TILT * (stretch + 1j * shear)) * _PLANE.conj() + east + 1j * south
        return plane
