from functools import cache

import numpy as np
import pytest

from support import FLIGHTS, needs_flights
from uav_matcher import Camera, Frame, Localizer, Score, build_map, locate_flight
from uav_matcher.descriptors.changes import motion_blur
from uav_matcher.files import read_grey
from uav_matcher.flights.listing import read_listing
from uav_matcher.flights.sources import read_frame
from uav_matcher.reports.run import Result, locate_entry

pytestmark = needs_flights


@pytest.fixture(scope="module")
def located(real_map):
    @cache
    def results(site, listing):
        return locate_flight(
            Localizer(real_map(site)), FLIGHTS / site / f"{listing}.csv", independent=True
        )

    return results


@pytest.mark.parametrize(
    ("site", "listing", "least_right", "within_m"),
    [
        ("arroio_1", "aided", 54, 25),
        ("arroio_1", "bare", 52, 25),
        ("seneca", "aided", 42, 25),
        ("ortholoc_urban", "aided", 1, 3),
        ("ortholoc_urban", "bare", 1, 25),
        ("ngi_sentinel", "cold", 4, 60),
    ],
)
def test_enough_right_and_none_wrong(located, site, listing, least_right, within_m):
    score = Score.of(located(site, listing), within_m)
    assert score.wrong == 0
    assert score.right >= least_right


def test_the_covariance_holds_the_errors_and_is_not_wide(located):
    fixed = [result for result in located("arroio_1", "aided") if result.status == "fix"]
    sigmas_m = np.array([max(r.outcome.sigma_east_m, r.outcome.sigma_north_m) for r in fixed])
    assert np.mean([result.error_m for result in fixed] < 3 * sigmas_m) >= 0.9
    assert np.median(sigmas_m) <= 10


def test_mountains_with_no_terrain_model_give_no_wrong_fix(tmp_path):
    build_map(FLIGHTS / "ngi_sentinel/map.tif", tmp_path / "flat.uavmap")
    results = locate_flight(Localizer(tmp_path / "flat.uavmap"), FLIGHTS / "ngi_sentinel/bare.csv")
    assert Score.of(results, 60).wrong == 0


def test_motion_blur_costs_at_most_a_tenth_of_the_fixes(real_map, located):
    localizer, rng = Localizer(real_map("arroio_1")), np.random.default_rng(0)
    camera, results = Camera.load(FLIGHTS / "arroio_1/camera.yaml"), []
    for entry in read_listing(FLIGHTS / "arroio_1/aided.csv"):
        image, _ = motion_blur(read_grey(entry.path), 31, rng.uniform(0, 180))
        results.append(Result(entry, localizer.locate(Frame(image, camera), entry.prior)))
    assert Score.of(results).wrong == 0
    assert Score.of(results).right >= 0.9 * Score.of(located("arroio_1", "aided")).right


def test_two_tilts_that_fit_alike_give_no_wrong_fix(real_map):
    # The blocks slightly prefer a pose 28 m off.
    listing = FLIGHTS / "arroio_1/sequence/cold.csv"
    camera, entry = Camera.load(listing.with_name("camera.yaml")), read_listing(listing)[321]
    result = locate_entry(Localizer(real_map("arroio_1")), entry, read_frame(entry, camera))
    assert (result.error_m or 0) < 25
