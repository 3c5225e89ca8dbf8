"""Groups of matches that agree on one turn, scale and shift, found among mostly wrong ones.

Positions are complex numbers, so a turn with a scaling is one product.
"""

from collections.abc import Iterator

import numpy as np

_SEEDS, _GROUPS = 500, 8
# One match's own scale and angle are only this good, as a share of the distance from it.
_PROPOSAL_ERROR = 0.35
_FEWEST_VOTES = 4


def as_complex(points: np.ndarray) -> np.ndarray:
    return (points[:, 0] + 1j * points[:, 1]).astype(np.complex64)


def agreeing_groups(
    seen: np.ndarray, mapped: np.ndarray, proposals: np.ndarray, tolerance: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each group's similarity and members. Matches come best first; `tolerance` is as `seen` is."""

    def agree(similarity: np.ndarray, pivot: np.ndarray, image: np.ndarray) -> np.ndarray:
        """Which matches roughly fit the similarities that take `pivot` to `image`."""
        step = similarity * (seen - pivot)
        slack = tolerance * np.abs(similarity) + _PROPOSAL_ERROR * np.abs(step)
        return (np.abs(mapped - image - step) < slack) & alike(proposals, similarity)

    seeds = np.s_[:_SEEDS, None]
    groups = agree(proposals[seeds], seen[seeds], mapped[seeds])
    for _ in range(_GROUPS):
        if not groups.size or (group := groups[groups.sum(axis=1).argmax()]).sum() < _FEWEST_VOTES:
            break
        similarity, core = _consensus(seen, mapped, proposals, group, tolerance)
        groups[:, agree(similarity, seen[core].mean(), mapped[core].mean())] = False
        groups[:, core] = False
        if len(core) >= _FEWEST_VOTES:
            yield similarity, core


def _consensus(
    seen: np.ndarray, mapped: np.ndarray, proposals: np.ndarray, group: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The similarity through two of a group that most others fit closely, and their indices."""
    members = np.flatnonzero(group)
    first, second = members[np.array(np.triu_indices(min(len(members), 30), 1))]
    similarity = (mapped[second] - mapped[first]) / (seen[second] - seen[first] + 1e-6)
    # A pair at odds with its own keypoints' scale and angle could collapse the frame to a point.
    similarity = np.where(alike(similarity, proposals[first]), similarity, proposals[first])
    step = similarity[:, None] * (seen[members] - seen[first, None])
    miss = np.abs(mapped[members] - mapped[first, None] - step)
    close = miss < tolerance * np.abs(similarity[:, None]) + 0.05 * np.abs(step)
    best = close.sum(axis=1).argmax()
    return similarity[best], members[close[best]]


def alike(similarity: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.abs(similarity - other) < 0.5 * np.minimum(np.abs(similarity), np.abs(other))
