#include "codes.h"

#include "simd.h"

/* A key that exactly the lowest `rank` + 1 keys, and their ties, do not exceed. Bisection by
 * counting has no branch on the data, so it vectorises, and beats a selection. */
INLINE int32_t cut_above(const int32_t *keys, int size, int rank) {
    int64_t low = INT32_MIN, high = INT32_MAX;
    while (low < high) {
        int32_t middle = (int32_t)((low + high) >> 1), count = 0;
        SIMD_SUM(count) for (int i = 0; i < size; i++) count += keys[i] <= middle;
        if (count == rank + 1) return middle;
        low = count > rank ? low : (int64_t)middle + 1;
        high = count > rank ? middle : high;
    }
    return (int32_t)low;
}

FOR_EACH_CPU
void quantise_one(const float *values, int size, int cuts, uint8_t *code) {
    int32_t keys[CODES_MAX_SIZE], levels[CODES_MAX_SIZE + 8];
    /* Whole numbers in the floats' own order, with one key for 0 and -0. */
    memcpy(keys, values, size * sizeof *keys);
    SIMD for (int i = 0; i < size; i++) keys[i] = keys[i] < 0 ? -(keys[i] & INT32_MAX) : keys[i];
    const int32_t low = cut_above(keys, size, (size - 1) / (cuts + 1));
    const int32_t high = cuts > 1 ? cut_above(keys, size, 2 * (size - 1) / 3) : INT32_MAX;
    SIMD for (int i = 0; i < size; i++) levels[i] = (keys[i] > low) + 2 * (keys[i] > high);
    memset(levels + size, 0, 8 * sizeof *levels);
    for (const int32_t *l = levels; l < levels + size; l += 8 / cuts)
        *code++ = cuts > 1 ? l[0] << 6 | l[1] << 4 | l[2] << 2 | l[3]
                           : l[0] << 7 | l[1] << 6 | l[2] << 5 | l[3] << 4 | l[4] << 3 | l[5] << 2 |
                                 l[6] << 1 | l[7];
}
