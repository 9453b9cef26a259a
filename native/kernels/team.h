// The threads that run one kernel, and how they share out its work and its scratch space.

#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))

enum { CACHE_LINE = 64 };

typedef struct {
    int thread, threads;
    void (*barrier)(void *pool);
    void *pool;
    atomic_long *claimed;
    char *scratch;  // shared, and on a cache line's boundary
} Team;

typedef struct {
    int64_t start, end;
} Range;

INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int64_t parts_of(int64_t count, int64_t part) { return (count + part - 1) / part; }
INLINE size_t whole_lines(size_t bytes) { return parts_of(bytes, CACHE_LINE) * CACHE_LINE; }

// This thread's even part of `count` things.
INLINE Range share_of(const Team *team, int64_t count) {
    return (Range){count * team->thread / team->threads, count * (team->thread + 1) / team->threads};
}

// Waits for the other threads. After it, `claim` counts from 0.
INLINE void meet(const Team *team) {
    if (team->thread == 0) *team->claimed = 0;
    team->barrier(team->pool);
}

// The number of the next piece of work that no thread has taken.
INLINE int64_t claim(const Team *team) { return atomic_fetch_add_explicit(team->claimed, 1, memory_order_relaxed); }
