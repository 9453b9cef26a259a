// Which of a graph's weights are packed. They are packed where they lie, before the first graph that multiplies by
// them, so they take no more memory. A graph that uses one in any other way gets it back as it was, for good.

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "nodes.h"

enum {
    WIDEST = 32768,         // since a panel may lie on the stack
    SMALLEST_HEAD = 16384,  // tokens; with fewer, the shortlist would be much of the head
};

// A tensor's `extra` is NULL, one of these, or the rough copy of a packed head. That lasts as long as the process.
static char PACKED, LEFT_ALONE;

static bool is_packed(const Tensor *tensor) { return tensor->extra && tensor->extra != &LEFT_ALONE; }

// A stack of matrices counts as one tall matrix, where no panel would span two of them.
bool weights_of(const Tensor *tensor, Weights *weights) {
    for (Format format = 0; format < FORMATS; format++) {
        if (TYPES[format].number != tensor->type || (falls_back(format) && !is_packed(tensor))) continue;
        const int64_t width = tensor->shape[0], height = tensor->shape[1], matrices = tensor->shape[2];
        *weights = (Weights){format, matrices * height, width, tensor->data, is_packed(tensor)};
        if (width > WIDEST || width % GROUP || tensor->shape[3] > 1) return false;
        if (is_unscaled(format) && tensor->view_of) return false;  // not weights, but a KV cache or patches
        if (tensor->stride[1] != row_bytes(format, width)) return false;
        return matrices == 1 || (height % PANEL == 0 && tensor->stride[2] == height * tensor->stride[1]);
    }
    return false;
}

const Weights *rough_copy_of(const Tensor *tensor) {
    return quartet_shortlists && is_packed(tensor) && tensor->extra != &PACKED ? tensor->extra : NULL;
}

// Not mapped from a file, not a view, and not in a buffer that ggml has repacked.
static bool is_plain_weight(const Ggml *ggml, const Tensor *tensor, Weights *weights) {
    return weights_of(tensor, weights) && tensor->buffer && !tensor->view_of &&
           ggml->buffer_usage(tensor->buffer) == USAGE_WEIGHTS && !strcmp(ggml->buffer_name(tensor->buffer), "CPU");
}

static bool is_large_head(const Tensor *tensor, const Weights *weights) {
    const bool is_head = !strcmp(tensor->name, "output.weight") || !strcmp(tensor->name, "token_embd.weight");
    const bool has_many_bits = weights->format == Q8_0 || weights->format == Q6_K || is_unscaled(weights->format);
    return is_head && has_many_bits && weights->height >= SMALLEST_HEAD;
}

// NULL when memory is short.
static Weights *copy_at_four_bits(const Ggml *ggml, const Weights *weights) {
    const size_t bytes = row_bytes(Q4_0, weights->width);
    Weights *rough = aligned_alloc(CACHE_LINE, whole_lines(CACHE_LINE + weights->height * bytes));
    if (!rough) return NULL;
    *rough = (Weights){Q4_0, weights->height, weights->width, (char *)rough + CACHE_LINE, false};
    char stored[row_bytes(weights->format, weights->width)];
    float values[weights->width];
    for (int64_t row = 0; row < weights->height; row++) {
        read_row(weights, row, stored);
        ggml->to_floats[weights->format](stored, values, weights->width);
        ggml->to_q4_0(values, rough->data + row * bytes, weights->width);
    }
    pack(rough);
    return rough;
}

static void restore_if_used_otherwise(const Ggml *ggml, const Tensor *node) {
    for (int index = 0; index < SOURCES; index++) {
        Tensor *source = node->sources[index];
        Weights weights;
        if (!source || source->type == TYPE_F32 || source->extra == &LEFT_ALONE) continue;
        if (index == 0 && (multiplies_panels(ggml, node) || looks_up_panels(ggml, node))) continue;
        if (!is_plain_weight(ggml, source, &weights)) continue;
        if (weights.packed) unpack(&weights);
        source->extra = &LEFT_ALONE;
    }
}

static void pack_if_new(const Ggml *ggml, Tensor *tensor) {
    Weights weights;
    if (!tensor->extra && is_plain_weight(ggml, tensor, &weights)) {
        pack(&weights);
        tensor->extra = &PACKED;
    }
    if (!quartet_shortlists || tensor->extra != &PACKED) return;
    if (weights_of(tensor, &weights) && is_large_head(tensor, &weights))
        tensor->extra = (void *)copy_at_four_bits(ggml, &weights) ?: &PACKED;
}

void lay_out_weights(const Ggml *ggml, const Graph *graph) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // Whisper's lanes share their weights
    if (!quartet_packs) return;
    pthread_mutex_lock(&lock);
    for (int at = 0; at < graph->count; at++) restore_if_used_otherwise(ggml, graph->nodes[at]);
    for (int at = 0; at < graph->count; at++)
        if (multiplies_panels(ggml, graph->nodes[at])) pack_if_new(ggml, graph->nodes[at]->sources[0]);
    pthread_mutex_unlock(&lock);
}
