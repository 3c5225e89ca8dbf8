#include "shrink.h"

#include <stdlib.h>

/* The pixels under one larger pixel. The first and the last count only in part. */
typedef struct {
    int first, last;
    float first_share, last_share;
} cover_t;

static cover_t cover(int index, int count, int small_count) {
    const int64_t start = (int64_t)index * count, end = start + count;
    const int first = (int)(start / small_count), last = (int)((end - 1) / small_count);
    const float first_share = (float)((first + 1LL) * small_count - start) / (float)small_count;
    const float last_share = (float)(end - (int64_t)last * small_count) / (float)small_count;
    /* Within one pixel, the two shares must add up to the part that is covered. */
    return (cover_t){first, last, first_share, first == last ? last_share - 1 : last_share};
}

FOR_EACH_CPU
int shrink_image(const void *pixels, int are_bytes, int width, int height, float *small,
                 int small_width, int small_height) {
    float *sums = malloc(width * sizeof *sums);
    cover_t *columns = malloc(small_width * sizeof *columns);
    const int allocated = sums && columns;
    const float per_area = (float)((double)small_width * small_height / width / height);
    for (int x = 0; allocated && x < small_width; x++) columns[x] = cover(x, width, small_width);

    for (int y = 0; allocated && y < small_height; y++) {
        const cover_t rows = cover(y, height, small_height);
        memset(sums, 0, width * sizeof *sums);
        for (int row = rows.first; row <= rows.last; row++) {
            const int first = row == rows.first, last = row == rows.last;
            const float share = first * rows.first_share + last * rows.last_share + !(first | last);
            const uint8_t *bytes = (const uint8_t *)pixels + (size_t)row * width;
            if (are_bytes) {
                SIMD for (int x = 0; x < width; x++) sums[x] += share * per_area * bytes[x];
            } else {
                const float *floats = (const float *)pixels + (size_t)row * width;
                SIMD for (int x = 0; x < width; x++) sums[x] += share * per_area * floats[x];
            }
        }
        for (const cover_t *c = columns; c < columns + small_width; c++) {
            const float *at = sums + c->first, *last = sums + c->last;
            float sum = c->first_share * *at + c->last_share * *last;
            /* Spelled out, since a loop this short would be mispredicted at every other pixel. */
            sum += (last - at > 1 ? 1.f : 0.f) * *MIN(at + 1, last);
            sum += (last - at > 2 ? 1.f : 0.f) * *MIN(at + 2, last);
            for (at += 3; at < last; at++) sum += *at;
            /* An infinity is no data too. */
            *small++ = sum + 0 * sum;
        }
    }
    free(sums);
    free(columns);
    return allocated;
}
