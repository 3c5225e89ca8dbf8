/* Accumulated stability voting (Yang, Lin and Chuang, CVPR 2016). */
#ifndef UAV_MATCHER_VOTING_H
#define UAV_MATCHER_VOTING_H

#include <stddef.h>

#define VOTING_MAX_SIZE 128
#define VOTING_MAX_SCALES 20

/* From `stack` (scales × count × size) fills `votes` (count × size). For each pair of scales and
 * each quota, the `quota` dimensions that differ least get a vote. Equal differences at that limit
 * all get one if `share_ties`, and otherwise the first of them do. Needs 1 <= quota <= size.
 * Returns 0 if memory ran out. */
int voting_accumulate(const float *stack, int scales, size_t count, int size, const int *quotas,
                      int quota_count, int share_ties, float *votes);

#endif
