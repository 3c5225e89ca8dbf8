"""The best, worst and refused frames, to pictures of their matches. Few are held at once."""

from dataclasses import dataclass

import cv2
import numpy as np

from uav_matcher.features.detect import stretched
from uav_matcher.geometry.rotations import camera_angles
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.records import Fix, Frame, Refusal
from uav_matcher.registration.overlay import overlay
from uav_matcher.registration.pose import Pose
from uav_matcher.registration.pyramid import FramePyramid
from uav_matcher.reports.run import Result

_EACH, _SIDE_PX, _PANEL_PX, _LINES = 2, 800, 360, 24


@dataclass(frozen=True)
class Shot:
    """`frame` is a small copy, and `scale` its size over the original's."""

    result: Result
    frame: Frame
    scale: float


class Gallery:
    """Best and worst are by error or, with no truth, by sigma. A refusal is each reason's first."""

    def __init__(self) -> None:
        self._best: list[Shot] = []
        self.worst: list[Shot] = []
        self.refused: dict[str, Shot] = {}

    @property
    def best(self) -> list[Shot]:
        return [shot for shot in self._best if not any(shot is other for other in self.worst)]

    def offer(self, result: Result, frame: Frame) -> None:
        if isinstance(result.outcome, Refusal):
            if result.status not in self.refused:
                self.refused[result.status] = _shot(result, frame)
            return
        # A carried position has no matches to show, unless it is among the worst.
        for shots, sign in ((self._best, 1), (self.worst, -1))[result.status == "tracked" :]:
            key = _rank(result, sign)
            if len(shots) < _EACH or key < _rank(shots[-1].result, sign):
                shots.append(_shot(result, frame))
                shots.sort(key=lambda shot: _rank(shot.result, sign))
                del shots[_EACH:]


def _rank(result: Result, sign: int) -> tuple[bool, float]:
    error_m, fix = result.error_m, result.outcome
    sigma_m = fix.sigma_m if isinstance(fix, Fix) else 0
    return error_m is None, sign * (sigma_m if error_m is None else error_m)


def _shot(result: Result, frame: Frame) -> Shot:
    scale = min(_SIDE_PX / max(frame.image.shape), 1)
    size_px = [max(round(scale * side), 1) for side in frame.image.shape[::-1]]
    small = cv2.resize(frame.image, size_px, interpolation=cv2.INTER_AREA)
    return Shot(result, Frame(small, frame.camera.resized(*size_px)), scale)


def match_picture(shot: Shot, reference: ReferenceMap) -> bytes:
    """A JPEG of the frame and, for a position, the map there and the frame laid on it."""
    fix, frame = shot.result.outcome, shot.frame
    panels, view = [_panel(frame.image)], None
    if isinstance(fix, Fix):
        angles_rad, ground_m = camera_angles(fix.map_from_camera), fix.position_m[2] - fix.agl_m
        view = overlay(FramePyramid(frame), reference, Pose(fix.position_m, angles_rad, ground_m))
    if not (view and isinstance(fix, Fix)):
        return cv2.imencode(".jpg", panels[0])[1].tobytes()

    picture = reference.picture(view.window)
    mapped, seen = _panel(picture), _panel(view.image)
    y, x = np.indices(seen.shape[:2]) // (_PANEL_PX // 8)
    covered = cv2.resize(np.isfinite(view.image).astype(np.uint8), seen.shape[1::-1]) > 0
    chequered = np.where((covered & ((x + y) % 2 == 0))[..., None], seen * (0.75, 0.9, 1), mapped)
    canvas = np.hstack([panels[0], mapped, chequered.astype(np.uint8)])

    # A point's place on the map is the view's pixel that the camera sees there.
    view_px = np.argwhere(np.isfinite(view.image))[:, ::-1].astype(float)
    frame_px = np.column_stack(frame.camera.project(view.rays(view_px)))
    points_px = shot.scale * fix.inlier_xy_px[np.isfinite(fix.inlier_xy_px).all(axis=1)]
    for point_px in points_px[:: max(len(points_px) // _LINES, 1)] if len(view_px) else ():
        ground_px = view_px[np.nanargmin(((frame_px - point_px) ** 2).sum(axis=1))]
        start = point_px * _PANEL_PX / len(frame.image)
        end = ground_px * _PANEL_PX / len(picture) + (panels[0].shape[1], 0)
        ends = [np.rint(xy_px).astype(int).tolist() for xy_px in (start, end)]
        cv2.line(canvas, ends[0], ends[1], (80, 230, 80), 1, cv2.LINE_AA)
        for xy_px in ends:
            cv2.circle(canvas, xy_px, 3, (0, 255, 255), -1, cv2.LINE_AA)
    return cv2.imencode(".jpg", canvas, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _panel(image: np.ndarray) -> np.ndarray:
    width_px = int(np.clip(_PANEL_PX * image.shape[1] / image.shape[0], 1, 8 * _PANEL_PX))
    grey = cv2.resize(stretched(image.astype(np.float32)), (width_px, _PANEL_PX))
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
