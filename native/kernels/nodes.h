// Between ggml's nodes and the kernels.

#pragma once

#include "ggml.h"

#define EXPORTED __attribute__((visibility("default")))

static const ptrdiff_t DECLINED = -1;

typedef struct Kernel {
    const char *op;
    ptrdiff_t (*scratch)(const Ggml *, const Tensor *node, int threads);  // bytes, or DECLINED to leave it to ggml
    void (*run)(const Ggml *, const Team *, const Tensor *node);
} Kernel;

extern const Kernel KERNELS[];  // ends with an empty one
extern const Kernel *const PRODUCT_KERNEL;

enum { ATTENTION = FORMATS, THE_REST };  // kinds of work, after the product of each format

// Set from Python.
extern EXPORTED unsigned quartet_fallbacks;  // a bit for each kind of work that is left to ggml
extern EXPORTED bool quartet_reserves;       // a model is loading whose weights will be packed
extern EXPORTED bool quartet_packs;          // weights may be packed where they lie: nothing but the CPU reads them
extern EXPORTED bool quartet_shortlists;     // only the leading logits need be exact
extern EXPORTED bool quartet_skips;          // no product's result will be used

INLINE bool falls_back(int work) { return quartet_fallbacks >> work & 1; }

// Whether the node is a product, or a lookup of rows, that could run on its first source were that packed.
bool multiplies_panels(const Ggml *, const Tensor *node);
bool looks_up_panels(const Ggml *, const Tensor *node);

// weights.c
bool weights_of(const Tensor *, Weights *);
const Weights *rough_copy_of(const Tensor *);
void lay_out_weights(const Ggml *, const Graph *);
