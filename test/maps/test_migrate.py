"""A map of format 1, as release 0.1.0 wrote it."""

import shutil
from dataclasses import replace

import pytest

from support import RELEASED, assert_refused, run
from uav_matcher import Localizer, Score, locate_flight
from uav_matcher.maps.format import CODE_LAYERS, HEADER
from uav_matcher.maps.reader import ReferenceMap


@pytest.fixture
def old(tmp_path):
    (tmp_path / "card").mkdir()
    return shutil.copy(RELEASED / "site.uavmap", tmp_path / "card/site.uavmap")


def test_all_that_the_map_held_is_kept(old, tmp_path):
    assert "format     2" in run("migrate", old, "-o", tmp_path / "new.uavmap").output
    before, after = ReferenceMap(old), ReferenceMap(tmp_path / "new.uavmap")
    kept = [key for key in before.blobs.sizes if key[0] != HEADER and "grid" not in key[0]]
    assert {layer for layer, _ in kept} >= {"model", "picture", "terrain", "oriented"}
    assert all(after.blobs.get(*key) == before.blobs.get(*key) for key in kept)
    assert {layer for layer, _ in after.blobs.sizes} > set(CODE_LAYERS)
    descriptor = replace(after.header.descriptor, dense_model="")
    assert replace(after.header, descriptor=descriptor) == before.header
    assert Score.of(locate_flight(Localizer(after.path), RELEASED / "flight.csv")).right == 3


def test_opening_writes_nothing_beside_it_and_leaves_nothing_behind(old, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    # Root can write to a read-only folder, so its time of change is the witness.
    old.parent.chmod(0o555)
    stamps = [path.stat().st_mtime_ns for path in (old, old.parent)]
    localizer = Localizer(old)
    assert not list(scratch.iterdir())
    assert Score.of(locate_flight(localizer, RELEASED / "flight.csv")).right == 3
    assert run("info", old, "-o", tmp_path / "outlook.png").exit_code == 0
    assert [path.stat().st_mtime_ns for path in (old, old.parent)] == stamps
    old.parent.chmod(0o755)


def test_the_original_is_never_replaced(old, site_map, tmp_path):
    (link := tmp_path / "link.uavmap").symlink_to(old)
    for output in (old, link):
        assert_refused(run("migrate", old, "-o", output), "is the original")
    assert old.read_bytes() == (RELEASED / "site.uavmap").read_bytes()
    assert_refused(run("migrate", site_map, "-o", tmp_path / "a.uavmap"), "format 2 already")
