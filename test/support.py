"""Helpers that tests in several folders share."""

import os
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from uav_matcher import Camera, Frame
from uav_matcher.cli import main
from uav_matcher.flights.ground import Ground
from uav_matcher.flights.landscape import LANDSCAPE_PIXEL_M, draw_landscape
from uav_matcher.flights.optics import expose
from uav_matcher.geodesy import LocalFrame

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
DATA = Path(os.environ.get("UAV_MATCHER_DATA", ROOT.parent / "shared"))
FLIGHTS, OXFORD, AERIAL_PAIRS = DATA / "flights", DATA / "oxford", DATA / "aerial/validation"
needs_flights = pytest.mark.skipif(
    not FLIGHTS.is_dir(), reason="the real flights are absent; set UAV_MATCHER_DATA"
)
needs_pairs = pytest.mark.skipif(
    not (OXFORD.is_dir() and AERIAL_PAIRS.is_dir()),
    reason="the real image pairs are absent; set UAV_MATCHER_DATA",
)

ORIGIN = LocalFrame(56.0, -3.5)
CAMERA = Camera(640, 360, 380.0, 380.0, 319.5, 179.5)


def landscape(date=0, seed=1, size_m=(500, 500)):
    return Ground(draw_landscape(*size_m, seed, date), LANDSCAPE_PIXEL_M, ORIGIN)


def grey(date=0, seed=1):
    """400 × 400 pixels of landscape."""
    image = cv2.cvtColor(landscape(date, seed, (200, 200)).image, cv2.COLOR_RGB2GRAY)
    return cv2.pyrDown(image).astype(np.float32)


def save(path, image):
    """As a PNG, whatever its name says."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", np.nan_to_num(image).astype(np.uint8))[1].tobytes())
    return path


def shoot(ground, position_m, angles_deg, camera=CAMERA):
    image = ground.photograph(camera, np.array(position_m, float), np.array(angles_deg, float))
    return Frame(expose(image, np.random.default_rng(0)), camera)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def assert_refused(result, *words):
    """The command failed, and its last word is one line that holds all of `words`."""
    assert result.exit_code == 1
    last = result.output.splitlines()[-1]
    assert last.startswith("Error: ")
    assert all(str(word) in last for word in words), last
