// Stands in for ggml's matrix product. The dynamic linker binds a name to its first definition in the process,
// so a ggml that is loaded after this library calls the function below in place of its own.

#define _GNU_SOURCE
#include <dlfcn.h>

#include "kernels.h"

// llama.cpp and whisper.cpp each bring a ggml, so its functions are looked up where the call came from.
static const Ggml *ggml_of(void *caller) {
    static _Thread_local void *last_caller;
    static _Thread_local Ggml ggml;
    if (caller != last_caller) {
        Dl_info where;
        dladdr(caller, &where);
        void *library = dlopen(where.dli_fname, RTLD_NOW | RTLD_NOLOAD);
        ggml.multiply = dlsym(library, "ggml_compute_forward_mul_mat");
        ggml.barrier = dlsym(library, "ggml_barrier");
        ggml.quantise = dlsym(library, "quantize_row_q8_0");
        last_caller = caller;
    }
    return &ggml;
}

__attribute__((visibility("default"))) void ggml_compute_forward_mul_mat(const Params *params, Tensor *result) {
    const Ggml *ggml = ggml_of(__builtin_return_address(0));
    if (!multiply_q8(ggml, params, result) && !multiply_attention(params, result)) ggml->multiply(params, result);
}
