/* The context's insides. One mutex guards them, its devices' and its vectors'. */
#ifndef RK_CORE_CONTEXT_H
#define RK_CORE_CONTEXT_H

#include <pthread.h>

#include "device.h"

enum { RK_LABEL_LENGTH = 64, RK_PLACES = RK_MAX_DEVICES + 1 };

struct rk_context {
    pthread_mutex_t mutex;
    pthread_cond_t changed; /* a vector's claim or a job was let go */
    int references;         /* the caller's, one for each vector, one for each raw allocation */
    bool freed;             /* the caller's reference is gone */

    rk_device *host, *devices; /* devices[RK_HOST] is the host */
    int count;
    bool automatic;
    char reason[RK_MESSAGE_LENGTH];
    const rk_context_options *options; /* only while the devices are being opened */
    int threads, cpu_level;            /* the host's open sets these */
    const char *cpu_level_name;
    bool synchronous; /* wait after every launch, for debugging */

    rk_error fatal; /* what killed the devices */
    rk_fault fault;
    rk_counters counters;

    rk_vector *vectors; /* linked through the vectors */
    uint64_t clock;     /* advances as each operation on vectors begins and ends */
    const struct rk_eviction_policy *eviction;
    struct rk_jobs *jobs;
    struct rk_cache_entry *cache; /* the most recently used first */
    bool cache_closed;
    struct rk_allocation_log *log;
    struct rk_trace *trace;
    rk_context *next_watched; /* fork.c */
    bool held_for_fork;
    struct rk_ranks *ranks; /* NULL unless there are several */
    bool counted;           /* census.c */

    rk_device places[RK_PLACES];
};

static inline void rk_context_lock(rk_context *context)
{
    pthread_mutex_lock(&context->mutex);
}

static inline void rk_context_unlock(rk_context *context)
{
    pthread_mutex_unlock(&context->mutex);
}

/* Drops a reference and the mutex. The last reference closes the context. */
void rk_context_unlock_and_drop(rk_context *context);

/* Replaces the armed fault; NULL disarms. */
rk_status rk_fault_arm(rk_context *context, const rk_fault *given);

/* Counts one operation (an RK_FAULT_ bit) on `device` against the armed fault. */
rk_status rk_fault_check(rk_device *device, unsigned operation);

/* The checked path for bookkeeping memory, which free() releases. `context` may be NULL; otherwise
 * its mutex is held. Both return NULL after setting RK_ENOMEM. */
void *rk_calloc(rk_context *context, size_t count, size_t size);
void *rk_realloc(rk_context *context, void *old, size_t count, size_t size);

/* rk_calloc for a table that is read at random: no record of 32 or 64 bytes straddles two cache
 * lines, and a large table lies in huge pages where the system has them. */
void *rk_calloc_table(rk_context *context, size_t count, size_t size);

#endif
