"""An image pair, to a trial: its keypoints and true correspondences, ready for repeated scoring."""

import math
from dataclasses import dataclass, replace

import numpy as np

from uav_matcher.descriptors.changes import shrink
from uav_matcher.descriptors.homography import shift, transfer
from uav_matcher.descriptors.pairs import ImagePair
from uav_matcher.descriptors.protocol import true_partners, visible
from uav_matcher.features.detect import Keypoints, detect
from uav_matcher.search.keypoints import PLACE_PX

# Larger images are shrunk to this, so that many fit in memory.
_MOST_PIXELS = 2_000_000
_SURROUND_PX = 192
# Across a frame, a match this far off still votes for the right place. Judged by overlap alone,
# small patches win: they tell close neighbours apart, which the localiser does not need.
_USEFUL_PX = 2 * PLACE_PX


@dataclass(frozen=True, eq=False)
class Sight:
    """A float32 image and its keypoints. Trials that share one describe it once."""

    image: np.ndarray
    points: Keypoints


@dataclass(frozen=True)
class Trial:
    """`partners` (frame, reference) covers the points `in_frame` and `in_reference`.

    Trials of one `site` share a plane, on which `reference_xy_px` and `frame_xy_px` place those
    points. `strength` ranks the change between the two images, from 1 up.
    """

    name: str
    site: str
    strength: int
    reference: Sight
    frame: Sight
    in_reference: np.ndarray
    in_frame: np.ndarray
    reference_xy_px: np.ndarray
    frame_xy_px: np.ndarray
    partners: np.ndarray

    @classmethod
    def of(
        cls,
        names: tuple[str, str],
        strength: int,
        reference: Sight,
        frame: Sight,
        frame_from_reference: np.ndarray,
        site_from_reference: np.ndarray,
    ) -> "Trial":
        """`names` are its own and its site's."""
        reference_from_frame = np.linalg.inv(frame_from_reference)
        in_a = np.flatnonzero(visible(reference.points, frame_from_reference, frame.image))
        in_b = np.flatnonzero(visible(frame.points, reference_from_frame, reference.image))
        a, b = reference.points[in_a], frame.points[in_b]
        site_a_px = transfer(site_from_reference, a.xy_px)
        site_b_px = transfer(site_from_reference @ reference_from_frame, b.xy_px)
        partners = true_partners(a, b, frame_from_reference).T
        return cls(*names, strength, reference, frame, in_a, in_b, site_a_px, site_b_px, partners)

    @property
    def possible_matches(self) -> int:
        return int(self.partners.any(axis=1).sum())

    def between(self, axis: int, low_px: float, high_px: float) -> "Trial":
        """What is left of it on a strip of the site."""
        a, b = (
            (xy_px[:, axis] >= low_px) & (xy_px[:, axis] < high_px)
            for xy_px in (self.reference_xy_px, self.frame_xy_px)
        )
        return replace(
            self,
            in_reference=self.in_reference[a],
            in_frame=self.in_frame[b],
            reference_xy_px=self.reference_xy_px[a],
            frame_xy_px=self.frame_xy_px[b],
            partners=self.partners[np.ix_(b, a)],
        )


def frame_trial(
    names: tuple[str, str],
    strength: int,
    images: tuple[np.ndarray, np.ndarray],
    frame_from_picture: np.ndarray,
    site_from_picture: np.ndarray,
    keypoints: int,
) -> Trial:
    """A map's picture, and a frame that shows a part of it, where its keypoints are spent."""
    picture, frame = images
    points = detect(picture)
    points = points[visible(points, frame_from_picture, frame)][:keypoints]
    # A map goes on where the frame ends. Cut off alike, large patches would match by their holes.
    picture = np.pad(picture, _SURROUND_PX, "symmetric")
    reference = Sight(picture, replace(points, xy_px=points.xy_px + _SURROUND_PX))
    inward = shift(np.full(2, -_SURROUND_PX))
    homographies = frame_from_picture @ inward, site_from_picture @ inward
    trial = Trial.of(
        names, strength, reference, Sight(frame, detect(frame)[:keypoints]), *homographies
    )

    apart_px = np.hypot(*(trial.frame_xy_px.T[:, :, None] - trial.reference_xy_px.T[:, None]))
    return replace(
        trial, partners=trial.partners | (apart_px < _USEFUL_PX * site_from_picture[0, 0])
    )


def sequence_trial(pair: ImagePair, keypoints: int, references: dict[str, Sight]) -> Trial:
    """As `evaluate` sees the pair. `references` keeps first images, for their other pairs."""
    *images, b_from_a = pair.read()
    (image_a, small_from_a), (image_b, small_from_b) = (
        shrink(image, min(math.sqrt(_MOST_PIXELS / image.size), 1)) for image in images
    )
    if pair.group not in references:
        references[pair.group] = Sight(image_a, detect(image_a)[:keypoints])
    frame = Sight(image_b, detect(image_b)[:keypoints])
    homography = small_from_b @ b_from_a @ np.linalg.inv(small_from_a)
    names = pair.name, pair.group
    return Trial.of(names, pair.strength, references[pair.group], frame, homography, np.eye(3))
