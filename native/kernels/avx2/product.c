// Quantised weights times activations.
//
// The arithmetic is ggml's: activations are rounded to 8 bits, each group of 32 is summed exactly in integers, and
// the groups are scaled and added as floats. ggml keeps a group in one register, so it converts and scales after
// every 32 products. Here a register holds a few weights from each of 8 rows, so that happens once in 256. A column's
// result does not depend on the other columns, or on the number of threads.

#include "product.h"

#include <string.h>

#include "slabs.h"

enum {
    FEW_COLUMNS = 8,  // up to here memory sets the pace; past it, a panel is read into slabs once for all columns
    AHEAD = 2048,     // bytes of weights that are asked for before their turn
};

INLINE void round_group(Format format, const float *values, Input *input) {
    __m256 parts[4], largest = _mm256_setzero_ps();
    UNROLLED for (int p = 0; p < 4; p++) {
        parts[p] = _mm256_loadu_ps(values + p * LANES);
        largest = _mm256_max_ps(largest, magnitude(parts[p]));
    }
    const float top = largest_of(largest);
    const float inverse = top ? 127 / top : 0;
    input->scale = _cvtsh_ss(_cvtss_sh(top / 127, 0));
    __m256i whole[4];
    UNROLLED for (int p = 0; p < 4; p++) whole[p] = _mm256_cvtps_epi32(parts[p] * inverse);
    const __m256i low = _mm256_permute4x64_epi64(_mm256_packs_epi32(whole[0], whole[1]), 0xD8);
    const __m256i high = _mm256_permute4x64_epi64(_mm256_packs_epi32(whole[2], whole[3]), 0xD8);
    if (method_of(format) == WIDE) {
        input->scale /= 256;  // see `read_slab`
        _mm256_storeu_si256((__m256i *)input->pairs, _mm256_shufflehi_epi16(_mm256_shufflelo_epi16(low, 0xD8), 0xD8));
        _mm256_storeu_si256((__m256i *)input->pairs + 1, _mm256_shufflehi_epi16(_mm256_shufflelo_epi16(high, 0xD8), 0xD8));
        return;
    }
    const __m256i bytes = _mm256_permute4x64_epi64(_mm256_packs_epi16(low, high), 0xD8);
    _mm256_storeu_si256((__m256i *)input->quads, bytes);
    __m256i sums = _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes);
    sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0x4E));
    sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0xB1));
    if (method_of(format) != SPLIT) sums = _mm256_add_epi16(sums, _mm256_permute2x128_si256(sums, sums, 1));
    const __v8si starts = (__v8si)_mm256_mullo_epi16(sums, _mm256_set1_epi16(-centre_of(format)));
    input->starts[0] = starts[0];
    input->starts[1] = starts[4];
    input->total = input->scale * (((__v16hi)sums)[0] + ((__v16hi)sums)[1]);
}

void round_inputs(Format format, const float *values, Input *inputs, int64_t groups) {
    for (int64_t group = 0; group < groups; group++) round_group(format, values + group * GROUP, inputs + group);
}

// A prefetch past the end of the weights does not fault.
INLINE void prefetch(const char *first, size_t bytes) {
    UNROLLED for (size_t at = 0; at < bytes; at += CACHE_LINE) _mm_prefetch(first + at, _MM_HINT_T0);
}

INLINE __m256i add_products(Method method, __m256i sums, __m256i weights, __m256i inputs) {
    if (method == WIDE) return settled(_mm256_add_epi32(sums, _mm256_madd_epi16(weights, inputs)));
    return settled(_mm256_add_epi16(sums, _mm256_maddubs_epi16(weights, inputs)));
}

// One group of a panel's weights: either slabs that were read before, or group g of a block.
typedef struct {
    bool is_read;
    Format format;
    const Slab *slabs;
    const char *block;
    unsigned g;
} Source;

// Adds the weights times the same group of each column to their totals. A column has `groups` inputs.
//
// Narrow sums stay in 16 bits. They may wrap on the way, but once the centre is taken off they end within
// 16 * 16 * 127, or 8 * 32 * 127 for each half at 6 bits.
INLINE void accumulate(Source source, const Input *inputs, int64_t groups, int columns, __m256 (*totals)[SIDES]) {
    const Format format = source.format;
    const Method method = method_of(format);
    const int parts = method == SPLIT ? 2 : 1;
    const int steps = steps_of(method) / parts;
    UNROLLED for (int part = 0; part < parts; part++) {
        __m256i sums[COLUMNS][SIDES];
        UNROLLED for (int step = 0; step < steps; step++) {
            const int at = part * steps + step;
            __m256i weights[SIDES];
            UNROLLED for (int s = 0; s < SIDES; s++)
                weights[s] = source.is_read ? source.slabs[s].values[at] : values_of(format, side_of(format, source.block, s), source.g, at);
            UNROLLED for (int c = 0; c < columns; c++) {
                const __m256i column = _mm256_set1_epi32(inputs[c * groups].pairs[at]);
                const __m256i start = method == WIDE ? _mm256_setzero_si256() : _mm256_set1_epi32(inputs[c * groups].starts[part]);
                UNROLLED for (int s = 0; s < SIDES; s++) sums[c][s] = add_products(method, step ? sums[c][s] : start, weights[s], column);
            }
        }
        UNROLLED for (int s = 0; s < SIDES; s++) {
            __m256 read[2];
            if (!source.is_read) read_scales(format, side_of(format, source.block, s), source.g, read);
            const __m256 *scales = source.is_read ? source.slabs[s].scales : read;
            UNROLLED for (int c = 0; c < columns; c++) {
                const __m256i sum = method == WIDE ? sums[c][s] : _mm256_madd_epi16(sums[c][s], _mm256_set1_epi16(1));
                totals[c][s] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(sum), scales[part] * inputs[c * groups].scale, totals[c][s]);
                if (method == SHIFTED) totals[c][s] = _mm256_fmadd_ps(scales[1], _mm256_set1_ps(inputs[c * groups].total), totals[c][s]);
            }
        }
    }
}

// A panel times up to 4 columns, reading the weights as they are needed.
INLINE void tile_of_panel(Format format, const char *block, const Input *inputs, int64_t groups, int columns,
                          __m256 (*totals)[SIDES]) {
    const unsigned in_block = LAYOUTS[format].values / GROUP;
    const size_t group_bytes = PANEL * block_bytes(format) / in_block;
    // Two groups share each byte of a long block. For one column, choosing between them at run time would show.
    const unsigned together = in_block > 1 && columns == 1 ? 2 : 1;
    for (const Input *end = inputs + groups; inputs < end; inputs += in_block, block += PANEL * block_bytes(format))
        ROLLED for (unsigned run = 0; run < in_block / together; run++)
            UNROLLED for (unsigned next = 0; next < together; next++) {
                const unsigned g = (run * together + next) % in_block;
                prefetch(block + AHEAD + g * group_bytes, group_bytes);
                accumulate((Source){.format = format, .block = block, .g = g}, inputs + g, groups, columns, totals);
            }
}

// A panel's slabs times 4 columns.
INLINE void tile_of_slabs(Format format, const Slab *slabs, const Input *inputs, int64_t groups, __m256 (*totals)[SIDES]) {
    for (int64_t group = 0; group < groups; group++)
        accumulate((Source){.is_read = true, .format = format, .slabs = slabs + SIDES * group}, inputs + group, groups, COLUMNS, totals);
}

// Formats, methods and counts of columns become constants in these switches, so that the sums stay in registers.
#define EACH_FORMAT(DO) DO(Q4_0) DO(Q4_1) DO(Q5_0) DO(Q5_1) DO(Q8_0) DO(IQ4_NL) DO(Q4_K) DO(Q5_K) DO(Q6_K)

static void panel_times_columns(Format format, const char *panel, const Input *inputs, int64_t groups, int columns,
                                __m256 (*restrict results)[SIDES]) {
#define TILE(F, C) case F * COLUMNS + C: return tile_of_panel(F, panel, inputs, groups, C, results);
#define TILES(F) TILE(F, 1) TILE(F, 2) TILE(F, 3) TILE(F, 4)
    switch (format * COLUMNS + columns) { EACH_FORMAT(TILES) }
}

static void read_slabs(Format format, const char *panel, int64_t groups, Slab *slabs) {
#define READ(F) case F: read_slab(F, panel, at / SIDES, at % SIDES, slabs + at); break;
    for (uint32_t at = 0; at < SIDES * groups; at++) switch ((int)format) { EACH_FORMAT(READ) }
}

__attribute__((noinline)) static void slabs_times_columns(Method method, const Slab *slabs, const Input *inputs, int64_t groups,
                                __m256 (*restrict results)[SIDES]) {
    switch (method) {
        case WIDE: return tile_of_slabs(Q8_0, slabs, inputs, groups, results);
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

INLINE void store(const Weights *weights, int64_t index, __m256 (*results)[SIDES], int columns, float *outputs) {
    const int rows = rows_in(weights, index);
    for (int c = 0; c < columns; c++) {
        float *out = outputs + c * weights->height + index * PANEL;
        if (rows == PANEL) memcpy(out, results[c], sizeof results[c]);
        else memcpy(out, results[c], rows * sizeof(float));
    }
}

void multiply_panel(const Weights *weights, int64_t index, const Input *inputs, int64_t columns, float *outputs) {
    const int64_t groups = weights->width / GROUP;
    char spare[PANEL * row_bytes(weights->format, weights->width)];
    const char *panel = panel_of(weights, index, spare);
    for (int64_t first = 0; first < columns; first += COLUMNS) {
        const int count = least(COLUMNS, columns - first);
        __m256 results[COLUMNS][SIDES];
UNROLLED for (int c = 0; c < COLUMNS; c++) results[c][0] = results[c][1] = _mm256_setzero_ps();
        panel_times_columns(weights->format, panel, inputs + first * groups, groups, count, results);
        store(weights, index, results, count, outputs + first * weights->height);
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
    const Range panels = share_of(team, parts_of(weights->height, PANEL));
    for (int64_t index = panels.start; index < panels.end; index++)
        multiply_panel(weights, index, inputs, product->columns, product->outputs);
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
                _mm_prefetch(weights->data + next * panel_bytes + first / COLUMNS * fetched + at, _MM_HINT_T1);
            const int count = least(COLUMNS, product->columns - first);
            __m256 results[COLUMNS][SIDES];
UNROLLED for (int c = 0; c < COLUMNS; c++) results[c][0] = results[c][1] = _mm256_setzero_ps();
            if (count == COLUMNS) slabs_times_columns(method_of(weights->format), slabs, inputs + first * groups, groups, results);
            else panel_times_columns(weights->format, panel, inputs + first * groups, groups, count, results);
            store(weights, index, results, count, product->outputs + first * weights->height);
        }
    }
}

void multiply(const Team *team, const Product *product) {
    if (product->columns <= FEW_COLUMNS) multiply_few(team, product);
    else multiply_many(team, product);
}
