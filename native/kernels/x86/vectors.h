// Small operations on registers of any width. The files in arithmetic/ are written with these alone.

#pragma once

#include <immintrin.h>
#include <math.h>

#include "../kernels.h"

#if LANES == 16
#include "avx512.h"
#else
#include "avx2.h"
#endif

enum { INTO_L2 = 2, INTO_L1 = 3 };  // for __builtin_prefetch

// A core reads memory faster in several STREAMS at once than in one. The next AHEAD bytes of each are asked for
// before their turn, into the cache that LEVEL names.
#ifdef __AVX512VNNI__
#include "vnni.h"
enum { STREAMS = 2, AHEAD = 2048, LEVEL = INTO_L2 };  // Zen 4 reads 1.4 times as fast into L2 as into L1
#else
#include "madd.h"
enum { STREAMS = 4, AHEAD = 1024, LEVEL = INTO_L1 };
#endif

#define ROLLED _Pragma("GCC unroll 1")
#define UNROLLED _Pragma("GCC unroll 16")

enum {
    SIDES = PANEL / LANES,  // registers that hold one value for each row of a panel
    COLUMNS = 4,            // multiplied at once: with both sides, 8 sums, which keep the multipliers busy
};

typedef int32_t __attribute__((may_alias)) Pair;  // two 16-bit integers, or four bytes
typedef int32_t Integers __attribute__((vector_size(sizeof(Floats))));
typedef Floats Lanes[SIDES];  // a float for each row of a panel

INLINE Floats load(const float *values) { return SIMD(loadu_ps)(values); }
INLINE void store(float *values, Floats x) { SIMD(storeu_ps)(values, x); }
INLINE Floats all(float value) { return SIMD(set1_ps)(value); }
INLINE Bits all_words(int32_t word) { return SIMD(set1_epi32)(word); }
INLINE Floats larger(Floats a, Floats b) { return SIMD(max_ps)(a, b); }
INLINE Floats smaller(Floats a, Floats b) { return SIMD(min_ps)(a, b); }
INLINE Floats magnitude(Floats x) { return SIMD(andnot_ps)(all(-0.0f), x); }
INLINE Floats square_root(Floats x) { return SIMD(sqrt_ps)(x); }
INLINE Floats as_floats(Bits integers) { return SIMD(cvtepi32_ps)(integers); }
INLINE Bits rounded(Floats x) { return SIMD(cvtps_epi32)(x); }
INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return SIMD(fmadd_ps)(a, b, c); }
INLINE Bits all_bytes(int8_t byte) { return SIMD(set1_epi8)(byte); }
INLINE Bits shifted_up(Bits x, int bits) { return SIMD(slli_epi32)(x, bits); }
INLINE Bits shorts_shifted_up(Bits x, int bits) { return SIMD(slli_epi16)(x, bits); }

INLINE Bits shifted_down(Bits x, int bits) {
    if (__builtin_constant_p(bits)) return SIMD(srli_epi32)(x, bits);
    return SIMD(srlv_epi32)(x, all_words(bits));
}

// Each byte of `nibbles` picks one of 16 levels, to which `centre` is added.
INLINE Bits looked_up(const int8_t levels[16], int centre, Bits nibbles) {
    const __m128i table = _mm_add_epi8(_mm_loadu_si128((const __m128i *)levels), _mm_set1_epi8(centre));
    return SIMD(shuffle_epi8)(table_of(table), nibbles);
}

// A bit for each of 32 shorts that equals `value`.
INLINE uint32_t shorts_equal(const uint16_t *shorts, uint16_t value) {
    const __m256i wanted = _mm256_set1_epi16(value);
    const __m256i low = _mm256_cmpeq_epi16(_mm256_loadu_si256((const __m256i *)shorts), wanted);
    const __m256i high = _mm256_cmpeq_epi16(_mm256_loadu_si256((const __m256i *)shorts + 1), wanted);
    return _mm256_movemask_epi8(_mm256_permute4x64_epi64(_mm256_packs_epi16(low, high), 0xD8));
}

INLINE Floats where(Integers condition, Floats yes, Floats no) {
    return (Floats)((condition & (Integers)yes) | (~condition & (Integers)no));
}

INLINE __m128 halves_added(__m256 x) { return _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1); }

INLINE float sum_of(Floats x) {
    __m128 four = halves_added(folded_by_sum(x));
    four += _mm_movehl_ps(four, four);
    return four[0] + four[1];
}

// Writes the sums of a and b to `upper`, and those of c and d to `lower`.
INLINE void store_sums(float *upper, float *lower, Floats a, Floats b, Floats c, Floats d) {
    const __m256 first = _mm256_hadd_ps(folded_by_sum(a), folded_by_sum(b));
    const __m256 second = _mm256_hadd_ps(folded_by_sum(c), folded_by_sum(d));
    const __m128 sums = halves_added(_mm256_hadd_ps(first, second));
    _mm_storel_pi((__m64 *)upper, sums);
    _mm_storeh_pi((__m64 *)lower, sums);
}

INLINE float largest_of(Floats x) {
    const __m256 eight = folded_by_largest(x);
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
    four = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_max_ss(four, _mm_movehdup_ps(four))[0];
}

// 2 to the power of x, within 4 parts in a million. It is 0 below -126.5, and x must be under 127.
INLINE Floats power_of_two(Floats x) {
    x = larger(all(-127), x);
    const Bits whole = rounded(x);
    const Floats part = x - as_floats(whole);
    const Floats fraction = (((0.00958285f * part + 0.05590643f) * part + 0.24024099f) * part + 0.69312419f) * part + 1;
    return fraction * (Floats)(((Integers)whole + 127) << 23);
}

INLINE Floats hyperbolic_tangent(Floats x) {
    return 1 - 2 / (power_of_two(smaller(all(60), x * (float)(2 * M_LOG2E))) + 1);
}

// Rounds two registers of floats to 16 bits, and pairs them lane by lane.
INLINE Bits paired(Floats first, Floats second) {
    return (rounded(first) & all_words(0xFFFF)) | shifted_up(rounded(second), 16);
}

// 16-bit integers multiply twice as fast as floats. A vector scaled to this length fits them, its dot product with
// another such fits 32 bits, and it is rounded about as finely as in half precision.
static const float FULL_LENGTH = 32000;

INLINE Floats values_in(const void *vector, bool halves, int64_t at) {
    return halves ? load_halves((const uint16_t *)vector + at) : load((const float *)vector + at);
}

// Writes a vector of floats or of halves as such integers, and returns the scale that undoes it. 16 divides `width`.
INLINE float to_integers(const void *vector, bool halves, int64_t width, Pair *pairs) {
    Floats squares = all(0);
    for (int64_t at = 0; at < width; at += LANES)
        squares += values_in(vector, halves, at) * values_in(vector, halves, at);
    const float scale = sqrtf(sum_of(squares)) / FULL_LENGTH;
    const float inverse = scale > 0 ? 1 / scale : 0;
    for (int64_t at = 0; at < width; at += LANES)
        store_shorts(pairs + at / 2, rounded(values_in(vector, halves, at) * inverse));
    return scale;
}

// A pair of values from each vector of a panel.
typedef union {
    Bits sides[SIDES];
    Pair lanes[PANEL];
} Pairs;

// As `to_integers`, into one lane of a panel.
INLINE float to_lane(const void *vector, bool halves, int64_t width, Pairs *panel, int lane) {
    Pair pairs[width / 2];
    const float scale = to_integers(vector, halves, width, pairs);
    for (int64_t at = 0; at < width / 2; at++) panel[at].lanes[lane] = pairs[at];
    return scale;
}

// The dot products of a panel's vectors with 4 others. Pair p of column c is columns[c * across + p * along].
INLINE void dot_pairs(const Pairs *panel, int64_t count, const Pair *columns, int64_t across, int64_t along,
                      Lanes dots[COLUMNS]) {
    Bits sums[COLUMNS][SIDES] = {0};
    _Pragma("GCC unroll 2") for (int64_t p = 0; p < count; p++)
        UNROLLED for (int c = 0; c < COLUMNS; c++) {
            const Bits column = all_words(columns[c * across + p * along]);
            UNROLLED for (int s = 0; s < SIDES; s++)
                sums[c][s] = add_pair_products(sums[c][s], panel[p].sides[s], column);
        }
    UNROLLED for (int c = 0; c < COLUMNS; c++)
        UNROLLED for (int s = 0; s < SIDES; s++) dots[c][s] = as_floats(sums[c][s]);
}
