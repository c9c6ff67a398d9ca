/* Where a computation of several passes runs. Left to itself, each pass would choose anew. */
#ifndef RK_PRIMITIVES_PLACEMENT_H
#define RK_PRIMITIVES_PLACEMENT_H

#include "base/error.h"
#include "context/context.h"
#include "rowkern/transform.h"

typedef struct rk_placement {
    rk_context *context;
    int devices; /* 0 on the host */
    /* Device d works on the rows [offsets[d], offsets[d + 1]). */
    int64_t rows, offsets[RK_MAX_DEVICES + 1];
    int64_t halo;
    rk_run_options options; /* the caller's, without a distribution or RK_ASYNC */
} rk_placement;

/* The placement where a transform of `lead` would run under `options`, which may be NULL. */
rk_status rk_placement_of(rk_vector *lead, const rk_run_options *options, rk_placement *placement);

/* The ranks that its folds are over, or NULL. */
static inline rk_ranks *rk_placement_ranks(const rk_placement *placement)
{
    return rk_ranks_of(placement->context, &placement->options);
}

/* The same devices with the same shares, working on blocks of `size` rows. */
rk_placement rk_placement_blocks(const rk_placement *placement, int64_t size);

/* Shares another number of rows equally among the devices that have some. */
rk_status rk_placement_resize(rk_placement *placement, int64_t rows);

/* All of the rows on the device that has most of them. Returns that device, or RK_HOST. */
int rk_placement_on_one_device(rk_placement *placement);

/* The placement's distribution, which points into it. */
rk_distribution rk_placement_distribution(const rk_placement *placement);

/* For a kernel that has no folds, rejects no row and uses none of the caller's vectors: it is not
 * waited for, and may reshard whatever the caller's options say. */
enum { RK_QUEUED = 1 << 16 };

/* Runs a kernel on all of the placement's rows. Of `flags`, RK_ASYNC and RK_QUEUED count. */
rk_status rk_placement_run(const rk_placement *placement, const rk_kernel *kernel, const void *args,
                           unsigned flags);
#define RK_RUN(placement, kernel, ...) \
    rk_placement_run(placement, &kernel##_kernel, &(kernel##_args){__VA_ARGS__}, 0)
#define RK_QUEUE(placement, kernel, ...) \
    rk_placement_run(placement, &kernel##_kernel, &(kernel##_args){__VA_ARGS__}, RK_QUEUED)

/* Waits for what the caller's streams hold now, which is all that a call that blocks owes them. */
rk_status rk_placement_follow_streams(const rk_placement *placement);

/* Makes `*vector`, with the placement's rows, unless it exists already. */
rk_status rk_placement_vector(const rk_placement *placement, rk_type type, int64_t width,
                              const char *label, rk_vector **vector);

/* Zeroed memory through the checked path, for free(); NULL after RK_ENOMEM. */
void *rk_placement_calloc(const rk_placement *placement, int64_t count, size_t size);

/* The same, not cleared, for an array that may be large and is written whole. */
void *rk_placement_malloc(rk_context *context, int64_t count, size_t size);

/* A vector's description; all zero for NULL. */
rk_vector_info rk_describe(rk_vector *vector);

/* Frees vectors that the library made for itself, and leaves the thread's error alone. */
void rk_discard(rk_vector **vectors, int count);

#endif
