# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The search's hot loops, from `native/`. Shapes are checked here, and the C trusts them."""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint8_t, uint16_t


cdef extern from "native/native.h" nogil:
    enum: VOTE_LANES, MOST_VOTES

    ctypedef struct matches_t:
        const float *seen_x
        const float *seen_y
        const float *mapped_x
        const float *mapped_y
        const float *proposal_x
        const float *proposal_y
        int count
        float tolerance

    void volume_votes(uint8_t *, const uint8_t *, int, float, float)
    void volume_best_warps(const uint8_t *, const int32_t *, int, int, int, uint16_t *, uint16_t *)
    int groups_agreeing(const matches_t *, const float *, const float *, const float *, float, int,
                        uint8_t *)


def to_votes(uint8_t[:, :, ::1] volume, valid, float least_z, float gain):
    """In place, from distances to votes of 0 to 15: `gain` for each standard deviation by which a
    distance lies more than `least_z` of them below its cell's mean, over the `valid` positions."""
    cdef const uint8_t[:, ::1] mask = valid.astype(np.uint8) * np.uint8(255)
    if mask.shape[0] != volume.shape[1] or mask.shape[1] != volume.shape[2]:
        raise ValueError("needs a mask of the volume's positions")
    cdef int cell
    with nogil:
        for cell in range(volume.shape[0]):
            volume_votes(&volume[cell, 0, 0], &mask[0, 0], mask.shape[0] * mask.shape[1], least_z,
                         gain)


def best_warps(const uint8_t[:, :, ::1] votes, shifts, int height, int width):
    """For each position (height, width), the most votes that any warp gathers, and that warp.

    Under a warp, a cell votes from the position plus its `shifts` (warps, cells, 2), as x and y.
    """
    cdef int cells = votes.shape[0], rows = votes.shape[1], columns = votes.shape[2], y
    cdef int warps = len(shifts), lanes = (width + VOTE_LANES - 1) // VOTE_LANES * VOTE_LANES
    if not (shifts.shape == (warps, cells, 2) and max(warps, cells * MOST_VOTES) < 65536
            and 0 < <long>cells * rows * columns < 2**31 and min(warps, height, width) > 0):
        raise ValueError("needs a shift for each of up to 4,369 cells under each warp")
    # Whole vectors are read, which run on into the following rows.
    spare = (lanes - width + columns - 1) // columns
    if (shifts.min() < 0 or shifts[..., 0].max() + width > columns
            or shifts[..., 1].max() + height + spare > rows):
        raise ValueError("needs shifts that stay within the volume")
    flat = (np.arange(cells) * rows + shifts[..., 1]) * columns + shifts[..., 0]
    cdef const int32_t[:, ::1] offsets = np.ascontiguousarray(flat, np.int32)
    result = np.empty((2, height, lanes), np.uint16)
    cdef uint16_t[:, :, ::1] best = result
    with nogil:
        for y in range(height):
            volume_best_warps(&votes[0, y, 0], &offsets[0, 0], warps, cells, lanes, &best[0, y, 0],
                              &best[1, y, 0])
    return result[0, :, :width], result[1, :, :width]


def agreeing(const float[:, ::1] matches, const float[:, ::1] models, float tolerance, float share,
             bint strict):
    """Which matches (6, n) fit each model (m, 6), as (m, n), and how many do, as (m,).

    Both hold three complex numbers as real and imaginary parts: seen, mapped and a similarity.
    """
    if not matches.shape[0] == models.shape[1] == 6:
        raise ValueError("needs three complex numbers each")
    cdef matches_t m
    m.seen_x, m.seen_y, m.mapped_x = &matches[0, 0], &matches[1, 0], &matches[2, 0]
    m.mapped_y, m.proposal_x, m.proposal_y = &matches[3, 0], &matches[4, 0], &matches[5, 0]
    m.count, m.tolerance = matches.shape[1], tolerance
    result, totals = np.empty((models.shape[0], m.count), np.uint8), np.empty(len(models), np.intc)
    cdef uint8_t[:, ::1] marks = result
    cdef int[::1] total = totals
    cdef int i
    with nogil:
        for i in range(models.shape[0]):
            total[i] = groups_agreeing(&m, &models[i, 4], &models[i, 0], &models[i, 2], share,
                                       strict, &marks[i, 0])
    return result.view(bool), totals


def grow_similarity(const double complex[::1] seen, const double complex[::1] mapped, core,
                    double tolerance, double share, int rounds):
    """The similarity and shift that the `core` fits, refitted to all that lie near it each round.

    Also which those are: within `tolerance`, plus `share` of their distance from the middle.
    """
    if seen.shape[0] != mapped.shape[0]:
        raise ValueError("needs a mapped point for each seen one")
    start = np.zeros(seen.shape[0], np.uint8)
    start[core] = 1
    result = start.copy()
    cdef uint8_t[::1] first = start, near = result, basis
    cdef double complex pivot = 0, image = 0, moment, similarity = 0, arm, step, residual
    cdef double count, spread, slack
    cdef int i, near_count = len(core)
    for _ in range(rounds):
        basis = near if near_count >= 3 else first
        pivot, image, moment, count, spread, near_count = 0, 0, 0, 0, 0, 0
        for i in range(seen.shape[0]):
            if basis[i]:
                pivot, image, count = pivot + seen[i], image + mapped[i], count + 1
        pivot, image = pivot * (1 / count), image * (1 / count)
        for i in range(seen.shape[0]):
            if basis[i]:
                arm = seen[i] - pivot
                moment = moment + arm.conjugate() * (mapped[i] - image)
                spread += _squared(arm)
        similarity = moment * (1 / (spread + 1e-12))
        for i in range(seen.shape[0]):
            step = similarity * (seen[i] - pivot)
            slack = tolerance + share * sqrt(_squared(step))
            near[i] = _squared(mapped[i] - image - step) < slack * slack
            near_count += near[i]
    return similarity, image - similarity * pivot, result.view(bool)


cdef inline double _squared(double complex z):
    return z.real * z.real + z.imag * z.imag
