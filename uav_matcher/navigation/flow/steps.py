"""Frames in order, to steps: each one's link to a keyframe, and whether the picture stands still.

All of this is in the picture alone, so every track shares it, and a late fix does not repeat it.
"""

import math
from collections import deque
from dataclasses import dataclass, field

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
# A picture stands still if it moves under a quarter as far as expected, within these limits.
_STILL_PX, _MOVING_PX = 0.1, 1.0
# A frozen picture keeps this share of its correlation with its first frame.
_UNCHANGED = 0.85
# Its speed until then is taken over this time.
_SPEED_S = 0.25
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
    # How far the picture has moved in all, by each recent time that it moved; and the last picture.
    ways: deque[tuple[float, np.ndarray]] = field(default_factory=deque)
    moved: Picture | None = None
    # The best correlation with that picture since.
    likeness: float = 0.0

    def stopped(self, step: Step) -> float | None:
        """`Step.stopped_from_rad_s`, for the step that `stride` leads to."""
        now_s, shifts_px = step.clock_s, _shifts_px(self.stride, step.picture)
        assert step.link
        if not self.ways or now_s <= self.ways[-1][0]:
            self.ways, self.moved = deque([(self.last.clock_s, np.zeros(2))]), self.last.picture
            self.likeness = 0.0
        assert self.moved
        (first_s, first_px), (last_s, last_px) = self.ways[0], self.ways[-1]
        speed_px_s = float(np.linalg.norm(last_px - first_px)) / max(last_s - first_s, 1e-9)
        expected_px = speed_px_s * (now_s - last_s)
        # Once still, it must clearly move, or one noisy frame would end a freeze.
        was_still = self.last.stopped_from_rad_s is not None
        limit_px = _MOVING_PX if was_still else np.clip(expected_px / 4, _STILL_PX, _MOVING_PX)
        # Flow from a keyframe is too noisy to tell, so a small shift is measured again, directly.
        is_far = np.abs(shifts_px).max() > 3 * limit_px + 1
        if is_far or shift_px(self.moved, step.link) > limit_px:
            self.moved, self.likeness = step.picture, 0.0
            self.ways.append((now_s, last_px + shifts_px.mean(axis=0)))
            while self.ways[1][0] < now_s - _SPEED_S:
                self.ways.popleft()
            return None
        likeness = step.picture.correlation(self.moved)
        self.likeness = max(self.likeness, likeness)
        if likeness < _UNCHANGED * self.likeness:
            # It changes without moving, as when cloud clears, so it is live.
            self.ways.clear()
            return None
        # Until it would have moved well past the limit, it may only be slow.
        shows = now_s - last_s > _SPEED_S or expected_px > 4 * _STILL_PX
        return speed_px_s / step.picture.camera.fx_px if shows else None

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
            if link := follow(
                chain.key, step.picture, chain.stride @ chain.homography, chain.homography
            ):
                break
        else:
            step.key = Keyframe.of(step.picture, self._fixed(step))
            patient = [chain for chain in self._chains[:1] if not _is_cold(chain.last, step)]
            self._chains = [*patient, _Chain(step.key, step, np.eye(3), np.eye(3))]
            return

        step.link, self._chains = link, [chain]
        chain.stride = link.homography @ np.linalg.inv(chain.homography)
        step.stopped_from_rad_s = chain.stopped(step)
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


def _is_cold(last: Step, step: Step) -> bool:
    late = step.time_s is None or abs(step.seconds_since(last)) > _PATIENCE_S
    return late and step.number - last.number >= _PATIENCE_FRAMES


def _shifts_px(homography: np.ndarray, picture: Picture) -> np.ndarray:
    return moved_px(homography, picture.quarters_px) - picture.quarters_px
