"""What is known of a frame, to the solver's prior: a mixture of Gaussians.

Each thing that may be wrong has a few cases, such as a lens that is as calibrated and one that is
not. Every combination of cases is a component. The measurements choose among them.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from uav_matcher.config import LocalizeSettings
from uav_matcher.maps.format import Header
from uav_matcher.records import Prior
from uav_matcher.registration.pose import (
    FOCAL,
    PARAMETERS,
    RADIAL,
    RELIEF,
    SLOPE,
    STRETCH,
    TERRAIN,
    TILT,
    Pose,
)

# The probability that a given attitude, a calibration or a terrain model is grossly wrong.
_FAULT = 0.03
# With no tilt given: a camera that is meant to look down, and its probability; or any tilt.
_DOWNWARD_DEG, _DOWNWARD, _ANY_TILT_DEG = 5.0, 0.7, 25.0
# Slopes have heavy tails, so their prior is rings of Gaussians. Each has a probability for even
# ground and one for hilly ground, and a radius and a sigma in multiples of `ground_slope_deg`.
_SLOPE_RINGS = (0.64, 0.02, 0, 1), (0.17, 0.05, 3, 1.5), (0.02, 0.05, 6.5, 2), (0.01, 0.04, 12, 3)
# The curvature of hilly ground within one view, in the same multiples. A hillside may be steep
# where it hardly bends, so this is the same in every ring.
_CURVATURE = 1.2
# Lenses and maps stretch by this share without any slope.
_USUAL_STRETCH = 0.005
# A terrain model leans by about the map's own error over this distance: 0.2° by default.
_TERRAIN_LEAN_RUN_M = 1500
# Of the log focal length, the radial term and the terrain's scale: as given, and if wrong.
_SCALE_SIGMAS = 0.015, 0.4
_SCALES = [FOCAL, RADIAL, TERRAIN]
# How far a track's tilt and slope may be off, and the ground may bend.
_KNOWN_RAD = math.radians(2)
_FREE_SIGMA = 3e4


@dataclass(frozen=True)
class PosePrior:
    """Each component has a weight, a slope, and a kind, whose `sigmas` it shares with others."""

    tilt_rad: np.ndarray
    log_weights: np.ndarray
    slopes: np.ndarray
    kinds: np.ndarray
    sigmas: np.ndarray
    # For `attitude`, `lens` and `terrain`: which components take it to be wrong.
    faults: dict[str, np.ndarray]
    # The expected focal length, radial term and terrain scale.
    scales: np.ndarray = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def around(cls, pose: Pose) -> "PosePrior":
        """One Gaussian, for a pose whose tilt, slope and lens are known from earlier frames."""
        sigmas, values = np.full((1, PARAMETERS), _FREE_SIGMA), pose.parameters
        sigmas[:, TILT] = sigmas[:, SLOPE] = sigmas[:, RELIEF] = _KNOWN_RAD
        sigmas[:, STRETCH], sigmas[:, _SCALES] = _USUAL_STRETCH, _SCALE_SIGMAS[0]
        faults, kinds = {"attitude": np.zeros(1, bool)}, np.zeros(1, int)
        return cls(
            values[TILT], np.zeros(1), values[None, SLOPE], kinds, sigmas, faults, values[_SCALES]
        )

    def means(self, slope: np.ndarray) -> np.ndarray:
        """(components, parameters), for a model that is linearised at this slope.

        A map foreshortens a slope s by s² / 2. The linear model misses that, so it is expected to
        show as a stretch. This is all that tells a slope from a tilt, and it leaves two signs.
        """
        means, (east, north) = np.zeros((len(self.kinds), PARAMETERS)), (self.slopes - slope).T
        means[~self.faults["attitude"], TILT], means[:, SLOPE] = self.tilt_rad, self.slopes
        means[:, _SCALES] = self.scales
        means[:, STRETCH.start], means[:, STRETCH.start + 1] = (
            (east**2 - north**2) / 4,
            east * north / 2,
        )
        return means

    @cached_property
    def overall(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sigmas of the whole mixture."""
        weights, means = np.exp(self.log_weights), self.means(np.zeros(2))
        mean = weights @ means
        return mean, np.sqrt(weights @ (self.sigmas[self.kinds] ** 2 + (means - mean) ** 2))


@dataclass(frozen=True)
class _Case:
    probability: float
    is_fault: bool
    sigmas: tuple[float, ...]
    # Of a ground: the radius of its ring.
    slope: float = 0


def pose_prior(prior: Prior, header: Header, settings: LocalizeSettings) -> PosePrior:
    given = prior.pitch_deg is not None, prior.roll_deg is not None
    tilt_rad = np.radians([prior.pitch_deg or 0, prior.roll_deg or 0])
    return replace(_level_prior(given, header, settings), tilt_rad=tilt_rad)


@lru_cache(8)
def _level_prior(given: tuple[bool, bool], header: Header, settings: LocalizeSettings) -> PosePrior:
    as_given, if_wrong = _SCALE_SIGMAS
    lenses = [_Case(1 - _FAULT, False, (as_given,)), _Case(_FAULT, True, (if_wrong,))]
    combinations = list(product(_tilts(given, settings), lenses, _grounds(header, settings)))
    sigmas, components = np.full((len(combinations), PARAMETERS), _FREE_SIGMA), []
    for kind, (row, (tilt, lens, ground)) in enumerate(zip(sigmas, combinations, strict=True)):
        row[TILT], row[[FOCAL, RADIAL]] = tilt.sigmas, lens.sigmas
        row[SLOPE], row[RELIEF], row[TERRAIN] = ground.sigmas
        row[STRETCH] = math.hypot(_USUAL_STRETCH, ground.slope * ground.sigmas[0] / 2)
        # Two sigmas apart, and an even number, so that each slope has its opposite.
        count = 2 * round(math.pi * ground.slope / ground.sigmas[0] / 2) or 1
        weight = tilt.probability * lens.probability * ground.probability / count
        for angle in 2 * math.pi * np.arange(count) / count:
            components.append(
                (weight, kind, *(ground.slope * f(angle) for f in (math.cos, math.sin)))
            )
    table = np.array(components)
    weights, kinds = table[:, 0], table[:, 1].astype(int)
    wrong = np.array([[case.is_fault for case in cases] for cases in combinations])[kinds].T
    faults = dict(zip(("attitude", "lens", "terrain"), wrong, strict=True))
    return PosePrior(
        np.zeros(2), np.log(weights / weights.sum()), table[:, 2:], kinds, sigmas, faults
    )


def _tilts(given: tuple[bool, bool], settings: LocalizeSettings) -> list[_Case]:
    """A tilt that is wrong is as good as none."""
    unknown = (_DOWNWARD, _DOWNWARD_DEG), (1 - _DOWNWARD, _ANY_TILT_DEG)
    right = [
        _Case(
            p * (1 - _FAULT),
            False,
            tuple(np.radians(np.where(given, settings.tilt_sigma_deg, deg))),
        )
        for p, deg in ([(1, 0)] if all(given) else unknown)
    ]
    wrong = [_Case(p * _FAULT, True, (math.radians(deg),) * 2) for p, deg in unknown]
    return right + wrong * any(given)


def _grounds(header: Header, settings: LocalizeSettings) -> list[_Case]:
    """Their sigmas are of the slope, the relief and the terrain's scale."""
    usual, (as_given, if_wrong) = math.tan(math.radians(settings.ground_slope_deg)), _SCALE_SIGMAS
    if header.has_terrain:
        lean = min(header.georeference_sigma_m / _TERRAIN_LEAN_RUN_M + 1e-4, usual)
        # In the last, roofs and trees stand above a model of the bare ground.
        return [
            _Case(1 - _FAULT, False, (lean, lean, as_given)),
            _Case(_FAULT, True, (lean, lean, if_wrong)),
            _Case(_FAULT, False, (usual, usual / 5, as_given)),
        ]
    bends = _USUAL_STRETCH / 2, usual * _CURVATURE
    return [
        _Case(probability, False, (usual * sigma, bend, as_given), usual * radius)
        for *probabilities, radius, sigma in _SLOPE_RINGS
        for probability, bend in zip(probabilities, bends, strict=True)
        if usual * radius < 1
    ]
