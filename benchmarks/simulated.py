"""Heights, tilts and hills that the real flights lack, with exact truth and no map error set."""

import multiprocessing
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from sites import Sites

from uav_matcher import Fix, Localizer, Score, build_map, locate_flight
from uav_matcher.config import RuntimeSettings
from uav_matcher.flights.ground import Ground
from uav_matcher.flights.landscape import LANDSCAPE_PIXEL_M, draw_landscape, rolling_hills
from uav_matcher.flights.simulate import Scene, Simulation, simulate_flight
from uav_matcher.maps.grid import Window
from uav_matcher.maps.raster import Raster

SIDE_M = 800
# Chi-squared with two degrees of freedom.
ELLIPSE_95 = 5.991
TILTING = Simulation(pitch_deg=(0, 45))
NO_TILT = ("pitch_deg", "roll_deg")


@dataclass(frozen=True)
class Case:
    """The frames show `seen`, over `ground`. The map is of its first date."""

    seen: str
    ground: str
    flight: Simulation
    listing: str = "cold"


def short(**changes: object) -> Simulation:
    return Simulation(frames=20, **changes)


CASES = [
    Case("town", "hills", TILTING),
    Case("town", "hills", TILTING, "bare"),
    Case("fields, later", "hills", TILTING),
    Case("fields, later", "hills", TILTING, "bare"),
    Case(
        "fields, later",
        "hills",
        short(pitch_deg=(50, 50), unlogged=("agl_m", "yaw_deg", "roll_deg")),
    ),
    Case("fields, later", "hills", short(height_m=(40, 40))),
    Case("fields, later", "hills", short(height_m=(250, 400))),
    Case("fields, later", "hills", short(yaw_noise_deg=180, height_noise=0.3)),
    Case("fields, later", "unmapped hills", replace(TILTING, frames=30)),
    Case("fields, later", "unmapped hills", replace(TILTING, frames=30, unlogged=NO_TILT)),
    Case("fields, later", "unmapped hills", short(height_m=(240, 240), unlogged=NO_TILT)),
    Case("fields, later", "unmapped slope", short(height_m=(240, 240), unlogged=NO_TILT)),
    Case("fields, later", "unmapped plain", short(height_m=(240, 240), unlogged=NO_TILT)),
    Case("fields, opposite sun", "hills", replace(TILTING, frames=30)),
]


def even_slope(east_m: np.ndarray, _north_m: np.ndarray) -> np.ndarray:
    return np.tan(np.radians(7)) * east_m


def write_scenes(sites: Sites, folder: Path) -> None:
    town = Raster(sites.flights / "arroio_1/map.tif")
    window = Window.covering((-SIDE_M / 2,) * 2 + (SIDE_M / 2,) * 2, LANDSCAPE_PIXEL_M)
    images = {
        "town": np.dstack([town.resample(town.centre, window).astype(np.uint8)] * 3),
        "fields": draw_landscape(SIDE_M, SIDE_M, 1),
        "fields, later": draw_landscape(SIDE_M, SIDE_M, 1, date=1),
        "fields, opposite sun": draw_landscape(SIDE_M, SIDE_M, 1, date=9),
    }
    for name, image in images.items():
        ground = Ground(image, LANDSCAPE_PIXEL_M, town.centre, rolling_hills)
        ground.write_geotiff(folder / f"{name}.tif")
    ground.write_terrain(folder / "hills.tif")
    replace(ground, height_m=even_slope).write_terrain(folder / "slope.tif")
    replace(ground, height_m=None).write_terrain(folder / "plain.tif")


def map_of(sites: Sites, folder: Path, case: Case) -> Path:
    mapped = case.seen.split(",")[0]
    path = sites.maps / f"simulated-{mapped}-{'hills' if case.ground == 'hills' else 'flat'}.uavmap"
    if not path.exists():
        exact = replace(sites.settings, map=replace(sites.settings.map, georeference_sigma_m=0))
        dem = folder / "hills.tif" if case.ground == "hills" else None
        build_map(folder / f"{mapped}.tif", path, exact, dem)
    return path


def row(sites: Sites, folder: Path, case: Case) -> str:
    flight = folder / f"flight-{CASES.index(case)}"
    dem = folder / f"{case.ground.split()[-1]}.tif"
    simulate_flight(Scene(folder / f"{case.seen}.tif", dem), flight, case.flight)
    settings = replace(sites.settings, runtime=RuntimeSettings(threads=1))
    localizer = Localizer(map_of(sites, folder, case), settings)
    results = locate_flight(localizer, flight / f"{case.listing}.csv", independent=True)

    held = []
    for result in results:
        if isinstance(fix := result.outcome, Fix):
            miss_m = fix.position_m[:2] - localizer.map.header.origin.to_east_north(
                *result.entry.truth
            )
            held.append(miss_m @ np.linalg.solve(fix.covariance[:2, :2], miss_m) < ELLIPSE_95)
    score = Score.of(results)
    spans = (
        " to ".join(dict.fromkeys(f"{end:g}" for end in ends))
        for ends in (case.flight.height_m, case.flight.pitch_deg)
    )
    known = (name for name, value in vars(results[0].entry.prior).items() if value is not None)
    given = ", ".join(name.split("_")[0] for name in known) or "nothing"
    given += ", far off" * (case.flight.yaw_noise_deg > TILTING.yaw_noise_deg)
    errors = f"{np.median(score.errors_m):.2f} / {max(score.errors_m):.1f} m" if held else ""
    cells = (case.seen, case.ground, *spans, given, f"{score.right} of {len(results)}", score.wrong)
    return f"| {' | '.join(map(str, cells))} | {errors} | {sum(held)} |"


def main() -> None:
    sites = Sites.from_arguments(__doc__)
    print(
        "| Seen | Ground | Height (m) | Pitch (°) | Given | Right | Wrong "
        "| Error, median / largest | In the 95 % ellipse |"
    )
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as name, multiprocessing.get_context("spawn").Pool() as pool:
        write_scenes(sites, folder := Path(name))
        for case in CASES:
            map_of(sites, folder, case)
        for line in pool.imap(partial(row, sites, folder), CASES):
            print(line, flush=True)


if __name__ == "__main__":
    main()
