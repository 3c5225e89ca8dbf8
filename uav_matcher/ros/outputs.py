"""Results as messages. Every number is cast, since rclpy would serialise a wrong type as junk."""

import array
import math

import cv2
import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image, NavSatFix, NavSatStatus
from std_msgs.msg import Header

from uav_matcher.records import Fix, Refusal

# Odometry has no way to say "unknown" but a huge variance.
_UNKNOWN_VARIANCE = 1e6
_DEBUG_WIDTH_PX = 640


def nav_sat_fix(outcome: Fix | Refusal, header: Header) -> NavSatFix:
    # The altitude would be above the ellipsoid, and a map's heights have no known datum.
    message = NavSatFix(header=header, latitude=math.nan, longitude=math.nan, altitude=math.nan)
    message.status.status = NavSatStatus.STATUS_NO_FIX
    if isinstance(outcome, Fix):
        message.status.status = NavSatStatus.STATUS_FIX
        message.latitude, message.longitude = float(outcome.lat), float(outcome.lon)
        message.position_covariance = outcome.covariance[:3, :3].ravel().tolist()
        message.position_covariance_type = NavSatFix.COVARIANCE_TYPE_KNOWN
    return message


def odometry(fix: Fix, header: Header, map_frame: str) -> Odometry:
    """The pose of the camera's optical frame in the map's east-north-up frame."""
    message = Odometry(
        header=Header(stamp=header.stamp, frame_id=map_frame),
        child_frame_id=header.frame_id or "camera",
    )
    position, orientation = message.pose.pose.position, message.pose.pose.orientation
    position.x, position.y, position.z = map(float, fix.position_m)
    orientation.x, orientation.y, orientation.z, orientation.w = _quaternion(fix.map_from_camera)
    message.pose.covariance = fix.covariance.ravel().tolist()
    message.twist.covariance = (_UNKNOWN_VARIANCE * np.eye(6)).ravel().tolist()
    return message


def debug_image(grey: np.ndarray, outcome: Fix | Refusal, header: Header) -> Image:
    """The frame with its verdict and, for a fix, the matches that agree with it."""
    scale = _DEBUG_WIDTH_PX / grey.shape[1]
    small = cv2.resize(np.nan_to_num(grey), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    stretched = np.interp(small, (small.min(), small.max()), (0, 255)).astype(np.uint8)
    canvas = cv2.cvtColor(stretched, cv2.COLOR_GRAY2BGR)
    if isinstance(outcome, Fix):
        colour, text = (0, 255, 0), f"fix {outcome.lat:.6f}, {outcome.lon:.6f}"
        for x, y in np.nan_to_num(outcome.inlier_xy_px * scale):
            cv2.circle(canvas, (int(x), int(y)), 4, colour, 1, cv2.LINE_AA)
    else:
        colour, text = (0, 140, 255), outcome.reason.value
    canvas[:28] //= 4
    cv2.putText(canvas, text, (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, 1, cv2.LINE_AA)
    height, width = canvas.shape[:2]
    # Any other sequence would be checked byte by byte.
    data = array.array("B", canvas.tobytes())
    return Image(
        header=header, height=height, width=width, encoding="bgr8", step=3 * width, data=data
    )


def _quaternion(rotation: np.ndarray) -> list[float]:
    """x, y, z, w. As an eigenvector it stays exact at half turns, where a nadir camera is."""
    twist = (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]]
    trace = np.trace(rotation)
    matrix = np.vstack([np.c_[rotation + rotation.T - trace * np.eye(3), twist], [*twist, trace]])
    return list(map(float, np.linalg.eigh(matrix)[1][:, -1]))
