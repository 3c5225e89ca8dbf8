#ifndef UAV_MATCHER_CUTTING_H
#define UAV_MATCHER_CUTTING_H

#include "sampling.h"

#define PATCH_SIDE 32

/* A patch of zero mean and unit variance, with 0 where the image has no data. `image_from_patch`
 * is a 2×3 matrix, for positions from the patch's centre. */
void cut_patch(image_t image, const float *image_from_patch, float *patch);

#endif
