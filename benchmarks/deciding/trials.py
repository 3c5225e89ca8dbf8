"""A ground, to random frames of it: with a true match, mirrored, or sought in a wrong place."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from deciding.grounds import ORIGIN, PIXEL_M
from uav_matcher import Camera, Frame, Prior
from uav_matcher.registration.pose import Pose
from uav_matcher.registration.register import Registration
from uav_matcher.simulation.landscape import rolling_hills
from uav_matcher.simulation.optics import expose, sample, trace

TRUE, MIRRORED, MISPLACED = "true", "mirrored", "misplaced"

_FRAME_PX = 384, 256
# The map pixels that a frame covers, from 30 to 170 m up with a 90° lens.
_VIEW_PX = 8_000, 200_000
_RADIUS_M = 100.0


@dataclass(frozen=True)
class Trial:
    kind: str
    frame: Frame
    prior: Prior
    truth: Pose

    def errors_m(self, fit: Registration) -> np.ndarray:
        """How far from its true ground each cell is laid."""
        if self.kind == MIRRORED:
            return np.array([math.inf])
        hits_m = (
            pose.position_m[:2] + pose.reaches_m(fit.cells.rays) for pose in (fit.pose, self.truth)
        )
        return np.hypot(*np.subtract(*hits_m).T)


def trials(flown: np.ndarray, kinds: list[str], rng: np.random.Generator) -> Iterator[Trial]:
    """One of each kind listed."""
    half_m = np.array(flown.shape[::-1]) * PIXEL_M / 2
    for kind in kinds:
        focal_px = _FRAME_PX[0] / 2 / math.tan(math.radians(rng.uniform(55, 100)) / 2)
        camera = Camera(*_FRAME_PX, focal_px, focal_px, *((side - 1) / 2 for side in _FRAME_PX))
        view_px = math.exp(rng.uniform(*np.log(_VIEW_PX)))
        pitch_deg = rng.uniform(0, 50) * (rng.random() < 0.2)
        angles_deg = np.array([rng.uniform(0, 360), pitch_deg, 0]) + rng.normal(0, 4, 3)
        range_m = PIXEL_M * focal_px * math.sqrt(view_px / math.prod(_FRAME_PX))
        height_m = range_m * math.cos(math.radians(pitch_deg)) ** 1.5
        ahead = Pose(np.array([0, 0, height_m]), np.radians(angles_deg))
        centre_m = rng.uniform(-0.8, 0.8, 2) * half_m
        truth = ahead.moved(centre_m - ahead.reaches_m(np.array([[0, 0, 1.0]]))[0])

        def hills(
            east_m: np.ndarray, north_m: np.ndarray, at_m: np.ndarray = centre_m
        ) -> np.ndarray:
            return 0.4 * (rolling_hills(east_m, north_m) - rolling_hills(*at_m))

        hits_m = trace(camera, truth.position_m, angles_deg, hills if rng.random() < 0.2 else None)
        greys = sample(flown, (hits_m * (1, -1) + half_m) / PIXEL_M - 0.5)
        image = expose(greys, rng, rng.uniform(0.3, 1), rng.uniform(0, 12) * (rng.random() < 0.2))
        if kind == MIRRORED:
            image = image[:, ::-1].copy()
        yield Trial(kind, Frame(image, camera), _prior(kind, truth, pitch_deg, half_m, rng), truth)


def _prior(
    kind: str, truth: Pose, pitch_deg: float, half_m: np.ndarray, rng: np.random.Generator
) -> Prior:
    known = {"agl_m": truth.height_m * rng.lognormal(0, 0.1)}
    yaw_deg, *tilt_deg = np.degrees(truth.angles_rad) + rng.normal(0, (5, 2, 2))
    if rng.random() < 0.9:
        known["yaw_deg"] = yaw_deg
    if pitch_deg or rng.random() < 0.5:
        known["pitch_deg"], known["roll_deg"] = tilt_deg
    centre_m = truth.position_m[:2] + rng.uniform(-0.5, 0.5, 2) * _RADIUS_M
    if kind == MISPLACED:
        # Half the ground's width and height away.
        centre_m = (centre_m + 2 * half_m) % (2 * half_m) - half_m
    if kind == MISPLACED or rng.random() < 0.7:
        known["lat"], known["lon"] = ORIGIN.to_lat_lon(*centre_m)
        known["radius_m"] = _RADIUS_M
    return Prior(**known)
