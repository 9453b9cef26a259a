// Attention for many queries: a prompt, a picture or a window of speech.
//
// The cache is first rounded to 16-bit integers. Then a panel of queries goes through it, one in each lane, so that
// the softmax needs no sum across lanes, and the scores never leave the first-level cache.

#include "attention.h"

#include <string.h>

enum { MANY_QUERIES = 12 };  // from here on, rounding the cache pays

// A tile of one head's cells. Its keys follow it as [cells, pairs], and then its values as [pairs of cells, values].
typedef struct {
    float key_scales[TILE], value_scales[TILE];
    Pair pairs[];
} Tile;

// The softmax so far.
typedef struct {
    Lanes best, total;
} Running;

static size_t tile_bytes(const Attention *a) {
    return sizeof(Tile) + TILE * (a->key_width + a->value_width) * sizeof(int16_t);
}

static int64_t tiles_of(const Attention *a) { return parts_of(a->cells, TILE); }
static Pair *values_of(const Attention *a, Tile *tile) { return tile->pairs + TILE * a->key_width / 2; }

size_t attention_scratch(const Attention *a, int threads) {
    return queries_of(a) < MANY_QUERIES ? 0 : a->slices * a->heads * tiles_of(a) * tile_bytes(a);
}

// The scale that takes a value's largest part to the full length.
static float value_scale(const uint16_t *value, int64_t width) {
    Floats largest = all(0);
    for (int64_t at = 0; at < width; at += LANES) largest = larger(largest, magnitude(load_halves(value + at)));
    return largest_of(largest) / FULL_LENGTH;
}

static void round_tile(const Attention *a, Place place, int64_t first, Tile *tile) {
    for (int cell = 0; cell < TILE; cell += 2) {
        const uint16_t *values[2];
        float inverses[2];
        UNROLLED for (int c = 0; c < 2; c++) {
            const uint16_t *key = cell_in(a, a->keys, place, first + cell + c);
            Pair *key_pairs = tile->pairs + (cell + c) * a->key_width / 2;
            tile->key_scales[cell + c] = to_integers(key, true, a->key_width, key_pairs);
            values[c] = cell_in(a, a->values, place, first + cell + c);
            const float scale = value_scale(values[c], a->value_width);
            tile->value_scales[cell + c] = scale;
            inverses[c] = scale > 0 ? 1 / scale : 0;
        }
        Pair *pairs = values_of(a, tile) + cell / 2 * a->value_width;
        for (int64_t at = 0; at < a->value_width; at += LANES) {
            const Floats even = load_halves(values[0] + at) * inverses[0];
            const Floats odd = load_halves(values[1] + at) * inverses[1];
            const Bits both = paired(even, odd);
            memcpy(pairs + at, &both, sizeof both);
        }
    }
}

// The pool also holds the cells of sequences that are not in this step.
static bool is_seen(const Attention *a, Place place, int64_t first) {
    uint16_t spare[TILE];
    for (int64_t token = a->tokens - 1; token >= 0; token--)
        if (~cells_with(mask_of(a, place, token * a->sharing, first, spare), HIDDEN)) return true;
    return false;
}

static void score(const Attention *a, const Tile *tile, Range span, const Pairs *queries, const Lanes scales,
                  Lanes *scores) {
    const int64_t pairs = a->key_width / 2;
    for (int64_t cell = span.start; cell < span.end; cell += COLUMNS) {
        Lanes dots[COLUMNS];
        dot_pairs(queries, pairs, tile->pairs + cell * pairs, pairs, 1, dots);
        UNROLLED for (int c = 0; c < COLUMNS; c++)
            UNROLLED for (int s = 0; s < SIDES; s++)
                scores[cell + c][s] = dots[c][s] * scales[s] * tile->key_scales[cell + c];
    }
    if (!a->soft_cap) return;
    for (int64_t cell = span.start; cell < span.end; cell++)
        UNROLLED for (int s = 0; s < SIDES; s++) scores[cell][s] = capped(a, scores[cell][s]);
}

static void apply_masks(const uint16_t *const *masks, uint64_t cells, Lanes *scores) {
    for (; cells; cells &= cells - 1) {
        const int cell = __builtin_ctzll(cells);
        UNROLLED for (int s = 0; s < SIDES; s++) {
            uint16_t __attribute__((vector_size(2 * LANES))) halves = {0};
            UNROLLED for (int lane = 0; lane < LANES; lane++) halves[lane] = masks[s * LANES + lane][cell];
            scores[cell][s] = masked(scores[cell][s], load_halves(&halves));
        }
    }
}

// Turns one side's scores into weights of 16 bits that add up to the full length, so that their sums fit 32 bits.
// Returns the scale that undoes it, and sets what the earlier sums must be multiplied by.
INLINE Floats weigh(const Tile *tile, Range span, Lanes *scores, int s, Running *running, Pairs *weights,
                    Floats *fading) {
    Floats best = running->best[s];
    for (int64_t cell = span.start; cell < span.end; cell += 2)
        best = larger(best, larger(scores[cell][s], scores[cell + 1][s]));
    Floats total = all(0), scaled_total = all(0);
    for (int64_t cell = span.start; cell < span.end; cell++) {
        const Floats weight = power_of_two(scores[cell][s] - best);
        // A hidden cell's scale may be infinite, and the least weights would make slow, subnormal numbers.
        const Integers negligible = weight < 0x1p-60f;
        scores[cell][s] = where(negligible, all(0), where(negligible, all(0), weight) * tile->value_scales[cell]);
        total += weight;
        scaled_total += scores[cell][s];
    }
    const Floats scale = scaled_total / FULL_LENGTH + 1e-37f;
    const Floats inverse = 1 / scale;
    for (int64_t cell = span.start; cell < span.end; cell += 2)
        weights[cell / 2].sides[s] = paired(scores[cell][s] * inverse, scores[cell + 1][s] * inverse);
    *fading = power_of_two(running->best[s] - best);
    running->best[s] = best;
    running->total[s] = running->total[s] * *fading + total;
    return scale;
}

static void mix(const Attention *a, Tile *tile, Range span, Lanes *scores, Running *running, Lanes *sums) {
    Pairs weights[TILE / 2];
    Lanes scales, fadings;
    UNROLLED for (int s = 0; s < SIDES; s++) scales[s] = weigh(tile, span, scores, s, running, weights, fadings + s);
    const Pair *values = values_of(a, tile) + span.start / 2 * a->value_width;
    for (int64_t at = 0; at < a->value_width; at += COLUMNS) {
        Lanes dots[COLUMNS];
        dot_pairs(weights + span.start / 2, (span.end - span.start) / 2, values + at, 1, a->value_width, dots);
        UNROLLED for (int c = 0; c < COLUMNS; c++)
            UNROLLED for (int s = 0; s < SIDES; s++)
                sums[at + c][s] = sums[at + c][s] * fadings[s] + dots[c][s] * scales[s];
    }
}

// The panel of queries from `query` on. Past the end, the last is done again.
static void attend_panel(const Attention *a, Place place, int64_t query, char *tiles) {
    int64_t numbers[PANEL];
    Pairs queries[a->key_width / 2];
    Lanes scales, sums[a->value_width];
    Running running;
    memset(sums, 0, sizeof sums);
    for (int lane = 0; lane < PANEL; lane++) {
        numbers[lane] = least(query + lane, queries_of(a) - 1);
        const float scale = to_lane(query_in(a, a->queries, place, numbers[lane]), false, a->key_width, queries, lane);
        scales[lane / LANES][lane % LANES] = scale * (float)(a->scale * M_LOG2E);
        running.best[lane / LANES][lane % LANES] = NO_SCORE;
        running.total[lane / LANES][lane % LANES] = 0;
    }
    for (int64_t first = 0; first < a->cells; first += TILE, tiles += tile_bytes(a)) {
        uint16_t spare[PANEL][TILE];
        const uint16_t *masks[PANEL];
        uint64_t seen = 0, open = -1;  // by any query; with no mask for all
        for (int lane = 0; lane < PANEL; lane++) {
            masks[lane] = mask_of(a, place, numbers[lane], first, spare[lane]);
            if (lane && masks[lane] == masks[lane - 1]) continue;
            seen |= ~cells_with(masks[lane], HIDDEN);
            open &= cells_with(masks[lane], 0);
        }
        if (!seen) continue;
        const Range span = span_of(seen, COLUMNS);
        Lanes scores[TILE];
        score(a, (Tile *)tiles, span, queries, scales, scores);
        apply_masks(masks, ~open & UINT64_MAX >> (TILE - span.end + span.start) << span.start, scores);
        mix(a, (Tile *)tiles, span, scores, &running, sums);
    }
    for (int lane = 0; lane < PANEL; lane++) {
        const float total = running.total[lane / LANES][lane % LANES];
        const float inverse = total ? 1 / total : 0;
        float *output = query_in(a, a->outputs, place, numbers[lane]);
        for (int64_t at = 0; at < a->value_width; at++) output[at] = sums[at][lane / LANES][lane % LANES] * inverse;
    }
}

void attend(const Team *team, const Attention *a) {
    if (queries_of(a) < MANY_QUERIES) return attend_few(team, a);
    const int64_t places = a->slices * a->heads, tiles = tiles_of(a);
    const Range own = share_of(team, places * tiles);
    for (int64_t at = own.start; at < own.end; at++) {  // the heads of a cell lie together, so they go in turn
        const int64_t place = at % places, tile = at / places;
        Tile *own_tile = (Tile *)(team->scratch + (place * tiles + tile) * tile_bytes(a));
        if (is_seen(a, place_of(a, place), tile * TILE)) round_tile(a, place_of(a, place), tile * TILE, own_tile);
    }
    meet(team);

    const int64_t panels = parts_of(queries_of(a), PANEL);
    for (int64_t at; (at = claim(team)) < places * panels;) {
        const int64_t place = at / panels;
        attend_panel(a, place_of(a, place), at % panels * PANEL, team->scratch + place * tiles * tile_bytes(a));
    }
}
