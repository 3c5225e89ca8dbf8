"""A flight with known poses, rendered over imagery and saved as a real one would be."""

import csv
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml
from tqdm import tqdm

from uav_matcher.camera import Camera
from uav_matcher.errors import InputError
from uav_matcher.files import replacing
from uav_matcher.flights.bags.writer import write_bag
from uav_matcher.flights.ground import RasterGround
from uav_matcher.flights.optics import expose
from uav_matcher.flights.route import figure_of_eight, read_route, stations
from uav_matcher.maps.grid import Bounds
from uav_matcher.maps.imagery import Imagery, level_greys
from uav_matcher.maps.raster import Raster
from uav_matcher.maps.terrain import Terrain

DEFAULT_CAMERA = Camera(640, 480, 420.0, 420.0, 319.5, 239.5)

# The localiser keeps no more detail than this.
_LARGEST_FRAME_PX = 1920 * 1080
_TRUTH = ("file", "time_s", "lat", "lon")
_TELEMETRY = ("agl_m", "yaw_deg", "pitch_deg", "roll_deg")
_CIRCLE = ("prior_lat", "prior_lon", "prior_radius_m")
_LISTINGS = {"aided": (*_TELEMETRY, *_CIRCLE), "cold": _TELEMETRY, "bare": ()}
_MARKER = "simulation.yaml"


@dataclass(frozen=True)
class Simulation:
    """Pairs are the values at the route's start and end. Noise is 1σ."""

    frames: int = 60
    speed_m_s: float = 15.0
    height_m: tuple[float, float] = (100.0, 100.0)
    pitch_deg: tuple[float, float] = (0.0, 0.0)
    wobble_deg: float = 3.0
    blur_px: float = 0.0
    light: float = 1.0
    height_noise: float = 0.1
    yaw_noise_deg: float = 5.0
    tilt_noise_deg: float = 2.0
    prior_radius_m: float = 100.0
    unlogged: tuple[str, ...] = ()
    seed: int = 0


@dataclass(frozen=True)
class Scene:
    """The frames show `other_date` if there is one. The default route is a figure of eight."""

    imagery: Path
    dem: Path | None = None
    other_date: Path | None = None
    route: Path | None = None


def simulate_flight(
    scene: Scene,
    folder: Path,
    simulation: Simulation,
    camera: Camera = DEFAULT_CAMERA,
    bag: bool = False,
) -> None:
    """Writes frames/, camera.yaml, the three listings, truth.csv with the exact poses, and bag/."""
    if (excess := math.sqrt(camera.width_px * camera.height_px / _LARGEST_FRAME_PX)) > 1:
        camera = camera.resized(round(camera.width_px / excess), round(camera.height_px / excess))
    mapped = Imagery(scene.imagery)
    flown = Imagery(scene.other_date) if scene.other_date else mapped
    terrain = Terrain(scene.dem) if scene.dem else None
    level_greys([flown])
    ground = RasterGround(flown, terrain, mapped.centre)
    bounds_m = _shared_bounds_m([mapped, flown, *([terrain] if terrain else [])])
    flown_m, positions_m, agls_m, angles_deg = _poses(scene, simulation, ground, bounds_m)

    _claim(folder, simulation)
    camera.save(folder / "camera.yaml")
    rng, truths, logs = np.random.default_rng([simulation.seed, 1]), [], []
    for index in tqdm(range(simulation.frames), "Rendering", unit="frame", disable=None):
        image = ground.photograph(camera, positions_m[index], angles_deg[index])
        image = expose(image, rng, simulation.light, simulation.blur_px)
        name = f"frames/{index:05}.jpg"
        (folder / name).write_bytes(cv2.imencode(".jpg", image)[1].data)

        east_m, north_m, _ = positions_m[index].tolist()
        yaw_deg, *tilt_deg = angles_deg[index]
        yaw_deg = (yaw_deg - ground.origin.true_north_deg(east_m, north_m)) % 360
        lat, lon = ground.origin.to_lat_lon(east_m, north_m)
        values = (
            name,
            flown_m[index] / simulation.speed_m_s,
            lat,
            lon,
            agls_m[index],
            yaw_deg,
            *tilt_deg,
        )
        truths.append(dict(zip(_TRUTH + _TELEMETRY, values, strict=True)))
        # Evenly over the part of the circle that leaves room for the fix's own error.
        offset_m = (
            0.7
            * simulation.prior_radius_m
            * np.sqrt(rng.random())
            * np.exp(2j * np.pi * rng.random())
        )
        centre = ground.origin.to_lat_lon(east_m + offset_m.real, north_m + offset_m.imag)
        circle = dict(zip(_CIRCLE, (*centre, simulation.prior_radius_m), strict=True))
        logs.append(_logged(truths[-1], simulation, rng) | circle)

    _write_listing(folder / "truth.csv", _TELEMETRY, truths)
    for name, columns in _LISTINGS.items():
        logged = tuple(column for column in columns if column not in simulation.unlogged)
        _write_listing(folder / f"{name}.csv", logged, logs)
    if bag:
        write_bag(folder / "cold.csv", folder / "bag")


def _shared_bounds_m(rasters: list[Raster]) -> Bounds:
    """Around the first one's centre."""
    west, south, east, north = rasters[0].bounds_m(rasters[0].centre)
    for raster in rasters[1:]:
        edges_m = raster.bounds_m(rasters[0].centre)
        west, south = max(west, edges_m[0]), max(south, edges_m[1])
        east, north = min(east, edges_m[2]), min(north, edges_m[3])
        if not (west < east and south < north):
            raise InputError(f"{raster.path}: does not overlap {rasters[0].path.name}")
    return west, south, east, north


def _poses(
    scene: Scene, simulation: Simulation, ground: RasterGround, bounds_m: Bounds
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each frame: the distance flown, the position, the height above ground, and the angles."""
    if scene.route:
        points_m = read_route(scene.route, ground.origin)
        if not ((points_m >= bounds_m[:2]) & (points_m <= bounds_m[2:])).all(axis=1).any():
            raise InputError(
                f"{scene.route}: lies off the imagery; points are [longitude, latitude]"
            )
    else:
        ahead = math.tan(math.radians(min(max(map(abs, simulation.pitch_deg)), 60)))
        points_m = figure_of_eight(bounds_m, max(simulation.height_m) * (1 + ahead))
    flown_m, places_m, yaw_deg = stations(points_m, simulation.frames)

    under_m = np.array([ground.height_at_m(*place_m) for place_m in places_m])
    if np.isnan(under_m).any():
        lat, lon = ground.origin.to_lat_lon(*places_m[np.isnan(under_m)][0])
        raise InputError(f"{scene.dem}: has no height under the route at {lat:.5f}, {lon:.5f}")
    agls_m = np.linspace(*simulation.height_m, simulation.frames)
    tilt_deg = np.random.default_rng(simulation.seed).normal(
        0, simulation.wobble_deg, places_m.shape
    )
    tilt_deg[:, 0] += np.linspace(*simulation.pitch_deg, simulation.frames)
    return flown_m, np.c_[places_m, under_m + agls_m], agls_m, np.c_[yaw_deg, tilt_deg]


def _claim(folder: Path, simulation: Simulation) -> None:
    """A real flight's folder has the same file names, and must not be written over."""
    if folder.is_dir() and any(folder.iterdir()) and not (folder / _MARKER).is_file():
        raise InputError(f"{folder}: holds files that are not a simulation; name a new folder")
    (folder / "frames").mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).write_text(yaml.safe_dump(asdict(simulation), sort_keys=False))
    # An interrupted run must not leave the earlier poses beside the new frames.
    for name in ("truth", *_LISTINGS):
        (folder / f"{name}.csv").unlink(missing_ok=True)
    # By name, so that nothing that the user has put there goes with them.
    for name in ("bag.mcap", "metadata.yaml"):
        (folder / "bag" / name).unlink(missing_ok=True)
    if (folder / "bag").is_dir():
        (folder / "bag").rmdir()


def _logged(
    truth: dict[str, Any], simulation: Simulation, rng: np.random.Generator
) -> dict[str, Any]:
    return truth | {
        "agl_m": truth["agl_m"] * rng.lognormal(0, simulation.height_noise),
        "yaw_deg": rng.normal(truth["yaw_deg"], simulation.yaw_noise_deg) % 360,
        "pitch_deg": rng.normal(truth["pitch_deg"], simulation.tilt_noise_deg),
        "roll_deg": rng.normal(truth["roll_deg"], simulation.tilt_noise_deg),
    }


def _write_listing(path: Path, known: tuple[str, ...], rows: list[dict[str, Any]]) -> None:
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns := _TRUTH + known)
        for row in rows:
            numbers = (f"{row[c]:.{9 if c.endswith(('lat', 'lon')) else 3}f}" for c in columns[1:])
            writer.writerow([row["file"], *numbers])
