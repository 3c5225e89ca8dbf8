"""A flight and its map, to trials. The flight's own fixes give the homographies."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from uav_matcher.config import DescriptorSettings, Settings
from uav_matcher.descriptors.calibrate.trials import Trial, frame_trial
from uav_matcher.descriptors.calibrate.views import MARGIN_PX, STRENGTHS, TILT_STEP_DEG
from uav_matcher.errors import InputError
from uav_matcher.flights.listing import Entry, read_listing
from uav_matcher.flights.sources import read_frame
from uav_matcher.geometry.camera import Camera
from uav_matcher.localize.localizer import Localizer
from uav_matcher.maps.build.builder import build_map
from uav_matcher.maps.grid import Window, coarsening
from uav_matcher.records import Fix, Frame, Refusal
from uav_matcher.registration.pyramid import FramePyramid
from uav_matcher.reports.run import locate_entry
from uav_matcher.reports.score import RIGHT_WITHIN_M, Score
from uav_matcher.search.plan import KeypointView, plan

_LARGEST_PICTURE_PX = 1_000_000
# So many frames in a row without a fix, spread over the flight, mean that it is not on this map.
_PATIENCE = 40


@dataclass(frozen=True)
class Flight:
    listing: Path
    camera: Path | None = None
    dem: Sequence[Path] = ()


def flown_trials(
    ground: Path | list[Path], flight: Flight, settings: Settings, keypoints: int, seed: int
) -> Iterator[Trial]:
    """`ground` is a map, or imagery. Frames come in random order, to cover the whole flight."""
    entries = read_listing(flight.listing)
    camera = Camera.load(flight.camera or flight.listing.with_name("camera.yaml"))
    # Whatever is being calibrated, the default descriptor is the surest to find the frames.
    settings = replace(settings, descriptor=DescriptorSettings(settings.descriptor.model))
    with tempfile.TemporaryDirectory() as folder:
        map_path = ground if isinstance(ground, Path) else Path(folder, "site.uavmap")
        if isinstance(ground, list):
            build_map(ground, map_path, settings, flight.dem)
        localizer, results = Localizer(map_path, settings), []
        near_m = max(RIGHT_WITHIN_M, 6 * localizer.map.header.pixel_m)
        for index in np.random.default_rng(seed).permutation(len(entries)):
            frame = read_frame(entries[index], camera)
            results.append(result := locate_entry(localizer, entries[index], frame))
            fix, is_near = result.outcome, (result.error_m or 0) <= near_m
            if isinstance(fix, Fix) and isinstance(frame, Frame) and is_near:
                yield _trial(localizer, result.entry, frame, fix, keypoints)
            elif len(results) == min(_PATIENCE, len(entries)):
                score = Score.of(results, near_m)
                if not score.right + score.unscored:
                    raise InputError(f"{flight.listing}: is not found on this map. {score}")


def _trial(localizer: Localizer, entry: Entry, frame: Frame, fix: Fix, keypoints: int) -> Trial:
    """The frame as the localiser describes it: levelled only as far as the listing allows."""
    reference, camera = localizer.map, frame.camera
    searches = plan(camera, entry.prior, reference.header, dense_grid=False)
    nearest = min(
        (search for search in searches if isinstance(search, KeypointView)),
        key=lambda search: abs(math.log(search.pose.height_m / max(fix.agl_m, 1))),
    )
    view = nearest.rectified(FramePyramid(frame), reference.header.pixel_m)

    # The registration has the fitted slope and lens, which a fix leaves out.
    candidates = localizer.candidates(frame, entry.prior)
    assert not isinstance(candidates, Refusal)
    fits = (candidate.registration for candidate in candidates if candidate.is_match)
    fit = min(fits, key=lambda fit: math.dist(fit.pose.position_m, fix.position_m))
    rays, points_m = fit.cells.rays, fit.cells.points_m
    ground_m = points_m[:, :2] + fit.pose.residuals_m(rays, points_m)
    view_px = view.window.xy_px(view.pose.reaches_m(rays))

    bounds_m, pixel_m = (*ground_m.min(axis=0), *ground_m.max(axis=0)), reference.header.pixel_m
    step = coarsening(math.sqrt(np.ptp(ground_m, axis=0).prod() / _LARGEST_PICTURE_PX) / pixel_m)
    margin_m = np.array([-1, -1, 1, 1]) * MARGIN_PX * pixel_m * step
    window = Window.covering(tuple(bounds_m + margin_m), pixel_m * step)
    view_from_picture = cv2.findHomography(window.xy_px(ground_m), view_px, cv2.LMEDS)[0]

    left_deg = math.hypot(
        fix.pitch_deg - (entry.prior.pitch_deg or 0), fix.roll_deg - (entry.prior.roll_deg or 0)
    )
    strength = min(int(left_deg / TILT_STEP_DEG) + 1, STRENGTHS)
    map_from_picture = np.array(
        [[step, 0, step * window.column], [0, step, step * window.row], [0, 0, 1]]
    )
    images = reference.picture(window), view.image
    return frame_trial(
        (entry.name, "map"), strength, images, view_from_picture, map_from_picture, keypoints
    )
