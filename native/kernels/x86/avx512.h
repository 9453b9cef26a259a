// What is particular to AVX-512: 32 registers of 16 lanes.

#pragma once

#define SIMD(operation) _mm512_##operation

typedef __m512 Floats;
typedef __m512i Bits;

INLINE Floats load_halves(const void *halves) { return _mm512_cvtph_ps(_mm256_loadu_si256(halves)); }
INLINE void store_halves(void *halves, Floats x) { _mm256_storeu_si256(halves, _mm512_cvtps_ph(x, 0)); }
INLINE Bits load_shorts(const void *shorts) { return _mm512_cvtepu16_epi32(_mm256_loadu_si256(shorts)); }
INLINE Bits load_bytes(const void *bytes) { return _mm512_cvtepu8_epi32(_mm_loadu_si128(bytes)); }
INLINE Bits table_of(__m128i bytes) { return _mm512_broadcast_i32x4(bytes); }
INLINE void store_shorts(void *shorts, Bits x) { _mm256_storeu_si256(shorts, _mm512_cvtsepi32_epi16(x)); }

INLINE __m256 upper_lanes(Floats x) { return _mm512_extractf32x8_ps(x, 1); }

// Eight lanes with the same sum, or the same largest value.
INLINE __m256 folded_by_sum(Floats x) { return _mm512_castps512_ps256(x) + upper_lanes(x); }
INLINE __m256 folded_by_largest(Floats x) { return _mm256_max_ps(_mm512_castps512_ps256(x), upper_lanes(x)); }
