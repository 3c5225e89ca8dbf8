"""The one extractor, which describes both map and camera."""

import cv2
import numpy as np

from uav_matcher.config import DescriptorSettings, RuntimeSettings, Settings
from uav_matcher.features import kernels
from uav_matcher.features.detect import Keypoints
from uav_matcher.features.hardnet import DESCRIPTOR_SIZE, HardNet, model_path
from uav_matcher.features.patches import (
    SIDE_PER_SIZE,
    build_pyramid,
    cut_patches,
    fill_holes,
    patch_axes,
)
from uav_matcher.files import read_bytes

_QUANTISERS = {"three_quantile": kernels.quantise_three_quantile, "median": kernels.quantise_median}
# Patches are cut and described in groups that stay in the cache.
_GROUP = 512


class Extractor:
    def __init__(
        self, model: bytes, source: str, descriptor: DescriptorSettings, runtime: RuntimeSettings
    ) -> None:
        """`source` names the model's origin in errors. A thread count applies to all of OpenCV."""
        if runtime.threads:
            cv2.setNumThreads(runtime.threads)
        self.network = HardNet(model, source, runtime)
        self._settings = descriptor

    @classmethod
    def load(cls, settings: Settings) -> "Extractor":
        """With the model file that the settings name."""
        path = model_path(settings.descriptor.model)
        return cls(read_bytes(path), str(path), settings.descriptor, settings.runtime)

    def describe(self, image: np.ndarray, keypoints: Keypoints) -> np.ndarray:
        """Unit descriptors (n, 128) at keypoints of a float32 image with NaN for no data."""
        pyramid = build_pyramid(image)
        descriptors = np.zeros((len(keypoints), DESCRIPTOR_SIZE), np.float32)
        for start in range(0, len(keypoints), _GROUP):
            group = keypoints[start : start + _GROUP]
            for scale in self._settings.patch_scales:
                axes = patch_axes(scale * SIDE_PER_SIZE * group.size_px, group.angle_rad)
                patches = fill_holes(cut_patches(pyramid, group.xy_px, axes))
                descriptors[start : start + _GROUP] += self.network(patches)
        return descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True).clip(1e-12)

    def encode(self, descriptors: np.ndarray) -> np.ndarray:
        """Their codes (n, 32 or 16 bytes)."""
        return _QUANTISERS[self._settings.code](descriptors)
