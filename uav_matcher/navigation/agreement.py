"""Several frames deciding together where one cannot.

Two frames agree on their places if, laid on the map there, they show the same ground where they
overlap. That needs no times and no odometry. Ground seen twice is still one witness, so a frame
gains only what earlier ones matched outside its own view.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from uav_matcher.localize.likelihood import LEAST_LOG_ODDS, Candidate, lead, ranked
from uav_matcher.localize.localizer import Localizer
from uav_matcher.records import Fix, Frame, Prior, Refusal
from uav_matcher.registration.rectify import RectifiedImage
from uav_matcher.registration.surfaces import correlate_blocks

_FRAMES, _PLACES_PER_FRAME = 3, 3
# A frame needs these log odds of its own, or it would be only carried along.
_LEAST_OWN_LOG_ODDS = -4.0
# The blocks' lead. Two frames of one camera are far more alike than a frame and a map.
_LEAST_OVERLAP_LEAD = 10.0


@dataclass(frozen=True)
class _Sighting:
    """A frame on the map, where its inliers lie, and its log odds with those of earlier frames."""

    view: RectifiedImage
    inliers_m: np.ndarray
    log_odds: float
    is_fix: bool

    @classmethod
    def of(cls, candidate: Candidate, is_fix: bool) -> "_Sighting":
        fit = candidate.registration
        inliers_m = fit.cells.points_m[candidate.inliers, :2]
        return cls(fit.rectified, inliers_m, candidate.log_odds, is_fix)


class Agreement:
    """Locates frames in the order they were taken. A frame that decides alone is not changed."""

    def __init__(self, localizer: Localizer) -> None:
        self._localizer = localizer
        self._earlier: deque[list[_Sighting]] = deque(maxlen=_FRAMES)

    def forget(self) -> None:
        self._earlier.clear()

    def locate(
        self, frame: Frame, prior: Prior | None = None, quick: bool = False
    ) -> Fix | Refusal:
        prior = prior or Prior()
        if isinstance(found := self._localizer.candidates(frame, prior, quick), Refusal):
            self._earlier.append([])
            return found
        if isinstance(outcome := self._localizer.decide(frame, prior, found), Refusal):
            found = list(map(self._supported, found))
            outcome = self._localizer.decide(frame, prior, found)

        plain = [c for c in found if not c.registration.is_mirrored]
        if isinstance(outcome, Fix):
            fixed = min(
                plain,
                key=lambda c: np.linalg.norm(c.registration.pose.position_m - outcome.position_m),
            )
            self._earlier.append([_Sighting.of(fixed, True)])
        else:
            # A match that was refused has a rival, and must not vouch for later frames.
            faint = [] if any(c.is_match for c in found) else plain
            faint = ranked(faint)[:_PLACES_PER_FRAME]
            self._earlier.append([_Sighting.of(c, False) for c in faint if c.log_odds > 0])
        return outcome

    def _supported(self, candidate: Candidate) -> Candidate:
        fit = candidate.registration
        if fit.is_mirrored or candidate.log_odds < _LEAST_OWN_LOG_ODDS:
            return candidate
        if not (earlier := self._overlapped(fit.rectified)):
            return candidate
        if earlier.is_fix:
            # Enough to be a match, and to outweigh an equal rival.
            return replace(
                candidate, support=max(LEAST_LOG_ODDS - _LEAST_OWN_LOG_ODDS, candidate.log_odds)
            )
        return replace(
            candidate, support=earlier.log_odds * _unseen_share(fit.rectified, earlier.inliers_m)
        )

    def _overlapped(self, view: RectifiedImage) -> _Sighting | None:
        """The latest sighting that shows the same ground where it overlaps this view."""
        for sightings in reversed(self._earlier):
            for sighting in sightings:
                if not (blocks := correlate_blocks(view, sighting.view.on(view.window))):
                    continue
                if lead(blocks.shift_log_odds(view.pose), anywhere=True) >= _LEAST_OVERLAP_LEAD:
                    return sighting
        return None


def _unseen_share(view: RectifiedImage, points_m: np.ndarray) -> float:
    xy_px = np.rint(view.window.xy_px(points_m)).astype(int)
    x, y = xy_px.clip(0, (view.window.width - 1, view.window.height - 1)).T
    seen = np.isfinite(view.image[y, x]) & (xy_px == np.c_[x, y]).all(axis=1)
    return 1 - seen.sum() / max(len(seen), 1)
