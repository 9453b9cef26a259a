// The parts of a product that the shortlist is built from.

#pragma once

#include "vectors.h"

// A group of activations, rounded to 8 bits and laid out for one format.
typedef struct {
    float scale;
    union {
        Pair pairs[GROUP / 2];  // wide: in the order of a slab's values
        struct {
            Pair quads[GROUP / 4];
            Pair starts[2];  // of the 16-bit sums, for the group or for each half: minus the centre times the inputs
            float total;     // of the inputs, for the offset to multiply
        };
    };
} Input;

void round_inputs(Format, const float *values, Input *inputs, int64_t groups);

// Panel `index` times a few columns, read straight from the weights. `outputs` is the whole [columns, height].
void multiply_panel(const Weights *, int64_t index, const Input *inputs, int64_t columns, float *outputs);
