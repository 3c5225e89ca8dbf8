#include "native.h"

void pose_rotation(const double *angles, double map_from_camera[3][3]) {
    const double cy = cos(angles[0]), sy = sin(angles[0]), cp = cos(angles[1]);
    const double sp = sin(angles[1]), cr = cos(angles[2]), sr = sin(angles[2]);
    const double rotation[3][3] = {
        {cy * cr - sy * sp * sr, -sy * cp, cy * sr + sy * sp * cr},
        {-sy * cr - cy * sp * sr, -cy * cp, cy * sp * cr - sy * sr},
        {cp * sr, -sp, -cp * cr},
    };
    memcpy(map_from_camera, rotation, sizeof rotation);
}

FOR_EACH_CPU
void pose_linearise(const double *pose, const double *rays, const double *points, int count,
                    double *residuals, double *jacobian) {
    double r[3][3];
    pose_rotation(pose + ANGLES, r);
    /* About which yaw, pitch and roll turn the camera. */
    const double axes[3][3] = {
        {0, 0, -1}, {cos(pose[ANGLES]), -sin(pose[ANGLES]), 0}, {r[0][1], r[1][1], r[2][1]}};
    const double axial = pose[STRETCH], diagonal = pose[STRETCH + 1], *c = pose + RELIEF;
    const double stretch[2][3] = {{1 + axial, diagonal, 0}, {diagonal, 1 - axial, 0}};
    const double per_focal = exp(-pose[FOCAL]);

    for (int i = 0; i < count; i++, rays += 3, points += 3) {
        /* The division model of the lens: a radius r becomes r / (1 - RADIAL r²). */
        const double x = rays[0] * per_focal, y = rays[1] * per_focal;
        const double bulge = (x * x + y * y) / MAX(rays[2], 1e-6);
        const double z = rays[2] - pose[RADIAL] * bulge, above = points[2] - pose[GROUND];
        double ray[3], on_map[3];
        for (int k = 0; k < 3; k++) {
            ray[k] = r[k][0] * x + r[k][1] * y + r[k][2] * z;
            on_map[k] = points[k] - pose[POSITION + k];
        }
        on_map[2] += pose[TERRAIN] * above;
        const double drop = MAX(-on_map[2], 1e-3), per_drop = 1 / drop;
        const double e = on_map[0] * per_drop, n = on_map[1] * per_drop;
        const double terms[] = {e * e, e * n, n * n, e * e * e, e * e * n, e * n * n, n * n * n};
        double bend = 0;
        for (int k = 0; k < FOCAL - RELIEF; k++) bend += c[k] * terms[k];
        const double up =
            on_map[2] + pose[SLOPE] * on_map[0] + pose[SLOPE + 1] * on_map[1] + drop * bend;
        const double bend_east =
            2 * c[0] * e + c[1] * n + 3 * c[3] * terms[0] + 2 * c[4] * terms[1] + c[5] * terms[2];
        const double bend_north =
            c[1] * e + 2 * c[2] * n + c[4] * terms[0] + 2 * c[5] * terms[1] + 3 * c[6] * terms[2];
        const double rise[3] = {pose[SLOPE] + bend_east, pose[SLOPE + 1] + bend_north,
                                1 + bend_east * e + bend_north * n - bend};
        double turned[3][3];
        for (int k = 0; k < 3; k++)
            for (int j = 0; j < 3; j++)
                turned[k][j] = axes[k][(j + 1) % 3] * ray[(j + 2) % 3] -
                               axes[k][(j + 2) % 3] * ray[(j + 1) % 3];
        /* A ray above the horizon is held just below it, where its residual is large. */
        const double per_descent = 1 / MIN(ray[2], -1e-3);

        for (int way = 0; way < 2; way++) {
            const double run = ray[way] * per_descent;
            *residuals++ = run * up - stretch[way][0] * on_map[0] - stretch[way][1] * on_map[1];
            if (!jacobian) continue;
            for (int k = 0; k < 3; k++) {
                jacobian[POSITION + k] = stretch[way][k] - run * rise[k];
                jacobian[ANGLES + k] = up * per_descent * (turned[k][way] - run * turned[k][2]);
            }
            jacobian[SLOPE] = run * on_map[0];
            jacobian[SLOPE + 1] = run * on_map[1];
            jacobian[STRETCH] = way ? on_map[1] : -on_map[0];
            jacobian[STRETCH + 1] = -on_map[1 - way];
            for (int k = RELIEF; k < FOCAL; k++) jacobian[k] = run * drop * terms[k - RELIEF];
            /* Scaling a ray does not move its hit, so both lens terms act along the optical axis. */
            const double by_depth = up * per_descent * (r[way][2] - run * r[2][2]);
            jacobian[FOCAL] = by_depth * (z + 2 * pose[RADIAL] * bulge);
            jacobian[RADIAL] = -by_depth * bulge;
            jacobian[TERRAIN] = run * rise[2] * above;
            jacobian += PARAMETERS;
        }
    }
}

FOR_EACH_CPU
void pose_accumulate(const double *jacobian, const double *gradients, const double *hessians,
                     int count, double *restrict gradient, double *restrict hessian) {
    const int free = PARAMETERS;
    for (int i = 0; i < count; i++, jacobian += 2 * free, gradients += 2, hessians += 4) {
        const double *east = jacobian, *north = jacobian + free;
        for (int row = 0; row < free; row++) {
            const double a = east[row] * hessians[0] + north[row] * hessians[2];
            const double b = east[row] * hessians[1] + north[row] * hessians[3];
            SIMD for (int k = 0; k < free; k++)
                hessian[row * free + k] += a * east[k] + b * north[k];
        }
        SIMD for (int k = 0; k < free; k++)
            gradient[k] += east[k] * gradients[0] + north[k] * gradients[1];
    }
}

void pose_step(const double *gradient, const double *hessian, int free, double *step) {
    double rows[PARAMETERS][PARAMETERS + 1], largest = 0;
    for (int i = 0; i < free; i++) {
        memcpy(rows[i], hessian + i * free, free * sizeof(double));
        rows[i][free] = -gradient[i];
        largest = MAX(largest, rows[i][i]);
    }
    /* The Hessian is positive semi-definite, so elimination needs no pivoting. */
    const double negligible = 1e-14 * largest;
    for (int i = 0; i < free; i++)
        for (int below = i + 1; below < free && rows[i][i] > negligible; below++) {
            const double share = rows[below][i] / rows[i][i];
            for (int k = i; k <= free; k++) rows[below][k] -= share * rows[i][k];
        }
    for (int i = free - 1; i >= 0; i--) {
        for (int k = i + 1; k < free; k++) rows[i][free] -= rows[i][k] * step[k];
        step[i] = rows[i][i] > negligible ? rows[i][free] / rows[i][i] : 0;
    }
}
