/* Plain loops that the compiler vectorises, once for each kind of CPU. No -march is needed. */
#ifndef UAV_MATCHER_SIMD_H
#define UAV_MATCHER_SIMD_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#define FOR_EACH_CPU __attribute__((target_clones("avx512f", "fma", "default")))
#else
#define FOR_EACH_CPU
#endif
/* Only what is inlined takes on its caller's instruction set. */
#define INLINE static inline __attribute__((always_inline))

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define SIMD PRAGMA(omp simd)
#define SIMD_SUM(...) PRAGMA(omp simd reduction(+ : __VA_ARGS__))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* To a few parts in a million, and held within e^±80. */
INLINE float fast_exp(float x) {
    float twos = MIN(MAX(x, -80.f), 80.f) * 1.44269504f;
    int32_t whole = (int32_t)(twos + 127.5f), bits = whole << 23;
    float r = (twos - (float)(whole - 127)) * 0.69314718f, power;
    memcpy(&power, &bits, sizeof power);
    return power * (1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f))))));
}

#endif
