from dataclasses import replace

import cv2
import numpy as np
import pytest

from support import ORIGIN, grey, landscape, save
from uav_matcher.descriptors.changes import turn
from uav_matcher.features.detect import Keypoints
from uav_matcher.features.patches import build_pyramid
from uav_matcher.geometry.geodesy import LocalFrame
from uav_matcher.training import augment
from uav_matcher.training.dataset import PatchPairs, Variety
from uav_matcher.training.raw_patches import fill_holes
from uav_matcher.training.sites import Site, Sites, thin

PLAIN = Variety(False, False, False)


def partner_lead(batch):
    """How much more a patch is like its partner than like the others."""
    count = len(batch.same_ground)
    likeness = np.corrcoef(batch.patches.reshape(2 * count, -1))[:count, count:]
    return likeness.diagonal().mean() - likeness.mean()


def ramp_batch(variety, pairs=200):
    """Patches whose values are the complex positions that they were sampled at."""
    rng = np.random.default_rng(0)
    points = Keypoints(
        rng.uniform(200, 600, (99, 2)), np.full(99, 3.0), *rng.uniform(0, 6, (2, 99))
    )
    batches = []
    for ramp in np.indices((800, 800), np.float32)[::-1]:
        sites = Sites([Site([build_pyramid(ramp)], points, np.full((1, 99), 200))], np.eye(1) > 0)
        batches.append(PatchPairs(sites, variety).draw(pairs, np.random.default_rng(1)))
    return batches[0].patches + 1j * batches[1].patches, batches[0].same_ground


def test_dates_are_grouped_by_name_and_partners_show_the_same_ground(tmp_path):
    for name, seed, date in (("x_a.png", 1, 0), ("x_b.png", 1, 1), ("more/x.JPG", 2, 0)):
        save(tmp_path / name, grey(date, seed))
    (tmp_path / "._x_a.png").write_text("what macOS adds to a memory stick")
    sites = Sites.read(tmp_path)
    assert sorted(len(site.pyramids) for site in sites.sites) == [1, 2]
    assert partner_lead(PatchPairs(sites, Variety()).draw(100, np.random.default_rng(0))) > 0.2


def test_geotiffs_are_dates_of_one_another_where_they_overlap(tmp_path):
    landscape(0, 1, (120, 120)).write_geotiff(tmp_path / "spring.tif")
    # Another date in another CRS, of which only a part is left.
    later = landscape(1, 1, (120, 120))
    moved = LocalFrame(*ORIGIN.to_lat_lon(10.0, 0.0))
    replace(later, image=later.image[:, 80:], origin=moved).write_geotiff(tmp_path / "autumn.tif")
    elsewhere = replace(landscape(0, 2, (120, 120)), origin=LocalFrame(-30, 150))
    elsewhere.write_geotiff(tmp_path / "elsewhere.tif")
    sites = Sites.read(tmp_path)
    dated = [site for site in sites.sites if len(site.pyramids) == 2]
    assert 0 < len(dated) < len(sites.sites)
    pairs = PatchPairs(Sites(dated, np.eye(len(dated), dtype=bool)), PLAIN)
    assert partner_lead(pairs.draw(200, np.random.default_rng(0))) > 0.4


def test_sixteen_bits_give_the_same_patches_as_eight(tmp_path):
    save(tmp_path / "x_a.png", grey())
    cv2.imwrite(str(tmp_path / "x_b.tif"), (grey() * 16 + 500).astype(np.uint16))
    (site,) = Sites.read(tmp_path).sites
    assert np.corrcoef([pyramid[0].ravel() for pyramid in site.pyramids])[0, 1] > 0.98


def test_images_that_overlap_unannounced_are_never_negatives(tmp_path):
    images = [grey(0)[:, :300], np.nan_to_num(turn(grey(1)[:, 100:], 90)[0])]
    for number, image in enumerate(images + [grey(0, seed) for seed in (2, 3, 4, 5)]):
        save(tmp_path / f"{number}.png", image)
    sites = Sites.read(tmp_path)
    assert np.argwhere(np.triu(sites.overlap, 1)).tolist() == [[0, 1]]

    twins = PatchPairs(Sites(sites.sites[:2], sites.overlap[:2, :2]), PLAIN)
    assert twins.draw(200, np.random.default_rng(0)).same_ground.mean() > 0.45


def test_held_out_sites_share_no_ground_with_the_rest():
    numbers = np.arange(100)
    kept, held = Sites(list(numbers), numbers[:, None] // 2 == numbers // 2).split(0.05)
    assert len(held.sites) == 5
    assert set(kept.sites) == {n for n in numbers if n // 2 not in np.array(held.sites) // 2}
    assert Sites([0, 1], np.eye(2, dtype=bool)).split(0.05)[1] is None


def test_patches_that_overlap_are_never_negatives():
    positions, same_ground = ramp_batch(PLAIN)
    centres = positions.mean(axis=(1, 2))
    apart = centres[:200, None] - centres[200:]
    touching = np.maximum(np.abs(apart.real), np.abs(apart.imag)) < 72
    assert touching.mean() > 0.05
    assert same_ground[touching].mean() > 0.99
    assert same_ground.mean() < 0.3


@pytest.mark.parametrize("multi_scale", [False, True])
@pytest.mark.parametrize("multi_rotation", [False, True])
def test_each_setting_varies_what_it_names(multi_scale, multi_rotation):
    positions, _ = ramp_batch(Variety(multi_scale, multi_rotation, False))
    across = (positions[:, :, -1] - positions[:, :, 0]).mean(axis=1)
    for change in (across / 72, across[:200] / across[200:]):
        assert (np.log(change).real.std() > 0.1) == multi_scale
        assert (np.log(change).imag.std() > 0.1) == multi_rotation


def test_thinning_keeps_the_strongest_of_close_points():
    rng = np.random.default_rng(0)
    xy_px = np.unique(rng.integers(0, 100, (400, 2)), axis=0).astype(float)
    points = Keypoints(xy_px, *rng.random((3, len(xy_px))))
    near = np.linalg.norm(xy_px[:, None] - xy_px, axis=2) <= 4
    strongest = points.response >= np.where(near, points.response, 0).max(axis=1)
    assert np.array_equal(thin(points, 4).xy_px, xy_px[strongest])


@pytest.mark.parametrize("effect", augment.EFFECTS)
def test_every_effect_changes_patches_and_keeps_them_recognisable(effect):
    tones = grey()[:320, :320].reshape(10, 32, 10, 32).swapaxes(1, 2).reshape(100, 32, 32) / 255
    changed = effect(tones.copy(), np.random.default_rng(0))
    assert changed.shape == tones.shape
    assert np.mean(np.abs(np.nan_to_num(changed) - tones)) > 1e-3
    batch = np.concatenate([tones, fill_holes(changed)]).reshape(200, -1)
    assert np.mean(np.corrcoef(batch)[:100, 100:].argmax(axis=1) == np.arange(100)) > 0.3
