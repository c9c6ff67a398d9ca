/* Features as bins: what a tree is grown on. */
#ifndef RK_TREES_BINNED_H
#define RK_TREES_BINNED_H

#include "rowkern/vector.h"

/* The most bins that all features together may have: a node's pairs are one row of a vector. */
enum { RK_MOST_BINS = RK_MAX_WIDTH / 2 - 32 };

/* All but `rows`, `first_row` and the vectors is the same on every rank. */
typedef struct rk_binned {
    rk_context *context;
    int64_t rows;      /* on this rank */
    int64_t first_row; /* how many rows the lower ranks have */
    int32_t features;

    /* Feature f has the bins [starts[f], starts[f + 1]), one at least. The first value_bins[f] of
     * them hold values, in ascending order. A dense feature with gaps has one more, for those. So
     * has every categorical one if some rows have no weight: those may have gaps, or codes beyond
     * the others', which count as gaps. */
    int32_t *starts, *value_bins;
    /* A categorical feature's bin is its category. */
    bool *categorical;
    /* The least value that each bin takes; -infinity for a feature's first. */
    float *cuts;

    /* One of these two is NULL. `cells` is RK_U8 or RK_U16 and row-major. It has each feature's bin
     * counted from the feature's start, and zeros up to a multiple of 16 bytes. `entries` is RK_I32
     * and has a row for each value that is present, in any order: its row, and its bin among all
     * features'. */
    rk_vector *cells, *entries;
    /* NULL, or the entries lie in blocks of rows, and within a block in bands of features. It is
     * RK_I64, with a row for each band and one beyond the last: the first feature, and then the
     * first entry in each block. */
    rk_vector *bands;
} rk_binned;

#endif
