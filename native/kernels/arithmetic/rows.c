// The steps between an encoder's products, which ggml takes one value at a time. 16 divides each count.

#include "../x86/vectors.h"

// The tanh form, written as x times a sigmoid.
void gelu(const float *in, float *out, int64_t count) {
    const float slope = -2 * sqrt(2 / M_PI) * M_LOG2E;
    for (int64_t at = 0; at < count; at += LANES) {
        const Floats x = load(in + at);
        const Floats exponent = smaller(all(100), slope * x * (1 + 0.044715f * x * x));
        store(out + at, x / (1 + power_of_two(exponent)));
    }
}

void to_halves(const float *in, uint16_t *out, int64_t count) {
    for (int64_t at = 0; at < count; at += LANES) store_halves(out + at, load(in + at));
}

// To a mean of 0 and a variance of 1.
void normalise(const float *in, float *out, int64_t count, float epsilon) {
    Floats sums = all(0), squares = all(0);
    for (int64_t at = 0; at < count; at += LANES) sums += load(in + at);
    const float mean = sum_of(sums) / count;
    for (int64_t at = 0; at < count; at += LANES) {
        const Floats centred = load(in + at) - mean;
        squares += centred * centred;
    }
    const float scale = 1 / sqrtf(sum_of(squares) / count + epsilon);
    for (int64_t at = 0; at < count; at += LANES) store(out + at, (load(in + at) - mean) * scale);
}
