"""The pipeline: one frame and what is known of it, to a fix or a named refusal."""

import logging
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path

from uav_matcher.config import MapSettings, Settings
from uav_matcher.features.deblur import deblurred
from uav_matcher.features.dense import DenseHardNet
from uav_matcher.features.extractor import Extractor
from uav_matcher.features.sessions import with_model_names
from uav_matcher.localize.contest import Contest
from uav_matcher.localize.decision import decide
from uav_matcher.localize.likelihood import Candidate
from uav_matcher.maps.format import Header
from uav_matcher.maps.migrate import opened
from uav_matcher.records import Fix, Frame, Method, Prior, Reason, Refusal
from uav_matcher.registration.pose import Pose
from uav_matcher.registration.priors import PosePrior, pose_prior
from uav_matcher.registration.pyramid import FramePyramid
from uav_matcher.registration.rectify import MAX_OFF_NADIR_DEG, looks_down
from uav_matcher.search.dense import search_dense
from uav_matcher.search.hypothesis import Hypothesis
from uav_matcher.search.keypoints import search_keypoints
from uav_matcher.search.plan import Area, KeypointView, Search, given_pose, plan

_log = logging.getLogger(__name__)


class Localizer:
    """Stateless: a frame's result never depends on the frames before it."""

    def __init__(self, map_path: Path | str, settings: Settings | None = None) -> None:
        """The models and the descriptor settings come from the map, whatever `settings` says."""
        settings = settings or Settings()
        self.map, runtime = opened(map_path, settings.runtime), settings.runtime
        header = self.map.header
        self.extractor = Extractor(self.map.model, str(map_path), header.descriptor, runtime)
        self.network = DenseHardNet(self.map.dense_model, str(map_path), runtime)
        self.settings = _in_effect(settings, header, self.provider)

    @property
    def provider(self) -> str:
        """Where the network really runs: tensorrt, cuda or cpu."""
        return self.network.provider

    def locate(self, frame: Frame, prior: Prior | None = None) -> Fix | Refusal:
        prior = prior or Prior()
        found = self.candidates(frame, prior)
        return found if isinstance(found, Refusal) else self.decide(frame, prior, found)

    def candidates(
        self, frame: Frame, prior: Prior, quick: bool = False, own_tilt: bool = False
    ) -> list[Candidate] | Refusal:
        """Every pose that was registered, in ever wider searches, until one matches.

        `quick` trusts the prior and the camera: it gives up if the first search finds no match.
        An `own_tilt` is from earlier frames, so it guides the fit but adds no certainty.
        """
        if not looks_down(given_pose(prior, 1)):
            limit = f"{MAX_OFF_NADIR_DEG}° from straight down, which is pitch 0"
            return Refusal(Reason.TOO_OBLIQUE, f"the camera points more than {limit}")
        contest = self._contest(prior, own_tilt)
        area = contest.area
        for image, search, is_wider in self._searches(frame, prior):
            if quick and is_wider:
                break
            # Describe the rectified frame, and score places by Hamming distance.
            hypotheses = self._search(image, search, area)
            # Fit a pose at the best places, and weigh each against chance.
            contest.enter(image, hypotheses)
            if not contest.leader:
                continue
            # A match must beat other tilts, its lookalikes, and the frame's mirror image.
            if not own_tilt:
                contest.enter_tilts(image)
            contest.enter_lookalikes(image)
            if not quick:
                mirrored, top = image.mirrored(), max(h.score for h in hypotheses)
                rivals = self._search(mirrored, search, area)
                contest.enter(mirrored, [rival for rival in rivals if rival.score > top])
            break
        return contest.found

    def candidates_at(self, frame: Frame, prior: Prior, pose: Pose) -> list[Candidate]:
        """With no search: the frame is registered from a pose that is nearly right."""
        contest = replace(self._contest(prior, True), guide=PosePrior.around(pose))
        contest.enter(FramePyramid(frame), [Hypothesis(pose, 1, Method.GRID)])
        return contest.found

    def decide(self, frame: Frame, prior: Prior, candidates: list[Candidate]) -> Fix | Refusal:
        return decide(candidates, frame, prior, self.map, self.settings.localize)

    def _contest(self, prior: Prior, own_tilt: bool) -> Contest:
        header, settings = self.map.header, self.settings.localize
        known = replace(prior, pitch_deg=None, roll_deg=None) if own_tilt else prior
        priors = pose_prior(known, header, settings), pose_prior(prior, header, settings)
        return Contest(
            *priors, Area.of(prior, header), self.map, self.network, self.extractor.network
        )

    def _searches(self, frame: Frame, prior: Prior) -> Iterator[tuple[FramePyramid, Search, bool]]:
        """Each image and search, and whether that is wider than the first."""
        dense_grid, image = self.settings.localize.dense_grid, FramePyramid(frame)
        first, *wider = plan(frame.camera, prior, self.map.header, dense_grid)
        yield image, first, False
        if (sharp := deblurred(frame.image)) is not None:
            image = FramePyramid(Frame(sharp, frame.camera.resized(*sharp.shape[::-1])))
            yield image, first, False
        yield from ((image, search, True) for search in wider)

    def _search(self, image: FramePyramid, search: Search, area: Area) -> list[Hypothesis]:
        if isinstance(search, KeypointView):
            most = self.settings.localize.max_keypoints
            return search_keypoints(image, search, area, self.map, self.extractor, most)
        return [
            h for view in search for h in search_dense(image, view, area, self.map, self.network)
        ]


def _in_effect(asked: Settings, header: Header, provider: str) -> Settings:
    built = MapSettings(header.pixel_m, header.georeference_sigma_m)
    named = with_model_names(asked.descriptor)
    for wanted, meant, stored in (
        (asked.descriptor, named, header.descriptor),
        (asked.map, asked.map, built),
    ):
        for item in fields(wanted):
            value = getattr(stored, item.name)
            if getattr(wanted, item.name) != item.default and getattr(meant, item.name) != value:
                _log.warning("the map keeps the %s it was built with, %s", item.name, value)
    runtime = replace(asked.runtime, provider=provider)
    return replace(asked, descriptor=header.descriptor, map=built, runtime=runtime)
