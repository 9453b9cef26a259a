// The steps between an encoder's products, which ggml takes one value at a time. 8 divides each count.

#include "vectors.h"

// The tanh form, written as x times a sigmoid.
void gelu(const float *in, float *out, int64_t count) {
    const float slope = -2 * sqrt(2 / M_PI) * M_LOG2E;
    for (int64_t at = 0; at < count; at += LANES) {
        const __m256 x = _mm256_loadu_ps(in + at);
        const __m256 exponent = _mm256_min_ps(_mm256_set1_ps(100), slope * x * (1 + 0.044715f * x * x));
        _mm256_storeu_ps(out + at, x / (1 + power_of_two(exponent)));
    }
}

void to_halves(const float *in, uint16_t *out, int64_t count) {
    for (int64_t at = 0; at < count; at += LANES)
        _mm_storeu_si128((__m128i *)(out + at), _mm256_cvtps_ph(_mm256_loadu_ps(in + at), _MM_FROUND_TO_NEAREST_INT));
}

// To a mean of 0 and a variance of 1.
void normalise(const float *in, float *out, int64_t count, float epsilon) {
    __m256 sums = _mm256_setzero_ps(), squares = _mm256_setzero_ps();
    for (int64_t at = 0; at < count; at += LANES) sums += _mm256_loadu_ps(in + at);
    const float mean = sum_of(sums) / count;
    for (int64_t at = 0; at < count; at += LANES) {
        const __m256 centred = _mm256_loadu_ps(in + at) - mean;
        squares += centred * centred;
    }
    const float scale = 1 / sqrtf(sum_of(squares) / count + epsilon);
    for (int64_t at = 0; at < count; at += LANES) _mm256_storeu_ps(out + at, (_mm256_loadu_ps(in + at) - mean) * scale);
}
