"""Optical flow from a keyframe to a later picture. From the last frame, a hover would drift."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import cv2
import numpy as np
from scipy.spatial import cKDTree

from uav_matcher.navigation.flow.picture import GREY, MARGIN_PX, Picture

_CORNERS, _WINDOW_PX, _LEVELS = 160, 15, 3
# A point counts if its patch correlates this well, and lies this near the ground's homography.
_LEAST_CORRELATION, _PARALLAX_PX = 0.6, 2.0
# A point that moves less than this stands still.
_STILL_PX = 0.5
# Points that span less of the picture than this share do not fix a pose.
_FEWEST_POINTS, _LEAST_SPAN = 20, 0.15
# Of the ground's corners that are still in view: the share that a link needs, that ends the tries,
# and that leaves no doubt.
_LEAST_SHARE, _AMPLE_SHARE, _SURE_SHARE = 0.25, 0.5, 0.8
# A small part of any picture, blown up, is smooth enough to correlate with anything.
_MOST_ZOOM = 1.7
# Lowe's ratio test. It keeps ORB from taking one house of an estate for the next.
_RATIO = 0.8
_PATCH_PX = np.mgrid[-5:6, -5:6].reshape(2, -1).T.astype(np.float32)


def moved_px(homography: np.ndarray, xy_px: np.ndarray) -> np.ndarray:
    return cv2.perspectiveTransform(xy_px[None], homography)[0]


@dataclass(frozen=True, eq=False)
class Keyframe:
    """A picture with its corners (n, 2)."""

    picture: Picture
    corners_px: np.ndarray
    # Only these corners decide how the ground has moved, so that flow cannot pass to a cloud.
    is_ground: np.ndarray
    # The pixels that belong to the aircraft: text, legs, dirt on the lens.
    fixed: np.ndarray

    @classmethod
    def of(cls, picture: Picture, fixed: np.ndarray | None = None) -> "Keyframe":
        fixed = np.zeros(picture.image.shape, bool) if fixed is None else fixed
        free, inner = np.zeros(fixed.shape, np.uint8), (slice(MARGIN_PX, -MARGIN_PX),) * 2
        free[inner] = ~fixed[inner]
        found = cv2.goodFeaturesToTrack(
            picture.image, _CORNERS, 0.02, _spacing_px(picture), None, free, 7
        )
        corners_px = np.empty((0, 2), np.float32) if found is None else found[:, 0]
        return cls(picture, corners_px, np.ones(len(corners_px), bool), fixed)

    def ground_near(self, xy_px: np.ndarray) -> np.ndarray:
        """`is_ground` for only the corners near those places (n, 2), unless they are too few."""
        near = cKDTree(xy_px).query(self.corners_px)[0] < _spacing_px(self.picture)
        return near if near.sum() >= 2 * _FEWEST_POINTS else self.is_ground


@dataclass(frozen=True)
class Link:
    """Which of the keyframe's `corners` a later picture shows, and where (n, 2)."""

    key: Keyframe
    picture: Picture
    corners: np.ndarray
    xy_px: np.ndarray
    homography: np.ndarray
    # Of the ground's corners that are in view, those that were found.
    share: float
    # Whether the ground was not where it was expected.
    is_rematched: bool = False

    @property
    def rays(self) -> np.ndarray:
        return self.picture.rays(self.xy_px)

    @property
    def is_doubtful(self) -> bool:
        """Whether it may be of something else than the keyframe's ground."""
        return self.is_rematched or self.share < _SURE_SHARE

    @property
    def displacement_rad(self) -> float:
        return self._rms_rad(self.xy_px - self.key.corners_px[self.corners])

    @cached_property
    def scatter_rad(self) -> float:
        """About the homography, per axis: noise, and the parallax of trees and roofs."""
        apart_px = self.xy_px - moved_px(self.homography, self.key.corners_px[self.corners])
        return self._rms_rad(apart_px) / math.sqrt(2)

    def as_keyframe(self) -> Keyframe:
        """The later picture, with what this link has shown of it."""
        key, picture, fixed = self.key, self.picture, self.key.fixed
        if self.displacement_rad * picture.camera.fx_px > _WINDOW_PX:
            fixed = _unmoved(key.picture.image, picture.image)
        new = Keyframe.of(picture, fixed)
        # Near a corner that is in view but did not move with the ground, a new one is not trusted.
        landed_px = moved_px(self.homography, key.corners_px)
        strayed = picture.holds(landed_px)
        strayed[self.corners] = False
        apart_px, nearest = cKDTree(landed_px).query(new.corners_px)
        return replace(new, is_ground=~strayed[nearest] | (apart_px > 3 * _spacing_px(picture)))

    def _rms_rad(self, apart_px: np.ndarray) -> float:
        return math.sqrt(np.square(apart_px).sum(axis=1).mean()) / self.picture.camera.fx_px


def follow(key: Keyframe, picture: Picture, *guesses: np.ndarray) -> Link | None:
    """From likely homographies. None if the two show too little of the same ground."""
    if len(key.corners_px) < _FEWEST_POINTS or key.picture.camera != picture.camera:
        return None
    links: list[Link] = []
    for attempt, start in enumerate(chain(guesses, _rematched(key.picture, picture))):
        # A poor start holds one part of the picture, from which a second round reaches the rest.
        for _ in range(2):
            if not (link := refined(key, picture, start)):
                break
            links.append(replace(link, is_rematched=attempt > 0))
            if link.share >= _AMPLE_SHARE:
                return links[-1]
            start = link.homography
    return max(links, key=lambda link: link.share, default=None)


def refined(key: Keyframe, picture: Picture, guess: np.ndarray) -> Link | None:
    """From a homography that is within some 20 pixels of the true one."""
    if len(key.corners_px) < _FEWEST_POINTS:
        return None
    # Warped back first, the ground is neither turned nor scaled, which flow cannot follow.
    flags, image, key_px = (
        cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        key.picture.image,
        key.corners_px,
    )
    warped = cv2.warpPerspective(
        picture.image, guess, image.shape[::-1], flags=flags, borderValue=GREY
    )
    found_px, _, _ = cv2.calcOpticalFlowPyrLK(
        image, warped, key_px, None, winSize=(_WINDOW_PX,) * 2, maxLevel=_LEVELS
    )
    found = (_patches(image, key_px) * _patches(warped, found_px)).sum(axis=1) > _LEAST_CORRELATION
    xy_px = moved_px(guess, found_px)
    found &= picture.holds(xy_px)
    # Until the ground has moved, nothing tells it from text. Once it has, what stays is not ground.
    voting, moving = found & key.is_ground, np.linalg.norm(xy_px - key_px, axis=1) > _STILL_PX
    layers = [voting & moving, voting] if (voting & ~moving).any() else [voting]
    return next(
        filter(None, (_fitted(key, picture, xy_px, found, layer) for layer in layers)), None
    )


def shift_px(earlier: Picture, link: Link) -> float:
    """How far the link's ground has moved since a picture that is nearly the same."""
    xy_px = link.xy_px[::3].copy()
    found_px, _, _ = cv2.calcOpticalFlowPyrLK(
        link.picture.image, earlier.image, xy_px, None, winSize=(_WINDOW_PX,) * 2, maxLevel=0
    )
    similarity, _ = cv2.estimateAffinePartial2D(xy_px, found_px, method=cv2.LMEDS)
    if similarity is None:
        return math.inf
    return float(
        np.median(np.linalg.norm(cv2.transform(xy_px[None], similarity)[0] - xy_px, axis=1))
    )


def _fitted(
    key: Keyframe, picture: Picture, xy_px: np.ndarray, found: np.ndarray, voting: np.ndarray
) -> Link | None:
    key_px = key.corners_px
    if voting.sum() < _FEWEST_POINTS:
        return None
    homography = cv2.findHomography(key_px[voting], xy_px[voting], cv2.RANSAC, _PARALLAX_PX)[0]
    if homography is None:
        return None
    landed_px = moved_px(homography, key_px)
    apart_px = np.linalg.norm(xy_px - landed_px, axis=1)
    # A point that is nearer to standing still than to the ground's motion is fixed in the picture.
    kept = found & (
        apart_px < np.minimum(np.linalg.norm(xy_px - key_px, axis=1) + _STILL_PX, _PARALLAX_PX)
    )
    if kept.sum() < _FEWEST_POINTS:
        return None
    key_area, area = (cv2.contourArea(cv2.convexHull(points[kept])) for points in (key_px, xy_px))
    if (
        key_area < _LEAST_SPAN * picture.image.size
        or not _MOST_ZOOM**-2 < area / key_area < _MOST_ZOOM**2
    ):
        return None
    # Smooth pictures correlate here and there by chance, but not over most of what they share.
    share = (kept & key.is_ground).sum() / max((picture.holds(landed_px) & key.is_ground).sum(), 1)
    if share < _LEAST_SHARE:
        return None
    return Link(key, picture, np.flatnonzero(kept), xy_px[kept], homography, float(share))


def _spacing_px(picture: Picture) -> float:
    return 0.6 * math.sqrt(picture.image.size / _CORNERS)


def _rematched(key: Picture, picture: Picture) -> Iterator[np.ndarray]:
    """After a jolt, or between stills, the ground has moved further than flow can reach."""
    (key_px, key_codes), (xy_px, codes) = key.orb, picture.orb
    if key_codes is None or codes is None or len(codes) < _FEWEST_POINTS:
        return
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(key_codes, codes, 2)
    matches = [(a.queryIdx, a.trainIdx) for a, b in pairs if a.distance < _RATIO * b.distance]
    old, new = np.array(matches, int).reshape(-1, 2).T
    # What is fixed in the picture would outvote the ground.
    moving = np.linalg.norm(key_px[old] - xy_px[new], axis=1) > _PARALLAX_PX
    if moving.sum() >= _FEWEST_POINTS / 2:
        similarity, _ = cv2.estimateAffinePartial2D(
            key_px[old[moving]], xy_px[new[moving]], ransacReprojThreshold=6
        )
        if similarity is not None:
            yield np.vstack([similarity, (0, 0, 1)])


def _unmoved(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Where two pictures correlate as they lie."""
    a, b, window = first - np.float32(GREY), second - np.float32(GREY), (_WINDOW_PX,) * 2
    shared, energy = cv2.blur(a * b, window), cv2.blur(a * a + b * b, window) / 2
    return shared > _LEAST_CORRELATION * energy


def _patches(image: np.ndarray, xy_px: np.ndarray) -> np.ndarray:
    """Rows of zero mean and unit length."""
    rows = cv2.remap(image, xy_px[:, None] + _PATCH_PX, None, cv2.INTER_LINEAR, borderValue=GREY)
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6)
