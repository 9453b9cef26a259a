// Attention for many queries: a prompt, a picture or a window of speech.
//
// The cache is first rounded to 16-bit integers. Then 16 queries go through it together, one in each lane, so that
// the softmax needs no sum across lanes, and the scores never leave the first-level cache.

#include "attention.h"

#include <string.h>

enum { MANY_QUERIES = 12 };  // from here on, rounding the cache pays

// A tile of one head's cells. Its keys follow it as [cells, pairs], and then its values as [pairs of cells, values].
typedef struct {
    float key_scales[TILE], value_scales[TILE];
    Pair pairs[];
} Tile;

typedef __m256 Lanes[SIDES];  // a float for each of 16 queries

// The softmax so far.
typedef struct {
    Lanes best, total;
} Running;

static size_t tile_bytes(const Attention *a) { return sizeof(Tile) + TILE * (a->key_width + a->value_width) * sizeof(int16_t); }
static int64_t tiles_of(const Attention *a) { return parts_of(a->cells, TILE); }
static Pair *values_of(const Attention *a, Tile *tile) { return tile->pairs + TILE * a->key_width / 2; }

size_t attention_scratch(const Attention *a, int threads) {
    return queries_of(a) < MANY_QUERIES ? 0 : a->slices * a->heads * tiles_of(a) * tile_bytes(a);
}

// The scale that takes a value's largest part to the full length.
static float value_scale(const uint16_t *value, int64_t width) {
    __m256 largest = _mm256_setzero_ps();
    for (int64_t at = 0; at < width; at += LANES) largest = _mm256_max_ps(largest, magnitude(load_halves(value + at)));
    return largest_of(largest) / FULL_LENGTH;
}

static void round_tile(const Attention *a, Place place, int64_t first, Tile *tile) {
    for (int cell = 0; cell < TILE; cell += 2) {
        const uint16_t *values[2];
        float inverses[2];
        UNROLLED for (int c = 0; c < 2; c++) {
            const uint16_t *key = cell_in(a, a->keys, place, first + cell + c);
            tile->key_scales[cell + c] = to_integers(key, true, a->key_width, tile->pairs + (cell + c) * a->key_width / 2);
            values[c] = cell_in(a, a->values, place, first + cell + c);
            const float scale = value_scale(values[c], a->value_width);
            tile->value_scales[cell + c] = scale;
            inverses[c] = scale > 0 ? 1 / scale : 0;
        }
        Pair *pairs = values_of(a, tile) + cell / 2 * a->value_width;
        for (int64_t at = 0; at < a->value_width; at += LANES) {
            const __m256i both = paired(load_halves(values[0] + at) * inverses[0], load_halves(values[1] + at) * inverses[1]);
            _mm256_storeu_si256((__m256i *)(pairs + at), both);
        }
    }
}

static void score(const Attention *a, const Tile *tile, Range span, const Pairs *queries, const Lanes scales, Lanes *scores) {
    const int64_t pairs = a->key_width / 2;
    for (int64_t cell = span.start; cell < span.end; cell += COLUMNS) {
        Lanes dots[COLUMNS];
        dot_pairs(queries, pairs, tile->pairs + cell * pairs, pairs, 1, dots);
        UNROLLED for (int c = 0; c < COLUMNS; c++)
            UNROLLED for (int s = 0; s < SIDES; s++) scores[cell + c][s] = dots[c][s] * scales[s] * tile->key_scales[cell + c];
    }
    if (!a->soft_cap) return;
    for (int64_t cell = span.start; cell < span.end; cell++)
        UNROLLED for (int s = 0; s < SIDES; s++) scores[cell][s] = capped(a, scores[cell][s]);
}

static void apply_masks(const uint16_t *const *masks, uint64_t cells, Lanes *scores) {
    for (; cells; cells &= cells - 1) {
        const int cell = __builtin_ctzll(cells);
        UNROLLED for (int s = 0; s < SIDES; s++) {
            __v8hu halves = {0};
            UNROLLED for (int lane = 0; lane < LANES; lane++) halves[lane] = masks[s * LANES + lane][cell];
            scores[cell][s] = masked(scores[cell][s], _mm256_cvtph_ps((__m128i)halves));
        }
    }
}

// Turns one side's scores into weights of 16 bits that add up to the full length, so that their sums fit 32 bits.
// Returns the scale that undoes it, and sets what the earlier sums must be multiplied by.
INLINE __m256 weigh(const Tile *tile, Range span, Lanes *scores, int s, Running *running, Pairs *weights, __m256 *fading) {
    __m256 best = running->best[s];
    for (int64_t cell = span.start; cell < span.end; cell += 2) best = _mm256_max_ps(best, _mm256_max_ps(scores[cell][s], scores[cell + 1][s]));
    __m256 total = _mm256_setzero_ps(), scaled_total = _mm256_setzero_ps();
    for (int64_t cell = span.start; cell < span.end; cell++) {
        const __m256 weight = power_of_two(scores[cell][s] - best);
        const __m256 counts = _mm256_cmp_ps(weight, _mm256_set1_ps(0x1p-60f), _CMP_NLT_UQ);  // a hidden cell may be infinite
        scores[cell][s] = _mm256_and_ps(weight, counts) * tile->value_scales[cell];
        scores[cell][s] = _mm256_and_ps(scores[cell][s], counts);
        total += weight;
        scaled_total += scores[cell][s];
    }
    const __m256 scale = scaled_total / FULL_LENGTH + 1e-37f;
    const __m256 inverse = 1 / scale;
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
            UNROLLED for (int s = 0; s < SIDES; s++) sums[at + c][s] = sums[at + c][s] * fadings[s] + dots[c][s] * scales[s];
    }
}

// The 16 queries from `query` on. Past the end, the last is done again.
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
        round_tile(a, place_of(a, place), tile * TILE, (Tile *)(team->scratch + (place * tiles + tile) * tile_bytes(a)));
    }
    meet(team);

    const int64_t panels = parts_of(queries_of(a), PANEL);
    for (int64_t at; (at = claim(team)) < places * panels;)
        attend_panel(a, place_of(a, at / panels), at % panels * PANEL, team->scratch + at / panels * tiles * tile_bytes(a));
}
