/* Finding room for a call's vectors. They are first tried whole. If that fails, the narrow ones
 * stay whole, and of the wide ones the first rows stay and the rest is streamed. Boosting passes
 * over the same rows again and again, and a fixed part that stays saves what a cache with any
 * eviction order would not. */
#include "piece.h"
#include "vector/coherence.h"
#include "vector/evict.h"
#include "vector/storage.h"

enum {
    /* A piece of this size keeps the bus busy, and larger ones only cost memory. */
    PIECE_BYTES = 32 << 20,
    /* A user's allocator or another process may leave less room than there seems to be. Each
     * further attempt counts on half as much. */
    ATTEMPTS = 24
};

/* Of the room that there seems to be; the rest is for rounding and a launch's scratch. */
static const double USABLE = 0.9, SCRATCH = 1.0 / 32;

/* A call may choose where an owned, unlocked vector's rows lie. */
static bool movable(const rk_bound_call *call, int use)
{
    const rk_vector *vector = call->claims[use].vector;
    return !call->table[use] && !vector->borrowed && !rk_vector_locked(vector);
}

static int64_t granule_of(const rk_bound_call *call, const rk_plan *plan)
{
    return call->kernel->shape == RK_SHAPE_INDEXED
               ? rk_least(plan->partition.granularity, RK_MAX_ROWS)
               : 1;
}

/* The bytes for one row of the vectors that are streamed for `rows`. */
static size_t streamed_row_bytes(const rk_bound_call *call, const rk_share *share)
{
    size_t bytes = 0;
    for (int u = 0; u < call->count; u++)
        if (rk_share_streams(call, share, u, share->rows))
            bytes += rk_vector_row_bytes(call->claims[u].vector);
    return bytes;
}

/* Sizes the ring for pieces of about `piece_bytes`; 0 means one piece. */
static void size_ring(const rk_bound_call *call, const rk_plan *plan, rk_share *share,
                      size_t piece_bytes)
{
    const size_t row_bytes = streamed_row_bytes(call, share);
    const int64_t granule = granule_of(call, plan), all = rk_length(share->rows);
    int64_t rows = row_bytes && piece_bytes ? (int64_t)(piece_bytes / row_bytes) : all;
    /* Pieces of whole cache lines keep 16-byte accesses possible. */
    rows = rows >= all
               ? all
               : rk_most(granule == 1 && rows > 64 ? rows / 64 * 64 : rows / granule * granule,
                         granule);
    share->piece_rows = rows;
    /* Uncut, an indexed kernel would need its whole shard, however few rows it runs on. */
    share->cut = rows < all || (piece_bytes && call->kernel->shape == RK_SHAPE_INDEXED) ||
                 (share->resident_end > share->rows.begin && share->resident_end < share->rows.end);
    share->slots = !row_bytes ? 0 : share->cut ? RK_PIPELINE_DEPTH : 1;
    share->slot_bytes = 0;
    for (int u = 0; u < call->count; u++) {
        if (!rk_share_streams(call, share, u, share->rows))
            continue;
        int64_t reach = rk_length(rk_plan_reach(call, plan, share, u, share->rows));
        if (share->cut) {
            const int64_t halo = call->kernel->shape == RK_SHAPE_INDEXED
                                     ? rk_plan_partition_of(call, plan, u).halo
                                     : 0;
            reach = rk_least(reach, rows + granule - 1 + 2 * halo);
        }
        share->slot_bytes += rk_ring_bytes(call->claims[u].vector, reach);
    }
}

/* Once a launch is queued it is too late to choose another plan, so the scratch is found now. */
static rk_status allocate_buffers(const rk_bound_call *call, const rk_plan *plan, rk_share *share)
{
    if (share->slots)
        RK_TRY(rk_block_new(share->device, (size_t)share->slots * share->slot_bytes,
                            "streaming buffers", &share->ring));
    const rk_status status = rk_piece_reserve(call, plan, share);
    if (status != RK_OK)
        rk_block_free(&share->ring);
    return status;
}

/* Vectors that the call cannot move are streamed, unless they are on the device already. */
static void find_always_streamed(const rk_bound_call *call, const rk_plan *plan, rk_share *share)
{
    share->always_streamed = share->never_streamed = 0;
    share->cut = false;
    share->resident_end = share->rows.end;
    for (int u = 0; u < call->count; u++) {
        const rk_copy *copy = &call->claims[u].vector->copies[share->device->index];
        if (!call->table[u] && !movable(call, u) &&
            !rk_covers(copy->slab.held, rk_plan_reach(call, plan, share, u, share->rows)))
            share->always_streamed |= (uint32_t)1 << u;
    }
}

static rk_status evict_movable(const rk_bound_call *call, rk_device *device)
{
    for (int u = 0; u < call->count; u++)
        if (movable(call, u))
            RK_TRY(rk_evict_vector(call->claims[u].vector, device));
    return RK_OK;
}

/* What cannot be streamed: the reports and the tables. */
static rk_status reserve_fixed(const rk_bound_call *call, rk_device *device)
{
    RK_TRY(rk_jobs_reserve(call->job.jobs, device));
    for (int u = 0; u < call->count; u++) {
        rk_vector *vector = call->claims[u].vector;
        const rk_interval all = rk_call_table_rows(call, u, device->index);
        if (call->table[u] && !rk_covers(vector->copies[device->index].slab.held, all))
            RK_TRY(rk_vector_hold(vector, device->index, all));
    }
    return RK_OK;
}

/* A locked vector cannot be evicted, so a block that it was given in vain would stay in the way.
 * One with no current row is not what the lock's holder is reading. */
static void drop_unused(const rk_bound_call *call, const rk_device *device)
{
    for (int u = 0; u < call->count; u++) {
        rk_vector *vector = call->claims[u].vector;
        rk_copy *copy = &vector->copies[device->index];
        if (!call->table[u] && rk_vector_locked(vector) && copy->block.data && !copy->valid.count)
            rk_vector_drop(vector, copy);
    }
}

/* While there is room, an indexed kernel is cut only if the call says that its rows stand alone.
 * Such are the passes over a table, where smaller pieces are as quick and have less to pin. */
static size_t piece_bytes_with_room(const rk_bound_call *call, const rk_share *share)
{
    const rk_distribution *given = call->options.distribution;
    if (call->kernel->shape != RK_SHAPE_INDEXED)
        return PIECE_BYTES;
    return share->always_streamed && given && given->granularity == 1 ? PIECE_BYTES / 2 : 0;
}

static rk_status reserve_whole(const rk_bound_call *call, rk_plan *plan)
{
    uint64_t needed = 0;
    for (int s = 0; s < plan->count; s++)
        needed |= (uint64_t)1 << plan->shares[s].device->index;
    for (int u = 0; u < call->count; u++) {
        if (call->table[u] || call->claims[u].vector->borrowed)
            continue;
        const rk_partition partition = rk_plan_partition_of(call, plan, u);
        const rk_interval doomed = {call->job.range.begin,
                                    call->claims[u].access == RK_WRITE ? call->job.range.end : 0};
        const rk_status status =
            rk_vector_distribute(call->claims[u].vector, &partition, needed, doomed);
        if (status != RK_ELOCKED)
            RK_TRY(status);
    }
    for (int s = 0; s < plan->count; s++) {
        rk_share *share = &plan->shares[s];
        find_always_streamed(call, plan, share);
        size_ring(call, plan, share, piece_bytes_with_room(call, share));
        RK_TRY(allocate_buffers(call, plan, share));
    }
    return RK_OK;
}

static bool streamed_before(const rk_bound_call *call, const rk_plan *plan)
{
    for (int u = 0; u < call->count; u++)
        for (int s = 0; s < plan->count; s++) {
            const rk_copy *copy = &call->claims[u].vector->copies[plan->shares[s].device->index];
            if (copy->partial || (copy->history.passes && movable(call, u)))
                return true;
        }
    return false;
}

/* Whether the plan may give a vector its first rows alone. */
static bool divisible(const rk_bound_call *call, const rk_share *share, int use)
{
    return movable(call, use) && !(share->never_streamed >> use & 1);
}

/* What the divisible vectors of some width take. */
typedef struct demand {
    uint32_t vectors;
    size_t narrowest, widest, row_bytes; /* in a row */
    double whole, for_others;
} demand;

static demand demand_of(const rk_bound_call *call, const rk_plan *plan, const rk_share *share,
                        size_t least_width, size_t most_width)
{
    demand d = {.narrowest = SIZE_MAX};
    for (int u = 0; u < call->count; u++) {
        const rk_vector *vector = call->claims[u].vector;
        const size_t bytes = rk_vector_row_bytes(vector);
        if (!divisible(call, share, u) || bytes < least_width || bytes > most_width)
            continue;
        d.vectors |= (uint32_t)1 << u;
        d.narrowest = bytes < d.narrowest ? bytes : d.narrowest;
        d.widest = bytes > d.widest ? bytes : d.widest;
        d.row_bytes += bytes;
        d.whole +=
            (double)bytes * (double)rk_length(rk_plan_reach(call, plan, share, u, share->rows));
        const double others = (double)rk_room_for_others(vector, share->device);
        d.for_others = others > d.for_others ? others : d.for_others;
    }
    return d;
}

/* Narrow vectors tend to be the arguments of many kernels, with which they would otherwise have a
 * different part resident each time. They stay whole, narrowest first, as far as `room` goes.
 * Returns their bytes. */
static double keep_narrow(const rk_bound_call *call, const rk_plan *plan, rk_share *share,
                          size_t most_width, double room)
{
    for (double taken = 0;;) {
        const size_t width = demand_of(call, plan, share, 0, most_width).narrowest;
        const demand next = demand_of(call, plan, share, width, width);
        if (!next.vectors || taken + next.whole > room)
            return taken;
        share->never_streamed |= next.vectors;
        taken += next.whole;
    }
}

static double ring_bytes(const rk_share *share)
{
    return (double)share->slots * (double)share->slot_bytes;
}

/* Sets never_streamed, resident_end and the ring so that they fit `budget` bytes. */
static void divide_budget(const rk_bound_call *call, const rk_plan *plan, rk_share *share,
                          double budget)
{
    if (!rk_plan_cuttable(call, plan)) {
        size_ring(call, plan, share, 0);
        return;
    }
    const size_t narrow = demand_of(call, plan, share, 0, SIZE_MAX).widest / 2;
    /* The ring takes room from the resident rows, which matters less the fewer of them fit. */
    const double wide = demand_of(call, plan, share, narrow + 1, SIZE_MAX).whole;
    const double piece = budget / (wide > 3 * budget || wide == 0 ? 8 : 48);
    const size_t piece_bytes = piece < PIECE_BYTES ? (size_t)piece + 1 : PIECE_BYTES;
    double left = budget - keep_narrow(call, plan, share, narrow,
                                       budget - RK_PIPELINE_DEPTH * (double)piece_bytes);
    const demand rest = demand_of(call, plan, share, 0, SIZE_MAX);
    left -= rest.for_others;
    size_ring(call, plan, share, piece_bytes);
    if (rest.whole + ring_bytes(share) <= left || !rest.vectors)
        return;

    share->resident_end = share->rows.begin;
    size_ring(call, plan, share, piece_bytes);
    const double halos = rest.whole - (double)rest.row_bytes * (double)rk_length(share->rows);
    const double rows =
        (left - ring_bytes(share) - (halos < budget / 8 ? halos : 0)) / (double)rest.row_bytes;
    const int64_t unit = granule_of(call, plan) > 1 ? granule_of(call, plan) : 64;
    const int64_t end =
        rk_least(share->rows.begin + (rows > 0 ? (int64_t)rows : 0), share->rows.end - 1);
    share->resident_end = rk_most(end / unit * unit, share->rows.begin);
    size_ring(call, plan, share, piece_bytes);
}

/* Room is never quite the same twice, so what an earlier pass left is kept if it is near enough. */
static void keep_resident(const rk_bound_call *call, const rk_plan *plan, rk_share *share)
{
    const rk_interval planned = {share->rows.begin, share->resident_end};
    const int64_t granule = granule_of(call, plan), near = rk_length(planned) / 16;
    int64_t kept = share->rows.end;
    for (int u = 0; u < call->count && planned.end < share->rows.end; u++) {
        const rk_copy *copy = &call->claims[u].vector->copies[share->device->index];
        if (!divisible(call, share, u) || !copy->partial)
            continue;
        const rk_interval reach = rk_plan_reach(call, plan, share, u, planned);
        const int64_t lacking = reach.end - copy->slab.held.end;
        if (copy->slab.held.begin <= reach.begin && lacking >= -near && lacking <= near)
            kept = rk_least(kept, planned.end - lacking);
    }
    if (kept < share->rows.end)
        share->resident_end = rk_most(kept / granule * granule, share->rows.begin);
}

static rk_status reserve_share(const rk_bound_call *call, const rk_plan *plan, rk_share *share,
                               double trust)
{
    rk_device *device = share->device;
    size_t room;
    RK_TRY(rk_heap_room(device, &room));
    double bytes = (double)room + (double)rk_evictable(device);
    for (int u = 0; u < call->count; u++)
        bytes += movable(call, u)
                     ? (double)call->claims[u].vector->copies[device->index].block.bytes
                     : 0;
    find_always_streamed(call, plan, share);
    divide_budget(call, plan, share, bytes * USABLE * trust);
    keep_resident(call, plan, share);
    share->most_scratch = share->slots ? (size_t)(bytes * SCRATCH) + 1 : 0;

    /* Every block that does not suit goes before any new one comes. */
    rk_interval wanted[RK_MAX_ARGS];
    for (int u = 0; u < call->count; u++) {
        rk_vector *vector = call->claims[u].vector;
        const rk_interval held = vector->copies[device->index].slab.held;
        const rk_interval resident = {
            share->rows.begin, divisible(call, share, u) ? share->resident_end : share->rows.end};
        wanted[u] = rk_length(resident) ? rk_plan_reach(call, plan, share, u, resident) : resident;
        if (movable(call, u) &&
            (!rk_covers(held, wanted[u]) ||
             rk_length(held) > rk_length(wanted[u]) + rk_length(wanted[u]) / 16))
            RK_TRY(rk_evict_vector(vector, device));
    }
    for (int u = 0; u < call->count; u++) {
        rk_vector *vector = call->claims[u].vector;
        rk_copy *copy = &vector->copies[device->index];
        if (!movable(call, u))
            continue;
        if (!rk_covers(copy->slab.held, wanted[u]))
            RK_TRY(rk_vector_hold(vector, device->index, wanted[u]));
        vector->partition = rk_plan_partition_of(call, plan, u);
        copy->partial =
            copy->block.data &&
            !rk_covers(copy->slab.held, rk_partition_stored(&vector->partition, device->index));
    }
    return allocate_buffers(call, plan, share);
}

static rk_status reserve_in_part(const rk_bound_call *call, const rk_plan *plan, rk_share *share)
{
    rk_status status = RK_ENOMEM;
    drop_unused(call, share->device);
    for (int attempt = 0; attempt < ATTEMPTS && status == RK_ENOMEM; attempt++) {
        /* The second attempt is as bold as the first, but on a device cleared of the call's blocks,
         * which may have been in each other's way. */
        if (attempt > 0)
            RK_TRY(evict_movable(call, share->device));
        status =
            reserve_share(call, plan, share, attempt ? 2.0 / (double)((int64_t)1 << attempt) : 1);
        const bool least = share->resident_end == share->rows.begin && !share->never_streamed &&
                           share->piece_rows <= granule_of(call, plan);
        if (attempt > 0 && (least || !rk_plan_cuttable(call, plan)))
            break;
    }
    for (int u = 0; status == RK_OK && u < call->count; u++)
        if (movable(call, u))
            rk_note_pass(call->claims[u].vector, share->device,
                         rk_share_streams(call, share, u, share->rows));
    return status;
}

rk_status rk_plan_reserve(const rk_bound_call *call, rk_plan *plan)
{
    for (int s = 0; s < plan->count; s++) {
        rk_device *device = plan->shares[s].device;
        rk_status status = reserve_fixed(call, device);
        if (status == RK_ENOMEM) {
            RK_TRY(evict_movable(call, device));
            status = reserve_fixed(call, device);
        }
        RK_TRY(status);
    }
    const rk_status status = streamed_before(call, plan) ? RK_ENOMEM : reserve_whole(call, plan);
    if (status != RK_ENOMEM)
        return status;
    rk_plan_release(plan);
    for (int s = 0; s < plan->count; s++)
        RK_TRY(reserve_in_part(call, plan, &plan->shares[s]));
    return RK_OK;
}

void rk_plan_release(rk_plan *plan)
{
    for (int s = 0; s < plan->count; s++)
        if (plan->shares[s].ring.data)
            rk_block_free(&plan->shares[s].ring);
}
