/* The one checked path for blocks of data. The context's mutex is held throughout. */
#ifndef RK_CORE_MEMORY_H
#define RK_CORE_MEMORY_H

#include "context.h"
#include "rowkern/memory.h"

/* All zero is no block. It may be moved by assignment. */
typedef struct rk_block {
    void *data;
    size_t bytes;
    rk_device *device;
    struct rk_source *source; /* the allocator that it goes back to */
    uintptr_t ticket;         /* the allocator's own */
} rk_block;

/* Sets up and tears down a device's (or the host's) allocators. Every device of the context is open
 * while the host's heap exists. Closing accepts a heap that was never opened. */
rk_status rk_heap_open(rk_device *device, const rk_context_options *options);
void rk_heap_close(rk_device *device);

/* Sets the device's `users`, and with them its limit, unless the user gave one. */
void rk_heap_divide(rk_device *device, int users);

/* Gives back the device's spares and all that its allocators hold idle, also on a dead device. */
void rk_heap_trim(rk_device *device);

/* RK_OK, or RK_ELEAK with the labels and sizes of the vectors and raw allocations that remain. */
rk_status rk_memory_leaks(rk_context *context);

/* Allocates `bytes` (1 or more), ready in the order of the main stream. Under pressure it finishes
 * pending frees, trims, calls rk_evict and retries; RK_ENOMEM then says who holds the memory. */
rk_status rk_block_new(rk_device *device, size_t bytes, const char *label, rk_block *block);

/* Memory that the runtime keeps for itself, straight from the driver and outside the limit: small
 * reports on the device (RK_MEMORY_PLAIN), or staging buffers for it (RK_MEMORY_PINNED). */
rk_status rk_block_new_reserved(rk_device *device, rk_memory_kind kind, size_t bytes,
                                const char *label, rk_block *block);

/* Frees behind the work on the main stream, also on a dead device, and zeroes `block`. Accepts no
 * block, and leaves the thread's error alone. Host blocks must have no copy in flight. */
void rk_block_free(rk_block *block);

/* The driver takes memory of its own to load and launch code. If `*status` says that it found none,
 * this gives some back, and returns whether to try again. `tries` counts up from 0. */
bool rk_heap_yield(rk_device *device, int tries, rk_status *status);

/* The bytes that could be allocated on the device now, without evicting. They may lie in pieces,
 * and a user's allocator may have fewer. */
rk_status rk_heap_room(rk_device *device, size_t *bytes);

/* Buffers that a device keeps between calls, so that a repeated call allocates nothing: a launch's
 * scratch, and pinned memory for streaming. Taking one hands over the kept block, or a new one if
 * that is absent or too small. Kept blocks are freed by trimming and under pressure. */
typedef enum rk_spare { RK_SPARE_SCRATCH, RK_SPARE_STAGING, RK_SPARES } rk_spare;
rk_status rk_spare_take(rk_device *device, rk_spare which, size_t bytes, rk_block *block);
void rk_spare_return(rk_device *device, rk_spare which, rk_block *block);

#endif
