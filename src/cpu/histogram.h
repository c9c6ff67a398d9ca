/* The CPU schedule of histogram kernels. A batch of rows is first listed by group, run by run, and
 * then each group's rows are summed. */
#ifndef RK_CPU_HISTOGRAM_H
#define RK_CPU_HISTOGRAM_H

#include <pthread.h>
#include <stdatomic.h>

#include "device/device.h"
#include "rowkern/backend/bins.h"
#include "threads.h"

/* rk_cpu_scratch and rk_cpu_run for such a kernel. */
size_t rk_histogram_scratch(const rk_launch *launch, int threads);
void rk_histogram_run(const rk_kernel *kernel, rk_tile_function function, const rk_launch *launch,
                      int level, int threads);

/* ---- Between the two steps ---- */

enum { RK_COLUMN_LOCKS = 64 };

typedef int32_t rk_narrow_pair __attribute__((vector_size(8), may_alias));

typedef struct rk_batch {
    const rk_launch *launch;
    rk_tile_function function;
    int level, parts;
    int32_t layer;
    int64_t first, rows; /* within the piece */
    int64_t groups, run_rows, runs;

    /* Run r has room for its rows' numbers and pairs from r * run_rows on. There those of group g
     * begin at offsets[r * (groups + 1) + g]. */
    int32_t *indices;
    rk_narrow_pair *pairs;
    int32_t *offsets;
    int64_t *before; /* how many of the batch's rows the earlier groups have */
    char *workspaces;
    size_t workspace; /* bytes for each part */

    pthread_mutex_t mutex; /* for the piece's report */
    pthread_mutex_t column_locks[RK_COLUMN_LOCKS];
    atomic_uint taken[RK_MAX_THREADS]; /* see shares.h */
} rk_batch;

/* `index` is the row's within the batch. */
void rk_batch_reject(rk_batch *batch, int64_t index, int32_t site, double value, const char *rule);

/* What a run's rows put, and room for a number each. */
typedef struct rk_run_puts {
    rk_narrow_pair *pairs;
    int32_t *groups, *chosen;
    int32_t first, rows;
} rk_run_puts;

/* histogram_list.c. It overwrites the puts. */
void rk_list_by_group(const rk_batch *batch, rk_run_puts run, int32_t *offsets);

/* histogram_sum.c */
size_t rk_batch_sum_workspace(const rk_launch *launch, int parts);
void rk_batch_sum(void *data, int part, int parts);

#endif
