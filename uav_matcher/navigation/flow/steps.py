"""Frames in order, to steps: each one's link to a keyframe, and whether the picture stands still.

All of this is in the picture alone, so every track shares it, and a late fix does not repeat it.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from uav_matcher.aircraft.telemetry import Height
from uav_matcher.geometry.camera import Camera
from uav_matcher.navigation.flow.links import Keyframe, Link, follow, moved_px, shift_px
from uav_matcher.navigation.flow.picture import Picture
from uav_matcher.records import Prior

# A frame becomes the keyframe once the ground has moved by this share of the picture's side, or
# its link has fallen to this share of its best.
_KEYFRAME_SHIFT, _KEYFRAME_SHARE = 0.18, 0.6
# A keyframe outlasts so many frames and seconds that it cannot be linked to, such as blurred ones.
_PATIENCE_FRAMES, _PATIENCE_S = 3, 1.0
# A picture stands still while it moves less than this. Its speed before is taken over this time.
_STILL_PX, _SPEED_S = 0.1, 0.25
_MOVING_PX = 1.0
# A stuck driver may cycle through its buffers.
_REMEMBERED_PICTURES = 4


@dataclass(eq=False)
class Step:
    """A frame as the navigator keeps it. `camera` is at the frame's own resolution."""

    number: int
    time_s: float | None
    prior: Prior
    camera: Camera
    picture: Picture
    height: Height | None
    link: Link | None = None
    # Set if later frames are followed from this one.
    key: Keyframe | None = None
    # Whether the time since the frame before is known to be false.
    clock_jumped: bool = False
    # Set while the picture stands still, once that shows: how fast it moved until then.
    stopped_from_rad_s: float | None = None

    @property
    def clock_s(self) -> float:
        """Frames with no times count as a second apart."""
        return self.number if self.time_s is None else self.time_s

    def seconds_since(self, other: "Step") -> float:
        return 0.0 if self.time_s is None or other.time_s is None else self.time_s - other.time_s


@dataclass
class _Chain:
    """Frames that flow has linked, one to another."""

    key: Keyframe
    last: Step
    # To the last frame: from the keyframe, and from the frame before.
    homography: np.ndarray
    stride: np.ndarray
    best_share: float = 0.0

    def rekey(self) -> None:
        step = self.last
        if not step.key and step.link:
            step.key = self.key = step.link.as_keyframe()
            self.homography, self.best_share = np.eye(3), 0.0


class Keyframes:
    def __init__(self) -> None:
        # The oldest that may still be found again, and the newest.
        self._chains: list[_Chain] = []
        self._recent: deque[Step] = deque(maxlen=_REMEMBERED_PICTURES)
        # How far the picture has moved in all, by each recent time.
        self._ways: deque[tuple[float, np.ndarray]] = deque()
        # The picture of the last of those times.
        self._moved: Picture | None = None

    def repeats(self, step: Step) -> bool:
        """Whether an old picture has come with a new time. A blank one has its own refusal."""
        for earlier in self._recent:
            resent = step.time_s is not None and step.time_s == earlier.time_s
            if not resent and np.array_equal(earlier.picture.image, step.picture.image):
                return bool(len(Keyframe.of(step.picture).corners_px))
        return False

    def add(self, step: Step) -> None:
        """Sets the step's link, or makes it a keyframe, or both."""
        self._recent.append(step)
        for chain in self._chains:
            if link := follow(chain.key, step.picture, chain.stride @ chain.homography):
                break
        else:
            step.key = Keyframe.of(step.picture, self._fixed(step))
            patient = [chain for chain in self._chains[:1] if not _is_cold(chain.last, step)]
            self._chains = [*patient, _Chain(step.key, step, np.eye(3), np.eye(3))]
            self._ways.clear()
            return

        step.link, self._chains = link, [chain]
        chain.stride = link.homography @ np.linalg.inv(chain.homography)
        step.stopped_from_rad_s = self._stopped(step, chain)
        chain.last, chain.homography = step, link.homography
        chain.best_share = max(chain.best_share, link.share)
        farthest_px = np.linalg.norm(_shifts_px(link.homography, step.picture), axis=1).max()
        far = farthest_px > _KEYFRAME_SHIFT * math.sqrt(step.picture.image.size)
        if far or link.share < _KEYFRAME_SHARE * chain.best_share:
            chain.rekey()

    def rekey(self) -> None:
        """Makes the newest step a keyframe, so that a track can start from it."""
        self._chains[-1].rekey()

    def _fixed(self, step: Step) -> np.ndarray | None:
        keys = (
            chain.key for chain in self._chains if chain.key.picture.camera == step.picture.camera
        )
        return next((key.fixed for key in keys), None)

    def _stopped(self, step: Step, chain: _Chain) -> float | None:
        then_s, now_s = chain.last.clock_s, step.clock_s
        ways = self._ways
        if not ways or now_s <= ways[-1][0]:
            self._ways = ways = deque([(then_s, np.zeros(2))])
            self._moved = chain.last.picture
        assert step.link and self._moved
        shifts_px = _shifts_px(chain.stride, step.picture)
        # Once still, it must clearly move, or one noisy frame would end a freeze.
        limit_px = _STILL_PX if chain.last.stopped_from_rad_s is None else _MOVING_PX
        # Flow from a keyframe is too noisy to tell, so a small shift is measured again, directly.
        if (
            np.abs(shifts_px).max() > limit_px + 2 * _MOVING_PX
            or shift_px(self._moved, step.link) > limit_px
        ):
            self._moved = step.picture
            ways.append((now_s, ways[-1][1] + shifts_px.mean(axis=0)))
            while ways[1][0] < now_s - _SPEED_S:
                ways.popleft()
            return None
        (first_s, first_px), (last_s, last_px) = ways[0], ways[-1]
        speed_px_s = np.linalg.norm(last_px - first_px) / max(last_s - first_s, 1e-9)
        # Until it would have moved well past the limit, it may only be slow.
        shows = now_s - last_s > _SPEED_S or speed_px_s * (now_s - last_s) > 4 * _STILL_PX
        return float(speed_px_s / step.picture.camera.fx_px) if shows else None


def _is_cold(last: Step, step: Step) -> bool:
    late = step.time_s is None or abs(step.seconds_since(last)) > _PATIENCE_S
    return late and step.number - last.number >= _PATIENCE_FRAMES


def _shifts_px(homography: np.ndarray, picture: Picture) -> np.ndarray:
    return moved_px(homography, picture.quarters_px) - picture.quarters_px
