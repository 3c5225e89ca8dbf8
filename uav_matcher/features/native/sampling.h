/* Bilinear sampling, for patches and for whole views. */
#ifndef UAV_MATCHER_SAMPLING_H
#define UAV_MATCHER_SAMPLING_H

#include "simd.h"

#define SAMPLES_AT_ONCE 128

/* Row after row with no gaps, and NaN for no data. */
typedef struct {
    const float *pixels;
    int width, height;
} image_t;

/* Up to SAMPLES_AT_ONCE positions. Beyond the image, and at a NaN position, the sample is NaN. */
INLINE void sample(image_t image, const float *x, const float *y, int count, float *samples) {
    int32_t offset[SAMPLES_AT_ONCE];
    float across[SAMPLES_AT_ONCE], down[SAMPLES_AT_ONCE];
    float upper[SAMPLES_AT_ONCE][2], lower[SAMPLES_AT_ONCE][2];
    const float right = (float)(image.width - 1), bottom = (float)(image.height - 1);
    int inside_count = 0;
    SIMD_SUM(inside_count) for (int i = 0; i < count; i++) {
        int inside = (x[i] >= 0) & (x[i] <= right) & (y[i] >= 0) & (y[i] <= bottom);
        int column = (int)(inside ? MIN(x[i], right - 1) : 0);
        int row = (int)(inside ? MIN(y[i], bottom - 1) : 0);
        offset[i] = row * image.width + column;
        across[i] = inside ? x[i] - (float)column : NAN;
        down[i] = y[i] - (float)row;
        inside_count += inside;
    }
    if (!inside_count || MIN(image.width, image.height) < 2) {
        for (int i = 0; i < count; i++) samples[i] = NAN;
        return;
    }
    /* Loading neighbours in pairs beats a vector gather. */
    for (int i = 0; i < count; i++) {
        memcpy(upper[i], image.pixels + offset[i], sizeof *upper);
        memcpy(lower[i], image.pixels + offset[i] + image.width, sizeof *lower);
    }
    SIMD for (int i = 0; i < count; i++) {
        float above = upper[i][0] + across[i] * (upper[i][1] - upper[i][0]);
        float below = lower[i][0] + across[i] * (lower[i][1] - lower[i][0]);
        samples[i] = above + down[i] * (below - above);
    }
}

#endif
