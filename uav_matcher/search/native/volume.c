#include "native.h"

/* Bytes need AVX2, which `FOR_EACH_CPU` does not name. */
#if defined(__x86_64__)
#define FOR_BYTES __attribute__((target_clones("avx2", "default")))
#else
#define FOR_BYTES
#endif

FOR_BYTES
void volume_votes(uint8_t *distances, const uint8_t *valid, int count, float least_z, float gain) {
    double sum = 0, squares = 0, present = 0;
    /* In runs whose sums fit 32 bits. */
    for (int start = 0; start < count; start += 16384) {
        int32_t run_sum = 0, run_squares = 0, run_present = 0;
        const int end = MIN(count, start + 16384);
        for (int i = start; i < end; i++) {
            const int16_t distance = distances[i] & valid[i], one = valid[i] & 1;
            run_sum += distance * one, run_squares += distance * distance, run_present += one * one;
        }
        sum += run_sum, squares += run_squares, present += run_present;
    }
    const double mean = sum / MAX(present, 1);
    const double deviation = sqrt(MAX(squares / MAX(present, 1) - mean * mean, 0) + 1);
    const uint8_t limit = (uint8_t)MAX(mean - least_z * deviation + 0.5, 0);
    const uint16_t per_bit = (uint16_t)MIN(256 * gain / deviation, 256);
    for (int i = 0; i < count; i++) {
        const uint8_t lead = MAX(limit, distances[i]) - distances[i];
        const uint8_t votes = (uint16_t)(lead * per_bit + 128) >> 8;
        distances[i] = MIN(votes, MOST_VOTES) & valid[i];
    }
}

FOR_BYTES
void volume_best_warps(const uint8_t *votes, const int32_t *offsets, int warps, int cells,
                       int width, uint16_t *restrict best, uint16_t *restrict best_warp) {
    typedef uint8_t bytes_t __attribute__((vector_size(VOTE_LANES / 2), aligned(1)));
    /* So many cells' votes fit in a byte. */
    const int run = 255 / MOST_VOTES;
    memset(best, 0, width * sizeof *best);
    memset(best_warp, 0, width * sizeof *best_warp);
    for (int x = 0; x < width; x += VOTE_LANES)
        for (int warp = 0; warp < warps; warp++) {
            const int32_t *offset = offsets + (size_t)warp * cells;
            uint16_t sums[VOTE_LANES] = {0};
            for (int first = 0; first < cells; first += run) {
                bytes_t low = {0}, high = {0};
                for (int cell = first, end = MIN(cells, first + run); cell < end; cell++) {
                    const bytes_t *row = (const bytes_t *)(votes + offset[cell] + x);
                    low += row[0], high += row[1];
                }
                const bytes_t both[2] = {low, high};
                SIMD for (int i = 0; i < VOTE_LANES; i++) sums[i] += ((const uint8_t *)both)[i];
            }
            SIMD for (int i = 0; i < VOTE_LANES; i++) {
                best_warp[x + i] = sums[i] > best[x + i] ? (uint16_t)warp : best_warp[x + i];
                best[x + i] = MAX(best[x + i], sums[i]);
            }
        }
}
