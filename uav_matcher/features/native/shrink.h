#ifndef UAV_MATCHER_SHRINK_H
#define UAV_MATCHER_SHRINK_H

#include "simd.h"

/* Each pixel of `small` is the mean of the area that it covers in an image of bytes or of floats.
 * Returns 0 for want of memory. */
int shrink_image(const void *pixels, int are_bytes, int width, int height, float *small,
                 int small_width, int small_height);

#endif
