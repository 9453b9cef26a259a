// What the kernels know of ggml: the leading fields of its structs, in the releases that __init__.py lists.

#include <immintrin.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")

enum { F32 = 0, F16 = 1, Q8_0 = 8 };  // of enum ggml_type
enum { BLOCK = 32 };                  // Q8_0 values that share a scale

typedef struct {
    uint16_t scale;  // half precision
    int8_t values[BLOCK];
} Block;

typedef struct Tensor {
    int type;
    void *buffer;
    int64_t shape[4];  // the fastest axis first
    size_t stride[4];  // bytes
    int op, op_params[16], flags;
    struct Tensor *sources[10], *view_of;
    size_t view_offset;
    char *data;
} Tensor;

typedef struct {
    int thread, threads;
    size_t scratch_size;
    void *scratch, *pool;
} Params;

typedef struct {
    void (*multiply)(const Params *, Tensor *result);
    void (*barrier)(void *pool);
    void (*quantise)(const float *, Block *, int64_t count);
} Ggml;

typedef struct {
    int64_t start, end;
} Range;

INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// This thread's part of `count` things.
INLINE Range share_of(const Params *params, int64_t count) {
    return (Range){count * params->thread / params->threads, count * (params->thread + 1) / params->threads};
}

// Every thread of ggml's pool calls these. They return false, having done nothing, for a product not theirs.
bool multiply_q8(const Ggml *, const Params *, Tensor *result);
bool multiply_attention(const Params *, Tensor *result);
