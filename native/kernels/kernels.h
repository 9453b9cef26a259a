// What a set of kernels offers. Nothing here knows ggml's structs or an instruction set.
//
// Every thread of a team calls a kernel with the same arguments. A kernel need not wait for the others at its end.

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "team.h"

enum {
    PANEL = 2 * LANES,  // rows of weights that are multiplied together; the build defines a register's LANES
    GROUP = 32,         // activations that share a scale
};

// The block formats of GGUF files.
typedef enum { Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, IQ4_NL, Q4_K, Q5_K, Q6_K, IQ4_XS, MXFP4, F16, BF16, FORMATS } Format;

// For a switch that makes the format a constant.
#define EACH_FORMAT(DO) DO(Q4_0) DO(Q4_1) DO(Q5_0) DO(Q5_1) DO(Q8_0) DO(IQ4_NL) DO(MXFP4) \
                        DO(Q4_K) DO(Q5_K) DO(Q6_K) DO(IQ4_XS) DO(F16) DO(BF16)

// A block holds its values in single bytes, halves of 16 bits and words of 32. The bytes and halves mostly scale it.
typedef struct {
    int values, bytes, halves, words;
} Layout;

static const Layout LAYOUTS[FORMATS] = {
    [Q4_0] = {32, 0, 1, 4},   [Q4_1] = {32, 0, 2, 4},     [Q5_0] = {32, 0, 1, 5},   [Q5_1] = {32, 0, 2, 5},
    [Q8_0] = {32, 0, 1, 8},   [IQ4_NL] = {32, 0, 1, 4},   [Q4_K] = {256, 0, 2, 35}, [Q5_K] = {256, 0, 2, 43},
    [Q6_K] = {256, 0, 1, 52}, [IQ4_XS] = {256, 0, 2, 33}, [MXFP4] = {32, 1, 0, 4},  [F16] = {32, 0, 32, 0},
    [BF16] = {32, 0, 32, 0},
};

INLINE bool is_unscaled(Format format) { return format == F16 || format == BF16; }
INLINE size_t bytes_before_words(Format format) { return LAYOUTS[format].bytes + 2 * LAYOUTS[format].halves; }
INLINE size_t block_bytes(Format format) { return bytes_before_words(format) + 4 * LAYOUTS[format].words; }
INLINE size_t row_bytes(Format format, int64_t width) { return width / LAYOUTS[format].values * block_bytes(format); }

typedef struct {
    Format format;
    int64_t height, width;
    char *data;
    bool packed;  // its whole panels are; rows left over stay as they are in the file
} Weights;

// panels.c: between the file's layout and the kernels', which takes the same room.
void pack_panel(Format, int64_t width, int rows, const char *stored, char *panel);
void pack(Weights *);
void unpack(Weights *);
void read_row(const Weights *, int64_t row, char *stored);

typedef struct {
    Weights weights;
    int64_t columns;
    const float *inputs;  // [columns, width]
    float *outputs;       // [columns, height]
} Product;

size_t product_scratch(const Product *, int threads);
void multiply(const Team *, const Product *);

// As `multiply` for the highest outputs of each column. The others come from `rough`, the same weights at fewer bits.
size_t shortlist_scratch(const Product *, int threads);
void multiply_shortlist(const Team *, const Product *, const Weights *rough);

enum { SMALL_ROWS = 4 };  // multiplied together

typedef struct {
    int64_t height, width, columns;  // SMALL_ROWS divides the height, and LANES the width
    const float *weights;            // [height, width]
    const float *inputs;             // [columns, width]
    float *outputs;                  // [columns, height]
} SmallProduct;

void multiply_small(const Team *, const SmallProduct *);

// A mixture of experts: each token is multiplied by the few matrices that it has chosen.
typedef struct {
    Weights weights;  // packed, with the experts one below another
    int64_t experts, tokens;
    int64_t choices;       // of each token
    const char *chosen;    // [tokens, choices] 32-bit numbers of experts
    size_t chosen_stride;  // bytes from one token's to the next's
    bool shares_input;     // among a token's choices
    const float *inputs;   // [tokens, 1 or choices, width]
    float *outputs;        // [tokens, choices, an expert's height]
} Mixture;

size_t mixture_scratch(const Mixture *, int threads);
void multiply_mixture(const Team *, const Mixture *);

// A convolution, once its patches are laid out as rows.
typedef struct {
    int64_t height, width, columns;
    const uint16_t *patches;  // [height, width] halves
    const uint16_t *filters;  // [columns, width] halves
    float *outputs;           // [columns, height]
} Convolution;

size_t convolution_scratch(const Convolution *, int threads);
void convolve(const Team *, const Convolution *);

// [slices, heads, tokens or cells, values]. Strides are in bytes, and 0 where one entry serves a whole axis.
typedef struct {
    char *data;
    size_t slice, head, row;
} Heads;

typedef struct {
    int64_t slices, tokens, cells;
    int64_t heads, sharing;  // heads of keys, and the heads of queries that use each
    int64_t key_width, value_width;
    float scale, soft_cap;     // a cap of 0 is none
    Heads queries, outputs;    // floats
    Heads keys, values, mask;  // halves; the mask may have no data
    const int32_t *cell_rows;  // [slices, cells]: the row that holds each cell, or -1. NULL: they are in order.
} Attention;

size_t attention_scratch(const Attention *, int threads);
void attend(const Team *, const Attention *);

// Runs of floats, for one thread each. `out` may be an input.
void gelu(const float *in, float *out, int64_t count);
void to_halves(const float *in, uint16_t *out, int64_t count);
void normalise(const float *in, float *out, int64_t count, float epsilon);
