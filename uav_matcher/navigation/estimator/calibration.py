"""An estimate, to the `aircraft` settings that the flight has shown."""

from dataclasses import dataclass

import numpy as np

from uav_matcher.config import AircraftSettings
from uav_matcher.navigation.estimator.state import FIXEDNESS, MOUNT, TIME_OFFSET, Estimate, wrapped

# A value is shown once its sigma is under the first. It contradicts a setting that is further off
# than the second, and than three sigmas.
_LIMITS = {
    "mount_yaw_deg": (6.0, 15.0),
    "mount_pitch_deg": (3.0, 5.0),
    "mount_roll_deg": (3.0, 5.0),
    "time_offset_s": (0.05, 0.05),
}

FITTED_SETTINGS = tuple(_LIMITS)


@dataclass(frozen=True)
class Calibration:
    """`mount` is None until the flight shows it. `values` has each shown setting, and its sigma.

    Where the attitude that is given `is_cameras` own, the angles are that attitude's error.
    """

    given: AircraftSettings
    is_cameras: bool
    mount: str | None
    values: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, estimate: Estimate, given: AircraftSettings, first: Estimate) -> "Calibration":
        """`first` is the estimate before any frame."""
        states = np.r_[MOUNT, TIME_OFFSET]
        units, sigmas = np.r_[np.degrees(np.ones(3)), 1], estimate.sigmas(states)
        means = np.r_[
            wrapped(estimate.mean[MOUNT]), estimate.mean[TIME_OFFSET] + given.time_offset_s
        ]
        # A given value that the flight has not tested keeps nearly the sigma that it began with.
        learnt = np.abs(sigmas / first.sigmas(states) - 1) > 0.1
        values = {
            name: (float(mean), float(sigma))
            for name, mean, sigma, is_learnt in zip(
                _LIMITS, means * units, sigmas * units, learnt, strict=True
            )
            if is_learnt and sigma < _LIMITS[name][0]
        }
        fixedness, sigma = estimate.mean[FIXEDNESS[0]], estimate.sigmas(FIXEDNESS)[0]
        # A camera that is stabilised about one axis only is neither.
        kinds = (
            kind
            for kind, at in (("stabilised", 0), ("fixed", 1))
            if abs(fixedness - at) + 2 * sigma < 0.3
        )
        return cls(given, given.mount == "gimbal", next(kinds, None), values)

    def facts(self) -> dict[str, str]:
        """For the node's diagnostics."""
        shown = {name: f"{mean:.3g} ± {sigma:.2g}" for name, (mean, sigma) in self.values.items()}
        every = {"mount": None if self.is_cameras else self.mount} | dict.fromkeys(_LIMITS) | shown
        return {f"fitted_{name}": text or "not shown yet" for name, text in every.items()}

    def contradictions(self) -> tuple[str, ...]:
        given, found = self.given, []
        if given.mount in ("fixed", "stabilised") and self.mount not in (None, given.mount):
            found.append(f"aircraft.mount is wrong: {self.mount} fits")
        for name, (mean, sigma) in self.values.items():
            is_angle = name.endswith("_deg")
            off = mean - getattr(given, name)
            off = (off + 180) % 360 - 180 if is_angle else off
            if abs(off) < max(3 * sigma, _LIMITS[name][1]) or (
                is_angle and given.mount == "unknown"
            ):
                continue
            if self.is_cameras and is_angle:
                found.append(f"the given {name.split('_')[1]} is wrong: adding {mean:+.0f}° fits")
            else:
                found.append(f"aircraft.{name} is wrong: {mean:.3g} fits")
        return tuple(found)
