// A convolution's patches times its filters, in 16-bit integers.

#include <string.h>

#include "../x86/vectors.h"

static size_t filter_bytes(const Convolution *c) { return whole_lines(c->columns * c->width * sizeof(int16_t)); }
static size_t scale_bytes(const Convolution *c) { return whole_lines(c->columns * sizeof(float)); }
static size_t panel_bytes(const Convolution *c) { return c->width / 2 * sizeof(Pairs); }

size_t convolution_scratch(const Convolution *c, int threads) {
    return filter_bytes(c) + scale_bytes(c) + threads * panel_bytes(c);
}

void convolve(const Team *team, const Convolution *c) {
    const int64_t pairs = c->width / 2;
    Pair *filters = (Pair *)team->scratch;
    float *filter_scales = (float *)(team->scratch + filter_bytes(c));
    Pairs *panel = (Pairs *)(team->scratch + filter_bytes(c) + scale_bytes(c) + team->thread * panel_bytes(c));
    const Range own = share_of(team, c->columns);
    for (int64_t column = own.start; column < own.end; column++)
        filter_scales[column] = to_integers(c->filters + column * c->width, true, c->width, filters + column * pairs);
    meet(team);

    for (int64_t top; (top = claim(team) * PANEL) < c->height;) {
        const int rows = least(PANEL, c->height - top);
        Floats scales[SIDES] = {0};
        for (int row = 0; row < rows; row++)
            scales[row / LANES][row % LANES] = to_lane(c->patches + (top + row) * c->width, true, c->width, panel, row);
        for (int64_t first = 0; first < c->columns; first += COLUMNS) {
            Floats dots[COLUMNS][SIDES];
            dot_pairs(panel, pairs, filters + first * pairs, pairs, 1, dots);
            UNROLLED for (int column = 0; column < COLUMNS; column++) {
                Floats results[SIDES];
                UNROLLED for (int s = 0; s < SIDES; s++)
                    results[s] = dots[column][s] * scales[s] * filter_scales[first + column];
                memcpy(c->outputs + (first + column) * c->height + top, results, rows * sizeof(float));
            }
        }
    }
}
