/* Codes are transposed, a cache-sized chunk at a time, into blocks that hold the same 32-bit word
 * of 16 codes side by side. One vector then gives 16 distances with no sum across lanes.
 * Each path names its own instruction set, so the file needs no -march and runs on any CPU. */
#include "hamming.h"

#include <stdlib.h>

#include "simd.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define LANES 16
#define MAX_WORDS (HAMMING_MAX_BYTES / 4)
#define CHUNK_WORDS 6144 /* 24 KiB stays in the first-level cache while every query scans it. */

typedef struct {
    uint32_t blocks[CHUNK_WORDS] __attribute__((aligned(64)));
    int32_t first; /* The index of the chunk's first code. */
    int count;
    int words;
} chunk_t;

typedef struct {
    int32_t *index;
    int32_t *distance;
    int k;
} nearest_t;

typedef void scan_fn(const chunk_t *chunk, const uint32_t *query, nearest_t nearest);
/* Stores the distance to each of the chunk's 256-bit codes. */
typedef void measure_fn(const chunk_t *chunk, const uint32_t *query, uint8_t *row);

/* Inserts a block's codes into the sorted list, and returns the distance that a code must beat. */
static int32_t insert_block(nearest_t nearest, const chunk_t *chunk, int start,
                            const int32_t *distances) {
    const int last = nearest.k - 1;
    for (int lane = 0; lane < LANES && start + lane < chunk->count; lane++) {
        if (distances[lane] >= nearest.distance[last]) continue;
        int slot = last;
        for (; slot > 0 && nearest.distance[slot - 1] > distances[lane]; slot--) {
            nearest.distance[slot] = nearest.distance[slot - 1];
            nearest.index[slot] = nearest.index[slot - 1];
        }
        nearest.distance[slot] = distances[lane];
        nearest.index[slot] = chunk->first + start + lane;
    }
    return nearest.distance[last];
}

/* Defines scan_NAME and measure_NAME from block_NAME, which tells whether any of a block's codes is
 * nearer than `limit`, and if so has stored all 16 distances. Constant widths unroll. */
#define DEFINE_SCAN(NAME, TARGET)                                                                 \
    TARGET INLINE void scan_words_##NAME(const chunk_t *chunk, const uint32_t *query,             \
                                         nearest_t nearest, int words) {                          \
        uint32_t own_query[MAX_WORDS];                                                            \
        int32_t distances[LANES], limit = nearest.distance[nearest.k - 1];                        \
        for (int word = 0; word < words; word++) own_query[word] = query[word];                   \
        for (int start = 0, count = chunk->count; start < count; start += LANES) {                \
            /* With no call inside, this loop keeps the query and the limit in registers. */      \
            while (!block_##NAME(chunk->blocks + (size_t)start * words, own_query, words, limit,  \
                                 distances))                                                      \
                if ((start += LANES) >= count) return;                                            \
            limit = insert_block(nearest, chunk, start, distances);                               \
        }                                                                                         \
    }                                                                                             \
    TARGET static void scan_##NAME(const chunk_t *chunk, const uint32_t *query,                   \
                                   nearest_t nearest) {                                           \
        if (chunk->words == 8) scan_words_##NAME(chunk, query, nearest, 8);                       \
        else if (chunk->words == 4) scan_words_##NAME(chunk, query, nearest, 4);                  \
        else scan_words_##NAME(chunk, query, nearest, chunk->words);                              \
    }                                                                                             \
    TARGET static void measure_##NAME(const chunk_t *chunk, const uint32_t *query, uint8_t *row) {\
        uint32_t own_query[8];                                                                    \
        int32_t distances[CHUNK_WORDS / 8];                                                       \
        const int count = chunk->count;                                                           \
        memcpy(own_query, query, sizeof own_query);                                               \
        for (int start = 0; start < count; start += LANES)                                        \
            block_##NAME(chunk->blocks + start * 8, own_query, 8, INT32_MAX, distances + start);  \
        SIMD for (int i = 0; i < count; i++) row[i] = (uint8_t)MIN(distances[i], 255);            \
    }

INLINE int block_portable(const uint32_t *block, const uint32_t *query, int words, int32_t limit,
                          int32_t *distances) {
    uint32_t byte_sums[LANES] = {0};
    for (int word = 0; word < words; word++)
        for (int lane = 0; lane < LANES; lane++) {
            uint32_t bits = block[word * LANES + lane] ^ query[word];
            bits -= (bits >> 1) & 0x55555555;
            bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333);
            byte_sums[lane] += (bits + (bits >> 4)) & 0x0f0f0f0f;
        }
    int any_nearer = 0;
    for (int lane = 0; lane < LANES; lane++) {
        uint32_t halves = (byte_sums[lane] & 0x00ff00ff) + ((byte_sums[lane] >> 8) & 0x00ff00ff);
        distances[lane] = (int32_t)((halves + (halves >> 16)) & 0xffff);
        any_nearer |= distances[lane] < limit;
    }
    return any_nearer;
}
DEFINE_SCAN(portable, )

#if defined(__x86_64__)
#define AVX512 __attribute__((target("avx512f,avx512bw,avx512vpopcntdq")))
AVX512 INLINE int block_avx512(const uint32_t *block, const uint32_t *query, int words,
                               int32_t limit, int32_t *distances) {
    __m512i bits[MAX_WORDS], sums = _mm512_setzero_si512();
    for (int word = 0; word < words; word++)
        bits[word] = _mm512_xor_si512(_mm512_load_si512(block + word * LANES),
                                      _mm512_set1_epi32((int)query[word]));
    if (words == 8) {
        /* Full adders leave three words of twos and two of ones to count, in place of eight. Each
         * adder's sum was folded into the codes beforehand, and its carry takes one instruction. */
        enum { CARRY_FROM_SUM = 0xd4 };
        static const int adders[3][3] = {{0, 1, 2}, {3, 4, 5}, {2, 5, 7}};
        for (int k = 0; k < 3; k++) {
            const int *in = adders[k];
            __m512i twos = _mm512_popcnt_epi32(
                _mm512_ternarylogic_epi32(bits[in[0]], bits[in[1]], bits[in[2]], CARRY_FROM_SUM));
            sums = _mm512_add_epi32(sums, twos);
        }
        __m512i ones = _mm512_add_epi32(_mm512_popcnt_epi32(bits[6]), _mm512_popcnt_epi32(bits[7]));
        sums = _mm512_add_epi32(_mm512_add_epi32(sums, sums), ones);
    } else
        for (int word = 0; word < words; word++)
            sums = _mm512_add_epi32(sums, _mm512_popcnt_epi32(bits[word]));
    if (!_mm512_cmplt_epi32_mask(sums, _mm512_set1_epi32(limit))) return 0;
    _mm512_storeu_si512(distances, sums);
    return 1;
}
DEFINE_SCAN(avx512, AVX512)

#define AVX2 __attribute__((target("avx2")))
AVX2 INLINE int block_avx2(const uint32_t *block, const uint32_t *query, int words, int32_t limit,
                           int32_t *distances) {
    const __m256i nibble = _mm256_set1_epi8(0x0f);
    const __m256i ones_in = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    __m256i nearer = _mm256_setzero_si256();
    for (int lane = 0; lane < LANES; lane += 8) {
        __m256i byte_sums = _mm256_setzero_si256();
        for (int word = 0; word < words; word++) {
            __m256i bits = _mm256_load_si256((const __m256i *)(block + word * LANES + lane));
            bits = _mm256_xor_si256(bits, _mm256_set1_epi32((int)query[word]));
            __m256i low = _mm256_and_si256(bits, nibble);
            __m256i high = _mm256_and_si256(_mm256_srli_epi16(bits, 4), nibble);
            byte_sums = _mm256_add_epi8(byte_sums, _mm256_shuffle_epi8(ones_in, low));
            byte_sums = _mm256_add_epi8(byte_sums, _mm256_shuffle_epi8(ones_in, high));
        }
        __m256i sums = _mm256_madd_epi16(_mm256_maddubs_epi16(byte_sums, _mm256_set1_epi8(1)),
                                         _mm256_set1_epi16(1));
        _mm256_storeu_si256((__m256i *)(distances + lane), sums);
        nearer = _mm256_or_si256(nearer, _mm256_cmpgt_epi32(_mm256_set1_epi32(limit), sums));
    }
    return _mm256_movemask_epi8(nearer);
}
DEFINE_SCAN(avx2, AVX2)

#elif defined(__aarch64__)
INLINE int block_neon(const uint32_t *block, const uint32_t *query, int words, int32_t limit,
                      int32_t *distances) {
    uint32x4_t least = vdupq_n_u32(UINT32_MAX);
    for (int lane = 0; lane < LANES; lane += 4) {
        uint8x16_t byte_sums = vdupq_n_u8(0);
        for (int word = 0; word < words; word++) {
            uint32x4_t bits =
                veorq_u32(vld1q_u32(block + word * LANES + lane), vdupq_n_u32(query[word]));
            byte_sums = vaddq_u8(byte_sums, vcntq_u8(vreinterpretq_u8_u32(bits)));
        }
        uint32x4_t sums = vpaddlq_u16(vpaddlq_u8(byte_sums));
        vst1q_s32(distances + lane, vreinterpretq_s32_u32(sums));
        least = vminq_u32(least, sums);
    }
    return vminvq_u32(least) < (uint32_t)limit;
}
DEFINE_SCAN(neon, )
#endif

typedef struct {
    const char *name;
    scan_fn *scan;
    measure_fn *measure;
    int folds;
} path_t;

static path_t nth_path(int n) {
    path_t paths[3];
    int count = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vpopcntdq"))
        paths[count++] = (path_t){"avx512", scan_avx512, measure_avx512, 1};
    if (__builtin_cpu_supports("avx2")) paths[count++] = (path_t){"avx2", scan_avx2, measure_avx2};
#elif defined(__aarch64__)
    paths[count++] = (path_t){"neon", scan_neon, measure_neon};
#endif
    paths[count++] = (path_t){"portable", scan_portable, measure_portable};
    return n >= 0 && n < count ? paths[n] : (path_t){NULL, NULL};
}

const char *hamming_path_name(int n) { return nth_path(n).name; }

INLINE void load_words(uint32_t words[MAX_WORDS], const uint8_t *code, int bytes, int folded) {
    words[(bytes - 1) / 4] = 0;
    memcpy(words, code, (size_t)bytes);
    if (folded) {
        words[2] ^= words[0] ^ words[1];
        words[5] ^= words[3] ^ words[4];
        words[7] ^= words[2] ^ words[5];
    }
}

/* Unrolls where `bytes` is a constant. */
INLINE void load_lane(uint32_t *lane, const uint8_t *code, int bytes, int folded) {
    uint32_t words[MAX_WORDS];
    load_words(words, code, bytes, folded);
    for (int word = 0; word < (bytes + 3) / 4; word++) lane[word * LANES] = words[word];
}

static void load_chunk(chunk_t *chunk, const uint8_t *codes, ptrdiff_t stride, int bytes,
                       int folded) {
    for (int code = 0; code < chunk->count; code++) {
        uint32_t *lane = chunk->blocks + code / LANES * LANES * chunk->words + code % LANES;
        const uint8_t *source = codes + ((ptrdiff_t)chunk->first + code) * stride;
        if (bytes == 32) load_lane(lane, source, 32, folded);
        else load_lane(lane, source, bytes, folded);
    }
}

void hamming_volume(int path, const uint8_t *queries, size_t query_count, const uint8_t *codes,
                    size_t code_count, uint8_t *distances) {
    const path_t chosen = nth_path(path);
    chunk_t chunk = {.words = 8};
    for (size_t first = 0; first < code_count; first += CHUNK_WORDS / 8) {
        chunk.first = (int32_t)first;
        chunk.count = (int)MIN(code_count - first, CHUNK_WORDS / 8);
        load_chunk(&chunk, codes, 32, 32, chosen.folds);
        for (size_t query = 0; query < query_count; query++) {
            uint32_t words[MAX_WORDS];
            load_words(words, queries + query * 32, 32, chosen.folds);
            chosen.measure(&chunk, words, distances + query * code_count + first);
        }
    }
}

int hamming_nearest(int path, const uint8_t *queries, size_t query_count, const uint8_t *codes,
                    size_t code_count, ptrdiff_t stride, int bytes, int k, int32_t *index,
                    int32_t *distance) {
    scan_fn *scan = nth_path(path).scan;
    chunk_t chunk = {.words = (bytes + 3) / 4};
    const size_t capacity = (size_t)(CHUNK_WORDS / (chunk.words * LANES) * LANES);
    const int folded = nth_path(path).folds && chunk.words == 8;
    uint32_t(*loaded)[MAX_WORDS] = malloc((query_count + 1) * sizeof *loaded);
    if (!loaded) return 0;
    for (size_t query = 0; query < query_count; query++)
        load_words(loaded[query], queries + query * bytes, bytes, folded);

    for (size_t slot = 0; slot < query_count * k; slot++) distance[slot] = INT32_MAX;
    for (size_t first = 0; first < code_count; first += capacity) {
        chunk.first = (int32_t)first;
        chunk.count = (int)(code_count - first < capacity ? code_count - first : capacity);
        load_chunk(&chunk, codes, stride, bytes, folded);
        for (size_t query = 0; query < query_count; query++)
            scan(&chunk, loaded[query], (nearest_t){index + query * k, distance + query * k, k});
    }
    free(loaded);
    return 1;
}
