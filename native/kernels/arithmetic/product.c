// Quantised weights times activations.
//
// The arithmetic is ggml's: activations are rounded to 8 bits, each group of 32 is summed exactly in integers, and
// the groups are scaled and added as floats. ggml keeps a group in one register, so it converts and scales after
// every 32 products. Here a register holds a few weights from each of 8 or 16 rows, so that happens that much less
// often. A column's result does not depend on the number of threads or, for quantised weights, on the other columns.

#include "product.h"

#include <string.h>

#include "slabs.h"

enum { FEW_COLUMNS = 8 };  // up to here memory sets the pace; past it, a panel is read into slabs once for all columns

// A prefetch past the end of the weights does not fault.
INLINE void prefetch(const char *first, size_t bytes) {
    UNROLLED for (size_t at = 0; at < bytes; at += CACHE_LINE) __builtin_prefetch(first + at, 0, LEVEL);
}

INLINE Bits add_products(Method method, Bits sums, Bits weights, Bits inputs) {
    return method == WIDE ? add_pair_products(sums, weights, inputs) : add_byte_products(sums, weights, inputs);
}

// One group of a panel's weights: either slabs that were read before, or group g of a block.
typedef struct {
    bool is_read;
    Format format;
    const Slab *slabs;
    const char *block;
    size_t g;
} Source;

INLINE Bits weights_in(Source source, int s, int step) {
    if (source.is_read) return source.slabs[s].values[step];
    return values_of(source.format, side_of(source.format, source.block, s), source.g, step);
}

// Adds the weights times the same group of each column to their totals. A column has `groups` inputs.
INLINE void accumulate(Source source, const Input *inputs, int64_t groups, int columns, Lanes *totals) {
    const Format format = source.format;
    const Method method = method_of(format);
    const int parts = method == SPLIT ? 2 : 1;
    const int steps = steps_of(method) / parts;
    UNROLLED for (int part = 0; part < parts; part++) {
        Bits sums[COLUMNS][SIDES];
        UNROLLED for (int step = 0; step < steps; step++) {
            Bits weights[SIDES];
            UNROLLED for (int s = 0; s < SIDES; s++) weights[s] = weights_in(source, s, part * steps + step);
            UNROLLED for (int c = 0; c < columns; c++) {
                const Input *input = inputs + c * groups;
                const Bits column = all_words(input->pairs[part * steps + step]);
                const Bits start = all_words(method == WIDE ? 0 : input->starts[part]);
                UNROLLED for (int s = 0; s < SIDES; s++)
                    sums[c][s] = add_products(method, step ? sums[c][s] : start, weights[s], column);
            }
        }
        UNROLLED for (int s = 0; s < SIDES; s++) {
            Floats read[2];
            if (!source.is_read) read_scales(format, side_of(format, source.block, s), source.g, read);
            const Floats *scales = source.is_read ? source.slabs[s].scales : read;
            UNROLLED for (int c = 0; c < columns; c++) {
                const Input *input = inputs + c * groups;
                const Floats sum = as_floats(method == WIDE ? sums[c][s] : byte_sums_end(sums[c][s]));
                totals[c][s] = multiply_add(sum, scales[part] * input->scale, totals[c][s]);
                if (method == SHIFTED) totals[c][s] = multiply_add(scales[1], all(input->total), totals[c][s]);
            }
        }
    }
}

// Some evenly spaced panels.
typedef struct {
    const char *first;
    size_t apart;  // bytes
    int count;
} Streams;

typedef Lanes Totals[COLUMNS];

// Some columns of a product: as they were given, and rounded.
typedef struct {
    const float *floats;
    const Input *inputs;
    int64_t groups;  // in each
} Columns;

// Rounding unscaled weights pays only for many columns, so here they are multiplied as floats.
INLINE void accumulate_floats(Format format, const char *block, const float *inputs, int64_t width, int count,
                              Lanes *totals) {
    Lanes sums[COLUMNS] = {0};
    _Pragma("GCC unroll 8") for (int at = 0; at < GROUP; at++)
        UNROLLED for (int s = 0; s < SIDES; s++) {
            const Floats weights = unscaled_value(format, side_of(format, block, s), at);
            UNROLLED for (int c = 0; c < count; c++) sums[c][s] += weights * inputs[c * width + at];
        }
    UNROLLED for (int c = 0; c < count; c++) UNROLLED for (int s = 0; s < SIDES; s++) totals[c][s] += sums[c][s];
}

// Panels times up to 4 columns, reading the weights as they are needed, a group of each panel in turn.
INLINE void tile_of_panels(Format format, Streams streams, Columns columns, int count, Totals *totals) {
    const size_t in_block = LAYOUTS[format].values / GROUP;
    const size_t group_bytes = PANEL * block_bytes(format) / in_block;
    const size_t ahead = in_block > 1 ? in_block * group_bytes : AHEAD;
    ROLLED for (size_t group = 0; group < columns.groups; group++) {
        const size_t g = group % in_block;
        const char *block = streams.first + (group - g) * group_bytes;
        ROLLED for (int stream = 0; stream < streams.count; stream++, block += streams.apart) {
            prefetch(block + g * group_bytes + ahead, group_bytes);
            if (is_unscaled(format)) {
                const float *floats = columns.floats + group * GROUP;
                accumulate_floats(format, block, floats, columns.groups * GROUP, count, totals[stream]);
            } else {
                const Source source = {.format = format, .block = block, .g = g};
                accumulate(source, columns.inputs + group, columns.groups, count, totals[stream]);
            }
        }
    }
}

// A panel's slabs times 4 columns.
INLINE void tile_of_slabs(Format format, const Slab *slabs, const Input *inputs, int64_t groups, Lanes *totals) {
    for (int64_t group = 0; group < groups; group++) {
        const Source source = {.is_read = true, .format = format, .slabs = slabs + SIDES * group};
        accumulate(source, inputs + group, groups, COLUMNS, totals);
    }
}

// Formats, methods and counts of columns become constants in these switches, so that the sums stay in registers.
static void panels_times_columns(Format format, Streams streams, Columns columns, int count, Totals *restrict totals) {
#define TILE(F, C) case F * COLUMNS + C: return tile_of_panels(F, streams, columns, C, totals);
#define TILES(F) TILE(F, 1) TILE(F, 2) TILE(F, 3) TILE(F, 4)
    switch (format * COLUMNS + count) { EACH_FORMAT(TILES) }
}

static void read_slabs(Format format, const char *panel, int64_t groups, Slab *slabs) {
#define READ(F) case F: read_slab(F, panel, at / SIDES, at % SIDES, slabs + at); break;
    for (uint32_t at = 0; at < SIDES * groups; at++) switch ((int)format) { EACH_FORMAT(READ) }
}

__attribute__((noinline))
static void slabs_times_columns(Method method, const Slab *slabs, const Input *inputs, int64_t groups,
                                Lanes *restrict results) {
    switch (method) {
        case WIDE: return tile_of_slabs(F16, slabs, inputs, groups, results);
        case NARROW: return tile_of_slabs(Q4_0, slabs, inputs, groups, results);
        case SHIFTED: return tile_of_slabs(Q4_K, slabs, inputs, groups, results);
        case SPLIT: return tile_of_slabs(Q6_K, slabs, inputs, groups, results);
    }
}

static int rows_in(const Weights *weights, int64_t index) { return least(PANEL, weights->height - index * PANEL); }

// Panel `index`, which is packed into `spare` unless it lies packed.
static const char *panel_of(const Weights *weights, int64_t index, char *spare) {
    const char *data = weights->data + index * PANEL * row_bytes(weights->format, weights->width);
    if (weights->packed && rows_in(weights, index) == PANEL) return data;
    pack_panel(weights->format, weights->width, rows_in(weights, index), data, spare);
    return spare;
}

INLINE void write_outputs(const Weights *weights, int64_t index, Lanes *results, int columns, float *outputs) {
    const int rows = rows_in(weights, index);
    for (int c = 0; c < columns; c++) {
        float *out = outputs + c * weights->height + index * PANEL;
        if (rows == PANEL) memcpy(out, results[c], sizeof results[c]);
        else memcpy(out, results[c], rows * sizeof(float));
    }
}

static Columns columns_from(const Product *product, const Input *inputs, int64_t first) {
    const int64_t width = product->weights.width;
    return (Columns){product->inputs + first * width, inputs + first * width / GROUP, width / GROUP};
}

// The panels `index`, `index + step` and so on.
static void multiply_streams(const Product *product, const Input *inputs, Streams streams, int64_t index,
                             int64_t step) {
    const Weights *weights = &product->weights;
    for (int64_t first = 0; first < product->columns; first += COLUMNS) {
        const int count = least(COLUMNS, product->columns - first);
        Totals totals[STREAMS];
        memset(totals, 0, streams.count * sizeof(Totals));
        panels_times_columns(weights->format, streams, columns_from(product, inputs, first), count, totals);
        float *outputs = product->outputs + first * weights->height;
        for (int stream = 0; stream < streams.count; stream++)
            write_outputs(weights, index + stream * step, totals[stream], count, outputs);
    }
}

void multiply_panels(const Product *product, const Input *inputs, Range panels) {
    const Weights *weights = &product->weights;
    const size_t bytes = PANEL * row_bytes(weights->format, weights->width);
    const int64_t end = weights->packed ? least(panels.end, weights->height / PANEL) : panels.start;
    const int64_t length = parts_of(end - panels.start, STREAMS);
    for (int64_t index = panels.start; index < panels.start + length; index++) {
        const Streams streams = {weights->data + index * bytes, length * bytes, parts_of(end - index, length)};
        multiply_streams(product, inputs, streams, index, length);
    }
    for (int64_t index = end; index < panels.end; index++) {
        char spare[bytes];
        multiply_streams(product, inputs, (Streams){panel_of(weights, index, spare), 0, 1}, index, 0);
    }
}

static size_t input_bytes(const Product *product) {
    return whole_lines(product->columns * product->weights.width / GROUP * sizeof(Input));
}

static size_t slab_bytes(const Product *product) { return SIDES * product->weights.width / GROUP * sizeof(Slab); }

size_t product_scratch(const Product *product, int threads) {
    if (product->columns <= FEW_COLUMNS) return threads * input_bytes(product);
    return input_bytes(product) + threads * slab_bytes(product);
}

// Each thread rounds all of the inputs for itself, which is quicker than waiting for the others.
static void multiply_few(const Team *team, const Product *product) {
    const Weights *weights = &product->weights;
    Input *inputs = (Input *)(team->scratch + team->thread * input_bytes(product));
    round_inputs(weights->format, product->inputs, inputs, product->columns * weights->width / GROUP);
    multiply_panels(product, inputs, share_of(team, parts_of(weights->height, PANEL)));
}

static void multiply_many(const Team *team, const Product *product) {
    const Weights *weights = &product->weights;
    const int64_t groups = weights->width / GROUP;
    const size_t panel_bytes = PANEL * row_bytes(weights->format, weights->width);
    Input *inputs = (Input *)team->scratch;
    Slab *slabs = (Slab *)(team->scratch + input_bytes(product) + team->thread * slab_bytes(product));
    const Range own = share_of(team, product->columns * groups);
    round_inputs(weights->format, product->inputs + own.start * GROUP, inputs + own.start, own.end - own.start);
    meet(team);

    char spare[panel_bytes];
    const int64_t tiles = product->columns / COLUMNS;
    const size_t fetched = whole_lines(parts_of(panel_bytes, tiles));  // of the next panel, for each tile of this one
    for (int64_t index = claim(team), next; index * PANEL < weights->height; index = next) {
        next = claim(team);
        const char *panel = panel_of(weights, index, spare);
        read_slabs(weights->format, panel, groups, slabs);
        for (int64_t first = 0; first < product->columns; first += COLUMNS) {
            for (size_t at = 0; at < fetched; at += CACHE_LINE)
                __builtin_prefetch(weights->data + next * panel_bytes + first / COLUMNS * fetched + at, 0, INTO_L2);
            const int count = least(COLUMNS, product->columns - first);
            Totals results;
            UNROLLED for (int c = 0; c < COLUMNS; c++) results[c][0] = results[c][1] = all(0);
            const Columns tile = columns_from(product, inputs, first);
            if (count == COLUMNS) slabs_times_columns(method_of(weights->format), slabs, tile.inputs, groups, results);
            else panels_times_columns(weights->format, (Streams){panel, 0, 1}, tile, count, &results);
            write_outputs(weights, index, results, count, product->outputs + first * weights->height);
        }
    }
}

void multiply(const Team *team, const Product *product) {
    if (product->columns <= FEW_COLUMNS) multiply_few(team, product);
    else multiply_many(team, product);
}
