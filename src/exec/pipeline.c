/* Streaming a share through its ring. While one piece is computed, the next is uploaded and the
 * last one downloaded, each on a stream of its own. Host memory that is not pinned passes through a
 * pinned buffer with the ring's layout, since a copy from it would block. */
#include "piece.h"
#include "vector/coherence.h"

/* An uncut piece larger than this is not worth pinning memory for. */
enum { LARGEST_STAGED_SLOT = 64 << 20 };

typedef struct pipeline {
    rk_bound_call *call;
    const rk_plan *plan;
    const rk_share *share;
    uint32_t staged; /* the vectors that go through `staging` */
    rk_block staging;
    int64_t next; /* the first row not yet queued */
    int64_t turn;
    rk_interval in_flight[RK_PIPELINE_DEPTH];
} pipeline;

/* A streamed vector's stations for one piece. `hop` is `home` unless the vector is staged. */
typedef struct route {
    rk_vector *vector;
    unsigned access;
    bool staged;
    rk_slab home, hop, ring;
} route;

static rk_copy *home_of(const rk_vector *vector)
{
    return &vector->copies[vector->home];
}

/* Returns false for a resident vector. `*at` walks through the slot. */
static bool find_route(const pipeline *p, int use, rk_interval rows, size_t *at, route *r)
{
    if (!rk_share_streams(p->call, p->share, use, rows))
        return false;
    rk_vector *vector = p->call->claims[use].vector;
    const rk_interval reach = rk_plan_reach(p->call, p->plan, p->share, use, rows);
    *r = (route){
        .vector = vector,
        .access = p->call->claims[use].access,
        .staged = p->staged >> use & 1,
        .home = home_of(vector)->slab,
        .ring = rk_slab_dense(vector, p->share->device, (char *)p->share->ring.data + *at, reach)};
    r->hop = r->staged ? rk_slab_dense(vector, r->home.device, (char *)p->staging.data + *at, reach)
                       : r->home;
    *at += rk_ring_bytes(vector, rk_length(reach));
    return true;
}

static rk_status send(const route *r, rk_device *device, void *stream, const rk_slab *to,
                      const rk_slab *from)
{
    const rk_transfer transfer = rk_vector_transfer(r->vector, to, from, r->ring.held);
    return rk_device_copy(device, stream, &transfer);
}

/* Waits for the piece in a slot, and brings its staged outputs home. */
static rk_status complete(pipeline *p, int slot)
{
    rk_device *device = p->share->device;
    const rk_interval rows = p->in_flight[slot];
    if (!rk_length(rows))
        return RK_OK;
    p->in_flight[slot] = (rk_interval){0, 0};
    RK_TRY(rk_device_result(device, device->kind->reach(device, slot)));
    size_t at = (size_t)slot * p->share->slot_bytes;
    route r;
    for (int u = 0; u < p->call->count; u++)
        if (find_route(p, u, rows, &at, &r) && r.staged && (r.access & RK_WRITE))
            RK_TRY(send(&r, r.home.device, NULL, &r.home, &r.hop));
    return RK_OK;
}

/* A lone piece has no other to overlap with, and is quicker with no wait between streams. */
static void *stream_for(const rk_share *share, int purpose)
{
    const bool split =
        share->resident_end > share->rows.begin && share->resident_end < share->rows.end;
    const bool lone = !split && share->piece_rows >= rk_length(share->rows);
    return share->device->streams[lone ? RK_STREAM_MAIN : purpose];
}

static rk_status submit(pipeline *p, int slot, rk_interval rows)
{
    rk_device *device = p->share->device;
    void *own = device->streams[RK_STREAM_MAIN];
    void *up = stream_for(p->share, RK_STREAM_UPLOAD),
         *down = stream_for(p->share, RK_STREAM_DOWNLOAD);
    rk_window windows[RK_MAX_ARGS];
    route routes[RK_MAX_ARGS];
    int count = 0;
    size_t at = (size_t)slot * p->share->slot_bytes;
    for (int u = 0; u < p->call->count; u++) {
        route *r = &routes[count];
        if (!find_route(p, u, rows, &at, r)) {
            windows[u] = rk_piece_window(p->call, p->plan, p->share, u, rows);
            continue;
        }
        count++;
        windows[u] = (rk_window){r->ring, r->ring.held};
        if ((r->access & RK_READ) && r->staged)
            RK_TRY(send(r, r->home.device, NULL, &r->hop, &r->home));
        if (r->access & RK_READ)
            RK_TRY(send(r, device, up, &r->ring, &r->hop));
    }
    RK_TRY(rk_device_order(device, own, device, up));
    RK_TRY(rk_piece_run(p->call, p->share, own, rows, windows, NULL));
    RK_TRY(rk_device_order(device, down, device, own));
    for (const route *r = routes; r < routes + count; r++)
        if (r->access & RK_WRITE)
            RK_TRY(send(r, device, down, &r->hop, &r->ring));
    RK_TRY(rk_device_result(device, device->kind->record(device, down, slot)));
    p->in_flight[slot] = rows;
    return RK_OK;
}

/* Pieces end at multiples of their size, which are multiples of the granularity. */
static rk_interval next_piece(pipeline *p)
{
    const rk_share *share = p->share;
    const rk_interval rest = rk_call_rows(p->call, (rk_interval){p->next, share->rows.end});
    if (!rk_length(rest))
        return rest;
    p->next = share->piece_rows < rk_length(share->rows)
                  ? rk_least(rest.end, (rest.begin / share->piece_rows + 1) * share->piece_rows)
                  : rest.end;
    if (rest.begin < share->resident_end)
        p->next =
            share->always_streamed ? rk_least(p->next, share->resident_end) : share->resident_end;
    return rk_call_rows(p->call, (rk_interval){rest.begin, p->next});
}

static rk_status start(pipeline *p)
{
    const rk_share *share = p->share;
    rk_device *device = share->device;
    void *up = stream_for(share, RK_STREAM_UPLOAD);
    RK_TRY(rk_device_order(device, up, device, device->streams[RK_STREAM_MAIN]));
    for (int u = 0; u < p->call->count; u++) {
        const rk_slab *home = &home_of(p->call->claims[u].vector)->slab;
        if (!rk_share_streams(p->call, share, u, share->rows))
            continue;
        RK_TRY(rk_device_order(device, up, home->device, home->device->streams[RK_STREAM_MAIN]));
        if (home->device->index == RK_HOST && share->slot_bytes <= LARGEST_STAGED_SLOT &&
            device->kind->locate(device, home->data) != RK_OWNER_PINNED)
            p->staged |= (uint32_t)1 << u;
    }
    if (!p->staged)
        return RK_OK;
    /* Where no more can be pinned the copies block, which only costs their overlap. */
    const rk_status status =
        rk_spare_take(device, RK_SPARE_STAGING, share->ring.bytes, &p->staging);
    if (status == RK_ENOMEM)
        p->staged = 0;
    return status == RK_ENOMEM ? RK_OK : status;
}

/* Queues one more piece, or completes one. Sets `*busy` unless there was nothing left to do. */
static rk_status advance(pipeline *p, bool *busy)
{
    const int slot = (int)(p->turn++ % p->share->slots);
    const rk_interval rows = next_piece(p);
    RK_TRY(complete(p, slot));
    if (rk_length(rows))
        RK_TRY(submit(p, slot, rows));
    for (int s = 0; s < p->share->slots; s++)
        *busy |= rk_length(p->in_flight[s]) > 0;
    return RK_OK;
}

static rk_status run_all(pipeline *pipelines, int count)
{
    for (int s = 0; s < count; s++)
        RK_TRY(start(&pipelines[s]));
    for (bool busy = true; busy;) {
        busy = false;
        for (int s = 0; s < count; s++)
            RK_TRY(advance(&pipelines[s], &busy));
    }
    return RK_OK;
}

rk_status rk_pipeline_run(rk_bound_call *call, const rk_plan *plan)
{
    pipeline pipelines[RK_MAX_DEVICES];
    int count = 0;
    for (const rk_share *share = plan->shares; share < plan->shares + plan->count; share++)
        if (share->slots)
            pipelines[count++] =
                (pipeline){.call = call, .plan = plan, .share = share, .next = share->rows.begin};
    if (count == 0)
        return RK_OK;

    rk_error first = {0};
    rk_error_keep(&first, run_all(pipelines, count));
    for (pipeline *p = pipelines; p < pipelines + count; p++) {
        rk_device *device = p->share->device;
        for (int stream = 0; first.status != RK_OK && stream < RK_STREAMS; stream++)
            (void)rk_device_finish(device, device->streams[stream]);
        if (p->staging.data)
            rk_spare_return(device, RK_SPARE_STAGING, &p->staging);
    }
    return rk_error_raise(&first);
}
