// A mixture of experts, as a plain product for each expert. A thread does each piece of the work alone, so that it
// never waits for the others between experts.

#include <string.h>

#include "kernels.h"

enum { GATHERED = 128 };  // the most columns in one product

static int64_t height_of(const Mixture *m) { return m->weights.height / m->experts; }
static size_t input_bytes(const Mixture *m) { return whole_lines(GATHERED * m->weights.width * sizeof(float)); }
static size_t output_bytes(const Mixture *m) { return whole_lines(GATHERED * height_of(m) * sizeof(float)); }

static size_t thread_bytes(const Mixture *m) {
    const Product largest = {.weights = m->weights, .columns = GATHERED};
    return input_bytes(m) + output_bytes(m) + product_scratch(&largest, 1);
}

size_t mixture_scratch(const Mixture *m, int threads) { return threads * thread_bytes(m); }

static void wait_for_nobody(void *pool) {}

// Some rows of an expert times `count` columns, each numbered as token * choices + choice.
static void multiply_columns(const Mixture *m, int64_t expert, Range rows, const int64_t *columns, int count,
                             char *scratch) {
    const int64_t width = m->weights.width, height = rows.end - rows.start;
    float *inputs = (float *)scratch, *outputs = (float *)(scratch + input_bytes(m));
    for (int at = 0; at < count; at++) {
        const int64_t input = m->shares_input ? columns[at] / m->choices : columns[at];
        memcpy(inputs + at * width, m->inputs + input * width, width * sizeof(float));
    }
    Weights part = m->weights;
    part.height = height;
    part.data += (expert * height_of(m) + rows.start) * row_bytes(part.format, width);
    atomic_long claimed;
    const Team alone = {0, 1, wait_for_nobody, NULL, &claimed, scratch + input_bytes(m) + output_bytes(m)};
    multiply(&alone, &(Product){part, count, inputs, outputs});
    for (int at = 0; at < count; at++)
        memcpy(m->outputs + columns[at] * height_of(m) + rows.start, outputs + at * height, height * sizeof(float));
}

static void multiply_expert(const Mixture *m, int64_t expert, Range rows, char *scratch) {
    int64_t columns[GATHERED];
    int count = 0;
    for (int64_t token = 0; token < m->tokens; token++) {
        const int32_t *chosen = (const int32_t *)(m->chosen + token * m->chosen_stride);
        for (int64_t choice = 0; choice < m->choices; choice++) {
            if (chosen[choice] == expert) columns[count++] = token * m->choices + choice;
            if (count < GATHERED) continue;
            multiply_columns(m, expert, rows, columns, count, scratch);
            count = 0;
        }
    }
    if (count) multiply_columns(m, expert, rows, columns, count, scratch);
}

void multiply_mixture(const Team *team, const Mixture *m) {
    const int64_t panels = height_of(m) / PANEL;
    // Where few experts are chosen, each is cut into parts, so that every thread has work.
    const int64_t parts = least(panels, parts_of(2 * team->threads, least(m->experts, m->tokens * m->choices)));
    meet(team);
    for (int64_t piece; (piece = claim(team)) < m->experts * parts;) {
        const int64_t part = piece % parts;
        const Range rows = {panels * part / parts * PANEL, panels * (part + 1) / parts * PANEL};
        multiply_expert(m, piece / parts, rows, team->scratch + team->thread * thread_bytes(m));
    }
}
