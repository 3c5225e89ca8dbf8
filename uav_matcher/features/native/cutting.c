#include "cutting.h"

#define AREA (PATCH_SIDE * PATCH_SIDE)

FOR_EACH_CPU
void cut_patch(image_t image, const float *image_from_patch, float *patch) {
    const float *m = image_from_patch, middle = (PATCH_SIDE - 1) / 2.f;
    for (int start = 0; start < AREA; start += SAMPLES_AT_ONCE) {
        float x[SAMPLES_AT_ONCE], y[SAMPLES_AT_ONCE];
        SIMD for (int i = 0; i < SAMPLES_AT_ONCE; i++) {
            float u = (float)(i & (PATCH_SIDE - 1)) - middle;
            float v = (float)((unsigned)(start + i) / PATCH_SIDE) - middle;
            x[i] = m[0] * u + m[1] * v + m[2];
            y[i] = m[3] * u + m[4] * v + m[5];
        }
        sample(image, x, y, SAMPLES_AT_ONCE, patch + start);
    }

    float sum = 0, present = 0, squares = 0;
    SIMD_SUM(sum, present) for (int i = 0; i < AREA; i++) {
        sum += patch[i] == patch[i] ? patch[i] : 0;
        present += patch[i] == patch[i] ? 1.f : 0;
    }
    const float mean = sum / MAX(present, 1);
    SIMD_SUM(squares) for (int i = 0; i < AREA; i++) {
        patch[i] = patch[i] == patch[i] ? patch[i] - mean : 0;
        squares += patch[i] * patch[i];
    }
    /* The network does this too, but in half precision its sum of raw greys would overflow. */
    const float gain = 1 / (sqrtf(squares / (AREA - 1)) + 1e-7f);
    SIMD for (int i = 0; i < AREA; i++) patch[i] *= gain;
}
