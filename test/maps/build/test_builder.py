import re
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import cv2
import numpy as np
import pytest
import rasterio

from support import BIN, ORIGIN, assert_refused, landscape, run, run_on_a_full_disk, shoot
from uav_matcher import InputError, Localizer, Prior, Settings, build_map
from uav_matcher.config import DescriptorSettings
from uav_matcher.features.sessions import model_path
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.simulation.ground import Ground


def test_a_map_carries_its_model_and_settings(tmp_path):
    ground, model = landscape(size_m=(200, 150)), tmp_path / "own.onnx"
    ground.write_geotiff(tmp_path / "a.tif")
    shutil.copy(model_path(""), model)
    settings = Settings(DescriptorSettings(str(model), "median", (1.5, 2.5)))
    build_map(tmp_path / "a.tif", tmp_path / "what? #1.uavmap", settings)
    model.unlink()
    (tmp_path / "a.tif").unlink()

    fix = Localizer(tmp_path / "what? #1.uavmap").locate(shoot(ground, (10, 5, 80), (30, 0, 0)))
    np.testing.assert_allclose(fix.position_m, (10, 5, 80), atol=1.5)
    assert str(tmp_path).encode() not in (tmp_path / "what? #1.uavmap").read_bytes()


def test_several_images_make_one_map(tmp_path):
    ground = landscape(size_m=(200, 150))
    for name, part, east_m in (("w", np.s_[:, :400], -50.0), ("e", np.s_[:, 400:], 50.0)):
        origin = type(ORIGIN)(*ORIGIN.to_lat_lon(east_m, 0.0))
        Ground(ground.image[part], ground.pixel_m, origin).write_geotiff(tmp_path / f"{name}.tif")
    build_map([tmp_path / "w.tif", tmp_path / "e.tif"], tmp_path / "a.uavmap")
    fix = Localizer(tmp_path / "a.uavmap").locate(shoot(ground, (40, 0, 80), (0, 0, 0)))
    assert ORIGIN.to_east_north(fix.lat, fix.lon) == pytest.approx((40, 0), abs=1.5)


@pytest.mark.slow
def test_a_terrain_model_gives_the_camera_over_a_steep_hillside(tmp_path):
    flat = landscape(size_m=(300, 300))
    flat.write_geotiff(tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif") as imagery:
        profile = {**imagery.profile, "count": 1, "dtype": "float32"}
    with rasterio.open(tmp_path / "dem.tif", "w", **profile) as dem:
        dem.write(np.tile(700 + 0.35 * np.linspace(-150, 150, 1200), (1, 1200, 1)))
    build_map(tmp_path / "a.tif", tmp_path / "a.uavmap", dem=tmp_path / "dem.tif")

    hillside = Ground(flat.image, flat.pixel_m, ORIGIN, lambda east_m, _: 700 + 0.35 * east_m)
    frame = shoot(hillside, (20, -10, 807), (70, 4, -3))
    fix = Localizer(tmp_path / "a.uavmap").locate(frame, Prior(agl_m=110, yaw_deg=75))
    np.testing.assert_allclose([*fix.position_m, fix.agl_m], (20, -10, 807, 100), atol=2)

    far_apart = np.array([[-90_000.0, 90_000.0]]), np.zeros((1, 2))
    assert np.isnan(ReferenceMap(tmp_path / "a.uavmap").heights_m(*far_apart)).all()


def blobs(path):
    with closing(sqlite3.connect(path)) as database:
        return sorted(database.execute("SELECT * FROM blobs"))


@pytest.fixture(scope="module")
def strip(tmp_path_factory):
    """Imagery of twelve thin tiles, and its map."""
    folder = tmp_path_factory.mktemp("strip")
    landscape(size_m=(1400, 40)).write_geotiff(folder / "a.tif")
    build_map(folder / "a.tif", folder / "a.uavmap")
    return folder / "a.tif", folder / "a.uavmap"


def interrupt(imagery, output, stop):
    """Once a few tiles are in."""
    partial = output.with_suffix(".uavmap.partial")
    with subprocess.Popen([BIN / "uav-matcher", "build-map", imagery, "-o", output]) as build:
        while build.poll() is None and not (partial.exists() and partial.stat().st_size > 90_000):
            time.sleep(0.005)
        build.send_signal(signal.SIGSTOP)
        assert_refused(run("build-map", imagery, "-o", output), "another build")
        build.send_signal(stop)
        build.send_signal(signal.SIGCONT)
    assert build.returncode != 0
    return partial


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.slow
def test_an_interrupted_build_leaves_the_old_map_and_resumes(
    site_map, strip, tmp_path, stop, caplog
):
    output = shutil.copy(site_map, tmp_path / "site.uavmap")
    partial = interrupt(strip[0], output, stop)
    assert output.read_bytes() == site_map.read_bytes()
    with pytest.raises(InputError):
        ReferenceMap(partial)
    build_map(strip[0], output)
    assert re.search(r"Resuming: \d+ of 12", caplog.text)
    assert blobs(output) == blobs(strip[1])
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.slow
def test_tiles_of_imagery_that_has_changed_are_not_resumed(strip, tmp_path):
    landscape(seed=2, size_m=(1400, 40)).write_geotiff(tmp_path / "a.tif")
    interrupt(tmp_path / "a.tif", tmp_path / "a.uavmap", signal.SIGKILL)
    shutil.copy(strip[0], tmp_path / "a.tif")
    build_map(tmp_path / "a.tif", tmp_path / "a.uavmap")
    assert blobs(tmp_path / "a.uavmap") == blobs(strip[1])


def test_a_full_disk_leaves_the_old_map(site_map, strip, tmp_path):
    output = shutil.copy(site_map, tmp_path / "site.uavmap")
    result = run_on_a_full_disk(60_000, "build-map", strip[0], "-o", output)
    assert "cannot write the map" in result.splitlines()[-1]
    assert output.read_bytes() == site_map.read_bytes()


def test_a_cluster_builds_the_same_map(strip, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        address = "--scheduler", cluster.scheduler_address
        assert run("build-map", strip[0], "-o", tmp_path / "a.uavmap", *address).exit_code == 0
        assert cluster.scheduler.n_tasks >= 12
    assert blobs(tmp_path / "a.uavmap") == blobs(strip[1])


def test_bad_imagery_is_named_and_nothing_is_written(site_map, tmp_path):
    cv2.imwrite(str(tmp_path / "plain.tif"), np.zeros((50, 50), np.uint8))
    (tmp_path / "text.tif").write_text("hello")
    (tmp_path / "cut.tif").write_bytes(site_map.with_name("map.tif").read_bytes()[:3_000_000])
    Ground(np.full((99, 99, 3), 7, np.uint8), 0.5, ORIGIN).write_geotiff(tmp_path / "blank.tif")
    Ground(np.full((99, 99, 3), 7, np.uint8), 5000, ORIGIN).write_geotiff(tmp_path / "huge.tif")
    causes = {
        "absent": "no such file",
        "plain": "no georeference",
        "text": "not a readable raster",
        "cut": "not a readable raster",
        "blank": "no features",
        "huge": "200 km",
    }
    for name, cause in causes.items():
        result = run("build-map", tmp_path / f"{name}.tif", "-o", tmp_path / "a.uavmap")
        assert_refused(result, f"{name}.tif", cause)
    assert not list(tmp_path.glob("a.uavmap*"))


def test_imagery_is_never_overwritten(site_map):
    imagery = site_map.with_name("map.tif")
    before = imagery.read_bytes()
    assert_refused(run("build-map", imagery, "-o", imagery), "map.tif", "not replaced")
    assert imagery.read_bytes() == before


def test_info_describes_the_map(site_map):
    output = run("info", site_map).output
    for fact in ("56.00000000, -3.50000000", "500 × 500 m", "0.5 m", "three_quantile"):
        assert fact in output


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("PRAGMA user_version = 3", "newer"),
        ("PRAGMA application_id = 0", "not a finished map"),
        ("DELETE FROM blobs WHERE layer = 'oriented' AND tile_row = 0", "missing"),
        ("DELETE FROM blobs WHERE layer = 'header'", "damaged"),
        ("UPDATE blobs SET tile_row = 9 WHERE layer = 'picture' AND tile_row = 0", "checksum"),
        ("DROP TABLE blobs", "damaged"),
    ],
)
def test_an_altered_map_is_refused(site_map, tmp_path, change, cause):
    path = shutil.copy(site_map, tmp_path / "a.uavmap")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(change)
    assert_refused(run("info", path), "a.uavmap", cause)


def test_truncation_and_flipped_bits_are_found_on_opening(site_map, tmp_path):
    whole = site_map.read_bytes()
    damaged = [b"", whole[:100], whole[: len(whole) // 2], whole[:-4096]]
    with closing(sqlite3.connect(site_map)) as database:
        # Within stored data: a page's unused room may hold anything.
        query = "SELECT substr(data, 1000, 16) FROM blobs WHERE layer = ?"
        parts = [database.execute(query, [name]).fetchone()[0] for name in ("model", "picture")]
    for at in (whole.index(b'"lat": ') + 8, *map(whole.index, parts)):
        damaged.append(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    for data in damaged:
        (tmp_path / "a.uavmap").write_bytes(data)
        assert_refused(run("info", tmp_path / "a.uavmap"), "a.uavmap")


def test_a_large_map_is_checked_as_it_is_read_and_by_info(site_map, tmp_path, monkeypatch):
    monkeypatch.setattr("uav_matcher.maps.format._CHECKED_ON_OPENING_BYTES", 0)
    path = shutil.copy(site_map, tmp_path / "a.uavmap")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("UPDATE blobs SET crc32 = 1 WHERE layer = 'oriented'")
    reference = ReferenceMap(path)
    with pytest.raises(InputError, match="checksum"):
        reference.landmarks(reference.tiles)
    assert_refused(run("info", path), "checksum")
