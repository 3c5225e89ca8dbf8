"""How much work a frame gets, counted in patches and threads, never in time."""

import pickle
import subprocess
import sys

import pytest

from support import ORIGIN, shoot
from uav_matcher import Fix, Prior
from uav_matcher.features.hardnet import HardNet
from uav_matcher.localize.verify import Verifier

AIDED = Prior(ORIGIN.lat, ORIGIN.lon, 100, agl_m=110, yaw_deg=35)


def test_a_plain_frame_needs_few_patches(localizer, flown, monkeypatch):
    counts, describe = [], HardNet.__call__

    def counting(network, patches):
        counts.append(len(patches))
        return describe(network, patches)

    monkeypatch.setattr(HardNet, "__call__", counting)
    fix = localizer.locate(shoot(flown, (10, -20, 100), (30, 2, -1)), AIDED)
    assert fix.position_m == pytest.approx((10, -20, 100), abs=1.5)
    assert sum(counts) < 450


@pytest.mark.parametrize("pitch_deg", [35, 45])
def test_a_steep_frame_does_not_take_the_short_way(localizer, flown, monkeypatch, pitch_deg):
    monkeypatch.setattr(Verifier, "candidates", lambda _: [])
    outcome = localizer.locate(shoot(flown, (10, -80, 100), (30, pitch_deg, 0)), AIDED)
    assert not isinstance(outcome, Fix)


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
