"""Heights, tilts and slopes that the real flights lack, on a synthetic scene with exact truth."""

import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from sites import ONE_THREAD

from uav_matcher import Camera, Fix, Frame, Localizer, Prior, build_map
from uav_matcher.flights.landscape import LANDSCAPE_PIXEL_M, draw_landscape
from uav_matcher.flights.simulate import Ground, weather
from uav_matcher.geodesy import LocalFrame

CAMERA = Camera(640, 360, 400.0, 400.0, 319.5, 179.5)
FRAMES = 20
# Height, pitch, the ground's slope (absent from the map), and whether height and heading are given.
CASES = [
    (40, 0, 0, True),
    (40, 0, 0, False),
    (250, 0, 0, True),
    (250, 0, 0, False),
    (100, 45, 0, True),
    (100, 45, 0, False),
    (120, 0, 10, True),
    (180, 0, 9, True),
    (240, 0, 7, True),
]


def errors_m(
    localizer: Localizer, ground: Ground, height_m: int, pitch_deg: int, slope_deg: int, aided: bool
) -> np.ndarray:
    rng = np.random.default_rng(0)
    if slope_deg:
        ground = replace(ground, height_m=lambda east_m, _: np.tan(np.radians(slope_deg)) * east_m)
    errors = []
    for east_m, north_m in rng.uniform(-200, 200, (FRAMES, 2)):
        position_m = np.array([east_m, north_m, height_m + np.tan(np.radians(slope_deg)) * east_m])
        angles_deg = np.array([rng.uniform(0, 360), rng.normal(pitch_deg, 2), rng.normal(0, 2)])
        image = weather(ground.photograph(CAMERA, position_m, angles_deg), rng)
        prior = Prior(agl_m=height_m * rng.uniform(0.8, 1.25), yaw_deg=rng.normal(angles_deg[0], 6))
        frame = Frame(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), CAMERA)
        if isinstance(fix := localizer.locate(frame, prior if aided else None), Fix):
            errors.append(np.hypot(*(fix.position_m - position_m)[:2]))
    return np.array(errors)


def main() -> None:
    mapped, flown = (
        Ground(draw_landscape(900, 900, 1, date), LANDSCAPE_PIXEL_M, LocalFrame(47.0, 8.0))
        for date in (0, 1)
    )
    print("| Height | Pitch | Slope | Given | Right | Wrong | Refused | Largest error |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        mapped.write_geotiff(Path(folder, "map.tif"))
        build_map(Path(folder, "map.tif"), Path(folder, "site.uavmap"))
        localizer = Localizer(Path(folder, "site.uavmap"), ONE_THREAD)
        for height_m, pitch_deg, slope_deg, aided in CASES:
            errors = errors_m(localizer, flown, height_m, pitch_deg, slope_deg, aided)
            print(
                f"| {height_m} m | {pitch_deg}° | {slope_deg}° "
                f"| {'height, heading' if aided else 'nothing'} | {np.sum(errors <= 25)} "
                f"| {np.sum(errors > 25)} | {FRAMES - len(errors)} "
                f"| {errors.max(initial=0):.1f} m |",
                flush=True,
            )


if __name__ == "__main__":
    main()
