"""Matching patch pairs, drawn from folders of aerial images."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from uav_matcher.errors import InputError
from uav_matcher.features.detect import Keypoints, detect
from uav_matcher.features.patches import SIDE_PER_SIZE, build_pyramid, cut_patches, patch_axes
from uav_matcher.files import read_grey
from uav_matcher.training.augment import degrade, jitter

_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff"}
_PATCH_SCALES = (1.2, 3.0)
# Real change between dates teaches more than any augmentation.
_MULTI_DATE_SHARE = 0.75
# Neighbours from one site are the hard negatives.
_POINTS_PER_SITE = 8
_PIXELS_PER_POINT = 100
# How far a turned and jittered patch reaches from its centre, in sides.
_REACH = 0.75


@dataclass(frozen=True)
class Site:
    """One piece of ground: a pyramid for each date, and the points to sample."""

    folder: Path
    pyramids: list[list[np.ndarray]]
    points: Keypoints
    largest_side_px: np.ndarray


@dataclass(frozen=True)
class Batch:
    """n anchors followed by their n positives, and which of them (n, n) share their ground."""

    patches: np.ndarray
    same_ground: np.ndarray


class PatchPairs:
    """Images named `<id>_a`, `<id>_b`, … are dates of one site on one pixel grid."""

    def __init__(self, folder: Path) -> None:
        sites = map(_load_site, tqdm(_group_dates(folder), "Reading", unit="site", disable=None))
        self.sites = [site for site in sites if len(site.points) >= _POINTS_PER_SITE]
        if not self.sites:
            raise InputError(
                f"{folder}: no JPEG, PNG or TIFF image with enough texture to train on"
            )
        weights = np.sqrt([len(site.points) for site in self.sites])
        multi_date = np.array([len(site.pyramids) > 1 for site in self.sites])
        for kind, share in ((multi_date, _MULTI_DATE_SHARE), (~multi_date, 1 - _MULTI_DATE_SHARE)):
            weights[kind] = share * weights[kind] / weights[kind].sum()
        self._chances = weights / weights.sum()

    def draw(self, pairs: int, rng: np.random.Generator) -> Batch:
        chosen = rng.choice(len(self.sites), -(-pairs // _POINTS_PER_SITE), p=self._chances)
        sites = [self.sites[index] for index in chosen]
        drawn = zip(*(_draw_from(site, rng) for site in sites), strict=True)
        anchors, positives, xy_px, side_px = (np.concatenate(part)[:pairs] for part in drawn)
        # By folder, not by site: several sites in a folder may show the same ground.
        folders = np.unique([str(site.folder) for site in sites], return_inverse=True)[1]
        folder = folders.repeat(_POINTS_PER_SITE)[:pairs]
        place = xy_px[:, 0] + 1j * xy_px[:, 1]
        near = np.abs(place[:, None] - place) < 0.125 * (side_px[:, None] + side_px)
        patches = degrade(np.concatenate([anchors, positives]), rng)
        return Batch(patches, near & (folder[:, None] == folder))


def _group_dates(folder: Path) -> list[list[Path]]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    dates = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in _SUFFIXES:
            dates[path.parent, re.sub(r"_[a-z]$", "_", path.stem)].append(path)
    return list(dates.values())


def _load_site(paths: list[Path]) -> Site:
    images = [read_grey(path) for path in paths]
    for path, image in zip(paths, images, strict=True):
        if image.shape != images[0].shape:
            raise InputError(f"{path}: its size differs from {paths[0].name}, its other date")
    points = detect(images[0].astype(np.float32)).turned_to(0)
    points = points[: images[0].size // _PIXELS_PER_POINT]
    # Patches stay inside: an edge that both dates share would be a cue that no flight offers.
    to_edge_px = np.minimum(points.xy_px, images[0].shape[::-1] - points.xy_px - 1).min(axis=1)
    largest_side_px = to_edge_px / _REACH
    fits = largest_side_px >= _PATCH_SCALES[0] * SIDE_PER_SIZE * points.size_px
    pyramids = [build_pyramid(image) for image in images]
    return Site(paths[0].parent, pyramids, points[fits], largest_side_px[fits])


def _draw_from(site: Site, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    chosen = rng.choice(len(site.points), _POINTS_PER_SITE, replace=False)
    points = site.points[chosen]
    least, most = np.log(_PATCH_SCALES)
    scale = np.exp(rng.uniform(least, most, len(points)))
    side_px = np.minimum(scale * SIDE_PER_SIZE * points.size_px, site.largest_side_px[chosen])
    axes = patch_axes(side_px, rng.uniform(0, 2 * np.pi, len(points)))
    axes[:, :, 0] *= rng.choice([-1, 1], (len(points), 1))
    dates = np.resize(rng.permutation(len(site.pyramids)), 2)
    views = [cut_patches(site.pyramids[date], *jitter(points.xy_px, axes, rng)) for date in dates]
    return *views, points.xy_px, side_px
