#include "native.h"

FOR_EACH_CPU
int groups_agreeing(const matches_t *matches, const float similarity[2], const float pivot[2],
                    const float image[2], float share, int strict, uint8_t *marks) {
    const matches_t m = *matches;
    const float a = similarity[0], b = similarity[1], scale2 = a * a + b * b;
    const float pivot_x = pivot[0], pivot_y = pivot[1], image_x = image[0], image_y = image[1];
    const float near = m.tolerance * sqrtf(scale2), likeness = strict ? 0.25f : INFINITY;
    int count = 0;
    SIMD_SUM(count) for (int i = 0; i < m.count; i++) {
        float x = m.seen_x[i] - pivot_x, y = m.seen_y[i] - pivot_y;
        float step_x = a * x - b * y, step_y = b * x + a * y;
        float residual_x = m.mapped_x[i] - image_x - step_x;
        float residual_y = m.mapped_y[i] - image_y - step_y;
        float slack = near + share * sqrtf(step_x * step_x + step_y * step_y);
        float p = m.proposal_x[i], q = m.proposal_y[i];
        int alike = (p - a) * (p - a) + (q - b) * (q - b) < likeness * MIN(p * p + q * q, scale2);
        float squared = residual_x * residual_x + residual_y * residual_y;
        count += marks[i] = alike & (squared < slack * slack);
    }
    return count;
}
