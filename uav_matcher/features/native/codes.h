/* Float descriptors to binary codes. Bits are packed as numpy.packbits does. */
#ifndef UAV_MATCHER_CODES_H
#define UAV_MATCHER_CODES_H

#include <stdint.h>

#define CODES_MAX_SIZE 2048

/* With 1 or 2 cuts, at the median or the tertiles: a bit each, the highest first. A value that
 * ties with a cut is below it. */
void quantise_one(const float *values, int size, int cuts, uint8_t *code);

#endif
