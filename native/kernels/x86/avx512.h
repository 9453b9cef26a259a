// What is particular to AVX-512 with VNNI: 32 registers of 16 lanes, and products that are added in the same step.

#pragma once

#define SIMD(operation) _mm512_##operation

typedef __m512 Floats;
typedef __m512i Bits;

// Products of bytes are summed in 32 bits.
enum { SUMS_WHOLE_BYTES = true };

INLINE Floats load_halves(const void *halves) { return _mm512_cvtph_ps(_mm256_loadu_si256(halves)); }
INLINE void store_halves(void *halves, Floats x) { _mm256_storeu_si256(halves, _mm512_cvtps_ph(x, 0)); }
INLINE Bits table_of(__m128i bytes) { return _mm512_broadcast_i32x4(bytes); }
INLINE void store_shorts(void *shorts, Bits x) { _mm256_storeu_si256(shorts, _mm512_cvtsepi32_epi16(x)); }

INLINE __m256 upper_lanes(Floats x) { return _mm512_extractf32x8_ps(x, 1); }

// Eight lanes with the same sum, or the same largest value.
INLINE __m256 folded_by_sum(Floats x) { return _mm512_castps512_ps256(x) + upper_lanes(x); }
INLINE __m256 folded_by_largest(Floats x) { return _mm256_max_ps(_mm512_castps512_ps256(x), upper_lanes(x)); }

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
