"""The same ground, as mapping tools save it, gives the same fix."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
from rasterio import Affine

from support import ORIGIN, assert_refused, landscape, run, shoot
from uav_matcher import Area, Localizer, Prior, build_map
from uav_matcher.geometry.geodesy import LocalFrame, distance_m
from uav_matcher.maps.grid import Window
from uav_matcher.maps.reader import ReferenceMap

GROUND = landscape(size_m=(150, 100))
POSITION_M, YAW_DEG = (4.0, -3.0, 70), 8
UTM, SIZE_PX = "EPSG:32630", (330, 230)


def sampled(crs=UTM, pixel=None, origin=ORIGIN, size_px=SIZE_PX):
    """RGB bands that are 0 off the ground, each pixel's east and north, and their place."""
    from_wgs84 = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)
    transform = Affine.translation(*from_wgs84.transform(origin.lon, origin.lat))
    transform *= (pixel or Affine.scale(0.5, -0.5)) * Affine.translation(*np.divide(size_px, -2))
    x, y = transform * tuple(np.meshgrid(*(np.arange(side) + 0.5 for side in size_px)))
    east_m, north_m = origin.to_east_north(*from_wgs84.transform(x, y, direction="INVERSE")[::-1])
    centre_px = np.subtract(GROUND.image.shape[1::-1], 1) / 2
    xy_px = (np.dstack([east_m, -north_m]) / GROUND.pixel_m + centre_px).astype(np.float32)
    rgb = cv2.remap(cv2.blur(GROUND.image, (3, 3)).clip(8, 245), xy_px, None, cv2.INTER_NEAREST)
    return rgb.transpose(2, 0, 1), (east_m, north_m), {"crs": crs, "transform": transform}


def write(path, bands, driver="GTiff", **options):
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(path, "w", driver, dtype=bands.dtype, **shape, **options) as dataset:
        dataset.write(bands)
    return path


def clean(path, **where):
    bands, _, place = sampled(**where)
    return write(path, bands, nodata=0, **place)


def assert_same_fix(folder, *arguments, origin=ORIGIN, ground=GROUND, within_m=0.7):
    assert run("build-map", *arguments, "-o", folder / "a.uavmap").exit_code == 0
    up_m = ground.height_m(*POSITION_M[:2]) if ground.height_m else 0
    frame = shoot(ground, np.add(POSITION_M, (0, 0, up_m)), (YAW_DEG, 0, 0))
    fix = Localizer(folder / "a.uavmap").locate(frame, Prior(agl_m=70, yaw_deg=YAW_DEG))
    assert distance_m(fix.lat, fix.lon, *origin.to_lat_lon(*POSITION_M[:2])) < within_m
    assert (fix.agl_m, fix.yaw_deg) == pytest.approx((70, YAW_DEG), abs=1)
    assert fix.position_m[2] == pytest.approx(70 + up_m, abs=1)
    return ReferenceMap(folder / "a.uavmap")


GRIDS = {
    "utm": (UTM, 0.5, ORIGIN),
    "web mercator": ("EPSG:3857", 0.9, ORIGIN),
    "degrees": ("EPSG:4326", Affine.scale(8e-6, -4.5e-6), ORIGIN),
    "feet": ("EPSG:2263", 1.6, LocalFrame(40.7, -74.0)),
    "national datum": ("EPSG:27700", 0.5, ORIGIN),
    "no code": ("+proj=laea +lat_0=50 +lon_0=10 +datum=WGS84", 0.5, ORIGIN),
    "rotated": (UTM, Affine.rotation(10) * Affine.scale(0.5, -0.5), ORIGIN),
    "south up": (UTM, Affine.scale(0.5, 0.5), ORIGIN),
    "equator": ("EPSG:32736", 0.5, LocalFrame(0.0, 32.0)),
    "antimeridian": ("EPSG:4326", 4.6e-6, LocalFrame(-17.0, 180.0)),
    "mercator antimeridian": ("EPSG:3857", 0.52, LocalFrame(-17.0, 180.0)),
}


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.slow
def test_any_grid(tmp_path, grid):
    crs, pixel, origin = GRIDS[grid]
    pixel = pixel if isinstance(pixel, Affine) else Affine.scale(pixel, -pixel)
    path = clean(tmp_path / "a.tif", crs=crs, pixel=pixel, origin=origin)
    assert_same_fix(tmp_path, path, origin=origin)


def test_a_folder_of_tiles_in_two_utm_zones_and_bit_depths_among_other_files(tmp_path, caplog):
    origin = LocalFrame(56.0, -6.0)
    (tmp_path / "tiles/east").mkdir(parents=True)
    for name, crs, way, gain in (("w.TIF", "EPSG:32629", -1, 1), ("east/e.tif", UTM, 1, 16)):
        bands, (east_m, _), place = sampled(crs, origin=origin)
        half = (bands * (way * east_m > -1)).astype("u1" if gain == 1 else "u2") * gain
        write(tmp_path / "tiles" / name, half, nodata=0, **place)
    write(tmp_path / "tiles/site_dsm.tif", bands[:1].astype("f4"), **place)
    cv2.imwrite(str(tmp_path / "tiles/preview.png"), bands[0])
    reference = assert_same_fix(tmp_path, tmp_path / "tiles", origin=origin)
    assert reference.header.sources == ("e.tif", "w.TIF")
    assert "site_dsm.tif: left out" in caplog.text
    assert "preview.png: left out" in caplog.text


@pytest.mark.parametrize(
    ("driver", "name"),
    [("COG", "b.tif"), ("VRT", "b.vrt"), ("JP2OpenJPEG", "b.jp2"), ("MBTiles", "b.mbtiles")],
)
def test_any_container(tmp_path, driver, name):
    options = {"QUALITY": 60} if name.endswith("jp2") else {}
    options = {"ZOOM_LEVEL_STRATEGY": "UPPER"} if name.endswith("mbtiles") else options
    rasterio.shutil.copy(clean(tmp_path / "a.tif"), tmp_path / name, driver, **options)
    assert_same_fix(tmp_path, tmp_path / name)


@pytest.mark.parametrize(
    ("name", "world", "told"), [("a.png", "a.pgw", "prj"), ("A.JPG", "A.JGW", "crs")]
)
def test_a_picture_with_a_world_file(tmp_path, name, world, told):
    bands, _, place = sampled()
    cv2.imwrite(str(tmp_path / name), bands[::-1].transpose(1, 2, 0))
    x, y = place["transform"] * (0.5, 0.5)
    (tmp_path / world).write_text(f"0.5\r\n0\r\n0\r\n-0.5\r\n{x}\r\n{y}\r\n")
    assert_refused(
        run("build-map", tmp_path / name, "-o", tmp_path / "a.uavmap"), "no CRS", "--crs"
    )
    (tmp_path / "a.prj").write_text(
        pyproj.CRS(UTM).to_wkt("WKT1_ESRI") if told == "prj" else "junk"
    )
    assert_same_fix(tmp_path, tmp_path / name, *(["--crs", UTM] if told == "crs" else []))


def test_pixel_is_point(tmp_path):
    # Half of so large a pixel is a metre each way.
    where = {"pixel": Affine.scale(2, -2), "size_px": (80, 56)}
    pictures = []
    for kind in ("Area", "Point"):
        bands, _, place = sampled(**where)
        shape = {"count": 3, "height": 56, "width": 80, "dtype": "uint8"}
        with rasterio.open(tmp_path / f"{kind}.tif", "w", "GTiff", **shape, **place) as dataset:
            dataset.update_tags(AREA_OR_POINT=kind)
            dataset.write(bands)
        build_map(tmp_path / f"{kind}.tif", tmp_path / "a.uavmap")
        reference = ReferenceMap(tmp_path / "a.uavmap")
        pictures.append((reference.header.origin, reference.picture(Window(-30, -20, 60, 40, 2.0))))
    assert pictures[0][0] == pictures[1][0]
    np.testing.assert_array_equal(pictures[0][1], pictures[1][1])


@pytest.mark.parametrize(
    "form",
    [
        *("grey", "palette", "rgba", "infrared", "infrared as alpha", "11 bits", "float", "mask"),
        *("black", "white", "white 16 bits", "undeclared float"),
    ],
)
@pytest.mark.slow
def test_any_bands_and_margins(tmp_path, form):
    rgb, _, place = sampled(size_px=(380, 280))
    valid, grey = rgb[:1] > 0, rgb[1:2]
    infrared = np.where(grey < 90, 0, 255 - grey)
    bands, options = {
        "grey": (grey, {"nodata": 0}),
        "palette": (grey * np.uint8(37), {"photometric": "palette"}),
        "rgba": (np.r_[rgb, valid * np.uint8(255)], {"alpha": "yes", "photometric": "rgb"}),
        "infrared": (np.r_[rgb, infrared], {"photometric": "minisblack", "nodata": 0}),
        "infrared as alpha": (np.r_[rgb, infrared], {"alpha": "yes", "photometric": "rgb"}),
        "11 bits": (rgb.astype("u2") * 8, {"nodata": 0, "nbits": 11}),
        "float": (np.where(valid, rgb / 1000, np.nan).astype("f4"), {}),
        "mask": (np.where(valid, rgb, 130).astype("u1"), {}),
        "black": (rgb, {"compress": "jpeg", "tiled": True}),
        "white": (np.where(valid, rgb, 255).astype("u1"), {}),
        "white 16 bits": (np.where(valid, rgb * 8.0, 65535).astype("u2"), {}),
        "undeclared float": (np.where(valid, rgb / 1000, -9999).astype("f4"), {}),
    }[form]
    with rasterio.open(write(tmp_path / "a.tif", bands, **place, **options), "r+") as dataset:
        if form == "palette":
            dataset.write_colormap(1, {v * 37 % 256: (v, v, v, 255) for v in range(256)})
        if form == "mask":
            dataset.write_mask(valid[0])
    reference = assert_same_fix(tmp_path, tmp_path / "a.tif")
    # All of the ground is there, and nothing beyond its edge.
    assert np.isfinite(reference.picture(Window(-140, -90, 280, 180, 0.5))).all()
    assert np.isfinite(reference.picture(Window(-190, -140, 380, 280, 0.5))).sum() <= 302 * 202
    assert (np.abs(reference.landmarks(reference.tiles)["point_m"]) < (75, 50, 1)).all()


def test_a_white_roof_and_a_black_pond_are_ground(tmp_path):
    rgb, _, place = sampled(size_px=(380, 280))
    rgb = np.where(rgb > 0, rgb, 255).astype("u1")
    rgb[:, 100:130, 100:140], rgb[:, 150:190, 200:250] = 255, 0
    build_map(write(tmp_path / "a.tif", rgb, **place), tmp_path / "a.uavmap")
    assert np.isfinite(
        ReferenceMap(tmp_path / "a.uavmap").picture(Window(-140, -90, 280, 180, 0.5))
    ).all()


HILLSIDE = replace(GROUND, height_m=lambda east_m, north_m: 700 + 0.2 * east_m - 0.1 * north_m)


@pytest.mark.parametrize("form", ["degrees", "voids", "feet", "told feet", "part", "seam", "tiles"])
@pytest.mark.slow
def test_any_terrain_model(tmp_path, form, caplog):
    coarse = (
        ("EPSG:4326", Affine.scale(2e-4, -1e-4))
        if form == "degrees"
        else (UTM, Affine.scale(3, -3))
    )
    _, (east_m, north_m), place = sampled(*coarse, size_px=(80, 60))
    heights = HILLSIDE.height_m(east_m, north_m)[None] / (0.3048 if "feet" in form else 1)
    if form == "voids":
        heights[:, 26:33, 36:44] = heights[:, 20, ::3] = -32768
    if form == "seam":
        heights[:, 29:31] = heights[:, :, 40] = 0
    if form == "feet":
        place["crs"] = f"{UTM}+8228"
    columns = {"part": 55, "tiles": 40}.get(form)
    dem = write(tmp_path / "dem.tif", heights[..., :columns].astype("f4"), **place)
    more = ["--dem-unit", "feet"] if form == "told feet" else []
    if form == "tiles":
        place["transform"] *= Affine.translation(40, 0)
        more = ["--dem", write(tmp_path / "east.tif", heights[..., 40:].astype("f4"), **place)]
    imagery = clean(tmp_path / "a.tif")
    reference = assert_same_fix(tmp_path, imagery, "--dem", dem, *more, ground=HILLSIDE, within_m=1)
    assert np.isfinite(reference.picture(Window(-140, -90, 220, 180, 0.5))).all()
    assert ("no heights for 20 %" in caplog.text) == (form == "part")


def test_heights_with_no_unit_in_a_crs_in_feet_are_ambiguous(tmp_path):
    dem = write(
        tmp_path / "dem.tif", np.ones((1, 9, 9)), crs="EPSG:2263", transform=Affine.scale(3, -3)
    )
    result = run("build-map", clean(tmp_path / "a.tif"), "--dem", dem, "-o", tmp_path / "a.uavmap")
    assert_refused(result, "dem.tif", "--dem-unit")


@pytest.fixture
def province(tmp_path):
    """Our ground, in a mosaic of half the world."""
    source = clean(tmp_path / "a.tif", crs="EPSG:3857", pixel=Affine.scale(0.9, -0.9))
    rasterio.shutil.copy(source, tmp_path / "b.vrt", "VRT")
    text = (tmp_path / "b.vrt").read_text()
    text = text.replace('rasterXSize="330"', 'rasterXSize="9000000"').replace(
        'rasterYSize="230"', 'rasterYSize="9000000"'
    )
    (tmp_path / "b.vrt").write_text(text)
    return tmp_path / "b.vrt"


def test_an_area_is_cut_from_a_province(tmp_path, province):
    output = "-o", tmp_path / "a.uavmap"
    assert_refused(run("build-map", province, *output), "200 km", "area")
    (south, west), (north, east) = ORIGIN.to_lat_lon(-90.0, -60.0), ORIGIN.to_lat_lon(90.0, 60.0)
    assert_same_fix(tmp_path, province, "--bounds", f"{west},{south},{east},{north}")
    assert_refused(
        run("build-map", province, *output, "--bounds", "100,70,101,71"), "outside the area"
    )
    assert_refused(run("build-map", province, *output, "--bounds", "1,2,3"), "four numbers")
    assert_refused(run("build-map", province, *output, "--bounds", "5e5,6e6,6e5,7e6"), "degrees")
    line = {"type": "LineString", "coordinates": [[west, ORIGIN.lat], [east, ORIGIN.lat]]}
    (tmp_path / "route.geojson").write_text(json.dumps(line))
    assert_same_fix(tmp_path, province, "--route", tmp_path / "route.geojson", "--margin", 60)


def test_a_route_takes_only_the_tiles_along_it():
    corner = np.array([ORIGIN.to_lat_lon(*m) for m in ((0.0, 0.0), (5e3, 0.0), (5e3, -5e3))])
    wanted = Area((corner,), 300).tile_test(ORIGIN, 0.5)
    assert all(map(wanted, [(-2, 0), (10, 1), (10, -2), (20, 10), (18, 19)]))
    assert not any(map(wanted, [(-3, 0), (10, 3), (5, 10), (22, 10)]))
