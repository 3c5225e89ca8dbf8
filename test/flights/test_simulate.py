import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from support import CAMERA, ORIGIN, assert_refused, landscape, run
from uav_matcher import Camera
from uav_matcher.flights.ground import Ground
from uav_matcher.flights.landscape import rolling_hills
from uav_matcher.flights.listing import read_listing
from uav_matcher.flights.optics import expose, trace
from uav_matcher.geodesy import LocalFrame, map_from_camera


@pytest.fixture
def imagery(tmp_path):
    landscape(size_m=(200, 200)).write_geotiff(tmp_path / "map.tif")
    return tmp_path / "map.tif"


def write_route(path, *points_m):
    line = [ORIGIN.to_lat_lon(*point_m)[::-1] for point_m in points_m]
    feature = {"type": "Feature", "geometry": {"type": "LineString", "coordinates": line}}
    path.write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    return path


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("lens", [("plumb_bob", (-0.1, 0.02, 3e-3, -2e-3, 0)), ("equidistant", ())])
def test_traced_ground_projects_back_to_its_pixel(seed, lens):
    rng, camera = np.random.default_rng(seed), Camera(320, 200, 260.0, 262.0, 150.0, 104.0, *lens)
    position_m, angles_deg = (
        rng.uniform(-30, 30, 3) + np.array([0, 0, 450]),
        rng.uniform(-15, 15, 3),
    )
    hits_m = trace(camera, position_m, angles_deg, rolling_hills)
    points_m = np.dstack([hits_m, rolling_hills(hits_m[..., 0], hits_m[..., 1])])
    x, y = camera.project((points_m - position_m) @ map_from_camera(*np.radians(angles_deg)))
    misses_px = np.hypot(x - np.arange(320), y - np.arange(200)[:, None])
    assert misses_px[2:-2, 2:-2].max() < 0.05


def test_a_ridge_hides_the_ground_behind_it():
    def ridge(_, north_m):
        return 60 * np.exp(-(((north_m - 60) / 12) ** 2))

    north_m = trace(CAMERA, np.array([0.0, 0, 100]), np.array([0, 45, 0]), ridge)[:, 320, 1]
    assert np.nanmax(north_m) > 160
    assert np.sum((north_m > 70) & (north_m < 145)) <= 4


def test_blur_runs_up_the_image_and_no_light_changes_nothing():
    dot = np.zeros((21, 21), np.float32)
    dot[10, 10] = 250
    assert (expose(dot, np.random.default_rng(0), light=0) == dot).all()
    blurred = expose(dot, np.random.default_rng(0), light=0, blur_px=5)
    assert blurred[8:13, 10].tolist() == [50] * 5
    assert blurred.sum() == 250


def test_a_route_is_flown_as_asked_and_can_be_located(site_map, tmp_path):
    landscape().write_geotiff(tmp_path / "map.tif")
    landscape(date=1).write_geotiff(tmp_path / "later.tif")
    route = write_route(tmp_path / "route.geojson", (-100, 0), (-100, 0), (0, 0), (0, -50))
    options = ["--frames", 3, "--height", "60:100", "--pitch", 10, "--wobble", 0, "--speed", 5]
    options += ["--route", route, "--other-date", tmp_path / "later.tif", "--unlogged", "roll_deg"]
    assert run("simulate", tmp_path / "map.tif", "-o", tmp_path / "f", *options).exit_code == 0

    truth = read_listing(tmp_path / "f/truth.csv")
    poses = [
        (
            *ORIGIN.to_east_north(*e.truth),
            e.prior.agl_m,
            e.prior.yaw_deg,
            e.prior.pitch_deg,
            e.time_s,
        )
        for e in truth
    ]
    expected = [(-100, 0, 60, 90, 10, 0), (-25, 0, 80, 90, 10, 15), (0, -50, 100, 180, 10, 30)]
    np.testing.assert_allclose(poses, expected, atol=0.01)
    for exact, aided in zip(truth, read_listing(tmp_path / "f/aided.csv"), strict=True):
        assert 0 < abs(aided.prior.yaw_deg - exact.prior.yaw_deg) < 20
        assert aided.prior.roll_deg is None
        assert (aided.prior.lat, aided.prior.lon) != exact.truth
    assert not any(vars(read_listing(tmp_path / "f/bare.csv")[0].prior).values())
    assert "3 right" in run("locate", site_map, tmp_path / "f/aided.csv", "-o", tmp_path).output


def test_a_seed_repeats_and_another_date_shows(imagery, tmp_path):
    landscape(date=1, size_m=(200, 200)).write_geotiff(tmp_path / "later.tif")
    frames = []
    for options in ([], [], ["--other-date", tmp_path / "later.tif"]):
        assert (
            run("simulate", imagery, "-o", tmp_path / "f", "--frames", 1, *options).exit_code == 0
        )
        frames.append(cv2.imread(str(tmp_path / "f/frames/00000.jpg")).astype(int))
    assert (frames[0] == frames[1]).all()
    assert np.abs(frames[0] - frames[2]).mean() > 3


def test_bad_input_is_named_and_a_real_flight_is_never_overwritten(imagery, tmp_path):
    elsewhere = Ground(landscape(size_m=(50, 50)).image, 0.25, LocalFrame(10.0, 10.0))
    elsewhere.write_geotiff(tmp_path / "far.tif")
    replace(elsewhere, origin=ORIGIN).write_terrain(tmp_path / "small.tif")
    route = write_route(tmp_path / "route.json", (0, 0), (90, 0))
    for name, text in {
        "broken": "{",
        "point": '{"type": "Point", "coordinates": [1, 2]}',
        "words": '{"type": "LineString", "coordinates": [["a", 2]]}',
        "metres": '{"type": "LineString", "coordinates": [[500000, 6e6], [500100, 6e6]]}',
        "swapped": '{"type": "LineString", "coordinates": [[56, -3.5], [56.0001, -3.5]]}',
        "still": '{"type": "LineString", "coordinates": [[-3.5, 56], [-3.5, 56]]}',
    }.items():
        (tmp_path / name).write_text(text)
    for options, words in [
        (["--other-date", tmp_path / "far.tif"], ["far.tif", "does not overlap"]),
        (["--dem", tmp_path / "small.tif", "--route", route], ["small.tif", "no height"]),
        (["--route", tmp_path / "broken"], ["not GeoJSON"]),
        (["--route", tmp_path / "point"], ["one LineString"]),
        (["--route", tmp_path / "words"], ["longitude, latitude"]),
        (["--route", tmp_path / "metres"], ["WGS 84"]),
        (["--route", tmp_path / "swapped"], ["off the imagery"]),
        (["--route", tmp_path / "still"], ["no length"]),
    ]:
        assert_refused(run("simulate", imagery, "-o", tmp_path / "new", *options), *words)
    assert not (tmp_path / "new").exists()

    (tmp_path / "camera.yaml").write_text("mine")
    assert_refused(run("simulate", imagery, "-o", tmp_path), "not a simulation")
    assert (tmp_path / "camera.yaml").read_text() == "mine"


def test_a_survey_camera_is_rendered_smaller_with_the_same_field(imagery, tmp_path):
    Camera(5472, 3648, 3600.0, 3600.0, 2735.5, 1823.5).save(tmp_path / "big.yaml")
    run("simulate", imagery, "-o", tmp_path / "f", "--frames", 1, "--camera", tmp_path / "big.yaml")
    camera = Camera.load(tmp_path / "f/camera.yaml")
    assert cv2.imread(str(tmp_path / "f/frames/00000.jpg")).shape[:2] == (1176, 1764)
    assert camera.fx_px / camera.width_px == pytest.approx(3600 / 5472)
