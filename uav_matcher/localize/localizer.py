"""The pipeline: one frame and what is known of it, to a fix or a named refusal."""

import logging
import math
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from uav_matcher.config import MapSettings, Settings
from uav_matcher.features.detect import detect
from uav_matcher.features.extractor import Extractor
from uav_matcher.features.hardnet import model_path
from uav_matcher.features.smear import unsmeared
from uav_matcher.localize.checks import convincing, judge
from uav_matcher.localize.plan import Attempt, levelling_pose, plan_attempts, pose_prior
from uav_matcher.localize.search import find_matches, vote
from uav_matcher.localize.verify import Candidate, Verifier
from uav_matcher.localize.view import MAX_OFF_NADIR_DEG, looks_down, render
from uav_matcher.maps.format import NORTH_UP, ORIENTED, Header
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.records import Fix, Frame, Prior, Reason, Refusal

_FEWEST_KEYPOINTS = 10

_log = logging.getLogger(__name__)


class Localizer:
    """Stateless: a frame's result never depends on the frames before it."""

    def __init__(self, map_path: Path | str, settings: Settings | None = None) -> None:
        """The model and the descriptor settings come from the map, whatever `settings` says."""
        settings = settings or Settings()
        self.map = ReferenceMap(map_path)
        self._extractor = Extractor(
            self.map.model, str(map_path), self.map.header.descriptor, settings.runtime
        )
        self.settings = _in_effect(settings, self.map.header, self.provider)

    @property
    def provider(self) -> str:
        """Where the network really runs: tensorrt, cuda or cpu."""
        return self._extractor.network.provider

    def locate(self, frame: Frame, prior: Prior | None = None) -> Fix | Refusal:
        prior = prior or Prior()
        if not looks_down(levelling_pose(prior, 1)):
            limit = f"{MAX_OFF_NADIR_DEG}° from straight down, which is pitch 0"
            return Refusal(Reason.TOO_OBLIQUE, f"the camera points more than {limit}")

        # Undo motion blur. What looked like it may be a pattern on the ground, so the frame as
        # taken gets a search too.
        attempts = plan_attempts(frame.camera, prior, self.map.header)
        searches = [(frame, attempt) for attempt in attempts]
        if (image := unsmeared(frame.image)) is not None:
            sharp = Frame(image, frame.camera.resized(*image.shape[::-1]))
            searches = [(sharp, attempt) for attempt in attempts] + searches[:1]

        # Search until some place convinces; the judge then sees every place that was tried.
        candidates: list[Candidate] = []
        refusals: list[Refusal] = []
        for version, attempt in searches:
            found = self._search(version, prior, attempt)
            if isinstance(found, Refusal):
                refusals.append(found)
                continue
            candidates += found
            if any(map(convincing, found)):
                break
        if refusals and not candidates:
            return refusals[0]

        verdict = judge(candidates, prior, self.map.header, self.settings.localize)
        return verdict if isinstance(verdict, Refusal) else self._fix(frame, verdict)

    def _search(self, frame: Frame, prior: Prior, attempt: Attempt) -> list[Candidate] | Refusal:
        tiles = self.map.tiles_within(attempt.bounds_m)
        if not tiles:
            return Refusal(Reason.OFF_MAP, "the map has no imagery near the prior's circle")

        # Undo lens and tilt, and rescale to the map's pixel.
        flat_m = np.zeros((attempt.window.height, attempt.window.width), np.float32)
        view = render(frame, attempt.pose, attempt.window, flat_m)

        # A known heading turns the patches more reliably than SIFT's orientation does.
        keypoints, layer = detect(view.image), ORIENTED
        if attempt.yaw_rad is not None:
            keypoints, layer = keypoints.turned_to(-attempt.yaw_rad), NORTH_UP
        keypoints = keypoints[: self.settings.localize.max_keypoints]
        if len(keypoints) < _FEWEST_KEYPOINTS:
            return Refusal(Reason.FEW_FEATURES, f"the frame has {len(keypoints)} keypoints")

        # Describe, search by Hamming distance, re-rank, and let the matches vote for places.
        descriptors = self._extractor.describe(view.image, keypoints)
        codes = self._extractor.encode(descriptors)
        matches = find_matches(view, keypoints, descriptors, codes, self.map, layer, tiles)
        places = vote(view, matches, attempt.scales)

        # Fit a pose at each place, and test it against the map's picture.
        constraints = pose_prior(prior, self.map.header, self.settings.localize)
        verifier = Verifier(frame, constraints, self.map, self._extractor.network)
        return [candidate for place in places for candidate in verifier.candidates(place)]

    def _fix(self, frame: Frame, candidate: Candidate) -> Fix:
        header, pose = self.map.header, candidate.pose
        east_m, north_m, _ = pose.position_m.tolist()
        lat, lon = header.origin.to_lat_lon(east_m, north_m)
        yaw_deg, pitch_deg, roll_deg = map(math.degrees, pose.angles_rad)
        map_variance = header.georeference_sigma_m**2 + (header.pixel_m / 2) ** 2
        camera = frame.camera.resized(*frame.image.shape[::-1])
        return Fix(
            lat=lat,
            lon=lon,
            agl_m=candidate.agl_m,
            yaw_deg=(yaw_deg - header.origin.true_north_deg(east_m, north_m)) % 360,
            pitch_deg=pitch_deg,
            roll_deg=roll_deg,
            position_m=pose.position_m,
            map_from_camera=pose.map_from_camera,
            covariance=candidate.covariance + np.diag([map_variance] * 3 + [0.0] * 3),
            inlier_xy_px=np.column_stack(camera.project(candidate.inlier_rays)),
        )


def _in_effect(asked: Settings, header: Header, provider: str) -> Settings:
    built = MapSettings(header.pixel_m, header.georeference_sigma_m)
    model = asked.descriptor.model and model_path(asked.descriptor.model).name
    descriptor = replace(asked.descriptor, model=model)
    for wanted, stored in ((descriptor, header.descriptor), (asked.map, built)):
        for item in fields(wanted):
            value = getattr(stored, item.name)
            if getattr(wanted, item.name) not in (item.default, value):
                _log.warning("the map keeps the %s it was built with, %s", item.name, value)
    runtime = replace(asked.runtime, provider=provider)
    return replace(asked, descriptor=header.descriptor, map=built, runtime=runtime)
