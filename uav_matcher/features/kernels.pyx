# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Shrinking, patch cutting, voting, quantising and Hamming search. All release the GIL."""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, uint8_t


cdef extern from "codes.h" nogil:
    int CODES_MAX_SIZE
    void quantise_one(const float *values, int size, int cuts, uint8_t *code)

cdef extern from "cutting.h" nogil:
    int PATCH_SIDE
    ctypedef struct image_t:
        const float *pixels
        int width, height
    void cut_patch(image_t image, const float *image_from_patch, float *patch)

cdef extern from "hamming.h" nogil:
    int HAMMING_MAX_BYTES
    const char *hamming_path_name(int n)
    int hamming_nearest(int path, const uint8_t *queries, size_t query_count,
                         const uint8_t *codes, size_t code_count, ptrdiff_t stride, int width,
                         int k, int32_t *index, int32_t *distance)
    void hamming_volume(int path, const uint8_t *queries, size_t query_count,
                        const uint8_t *codes, size_t code_count, uint8_t *distances)

cdef extern from "shrink.h" nogil:
    int shrink_image(const void *pixels, int are_bytes, int width, int height, float *small,
                     int small_width, int small_height)

cdef extern from "voting.h" nogil:
    int VOTING_MAX_SIZE, VOTING_MAX_SCALES
    int voting_accumulate(const float *stack, int scales, size_t count, int size,
                          const int *quotas, int quota_count, int share_ties, float *votes)


def shrink(image, int width, int height):
    """A float image whose pixels are the means of the areas that they cover."""
    cdef bint are_bytes = image.dtype == np.uint8, done
    image = np.ascontiguousarray(image, np.uint8 if are_bytes else np.float32)
    cdef const uint8_t[:, ::1] pixels = image.view(np.uint8)
    cdef int rows = image.shape[0], columns = image.shape[1]
    if min(width, height, rows, columns) < 1:
        raise ValueError("an image needs at least one pixel")
    result = np.empty((height, width), np.float32)
    cdef float[:, ::1] small = result
    with nogil:
        done = shrink_image(&pixels[0, 0], are_bytes, columns, rows, &small[0, 0], width, height)
    if not done:
        raise MemoryError
    return result


def cut_patches(image, image_from_patch):
    """(n, 32, 32) of zero mean and unit variance, with 0 for no data, from matrices (n, 2, 3)."""
    cdef const float[:, ::1] pixels = np.ascontiguousarray(image, np.float32)
    rows = np.ascontiguousarray(image_from_patch, np.float32).reshape(-1, 6)
    cdef const float[:, ::1] matrices = rows
    cdef image_t source
    source.pixels, source.width, source.height = &pixels[0, 0], pixels.shape[1], pixels.shape[0]
    result = np.empty((matrices.shape[0], PATCH_SIDE, PATCH_SIDE), np.float32)
    cdef float[:, :, ::1] patches = result
    cdef Py_ssize_t row
    with nogil:
        for row in range(matrices.shape[0]):
            cut_patch(source, &matrices[row, 0], &patches[row, 0, 0])
    return result


def vote_by_median(stack):
    """ASV 1S, from (scales, n, size) to (n, size).

    Each pair of scales votes for the dimensions whose difference is at or below its median.
    """
    stack = np.ascontiguousarray(stack, np.float32)
    return _vote(stack, np.array([(stack.shape[2] + 1) // 2], np.intc), True)


def vote_by_rank(stack, int levels):
    """ASV 1M, from (scales, n, size) to (n, size).

    Each pair of scales ranks its differences into equal groups, which get `levels` to 0 votes.
    Of equal differences, the first dimension ranks lower.
    """
    stack = np.ascontiguousarray(stack, np.float32)
    if levels < 1:
        raise ValueError(f"cannot vote with {levels} levels")
    quotas = (np.arange(1, levels + 1) * stack.shape[2] + levels) // (levels + 1)
    return _vote(stack, quotas.astype(np.intc), False)


cdef _vote(const float[:, :, ::1] stack, const int[::1] quotas, bint share_ties):
    cdef int scales = stack.shape[0], size = stack.shape[2], done
    if not (2 <= scales <= VOTING_MAX_SCALES and 1 <= size <= VOTING_MAX_SIZE):
        raise ValueError(
            f"voting needs 2 to {VOTING_MAX_SCALES} scales, of 1 to {VOTING_MAX_SIZE} values"
        )
    result = np.empty((stack.shape[1], size), np.float32)
    cdef float[:, ::1] votes = result
    with nogil:
        done = voting_accumulate(&stack[0, 0, 0], scales, stack.shape[1], size, &quotas[0],
                                 quotas.shape[0], share_ties, &votes[0, 0])
    if not done:
        raise MemoryError
    return result


def quantise_three_quantile(descriptors):
    """Two bits a value, 00, 01 or 11, by the third of its own descriptor that it falls in."""
    return _quantise(np.ascontiguousarray(descriptors, np.float32), 2)


def quantise_median(descriptors):
    """One bit a value: 1 above its own descriptor's median."""
    return _quantise(np.ascontiguousarray(descriptors, np.float32), 1)


cdef _quantise(const float[:, ::1] descriptors, int cuts):
    cdef int size = descriptors.shape[1]
    cdef Py_ssize_t row
    if not 1 <= size <= CODES_MAX_SIZE:
        raise ValueError(f"a descriptor needs 1 to {CODES_MAX_SIZE} values")
    result = np.empty((descriptors.shape[0], (size * cuts + 7) // 8), np.uint8)
    cdef uint8_t[:, ::1] codes = result
    with nogil:
        for row in range(descriptors.shape[0]):
            quantise_one(&descriptors[row, 0], size, cuts, &codes[row, 0])
    return result


def hamming_paths():
    """The instruction sets that the search can use on this CPU, fastest first."""
    names = []
    while hamming_path_name(len(names)) != NULL:
        names.append(hamming_path_name(len(names)).decode())
    return names


cdef int _path_number(path) except -1:
    if path is not None and path not in hamming_paths():
        raise ValueError(f"this CPU runs {hamming_paths()}, not {path!r}")
    return 0 if path is None else hamming_paths().index(path)


def cost_volume(queries, codes, path=None):
    """The Hamming distances (n, rows, columns) of codes (n, 32) from a grid (rows, columns, 32)."""
    cdef const uint8_t[:, ::1] query_rows = np.ascontiguousarray(queries)
    cdef const uint8_t[:, :, ::1] grid = np.ascontiguousarray(codes)
    cdef Py_ssize_t count = grid.shape[0] * grid.shape[1]
    if query_rows.shape[1] != 32 or grid.shape[2] != 32 or count > INT32_MAX:
        raise ValueError("a cost volume needs codes of 32 bytes, and under 2³¹ of them")
    cdef int path_number = _path_number(path)
    result = np.empty((query_rows.shape[0], grid.shape[0], grid.shape[1]), np.uint8)
    cdef uint8_t[:, :, ::1] distances = result
    with nogil:
        hamming_volume(path_number, &query_rows[0, 0], query_rows.shape[0], &grid[0, 0, 0], count,
                       &distances[0, 0, 0])
    return result


def nearest(queries, codes, int k=2, path=None):
    """Indices and Hamming distances (queries × k) of the nearest codes; ties go to the first."""
    cdef const uint8_t[:, ::1] query_rows = np.ascontiguousarray(queries)
    # A map's codes lie within larger records, and are read in place.
    cdef const uint8_t[:, :] code_rows = codes if codes.strides[1] == 1 else codes.copy()
    cdef Py_ssize_t width = code_rows.shape[1], count = code_rows.shape[0]
    if query_rows.shape[1] != width or not 1 <= width <= HAMMING_MAX_BYTES:
        raise ValueError(f"queries and codes need one width of 1 to {HAMMING_MAX_BYTES} bytes")
    if not 1 <= k <= count <= INT32_MAX:
        raise ValueError(f"cannot find {k} nearest among {count} codes")
    cdef int path_number = _path_number(path), done

    indices, distances = np.empty((2, query_rows.shape[0], k), np.int32)
    cdef int32_t[:, ::1] index = indices, distance = distances
    with nogil:
        done = hamming_nearest(path_number, &query_rows[0, 0], query_rows.shape[0],
                               &code_rows[0, 0], count, code_rows.strides[0], width, k,
                               &index[0, 0], &distance[0, 0])
    if not done:
        raise MemoryError
    return indices, distances
