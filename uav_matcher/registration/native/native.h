/* The localiser's hot loops. The Python module of the same name says what each is for. */
#ifndef UAV_MATCHER_NATIVE_H
#define UAV_MATCHER_NATIVE_H

#include "sampling.h"

/* pose.c. A pose is ordered as `Pose.parameters`: what is fitted, and then the ground's height.
 * Matrices are row after row. */
#define PARAMETERS 20
enum { POSITION = 0, ANGLES = 3, SLOPE = 6, STRETCH = 8, RELIEF = 10 };
enum { FOCAL = 17, RADIAL, TERRAIN, GROUND };

void pose_rotation(const double *angles, double map_from_camera[3][3]);
/* Residuals (count, 2) and, unless `jacobian` is NULL, their derivatives (count, 2, PARAMETERS). */
void pose_linearise(const double *pose, const double *rays, const double *points, int count,
                    double *residuals, double *jacobian);
/* Adds the points' costs to the parameters' gradient and Hessian. */
void pose_accumulate(const double *jacobian, const double *gradients, const double *hessians,
                     int count, double *gradient, double *hessian);
/* The step to the bottom. It is 0 in directions that nothing constrains. */
void pose_step(const double *gradient, const double *hessian, int free, double *step);

/* view.c */
typedef struct {
    float fx, fy, cx, cy, terms[8], largest_radius;
    int equidistant;
} lens_t;

/* The rays (count, 3) at which `view_render` would look these points up. */
void view_rays(const double *pose, const double *points, int count, double *rays);
/* Lays `frame` on the ground at `heights`, whose first pixel is at `west` and `north`. */
void view_render(image_t frame, const lens_t *lens, const double *pose, double west, double north,
                 double pixel, image_t heights, float most_run, float *view);

/* channels.c. Fills (CHANNELS, height, width), or returns 0 for want of memory. */
#define CHANNELS 4
int channels_compute(image_t image, float *channels);

/* blocks.c. A block's odds are (SHIFTS east, SHIFT_LANES north), with 0 in the spare lanes. */
#define BLOCK 16
#define REACH 10
#define SHIFTS (2 * REACH + 1)
#define SHIFT_LANES 24

const char *blocks_path_name(int n);
/* The map's channels as bytes, in (height + 2 REACH, width + 2 REACH + SHIFT_LANES - SHIFTS). */
void blocks_pack(const float *channels, int width, int height, uint32_t *packed);
/* The covariance of the block at (x, y) in `seen` with `mapped` at every shift, less its mean. */
void blocks_correlate(int path, const float *seen, const uint32_t *mapped, int width, int height,
                      int x, int y, float *scores);
/* Z-scores from SHIFTS rows of distances, each `stride` apart. 0 where `valid` is 0. */
void blocks_of_volume(const uint8_t *distances, const uint8_t *valid, int stride, float *scores);
/* Turns scores to odds less 1, in place. */
void blocks_odds(float *scores, float gain, float unchanged);
/* The gradient (2) and Hessian (2, 2) of a block's cost, in slacks. Returns its odds less 1. */
double blocks_derivatives(const float *odds, float east, float north, float slack, double *gradient,
                   double *hessian);

#endif
