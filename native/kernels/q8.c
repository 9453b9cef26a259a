// Q8_0 weights times activations.
//
// The arithmetic is ggml's: activations are rounded to Q8_0, each block of 32 is summed exactly in integers, and
// the blocks are scaled and added as floats. The layout differs. ggml keeps a block in one register, so it
// converts and scales after every 32 products. Here a register holds 4 weights from each of 8 rows, so that
// happens once in 256, and the next rows are fetched from memory meanwhile.

#include "kernels.h"

enum {
    ROWS = 8,              // of weights in a panel: one for each lane
    COLUMNS = 4,           // of activations at once
    MOST_BLOCKS = 1024,    // in a row, since a panel lies on the stack
    CACHED_BLOCKS = 4096,  // of activations that stay in the L2 cache while the weights pass
};

// The same block of 8 rows. Lane r of quads[q] holds values 4q to 4q + 3 of row r.
typedef struct {
    __m256i quads[BLOCK / 4];
    __m256 scales;
} Slab;

// A block of activations, widened. pairs[q] holds values 4q and 4q + 2, then 4q + 1 and 4q + 3.
typedef struct {
    int32_t pairs[BLOCK / 4][2];
    float scale;
} Wide;

// Asks for the bytes of one slab. A prefetch past the end of the weights does not fault.
INLINE void prefetch(const Block *panel, int64_t slab) {
    UNROLLED for (size_t at = 0; at < ROWS * sizeof(Block); at += 64)
        _mm_prefetch((const char *)(panel + slab * ROWS) + at, _MM_HINT_T0);
}

// `block` is in the first row, and a row has `blocks` of them.
INLINE Slab transposed(const Block *block, int64_t blocks) {
    Slab slab;
    UNROLLED for (int half = 0; half < 2; half++) {
        __m256i rows[4];  // 16 values of row r, then 16 of row r + 4
        UNROLLED for (int r = 0; r < 4; r++)
            rows[r] = _mm256_loadu2_m128i((const __m128i *)block[(r + 4) * blocks].values + half,
                                          (const __m128i *)block[r * blocks].values + half);
        __m256i low01 = _mm256_unpacklo_epi32(rows[0], rows[1]), high01 = _mm256_unpackhi_epi32(rows[0], rows[1]);
        __m256i low23 = _mm256_unpacklo_epi32(rows[2], rows[3]), high23 = _mm256_unpackhi_epi32(rows[2], rows[3]);
        slab.quads[4 * half + 0] = _mm256_unpacklo_epi64(low01, low23);
        slab.quads[4 * half + 1] = _mm256_unpackhi_epi64(low01, low23);
        slab.quads[4 * half + 2] = _mm256_unpacklo_epi64(high01, high23);
        slab.quads[4 * half + 3] = _mm256_unpackhi_epi64(high01, high23);
    }
    __v8hu scales = {0};
    UNROLLED for (int r = 0; r < ROWS; r++) scales[r] = block[r * blocks].scale;
    slab.scales = _mm256_cvtph_ps((__m128i)scales);
    return slab;
}

INLINE void widen(const Block *block, Wide *wide) {
    const __m128i order = _mm_setr_epi8(0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15);
    UNROLLED for (int half = 0; half < 2; half++) {
        __m128i values = _mm_shuffle_epi8(_mm_loadu_si128((const __m128i *)block->values + half), order);
        _mm256_storeu_si256((__m256i *)wide->pairs + half, _mm256_cvtepi8_epi16(values));
    }
    wide->scale = _cvtsh_ss(block->scale) / 256;  // see `accumulate`
}

// Adds a slab times the same block of each of `columns` columns to their totals.
INLINE void accumulate(const Slab *slab, const Wide *inputs, int64_t blocks, int columns, __m256 *totals) {
    __m256i sums[COLUMNS];
    UNROLLED for (int c = 0; c < columns; c++) sums[c] = _mm256_setzero_si256();
    UNROLLED for (int q = 0; q < BLOCK / 4; q++) {
        // Each weight becomes the high byte of 16 bits: 256 times too large, but with its sign, in one step.
        __m256i even = _mm256_slli_epi16(slab->quads[q], 8);
        __m256i odd = _mm256_and_si256(slab->quads[q], _mm256_set1_epi16(-256));
        UNROLLED for (int c = 0; c < columns; c++) {
            const int32_t *pairs = inputs[c * blocks].pairs[q];
            __m256i sum = _mm256_add_epi32(sums[c], _mm256_madd_epi16(even, _mm256_set1_epi32(pairs[0])));
            sum = _mm256_add_epi32(sum, _mm256_madd_epi16(odd, _mm256_set1_epi32(pairs[1])));
            __asm__("" : "+x"(sum));  // or GCC puts off the additions, and runs out of registers
            sums[c] = sum;
        }
    }
    UNROLLED for (int c = 0; c < columns; c++) {
        __m256 scales = _mm256_mul_ps(slab->scales, _mm256_set1_ps(inputs[c * blocks].scale));
        totals[c] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(sums[c]), scales, totals[c]);
    }
}

// A panel times up to 4 columns. Given `weights`, it first makes each slab from them, and keeps it for later columns.
INLINE void tile(const Block *weights, Slab *panel, const Wide *inputs, int64_t blocks, int columns, float *out,
                 int64_t height) {
    __m256 totals[COLUMNS];
    UNROLLED for (int c = 0; c < columns; c++) totals[c] = _mm256_setzero_ps();
    for (int64_t b = 0; b < blocks; b++) {
        if (weights) {
            prefetch(weights + ROWS * blocks, b);
            panel[b] = transposed(weights + b, blocks);
        }
        accumulate(panel + b, inputs + b, blocks, columns, totals);
    }
    UNROLLED for (int c = 0; c < columns; c++) _mm256_storeu_ps(out + c * height, totals[c]);
}

// 8 rows of weights times any number of columns. `out` is [columns, height].
__attribute__((nonnull)) static void multiply_panel(const Block *weights, const Wide *inputs, int64_t blocks,
                                                    int64_t columns, float *out, int64_t height) {
    Slab panel[blocks];
    int64_t first = (columns - 1) % COLUMNS + 1;
    switch (first) {  // a constant count lets the sums stay in registers
        case 1: tile(weights, panel, inputs, blocks, 1, out, height); break;
        case 2: tile(weights, panel, inputs, blocks, 2, out, height); break;
        case 3: tile(weights, panel, inputs, blocks, 3, out, height); break;
        default: tile(weights, panel, inputs, blocks, 4, out, height);
    }
    for (int64_t c = first; c < columns; c += COLUMNS)
        tile(NULL, panel, inputs + c * blocks, blocks, COLUMNS, out + c * height, height);
}

static bool is_matrix(const Tensor *tensor, int type, size_t row_bytes) {
    return tensor->type == type && tensor->shape[2] * tensor->shape[3] == 1 && tensor->stride[1] == row_bytes;
}

bool multiply_q8(const Ggml *ggml, const Params *params, Tensor *result) {
    const Tensor *weights = result->sources[0], *inputs = result->sources[1];
    const int64_t width = weights->shape[0], height = weights->shape[1], columns = inputs->shape[1];
    const int64_t blocks = width / BLOCK;
    if (!is_matrix(weights, Q8_0, blocks * sizeof(Block)) || !is_matrix(inputs, F32, width * sizeof(float)) ||
        !is_matrix(result, F32, height * sizeof(float)))
        return false;
    if (height < ROWS || blocks < 1 || blocks > MOST_BLOCKS || params->scratch_size < columns * blocks * sizeof(Block))
        return false;

    Block *rounded = params->scratch;
    const Range own = share_of(params, columns * blocks);
    ggml->quantise((const float *)inputs->data + own.start * BLOCK, rounded + own.start, (own.end - own.start) * BLOCK);
    ggml->barrier(params->pool);

    // Rows left over go to the last thread, in a panel that overlaps the one before.
    const Range panels = share_of(params, height / ROWS);
    const int64_t bottom = params->thread == params->threads - 1 ? height : panels.end * ROWS;
    const int64_t step = least(columns, CACHED_BLOCKS / blocks / COLUMNS * COLUMNS);
    Wide cached[step * blocks];
    for (int64_t c = 0; c < columns; c += step) {
        const int64_t count = least(step, columns - c);
        for (int64_t b = 0; b < count * blocks; b++) widen(rounded + c * blocks + b, cached + b);
        for (int64_t r = panels.start * ROWS; r < bottom; r += ROWS) {
            const int64_t row = least(r, height - ROWS);
            float *out = (float *)result->data + c * height + row;
            multiply_panel((const Block *)weights->data + row * blocks, cached, blocks, count, out, height);
        }
    }
    return true;
}
