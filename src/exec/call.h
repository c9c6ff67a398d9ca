/* A call of rk_transform: its arguments bound and checked, and a launch made from them. */
#ifndef RK_EXEC_CALL_H
#define RK_EXEC_CALL_H

#include "executor.h"
#include "vector/claim.h"

typedef struct rk_bound_call {
    rk_platform *platform;
    rk_ranks *ranks; /* those that its folds are over, or NULL */
    const rk_kernel *kernel;
    const char *args;
    rk_run_options options;
    rk_job job; /* has the label and the range */
    int64_t width;

    /* The vectors, each once. A table is needed whole on every device; the others line up. */
    int count;
    rk_claim claims[RK_MAX_ARGS];
    bool table[RK_MAX_ARGS];
    bool bins[RK_MAX_ARGS]; /* a table of words, of which each device fills a slice */
    uint64_t blank;         /* the devices whose next launch must clear a histogram's sums */

    /* What the plan promises a row of an indexed kernel, as in an rk_launch. */
    int64_t granularity, halos[RK_MAX_ARGS];

    /* For each argument: its vector's number or -1, and its half of a pair (0, 1) or -1. */
    int8_t use[RK_MAX_ARGS], half[RK_MAX_ARGS];
} rk_bound_call;

/* Checks all that no other thread can change. */
rk_status rk_call_bind(rk_bound_call *call, const rk_executor *executor, const rk_kernel *kernel,
                       rk_range range, const void *args, const rk_run_options *options);

/* Its part for RK_ROW_LIST and RK_ROW_COUNT, once the vectors are bound. */
rk_status rk_call_bind_row_list(rk_bound_call *call);

/* Checks the vectors' rows, once they are claimed. */
rk_status rk_call_check_rows(const rk_bound_call *call);

/* The rows of a table that a device needs. */
static inline rk_interval rk_call_table_rows(const rk_bound_call *call, int use, int device)
{
    const int64_t rows = call->claims[use].vector->rows;
    if (!call->bins[use] || call->platform->count <= 1)
        return (rk_interval){0, rows};
    const int64_t each = rows / call->platform->count, first = rk_most(device, 0) * each;
    return (rk_interval){first, first + each};
}

/* From the first to the last of the range's rows that lie `within`. */
rk_interval rk_call_rows(const rk_bound_call *call, rk_interval within);

/* Where a piece finds a vector, and the rows of it that the piece may touch. */
typedef struct rk_window {
    rk_slab slab;
    rk_interval rows;
} rk_window;

/* Makes the launch for `rows`, which come from rk_call_rows, with one window for each vector. */
void rk_call_launch(const rk_bound_call *call, rk_interval rows, const rk_window *windows,
                    rk_launch *launch);

#endif
