// Which of ggml's nodes the kernels take, and their tensors as a kernel's arguments.

#include "nodes.h"

#include <string.h>

enum {
    // Columns, from which it pays to pack each panel of mapped weights as it comes.
    WORTH_PACKING = 4,
    WORTH_PACKING_UNSCALED = 64,
    HIGHEST_RANK = 128,  // of a small product
    SMALL_COLUMNS = 8,
    WIDEST_HEAD = 1024,
    WIDEST_PATCH = 8192,
};

static int64_t rows_of(const Tensor *tensor) { return tensor->shape[1] * tensor->shape[2] * tensor->shape[3]; }

static bool is_dense(const Ggml *ggml, const Tensor *tensor, int type) {
    return tensor->type == type && ggml->is_contiguous(tensor);
}

static bool product_of(const Ggml *ggml, const Tensor *node, Product *product) {
    const Tensor *inputs = node->sources[1];
    *product = (Product){.columns = rows_of(inputs), .inputs = (float *)inputs->data, .outputs = (float *)node->data};
    if (node->sources[0]->shape[2] > 1 || !weights_of(node->sources[0], &product->weights)) return false;
    return is_dense(ggml, inputs, TYPE_F32) && is_dense(ggml, node, TYPE_F32);
}

static bool convolution_of(const Ggml *ggml, const Tensor *node, Convolution *c) {
    const Tensor *patches = node->sources[0], *filters = node->sources[1];
    *c = (Convolution){
        .height = patches->shape[1],
        .width = patches->shape[0],
        .columns = rows_of(filters),
        .patches = (uint16_t *)patches->data,
        .filters = (uint16_t *)filters->data,
        .outputs = (float *)node->data,
    };
    if (falls_back(THE_REST)) return false;
    if (rows_of(patches) != c->height || c->width % 16 || c->width > WIDEST_PATCH || c->columns % 4) return false;
    return is_dense(ggml, patches, TYPE_F16) && is_dense(ggml, filters, TYPE_F16) && is_dense(ggml, node, TYPE_F32);
}

static bool small_product_of(const Ggml *ggml, const Tensor *node, SmallProduct *p) {
    const Tensor *weights = node->sources[0], *inputs = node->sources[1];
    *p = (SmallProduct){
        .height = weights->shape[1],
        .width = weights->shape[0],
        .columns = rows_of(inputs),
        .weights = (float *)weights->data,
        .inputs = (float *)inputs->data,
        .outputs = (float *)node->data,
    };
    if (falls_back(THE_REST) || !is_dense(ggml, weights, TYPE_F32) || rows_of(weights) != p->height) return false;
    if (least(p->height, p->width) > HIGHEST_RANK || p->columns > SMALL_COLUMNS) return false;
    if (p->height % SMALL_ROWS || p->width % LANES) return false;
    return is_dense(ggml, inputs, TYPE_F32) && is_dense(ggml, node, TYPE_F32);
}

static ptrdiff_t product_needs(const Ggml *ggml, const Tensor *node, int threads) {
    Product product;
    Convolution convolution;
    if (small_product_of(ggml, node, &(SmallProduct){0})) return 0;
    if (!product_of(ggml, node, &product))
        return convolution_of(ggml, node, &convolution) ? convolution_scratch(&convolution, threads) : DECLINED;
    if (rough_copy_of(node->sources[0])) return shortlist_scratch(&product, threads);
    const int64_t enough = is_unscaled(product.weights.format) ? WORTH_PACKING_UNSCALED : WORTH_PACKING;
    return product.weights.packed || product.columns >= enough ? product_scratch(&product, threads) : DECLINED;
}

static void run_product(const Ggml *ggml, const Team *team, const Tensor *node) {
    Product product;
    Convolution convolution;
    const Weights *rough = rough_copy_of(node->sources[0]);
    SmallProduct small;
    if (small_product_of(ggml, node, &small)) {
        multiply_small(team, &small);
    } else if (!product_of(ggml, node, &product)) {
        convolution_of(ggml, node, &convolution);
        convolve(team, &convolution);
    } else if (rough) {
        multiply_shortlist(team, &product, rough);
    } else {
        multiply(team, &product);
    }
}

static bool mixture_of(const Ggml *ggml, const Tensor *node, Mixture *mixture) {
    const Tensor *experts = node->sources[0], *inputs = node->sources[1], *chosen = node->sources[2];
    *mixture = (Mixture){
        .experts = experts->shape[2],
        .tokens = chosen->shape[1],
        .choices = chosen->shape[0],
        .chosen = chosen->data,
        .chosen_stride = chosen->stride[1],
        .shares_input = inputs->shape[1] == 1,
        .inputs = (float *)inputs->data,
        .outputs = (float *)node->data,
    };
    if (!weights_of(experts, &mixture->weights) || experts->shape[1] % PANEL) return false;
    if (chosen->stride[0] != sizeof(int32_t)) return false;
    if (!mixture->shares_input && inputs->shape[1] != mixture->choices) return false;
    return is_dense(ggml, inputs, TYPE_F32) && is_dense(ggml, node, TYPE_F32);
}

static ptrdiff_t mixture_needs(const Ggml *ggml, const Tensor *node, int threads) {
    Mixture mixture;
    return mixture_of(ggml, node, &mixture) && mixture.weights.packed ? mixture_scratch(&mixture, threads) : DECLINED;
}

static void run_mixture(const Ggml *ggml, const Team *team, const Tensor *node) {
    Mixture mixture;
    mixture_of(ggml, node, &mixture);
    multiply_mixture(team, &mixture);
}

// A table of tokens' rows is packed where it is the output head too.
static ptrdiff_t lookup_needs(const Ggml *ggml, const Tensor *node, int threads) {
    Weights table;
    return weights_of(node->sources[0], &table) && table.packed ? 0 : DECLINED;
}

static void run_lookup(const Ggml *ggml, const Team *team, const Tensor *node) {
    Weights table;
    weights_of(node->sources[0], &table);
    const int32_t *ids = (int32_t *)node->sources[1]->data;
    char stored[row_bytes(table.format, table.width)];
    const Range own = share_of(team, rows_of(node));
    for (int64_t at = own.start; at < own.end; at++) {
        if (ids[at] < 0 || ids[at] >= table.height) __builtin_abort();  // as ggml does
        read_row(&table, ids[at], stored);
        ggml->to_floats[table.format](stored, (float *)node->data + at * table.width, table.width);
    }
}

static Heads heads_of(const Tensor *tensor) {
    if (!tensor) return (Heads){0};
    return (Heads){tensor->data, tensor->shape[3] > 1 ? tensor->stride[3] : 0, tensor->stride[2], tensor->stride[1]};
}

// ggml keeps ALiBi, attention sinks, a mask for each head and a quantised cache.
static bool attention_of(const Ggml *ggml, const Tensor *node, Attention *a) {
    const Tensor *queries = node->sources[0], *keys = node->sources[1], *values = node->sources[2];
    const Tensor *mask = node->sources[3], *sinks = node->sources[4], *cell_rows = node->sources[5];
    const float alibi = node->settings.floats[1];
    *a = (Attention){
        .slices = queries->shape[3],
        .tokens = queries->shape[1],
        .cells = cell_rows ? cell_rows->shape[0] : keys->shape[1],
        .heads = keys->shape[2],
        .sharing = queries->shape[2] / keys->shape[2],
        .key_width = keys->shape[0],
        .value_width = values->shape[0],
        .scale = node->settings.floats[0],
        .soft_cap = node->settings.floats[2],
        .queries = heads_of(queries),
        .outputs = {node->data, node->stride[3], node->stride[1], node->stride[2]},
        .keys = heads_of(keys),
        .values = heads_of(values),
        .mask = heads_of(mask),
        .cell_rows = cell_rows ? (int32_t *)cell_rows->data : NULL,
    };
    if (falls_back(ATTENTION) || alibi || sinks) return false;
    if (queries->type != TYPE_F32 || keys->type != TYPE_F16 || values->type != TYPE_F16) return false;
    if (a->key_width % 16 || a->value_width % 16) return false;
    if (a->key_width > WIDEST_HEAD || a->value_width > WIDEST_HEAD) return false;
    if (values->shape[2] != a->heads || values->shape[3] != keys->shape[3]) return false;
    if (keys->shape[3] != 1 && keys->shape[3] != a->slices) return false;
    if (cell_rows && !is_dense(ggml, cell_rows, TYPE_I32)) return false;
    if (!mask) return true;
    return mask->type == TYPE_F16 && mask->shape[2] == 1 && (mask->shape[3] == 1 || mask->shape[3] == a->slices);
}

static ptrdiff_t attention_needs(const Ggml *ggml, const Tensor *node, int threads) {
    Attention attention;
    return attention_of(ggml, node, &attention) ? attention_scratch(&attention, threads) : DECLINED;
}

static void run_attention(const Ggml *ggml, const Team *team, const Tensor *node) {
    Attention attention;
    attention_of(ggml, node, &attention);
    attend(team, &attention);
}

static ptrdiff_t rows_need(const Ggml *ggml, const Tensor *node, int result_type) {
    const Tensor *source = node->sources[0];
    if (falls_back(THE_REST) || source->shape[0] % 16) return DECLINED;
    return is_dense(ggml, source, TYPE_F32) && is_dense(ggml, node, result_type) ? 0 : DECLINED;
}

// This thread's rows of a node's source, counted in values.
static Range values_of(const Team *team, const Tensor *node) {
    const Range rows = share_of(team, rows_of(node->sources[0]));
    return (Range){rows.start * node->sources[0]->shape[0], rows.end * node->sources[0]->shape[0]};
}

static ptrdiff_t gelu_needs(const Ggml *ggml, const Tensor *node, int threads) {
    return strcmp(ggml->describe(node), "GELU") ? DECLINED : rows_need(ggml, node, TYPE_F32);
}

static void run_gelu(const Ggml *ggml, const Team *team, const Tensor *node) {
    const Range own = values_of(team, node);
    gelu((float *)node->sources[0]->data + own.start, (float *)node->data + own.start, own.end - own.start);
}

static ptrdiff_t cast_needs(const Ggml *ggml, const Tensor *node, int threads) {
    return rows_need(ggml, node, TYPE_F16);
}

static void run_cast(const Ggml *ggml, const Team *team, const Tensor *node) {
    const Range own = values_of(team, node);
    to_halves((float *)node->sources[0]->data + own.start, (uint16_t *)node->data + own.start, own.end - own.start);
}

static ptrdiff_t norm_needs(const Ggml *ggml, const Tensor *node, int threads) {
    return rows_need(ggml, node, TYPE_F32);
}

static void run_norm(const Ggml *ggml, const Team *team, const Tensor *node) {
    const Range own = values_of(team, node);
    const float epsilon = node->settings.floats[0];
    for (int64_t at = own.start; at < own.end; at += node->shape[0])
        normalise((float *)node->sources[0]->data + at, (float *)node->data + at, node->shape[0], epsilon);
}

const Kernel KERNELS[] = {
    {"MUL_MAT", product_needs, run_product},
    {"MUL_MAT_ID", mixture_needs, run_mixture},
    {"GET_ROWS", lookup_needs, run_lookup},
    {"FLASH_ATTN_EXT", attention_needs, run_attention},
    {"UNARY", gelu_needs, run_gelu},
    {"CPY", cast_needs, run_cast},
    {"NORM", norm_needs, run_norm},
    {0},
};
const Kernel *const PRODUCT_KERNEL = &KERNELS[0];

bool multiplies_panels(const Ggml *ggml, const Tensor *node) {
    const Kernel *kernel = ggml->kernels[node->op];
    if (kernel == PRODUCT_KERNEL) return product_of(ggml, node, &(Product){0});
    return kernel && kernel->run == run_mixture && mixture_of(ggml, node, &(Mixture){0});
}

bool looks_up_panels(const Ggml *ggml, const Tensor *node) {
    const Kernel *kernel = ggml->kernels[node->op];
    if (!kernel || kernel->run != run_lookup || node->sources[0]->shape[2] > 1) return false;
    return is_dense(ggml, node->sources[1], TYPE_I32) && is_dense(ggml, node, TYPE_F32);
}
