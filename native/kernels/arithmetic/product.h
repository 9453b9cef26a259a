// The parts of a product that the shortlist is built from.

#pragma once

#include "../x86/vectors.h"

// A group of activations, rounded to integers and laid out for one format.
typedef struct {
    float scale;
    union {
        Pair pairs[GROUP / 2];  // in the order of a slab's values
        struct {
            Pair quads[GROUP / 4];  // the same place, for narrow formats
            Pair starts[2];         // of the sums, for the group or for each half: minus the centre times the inputs
            float total;            // of the inputs, for the offset to multiply
        };
    };
} Input;

void round_inputs(Format, const float *values, Input *inputs, int64_t groups);

// Some of a product's panels, for a few columns whose inputs are rounded already.
void multiply_panels(const Product *, const Input *inputs, Range panels);
