"""The scoreboard's simulated flights, made afresh from a seed so that nothing is tuned to them."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from uav_matcher.geometry.geodesy import LocalFrame
from uav_matcher.simulation.flight import Scene, Simulation, simulate_flight
from uav_matcher.simulation.ground import Ground
from uav_matcher.simulation.hazards import Hazards
from uav_matcher.simulation.landscape import LANDSCAPE_PIXEL_M, draw_with_relief, rolling_hills

from helpers.sites import MapSource
from scoring.cases import Case

SIMULATED = "Simulated scenes"

_ORIGIN, _SIDE_M, _LINE_M = LocalFrame(47.0, 8.0), 700, 300
# The wide hills have the same picture, enlarged to hold a view from 1,500 m.
_WIDE_PIXEL_M = 1.0
# Not 0, which a terrain model often uses for no data.
_GROUND_M = 10
_NO_TILT = ("pitch_deg", "roll_deg")


@dataclass(frozen=True)
class Flight:
    """Over `hills`, `wide hills`, `unmapped hills`, an `unmapped slope`, unmapped `buildings` and
    trees, or the `plain`, on another date than the map's.

    A tracked flight follows a straight line, so that its frames overlap."""

    name: str
    ground: str
    simulation: Simulation
    tracked: bool = False
    listing: str = "cold"

    @property
    def prefix(self) -> str:
        """Of the imagery's files."""
        return "wide_" if self.ground == "wide hills" else ""

    def folder(self, scenes: Path) -> Path:
        return scenes / f"flight-{self.name}"


def _stills(name: str, ground: str, listing: str = "cold", **options: object) -> Flight:
    return Flight(f"{ground}: {name}", ground, Simulation(20, **options), listing=listing)


def _video(name: str, hazards: Hazards | None = None, **options: object) -> Flight:
    simulation = Simulation(wobble_deg=0.5, hazards=hazards or Hazards(), **options)
    return Flight(name, "plain", simulation, tracked=True)


def flights(seed: int) -> list[Flight]:
    tilting, high = {"pitch_deg": (0, 45)}, {"height_m": (240, 240), "unlogged": _NO_TILT}
    every = [
        _stills("pitch 0° to 45°", "hills", **tilting),
        _stills("pitch 0° to 45°, nothing given", "hills", "bare", **tilting),
        _stills("any heading, height 30 % off", "hills", yaw_noise_deg=180, height_noise=0.3),
        _stills("pitch 45° to 60°", "hills", pitch_deg=(45, 60)),
        _stills("30 m up", "hills", height_m=(30, 30)),
        _stills("40 m up", "hills", height_m=(40, 40)),
        _stills("250 to 400 m up", "hills", height_m=(250, 400)),
        _stills("500 to 1,500 m up", "wide hills", height_m=(500, 1500)),
        _stills("pitch 45° from 50 m", "buildings", height_m=(50, 50), pitch_deg=(45, 45)),
        _stills("pitch 0° to 45°", "unmapped hills", **tilting),
        _stills("pitch 0° to 45°, no tilt given", "unmapped hills", **tilting, unlogged=_NO_TILT),
        _stills("240 m up, no tilt given", "unmapped slope", **high),
        _stills("240 m up, no tilt given", "plain", **high),
        _stills("focal length 30 % off", "plain", **tilting, hazards=Hazards(focal_error=0.3)),
        _stills("undeclared fisheye", "plain", **tilting, hazards=Hazards(fisheye=True)),
        _stills("mount 20° off", "plain", hazards=Hazards(mount_error_deg=(0, 20, 0))),
        _video("no hazard"),
        _video("take-off and landing", takeoff=True, landing=True),
        _video("cloud under a hover", Hazards(cloud=(0.05, 0.6)), frames=120, hover_s=25),
        _video("cloud and overlay text", Hazards(cloud=(0.4, 0.9), overlay=True)),
        _video("frozen picture", Hazards(freeze=(0.4, 0.8))),
        _video("map out of date", Hazards(outdated=(0.55, 0.65))),
        _video("stamps 0.3 s late", Hazards(time_offset_s=-0.3), pitch_deg=(0, 45)),
    ]
    return [replace(flight, simulation=replace(flight.simulation, seed=seed)) for flight in every]


def case(flight: Flight, scenes: Path, seed: int) -> Case:
    dem = scenes / f"{flight.prefix}hills.tif" if flight.ground in ("hills", "wide hills") else None
    imagery = scenes / f"{flight.prefix}map.tif"
    source = MapSource(f"seed_{seed}_{flight.prefix}{'hills' if dem else 'flat'}", imagery, dem)
    listing = flight.folder(scenes) / f"{flight.listing}.csv"
    return Case(SIMULATED, flight.name, listing, source, flight.tracked, simulated=True)


def write_landscape(scenes: Path, seed: int) -> None:
    for date, name in enumerate(("map", "later")):
        image, relief_m = draw_with_relief(_SIDE_M, _SIDE_M, seed, date)
        ground = Ground(image, LANDSCAPE_PIXEL_M, _ORIGIN, rolling_hills)
        ground.write_geotiff(scenes / f"{name}.tif")
        replace(ground, pixel_m=_WIDE_PIXEL_M).write_geotiff(scenes / f"wide_{name}.tif")
    Ground(
        _GROUND_M + relief_m[..., None].astype(np.float32), LANDSCAPE_PIXEL_M, _ORIGIN
    ).write_geotiff(scenes / "buildings.tif")
    ground.write_terrain(scenes / "hills.tif")
    replace(ground, pixel_m=_WIDE_PIXEL_M).write_terrain(scenes / "wide_hills.tif")
    sloping = replace(ground, height_m=lambda east_m, _: np.tan(np.radians(7)) * east_m)
    sloping.write_terrain(scenes / "slope.tif")
    line = [_ORIGIN.to_lat_lon(side * _LINE_M / 2, 0.0)[::-1] for side in (-1, 1)]
    (scenes / "line.json").write_text(json.dumps({"type": "LineString", "coordinates": line}))


def render(flight: Flight, scenes: Path) -> None:
    terrain = f"{flight.prefix}{flight.ground.split()[-1]}.tif"
    dem = None if flight.ground == "plain" else scenes / terrain
    route = scenes / "line.json" if flight.tracked else None
    scene = Scene(
        scenes / f"{flight.prefix}map.tif", dem, scenes / f"{flight.prefix}later.tif", route
    )
    simulate_flight(scene, flight.folder(scenes), flight.simulation)
