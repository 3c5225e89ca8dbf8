#include "native.h"

/* As `Camera.project` does, on rays of unit depth. */
INLINE void distort(const lens_t *lens, float *x, float *y, int count) {
    const float *k = lens->terms, largest = lens->largest_radius * lens->largest_radius;
    if (lens->equidistant) {
        for (int i = 0; i < count; i++) {
            float r2 = x[i] * x[i] + y[i] * y[i], radius = MAX(sqrtf(r2), 1e-8f);
            float angle = r2 <= largest ? atanf(radius) : NAN, a2 = angle * angle;
            float gain = angle * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3])))) / radius;
            x[i] *= gain;
            y[i] *= gain;
        }
        return;
    }
    SIMD for (int i = 0; i < count; i++) {
        float u = x[i], v = y[i], r2 = u * u + v * v;
        float gain = (1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) /
                     (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])));
        gain = r2 <= largest ? gain : NAN;
        x[i] = u * gain + 2 * k[2] * u * v + k[3] * (r2 + 2 * u * u);
        y[i] = v * gain + 2 * k[3] * u * v + k[2] * (r2 + 2 * v * v);
    }
}

typedef struct {
    float r[3][3], p[PARAMETERS + 1], focal;
} viewpoint_t;

static viewpoint_t viewpoint(const double *pose) {
    double rotation[3][3];
    viewpoint_t from = {.focal = (float)exp(pose[FOCAL])};
    pose_rotation(pose + ANGLES, rotation);
    for (int k = 0; k < 9; k++) from.r[k / 3][k % 3] = (float)rotation[k / 3][k % 3];
    for (int k = 0; k <= PARAMETERS; k++) from.p[k] = (float)pose[k];
    return from;
}

/* From ground that lies `e` and `n` from the camera to a ray of unit depth, or NaN if it is further
 * than `most_run` from the vertical. This is the inverse of the model in `pose_linearise`. */
INLINE void project(const viewpoint_t *from, float e, float n, float height, float most_run,
                    float *x, float *y) {
    const float *p = from->p, *c = p + RELIEF, (*r)[3] = from->r;
    const float up = height + p[TERRAIN] * (height - p[GROUND]) - p[POSITION + 2];
    const float drop = MAX(-up, 1e-3f), per_drop = 1 / drop, a = e * per_drop, b = n * per_drop;
    const float bend = a * a * (c[0] + c[3] * a + c[4] * b) + c[1] * a * b +
                       b * b * (c[2] + c[5] * a + c[6] * b);
    const float u = e + p[STRETCH] * e + p[STRETCH + 1] * n;
    const float v = n - p[STRETCH] * n + p[STRETCH + 1] * e;
    const float w = up + drop * bend + p[SLOPE] * e + p[SLOPE + 1] * n, reach = most_run * w;
    const float right = r[0][0] * u + r[1][0] * v + r[2][0] * w;
    const float down = r[0][1] * u + r[1][1] * v + r[2][1] * w;
    const float depth = r[0][2] * u + r[1][2] * v + r[2][2] * w;
    const int usable = (w < 0) & (u * u + v * v < reach * reach) & (depth > 1e-6f);
    const float root = sqrtf(depth * depth + 4 * p[RADIAL] * (right * right + down * down));
    const float gain = 2 * from->focal / (usable ? depth + root : NAN);
    *x = right * gain, *y = down * gain;
}

void view_rays(const double *pose, const double *points, int count, double *rays) {
    const viewpoint_t from = viewpoint(pose);
    for (int i = 0; i < count; i++, points += 3, rays += 3) {
        float x, y;
        project(&from, (float)(points[0] - pose[POSITION]), (float)(points[1] - pose[POSITION + 1]),
                (float)points[2], INFINITY, &x, &y);
        rays[2] = 1 / sqrt(1. + x * x + y * y);
        rays[0] = x * rays[2], rays[1] = y * rays[2];
    }
}

FOR_EACH_CPU
void view_render(image_t frame, const lens_t *lens, const double *pose, double west, double north,
                 double pixel, image_t heights, float most_run, float *view) {
    const viewpoint_t from = viewpoint(pose);
    const float step = (float)pixel;
    for (int row = 0; row < heights.height; row++)
        for (int start = 0; start < heights.width; start += SAMPLES_AT_ONCE) {
            const int count = MIN(SAMPLES_AT_ONCE, heights.width - start);
            const size_t first = (size_t)row * heights.width + start;
            const float first_east = (float)(west + start * pixel - pose[POSITION]);
            const float n = (float)(north - row * pixel - pose[POSITION + 1]);
            float x[SAMPLES_AT_ONCE], y[SAMPLES_AT_ONCE];
            SIMD for (int i = 0; i < count; i++)
                project(&from, first_east + (float)i * step, n, heights.pixels[first + i], most_run,
                        x + i, y + i);
            if (lens->largest_radius > 0) distort(lens, x, y, count);
            SIMD for (int i = 0; i < count; i++) {
                x[i] = lens->fx * x[i] + lens->cx;
                y[i] = lens->fy * y[i] + lens->cy;
            }
            sample(frame, x, y, count, view + first);
        }
}
