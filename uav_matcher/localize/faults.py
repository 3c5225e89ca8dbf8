"""A registration, to warnings: what the picture contradicts, with the value that fits instead."""

import math

import numpy as np

from uav_matcher.geometry.camera import Camera
from uav_matcher.registration.pose import FOCAL, RADIAL, TERRAIN, TILT
from uav_matcher.registration.register import Registration

_SIGMAS = 3


def fitted_faults(fit: Registration, camera: Camera) -> tuple[str, ...]:
    mean, covariance = fit.posterior.moments
    given = np.zeros_like(mean)
    given[TILT] = fit.prior.tilt_rad
    differs = np.abs(mean - given) > _SIGMAS * np.sqrt(covariance.diagonal())
    pitch_deg, roll_deg = np.degrees(mean[TILT])
    focal_px = camera.fx_px * math.exp(mean[FOCAL])
    field_deg = math.degrees(2 * math.atan(camera.width_px / 2 / focal_px))
    lens = f"{focal_px:.0f} px, which is {field_deg:.0f}° across"
    findings = [
        ("attitude", TILT, f"tilt is wrong: pitch {pitch_deg:.0f}° and roll {roll_deg:.0f}° fit"),
        ("lens", FOCAL, f"focal length is wrong: {lens}, fits"),
        ("lens", RADIAL, f"distortion is wrong: adding {-mean[RADIAL]:+.2f} to k1 fits"),
        ("terrain", TERRAIN, f"terrain is wrong: {1 + mean[TERRAIN]:.2f} times its heights fit"),
    ]
    return tuple(
        f"the given {text}"
        for fault, parameters, text in findings
        if differs[parameters].any() and fit.posterior.weights[fit.prior.faults[fault]].sum() > 0.5
    )
