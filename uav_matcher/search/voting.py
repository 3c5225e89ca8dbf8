"""Groups of matches that agree on one turn, scale and shift, found among mostly wrong ones.

Positions are complex numbers, so a turn with a scaling is one product.
"""

from collections.abc import Iterator

import numpy as np

from uav_matcher.search import kernels

_SEEDS, _GROUPS = 500, 8
# One match's own scale and angle are only this good, as a share of the distance from it.
_PROPOSAL_ERROR = 0.35
_FEWEST_VOTES = 4
# Among a group's best matches.
_PAIRS = np.array(np.triu_indices(30, 1))


def as_complex(points: np.ndarray) -> np.ndarray:
    return (points[:, 0] + 1j * points[:, 1]).astype(np.complex64)


def agreeing_groups(
    seen: np.ndarray, mapped: np.ndarray, proposals: np.ndarray, tolerance: float, share: float = 0
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each group's similarity and members. Matches come best first; `tolerance` is as `seen` is.

    The search ends when no group can reach this `share` of the largest one's size.
    """
    matches = _table(seen, mapped, proposals)
    by_part = np.ascontiguousarray(matches.T)
    groups, sizes = kernels.agreeing(by_part, matches[:_SEEDS], tolerance, _PROPOSAL_ERROR, True)
    largest = 0
    for _ in range(_GROUPS):
        if sizes.max(initial=0) < max(_FEWEST_VOTES, share * largest):
            break
        members = np.flatnonzero(groups[sizes.argmax()])
        similarity, close = _consensus(matches[members], tolerance)
        core = members[close]
        largest = max(largest, len(core))
        model = _table(seen[core].mean(), mapped[core].mean(), similarity)
        taken = kernels.agreeing(by_part, model, tolerance, _PROPOSAL_ERROR, True)[0][0]
        taken[core] = True
        sizes -= groups[:, taken].sum(axis=1, dtype=sizes.dtype)
        groups[:, taken] = False
        if len(core) >= _FEWEST_VOTES:
            yield similarity, core


def _table(seen: np.ndarray, mapped: np.ndarray, similarity: np.ndarray) -> np.ndarray:
    """(n, 6), as the kernel takes them."""
    return np.array([seen, mapped, similarity], np.complex64).T.reshape(-1, 3).copy().view("f4")


def _consensus(members: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The similarity through two of a group that most others fit closely, and which those are."""
    pairs = _PAIRS[:, _PAIRS[1] < len(members)]
    (seen, mapped, proposals), (seen_too, mapped_too, _) = members.view("c8")[pairs].swapaxes(1, 2)
    similarity = (mapped_too - mapped) / (seen_too - seen + 1e-6)
    # A pair at odds with its own keypoints' scale and angle could collapse the frame to a point.
    similarity = np.where(alike(similarity, proposals), similarity, proposals)
    models = _table(seen, mapped, similarity)
    close, counts = kernels.agreeing(members.T.copy(), models, tolerance, 0.05, False)
    return similarity[counts.argmax()], close[counts.argmax()]


def alike(similarity: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.abs(similarity - other) < 0.5 * np.minimum(np.abs(similarity), np.abs(other))
