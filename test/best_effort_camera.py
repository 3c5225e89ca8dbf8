"""Publishes a picture on `image` until Ctrl-C, as a best-effort camera driver does."""

import itertools
import math
import sys
import time
from contextlib import suppress

import cv2
import numpy as np
import rclpy
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image

from peers import raw

rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
node, picture = rclpy.create_node("camera"), cv2.imread(sys.argv[1])
images = node.create_publisher(Image, "image", qos_profile_sensor_data)
with suppress(KeyboardInterrupt):
    # It sways a little, since a picture that never changes is refused as frozen.
    for tick in itertools.count():
        images.publish(raw(np.roll(picture, round(8 * math.sin(tick / 3)), axis=1)))
        time.sleep(0.1)
