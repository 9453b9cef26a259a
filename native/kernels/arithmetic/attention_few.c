// Attention for a few queries, as when a token is decoded. Memory sets the pace, so the cache is read once, as it
// lies, for up to 4 queries that share it.

#include <string.h>

#include "attention.h"

enum {
    QUERIES = 4,
    KEYS = 2,  // scored at once: with 4 queries, 8 sums
};

// The softmax so far.
typedef struct {
    float best, total;
} Running;

INLINE void prefetch_row(const uint16_t *row, int64_t width) {
    for (int64_t at = 0; at < width; at += CACHE_LINE / 2) __builtin_prefetch(row + at, 0, INTO_L1);
}

// Meanwhile it asks for these cells' values, and for the next tile's keys.
INLINE void score(const Attention *a, Place place, int64_t first, Range span, const float *const *queries, int count,
                  float scores[QUERIES][TILE]) {
    for (int64_t cell = span.start; cell < span.end; cell += KEYS) {
        const uint16_t *keys[KEYS];
        UNROLLED for (int k = 0; k < KEYS; k++) {
            keys[k] = cell_in(a, a->keys, place, first + cell + k);
            prefetch_row(cell_in(a, a->values, place, first + cell + k), a->value_width);
            prefetch_row(cell_in(a, a->keys, place, first + cell + k + TILE), a->key_width);
        }
        Floats sums[QUERIES][KEYS] = {0};
        for (int64_t at = 0; at < a->key_width; at += LANES)
            UNROLLED for (int k = 0; k < KEYS; k++) {
                const Floats key = load_halves(keys[k] + at);
                UNROLLED for (int q = 0; q < count; q++) sums[q][k] += key * load(queries[q] + at);
            }
        UNROLLED for (int q = 0; q < count; q += 2)
            store_sums(scores[q] + cell, scores[q + 1] + cell, sums[q][0], sums[q][1], sums[q + 1][0], sums[q + 1][1]);
    }
}

// Turns one query's scores into weights, and returns what its earlier sums must be multiplied by.
static float weigh(const Attention *a, Range span, const uint16_t *mask, float *scores, Running *running) {
    Floats best = all(running->best);
    for (int64_t at = span.start; at < span.end; at += LANES) {
        const Floats scaled = capped(a, load(scores + at) * (float)(a->scale * M_LOG2E));
        const Floats final = masked(scaled, load_halves(mask + at));
        store(scores + at, final);
        best = larger(best, final);
    }
    const float top = largest_of(best);
    Floats total = all(0);
    for (int64_t at = span.start; at < span.end; at += LANES) {
        const Floats weights = power_of_two(load(scores + at) - top);
        store(scores + at, weights);
        total += weights;
    }
    const float fading = power_of_two(all(running->best - top))[0];
    *running = (Running){top, running->total * fading + sum_of(total)};
    return fading;
}

// Adds the weighted values of the cells in `seen` to the outputs, `width` of their values from `at` on.
INLINE void mix(const uint16_t *const *values, uint64_t seen, int64_t at, int width, float weights[QUERIES][TILE],
                const float *fadings, float *const *outputs, int count) {
    Floats sums[QUERIES][8];
    UNROLLED for (int q = 0; q < count; q++)
        UNROLLED for (int v = 0; v < width / LANES; v++) sums[q][v] = load(outputs[q] + at + v * LANES) * fadings[q];
    for (; seen; seen &= seen - 1) {
        const int cell = __builtin_ctzll(seen);
        UNROLLED for (int v = 0; v < width / LANES; v++) {
            const Floats value = load_halves(values[cell] + at + v * LANES);
            UNROLLED for (int q = 0; q < count; q++) sums[q][v] += value * weights[q][cell];
        }
    }
    UNROLLED for (int q = 0; q < count; q++)
        UNROLLED for (int v = 0; v < width / LANES; v++) store(outputs[q] + at + v * LANES, sums[q][v]);
}

// `count` queries from `query` on, all of one token, so that they see the same cells.
INLINE void attend_together(const Attention *a, Place place, int64_t query, int count) {
    const float *queries[QUERIES];
    float *outputs[QUERIES];
    Running running[QUERIES];
    for (int q = 0; q < count; q++) {
        queries[q] = query_in(a, a->queries, place, query + q);
        outputs[q] = memset(query_in(a, a->outputs, place, query + q), 0, a->value_width * sizeof(float));
        running[q] = (Running){NO_SCORE, 0};
    }
    for (int64_t first = 0; first < a->cells; first += TILE) {
        uint16_t spare[TILE];
        const uint16_t *mask = mask_of(a, place, query, first, spare);
        const uint64_t seen = ~cells_with(mask, HIDDEN);
        if (!seen) continue;
        const Range span = span_of(seen, LANES);
        float weights[QUERIES][TILE], fadings[QUERIES];
        score(a, place, first, span, queries, count, weights);
        for (int q = 0; q < count; q++) fadings[q] = weigh(a, span, mask, weights[q], running + q);
        const uint16_t *values[TILE];
        for (int64_t cell = span.start; cell < span.end; cell++)
            values[cell] = cell_in(a, a->values, place, first + cell);
        const int widest = LANES == 16 || count == 1 ? 64 : count == 2 ? 32 : 16;  // sums in half of the registers
        int64_t at = 0;
        for (; at + widest <= a->value_width; at += widest)
            mix(values, seen, at, widest, weights, fadings, outputs, count);
        for (; at < a->value_width; at += 16) mix(values, seen, at, 16, weights, fadings, outputs, count);
    }
    for (int q = 0; q < count; q++) {
        const float inverse = running[q].total ? 1 / running[q].total : 0;
        for (int64_t at = 0; at < a->value_width; at++) outputs[q][at] *= inverse;
    }
}

void attend_few(const Team *team, const Attention *a) {
    const Range own = share_of(team, a->slices * a->heads * queries_of(a));
    for (int64_t next = own.start, count; next < own.end; next += count) {
        const Place place = place_of(a, next / queries_of(a));
        const int64_t query = next % queries_of(a);
        count = least(QUERIES, least(own.end - next, a->sharing - query % a->sharing));
        switch (count) {  // a constant count lets the sums stay in registers
            case 1: attend_together(a, place, query, 1); break;
            case 2: attend_together(a, place, query, 2); break;
            case 3: attend_together(a, place, query, 3); break;
            default: attend_together(a, place, query, 4);
        }
    }
}
