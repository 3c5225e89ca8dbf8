"""A frame, to downscaled copies of it, each made when first needed."""

import math

import cv2

from uav_matcher.features import kernels
from uav_matcher.records import Frame

_SIZES_PER_HALVING = 3


class FramePyramid:
    def __init__(self, frame: Frame, is_mirrored: bool = False) -> None:
        self.is_mirrored = is_mirrored
        self.camera = frame.camera.resized(*frame.image.shape[::-1])
        self._image = frame.image
        self._shrunk: dict[int, Frame] = {}

    def mirrored(self) -> "FramePyramid":
        """Left to right."""
        return FramePyramid(Frame(cv2.flip(self._image, 1), self.camera), not self.is_mirrored)

    def near(self, focal_px: float) -> Frame:
        """As floats, at about this focal length, but never enlarged."""
        steps = max(round(_SIZES_PER_HALVING * math.log2(self.camera.fx_px / focal_px)), 0)
        if steps not in self._shrunk:
            scale = 0.5 ** (steps / _SIZES_PER_HALVING)
            size_px = [max(round(side * scale), 8) for side in self._image.shape[::-1]]
            self._shrunk[steps] = Frame(
                kernels.shrink(self._image, *size_px), self.camera.resized(*size_px)
            )
        return self._shrunk[steps]
