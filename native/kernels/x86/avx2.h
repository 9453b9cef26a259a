// What is particular to AVX2: 16 registers of 8 lanes.

#pragma once

#define SIMD(operation) _mm256_##operation

typedef __m256 Floats;
typedef __m256i Bits;

// Products of bytes are summed in 16 bits, which 8-bit weights would overflow.
enum { SUMS_WHOLE_BYTES = false };

INLINE Floats load_halves(const void *halves) { return _mm256_cvtph_ps(_mm_loadu_si128(halves)); }
INLINE void store_halves(void *halves, Floats x) { _mm_storeu_si128(halves, _mm256_cvtps_ph(x, 0)); }
INLINE Bits table_of(__m128i bytes) { return _mm256_set_m128i(bytes, bytes); }

INLINE void store_shorts(void *shorts, Bits x) {
    _mm_storeu_si128(shorts, _mm_packs_epi32(_mm256_castsi256_si128(x), _mm256_extracti128_si256(x, 1)));
}

// Eight lanes with the same sum, or the same largest value.
INLINE __m256 folded_by_sum(Floats x) { return x; }
INLINE __m256 folded_by_largest(Floats x) { return x; }

// Holds a sum in its register. Without this, GCC puts off the additions and runs out of registers.
INLINE Bits settled(Bits sums) {
    __asm__("" : "+x"(sums));
    return sums;
}

INLINE Bits add_pair_products(Bits sums, Bits a, Bits b) {
    return settled(_mm256_add_epi32(sums, _mm256_madd_epi16(a, b)));
}

// A lane keeps two sums of 16 bits. They may wrap on the way, but they start at minus the centre times their inputs,
// and so end within 16 * 16 * 127, or 8 * 32 * 127 for half a group at 6 bits.
INLINE __m256i byte_sums_start(__m256i input_sums, int centre) {
    return _mm256_mullo_epi16(input_sums, _mm256_set1_epi16(-centre));
}

INLINE Bits add_byte_products(Bits sums, Bits weights, Bits inputs) {
    return settled(_mm256_add_epi16(sums, _mm256_maddubs_epi16(weights, inputs)));
}

INLINE Bits byte_sums_end(Bits sums) { return _mm256_madd_epi16(sums, _mm256_set1_epi16(1)); }
