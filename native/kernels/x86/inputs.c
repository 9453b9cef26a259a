// Rounding activations to 8 bits, as ggml does, or to 16 for weights that have as many.

#include "../arithmetic/product.h"
#include "../arithmetic/slabs.h"

// A group as 16-bit integers.
typedef __m256i Shorts[2];

INLINE float round_group(const float *values, Shorts shorts) {
    Floats largest = all(0);
    UNROLLED for (int at = 0; at < GROUP; at += LANES) largest = larger(largest, magnitude(load(values + at)));
    const float top = largest_of(largest);
    const float inverse = top ? 127 / top : 0;
    UNROLLED for (int half = 0; half < 2; half++) {
        const __m256i low = _mm256_cvtps_epi32(_mm256_loadu_ps(values + 16 * half) * inverse);
        const __m256i high = _mm256_cvtps_epi32(_mm256_loadu_ps(values + 16 * half + 8) * inverse);
        shorts[half] = _mm256_permute4x64_epi64(_mm256_packs_epi32(low, high), 0xD8);
    }
    return _cvtsh_ss(_cvtss_sh(top / 127, 0));
}

INLINE void lay_out_wide(const Shorts shorts, Input *input) {
    input->scale /= 256;  // see `values_of`
    UNROLLED for (int half = 0; half < 2; half++) {
        const __m256i even_then_odd = _mm256_shufflehi_epi16(_mm256_shufflelo_epi16(shorts[half], 0xD8), 0xD8);
        _mm256_storeu_si256((__m256i *)input->pairs + half, even_then_odd);
    }
}

INLINE void lay_out_narrow(Format format, const Shorts shorts, Input *input) {
    const __m256i bytes = _mm256_permute4x64_epi64(_mm256_packs_epi16(shorts[0], shorts[1]), 0xD8);
    _mm256_storeu_si256((__m256i *)input->quads, bytes);
    // Each word ends with two sums: of the first two bytes of every quad, and of the last two.
    __m256i sums = _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes);
    sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0x4E));
    sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0xB1));
    if (method_of(format) != SPLIT) sums = _mm256_add_epi16(sums, _mm256_permute2x128_si256(sums, sums, 1));
    const __v8si starts = (__v8si)byte_sums_start(sums, centre_of(format));
    input->starts[0] = starts[0];
    input->starts[1] = starts[4];
    input->total = input->scale * (((__v16hi)sums)[0] + ((__v16hi)sums)[1]);
}

void round_inputs(Format format, const float *values, Input *inputs, int64_t groups) {
    for (int64_t group = 0; group < groups; group++) {
        if (is_unscaled(format)) {
            inputs[group].scale = to_integers(values + group * GROUP, false, GROUP, inputs[group].pairs);
            continue;
        }
        Shorts shorts;
        inputs[group].scale = round_group(values + group * GROUP, shorts);
        if (method_of(format) == WIDE) lay_out_wide(shorts, inputs + group);
        else lay_out_narrow(format, shorts, inputs + group);
    }
}
