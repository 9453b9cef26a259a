// Sums of integer products with VNNI, which multiplies and adds in one step.

#pragma once

// Products of bytes are summed in 32 bits.
enum { SUMS_WHOLE_BYTES = true };

// These two are in assembly because GCC copies the sums before and after each of its own.
INLINE Bits add_pair_products(Bits sums, Bits a, Bits b) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

INLINE Bits add_byte_products(Bits sums, Bits weights, Bits inputs) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(inputs));
    return sums;
}

INLINE __m256i byte_sums_start(__m256i input_sums, int centre) {
    return _mm256_madd_epi16(input_sums, _mm256_set1_epi16(-centre));
}

INLINE Bits byte_sums_end(Bits sums) { return sums; }
