"""A frame, to the small picture that flow works on."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from uav_matcher.features import kernels
from uav_matcher.geometry.camera import Camera
from uav_matcher.records import Frame

GREY, MARGIN_PX = 128, 10
_PICTURE_PX = 480 * 270
_CONTRAST_PX, _GREYS_PER_DEVIATION = 25, 40


@dataclass(frozen=True)
class Picture:
    """A frame made small, even in contrast, and free of lens distortion."""

    image: np.ndarray
    camera: Camera
    # The contrast of its strongest edges, as a share of its brightness.
    edges: float

    @classmethod
    def of(cls, frame: Frame) -> "Picture":
        image = frame.image
        if image.dtype != np.uint8:
            image = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
        scale = min(math.sqrt(_PICTURE_PX / image.size), 1)
        size_px = [max(round(side * scale), 1) for side in image.shape[::-1]]
        grey = kernels.shrink(image, *size_px)
        # Flow assumes constant brightness, which exposure control and vignetting break.
        detail = grey - cv2.blur(grey, (_CONTRAST_PX,) * 2)
        contrast = cv2.blur(np.abs(detail), (_CONTRAST_PX,) * 2)
        even = detail / (contrast + np.float32(0.3 * contrast.mean() + 1e-9))
        image = (GREY + _GREYS_PER_DEVIATION * even).clip(0, 255).astype(np.uint8)
        camera = frame.camera.resized(*size_px)
        if camera.distorts:
            image = cv2.remap(image, _lens_px(camera), None, cv2.INTER_LINEAR, borderValue=GREY)
        fine = cv2.absdiff(cv2.blur(grey, (3, 3)), cv2.blur(grey, (7, 7)))[::4, ::4]
        edges = np.percentile(fine, 98) / (np.abs(grey[::4, ::4]).mean() + 1e-9)
        return cls(image, camera, float(edges))

    @cached_property
    def orb(self) -> tuple[np.ndarray, np.ndarray | None]:
        points, codes = cv2.ORB.create(700, nlevels=4).detectAndCompute(self.image, None)
        return np.array([point.pt for point in points], np.float32), codes

    def rays(self, xy_px: np.ndarray) -> np.ndarray:
        camera = self.camera
        plane = (xy_px - (camera.cx_px, camera.cy_px)) / (camera.fx_px, camera.fy_px)
        return np.c_[plane, np.ones(len(plane))]

    @property
    def quarters_px(self) -> np.ndarray:
        """The middles (4, 2) of its quarters, in order around it."""
        return np.array([[1, 1], [3, 1], [3, 3], [1, 3]]) * self.image.shape[::-1] / 4

    def correlation(self, other: "Picture") -> float:
        first, second = (
            picture.image[::2, ::2].ravel() - np.float32(GREY) for picture in (self, other)
        )
        return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))

    def holds(self, xy_px: np.ndarray) -> np.ndarray:
        """With a margin, since flow is biased where its window crosses the border."""
        ends_px = np.subtract(self.image.shape[::-1], 1 + MARGIN_PX)
        return np.asarray(((xy_px >= MARGIN_PX) & (xy_px <= ends_px)).all(axis=1))


@lru_cache(2)
def _lens_px(camera: Camera) -> np.ndarray:
    """Where the lens puts each pixel of a pinhole camera with the same matrix."""
    x, y = np.meshgrid(np.arange(camera.width_px), np.arange(camera.height_px))
    plane = (x - camera.cx_px) / camera.fx_px, (y - camera.cy_px) / camera.fy_px
    xy_px = np.dstack(camera.project(np.dstack([*plane, np.ones(x.shape)])))
    return np.nan_to_num(xy_px, nan=-1e4).astype(np.float32)
