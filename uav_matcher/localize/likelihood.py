"""A registration, to the log odds that it shows the true place rather than a chance likeness.

They are linear in a few measures, with weights that `benchmarks/decision.py` fits.
"""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from uav_matcher.features.hardnet import HardNet
from uav_matcher.features.sessions import MODELS
from uav_matcher.localize.verify import verified_patches
from uav_matcher.records import Method
from uav_matcher.registration.register import Registration

WEIGHTS_FILE = MODELS / "likelihood.json"
# A fix is right with at least this probability.
LEAST_PROBABILITY = 0.995
LEAST_LOG_ODDS = math.log(LEAST_PROBABILITY / (1 - LEAST_PROBABILITY))
# In steps of shift: the peak lies within the first, and sidelobes from the second on.
_PEAK_STEPS, _SIDELOBE_STEPS = 1.5, 3.0
# With this share of a frame agreeing, no other pose can explain much more of it.
_WHOLE = 0.8


class Measures(NamedTuple):
    constant: float
    # The root of the ground in view, in independent measurements. Chance adds up with it, and it is
    # how ground that disagrees counts against a place.
    extent: float
    # The peak's lead over its highest sidelobe. A road or a furrow fits at other shifts too.
    cells: float
    blocks: float
    patches: float = 0


_WEIGHTS = Measures(**json.loads(WEIGHTS_FILE.read_text()))


@dataclass(frozen=True)
class Candidate:
    """`network` is the keypoints' HardNet, which gives a second opinion on the dense one."""

    registration: Registration
    method: Method
    searched_m2: float
    network: HardNet

    @cached_property
    def measures(self) -> Measures:
        fit = self.registration
        needed = (LEAST_LOG_ODDS - self._weighed(self._quick_measures)) / _WEIGHTS.patches
        patches = verified_patches(self.network, fit.rectified.image, fit.picture, needed)
        return self._quick_measures._replace(patches=patches)

    @property
    def prior_log_odds(self) -> float:
        """The more places were searched, the less probable is each."""
        return -math.log(max(self.searched_m2 / self.registration.rectified.area_m2, 1))

    @cached_property
    def log_odds(self) -> float:
        """Patches are slow, so they only settle doubt: they count up to twice what a fix needs."""
        if (quick := self._weighed(self._quick_measures)) >= 2 * LEAST_LOG_ODDS:
            return quick
        return min(self._weighed(self.measures), 2 * LEAST_LOG_ODDS)

    @property
    def is_match(self) -> bool:
        return self.log_odds >= LEAST_LOG_ODDS

    @cached_property
    def inliers(self) -> np.ndarray:
        """Which cells are more probably in place than changed."""
        return self.registration.cells.log_odds(self.registration.pose) > 1

    @property
    def is_beyond_doubt(self) -> bool:
        """Whether it is strong, and nearly all of the frame agrees. A wrong tilt fits a part."""
        fit = self.registration
        is_whole = len(fit.agreeing_cells.rays) >= _WHOLE * len(fit.cells.rays)
        return is_whole and self.log_odds > 2 * LEAST_LOG_ODDS

    @cached_property
    def _quick_measures(self) -> Measures:
        fit = self.registration
        cells, blocks = (_lead(part.shift_log_odds(fit.pose)) for part in (fit.cells, fit.blocks))
        return Measures(1, math.sqrt(fit.cells.witnesses), cells, blocks)

    def _weighed(self, measures: Measures) -> float:
        return float(np.dot(_WEIGHTS, measures)) + self.prior_log_odds


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    """The best first."""
    return sorted(candidates, key=lambda c: -c.log_odds)


def _lead(shift_log_odds: np.ndarray) -> float:
    """Of the peak over its highest sidelobe. The peak is at no shift."""
    offsets = np.indices(shift_log_odds.shape).reshape(2, -1)
    values = shift_log_odds.ravel()
    steps = np.hypot(*(offsets.T - offsets[:, len(values) // 2]).T)
    return float(values[steps < _PEAK_STEPS].max() - values[steps >= _SIDELOBE_STEPS].max())
