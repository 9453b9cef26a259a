// Reading a panel of any format as slabs: 32 weights of each of 8 rows, as integers with their scales.

#pragma once

#include "vectors.h"

// How a format's weights are multiplied.
typedef enum {
    WIDE,     // they take 8 bits, so as 16-bit integers
    NARROW,   // as unsigned bytes, twice as many at once
    SHIFTED,  // narrow, and each group adds an offset to its weights
    SPLIT,    // narrow, with a scale for each half of a group
} Method;

INLINE Method method_of(Format format) {
    if (format == Q8_0 || format == IQ4_NL) return WIDE;
    if (format == Q6_K) return SPLIT;
    return LAYOUTS[format].halves == 2 ? SHIFTED : NARROW;
}

// The unsigned value that stands for the middle of a narrow format's range.
INLINE int centre_of(Format format) {
    if (format == Q6_K) return 32;
    return format == Q5_0 || format == Q5_1 || format == Q5_K ? 16 : 8;
}

// Lane r is row r. A weight is scale * (value - centre) + offset.
typedef struct {
    __m256 scales[2];    // the second is the offset, or the scale of the second half
    __m256i values[16];  // narrow: [q] has values 4q to 4q + 3. Wide: [2q] has the even two, and [2q + 1] the odd.
} Slab;

// One side of a block in a panel.
typedef struct {
    const char *halves, *words;
} Side;

INLINE __m256 half_of(Side side, unsigned index) { return load_halves(side.halves + 2 * PANEL * index); }
INLINE __m256i word_of(Side side, unsigned index) { return _mm256_loadu_si256((const __m256i *)side.words + SIDES * index); }

INLINE __m256i shifted_down(__m256i x, int bits) {
    if (__builtin_constant_p(bits)) return _mm256_srli_epi32(x, bits);
    return _mm256_srlv_epi32(x, _mm256_set1_epi32(bits));
}

// From each byte, or each lane, `count` bits that begin at bit `first`.
INLINE __m256i byte_bits(__m256i x, int first, int count) {
    return shifted_down(x, first) & _mm256_set1_epi8((1 << count) - 1);
}
INLINE __m256i lane_bits(__m256i x, int first, int count) {
    return shifted_down(x, first) & _mm256_set1_epi32((1 << count) - 1);
}

// The same, moved up to lie above a nibble.
INLINE __m256i high_bits(__m256i x, int first, int count) {
    __m256i moved;
    if (__builtin_constant_p(first)) moved = first < 4 ? _mm256_slli_epi32(x, 4 - first) : shifted_down(x, first - 4);
    else moved = _mm256_slli_epi32(shifted_down(x, first), 4);
    return moved & _mm256_set1_epi8(((1 << count) - 1) << 4);
}

// Values 4q to 4q + 3 of a block's group g, a byte each.
INLINE __m256i quad_of(Format format, Side side, unsigned g, int q) {
    const __m128i levels = _mm_setr_epi8(-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113);
    switch (format) {
        case Q8_0: return word_of(side, q);
        case IQ4_NL: return _mm256_shuffle_epi8(_mm256_set_m128i(levels, levels), byte_bits(word_of(side, q % 4), q / 4 * 4, 4));
        case Q5_0:
        case Q5_1: return byte_bits(word_of(side, 1 + q % 4), q / 4 * 4, 4) | high_bits(word_of(side, 0), q, 1);
        case Q4_K: return byte_bits(word_of(side, 3 + g / 2 * 8 + q), g % 2 * 4, 4);
        case Q5_K: return byte_bits(word_of(side, 11 + g / 2 * 8 + q), g % 2 * 4, 4) | high_bits(word_of(side, 3 + q), g, 1);
        case Q6_K:
            return byte_bits(word_of(side, g / 4 * 16 + g % 2 * 8 + q), g % 4 / 2 * 4, 4) |
                   high_bits(word_of(side, 32 + g / 4 * 8 + q), g % 4 * 2, 2);
        default: return byte_bits(word_of(side, q % 4), q / 4 * 4, 4);
    }
}

// Q4_K and Q5_K give each group 6 bits of scale (0) and of minimum (1). The last four groups' are split over two words.
INLINE __m256 six_bits(Side side, unsigned g, int which) {
    const int byte = g % 4 * 8;
    if (g < 4) return _mm256_cvtepi32_ps(lane_bits(word_of(side, which), byte, 6));
    const __m256i low = lane_bits(word_of(side, 2), byte + 4 * which, 4);
    return _mm256_cvtepi32_ps(low | _mm256_slli_epi32(lane_bits(word_of(side, which), byte + 6, 2), 4));
}

// Q6_K gives each 16 values a signed byte of scale.
INLINE __m256 signed_byte(Side side, unsigned index) {
    const __m256i lowest = shifted_down(word_of(side, 48 + index / 4), index % 4 * 8);
    return _mm256_cvtepi32_ps(_mm256_srai_epi32(_mm256_slli_epi32(lowest, 24), 24));
}

INLINE void read_scales(Format format, Side side, unsigned g, __m256 *scales) {
    const float centre = centre_of(format);
    scales[0] = half_of(side, 0);
    if (format == Q4_1 || format == Q5_1) scales[1] = scales[0] * centre + half_of(side, 1);
    if (format == Q4_K || format == Q5_K) {
        scales[0] *= six_bits(side, g, 0);
        scales[1] = scales[0] * centre - half_of(side, 1) * six_bits(side, g, 1);
    }
    if (format == Q6_K) {
        scales[1] = scales[0] * signed_byte(side, 2 * g + 1);
        scales[0] *= signed_byte(side, 2 * g);
    }
}

INLINE Side side_of(Format format, const char *block, int s) {
    return (Side){block + 2 * LANES * s, block + 2 * PANEL * LAYOUTS[format].halves + 4 * LANES * s};
}

INLINE int steps_of(Method method) { return method == WIDE ? GROUP / 2 : GROUP / 4; }

// What a slab's values[step] holds.
INLINE __m256i values_of(Format format, Side side, unsigned g, int step) {
    if (method_of(format) != WIDE) return quad_of(format, side, g, step);
    // Each weight becomes the high byte of 16 bits: 256 times too large, but with its sign, in one step.
    const __m256i quad = quad_of(format, side, g, step / 2);
    return step % 2 ? _mm256_and_si256(quad, _mm256_set1_epi16(-256)) : _mm256_slli_epi16(quad, 8);
}

INLINE void read_slab(Format format, const char *panel, uint32_t group, int s, Slab *slab) {
    const uint32_t groups = LAYOUTS[format].values / GROUP;
    const Side side = side_of(format, panel + group / groups * PANEL * block_bytes(format), s);
    read_scales(format, side, group % groups, slab->scales);
    UNROLLED for (int step = 0; step < steps_of(method_of(format)); step++)
        slab->values[step] = values_of(format, side, group % groups, step);
}
