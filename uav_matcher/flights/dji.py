"""What DJI's numbers mean, in photos and subtitles alike."""

import math

import numpy as np

from uav_matcher.aircraft.mounting import GIMBAL_FROM_CAMERA
from uav_matcher.aircraft.ned import from_ned_angles
from uav_matcher.geodesy import camera_angles
from uav_matcher.records import Prior


def gimbal_prior(
    height_m: float | None, roll_deg: float | None, pitch_deg: float | None, yaw_deg: float | None
) -> Prior:
    """Pitch −90 is straight down. There a roll of 180° comes with a yaw that is turned round."""
    height_m = height_m if height_m and height_m > 0 else None
    # Some models write zeros for a gimbal that they do not record.
    if pitch_deg is None or not (roll_deg or pitch_deg or yaw_deg):
        return Prior(agl_m=height_m)
    gimbal = from_ned_angles(*np.radians([roll_deg or 0, pitch_deg, yaw_deg or 0]))
    yaw, pitch, roll = map(math.degrees, camera_angles(gimbal @ GIMBAL_FROM_CAMERA))
    return Prior(None, None, None, height_m, None if yaw_deg is None else yaw, pitch, roll)


def focal_px(equivalent_mm: float, size_px: tuple[int, int]) -> float:
    """From a 35 mm equivalent. That is of the whole sensor, of which 16:9 is a strip of 4:3."""
    long_px, short_px = max(size_px), min(size_px)
    sensor_px = short_px if long_px < 1.6 * short_px else 0.75 * long_px
    return equivalent_mm * math.hypot(long_px, sensor_px) / math.hypot(36, 24)


def place(lat: float | None, lon: float | None) -> tuple[float, float] | None:
    """Zeros are written for no fix."""
    if lat is None or lon is None or not (lat or lon):
        return None
    return (lat, lon) if abs(lat) <= 90 and abs(lon) <= 180 else None
