// Small matrices of floats times a few columns. A LoRA adds two such products to every layer, with rows so short or
// so few that ggml spends longer on each row's call, and on a barrier, than on the arithmetic.

#include "../x86/vectors.h"

void multiply_small(const Team *team, const SmallProduct *p) {
    const Range own = share_of(team, p->height / SMALL_ROWS);
    for (int64_t column = 0; column < p->columns; column++) {
        const float *inputs = p->inputs + column * p->width;
        for (int64_t top = own.start * SMALL_ROWS; top < own.end * SMALL_ROWS; top += SMALL_ROWS) {
            Floats sums[SMALL_ROWS] = {0};
            for (int64_t at = 0; at < p->width; at += LANES)
                UNROLLED for (int row = 0; row < SMALL_ROWS; row++)
                    sums[row] += load(p->weights + (top + row) * p->width + at) * load(inputs + at);
            float *outputs = p->outputs + column * p->height + top;
            store_sums(outputs, outputs + 2, sums[0], sums[1], sums[2], sums[3]);
        }
    }
}
