"""A sample of the scoreboard's frames with no true match."""

from support import FLIGHTS, needs_flights
from uav_matcher import Agreement, Camera, Frame, Localizer, Refusal, Score, locate_flight
from uav_matcher.files import read_grey
from uav_matcher.flights.listing import read_listing

pytestmark = needs_flights


def test_a_prior_on_another_site_is_off_the_map(real_map):
    results = locate_flight(Localizer(real_map("seneca")), FLIGHTS / "arroio_1/aided.csv")
    assert Score.of(results).refusals == {"off_map": 60}


def test_no_fix_on_another_site_nor_from_mirrored_frames(real_map):
    agreement = Agreement(Localizer(real_map("seneca")))
    for site, listing, way in (("arroio_1", "cold", 1), ("seneca", "aided", -1)):
        camera = Camera.load(FLIGHTS / site / "camera.yaml")
        for entry in read_listing(FLIGHTS / site / f"{listing}.csv")[42:]:
            frame = Frame(read_grey(entry.path)[:, ::way].copy(), camera)
            assert isinstance(agreement.locate(frame, entry.prior), Refusal)
