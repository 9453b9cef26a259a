// Stands in for three of ggml's functions: the one that a loader asks where weights may lie, the one that plans a
// graph, and the one that is offered each node first.
// The dynamic linker binds a name to its first definition in the process, so a ggml that is loaded after this library
// calls the functions below in place of its own.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

#include "nodes.h"

unsigned quartet_fallbacks;
bool quartet_reserves, quartet_packs, quartet_shortlists, quartet_skips;
EXPORTED atomic_long quartet_nodes_run;  // read from Python, as proof that the kernels are in use

static void look_up(Ggml *ggml, void *library) {
    *ggml = (Ggml){
        .plan = dlsym(library, "ggml_graph_plan"),
        .run_repacked = dlsym(library, "ggml_cpu_extra_compute_forward"),
        .barrier = dlsym(library, "ggml_barrier"),
        .op_name = dlsym(library, "ggml_op_name"),
        .describe = dlsym(library, "ggml_op_desc"),
        .is_contiguous = dlsym(library, "ggml_is_contiguous"),
        .buffer_name = dlsym(library, "ggml_backend_buffer_name"),
        .buffer_usage = dlsym(library, "ggml_backend_buffer_get_usage"),
        .to_q4_0 = dlsym(library, "quantize_row_q4_0"),
    };
    for (Format format = 0; format < FORMATS; format++)
        ggml->to_floats[format] = dlsym(library, TYPES[format].to_floats);
    for (const Kernel *kernel = KERNELS; kernel->op; kernel++) {
        int op = 0;
        while (strcmp(ggml->op_name(op), kernel->op)) op++;
        ggml->kernels[op] = kernel;
    }
}

// The ggml that a call came from. Each hook remembers its last.
typedef struct {
    void *caller;
    Ggml ggml;
} Known;

static const Ggml *ggml_of(void *caller, Known *known) {
    if (caller != known->caller) {
        Dl_info where;
        dladdr(caller, &where);
        look_up(&known->ggml, dlopen(where.dli_fname, RTLD_NOW | RTLD_NOLOAD));
        known->caller = caller;
    }
    return &known->ggml;
}

static ptrdiff_t scratch_for(const Ggml *ggml, const Tensor *node, int threads) {
    const Kernel *kernel = ggml->kernels[node->op];
    return kernel ? kernel->scratch(ggml, node, threads) : DECLINED;
}

// A loader tries each of ggml's repacked layouts for a tensor, and plain memory last. Refusing the layouts keeps that
// one tensor for the kernels. Formats that fall back are still repacked.
EXPORTED bool ggml_backend_dev_supports_op(Device *device, const Tensor *node) {
    static _Thread_local Known known;
    if (quartet_reserves) {
        const Ggml *ggml = ggml_of(device->supports, &known);
        void *buffer = multiplies_panels(ggml, node) ? node->sources[0]->buffer : NULL;
        if (buffer && strcmp(ggml->buffer_name(buffer), "CPU")) return false;
    }
    return device->supports(device, node);
}

// ggml's scratch space is made to hold a line for the team's count, and then any kernel's needs, both aligned.
EXPORTED Plan ggml_graph_plan(const Graph *graph, int threads, void *pool) {
    static _Thread_local Known known;
    const Ggml *ggml = ggml_of(__builtin_return_address(0), &known);
    Plan plan = ggml->plan(graph, threads, pool);
    lay_out_weights(ggml, graph);
    for (int at = 0; at < graph->count; at++) {
        const size_t needed = 2 * CACHE_LINE + scratch_for(ggml, graph->nodes[at], plan.threads);
        if (needed > plan.scratch_size) plan.scratch_size = needed;
    }
    return plan;
}

EXPORTED bool ggml_cpu_extra_compute_forward(Params *params, Tensor *node) {
    static _Thread_local Known known;
    const Ggml *ggml = ggml_of(__builtin_return_address(0), &known);
    if (quartet_skips && ggml->kernels[node->op] == PRODUCT_KERNEL && ggml->is_contiguous(node)) {
        // Zeros, since whatever lay there could put NaN in the KV cache, which no mask hides.
        if (params->thread == 0) memset(node->data, 0, node->shape[3] * node->stride[3]);
        return true;
    }
    if (ggml->run_repacked(params, node)) return true;
    if (scratch_for(ggml, node, params->threads) == DECLINED) return false;
    char *aligned = (char *)whole_lines((size_t)params->scratch);
    const Team team = {
        .thread = params->thread,
        .threads = params->threads,
        .barrier = ggml->barrier,
        .pool = params->pool,
        .claimed = (atomic_long *)aligned,
        .scratch = aligned + CACHE_LINE,
    };
    ggml->kernels[node->op]->run(ggml, &team, node);
    if (params->thread == 0) atomic_fetch_add_explicit(&quartet_nodes_run, 1, memory_order_relaxed);
    return true;
}
