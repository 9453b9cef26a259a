// What the two ways of attending share. Both take the cells a tile at a time, with the softmax kept up as they go, and
// pass over those that the mask hides. Scores are in powers of two.

#pragma once

#include "../x86/vectors.h"

enum { TILE = 64 };  // cells: a bit each in a uint64_t

static const uint16_t HIDDEN = 0xFC00;  // minus infinity, as a half
static const float NO_SCORE = -1e30f;   // the best before any cell; finite, so that it can be subtracted

// One head of keys in one slice. Its queries are numbered by token, then by the heads that share it.
typedef struct {
    int64_t slice, head;
} Place;

INLINE int64_t queries_of(const Attention *a) { return a->tokens * a->sharing; }
INLINE Place place_of(const Attention *a, int64_t number) { return (Place){number / a->heads, number % a->heads}; }

INLINE float *query_in(const Attention *a, Heads heads, Place place, int64_t query) {
    const int64_t head = place.head * a->sharing + query % a->sharing;
    return (float *)(heads.data + place.slice * heads.slice + head * heads.head + query / a->sharing * heads.row);
}

// Cells that are padding, or past the end, are hidden. They read as the first row.
INLINE const uint16_t *cell_in(const Attention *a, Heads heads, Place place, int64_t cell) {
    int64_t row = cell < a->cells ? cell : 0;
    if (a->cell_rows) row = a->cell_rows[place.slice * a->cells + row];
    if (row < 0) row = 0;
    return (uint16_t *)(heads.data + place.slice * heads.slice + place.head * heads.head + row * heads.row);
}

// A query's mask for the tile that begins at cell `first`. It is made in `spare` where it cannot be read whole.
INLINE const uint16_t *mask_of(const Attention *a, Place place, int64_t query, int64_t first, uint16_t spare[TILE]) {
    static const uint16_t OPEN[TILE];
    const uint16_t *mask = OPEN;
    if (a->mask.data)
        mask = (uint16_t *)(a->mask.data + place.slice * a->mask.slice + query / a->sharing * a->mask.row) + first;
    if (first + TILE <= a->cells) return mask;
    for (int cell = 0; cell < TILE; cell++) spare[cell] = first + cell < a->cells ? mask[cell] : HIDDEN;
    return spare;
}

// A bit for each cell of a tile whose mask is `value`.
INLINE uint64_t cells_with(const uint16_t *mask, uint16_t value) {
    return shorts_equal(mask, value) | (uint64_t)shorts_equal(mask + TILE / 2, value) << TILE / 2;
}

// The part of a tile that holds every cell in `seen`, in whole multiples of `step`.
INLINE Range span_of(uint64_t seen, int step) {
    return (Range){__builtin_ctzll(seen) / step * step, parts_of(TILE - __builtin_clzll(seen), step) * step};
}

INLINE Floats capped(const Attention *a, Floats scores) {
    if (!a->soft_cap) return scores;
    return hyperbolic_tangent(scores * (float)(M_LN2 / a->soft_cap)) * (float)(a->soft_cap * M_LOG2E);
}

// A hidden cell may hold anything, so its score is replaced, not added to.
INLINE Floats masked(Floats scores, Floats mask) {
    return where(mask == -INFINITY, mask, scores + mask * (float)M_LOG2E);
}

void attend_few(const Team *, const Attention *);
