// The two products of attention: cached keys times queries, and cached values times scores.
//
// ggml makes a call for each dot product, though one may be only 64 long, and reads a head of the cache again for
// each query head that shares it. Here 4 rows of the cache meet 3 columns at once, of any token or sharing head.

#include "kernels.h"

enum {
    LANES = 8,
    ROWS = 4,
    COLUMNS = 3,  // with 4 rows, these take all 16 registers
    BAND = 16,    // rows that stay in the cache while the columns pass
};

INLINE void dots(const char *rows, size_t stride, int64_t width, const float *const *columns, __m128 *results) {
    __m256 sums[COLUMNS][ROWS];
    UNROLLED for (int c = 0; c < COLUMNS; c++)
        UNROLLED for (int r = 0; r < ROWS; r++) sums[c][r] = _mm256_setzero_ps();
    for (int64_t at = 0; at < width; at += LANES)
        UNROLLED for (int r = 0; r < ROWS; r++) {
            __m256 row = _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(rows + r * stride + 2 * at)));
            UNROLLED for (int c = 0; c < COLUMNS; c++)
                sums[c][r] = _mm256_fmadd_ps(row, _mm256_loadu_ps(columns[c] + at), sums[c][r]);
        }
    UNROLLED for (int c = 0; c < COLUMNS; c++) {
        __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(sums[c][0], sums[c][1]), _mm256_hadd_ps(sums[c][2], sums[c][3]));
        results[c] = _mm_add_ps(_mm256_castps256_ps128(halves), _mm256_extractf128_ps(halves, 1));
    }
}

// Both tensors are [heads, tokens, values], and `sharing` heads in a row use the same head of the cache.
INLINE float *column_of(const Tensor *tensor, int64_t head, int64_t sharing, int64_t column) {
    const size_t offset = (head * sharing + column % sharing) * tensor->stride[2] + column / sharing * tensor->stride[1];
    return (float *)(tensor->data + offset);
}

static void multiply_band(Tensor *result, int64_t head, int64_t top) {
    const Tensor *cache = result->sources[0], *inputs = result->sources[1];
    const int64_t sharing = inputs->shape[2] / cache->shape[2], count = sharing * inputs->shape[1];
    for (int64_t first = 0; first < count; first += COLUMNS) {
        const float *columns[COLUMNS];
        float *outs[COLUMNS];
        UNROLLED for (int c = 0; c < COLUMNS; c++) {  // past the end, the last column is done again
            columns[c] = column_of(inputs, head, sharing, least(first + c, count - 1));
            outs[c] = column_of(result, head, sharing, least(first + c, count - 1));
        }
        for (int64_t row = top; row < top + BAND; row += ROWS) {
            __m128 results[COLUMNS];
            const char *rows = cache->data + head * cache->stride[2] + row * cache->stride[1];
            dots(rows, cache->stride[1], cache->shape[0], columns, results);
            UNROLLED for (int c = 0; c < COLUMNS; c++) _mm_storeu_ps(outs[c] + row, results[c]);
        }
    }
}

bool multiply_attention(const Params *params, Tensor *result) {
    const Tensor *cache = result->sources[0], *inputs = result->sources[1];
    const int64_t heads = cache->shape[2];
    if (cache->type != F16 || inputs->type != F32 || inputs->shape[2] == 1 || inputs->shape[3] != 1) return false;
    if (cache->shape[0] % LANES || cache->shape[1] % BAND) return false;
    const Range bands = share_of(params, heads * cache->shape[1] / BAND);
    for (int64_t band = bands.start; band < bands.end; band++) multiply_band(result, band % heads, band / heads * BAND);
    return true;
}
