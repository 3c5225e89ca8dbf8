/* The search's hot loops. */
#ifndef UAV_MATCHER_SEARCH_NATIVE_H
#define UAV_MATCHER_SEARCH_NATIVE_H

#include "simd.h"

/* volume.c */
#define VOTE_LANES 64
#define MOST_VOTES 15

/* Turns one cell's distances into votes, in place: `gain` for each standard deviation by which a
 * distance is more than `least_z` of them below the mean. `valid` is 255 on the map, or else 0. */
void volume_votes(uint8_t *distances, const uint8_t *valid, int count, float least_z, float gain);
/* For `width` positions in a row, a multiple of VOTE_LANES: the most votes that any warp gathers,
 * and that warp. `offsets` (warps, cells) leads from a position to each cell's vote for it. */
void volume_best_warps(const uint8_t *votes, const int32_t *offsets, int warps, int cells,
                       int width, uint16_t *best, uint16_t *best_warp);

/* groups.c. Complex numbers are split, so that their loops vectorise. */
typedef struct {
    const float *seen_x, *seen_y, *mapped_x, *mapped_y, *proposal_x, *proposal_y;
    int count;
    float tolerance;
} matches_t;

/* Marks the matches that fit the `similarity` which takes `pivot` to `image`, to within `share` of
 * their distance from it; if `strict`, they must propose one like it too. Returns how many. */
int groups_agreeing(const matches_t *matches, const float similarity[2], const float pivot[2],
                    const float image[2], float share, int strict, uint8_t *marks);

#endif
