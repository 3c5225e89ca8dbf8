import base64
import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from support import (
    AERIAL_PAIRS,
    CAMERA,
    assert_refused,
    grey,
    landscape,
    needs_pairs,
    run,
    save,
    shoot,
)
from uav_matcher import Fix, Localizer, Settings
from uav_matcher.config import DescriptorSettings
from uav_matcher.descriptors.calibrate import calibrate as calibration
from uav_matcher.descriptors.calibrate.calibrate import FOUND, STARTING, Goal, calibrate
from uav_matcher.descriptors.calibrate.fitness import mean_average_precision
from uav_matcher.descriptors.calibrate.profile import save_profile
from uav_matcher.descriptors.calibrate.sources import Data
from uav_matcher.descriptors.calibrate.swarm import SwarmSettings
from uav_matcher.features.sessions import model_path

QUICK = ("--pairs=9", "--keypoints=100", "--swarm-size=6", "--generations=4")


def dated(folder, seed_b=0, count=5):
    for seed in range(count):
        save(folder / f"{seed}_a.png", grey(0, seed)[:220, :220])
        save(folder / f"{seed}_b.png", grey(1, seed + seed_b)[:220, :220])
    return folder


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return dated(tmp_path_factory.mktemp("data") / "<b>$x^{$")


@pytest.mark.slow
def test_a_profile_goes_through_the_map_to_the_localiser(tmp_path, pairs, flown):
    shutil.copy(model_path("slim"), tmp_path / "mine.onnx")
    start, profile = tmp_path / "start.yaml", tmp_path / "out/profile.yaml"
    start.write_text("descriptor: {model: mine.onnx, patch_scales: [9, 10]}\nmap: {pixel_m: 0.6}")
    result = run("calibrate", pairs, "-o", profile, "--config", start, "--scales=3", *QUICK)
    assert "That is better, so the profile takes it" in result.output
    settings = Settings.load(profile)
    smallest, middle, largest = settings.descriptor.patch_scales
    assert smallest <= middle < 4
    assert middle == pytest.approx((smallest + largest) / 2)
    assert settings.map.pixel_m == 0.6

    landscape().write_geotiff(tmp_path / "map.tif")
    run("build-map", tmp_path / "map.tif", "-o", tmp_path / "site.uavmap", "--config", profile)
    localizer = Localizer(tmp_path / "site.uavmap")
    names = {"model": "mine.onnx", "dense_model": "hardnet_dense.onnx"}
    assert localizer.settings.descriptor == replace(settings.descriptor, **names)
    assert isinstance(localizer.locate(shoot(flown, (0, 0, 100), (30, 0, 0))), Fix)

    page = (tmp_path / "out/profile.report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$x^{$" in page
    assert "<b>" not in page
    pictures = re.findall(r'src="data:image/png;base64,(.*?)"', page)
    assert len(pictures) == page.count("src=") == 3
    for picture in pictures:
        assert cv2.imdecode(np.frombuffer(base64.b64decode(picture), np.uint8), 0).std() > 10


@pytest.mark.slow
def test_a_result_that_is_no_better_keeps_the_defaults(tmp_path, pairs):
    profile = tmp_path / "profile.yaml"
    result = run("calibrate", pairs, "-o", profile, "--pooling=asv_1m", "--scales=3", *QUICK)
    assert "no better, so the profile keeps the defaults" in result.output
    assert Settings.load(profile) == Settings()


@pytest.mark.slow
def test_a_budget_bounds_the_scales_and_overrules_slower_settings(tmp_path, pairs, monkeypatch):
    # A clock would make this a timed test.
    monkeypatch.setattr(calibration, "frame_ms", lambda form, *_: 10 * len(form.patch_scales))
    slow = Settings(DescriptorSettings(patch_scales={"smallest": 1, "largest": 3, "count": 5}))
    goal = Goal(budget_ms=25, swarm=SwarmSettings(size=6, generations=4))
    result = calibrate(Data([pairs], most_pairs=9, keypoints=100), slow, goal)
    tried = {(run.descriptor.pooling, len(run.descriptor.patch_scales)) for run in result.runs}
    assert {pooling for pooling, _ in tried} == {"mean", "weighted", "asv_1s", "asv_1m"}
    assert max(count for _, count in tried) == 2
    save_profile(tmp_path / "profile.yaml", result)
    chosen = Settings.load(tmp_path / "profile.yaml").descriptor
    assert chosen.pooling in ("mean", "weighted")
    assert len(chosen.patch_scales) <= 2


@pytest.mark.slow
def test_imagery_and_a_flight(tmp_path, flown):
    landscape(size_m=(500, 500)).write_geotiff(tmp_path / "map.tif")
    CAMERA.save(tmp_path / "camera.yaml")
    for number, east_m in enumerate(range(-170, 171, 68)):
        save(tmp_path / f"{number}.png", shoot(flown, (east_m, 0, 70), (90, 3, 0)).image)
    rows = "".join(f"{number}.png,70\n" for number in range(6))
    (tmp_path / "flight.csv").write_text(f"file,agl_m\n{rows}")
    data, profile = (tmp_path / "map.tif", tmp_path / "flight.csv"), tmp_path / "profile.yaml"
    assert "the flight's frames" in run("calibrate", *data, "-o", profile, *QUICK).output
    assert 0.5 < np.mean(Settings.load(profile).descriptor.patch_scales) < 4


@pytest.mark.slow
def test_nothing_makes_no_profile(tmp_path, pairs, site_map):
    profile = tmp_path / "profile.yaml"
    profile.write_text("# earlier\n")

    def refused(*arguments, words):
        assert_refused(run("calibrate", *QUICK, "-o", profile, *arguments), words)
        assert profile.read_text() == "# earlier\n"
        assert not list(tmp_path.glob("*.html"))

    refused(tmp_path / "absent", words="no such file or folder")
    refused(tmp_path, words="holds no images")
    refused(dated(tmp_path / "few", count=3), words="too few pairs: 3")
    refused(dated(tmp_path / "unrelated", seed_b=50), "--keypoints=300", words="next to nothing")
    refused(save(tmp_path / "small.png", grey()[:150, :150]), words="too few pairs")
    refused(save(tmp_path / "tiny.png", grey()[:40, :40]), words="blank or tiny")
    for name in range(8):
        save(tmp_path / f"blank/{name // 2}_{'ab'[name % 2]}.png", np.full((300, 300), 90))
    refused(tmp_path / "blank", words="blank")
    for number in (1, 2):
        save(tmp_path / f"sequence/img{number}.png", grey())
    (tmp_path / "sequence/H1to2p").write_text("1 0 0\n2 0 0\n0 0 1")
    refused(pairs, tmp_path / "sequence", words="H1to2p: the homography is singular")

    refused(pairs, "--budget-ms=0.001", words="the quickest descriptor takes")
    refused(pairs, "--pooling=asv_1s", "--scales=1", words="--scales of 2 or more")
    refused(pairs, "--pairs=1000", "--keypoints=1000", words="at most 250,000")
    refused(pairs, "--dem", tmp_path / "dem.tif", words="goes with a flight listing")
    refused(site_map, words="goes with one flight listing")

    flight = tmp_path / "flight/flight.csv"
    save(flight.with_name("0.png"), shoot(landscape(seed=9), (0, 0, 100), (0, 0, 0)).image)
    CAMERA.save(flight.with_name("camera.yaml"))
    flight.write_text("file,agl_m\n0.png,100\n")
    refused(flight, words="give its map too")
    refused(flight.parent, words="holds a flight")
    refused(site_map, flight, words="is not found on this map")
    for other in (flight, flight.with_name("camera.yaml")):
        before = other.read_text()
        refused(pairs, "-o", other, words="not replaced")
        assert other.read_text() == before


@needs_pairs
def test_on_real_pairs_it_beats_the_fixed_range_and_one_scale():
    one_scale = Settings(DescriptorSettings(patch_scales=(1.0,)))
    result = calibrate(Data([AERIAL_PAIRS], most_pairs=18, keypoints=400), one_scale, Goal(2))
    scores = {label: mean_average_precision(one) for label, one in result.rankings.items()}
    assert result.improved
    assert scores[FOUND] > 1.3 * max(scores[STARTING], scores["Fixed range"], scores["ASV-SIFT 1M"])
    assert not {trial.site for trial in result.fit} & {trial.site for trial in result.held}
