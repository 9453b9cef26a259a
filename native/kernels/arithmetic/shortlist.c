// An output head read at fewer bits, with the leading tokens then scored from the real weights.

#include "product.h"

enum {
    LEADING = 128,  // panels that are scored again, so at least as many tokens
    HALVINGS = 16,
};

typedef struct {
    int64_t panels;
    size_t peak_bytes, input_bytes;
} Sizes;

static Sizes sizes_of(const Product *product) {
    const int64_t panels = parts_of(product->weights.height, PANEL);
    return (Sizes){
        .panels = panels,
        .peak_bytes = whole_lines(product->columns * panels * sizeof(float)),
        .input_bytes = whole_lines(product->columns * product->weights.width / GROUP * sizeof(Input)),
    };
}

size_t shortlist_scratch(const Product *product, int threads) {
    return sizes_of(product).peak_bytes + threads * sizes_of(product).input_bytes;
}

static float peak_of(const float *scores, int64_t count) {
    if (count < PANEL) return INFINITY;  // a last, short panel always leads
    return largest_of(larger(load(scores), load(scores + LANES)));
}

// A score that at least LEADING of the peaks reach, and few more.
static float threshold_of(const float *peaks, int64_t count) {
    float low = peaks[0], high = peaks[0];
    for (int64_t at = 0; at < count; at++) {
        low = peaks[at] < low ? peaks[at] : low;
        high = peaks[at] > high && peaks[at] < INFINITY ? peaks[at] : high;
    }
    for (int step = 0; step < HALVINGS; step++) {
        const float middle = (low + high) / 2;
        int reaching = 0;
        for (int64_t at = 0; at < count; at++) reaching += peaks[at] >= middle;
        if (reaching >= LEADING) low = middle;
        else high = middle;
    }
    return low;
}

void multiply_shortlist(const Team *team, const Product *product, const Weights *rough) {
    const Sizes sizes = sizes_of(product);
    const int64_t height = rough->height, groups = rough->width / GROUP;
    float *peaks = (float *)team->scratch;  // [columns, panels]
    Input *inputs = (Input *)(team->scratch + sizes.peak_bytes + team->thread * sizes.input_bytes);

    round_inputs(rough->format, product->inputs, inputs, product->columns * groups);
    const Range own = share_of(team, sizes.panels);
    multiply_panels(&(Product){*rough, product->columns, product->inputs, product->outputs}, inputs, own);
    for (int64_t panel = own.start; panel < own.end; panel++) {
        const int64_t top = panel * PANEL;
        for (int64_t c = 0; c < product->columns; c++)
            peaks[c * sizes.panels + panel] = peak_of(product->outputs + c * height + top, height - top);
    }
    meet(team);

    round_inputs(product->weights.format, product->inputs, inputs, product->columns * groups);
    for (int64_t c = 0; c < product->columns; c++, peaks += sizes.panels) {
        const float threshold = threshold_of(peaks, sizes.panels);
        const Product column = {product->weights, 1, product->inputs + c * rough->width, product->outputs + c * height};
        int64_t leading = 0;
        for (int64_t panel = 0; panel < sizes.panels; panel++)
            if (peaks[panel] >= threshold && leading++ % team->threads == team->thread)
                multiply_panels(&column, inputs + c * groups, (Range){panel, panel + 1});
    }
}
