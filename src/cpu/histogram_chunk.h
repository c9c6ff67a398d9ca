/* Adding a chunk of a group's rows to the bins of a panel of columns. */
#ifndef RK_CPU_HISTOGRAM_CHUNK_H
#define RK_CPU_HISTOGRAM_CHUNK_H

#include "histogram.h"

enum {
    RK_CHUNK_ROWS = 2048,
    RK_PANEL_COLUMNS = RK_LINE, /* at most */
    RK_LOAD_COLUMNS = 16        /* a panel begins at a multiple */
};

typedef int64_t rk_wide_pair __attribute__((vector_size(16), may_alias));

/* Its rows are appended, then their cells are gathered, and then they are added. */
typedef struct rk_chunk {
    rk_batch *batch;
    int32_t room, rows, gathered;
    int32_t *indices; /* within the batch */
    rk_narrow_pair *pairs;
    int64_t below[2], above[2]; /* no sum of some of the pairs is further from 0 */

    int32_t first, columns; /* of the panel */
    int32_t loadable;       /* how many of those can be gathered */
    const char *cells;      /* the panel's, in the batch's first row */
    int64_t pitch;          /* bytes from one of its rows to the next */
    uint64_t *words;        /* for every 8 columns, `room` rows of their cells */
    uint8_t highest[RK_PANEL_COLUMNS];
} rk_chunk;

/* Where a column's sums go. */
typedef struct rk_panel_sums {
    rk_wide_pair *bins;
    int32_t count;
} rk_panel_sums;

/* A chunk lives in so many bytes, which begin and end at a cache line. */
size_t rk_chunk_bytes(const rk_launch *launch);
void rk_chunk_open(rk_chunk *chunk, rk_batch *batch, char *memory);

/* Empties it for a panel. */
void rk_chunk_begin(rk_chunk *chunk, int32_t first, int32_t columns);

/* Takes some of `count` rows of the batch's list, and returns how many: 0 once it is full. */
int64_t rk_chunk_append(rk_chunk *chunk, int64_t from, int64_t count);

/* Gathers the cells of `next` meanwhile, which hides the wait for memory. */
void rk_chunk_add(rk_chunk *chunk, const rk_panel_sums *sums, rk_chunk *next);

#endif
