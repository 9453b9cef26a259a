// Small pieces of AVX2 that the kernels share.

#pragma once

#include <immintrin.h>
#include <math.h>

#include "../kernels.h"

#define ROLLED _Pragma("GCC unroll 1")
#define UNROLLED _Pragma("GCC unroll 16")

enum {
    LANES = 8,
    SIDES = PANEL / LANES,  // registers that hold one value for each row of a panel
    COLUMNS = 4,            // multiplied at once: with both sides, their sums take half of the registers
};

typedef int32_t __attribute__((may_alias)) Pair;  // two 16-bit integers, or four bytes

INLINE __m256 load_halves(const void *halves) { return _mm256_cvtph_ps(_mm_loadu_si128(halves)); }
INLINE __m256 magnitude(__m256 x) { return _mm256_andnot_ps(_mm256_set1_ps(-0.0f), x); }

INLINE float sum_of(__m256 x) {
    __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

INLINE float largest_of(__m256 x) {
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return _mm_max_ss(half, _mm_movehdup_ps(half))[0];
}

// Holds a sum in its register. Without this, GCC puts off the additions and runs out of registers.
INLINE __m256i settled(__m256i sum) {
    __asm__("" : "+x"(sum));
    return sum;
}

// 2 to the power of x, within 4 parts in a million. It is 0 below -126.5, and x must be under 127.
INLINE __m256 power_of_two(__m256 x) {
    x = _mm256_max_ps(_mm256_set1_ps(-127), x);
    const __m256 whole = _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    const __m256 part = x - whole;
    const __m256 fraction = (((0.00958285f * part + 0.05590643f) * part + 0.24024099f) * part + 0.69312419f) * part + 1;
    const __m256i exponent = _mm256_add_epi32(_mm256_cvtps_epi32(whole), _mm256_set1_epi32(127));
    return fraction * _mm256_castsi256_ps(_mm256_slli_epi32(exponent, 23));
}

INLINE __m256 hyperbolic_tangent(__m256 x) {
    return 1 - 2 / (power_of_two(_mm256_min_ps(_mm256_set1_ps(60), x * (float)(2 * M_LOG2E))) + 1);
}

// Rounds two registers of floats to 16 bits, and pairs them lane by lane.
INLINE __m256i paired(__m256 first, __m256 second) {
    return _mm256_blend_epi16(_mm256_cvtps_epi32(first), _mm256_slli_epi32(_mm256_cvtps_epi32(second), 16), 0xAA);
}

// 16-bit integers multiply twice as fast as floats. A vector scaled to this length fits them, its dot product with
// another such fits 32 bits, and it is rounded about as finely as in half precision.
static const float FULL_LENGTH = 32000;

// Writes a vector of floats or of halves as such integers, and returns the scale that undoes it. 16 divides `width`.
INLINE float to_integers(const void *vector, bool halves, int64_t width, Pair *pairs) {
#define VALUES(at) (halves ? load_halves((const uint16_t *)vector + (at)) : _mm256_loadu_ps((const float *)vector + (at)))
    __m256 squares = _mm256_setzero_ps();
    for (int64_t at = 0; at < width; at += 2 * LANES)
        squares += VALUES(at) * VALUES(at) + VALUES(at + LANES) * VALUES(at + LANES);
    const float scale = sqrtf(sum_of(squares)) / FULL_LENGTH;
    const float inverse = scale > 0 ? 1 / scale : 0;
    for (int64_t at = 0; at < width; at += 2 * LANES) {
        const __m256i low = _mm256_cvtps_epi32(VALUES(at) * inverse);
        const __m256i high = _mm256_cvtps_epi32(VALUES(at + LANES) * inverse);
        _mm256_storeu_si256((__m256i *)(pairs + at / 2), _mm256_permute4x64_epi64(_mm256_packs_epi32(low, high), 0xD8));
    }
    return scale;
#undef VALUES
}

// A pair of values from each of 16 vectors.
typedef union {
    __m256i sides[SIDES];
    Pair lanes[PANEL];
} Pairs;

// As `to_integers`, into one lane of a panel.
INLINE float to_lane(const void *vector, bool halves, int64_t width, Pairs *panel, int lane) {
    Pair pairs[width / 2];
    const float scale = to_integers(vector, halves, width, pairs);
    for (int64_t at = 0; at < width / 2; at++) panel[at].lanes[lane] = pairs[at];
    return scale;
}

// The dot products of a panel's 16 vectors with 4 others. Pair p of column c is columns[c * across + p * along].
INLINE void dot_pairs(const Pairs *panel, int64_t count, const Pair *columns, int64_t across, int64_t along,
                      __m256 dots[COLUMNS][SIDES]) {
    __m256i sums[COLUMNS][SIDES] = {0};
    _Pragma("GCC unroll 2") for (int64_t p = 0; p < count; p++)
        UNROLLED for (int c = 0; c < COLUMNS; c++) {
            const __m256i column = _mm256_set1_epi32(columns[c * across + p * along]);
            UNROLLED for (int s = 0; s < SIDES; s++)
                sums[c][s] = settled(_mm256_add_epi32(sums[c][s], _mm256_madd_epi16(panel[p].sides[s], column)));
        }
    UNROLLED for (int c = 0; c < COLUMNS; c++)
        UNROLLED for (int s = 0; s < SIDES; s++) dots[c][s] = _mm256_cvtepi32_ps(sums[c][s]);
}
