"""A pose with its covariance, short of the map's own error: every fix shares that one."""

import math
from dataclasses import dataclass

import numpy as np

from uav_matcher.geometry.camera import Camera
from uav_matcher.geometry.rotations import camera_angles
from uav_matcher.maps.reader import ReferenceMap
from uav_matcher.records import Fix, Method, WeightedPose, worst_sigma
from uav_matcher.registration.pose import ANGLES, Pose


@dataclass(frozen=True)
class Belief:
    """The covariance is ordered as a `Fix`'s."""

    position_m: np.ndarray
    map_from_camera: np.ndarray
    covariance: np.ndarray
    # The height of the ground in view.
    ground_m: float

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


def _map_covariance(reference: ReferenceMap) -> np.ndarray:
    return np.diag([reference.header.georeference_sigma_m**2] * 3 + [0.0] * 3)
