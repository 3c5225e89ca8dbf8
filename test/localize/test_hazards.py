"""What the user states may be wrong. Then the fix is right or honestly coarse, and says why."""

import re
from dataclasses import replace

import pytest

from support import CAMERA, DATA, landscape, shoot
from uav_matcher import Fix, Frame, Localizer, Prior, Reason, Score, build_map, locate_flight

HAZARDS = DATA / "hazards"


def fitted(fix, pattern):
    return float(re.search(pattern, "; ".join(fix.warnings))[1])


def test_a_right_calibration_gives_no_warning(localizer, flown):
    frame = shoot(flown, (0, -60, 90), (0, 40, 0))
    assert (
        localizer.locate(frame, Prior(agl_m=90, yaw_deg=0, pitch_deg=41, roll_deg=1)).warnings == ()
    )


def test_a_wrong_focal_length_is_fitted(localizer, flown):
    image = shoot(flown, (0, -60, 90), (0, 40, 0), replace(CAMERA, fx_px=580.0, fy_px=580.0)).image
    fix = localizer.locate(
        Frame(image, CAMERA), Prior(agl_m=90, yaw_deg=0, pitch_deg=40, roll_deg=0)
    )
    assert fix.position_m == pytest.approx([0, -60, 90], abs=6)
    assert fitted(fix, r"focal length is wrong: (\d+) px") == pytest.approx(580, rel=0.06)


def test_a_wrong_tilt_is_set_aside(localizer, flown):
    frame = shoot(flown, (20, 0, 110), (70, 0, 0))
    fix = localizer.locate(frame, Prior(agl_m=110, yaw_deg=70, pitch_deg=25, roll_deg=0))
    assert fix.position_m == pytest.approx([20, 0, 110], abs=8)
    assert fitted(fix, r"tilt is wrong: pitch (-?\d+)°") == pytest.approx(0, abs=4)


def test_a_mirrored_picture_of_nearly_symmetric_ground_is_named(tmp_path):
    ground = landscape(size_m=(200, 160))
    ground.image[:, 400:560] = ground.image[:, 240:400][:, ::-1]
    ground.write_geotiff(tmp_path / "a.tif")
    build_map(tmp_path / "a.tif", tmp_path / "a.uavmap")
    localizer, prior = Localizer(tmp_path / "a.uavmap"), Prior(agl_m=100, yaw_deg=0)
    frame = shoot(ground, (15, 0, 100), (0, 0, 0))
    assert isinstance(localizer.locate(frame, prior), Fix)
    refusal = localizer.locate(Frame(frame.image[:, ::-1], CAMERA), prior)
    assert (refusal.reason, "mirrored" in refusal.detail) == (Reason.CAMERA_MISMATCH, True)


@pytest.mark.skipif(not HAZARDS.is_dir(), reason="the hazards are absent; set UAV_MATCHER_DATA")
@pytest.mark.parametrize(
    ("name", "imagery", "dem", "least_right", "warning"),
    [
        ("identical_houses", "estate.tif", None, 0, ""),
        ("uncalibrated_fisheye", "fields.tif", None, 9, "distortion is wrong"),
        ("unmapped_slope", "fields.tif", None, 0, ""),
        ("wrong_field_of_view", "fields.tif", None, 10, "focal length is wrong"),
        ("terrain_in_feet", "fields.tif", "terrain_in_feet.tif", 10, "terrain is wrong: 0."),
    ],
)
def test_no_hazard_gives_a_wrong_fix(built_once, caplog, name, imagery, dem, least_right, warning):
    files = {"imagery": HAZARDS / "maps" / imagery, "dem": dem and HAZARDS / "maps" / dem}
    path = built_once(f"{dem or imagery}.uavmap", lambda path: build_map(output=path, **files))
    score = Score.of(
        locate_flight(Localizer(path), HAZARDS / name / "flight.csv", independent=True)
    )
    assert (score.wrong, score.right >= least_right) == (0, True)
    assert warning in caplog.text
