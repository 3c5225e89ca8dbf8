from dataclasses import replace

import cv2
import numpy as np
import pytest

from support import CAMERA, ORIGIN, landscape, shoot
from uav_matcher import (
    Camera,
    Fix,
    Frame,
    InputError,
    Localizer,
    Method,
    Prior,
    Reason,
    Settings,
    build_map,
)
from uav_matcher.config import LocalizeSettings, MapSettings
from uav_matcher.descriptors.changes import motion_blur


def near(east_m, north_m, radius_m, **known):
    return Prior(*ORIGIN.to_lat_lon(east_m, north_m), radius_m, **known)


def assert_at(fix, position_m, angles_deg):
    assert isinstance(fix, Fix), fix
    tolerance_m = 3 + 0.02 * position_m[2]
    found_m = [*ORIGIN.to_east_north(fix.lat, fix.lon), fix.agl_m]
    np.testing.assert_allclose(found_m, position_m, atol=tolerance_m)
    turn_deg = np.subtract([fix.yaw_deg, fix.pitch_deg, fix.roll_deg], angles_deg)
    np.testing.assert_allclose((turn_deg + 180) % 360 - 180, 0, atol=max(4, 200 / position_m[2]))
    assert 0 <= fix.yaw_deg < 360
    assert 5 <= min(fix.sigma_east_m, fix.sigma_north_m) < 12


@pytest.mark.parametrize("height_m", [40, 100, 250])
@pytest.mark.parametrize("known", ["", "height", "heading", "height heading position"])
@pytest.mark.slow
def test_every_height_with_any_priors(localizer, flown, height_m, known):
    position_m, angles_deg = (35, -20, height_m), (215, 4, -3)
    prior = replace(
        near(80.0, 20.0, 100) if "position" in known else Prior(),
        agl_m=1.2 * height_m if "height" in known else None,
        yaw_deg=225 if "heading" in known else None,
    )
    fix = localizer.locate(shoot(flown, position_m, angles_deg), prior)
    assert_at(fix, position_m, angles_deg)


@pytest.mark.parametrize("angles_deg", [(10, 20, 0), (130, 45, 5), (300, -15, 30), (250, 42, 0)])
@pytest.mark.parametrize("tilt_known", [False, True])
def test_the_answer_is_the_camera_not_the_ground_it_sees(localizer, flown, angles_deg, tilt_known):
    yaw_deg, pitch_deg, _ = angles_deg
    prior = Prior(agl_m=90, yaw_deg=yaw_deg, pitch_deg=pitch_deg + 1 if tilt_known else None)
    fix = localizer.locate(shoot(flown, (-30, 10, 90), angles_deg), prior)
    assert_at(fix, (-30, 10, 90), angles_deg)


@pytest.mark.parametrize(
    "prior", [Prior(agl_m=100, yaw_deg=140), Prior(agl_m=30), Prior(agl_m=-2), Prior(agl_m=1e200)]
)
def test_a_false_heading_or_height_is_outgrown(localizer, flown, prior):
    fix = localizer.locate(shoot(flown, (0, 60, 100), (20, 0, 0)), prior)
    assert_at(fix, (0, 60, 100), (20, 0, 0))


@pytest.mark.parametrize(
    ("dense_grid", "prior", "method"),
    [
        (True, Prior(agl_m=75, yaw_deg=35), Method.GRID),
        (True, Prior(agl_m=125, yaw_deg=200), Method.DOG_ROT),
        (True, Prior(yaw_deg=30), Method.GRID),
        (True, Prior(), Method.DOG_ROT),
        (False, Prior(agl_m=100, yaw_deg=20), Method.DOG_ROT),
    ],
)
def test_a_fix_names_its_method(site_map, flown, dense_grid, prior, method):
    localizer = Localizer(site_map, Settings(localize=LocalizeSettings(dense_grid=dense_grid)))
    fix = localizer.locate(shoot(flown, (0, 60, 100), (20, 0, 0)), prior)
    assert_at(fix, (0, 60, 100), (20, 0, 0))
    assert fix.method is method


@pytest.mark.parametrize("pixel_m", [0.05, 10])
def test_the_grid_scales_with_the_imagery(tmp_path, pixel_m):
    mapped, seen = (replace(landscape(d, size_m=(180, 180)), pixel_m=pixel_m / 2) for d in (0, 1))
    mapped.write_geotiff(tmp_path / "a.tif")
    build_map(tmp_path / "a.tif", tmp_path / "a.uavmap", Settings(map=MapSettings(pixel_m)))
    position_m = np.array([10, -20, 160]) * pixel_m
    prior = Prior(agl_m=position_m[2], yaw_deg=60, pitch_deg=0, roll_deg=0)
    settings = Settings(localize=LocalizeSettings(tilt_sigma_deg=0.5))
    fix = Localizer(tmp_path / "a.uavmap", settings).locate(
        shoot(seen, position_m, (60, 0, 0)), prior
    )
    assert fix.method is Method.GRID
    assert fix.position_m == pytest.approx(position_m, abs=3 * pixel_m)


def test_a_view_of_a_whole_site_uses_the_coarse_grid(localizer, flown):
    prior = Prior(agl_m=600, yaw_deg=0, pitch_deg=0, roll_deg=0)
    steady = Localizer(localizer.map.path, Settings(localize=LocalizeSettings(tilt_sigma_deg=0.5)))
    fix = steady.locate(shoot(flown, (0, 0, 600), (0, 0, 0)), prior)
    assert fix.method is Method.GRID
    assert fix.position_m == pytest.approx([0, 0, 600], abs=8)


def test_a_match_of_only_a_part_does_not_end_the_search(localizer, flown):
    frame, prior = shoot(flown, (-30, 10, 90), (130, 50, 0)), Prior(agl_m=140, yaw_deg=130)
    assert_at(localizer.locate(frame, prior), (-30, 10, 90), (130, 50, 0))


def test_lens_distortion_bit_depth_and_resolution_are_undone(localizer, flown):
    wide = shoot(flown, (0, 0, 90), (60, 8, 0), Camera(960, 540, 380.0, 380.0, 479.5, 269.5)).image
    lens = replace(CAMERA, distortion=(-0.22, 0.05, 0.0, 0.0, 0.0))
    matrix = np.array([[380.0, 0, 319.5], [0, 380, 179.5], [0, 0, 1]])
    pixels = np.dstack(np.meshgrid(np.arange(640.0), np.arange(360.0))).reshape(-1, 1, 2)
    rays = cv2.undistortPoints(pixels, matrix, np.array(lens.distortion)).reshape(360, 640, 2)
    bent = cv2.remap(wide, (380 * rays + (479.5, 269.5)).astype(np.float32), None, cv2.INTER_LINEAR)
    twelve_bits = cv2.resize(bent, (1280, 720)).astype(np.uint16) * 16
    assert_at(localizer.locate(Frame(twelve_bits, lens)), (0, 0, 90), (60, 8, 0))


def test_motion_blur_is_undone(localizer, flown):
    frame = shoot(flown, (30, -20, 90), (200, 0, 0))
    blurred = Frame(cv2.resize(motion_blur(frame.image, 35, 60)[0], (1280, 720)), CAMERA)
    fix = localizer.locate(blurred, Prior(agl_m=90, yaw_deg=200))
    assert_at(fix, (30, -20, 90), (200, 0, 0))
    assert fix.inlier_xy_px[:, 0].max() > 800


@pytest.mark.parametrize("rise", [0.15, 0.3, 0.5])
def test_an_unmapped_slope_stays_within_the_covariance(localizer, flown, rise):
    frame = shoot(replace(flown, height_m=lambda east_m, _: rise * east_m), (0, 0, 120), (0, 0, 0))
    fix = localizer.locate(frame, Prior(agl_m=120, yaw_deg=0, pitch_deg=0, roll_deg=0))
    assert np.hypot(*fix.position_m[:2]) < 8
    if isinstance(blind := localizer.locate(frame, Prior(agl_m=120, yaw_deg=0)), Fix):
        assert np.hypot(*blind.position_m[:2]) < min(3 * blind.sigma_east_m, 25)


@pytest.mark.parametrize(("roll_deg", "known"), [(0, {}), (-5, {}), (5, {}), (0, {"pitch_deg": 0})])
def test_a_gentle_unmapped_slope_high_up_is_honestly_coarse(localizer, flown, roll_deg, known):
    # 7° is too little to show, and would put the camera 29 m off.
    hillside = replace(flown, height_m=lambda east_m, _: 0.123 * east_m)
    frame = shoot(hillside, (0, 0, 240), (0, 0, roll_deg))
    fix = localizer.locate(frame, Prior(agl_m=240, **known))
    assert np.hypot(*fix.position_m[:2]) < 3 * fix.sigma_east_m
    fix = localizer.locate(frame, Prior(agl_m=240, pitch_deg=0, roll_deg=roll_deg))
    assert np.hypot(*fix.position_m[:2]) < 20


def test_a_sure_place_with_a_large_sigma_is_a_fix_unless_the_user_sets_a_limit(localizer, flown):
    frame = shoot(flown, (0, 0, 400), (0, 3, 0), replace(CAMERA, fx_px=2400.0, fy_px=2400.0))
    fix = localizer.locate(frame, Prior(agl_m=400))
    assert max(np.hypot(*fix.position_m[:2]) / 3, 12) < fix.sigma_m
    strict = Localizer(localizer.map.path, Settings(localize=LocalizeSettings(max_sigma_m=10)))
    assert strict.locate(frame, Prior(agl_m=400)).reason is Reason.UNCERTAIN


def test_frames_with_no_true_match_are_refused(localizer, flown):
    rng = np.random.default_rng(0)
    images = [
        shoot(landscape(seed=2, size_m=(200, 200)), (0, 0, 90), (0, 0, 0)).image,
        shoot(flown, (0, 0, 90), (0, 0, 0)).image[:, ::-1],
        rng.integers(0, 256, (360, 640), np.uint8),
        np.sin(np.arange(640) / 4) + rng.normal(0, 0.2, (360, 640)),
    ]
    for image in images:
        outcome = localizer.locate(Frame(image, CAMERA), Prior(agl_m=90, yaw_deg=0))
        assert outcome.reason in (Reason.NO_MATCH, Reason.FEW_FEATURES)


@pytest.mark.parametrize("value", [0, 255, np.nan])
def test_a_blank_frame_has_few_features(localizer, value):
    frame = Frame(np.full((360, 640), value), CAMERA)
    assert localizer.locate(frame).reason is Reason.FEW_FEATURES


@pytest.mark.parametrize(
    ("prior", "reason"),
    [
        (near(9000.0, 0.0, 100), Reason.OFF_MAP),
        (Prior(0, 86.5, 100), Reason.OFF_MAP),
        (near(90.0, 0.0, 20, agl_m=90), Reason.CONTRADICTS_PRIOR),
        (Prior(pitch_deg=-90), Reason.TOO_OBLIQUE),
    ],
)
def test_an_impossible_prior_is_named(localizer, flown, prior, reason):
    assert localizer.locate(shoot(flown, (0, 0, 90), (0, 0, 0)), prior).reason is reason


@pytest.mark.slow
def test_repeated_ground_is_ambiguous_until_a_prior_decides(tmp_path):
    block = landscape(size_m=(200, 160))
    twins = replace(block, image=np.tile(block.image, (1, 2, 1)))
    twins.write_geotiff(tmp_path / "a.tif")
    build_map(tmp_path / "a.tif", tmp_path / "a.uavmap")
    localizer, frame = Localizer(tmp_path / "a.uavmap"), shoot(twins, (100, 0, 80), (0, 0, 0))
    assert localizer.locate(frame).reason is Reason.AMBIGUOUS
    assert_at(localizer.locate(frame, near(120.0, 0.0, 50)), (100, 0, 80), (0, 0, 0))


@pytest.mark.parametrize(
    ("base", "pooling", "code"),
    [
        ("sift", "asv_1m", "asv_2m"),
        ("sift", "mean", "median"),
        ("hardnet", "asv_1s", "three_quantile"),
    ],
)
@pytest.mark.slow
def test_a_map_is_flown_with_the_descriptor_it_was_built_with(tmp_path, base, pooling, code):
    landscape(size_m=(180, 180)).write_geotiff(tmp_path / "map.tif")
    scales = {"smallest": 0.5, "largest": 3, "count": 6}
    tree = {"descriptor": {"base": base, "pooling": pooling, "code": code, "patch_scales": scales}}
    build_map(tmp_path / "map.tif", tmp_path / "a.uavmap", Settings.from_tree(tree, "test"))
    frame = shoot(landscape(date=1, size_m=(180, 180)), (5, -10, 80), (60, 0, 0))
    fix = Localizer(tmp_path / "a.uavmap").locate(frame)
    assert fix.method is Method.DOG_ROT
    assert fix.position_m == pytest.approx([5, -10, 80], abs=4)
    assert fix.inliers > 20


def test_a_setting_that_the_map_overrules_does_not_pass_unseen(site_map, caplog):
    assert Localizer(site_map).settings.map == MapSettings()
    assert not caplog.text
    localizer = Localizer(site_map, Settings(map=MapSettings(georeference_sigma_m=20)))
    assert localizer.settings.map.georeference_sigma_m == 5
    assert "keeps the georeference_sigma_m it was built with, 5.0" in caplog.text


def test_scanning_the_map_in_parts_changes_nothing(localizer, flown, monkeypatch):
    frame = shoot(flown, (0, 0, 90), (0, 0, 0))
    whole = localizer.locate(frame)
    monkeypatch.setattr("uav_matcher.search.keypoints._TILES_PER_SCAN", 1)
    np.testing.assert_array_equal(localizer.locate(frame).position_m, whole.position_m)


def test_malformed_records_are_errors():
    with pytest.raises(InputError, match="grey"):
        Frame(np.zeros((360, 640, 3)), CAMERA)
    with pytest.raises(InputError, match="640×480, but the calibration is for 640×360"):
        Frame(np.zeros((480, 640)), CAMERA)
    with pytest.raises(InputError, match="radius"):
        Prior(lat=1, lon=2)
    with pytest.raises(InputError, match="yaw_deg is nan"):
        Prior(yaw_deg=np.nan)
