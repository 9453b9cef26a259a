// What is particular to AVX2: 16 registers of 8 lanes.

#pragma once

#define SIMD(operation) _mm256_##operation

typedef __m256 Floats;
typedef __m256i Bits;

INLINE Floats load_halves(const void *halves) { return _mm256_cvtph_ps(_mm_loadu_si128(halves)); }
INLINE void store_halves(void *halves, Floats x) { _mm_storeu_si128(halves, _mm256_cvtps_ph(x, 0)); }
INLINE Bits load_shorts(const void *shorts) { return _mm256_cvtepu16_epi32(_mm_loadu_si128(shorts)); }
INLINE Bits load_bytes(const void *bytes) { return _mm256_cvtepu8_epi32(_mm_loadl_epi64(bytes)); }
INLINE Bits table_of(__m128i bytes) { return _mm256_set_m128i(bytes, bytes); }

INLINE void store_shorts(void *shorts, Bits x) {
    _mm_storeu_si128(shorts, _mm_packs_epi32(_mm256_castsi256_si128(x), _mm256_extracti128_si256(x, 1)));
}

// Eight lanes with the same sum, or the same largest value.
INLINE __m256 folded_by_sum(Floats x) { return x; }
INLINE __m256 folded_by_largest(Floats x) { return x; }
