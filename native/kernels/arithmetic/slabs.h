// Reading a panel of any format as slabs: 32 weights of each of a register's rows, as integers with their scales.

#pragma once

#include "../x86/vectors.h"

// How a format's weights are multiplied.
typedef enum {
    WIDE,     // as 16-bit integers, where they take 16 bits, or take 8 and sums of bytes would overflow
    NARROW,   // as unsigned bytes, twice as many at once
    SHIFTED,  // narrow, and each group adds an offset to its weights
    SPLIT,    // narrow, with a scale for each half of a group
} Method;

INLINE bool takes_whole_bytes(Format format) { return format == Q8_0 || format == IQ4_NL || format == IQ4_XS; }

INLINE Method method_of(Format format) {
    if (is_unscaled(format)) return WIDE;
    if (takes_whole_bytes(format)) return SUMS_WHOLE_BYTES ? NARROW : WIDE;
    if (format == Q6_K) return SPLIT;
    return LAYOUTS[format].halves == 2 ? SHIFTED : NARROW;
}

// The unsigned value that stands for the middle of a narrow format's range.
INLINE int centre_of(Format format) {
    if (takes_whole_bytes(format)) return 128;
    if (format == Q6_K) return 32;
    return format == Q5_0 || format == Q5_1 || format == Q5_K || format == MXFP4 ? 16 : 8;
}

// Lane r is row r. A weight is scale * (value - centre) + offset.
typedef struct {
    Floats scales[2];  // the second is the offset, or the scale of the second half
    // Narrow: [q] has values 4q to 4q + 3. Wide: [2q] has the even two of those, and [2q + 1] the odd.
    // Unscaled: [p] has values 2p and 2p + 1.
    Bits values[GROUP / 2];
} Slab;

// One side of a block in a panel.
typedef struct {
    const char *bytes, *halves, *words;
} Side;

INLINE Floats half_of(Side side, size_t index) { return load_halves(side.halves + 2 * PANEL * index); }
INLINE Bits short_of(Side side, size_t index) { return load_shorts(side.halves + 2 * PANEL * index); }
INLINE Bits word_of(Side side, size_t index) { return (Bits)load((const float *)side.words + PANEL * index); }

// From each byte, or each lane, `count` bits that begin at bit `first`.
INLINE Bits byte_bits(Bits x, int first, int count) {
    return shifted_down(x, first) & all_bytes((1 << count) - 1);
}
INLINE Bits lane_bits(Bits x, int first, int count) {
    return shifted_down(x, first) & all_words((1 << count) - 1);
}

// The same, moved up to lie above a nibble.
INLINE Bits high_bits(Bits x, int first, int count) {
    const Bits moved = first < 4 ? shifted_up(x, 4 - first) : shifted_down(x, first - 4);
    return moved & all_bytes(((1 << count) - 1) << 4);
}

static const int8_t IQ4_LEVELS[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
static const int8_t FP4_LEVELS[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};  // doubled

// Four words from `first` on hold 32 nibbles: the low ones, and then the high.
INLINE Bits nibbles_of(Side side, size_t first, int q) {
    return byte_bits(word_of(side, first + q % 4), q / 4 * 4, 4);
}

// Values 4q to 4q + 3 of a block's group g, a byte each.
INLINE Bits quad_of(Format format, Side side, size_t g, int q) {
    const int centre = method_of(format) == WIDE ? 0 : centre_of(format);
    switch (format) {
        case Q8_0: return word_of(side, q) ^ all_bytes(centre);  // flipping a sign adds 128
        case IQ4_NL: return looked_up(IQ4_LEVELS, centre, nibbles_of(side, 0, q));
        case IQ4_XS: return looked_up(IQ4_LEVELS, centre, nibbles_of(side, 1 + 4 * g, q));
        case MXFP4: return looked_up(FP4_LEVELS, centre, nibbles_of(side, 0, q));
        case Q5_0:
        case Q5_1: return nibbles_of(side, 1, q) | high_bits(word_of(side, 0), q, 1);
        case Q4_K: return nibbles_of(side, 3 + 4 * g, q);
        case Q5_K: return nibbles_of(side, 11 + 4 * g, q) | high_bits(word_of(side, 3 + g), q, 1);
        case Q6_K:  // the nibbles of four groups lie in the order 0, 2, 1, 3
            return nibbles_of(side, g / 4 * 16 + g % 2 * 8 + g % 4 / 2 * 4, q) |
                   high_bits(word_of(side, 32 + g / 4 * 8 + g % 4 + q / 4 * 4), q % 4 * 2, 2);
        default: return nibbles_of(side, 0, q);
    }
}

// Q4_K and Q5_K give each group 6 bits of scale (0) and of minimum (1). The last four groups' are split over two words.
INLINE Floats six_bits(Side side, size_t g, int which) {
    const int byte = g % 4 * 8;
    if (g < 4) return as_floats(lane_bits(word_of(side, which), byte, 6));
    const Bits low = lane_bits(word_of(side, 2), byte + 4 * which, 4);
    return as_floats(low | shifted_up(lane_bits(word_of(side, which), byte + 6, 2), 4));
}

// Q6_K gives each 16 values a signed byte of scale.
INLINE Floats signed_byte(Side side, size_t index) {
    const Bits lowest = shifted_down(word_of(side, 48 + index / 4), index % 4 * 8);
    return as_floats((Bits)((Integers)shifted_up(lowest, 24) >> 24));
}

// IQ4_XS gives each group 6 bits of scale, from -32 up: 4 in its first word, and 2 in its second half.
INLINE Floats split_scale(Side side, size_t g) {
    const Bits low = lane_bits(word_of(side, 0), 4 * g, 4);
    return as_floats(low | shifted_up(lane_bits(short_of(side, 1), 2 * g, 2), 4)) - 32;
}

// MXFP4's scale is a float's exponent, and here it also undoes the doubling of the levels.
INLINE Floats exponent_scale(Side side) { return (Floats)shifted_up(load_bytes(side.bytes), 23) * 0.5f; }

INLINE void read_scales(Format format, Side side, size_t g, Floats *scales) {
    const float centre = centre_of(format);
    scales[0] = format == MXFP4 ? exponent_scale(side) : half_of(side, 0);
    if (format == IQ4_XS) scales[0] *= split_scale(side, g);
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
    return (Side){block + LANES * s, block + 2 * LANES * s, block + PANEL * bytes_before_words(format) + 4 * LANES * s};
}

INLINE int steps_of(Method method) { return method == WIDE ? GROUP / 2 : GROUP / 4; }

// What a slab's values[step] holds.
INLINE Bits values_of(Format format, Side side, size_t g, int step) {
    if (method_of(format) != WIDE) return quad_of(format, side, g, step);
    // Each weight becomes the high byte of 16 bits: 256 times too large, but with its sign, in one step.
    const Bits quad = quad_of(format, side, g, step / 2);
    if (step % 2) return quad & all_words(0xFF00FF00);
    return shorts_shifted_up(quad, 8);
}

INLINE Floats unscaled_value(Format format, Side side, size_t index) {
    return format == F16 ? half_of(side, index) : (Floats)shifted_up(short_of(side, index), 16);
}

// Each row's group is scaled to the full length, as `to_integers` scales the inputs.
INLINE void round_to_slab(Format format, Side side, Slab *slab) {
    Floats values[GROUP], squares[4] = {0};
    _Pragma("GCC unroll 32") for (int at = 0; at < GROUP; at++) {
        values[at] = unscaled_value(format, side, at);
        squares[at % 4] += values[at] * values[at];
    }
    slab->scales[0] = square_root(squares[0] + squares[1] + squares[2] + squares[3] + 1e-30f) * (1 / FULL_LENGTH);
    const Floats inverse = 1 / slab->scales[0];
    UNROLLED for (int p = 0; p < GROUP / 2; p++)
        slab->values[p] = paired(values[2 * p] * inverse, values[2 * p + 1] * inverse);
}

INLINE void read_slab(Format format, const char *panel, uint32_t group, int s, Slab *slab) {
    const uint32_t groups = LAYOUTS[format].values / GROUP;
    const Side side = side_of(format, panel + group / groups * PANEL * block_bytes(format), s);
    if (is_unscaled(format)) return round_to_slab(format, side, slab);
    read_scales(format, side, group % groups, slab->scales);
    UNROLLED for (int step = 0; step < steps_of(method_of(format)); step++)
        slab->values[step] = values_of(format, side, group % groups, step);
}
