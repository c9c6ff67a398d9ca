/* Large copies to and from pageable memory. The driver would stage them on one thread, at a
 * fraction of the bus's speed. Here the host's threads fill or empty one slot of a pinned ring
 * while the others cross the bus. */
#include "base/rowset.h"
#include "cpu/cpu.h"
#include "gpu.h"
#include "memory/memory.h"

enum { SLOT_BYTES = 8 << 20, LEAST_BYTES = 2 << 20 };

/* A piece is as many whole lines as fit a slot, or a part of one line. */
typedef struct ring {
    rk_device *device;
    CUstream stream;
    rk_transfer whole;
    rk_block pinned;
    size_t piece_bytes, piece_lines, pieces_in_line, pieces;
} ring;

static bool is_upload(const rk_transfer *transfer)
{
    return transfer->from.device->index == RK_HOST;
}

static void divide(ring *r)
{
    rk_transfer *t = &r->whole;
    if (t->to.pitch == t->bytes && t->from.pitch == t->bytes) {
        t->bytes *= t->lines;
        t->lines = 1;
    }
    r->piece_bytes = (size_t)rk_least((int64_t)t->bytes, SLOT_BYTES);
    r->piece_lines = SLOT_BYTES / r->piece_bytes;
    r->pieces_in_line = (t->bytes - 1) / r->piece_bytes + 1;
    r->pieces = ((t->lines - 1) / r->piece_lines + 1) * r->pieces_in_line;
}

/* A piece's way into its slot, or out of it. */
static rk_transfer leg(const ring *r, size_t piece, bool inward)
{
    const size_t line = piece / r->pieces_in_line * r->piece_lines;
    const size_t at = piece % r->pieces_in_line * r->piece_bytes;
    rk_transfer t = r->whole;
    t.bytes = (size_t)rk_least((int64_t)r->piece_bytes, (int64_t)(t.bytes - at));
    t.lines = (size_t)rk_least((int64_t)r->piece_lines, (int64_t)(t.lines - line));
    t.to.data = (char *)t.to.data + line * t.to.pitch + at;
    t.from.data = (char *)t.from.data + line * t.from.pitch + at;
    *(inward ? &t.to : &t.from) =
        (rk_region){r->device->platform->host,
                    (char *)r->pinned.data + piece % RK_CUDA_SLOTS * SLOT_BYTES, t.bytes};
    return t;
}

static CUevent event_of(const ring *r, size_t piece)
{
    return rk_gpu_of(r->device)->events[RK_EVENTS + piece % RK_CUDA_SLOTS];
}

static CUresult cross_bus(const ring *r, size_t piece)
{
    const rk_transfer t = leg(r, piece, !is_upload(&r->whole));
    RK_CUDA_TRY(rk_cuda_queue_copy(rk_gpu_of(r->device), &t, r->stream));
    return rk_cuda.cuEventRecord(event_of(r, piece), r->stream);
}

static void copy_on_host(const ring *r, size_t piece)
{
    const rk_transfer t = leg(r, piece, is_upload(&r->whole));
    rk_cpu_copy(&t, r->device->platform->threads);
}

/* Each turn ends the piece that had a slot, and begins the next one in it. */
static CUresult pass_through(const ring *r)
{
    const bool upload = is_upload(&r->whole);
    for (size_t piece = 0; piece < r->pieces + RK_CUDA_SLOTS; piece++) {
        if (piece >= RK_CUDA_SLOTS) {
            RK_CUDA_TRY(rk_cuda.cuEventSynchronize(event_of(r, piece)));
            if (!upload)
                copy_on_host(r, piece - RK_CUDA_SLOTS);
        }
        if (piece < r->pieces) {
            if (upload)
                copy_on_host(r, piece);
            RK_CUDA_TRY(cross_bus(r, piece));
        }
    }
    return CUDA_SUCCESS;
}

bool rk_cuda_staging_pays(rk_device *device, const rk_transfer *transfer)
{
    const rk_region *host = is_upload(transfer) ? &transfer->from : &transfer->to;
    return transfer->bytes * transfer->lines >= LEAST_BYTES && host->device->index == RK_HOST &&
           rk_cuda_locate(device, host->data) == RK_OWNER_HOST;
}

rk_status rk_cuda_copy_staged(rk_device *device, void *stream, const rk_transfer *transfer)
{
    ring r = {.device = device, .stream = stream, .whole = *transfer};
    divide(&r);
    /* Pinning is slow, so a single piece takes no more than the next power of two. */
    size_t bytes = r.pieces == 1 ? LEAST_BYTES : (size_t)RK_CUDA_SLOTS * SLOT_BYTES;
    while (r.pieces == 1 && bytes < transfer->bytes * transfer->lines)
        bytes *= 2;
    const rk_status status = rk_spare_take(device, RK_SPARE_STAGING, bytes, &r.pinned);
    if (status != RK_OK && status != RK_ENOMEM)
        return status;
    CUresult result = rk_cuda_push(device);
    if (result == CUDA_SUCCESS) {
        result = r.pinned.data ? pass_through(&r)
                               : rk_cuda_queue_copy(rk_gpu_of(device), transfer, stream);
        if (result != CUDA_SUCCESS)
            rk_cuda.cuStreamSynchronize(stream); /* pieces may still be using the ring */
        rk_cuda_pop(result);
    }
    if (r.pinned.data)
        rk_spare_return(device, RK_SPARE_STAGING, &r.pinned);
    return rk_cuda_check(device, "a copy", result);
}
