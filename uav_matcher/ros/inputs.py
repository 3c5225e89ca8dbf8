"""Camera messages to a `Camera` and a grey image, without cv_bridge."""

import re
from dataclasses import replace

import cv2
import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from uav_matcher.camera import Camera
from uav_matcher.errors import InputError
from uav_matcher.files import decode_grey

# An encoding, less its bit depth: channels, and the conversion to grey.
_LAYOUTS = {
    "mono": (1, None),
    "rgb": (3, cv2.COLOR_RGB2GRAY),
    "bgr": (3, cv2.COLOR_BGR2GRAY),
    "rgba": (4, cv2.COLOR_RGBA2GRAY),
    "bgra": (4, cv2.COLOR_BGRA2GRAY),
    # OpenCV names a Bayer pattern from its second row and column.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2GRAY),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2GRAY),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2GRAY),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2GRAY),
    "uyvy": (2, cv2.COLOR_YUV2GRAY_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2GRAY_YUY2),
}
_ALIASES = {
    "8uc1": "mono8",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
    "16uc1": "mono16",
    "16uc3": "bgr16",
    "16uc4": "bgra16",
    "32fc1": "mono32",
    "uyvy": "uyvy8",
    "yuv422": "uyvy8",
    "yuyv": "yuyv8",
    "yuv422_yuy2": "yuyv8",
    # These begin with a whole plane of luma.
    "nv21": "mono8",
    "nv24": "mono8",
}
_TYPES = {"8": "u1", "16": "u2", "32": "f4"}


def grey_from(message: Image | CompressedImage) -> np.ndarray:
    if isinstance(message, CompressedImage):
        return decode_grey(bytes(message.data), f"a compressed image ({message.format})")

    encoding = message.encoding.lower()
    parts = re.fullmatch(r"(\D+)(8|16|32)", _ALIASES.get(encoding, encoding))
    if not parts or parts[1] not in _LAYOUTS:
        raise InputError(f"the image encoding {message.encoding!r} is not supported")
    channels, conversion = _LAYOUTS[parts[1]]
    dtype = np.dtype(_TYPES[parts[2]])
    row_bytes = message.width * channels * dtype.itemsize
    size = message.step * message.height
    if not (0 < row_bytes <= message.step and 0 < size <= len(message.data)):
        raise InputError(
            f"a {message.width}×{message.height} {message.encoding} image cannot have "
            f"a step of {message.step} and {len(message.data)} bytes"
        )
    stored = dtype.newbyteorder(">" if message.is_bigendian else "<")
    shape = (message.height, message.width, channels)
    strides = (message.step, channels * dtype.itemsize, dtype.itemsize)
    pixels = np.ndarray(shape, stored, message.data, strides=strides).astype(dtype)
    return pixels[..., 0] if conversion is None else cv2.cvtColor(pixels, conversion)


def camera_from(info: CameraInfo) -> Camera:
    """The camera of the raw image. Binning is a change of resolution, which `Frame` allows for."""
    size_px = (info.width, info.height)
    camera = Camera.from_matrix(size_px, list(info.k), info.distortion_model, list(info.d))
    if not (info.roi.width and info.roi.height):
        return camera
    return replace(
        camera,
        width_px=info.roi.width,
        height_px=info.roi.height,
        cx_px=camera.cx_px - info.roi.x_offset,
        cy_px=camera.cy_px - info.roi.y_offset,
    )
