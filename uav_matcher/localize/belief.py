"""A pose with its covariance, short of the map's own error: every fix shares that one."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from uav_matcher.geometry.camera import Camera
from uav_matcher.geometry.rotations import camera_angles
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.records import Fix, Method, WeightedPose, worst_sigma
from uav_matcher.registration.pose import ANGLES, Pose

_FIX_WEIGHTS = np.linspace(0.1, 0.9, 9)
# Two poses agree within so many sigmas, with a share of the height for an imperfect calibration.
_AGREEING_SIGMAS, _CALIBRATION = 4.0, 0.02
_AGREEING_TURN_RAD, _AGREEING_HEIGHTS = math.radians(25), 0.35


@dataclass(frozen=True)
class Belief:
    """The covariance is ordered as a `Fix`'s."""

    position_m: np.ndarray
    map_from_camera: np.ndarray
    covariance: np.ndarray
    # The height of the ground in view.
    ground_m: float

    @classmethod
    def of(cls, fix: Fix, reference: ReferenceMap) -> "Belief":
        own = fix.covariance - _map_covariance(reference)
        return cls(fix.position_m, fix.map_from_camera, own, fix.position_m[2] - fix.agl_m)

    @classmethod
    def at(cls, pose: Pose, covariance: np.ndarray) -> "Belief":
        """From the solver's parameters and their covariance."""
        change = np.eye(6)
        change[ANGLES, ANGLES] = pose.rotation_axes.T
        own = change @ covariance[:6, :6] @ change.T
        return cls(pose.position_m, pose.map_from_camera, own, pose.ground_m)

    def weighted(self, reference: ReferenceMap, probability: float) -> WeightedPose:
        covariance = self.covariance + _map_covariance(reference)
        return WeightedPose(self.position_m, self.map_from_camera, covariance, float(probability))

    def as_fix(
        self, reference: ReferenceMap, camera: Camera, inlier_rays: np.ndarray, method: Method
    ) -> Fix:
        origin, (east_m, north_m, _) = reference.header.origin, self.position_m.tolist()
        lat, lon = origin.to_lat_lon(east_m, north_m)
        yaw_deg, pitch_deg, roll_deg = map(math.degrees, camera_angles(self.map_from_camera))
        return Fix(
            lat=lat,
            lon=lon,
            agl_m=reference.agl_m(self.position_m, self.ground_m),
            yaw_deg=(yaw_deg - origin.true_north_deg(east_m, north_m)) % 360,
            pitch_deg=pitch_deg,
            roll_deg=roll_deg,
            position_m=self.position_m,
            map_from_camera=self.map_from_camera,
            covariance=self.covariance + _map_covariance(reference),
            inlier_xy_px=np.column_stack(camera.project(inlier_rays)),
            method=method,
        )

    @property
    def height_m(self) -> float:
        return float(self.position_m[2] - self.ground_m)

    @property
    def sigma_m(self) -> float:
        """Horizontal, in the worst direction."""
        return worst_sigma(self.covariance[:2, :2])

    def agrees_with(self, fix: "Belief") -> bool:
        offset = self._offset_to(fix)
        joint_m2 = (self.covariance + fix.covariance)[:2, :2]
        joint_m2 += (_CALIBRATION * fix.height_m) ** 2 * np.eye(2)
        return bool(
            offset[:2] @ np.linalg.solve(joint_m2, offset[:2]) < _AGREEING_SIGMAS**2
            and abs(offset[2]) < _AGREEING_HEIGHTS * fix.height_m
            and np.linalg.norm(offset[3:]) < _AGREEING_TURN_RAD
        )

    def fused_with(self, fix: "Belief") -> "Belief":
        """Covariance intersection: fixes of one ground err alike, so repeats must add nothing."""
        known, measured = np.linalg.inv(self.covariance), np.linalg.inv(fix.covariance)
        weights = _FIX_WEIGHTS[:, None, None]
        covariances = np.linalg.inv((1 - weights) * known + weights * measured)
        best = np.argmin(np.linalg.det(covariances))
        step = covariances[best] @ (_FIX_WEIGHTS[best] * measured) @ self._offset_to(fix)
        pose = moved(self.position_m, self.map_from_camera, step)
        return Belief(*pose, covariances[best], fix.ground_m)

    def _offset_to(self, other: "Belief") -> np.ndarray:
        turn = cv2.Rodrigues(other.map_from_camera @ self.map_from_camera.T)[0]
        return np.r_[other.position_m - self.position_m, turn.ravel()]


def moved(
    position_m: np.ndarray, rotation: np.ndarray, step: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A pose after a step that is ordered as the covariance."""
    return position_m + step[:3], cv2.Rodrigues(step[3:])[0] @ rotation


def _map_covariance(reference: ReferenceMap) -> np.ndarray:
    return np.diag([reference.header.georeference_sigma_m**2] * 3 + [0.0] * 3)
