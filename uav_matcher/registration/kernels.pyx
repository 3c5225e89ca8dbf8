# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The localiser's hot loops, from `native/`. Shapes are checked here, and the C trusts them."""

import numpy as np

from libc.stdint cimport uint8_t, uint32_t


cdef extern from "native/native.h" nogil:
    enum: PARAMETERS, CHANNELS, BLOCK, REACH, SHIFTS, SHIFT_LANES

    ctypedef struct image_t:
        const float *pixels
        int width, height

    ctypedef struct lens_t:
        float fx, fy, cx, cy, largest_radius
        float terms[8]
        int equidistant

    void pose_linearise(const double *, const double *, const double *, int, double *, double *)
    void pose_accumulate(const double *, const double *, const double *, int, double *, double *)
    void pose_step(const double *, const double *, int, double *)
    void view_rays(const double *, const double *, int, double *)
    void view_render(image_t, const lens_t *, const double *, double, double, double, image_t,
                     float, float *)
    int channels_compute(image_t, float *)
    const char *blocks_path_name(int)
    void blocks_pack(const float *, int, int, uint32_t *)
    void blocks_correlate(int, const float *, const uint32_t *, int, int, int, int, float *)
    void blocks_of_volume(const uint8_t *, const uint8_t *, int, float *)
    void blocks_odds(float *, float, float)
    double blocks_derivatives(const float *, float, float, float, double *, double *)

BLOCK_PX, SHIFT_COUNT = BLOCK, SHIFTS


cdef int _need(bint met, str what) except -1:
    if not met:
        raise ValueError(f"needs {what}")
    return 0


cdef image_t _image(const float[:, ::1] pixels):
    cdef image_t image
    image.pixels, image.width, image.height = &pixels[0, 0], pixels.shape[1], pixels.shape[0]
    return image


cdef _doubles(values):
    return np.ascontiguousarray(values, np.float64)


def linearise(const double[::1] pose, rays, points_m, bint with_jacobian=True):
    """Residuals (n, 2), and their Jacobian (n, 2, parameters)."""
    cdef const double[:, ::1] ray = _doubles(rays), point = _doubles(points_m)
    cdef int count = ray.shape[0]
    _need(pose.shape[0] == PARAMETERS + 1, "a pose's parameters")
    _need(point.shape[0] == count and ray.shape[1] == point.shape[1] == 3, "a point for each ray")
    residuals_m, jacobian = np.empty((count, 2)), np.empty((count * with_jacobian, 2, PARAMETERS))
    cdef double[:, ::1] residual = residuals_m
    cdef double[:, :, ::1] rows = jacobian
    pose_linearise(&pose[0], &ray[0, 0], &point[0, 0], count, &residual[0, 0],
                   &rows[0, 0, 0] if with_jacobian else NULL)
    return residuals_m, jacobian


def accumulate(const double[:, :, ::1] jacobian, gradients, hessians, double[::1] gradient,
               double[:, ::1] hessian):
    """Adds the points' costs to the parameters' gradient and Hessian."""
    cdef const double[:, ::1] slopes = _doubles(gradients)
    cdef const double[:, :, ::1] bends = _doubles(hessians)
    cdef int count = jacobian.shape[0]
    _need(jacobian.shape[2] == PARAMETERS and jacobian.shape[1] == 2, "a Jacobian from linearise")
    _need(gradient.shape[0] == hessian.shape[0] == hessian.shape[1] == PARAMETERS, "a pose's sums")
    _need(slopes.shape[0] == bends.shape[0] == count
          and slopes.shape[1] == bends.shape[1] == bends.shape[2] == 2, "a cost for each point")
    pose_accumulate(&jacobian[0, 0, 0], &slopes[0, 0], &bends[0, 0, 0], count, &gradient[0],
                    &hessian[0, 0])


def newton_step(const double[::1] gradient, const double[:, ::1] hessian):
    """The step to the minimum. It is 0 in directions that nothing constrains."""
    cdef int free = gradient.shape[0]
    _need(hessian.shape[0] == hessian.shape[1] == free <= PARAMETERS, "a pose's equations")
    result = np.zeros(free)
    cdef double[::1] step = result
    pose_step(&gradient[0], &hessian[0, 0], free, &step[0])
    return result


def rays_to(const double[::1] pose, points_m):
    """The unit rays (n, 3) at which the camera's calibration sees map points (n, 3)."""
    cdef const double[:, ::1] point = _doubles(points_m)
    _need(pose.shape[0] == PARAMETERS + 1 and point.shape[1] == 3, "a pose and points")
    result = np.empty((point.shape[0], 3))
    cdef double[:, ::1] ray = result
    view_rays(&pose[0], &point[0, 0], point.shape[0], &ray[0, 0])
    return result


def render(const float[:, ::1] frame, camera, const double[::1] pose, double west_m,
           double north_m, double pixel_m, const float[:, ::1] heights_m, float most_run):
    """The frame on the ground, whose first pixel is centred at `west_m` and `north_m`."""
    _need(pose.shape[0] == PARAMETERS + 1, "a pose's parameters")
    cdef lens_t lens
    lens.fx, lens.fy, lens.cx, lens.cy = camera.fx_px, camera.fy_px, camera.cx_px, camera.cy_px
    lens.terms = camera.terms
    lens.equidistant = camera.distortion_model == "equidistant"
    lens.largest_radius = camera.largest_radius if camera.distorts else 0
    result = np.empty((heights_m.shape[0], heights_m.shape[1]), np.float32)
    cdef float[:, ::1] view = result
    cdef image_t source = _image(frame), ground = _image(heights_m)
    with nogil:
        view_render(source, &lens, &pose[0], west_m, north_m, pixel_m, ground, most_run,
                    &view[0, 0])
    return result


def channels(const float[:, ::1] image):
    """What a view and the map's picture are compared by: seasons and sensors change their greys.

    (4, height, width): edges in three directions and shading, at an even contrast; 0 for no data.
    """
    result = np.empty((CHANNELS, image.shape[0], image.shape[1]), np.float32)
    cdef float[:, :, ::1] layers = result
    cdef image_t source = _image(image)
    cdef int done
    with nogil:
        done = channels_compute(source, &layers[0, 0, 0])
    if not done:
        raise MemoryError
    return result


cdef _checked_corners(seen, mapped, corners):
    _need(seen.shape == mapped.shape and len(seen) == CHANNELS, "two images' channels on one grid")
    corners = np.ascontiguousarray(corners, np.intc).reshape(len(corners), 2)
    ends = np.array(seen.shape[:0:-1]) - BLOCK
    _need(((corners >= 0) & (corners <= ends)).all(), "blocks within the images")
    return corners


def correlation_paths():
    """The instruction sets that `correlate` can use on this CPU, fastest first."""
    names = []
    while blocks_path_name(len(names)) != NULL:
        names.append(blocks_path_name(len(names)).decode())
    return names


def correlate(seen, mapped, corners, path=None):
    """Scores [block, east, north] that average 0 in each block, and end in spare columns of 0."""
    cdef const int[:, ::1] at = _checked_corners(seen, mapped, corners)
    cdef const float[:, :, ::1] a = seen, b = mapped
    cdef int number = 0 if path is None else correlation_paths().index(path), i
    cdef int height = a.shape[1], width = a.shape[2], count = at.shape[0]
    cdef uint32_t[:, ::1] packed = np.empty(
        (height + 2 * REACH, width + 2 * REACH + SHIFT_LANES - SHIFTS), np.uint32
    )
    scores = np.empty((count, SHIFTS, SHIFT_LANES), np.float32)
    cdef float[:, :, ::1] score = scores
    with nogil:
        blocks_pack(&b[0, 0, 0], width, height, &packed[0, 0])
        for i in range(count):
            blocks_correlate(number, &a[0, 0, 0], &packed[0, 0], width, height, at[i, 0], at[i, 1],
                             &score[i, 0, 0])
    return scores


def local_scores(const uint8_t[:, :, ::1] volume, valid, corners):
    """Each cell's part of a cost volume, from its corner, as z-scores laid out like `correlate`'s.

    A nearer code scores higher. Positions that are not `valid` score 0.
    """
    cdef const uint8_t[:, ::1] mask = valid.view(np.uint8)
    cdef const int[:, ::1] at = np.ascontiguousarray(corners, np.intc)
    cdef int i, rows = volume.shape[1], columns = volume.shape[2]
    _need(valid.shape == (rows, columns) and corners.shape == (volume.shape[0], 2), "one grid")
    _need(((corners >= 0) & (corners <= (columns - SHIFTS, rows - SHIFTS))).all(), "room to shift")
    scores = np.empty((at.shape[0], SHIFTS, SHIFT_LANES), np.float32)
    cdef float[:, :, ::1] score = scores
    with nogil:
        for i in range(at.shape[0]):
            blocks_of_volume(&volume[i, at[i, 1], at[i, 0]], &mask[at[i, 1], at[i, 0]], columns,
                             &score[i, 0, 0])
    return scores


def scores_to_odds(float[:, :, ::1] scores, const float[::1] gains, float unchanged):
    """In place: `unchanged` × (exp(gain × score) over its mean in the block, less 1)."""
    _need(scores.shape[0] == gains.shape[0] and scores.shape[1] == SHIFTS
          and scores.shape[2] == SHIFT_LANES, "a gain for each block's scores")
    for i in range(scores.shape[0]):
        blocks_odds(&scores[i, 0, 0], gains[i], unchanged)


def shifted_sum(const float[:, :, ::1] surfaces, const int[:, ::1] steps):
    """The surfaces' sum [east, north], each moved so that its step (n, 2) comes to the middle."""
    _need(surfaces.shape[0] == steps.shape[0] and steps.shape[1] == 2
          and surfaces.shape[1] == SHIFTS <= surfaces.shape[2], "a step for each surface")
    result = np.zeros((SHIFTS, SHIFTS), np.float32)
    cdef float[:, ::1] total = result
    cdef int i, east, north, x, y
    for i in range(surfaces.shape[0]):
        x, y = min(max(steps[i, 0], -SHIFTS), SHIFTS), min(max(steps[i, 1], -SHIFTS), SHIFTS)
        for east in range(max(-x, 0), min(SHIFTS - x, SHIFTS)):
            for north in range(max(-y, 0), min(SHIFTS - y, SHIFTS)):
                total[east, north] += surfaces[i, east + x, north + y]
    return result


def block_derivatives(const float[:, :, ::1] odds, const double[:, ::1] residuals_m,
                      const double[::1] slack_px, double robust_scale, double pixel_m, double weight):
    """Gradients (n, 2) and convex Hessians (n, 2, 2) of −log odds, and the odds (n,) less 1."""
    cdef int count = odds.shape[0], i, k
    _need(residuals_m.shape[0] == slack_px.shape[0] == count and residuals_m.shape[1] == 2
          and odds.shape[1] == SHIFTS and odds.shape[2] == SHIFT_LANES, "a residual for each block")
    gradients, hessians, excesses = np.empty((count, 2)), np.empty((count, 2, 2)), np.empty(count)
    cdef double[:, ::1] slope = gradients
    cdef double[:, :, ::1] bend = hessians
    cdef double[::1] excess = excesses
    cdef double per_pixel = 1 / pixel_m, per_slack
    for i in range(count):
        excess[i] = blocks_derivatives(&odds[i, 0, 0], residuals_m[i, 0] * per_pixel,
                                       residuals_m[i, 1] * per_pixel, slack_px[i] * robust_scale,
                                       &slope[i, 0], &bend[i, 0, 0])
        per_slack = per_pixel / (slack_px[i] * robust_scale)
        for k in range(2):
            slope[i, k] *= weight * per_slack
            bend[i, k, 0] *= weight * per_slack * per_slack
            bend[i, k, 1] *= weight * per_slack * per_slack
    return gradients, hessians, excesses
