import pytest

from support import FLIGHTS, needs_flights
from uav_matcher import Camera, Localizer, Score, build_map, locate_flight

pytestmark = needs_flights


@pytest.mark.parametrize(
    ("site", "listing", "least_right", "within_m"),
    [
        ("arroio_1", "aided", 48, 25),
        ("arroio_1", "bare", 42, 25),
        ("seneca", "aided", 32, 25),
        ("ortholoc_urban", "bare", 1, 5),
        ("ngi_sentinel", "cold", 4, 60),
    ],
)
def test_enough_right_and_none_wrong(real_map, site, listing, least_right, within_m):
    results = locate_flight(Localizer(real_map(site)), FLIGHTS / site / f"{listing}.csv")
    score = Score.of(results, within_m)
    assert score.wrong == 0
    assert score.right >= least_right


@pytest.mark.parametrize("listing", ["aided", "cold"])
def test_no_fix_on_another_site(real_map, listing):
    camera = Camera.load(FLIGHTS / "arroio_1/camera.yaml")
    flight = FLIGHTS / f"arroio_1/{listing}.csv"
    assert Score.of(locate_flight(Localizer(real_map("seneca")), flight, camera)).refused == 60


def test_mountains_with_no_terrain_model_give_no_wrong_fix(tmp_path):
    build_map(FLIGHTS / "ngi_sentinel/map.tif", tmp_path / "flat.uavmap")
    results = locate_flight(Localizer(tmp_path / "flat.uavmap"), FLIGHTS / "ngi_sentinel/bare.csv")
    assert Score.of(results, 60).refusals == {"uncertain": 4}
