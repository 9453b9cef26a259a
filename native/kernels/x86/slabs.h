// Reading a panel of any format as slabs: 32 weights of each of a register's rows, as integers with their scales.

#pragma once

#include "vectors.h"

// How a format's weights are multiplied.
typedef enum {
    WIDE,     // as 16-bit integers, where they take 8 bits and sums of bytes would overflow
    NARROW,   // as unsigned bytes, twice as many at once
    SHIFTED,  // narrow, and each group adds an offset to its weights
    SPLIT,    // narrow, with a scale for each half of a group
} Method;

INLINE Method method_of(Format format) {
    if (format == Q8_0 || format == IQ4_NL) return SUMS_WHOLE_BYTES ? NARROW : WIDE;
    if (format == Q6_K) return SPLIT;
    return LAYOUTS[format].halves == 2 ? SHIFTED : NARROW;
}

// The unsigned value that stands for the middle of a narrow format's range.
INLINE int centre_of(Format format) {
    if (format == Q8_0 || format == IQ4_NL) return 128;
    if (format == Q6_K) return 32;
    return format == Q5_0 || format == Q5_1 || format == Q5_K ? 16 : 8;
}

// Lane r is row r. A weight is scale * (value - centre) + offset.
typedef struct {
    Floats scales[2];  // the second is the offset, or the scale of the second half
    // Narrow: [q] has values 4q to 4q + 3. Wide: [2q] has the even two of those, and [2q + 1] the odd.
    Bits values[SUMS_WHOLE_BYTES ? GROUP / 4 : GROUP / 2];
} Slab;

// One side of a block in a panel.
typedef struct {
    const char *halves, *words;
} Side;

INLINE Floats half_of(Side side, unsigned index) { return load_halves(side.halves + 2 * PANEL * index); }
INLINE Bits word_of(Side side, unsigned index) { return (Bits)load((const float *)side.words + PANEL * index); }

INLINE Bits shifted_down(Bits x, int bits) {
    if (__builtin_constant_p(bits)) return SIMD(srli_epi32)(x, bits);
    return SIMD(srlv_epi32)(x, all_words(bits));
}

// From each byte, or each lane, `count` bits that begin at bit `first`.
INLINE Bits byte_bits(Bits x, int first, int count) {
    return shifted_down(x, first) & SIMD(set1_epi8)((1 << count) - 1);
}
INLINE Bits lane_bits(Bits x, int first, int count) {
    return shifted_down(x, first) & all_words((1 << count) - 1);
}

// The same, moved up to lie above a nibble.
INLINE Bits high_bits(Bits x, int first, int count) {
    Bits moved;
    if (__builtin_constant_p(first)) moved = first < 4 ? shifted_up(x, 4 - first) : shifted_down(x, first - 4);
    else moved = shifted_up(shifted_down(x, first), 4);
    return moved & SIMD(set1_epi8)(((1 << count) - 1) << 4);
}

// Values 4q to 4q + 3 of a block's group g, a byte each.
INLINE Bits quad_of(Format format, Side side, unsigned g, int q) {
    const __m128i levels = _mm_setr_epi8(-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113);
    const Bits signs = SIMD(set1_epi8)(method_of(format) == WIDE ? 0 : -128);  // flipping a sign adds the centre
    switch (format) {
        case Q8_0: return word_of(side, q) ^ signs;
        case IQ4_NL: return SIMD(shuffle_epi8)(table_of(levels) ^ signs, byte_bits(word_of(side, q % 4), q / 4 * 4, 4));
        case Q5_0:
        case Q5_1: return byte_bits(word_of(side, 1 + q % 4), q / 4 * 4, 4) | high_bits(word_of(side, 0), q, 1);
        case Q4_K: return byte_bits(word_of(side, 3 + g / 2 * 8 + q), g % 2 * 4, 4);
        case Q5_K:
            return byte_bits(word_of(side, 11 + g / 2 * 8 + q), g % 2 * 4, 4) | high_bits(word_of(side, 3 + q), g, 1);
        case Q6_K:
            return byte_bits(word_of(side, g / 4 * 16 + g % 2 * 8 + q), g % 4 / 2 * 4, 4) |
                   high_bits(word_of(side, 32 + g / 4 * 8 + q), g % 4 * 2, 2);
        default: return byte_bits(word_of(side, q % 4), q / 4 * 4, 4);
    }
}

// Q4_K and Q5_K give each group 6 bits of scale (0) and of minimum (1). The last four groups' are split over two words.
INLINE Floats six_bits(Side side, unsigned g, int which) {
    const int byte = g % 4 * 8;
    if (g < 4) return as_floats(lane_bits(word_of(side, which), byte, 6));
    const Bits low = lane_bits(word_of(side, 2), byte + 4 * which, 4);
    return as_floats(low | shifted_up(lane_bits(word_of(side, which), byte + 6, 2), 4));
}

// Q6_K gives each 16 values a signed byte of scale.
INLINE Floats signed_byte(Side side, unsigned index) {
    const Bits lowest = shifted_down(word_of(side, 48 + index / 4), index % 4 * 8);
    return as_floats(SIMD(srai_epi32)(shifted_up(lowest, 24), 24));
}

INLINE void read_scales(Format format, Side side, unsigned g, Floats *scales) {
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
INLINE Bits values_of(Format format, Side side, unsigned g, int step) {
    if (method_of(format) != WIDE) return quad_of(format, side, g, step);
    // Each weight becomes the high byte of 16 bits: 256 times too large, but with its sign, in one step.
    const Bits quad = quad_of(format, side, g, step / 2);
    if (step % 2) return quad & SIMD(set1_epi16)(-256);
    return SIMD(slli_epi16)(quad, 8);
}

INLINE void read_slab(Format format, const char *panel, uint32_t group, int s, Slab *slab) {
    const uint32_t groups = LAYOUTS[format].values / GROUP;
    const Side side = side_of(format, panel + group / groups * PANEL * block_bytes(format), s);
    read_scales(format, side, group % groups, slab->scales);
    UNROLLED for (int step = 0; step < steps_of(method_of(format)); step++)
        slab->values[step] = values_of(format, side, group % groups, step);
}
