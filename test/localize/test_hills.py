"""Simulated flights with exact truth, on maps that claim no error of their own."""

from dataclasses import replace

import numpy as np
import pytest

from support import ORIGIN, landscape
from uav_matcher import Camera, Fix, Localizer, Settings, build_map, locate_flight
from uav_matcher.config import MapSettings
from uav_matcher.simulation.flight import Scene, Simulation, simulate_flight
from uav_matcher.simulation.landscape import rolling_hills

EXACT = Settings(map=MapSettings(georeference_sigma_m=0))


@pytest.fixture(scope="module")
def hills(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hills")
    landscape().write_geotiff(folder / "map.tif")
    landscape(date=1).write_geotiff(folder / "later.tif")
    replace(landscape(), height_m=rolling_hills).write_terrain(folder / "dem.tif")
    build_map(folder / "map.tif", folder / "hills.uavmap", EXACT, folder / "dem.tif")
    return folder


def fly(hills, folder, map_path, simulation, listing="cold", **options):
    """The share of frames fixed, their errors, and their squared errors in sigmas."""
    scene = Scene(hills / "map.tif", hills / "dem.tif", hills / "later.tif")
    simulate_flight(scene, folder, simulation, **options)
    results = locate_flight(Localizer(map_path), folder / f"{listing}.csv", independent=True)
    fixed = [result for result in results if isinstance(result.outcome, Fix)]
    squares = []
    for result in fixed:
        miss_m = result.outcome.position_m[:2] - ORIGIN.to_east_north(*result.entry.truth)
        squares.append(miss_m @ np.linalg.solve(result.outcome.covariance[:2, :2], miss_m))
    return len(fixed) / len(results), np.array([r.error_m for r in fixed]), np.array(squares)


@pytest.mark.slow
def test_tilts_to_45_degrees_are_fixed_within_metres_and_the_covariance_fits(hills, tmp_path):
    flight = Simulation(30, pitch_deg=(0, 45))
    share, errors_m, squares = fly(hills, tmp_path, hills / "hills.uavmap", flight)
    assert share >= 0.95
    assert np.median(errors_m) < 1.2
    assert errors_m.max() < 3
    # Chi-squared with two degrees of freedom has a median of 1.39, and 95 % under 5.99.
    # The lens is exact here, which the covariance does not count on.
    assert 0.2 < np.median(squares) < 2.5
    assert np.mean(squares < 5.99) >= 0.85


@pytest.mark.parametrize("unlogged", [("agl_m", "yaw_deg", "roll_deg"), ("pitch_deg", "roll_deg")])
@pytest.mark.slow
def test_50_degrees_need_only_the_pitch_or_no_tilt_at_all(hills, tmp_path, unlogged):
    flight = Simulation(5, pitch_deg=(50, 50), unlogged=unlogged)
    share, errors_m, _ = fly(hills, tmp_path, hills / "hills.uavmap", flight)
    assert share == 1
    assert errors_m.max() < 3


@pytest.mark.parametrize(
    ("model", "distortion"),
    [
        ("equidistant", (0.03, -0.01, 0, 0)),
        ("rational_polynomial", (0.4, 0.02, 2e-3, -1e-3, 0, 0.7, 0.1, 0)),
    ],
)
@pytest.mark.slow
def test_every_lens_model_is_undone(hills, tmp_path, model, distortion):
    camera = Camera(640, 400, 350.0, 352.0, 325.0, 195.0, model, distortion)
    flight = Simulation(2, pitch_deg=(5, 20))
    share, errors_m, _ = fly(hills, tmp_path, hills / "hills.uavmap", flight, camera=camera)
    assert share == 1
    assert errors_m.max() < 1.5


@pytest.mark.parametrize(("unlogged", "least"), [((), 0.9), (("pitch_deg", "roll_deg"), 0.5)])
@pytest.mark.slow
def test_unmapped_hills_widen_the_covariance(hills, site_map, tmp_path, unlogged, least):
    flight = Simulation(10, pitch_deg=(0, 40), unlogged=unlogged)
    share, errors_m, squares = fly(hills, tmp_path, site_map, flight)
    assert share >= least
    assert errors_m.max() < 25
    assert squares.max() < 9
