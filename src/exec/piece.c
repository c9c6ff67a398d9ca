#include "piece.h"

/* A launch may always have the scratch of this many rows. */
enum { LEAST_ROWS_OF_SCRATCH = 16 };

rk_window rk_piece_window(const rk_bound_call *call, const rk_plan *plan, const rk_share *share,
                          int use, rk_interval rows)
{
    return (rk_window){call->claims[use].vector->copies[share->device->index].slab,
                       rk_plan_reach(call, plan, share, use, rows)};
}

rk_status rk_piece_reserve(const rk_bound_call *call, const rk_plan *plan, rk_share *share)
{
    if (call->kernel->shape != RK_SHAPE_ROW && !rk_is_histogram(call->kernel)) {
        share->most_scratch = 0;
        return RK_OK;
    }
    rk_device *device = share->device;
    rk_window windows[RK_MAX_ARGS];
    size_t at = 0;
    for (int u = 0; u < call->count; u++) {
        const rk_vector *vector = call->claims[u].vector;
        windows[u] = rk_piece_window(call, plan, share, u, share->rows);
        if (rk_share_streams(call, share, u, share->rows)) {
            windows[u].slab =
                rk_slab_dense(vector, device, (char *)share->ring.data + at, share->rows);
            at += rk_ring_bytes(vector, 1);
        }
    }
    rk_launch launch;
    rk_call_launch(call, (rk_interval){share->rows.begin, share->rows.begin + 1}, windows, &launch);
    const size_t bytes = device->kind->scratch(device, call->kernel, &launch);
    if (!bytes)
        return RK_OK;
    if (share->most_scratch && share->most_scratch < LEAST_ROWS_OF_SCRATCH * bytes)
        share->most_scratch = LEAST_ROWS_OF_SCRATCH * bytes;
    rk_block scratch;
    RK_TRY(rk_spare_take(device, RK_SPARE_SCRATCH, bytes, &scratch));
    rk_spare_return(device, RK_SPARE_SCRATCH, &scratch);
    return RK_OK;
}

static rk_status launch_on(rk_bound_call *call, rk_device *device, void *stream,
                           const rk_launch *launch)
{
    void *own = device->streams[RK_STREAM_MAIN];
    RK_TRY(rk_device_order(device, stream, device, own));
    rk_status status;
    int tries = 0;
    do
        status = rk_device_launch(device, stream, call->kernel, launch, call->job.label);
    while (rk_heap_yield(device, tries++, &status));
    rk_error first;
    first.status = RK_OK;
    rk_error_keep(&first, status);
    rk_error_keep(&first, rk_device_order(device, own, device, stream));
    return rk_error_raise(&first);
}

/* Sets `*cramped` if there was no room for the scratch, and nothing else went wrong. */
static rk_status run_rows(rk_bound_call *call, const rk_share *share, void *stream,
                          rk_interval rows, const rk_window *windows, rk_report *report,
                          bool *cramped)
{
    rk_device *device = share->device;
    rk_launch launch;
    int32_t alarm = 0;
    rk_call_launch(call, rows, windows, &launch);
    launch.piece.report = report;
    launch.piece.alarm = &alarm;
    const uint64_t own = device->index == RK_HOST ? 0 : (uint64_t)1 << device->index;
    launch.piece.blank = (call->blank & own) != 0;
    if (own)
        RK_TRY(rk_job_attach(&call->job, device, &launch.piece));

    rk_block scratch = {0};
    const size_t bytes = device->kind->scratch(device, call->kernel, &launch);
    *cramped = share->most_scratch && bytes > share->most_scratch && rk_length(rows) > 1;
    if (*cramped)
        return RK_OK;
    rk_status status = bytes ? rk_spare_take(device, RK_SPARE_SCRATCH, bytes, &scratch) : RK_OK;
    *cramped = status == RK_ENOMEM;
    RK_TRY(status);
    launch.piece.scratch = scratch.data;
    status = launch_on(call, device, stream, &launch);
    call->blank &= ~own;
    if (bytes)
        rk_spare_return(device, RK_SPARE_SCRATCH, &scratch);
    return status;
}

/* Fewer rows at once need less scratch, so a full device gets them in halves. */
rk_status rk_piece_run(rk_bound_call *call, const rk_share *share, void *stream, rk_interval rows,
                       const rk_window *windows, rk_report *report)
{
    for (int64_t most = rk_length(rows); rk_length(rows);) {
        const rk_interval first = rk_call_rows(
            call, (rk_interval){rows.begin, rows.begin + rk_least(most, rk_length(rows))});
        bool cramped = false;
        const rk_status status = run_rows(call, share, stream, first, windows, report, &cramped);
        if (cramped && rk_length(first) > 1 && share->device->index != RK_HOST) {
            most = rk_length(first) / 2;
            continue;
        }
        RK_TRY(status);
        rows = rk_call_rows(call, (rk_interval){first.end, rows.end});
    }
    return RK_OK;
}
