// Laying weights out in panels.
//
// In a file, a row is a run of blocks. In a panel, the same block of all its rows is interleaved: first each byte or
// half of them all, then each word. A register then holds the same 4 bytes of several rows, so that sums never cross
// lanes, and a product reads memory as one stream.

#include <stdlib.h>
#include <string.h>

#include "kernels.h"

enum { MOST_WORDS = 52 };  // in a block

INLINE size_t halves_at(Format format) { return format == Q6_K ? 4 * LAYOUTS[format].words : 0; }
INLINE size_t words_at(Format format) { return format == Q6_K ? 0 : bytes_before_words(format); }

// Q5_0 and Q5_1 keep the fifth bit of value 4q + i in bit 4q + i. A panel wants it in byte i, as bit q.
static uint32_t reordered_bits(uint32_t bits, bool packing) {
    static const struct {
        uint32_t mask;
        int distance;
    } SWAPS[] = {{0x22222222, 1}, {0x0A0A0A0A, 3}, {0x00CC00CC, 6}, {0x0000F0F0, 12}};
    for (int step = 0; step < 4; step++) {
        const int swap = packing ? step : 3 - step;
        const uint32_t differing = (bits ^ bits >> SWAPS[swap].distance) & SWAPS[swap].mask;
        bits ^= differing | differing << SWAPS[swap].distance;
    }
    return bits;
}

// In each byte, swaps the upper `bits` of each run of 2 * `bits` with the lower ones in the word `apart` further on.
INLINE void swap_bits(uint32_t *words, int count, int apart, int bits) {
    const uint32_t lower = bits == 4 ? 0x0F0F0F0F : bits == 2 ? 0x33333333 : 0x55555555;
    for (int first = 0; first < count; first += 2 * apart)
        for (uint32_t *word = words + first; word < words + first + apart; word++) {
            const uint32_t differing = (word[0] >> bits ^ word[apart]) & lower;
            word[0] ^= differing << bits;
            word[apart] ^= differing;
        }
}

// In a file, several groups of a long block share each byte. In a panel each group has words of its own, laid out as
// in Q4_0 and Q5_0, so that constant shifts find its bits. The swaps undo themselves.
INLINE void regroup(Format format, uint32_t *words, bool packing) {
    if (format == Q5_0 || format == Q5_1) words[0] = reordered_bits(words[0], packing);
    if (format == Q4_K) swap_bits(words + 3, 32, 4, 4);
    if (format == Q5_K) {
        swap_bits(words + 3, 40, 4, 4);
        swap_bits(words + 3, 8, 2, 2);
        swap_bits(words + 3, 8, 1, 1);
    }
    if (format == Q6_K) {
        swap_bits(words, 32, 4, 4);
        swap_bits(words + 32, 16, 2, 4);
        swap_bits(words + 32, 16, 1, 2);
    }
}

INLINE void move(char *stored, char *packed, size_t bytes, bool packing) {
    memcpy(packing ? packed : stored, packing ? stored : packed, bytes);
}

INLINE void move_words(Format format, char *stored, char *packed, bool packing) {
    const int count = LAYOUTS[format].words;
    uint32_t words[MOST_WORDS];
    if (packing) {
        memcpy(words, stored, 4 * count);
        regroup(format, words, packing);
    }
    for (int w = 0; w < count; w++) move((char *)(words + w), packed + 4 * PANEL * w, 4, packing);
    if (!packing) {
        regroup(format, words, packing);
        memcpy(stored, words, 4 * count);
    }
}

// Copies one row into its lane of a panel, or back.
INLINE void move_row(Format format, int64_t width, char *stored, char *panel, int lane, bool packing) {
    const Layout layout = LAYOUTS[format];
    for (int64_t block = 0; block < width / layout.values; block++) {
        if (layout.bytes) move(stored, panel + lane, 1, packing);  // no format has both a byte and halves
        for (int h = 0; h < layout.halves; h++)
            move(stored + halves_at(format) + 2 * h, panel + 2 * (PANEL * h + lane), 2, packing);
        move_words(format, stored + words_at(format), panel + PANEL * bytes_before_words(format) + 4 * lane, packing);
        stored += block_bytes(format);
        panel += PANEL * block_bytes(format);
    }
}

// Lanes past `rows` are zero.
void pack_panel(Format format, int64_t width, int rows, const char *stored, char *panel) {
    const size_t bytes = row_bytes(format, width);
    if (rows < PANEL) memset(panel, 0, PANEL * bytes);
#define MOVE(F) case F: move_row(F, width, (char *)stored + row * bytes, panel, row, true); break;
    for (int row = 0; row < rows; row++) switch ((int)format) { EACH_FORMAT(MOVE) }
}

void read_row(const Weights *weights, int64_t row, char *stored) {
    const size_t bytes = row_bytes(weights->format, weights->width);
    const int64_t top = row - row % PANEL;
    if (weights->packed && top + PANEL <= weights->height)
        move_row(weights->format, weights->width, stored, weights->data + top * bytes, row % PANEL, false);
    else memcpy(stored, weights->data + row * bytes, bytes);
}

void pack(Weights *weights) {
    const size_t bytes = row_bytes(weights->format, weights->width);
    char copy[PANEL * bytes];
    for (int64_t top = 0; top + PANEL <= weights->height; top += PANEL) {
        memcpy(copy, weights->data + top * bytes, sizeof copy);
        pack_panel(weights->format, weights->width, PANEL, copy, weights->data + top * bytes);
    }
    weights->packed = true;
}

void unpack(Weights *weights) {
    const size_t bytes = row_bytes(weights->format, weights->width);
    char copy[PANEL * bytes];
    for (int64_t top = 0; top + PANEL <= weights->height; top += PANEL) {
        for (int row = 0; row < PANEL; row++) read_row(weights, top + row, copy + row * bytes);
        memcpy(weights->data + top * bytes, copy, sizeof copy);
    }
    weights->packed = false;
}
