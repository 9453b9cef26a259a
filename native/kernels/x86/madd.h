// Sums of integer products without VNNI: one step multiplies, and another adds.

#pragma once

// Products of bytes are summed in 16 bits, which 8-bit weights would overflow.
enum { SUMS_WHOLE_BYTES = false };

// Holds a sum in its register. Without this, GCC puts off the additions and runs out of registers.
INLINE Bits settled(Bits sums) {
    __asm__("" : "+v"(sums));
    return sums;
}

INLINE Bits add_pair_products(Bits sums, Bits a, Bits b) {
    return settled(SIMD(add_epi32)(sums, SIMD(madd_epi16)(a, b)));
}

// A lane keeps two sums of 16 bits. They may wrap on the way, but they start at minus the centre times their inputs,
// and so end within 16 * 16 * 127, or 8 * 32 * 127 for half a group at 6 bits.
INLINE __m256i byte_sums_start(__m256i input_sums, int centre) {
    return _mm256_mullo_epi16(input_sums, _mm256_set1_epi16(-centre));
}

INLINE Bits add_byte_products(Bits sums, Bits weights, Bits inputs) {
    return settled(SIMD(add_epi16)(sums, SIMD(maddubs_epi16)(weights, inputs)));
}

INLINE Bits byte_sums_end(Bits sums) { return SIMD(madd_epi16)(sums, SIMD(set1_epi16)(1)); }
