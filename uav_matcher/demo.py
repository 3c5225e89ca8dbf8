"""The whole job on a synthetic scene, through the same files and calls as a real flight."""

import csv
from pathlib import Path

import cv2
import numpy as np

from uav_matcher.camera import Camera
from uav_matcher.flights.landscape import LANDSCAPE_PIXEL_M, draw_landscape
from uav_matcher.flights.report import save_run
from uav_matcher.flights.run import locate_flight
from uav_matcher.flights.score import Score
from uav_matcher.flights.simulate import Ground, weather
from uav_matcher.geodesy import LocalFrame
from uav_matcher.localize.localizer import Localizer
from uav_matcher.maps.builder import build_map

_SIZE_M = (640, 480)
_ORIGIN = LocalFrame(47.0, 8.0)
_CAMERA = Camera(640, 480, 420.0, 420.0, 319.5, 239.5)
_FRAMES = 30
_SEED = 7


def run_demo(folder: Path) -> Score:
    # Its own subfolder, so that a user's map.tif or camera.yaml is never overwritten.
    scene = folder / "synthetic"
    (scene / "frames").mkdir(parents=True, exist_ok=True)
    mapped, flown = (
        Ground(draw_landscape(*_SIZE_M, _SEED, date), LANDSCAPE_PIXEL_M, _ORIGIN) for date in (0, 1)
    )
    mapped.write_geotiff(scene / "map.tif")
    _fly(flown, scene)

    build_map(scene / "map.tif", scene / "site.uavmap")
    localizer = Localizer(scene / "site.uavmap")
    results = locate_flight(localizer, scene / "flight.csv")
    save_run(folder, localizer, results, title="A synthetic flight over a synthetic landscape")
    return Score.of(results)


def _fly(ground: Ground, scene: Path) -> None:
    """A figure of eight with a wobbling camera, a rough height and heading, and no position."""
    rng = np.random.default_rng(_SEED)
    _CAMERA.save(scene / "camera.yaml")
    with (scene / "flight.csv").open("w", newline="", encoding="utf-8") as file:
        listing = csv.writer(file)
        listing.writerow(["file", "time_s", "lat", "lon", "agl_m", "yaw_deg"])
        for index, phase in enumerate(np.linspace(0.2, 2 * np.pi, _FRAMES)):
            position_m = np.array([220, 140, 25]) * np.sin([phase, 2 * phase, phase]) + [0, 0, 100]
            yaw_deg = np.degrees(np.arctan2(220 * np.cos(phase), 280 * np.cos(2 * phase)))
            image = ground.photograph(_CAMERA, position_m, np.r_[yaw_deg, rng.normal(0, 5, 2)])
            name = f"frames/{index:03}.jpg"
            (scene / name).write_bytes(cv2.imencode(".jpg", weather(image, rng)[..., ::-1])[1].data)
            lat, lon = _ORIGIN.to_lat_lon(position_m[0], position_m[1])
            logged = (position_m[2] * rng.uniform(0.9, 1.1), (yaw_deg + rng.normal(0, 5)) % 360)
            listing.writerow([name, 4 * index, f"{lat:.8f}", f"{lon:.8f}", *np.round(logged, 1)])
