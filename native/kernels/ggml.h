// What the kernels know of ggml: the leading fields of its structs and some of its functions, in the releases that
// __init__.py lists.

#pragma once

#include "kernels.h"

enum { TYPE_F32 = 0, TYPE_F16 = 1, TYPE_I32 = 26 };  // of enum ggml_type
enum { USAGE_WEIGHTS = 1 };                          // of enum ggml_backend_buffer_usage
enum { SOURCES = 10, MOST_OPS = 128 };

// Each format's number in enum ggml_type, and the function that turns a row of it into floats.
static const struct {
    int number;
    const char *to_floats;
} TYPES[FORMATS] = {
    [Q4_0] = {2, "dequantize_row_q4_0"},
    [Q4_1] = {3, "dequantize_row_q4_1"},
    [Q5_0] = {6, "dequantize_row_q5_0"},
    [Q5_1] = {7, "dequantize_row_q5_1"},
    [Q8_0] = {8, "dequantize_row_q8_0"},
    [IQ4_NL] = {20, "dequantize_row_iq4_nl"},
    [Q4_K] = {12, "dequantize_row_q4_K"},
    [Q5_K] = {13, "dequantize_row_q5_K"},
    [Q6_K] = {14, "dequantize_row_q6_K"},
    [IQ4_XS] = {23, "dequantize_row_iq4_xs"},
    [MXFP4] = {39, "dequantize_row_mxfp4"},
    [F16] = {1, "ggml_fp16_to_fp32_row"},
    [BF16] = {30, "ggml_bf16_to_fp32_row"},
};

typedef struct Tensor {
    int type;
    void *buffer;
    int64_t shape[4];  // the fastest axis first
    size_t stride[4];  // bytes
    int op;
    union {
        int32_t integers[16];
        float floats[16];
    } settings;
    int flags;
    struct Tensor *sources[SOURCES], *view_of;
    size_t view_offset;
    char *data;
    char name[64];
    void *extra;  // for the owner of the buffer; plain memory has no use for it
} Tensor;

typedef struct {
    int capacity, count, leaves;
    Tensor **nodes;
} Graph;

typedef struct {
    size_t scratch_size;
    void *scratch;
    int threads;
    void *pool, *abort, *abort_data;
    bool reference;
} Plan;

typedef struct {
    int thread, threads;
    size_t scratch_size;
    char *scratch;
    void *pool;
} Params;

typedef struct Device {
    void *earlier_functions[9];
    bool (*supports)(struct Device *, const Tensor *node);
} Device;

// llama.cpp and whisper.cpp each bring a ggml.
typedef struct Ggml {
    Plan (*plan)(const Graph *, int threads, void *pool);
    bool (*run_repacked)(Params *, Tensor *);
    void (*barrier)(void *pool);
    const char *(*op_name)(int op);
    const char *(*describe)(const Tensor *);
    bool (*is_contiguous)(const Tensor *);
    const char *(*buffer_name)(void *buffer);
    int (*buffer_usage)(void *buffer);
    void (*to_floats[FORMATS])(const void *row, float *, int64_t count);
    void (*to_q4_0)(const float *, void *row, int64_t count);
    const struct Kernel *kernels[MOST_OPS];  // by op, since each release numbers them anew
} Ggml;
