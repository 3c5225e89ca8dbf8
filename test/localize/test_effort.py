"""How much work a frame gets, counted in passes and threads, never in time."""

import pickle
import subprocess
import sys

import pytest

from support import ORIGIN, shoot
from uav_matcher import Prior
from uav_matcher.features.dense import DenseHardNet
from uav_matcher.features.hardnet import HardNet

AIDED = Prior(ORIGIN.lat, ORIGIN.lon, 100, agl_m=110, yaw_deg=35)


def test_a_plain_frame_needs_three_passes_and_no_patches(localizer, flown, monkeypatch):
    calls = []
    for network, name in ((DenseHardNet, "descriptors"), (HardNet, "__call__")):

        def counting(self, images, describe=vars(network)[name]):  # noqa: B008
            calls.append(type(self))
            return describe(self, images)

        monkeypatch.setattr(network, name, counting)
    fix = localizer.locate(shoot(flown, (10, -20, 100), (30, 2, -1)), AIDED)
    assert fix.position_m == pytest.approx((10, -20, 100), abs=2.5)
    # To search, to register, and to search for its mirror image.
    assert calls == [DenseHardNet] * 3


@pytest.mark.parametrize(("threads", "alone"), [(1, True), (2, False)])
def test_one_thread_means_one(site_map, flown, threads, alone):
    script = f"""
import pickle, sys, time
from uav_matcher import Localizer, Settings
from uav_matcher.config import RuntimeSettings
localizer = Localizer({str(site_map)!r}, Settings(runtime=RuntimeSettings(threads={threads})))
frame = pickle.load(sys.stdin.buffer)
localizer.locate(frame)
start = time.process_time(), time.thread_time()
localizer.locate(frame)
print((time.thread_time() - start[1]) / (time.process_time() - start[0]))
"""
    frame = pickle.dumps(shoot(flown, (10, -20, 100), (30, 0, 0)))
    # OpenBLAS gets threads to misuse, whatever the tests were started with.
    command = ["env", "OPENBLAS_NUM_THREADS=2", sys.executable, "-c", script]
    own_share = float(subprocess.check_output(command, input=frame))
    assert (own_share > 0.99) == alone
