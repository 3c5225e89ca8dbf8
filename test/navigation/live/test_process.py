import os
import signal
from pathlib import Path

import cv2
import pytest

from tracking import KNOWN
from uav_matcher import Fix, Frame, InputError, Reason, Settings
from uav_matcher.navigation.live import process
from uav_matcher.navigation.live.process import MatcherProcess
from uav_matcher.navigation.matching import SearchRequest

SEARCH = SearchRequest(KNOWN, KNOWN)


# The larger frame overfills the socket's buffer, so that even sending it blocks.
@pytest.mark.parametrize("size_px", [(1920, 1080), (32, 18)])
def test_a_stopped_matcher_is_replaced(site_map, film, monkeypatch, size_px):
    frame, matcher = film.frame((0, 0, 90)), MatcherProcess(site_map, Settings())
    sent = Frame(cv2.resize(frame.image, size_px), frame.camera)
    try:
        os.kill(stopped := matcher.pid, signal.SIGSTOP)
        with monkeypatch.context() as patch:
            patch.setattr(process, "_HUNG_S", 0.5)
            refusal = matcher.match(sent, SEARCH).outcome
        assert (refusal.reason, "no answer in 0.5 s" in refusal.detail) == (Reason.FAILED, True)
        assert not Path(f"/proc/{stopped}").exists()
        assert isinstance(matcher.match(frame, SEARCH).outcome, Fix)
    finally:
        matcher.stop()


def test_a_matcher_that_hangs_while_it_starts_is_an_error(site_map, monkeypatch):
    monkeypatch.setattr(process, "_START_S", 0.01)
    with pytest.raises(InputError, match="no answer"):
        MatcherProcess(site_map, Settings())
