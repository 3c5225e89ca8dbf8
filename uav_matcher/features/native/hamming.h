/* Hamming distances: the k nearest, or all. Plain C, so it can be cross-tested. */
#ifndef UAV_MATCHER_HAMMING_H
#define UAV_MATCHER_HAMMING_H

#include <stddef.h>
#include <stdint.h>

#define HAMMING_MAX_BYTES 64

/* The name of the n-th fastest path that this CPU can run, or NULL past the last. */
const char *hamming_path_name(int n);

/* Fills `index` and `distance` (query_count × k), nearest first; ties go to the lower index.
 * Codes start `stride` bytes apart. Returns 0 for want of memory.
 * Needs 1 <= bytes <= HAMMING_MAX_BYTES, 1 <= k <= code_count and a path that has a name. */
int hamming_nearest(int path, const uint8_t *queries, size_t query_count, const uint8_t *codes,
                    size_t code_count, ptrdiff_t stride, int bytes, int k, int32_t *index,
                    int32_t *distance);

/* Fills `distances` (query_count × code_count) for codes of 32 bytes. 256 is stored as 255. */
void hamming_volume(int path, const uint8_t *queries, size_t query_count, const uint8_t *codes,
                    size_t code_count, uint8_t *distances);

#endif
