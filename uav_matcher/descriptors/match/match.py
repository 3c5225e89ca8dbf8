"""Two images of one plane, to geometrically verified matches. A plays the map, and B the frame."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from uav_matcher.descriptors.changes import shrink
from uav_matcher.descriptors.homography import jacobians, transfer
from uav_matcher.descriptors.match.tentative import find_tentative
from uav_matcher.features.extractor import Extractor
from uav_matcher.localize.verify import verified_patches

# Larger images are shrunk to this.
_MOST_PIXELS = 2_000_000
# How near the fit a verified match lies, in pixels of the coarser image.
_CLOSE_PX = 2.0
_FEWEST_VERIFIED = 10


@dataclass(frozen=True)
class ImageMatches:
    """Verified matches (n, 2) in each image's own pixels, best first, and the fit they obey."""

    xy_a_px: np.ndarray
    xy_b_px: np.ndarray
    a_from_b: np.ndarray | None = None

    def __str__(self) -> str:
        if self.a_from_b is None:
            return "No verified matches: the images do not show recognisably the same ground."
        return f"{len(self.xy_a_px)} verified matches."


_NONE = ImageMatches(np.empty((0, 2)), np.empty((0, 2)))


@dataclass(frozen=True)
class _Copy:
    """A resampled image, and the homography to it from the original."""

    image: np.ndarray
    from_original: np.ndarray

    @classmethod
    def of(cls, original: np.ndarray) -> "_Copy":
        copy = cls(original.astype(np.float32), np.eye(3))
        return copy.shrunk(math.sqrt(_MOST_PIXELS / original.size))

    def shrunk(self, factor: float) -> "_Copy":
        image, small_from_self = shrink(self.image, min(factor, 1))
        return _Copy(image, small_from_self @ self.from_original)

    def laid_on(self, other: "_Copy", other_from_self: np.ndarray) -> "_Copy":
        """`other_from_self` is between the originals."""
        from_original = other.from_original @ other_from_self
        warp = from_original @ np.linalg.inv(self.from_original)
        image = cv2.warpPerspective(self.image, warp, other.image.shape[::-1], borderValue=np.nan)
        return _Copy(image, from_original)


def match_images(image_a: np.ndarray, image_b: np.ndarray, extractor: Extractor) -> ImageMatches:
    """Grey images of any bit depth. Unless their overlay is recognised, there are no matches."""
    a, b = _Copy.of(image_a), _Copy.of(image_b)
    first, scale = _match(a, b, extractor, upright=False)
    if first.a_from_b is None:
        return _NONE

    # Laid on one another, the two need neither SIFT's unsteady angles nor its scale invariance.
    a = a.shrunk(1 / scale)
    b = b.shrunk(scale).laid_on(a, first.a_from_b)
    if verified_patches(extractor.network, b.image, a.image, _FEWEST_VERIFIED) < _FEWEST_VERIFIED:
        return _NONE
    return max(first, _match(a, b, extractor, upright=True)[0], key=lambda m: len(m.xy_a_px))


def _match(a: _Copy, b: _Copy, extractor: Extractor, upright: bool) -> tuple[ImageMatches, float]:
    """The matches, and how many pixels of copy A one of copy B spans."""
    tentative = find_tentative(a.image, b.image, extractor, upright)
    fit = tentative.best_fit()
    if fit is None or not len(chosen := tentative.obeying(fit, _CLOSE_PX)):
        return _NONE, 1.0
    xy_a_px, xy_b_px = tentative.a.xy_px[chosen], tentative.b.xy_px[chosen]
    original_a, original_b = np.linalg.inv([a.from_original, b.from_original])
    matches = ImageMatches(
        transfer(original_a, xy_a_px),
        transfer(original_b, xy_b_px),
        original_a @ fit @ b.from_original,
    )
    return matches, math.sqrt(np.median(np.linalg.det(jacobians(fit, xy_b_px))))
