/* A swarm ranks 128 values hundreds of millions of times. Here each SIMD lane holds one keypoint
 * and a sorting network ranks them all at once, in plain loops that the compiler vectorises. */
#include "voting.h"

#include <stdlib.h>

#include "simd.h"

#define LANES 16
#define EACH_LANE _Pragma("GCC unroll 1") for (int lane = 0; lane < LANES; lane++)
/* Batcher's network for 128 values has 1,471. */
#define MOST_EXCHANGES 1471

typedef float lanes_t[LANES];

typedef struct {
    lanes_t values[VOTING_MAX_SCALES][VOTING_MAX_SIZE];
    lanes_t differences[VOTING_MAX_SIZE], sorted[VOTING_MAX_SIZE], votes[VOTING_MAX_SIZE];
    uint8_t exchanges[MOST_EXCHANGES][2];
    int exchange_count, size;
} block_t;

/* Batcher's odd-even merge sort, less the exchanges that reach past the last value. */
static void plan_sort(block_t *block) {
    int size = block->size, count = 0;
    for (int run = 1; run < size; run *= 2)
        for (int gap = run; gap >= 1; gap /= 2)
            for (int low = 0; low + gap < size; low++) {
                int in_one_merge = low / (2 * run) == (low + gap) / (2 * run);
                if (in_one_merge && ((low & gap) != 0) == (gap != run)) {
                    block->exchanges[count][0] = low;
                    block->exchanges[count++][1] = low + gap;
                }
            }
    block->exchange_count = count;
}

static inline void exchange(float *restrict low, float *restrict high) {
    EACH_LANE {
        float a = low[lane], b = high[lane];
        float smaller = a < b ? a : b, larger = b < a ? a : b;
        low[lane] = smaller;
        high[lane] = larger;
    }
}

static inline void vote_within(block_t *block, int quota, int share_ties) {
    lanes_t limit, ties_left;
    EACH_LANE {
        limit[lane] = block->sorted[quota - 1][lane];
        ties_left[lane] = share_ties ? VOTING_MAX_SIZE : 0;
    }
    for (int rank = 0; rank < quota; rank++)
        EACH_LANE ties_left[lane] += (float)(block->sorted[rank][lane] == limit[lane]);
    for (int dimension = 0; dimension < block->size; dimension++)
        EACH_LANE {
            float difference = block->differences[dimension][lane];
            int tie = (difference == limit[lane]) & (ties_left[lane] > 0);
            ties_left[lane] -= (float)tie;
            block->votes[dimension][lane] += (float)((difference < limit[lane]) | tie);
        }
}

FOR_EACH_CPU
static void vote_on_pair(block_t *block, int first, int second, const int *quotas, int quota_count,
                         int share_ties) {
    for (int dimension = 0; dimension < block->size; dimension++)
        EACH_LANE {
            float a = block->values[first][dimension][lane];
            float b = block->values[second][dimension][lane];
            block->differences[dimension][lane] = block->sorted[dimension][lane] = fabsf(a - b);
        }
    for (int step = 0; step < block->exchange_count; step++) {
        const uint8_t *places = block->exchanges[step];
        exchange(block->sorted[places[0]], block->sorted[places[1]]);
    }
    for (int quota = 0; quota < quota_count; quota++) vote_within(block, quotas[quota], share_ties);
}

int voting_accumulate(const float *stack, int scales, size_t count, int size, const int *quotas,
                      int quota_count, int share_ties, float *votes) {
    block_t *block = aligned_alloc(sizeof(lanes_t), (sizeof *block + 63) / 64 * 64);
    if (!block) return 0;
    memset(block, 0, sizeof *block);
    block->size = size;
    plan_sort(block);
    for (size_t start = 0; start < count; start += LANES) {
        int lanes = count - start < LANES ? (int)(count - start) : LANES;
        for (int scale = 0; scale < scales; scale++)
            for (int lane = 0; lane < lanes; lane++) {
                const float *row = stack + (scale * count + start + lane) * size;
                for (int dimension = 0; dimension < size; dimension++)
                    block->values[scale][dimension][lane] = row[dimension];
            }
        memset(block->votes, 0, sizeof block->votes);
        for (int first = 0; first < scales; first++)
            for (int second = first + 1; second < scales; second++)
                vote_on_pair(block, first, second, quotas, quota_count, share_ties);
        for (int lane = 0; lane < lanes; lane++)
            for (int dimension = 0; dimension < size; dimension++)
                votes[(start + lane) * size + dimension] = block->votes[dimension][lane];
    }
    free(block);
    return 1;
}
