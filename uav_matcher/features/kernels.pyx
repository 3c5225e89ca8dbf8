# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Binary quantisation and Hamming search. Both release the GIL."""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, uint8_t


cdef extern from "hamming.h" nogil:
    int HAMMING_MAX_BYTES
    const char *hamming_path_name(int n)
    void hamming_nearest(int path, const uint8_t *queries, size_t query_count,
                         const uint8_t *codes, size_t code_count, int width, int k,
                         int32_t *index, int32_t *distance)


def quantise_three_quantile(descriptors):
    """Two bits a value, 00, 01 or 11, by the third of its own descriptor that it falls in."""
    return _quantise(np.ascontiguousarray(descriptors, np.float32), 2)


def quantise_median(descriptors):
    """One bit a value: 1 above its own descriptor's median."""
    return _quantise(np.ascontiguousarray(descriptors, np.float32), 1)


cdef _quantise(const float[:, ::1] descriptors, int cuts):
    """Pack as `numpy.packbits` does, a value's highest cut first. A tie with a cut is below it."""
    cdef int size = descriptors.shape[1], dimension, other, smaller, cut, bit
    cdef Py_ssize_t row
    cdef const float *values
    result = np.zeros((descriptors.shape[0], (size * cuts + 7) // 8), np.uint8)
    cdef uint8_t[:, ::1] codes = result
    with nogil:
        for row in range(descriptors.shape[0]):
            values = &descriptors[row, 0]
            bit = 0
            for dimension in range(size):
                # Ranking by counting has no branch, so it vectorises and beats a selection.
                smaller = 0
                for other in range(size):
                    smaller += values[other] < values[dimension]
                for cut in range(cuts, 0, -1):
                    codes[row, bit >> 3] |= (
                        (smaller * (cuts + 1) > cut * (size - 1)) << (7 - (bit & 7))
                    )
                    bit += 1
    return result


def hamming_paths():
    """The instruction sets that the search can use on this CPU, fastest first."""
    names = []
    while hamming_path_name(len(names)) != NULL:
        names.append(hamming_path_name(len(names)).decode())
    return names


def nearest(queries, codes, int k=2, path=None):
    """Indices and Hamming distances (queries × k) of the nearest codes; ties go to the first."""
    cdef const uint8_t[:, ::1] query_rows = np.ascontiguousarray(queries)
    cdef const uint8_t[:, ::1] code_rows = np.ascontiguousarray(codes)
    cdef Py_ssize_t width = code_rows.shape[1], count = code_rows.shape[0]
    if query_rows.shape[1] != width or not 1 <= width <= HAMMING_MAX_BYTES:
        raise ValueError(f"queries and codes need one width of 1 to {HAMMING_MAX_BYTES} bytes")
    if not 1 <= k <= count <= INT32_MAX:
        raise ValueError(f"cannot find {k} nearest among {count} codes")
    if path is not None and path not in hamming_paths():
        raise ValueError(f"this CPU runs {hamming_paths()}, not {path!r}")
    cdef int path_number = 0 if path is None else hamming_paths().index(path)

    indices, distances = np.empty((2, query_rows.shape[0], k), np.int32)
    cdef int32_t[:, ::1] index = indices, distance = distances
    with nogil:
        hamming_nearest(path_number, &query_rows[0, 0], query_rows.shape[0], &code_rows[0, 0],
                        count, width, k, &index[0, 0], &distance[0, 0])
    return indices, distances
