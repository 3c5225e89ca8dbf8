"""`arroio_1`'s sequence as 1280×720 colour video at 30 Hz.

The real frames are about 5 m apart. Each is moved part of the way to the next to fill the gaps,
which makes a flight of 15 m/s, flown there and back for as long as asked.
"""

from itertools import pairwise

import cv2
import numpy as np

from uav_matcher.navigation.flow.links import Keyframe, follow
from uav_matcher.navigation.flow.picture import Picture

from helpers.sites import Sites

RATE_HZ, BETWEEN, SIZE_PX = 30, 10, (1280, 720)


class Video:
    def __init__(self, sites: Sites) -> None:
        self.entries, frames = zip(*sites.frames("arroio_1/sequence/cold"), strict=True)
        self.camera = frames[0].camera
        self.images = [frame.image for frame in frames]
        pictures = [Picture.of(frame) for frame in frames]
        links = [follow(Keyframe.of(a), b, np.eye(3)) for a, b in pairwise(pictures)]
        self.steps = [link.homography for link in links]
        self.to_small = np.diag([pictures[0].camera.width_px / frames[0].camera.width_px] * 2 + [1])
        self.to_large = np.diag([SIZE_PX[0] / pictures[0].camera.width_px] * 2 + [1])
        self.noise = np.random.default_rng(0).integers(0, 3, (800, SIZE_PX[0]), np.uint8)

    def at(self, tick: int) -> tuple[np.ndarray, np.ndarray]:
        """The picture and the truth."""
        last = BETWEEN * len(self.steps) - 1
        index, part = divmod(last - abs(last - tick % (2 * last)), BETWEEN)
        share = part / BETWEEN
        warp = self.to_large @ ((1 - share) * np.eye(3) + share * self.steps[index]) @ self.to_small
        grey = cv2.warpPerspective(self.images[index], warp, SIZE_PX, borderValue=110)
        grey = cv2.add(grey, self.noise[tick % 80 :][: SIZE_PX[1]])
        truths = np.array([entry.truth for entry in self.entries[index : index + 2]])
        return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), (1 - share, share) @ truths
