"""A bag, to frames with their priors. Its GNSS goes beside them, as ground truth."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from uav_matcher.aircraft.images import camera_from, frame_from
from uav_matcher.aircraft.series import Series
from uav_matcher.aircraft.telemetry import Telemetry, position_from, stamp_s
from uav_matcher.config import AircraftSettings
from uav_matcher.errors import InputError
from uav_matcher.flights.bags.clocks import Clocks
from uav_matcher.flights.bags.storage import Bag
from uav_matcher.flights.bags.topics import TELEMETRY_ROLES, choose_topics
from uav_matcher.flights.listing import Entry
from uav_matcher.geometry.camera import Camera, Lens
from uav_matcher.geometry.geodesy import between_places
from uav_matcher.records import Frame, Reason, Refusal

# Sensors are read this far ahead of the frames, to have a reading either side of each capture.
_AHEAD_NS = 2 * 10**9
# GNSS is interpolated over this long, but a lone fix counts only while the aircraft is still there.
_TRUTH_S, _LONE_TRUTH_S = 1.5, 0.1
_TILT_ROLES = ("image", "imu", "gimbal")

_log = logging.getLogger(__name__)


def read_bag(
    path: Path, camera: Lens | None, settings: AircraftSettings, asked: Mapping[str, str]
) -> Iterator[tuple[Entry, Frame | Refusal]]:
    """`camera` takes the place of the bag's CameraInfo."""
    bag = Bag(path)
    topics = choose_topics(bag, {**asked, "camera_info": ""} if camera else asked)
    _log.info("Reading %s", ", ".join(f"{role}={topic}" for role, topic in topics.items()))
    if "camera_info" not in topics and not camera:
        camera = _camera_beside(bag)
    lens: Lens | Refusal = camera or _first_camera(bag, topics)

    log, number = _Log(bag, topics, settings), 0
    for record in bag.records(
        [topics[role] for role in ("image", "camera_info") if role in topics]
    ):
        if record.topic != topics["image"]:
            try:
                lens = camera_from(bag.message(record), topics["image"])
            except InputError as error:
                lens = Refusal(Reason.CAMERA_MISMATCH, f"CameraInfo: {error}")
            continue
        stamped_s = 0.0
        try:
            message = bag.message(record)
            stamped_s = stamp_s(message, 0)
            frame = lens if isinstance(lens, Refusal) else frame_from(message, lens)
        except InputError as error:
            frame = Refusal(Reason.UNREADABLE_FRAME, str(error))
        time_s = log.clocks.time_s(record.topic, stamped_s, record.time_ns / 1e9)
        time_s += settings.time_offset_s
        log.read_until(record.time_ns + _AHEAD_NS)
        prior, truth = log.telemetry.prior(time_s), log.truth.at(time_s, _TRUTH_S, _LONE_TRUTH_S)
        # A tilt that is paired with the wrong moment would move the fix.
        if any(log.clocks.is_estimated(topics.get(role, "")) for role in _TILT_ROLES):
            prior = replace(prior, pitch_deg=None, roll_deg=None)
        yield Entry(str(number), path, time_s, prior, truth, log.telemetry), frame
        number += 1


class _Log:
    """All that is not the camera."""

    def __init__(self, bag: Bag, topics: dict[str, str], settings: AircraftSettings) -> None:
        self.telemetry, self.truth = Telemetry(settings), Series(between_places)
        self._roles = {topics[role]: role for role in (*TELEMETRY_ROLES, "gnss") if role in topics}
        self.clocks = Clocks(bag, [topics["image"], *self._roles], abs(settings.time_offset_s))
        self._bag, self._records = bag, bag.records(self._roles)
        self._next = next(self._records, None)

    def read_until(self, time_ns: int) -> None:
        while (record := self._next) and record.time_ns <= time_ns:
            # A damaged reading is a missing one.
            with suppress(InputError):
                message = self._bag.message(record)
                time_s = self.clocks.time_s(record.topic, stamp_s(message, 0), record.time_ns / 1e9)
                if (role := self._roles[record.topic]) != "gnss":
                    self.telemetry.take(role, message, time_s)
                elif place := position_from(message):
                    self.truth.add(time_s, place)
            self._next = next(self._records, None)


def _camera_beside(bag: Bag) -> Camera:
    if not (path := bag.path.absolute().with_name("camera.yaml")).is_file():
        raise InputError(f"{bag.path}: has no CameraInfo to use; give --camera or --fov")
    return Camera.load(path)


def _first_camera(bag: Bag, topics: dict[str, str]) -> Camera:
    """It may have been recorded after the first images."""
    problem = "it cannot be read"
    for record in bag.records([topics["camera_info"]]):
        try:
            return camera_from(bag.message(record), topics["image"])
        except InputError as error:
            problem = str(error)
    raise InputError(f"{bag.path}: {topics['camera_info']}: {problem}; give one with --camera")
