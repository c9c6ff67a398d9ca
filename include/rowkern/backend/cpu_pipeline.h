/* Software pipelining of an element kernel's tile.
 *
 * A core looks only so far ahead, so a long chain of dependent operations leaves its units idle.
 * RK_EARLY cuts the chain. Each turn of the tile runs the body once for each lead, on a different
 * chunk. That copy stores the values of its own lead and loads those of greater ones, and the
 * compiler drops the rest of it. A turn's loops are thus short, and independent of each other.
 *
 *     turn     0  1  2  3  4
 *     lead 3   a  b  c  d  e
 *     lead 2      a  b  c  d
 *     lead 1         a  b  c
 *     results           a  b */
#ifndef ROWKERN_BACKEND_CPU_PIPELINE_H
#define ROWKERN_BACKEND_CPU_PIPELINE_H

#include "abi.h"
#include "each.h"

/* A ring holds one early value of all the chunks that are under way. */
enum { RK_MOST_LEAD = 3, RK_RING = (RK_MOST_LEAD + 1) * RK_CHUNK, RK_RINGS = 12 };

/* The greatest lead, which depends on whether RK_PIPELINE is defined where the kernel stands. */
#define RK_LEAD RK_JOIN(rk_lead_with_, RK_PIPELINE)
enum {
    rk_lead_with_RK_PIPELINE = 0 /* not defined, so not replaced */,
    rk_lead_with_ = RK_MOST_LEAD
};

typedef struct rk_pipeline {
    float *slot;   /* this value's place in the first ring, or NULL to compute all in place */
    int32_t lead;  /* of the loop that is running */
    int32_t taken; /* rings, by the early values so far */
} rk_pipeline;

RK_INLINE float rk_early(rk_pipeline *pipeline, int32_t lead, float value)
{
    if (!pipeline || !pipeline->slot || pipeline->taken == RK_RINGS || lead < 1 ||
        lead > RK_MOST_LEAD)
        return value;
    float *const slot = pipeline->slot + (ptrdiff_t)RK_RING * pipeline->taken++;
    if (lead == pipeline->lead)
        *slot = value;
    return lead > pipeline->lead ? *slot : value;
}

#define RK_EARLY(lead, value) rk_early(rk_pipe, lead, value)

/* The slot of a chunk's value, when that chunk has `lead` in this turn. */
#define RK_SLOT_OF(lead, value)                                                            \
    (RK_LEAD != 0                                                                          \
         ? &rk_rings[(rk_turn + (lead)) % (RK_MOST_LEAD + 1) * RK_CHUNK + (size_t)(value)] \
         : NULL)

/* Moves the chunks on by one lead, and lets in the one that starts at `at`, or -1 for none. */
RK_INLINE void rk_admit(int64_t queue[RK_MOST_LEAD + 1], int32_t lead, int64_t at)
{
    for (int32_t k = 0; k < lead; k++)
        queue[k] = queue[k + 1];
    queue[lead] = at;
}

#define RK_PIPELINE_STATE                                                                    \
    __attribute__((aligned(RK_LINE))) float rk_rings[RK_LEAD != 0 ? RK_RINGS * RK_RING : 1]; \
    int64_t rk_queue[RK_MOST_LEAD + 1] = {-1, -1, -1, -1};

#endif
