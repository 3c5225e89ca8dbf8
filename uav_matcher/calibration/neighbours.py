"""Nearest neighbours both ways between two sets of descriptors: as floats, or as codes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from uav_matcher.features import kernels
from uav_matcher.features.rerank import SHORTLIST, likeness


@dataclass(frozen=True)
class Neighbours:
    """For each query its nearest reference and their distance, and whether that is mutual."""

    nearest: np.ndarray
    distances: np.ndarray
    mutual: np.ndarray


def _paired(nearest: np.ndarray, distances: np.ndarray, back: np.ndarray) -> Neighbours:
    return Neighbours(nearest, distances, back[nearest] == np.arange(len(nearest)))


def _as_floats(queries: np.ndarray, references: np.ndarray) -> Neighbours:
    cosines = queries @ references.T
    return _paired(cosines.argmax(axis=1), 1 - cosines.max(axis=1), cosines.argmax(axis=0))


def _as_codes(
    quantise: Callable[[np.ndarray], np.ndarray], queries: np.ndarray, references: np.ndarray
) -> Neighbours:
    queries, references = quantise(queries), quantise(references)
    nearest, distances = kernels.nearest(queries, references, 1)
    return _paired(nearest[:, 0], distances[:, 0], kernels.nearest(references, queries, 1)[0][:, 0])


def _reranked(queries: np.ndarray, references: np.ndarray) -> Neighbours:
    """As in flight: only the queries keep their floats."""
    codes, stored = map(kernels.quantise_three_quantile, (queries, references))
    ahead, _ = kernels.nearest(codes, stored, min(SHORTLIST, len(stored)))
    back, _ = kernels.nearest(stored, codes, min(SHORTLIST, len(codes)))
    cosines = likeness(queries[:, None], stored[ahead])
    back_cosines = likeness(queries[back], stored[:, None])
    return _paired(_best(ahead, cosines), 1 - cosines.max(axis=1), _best(back, back_cosines))


def _best(shortlists: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    return shortlists[np.arange(len(shortlists)), cosines.argmax(axis=1)]


SEARCHES: dict[str, Callable[[np.ndarray, np.ndarray], Neighbours]] = {
    "float": _as_floats,
    "256 bits, re-ranked": _reranked,
    "256 bits": partial(_as_codes, kernels.quantise_three_quantile),
    "128 bits": partial(_as_codes, kernels.quantise_median),
}
