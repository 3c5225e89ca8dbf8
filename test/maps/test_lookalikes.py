import re
from dataclasses import replace

import numpy as np
import pytest

from support import landscape, run
from uav_matcher import build_map
from uav_matcher.maps.lookalikes import LOOKALIKE_FROM
from uav_matcher.maps.reader import ReferenceMap


def lookalike_share(map_path, tmp_path):
    output = run("info", map_path, "-o", tmp_path / "outlook.png").output
    return int(re.search(r"lookalike (\d+)%", output)[1])


def test_a_map_knows_where_its_ground_repeats(tmp_path):
    # 150 m is 37.5 cells, so the copy falls between them.
    block = landscape(size_m=(150, 140))
    replace(block, image=np.tile(block.image, (1, 2, 1))).write_geotiff(tmp_path / "a.tif")
    build_map(tmp_path / "a.tif", tmp_path / "a.uavmap")
    records, _ = ReferenceMap(tmp_path / "a.uavmap").lookalikes((-127, -63, 127, 63))
    expected_m = np.broadcast_to([[150, 0], [150, 0], [-150, 0], [-150, 0]], (2, 4, 2))
    assert records[..., :2] == pytest.approx(expected_m, abs=4)
    assert (records[..., 2] > LOOKALIKE_FROM).all()
    assert lookalike_share(tmp_path / "a.uavmap", tmp_path) > 50


def test_ordinary_ground_has_none(site_map, tmp_path):
    assert lookalike_share(site_map, tmp_path) == 0
