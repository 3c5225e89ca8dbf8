/* Blocks are correlated in 8 bits, with a pixel's four channels side by side, which is what the
 * CPU's dot-product instructions take. Every path gives the same whole numbers. */
#include "native.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#define AROUND (BLOCK + 2 * REACH)
/* Of a row of the map, with room for the spare lanes to read. */
#define PADDING (2 * REACH + SHIFT_LANES - SHIFTS)
/* The map's channels take 7 bits, or AVX2's sum of two products could overflow. */
#define SEEN_LEVELS 127.f
#define MAPPED_LEVELS 63.f
#define MAPPED_ZERO 64

typedef struct {
    uint32_t seen[BLOCK][BLOCK];
    /* By the shift down, and then across. */
    int32_t sums[SHIFTS][SHIFT_LANES];
    const uint32_t *mapped;
    size_t stride;
} __attribute__((aligned(64))) block_t;

INLINE void multiply(block_t *block) {
    for (int across = 0; across < SHIFTS; across++) {
        int8_t strip[AROUND][4 * BLOCK];
        for (int y = 0; y < AROUND; y++)
            memcpy(strip[y], block->mapped + y * block->stride + across, 4 * BLOCK);
        for (int down = 0; down < SHIFTS; down++) {
            const int8_t *mapped = (const int8_t *)&strip + down * 4 * BLOCK;
            const int8_t *seen = (const int8_t *)&block->seen;
            int32_t sum = 0;
            for (int i = 0; i < 4 * BLOCK * BLOCK; i++) sum += mapped[i] * seen[i];
            block->sums[down][across] = sum;
        }
    }
}

static void multiply_portable(block_t *block) { multiply(block); }

#if defined(__aarch64__)
__attribute__((target("arch=armv8.2-a+dotprod"))) static void multiply_dotprod(block_t *block) {
    multiply(block);
}
#elif defined(__x86_64__)
/* Eight shifts across are a vector. Seven shifts down share each row that is loaded. */
#define DEFINE_MULTIPLY(NAME, TARGET, ADD_DOT)                                                    \
    __attribute__((target(TARGET))) static void multiply_##NAME(block_t *block) {                 \
        for (int down = 0; down < SHIFTS; down += 7)                                              \
            for (int across = 0; across < SHIFT_LANES; across += 8) {                             \
                __m256i sums[7] = {0};                                                            \
                for (int x = 0; x < BLOCK; x++) {                                                 \
                    const uint32_t *row = block->mapped + down * block->stride + across + x;      \
                    __m256i rows[BLOCK + 6];                                                      \
                    PRAGMA(GCC unroll 22) for (int y = 0; y < BLOCK + 6; y++) {                   \
                        rows[y] = _mm256_loadu_si256((const __m256i *)row);                       \
                        row += block->stride;                                                     \
                        if (y < 6) continue;                                                      \
                        const __m256i seen = _mm256_set1_epi32((int)block->seen[y - 6][x]);       \
                        PRAGMA(GCC unroll 7) for (int k = 0; k < 7; k++)                          \
                            sums[k] = ADD_DOT(sums[k], rows[y - 6 + k], seen);                    \
                    }                                                                             \
                }                                                                                 \
                for (int k = 0; k < 7; k++)                                                       \
                    _mm256_store_si256((void *)&block->sums[down + k][across], sums[k]);          \
            }                                                                                     \
    }
#define ADD_DOT_AVX2(sum, a, b) \
    _mm256_add_epi32(sum, _mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1)))
DEFINE_MULTIPLY(avx2, "avx2", ADD_DOT_AVX2)
DEFINE_MULTIPLY(vnni, "avx512vl,avx512vnni", _mm256_dpbusd_epi32)
#endif

typedef struct {
    const char *name;
    void (*multiply)(block_t *);
} path_t;

static path_t nth_path(int n) {
    path_t paths[3];
    int count = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni"))
        paths[count++] = (path_t){"vnni", multiply_vnni};
    if (__builtin_cpu_supports("avx2")) paths[count++] = (path_t){"avx2", multiply_avx2};
#elif defined(__aarch64__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) paths[count++] = (path_t){"dotprod", multiply_dotprod};
#endif
    paths[count++] = (path_t){"portable", multiply_portable};
    return n >= 0 && n < count ? paths[n] : (path_t){NULL, NULL};
}

const char *blocks_path_name(int n) { return nth_path(n).name; }

INLINE int32_t rounded(float value, float most) {
    return (int32_t)(MIN(MAX(value, -most), most) + 128.5f) - 128;
}

INLINE uint32_t packed(const float *at, size_t area, const float *means, float levels, int zero) {
    uint32_t bytes = 0;
    PRAGMA(GCC unroll 4) for (int k = 0; k < CHANNELS; k++) {
        const int32_t level = rounded((at[k * area] - means[k]) * levels, levels) + zero;
        bytes |= (uint32_t)(level & 255) << 8 * k;
    }
    return bytes;
}

FOR_EACH_CPU
void blocks_pack(const float *channels, int width, int height, uint32_t *bytes) {
    const size_t area = (size_t)width * height, stride = width + PADDING;
    const float none[CHANNELS] = {0};
    memset(bytes, MAPPED_ZERO, (height + 2 * REACH) * stride * sizeof *bytes);
    for (int y = 0; y < height; y++) {
        uint32_t *row = bytes + (y + REACH) * stride + REACH;
        const float *pixels = channels + (size_t)y * width;
        SIMD for (int x = 0; x < width; x++)
            row[x] = packed(pixels + x, area, none, MAPPED_LEVELS, MAPPED_ZERO);
    }
}

FOR_EACH_CPU
void blocks_correlate(int path, const float *seen, const uint32_t *mapped, int width, int height,
                      int x, int y, float *scores) {
    const size_t area = (size_t)width * height;
    block_t block;
    float means[CHANNELS];
    seen += (size_t)y * width + x;
    for (int k = 0; k < CHANNELS; k++) {
        float columns[BLOCK] = {0}, sum = 0;
        for (int row = 0; row < BLOCK; row++)
            SIMD for (int i = 0; i < BLOCK; i++) columns[i] += seen[k * area + row * width + i];
        SIMD_SUM(sum) for (int i = 0; i < BLOCK; i++) sum += columns[i];
        means[k] = sum / (BLOCK * BLOCK);
    }
    for (int row = 0; row < BLOCK; row++)
        SIMD for (int i = 0; i < BLOCK; i++)
            block.seen[row][i] = packed(seen + row * width + i, area, means, SEEN_LEVELS, 0);

    block.stride = width + PADDING;
    block.mapped = mapped + y * block.stride + x;
    nth_path(path).multiply(&block);

    int64_t total = 0;
    for (int down = 0; down < SHIFTS; down++)
        for (int across = 0; across < SHIFTS; across++) total += block.sums[down][across];
    const float mean = (float)total / (SHIFTS * SHIFTS);
    const float per_level = 1 / (SEEN_LEVELS * MAPPED_LEVELS);
    memset(scores, 0, SHIFTS * SHIFT_LANES * sizeof *scores);
    for (int east = 0; east < SHIFTS; east++)
        for (int north = 0; north < SHIFTS; north++)
            scores[east * SHIFT_LANES + north] =
                ((float)block.sums[SHIFTS - 1 - north][east] - mean) * per_level;
}

FOR_EACH_CPU
void blocks_of_volume(const uint8_t *distances, const uint8_t *valid, int stride, float *scores) {
    float present[SHIFTS * SHIFT_LANES] = {0}, sum = 0, squares = 0, count = 0;
    memset(scores, 0, sizeof present);
    for (int down = 0; down < SHIFTS; down++)
        for (int east = 0; east < SHIFTS; east++) {
            const int at = east * SHIFT_LANES + SHIFTS - 1 - down;
            present[at] = valid[down * stride + east];
            scores[at] = distances[down * stride + east];
        }
    SIMD_SUM(sum, squares, count) for (int i = 0; i < SHIFTS * SHIFT_LANES; i++) {
        const float distance = present[i] * scores[i];
        sum += distance, squares += distance * distance, count += present[i];
    }
    const float mean = sum / MAX(count, 1);
    const float per_deviation = 1 / sqrtf(MAX(squares / MAX(count, 1) - mean * mean, 0) + 1);
    SIMD for (int i = 0; i < SHIFTS * SHIFT_LANES; i++)
        scores[i] = present[i] * (mean - scores[i]) * per_deviation;
}

FOR_EACH_CPU
void blocks_odds(float *scores, float gain, float unchanged) {
    float used[SHIFTS * SHIFT_LANES], sum = 0;
    for (int east = 0; east < SHIFTS; east++)
        for (int lane = 0; lane < SHIFT_LANES; lane++)
            used[east * SHIFT_LANES + lane] = lane < SHIFTS;
    SIMD_SUM(sum) for (int i = 0; i < SHIFTS * SHIFT_LANES; i++)
        sum += scores[i] = used[i] * fast_exp(gain * scores[i]);
    const float per_mean = SHIFTS * SHIFTS / sum;
    SIMD for (int i = 0; i < SHIFTS * SHIFT_LANES; i++)
        scores[i] = unchanged * (scores[i] * per_mean - used[i]);
}

typedef float eight_t __attribute__((vector_size(32), aligned(4)));

FOR_EACH_CPU
double blocks_derivatives(const float *odds, float east, float north, float slack, double *gradient,
                   double *hessian) {
    /* A Gaussian about the residual, and its two derivatives: along east, and then along north. */
    float bell[3][2 * SHIFT_LANES];
    const float per_slack = 1 / slack;
    SIMD for (int i = 0; i < 2 * SHIFT_LANES; i++) {
        float at = i < SHIFT_LANES ? east + REACH : north + REACH + SHIFT_LANES;
        float away = ((float)i - at) * per_slack, squared = away * away;
        /* Far out it is 0, since numbers too small for a float are slow. */
        float height = squared < 60 ? fast_exp(-0.5f * squared) * per_slack * 0.39894228f : 0;
        bell[0][i] = height, bell[1][i] = height * away, bell[2][i] = height * (squared - 1);
    }
    eight_t by_east[3][3] = {0}, sums[6] = {0};
    for (int shift = 0; shift < SHIFTS; shift++)
        for (int part = 0; part < 3; part++)
            for (int order = 0; order < 3; order++)
                by_east[order][part] +=
                    bell[order][shift] * *(const eight_t *)(odds + shift * SHIFT_LANES + 8 * part);
    static const int orders[6][2] = {{0, 0}, {1, 0}, {0, 1}, {2, 0}, {1, 1}, {0, 2}};
    float m[6];
    PRAGMA(GCC unroll 6) for (int k = 0; k < 6; k++) {
        for (int part = 0; part < 3; part++)
            sums[k] += by_east[orders[k][0]][part] *
                       *(const eight_t *)(bell[orders[k][1]] + SHIFT_LANES + 8 * part);
        const eight_t s = sums[k];
        m[k] = ((s[0] + s[4]) + (s[1] + s[5])) + ((s[2] + s[6]) + (s[3] + s[7]));
    }

    const double per_odds = 1 / (1. + m[0]), e = m[1] * per_odds, n = m[2] * per_odds;
    const double a = e * e - m[3] * per_odds, b = e * n - m[4] * per_odds;
    const double c = n * n - m[5] * per_odds;
    /* Only the convex part of the Hessian is kept, so that every step goes downhill. */
    const double middle = (a + c) / 2, radius = sqrt((a - c) * (a - c) / 4 + b * b);
    const double high = MAX(middle + radius, 0), low = MAX(middle - radius, 0);
    const double kept = (high - low) / (2 * radius + 1e-30), level = (high + low) / 2;
    gradient[0] = -e, gradient[1] = -n;
    hessian[0] = level + kept * (a - middle), hessian[3] = level + kept * (c - middle);
    hessian[1] = hessian[2] = kept * b;
    return m[0];
}
