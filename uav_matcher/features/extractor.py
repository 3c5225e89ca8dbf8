"""An image and keypoints, to descriptors and binary codes. Map and frame both go through it."""

from collections.abc import Sequence

import numpy as np

from uav_matcher.config import DescriptorSettings, RuntimeSettings, Settings
from uav_matcher.features.detect import Keypoints
from uav_matcher.features.hardnet import DESCRIPTOR_SIZE, HardNet
from uav_matcher.features.patches import build_pyramid, keypoint_patches
from uav_matcher.features.pooling import pool
from uav_matcher.features.quantise import quantise
from uav_matcher.features.sessions import model_path
from uav_matcher.features.sift import describe_sift
from uav_matcher.features.threads import limit_threads
from uav_matcher.files import read_bytes

# Patches are cut and described in groups that stay in the cache.
_GROUP = 512


class Extractor:
    def __init__(
        self, model: bytes, source: str, descriptor: DescriptorSettings, runtime: RuntimeSettings
    ) -> None:
        """`source` names the model in errors. A thread count holds for OpenCV and BLAS too."""
        if runtime.threads:
            limit_threads(runtime.threads)
        self.network = HardNet(model, source, runtime)
        self.settings = descriptor

    @classmethod
    def load(cls, settings: Settings) -> "Extractor":
        """With the model file that the settings name."""
        path = model_path(settings.descriptor.model)
        return cls(read_bytes(path), str(path), settings.descriptor, settings.runtime)

    def describe(self, image: np.ndarray, keypoints: Keypoints) -> np.ndarray:
        """Pooled descriptors (n, 128) at keypoints of a float32 image with NaN for no data."""
        stack = self.describe_at(image, keypoints, self.settings.patch_scales)
        return pool(stack, self.settings.pooling)

    def describe_at(
        self, image: np.ndarray, keypoints: Keypoints, scales: Sequence[float]
    ) -> np.ndarray:
        """Unit descriptors (scales, n, 128), before pooling."""
        if self.settings.base == "sift":
            return describe_sift(image, keypoints, scales)
        pyramid = build_pyramid(image)
        stack = np.empty((len(scales), len(keypoints), DESCRIPTOR_SIZE), np.float32)
        for descriptors, scale in zip(stack, scales, strict=True):
            for start in range(0, len(keypoints), _GROUP):
                group = np.s_[start : start + _GROUP]
                descriptors[group] = self.network(
                    keypoint_patches(pyramid, keypoints[group], scale)
                )
        return stack

    def encode(self, descriptors: np.ndarray) -> np.ndarray:
        """Their codes (n, bytes)."""
        return quantise(descriptors, self.settings.code, len(self.settings.patch_scales))
