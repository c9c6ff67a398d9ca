/* The executor. A call is cut into shares, one for each device or one for the host, and a share
 * that does not fit its device into pieces. Every input is fetched before anything is written. */
#include <string.h>

#include "base/total.h"
#include "cluster/ranks.h"
#include "piece.h"
#include "probe.h"
#include "vector/coherence.h"
#include "vector/storage.h"

typedef rk_status (*visitor)(rk_bound_call *call, int use, rk_copy *copy, rk_interval rows);

static rk_status fetch(rk_bound_call *call, int use, rk_copy *copy, rk_interval rows)
{
    const rk_claim *claim = &call->claims[use];
    if (copy->slab.device->index == RK_HOST)
        RK_TRY(rk_vector_hold_on_host(claim->vector));
    else if (claim->vector->borrowed)
        claim->vector->pending |= (uint64_t)1 << copy->slab.device->index;
    copy->history.last_use = call->platform->clock;
    copy->history.uses++;
    if (call->bins[use] && rk_is_histogram(call->kernel) && copy->slab.device->index != RK_HOST) {
        call->blank |= (uint64_t)1 << copy->slab.device->index;
        return RK_OK;
    }
    return claim->access & RK_READ ? rk_vector_fetch(claim->vector, copy, rows) : RK_OK;
}

static rk_status invalidate(rk_bound_call *call, int use, rk_copy *copy, rk_interval rows)
{
    const rk_claim *claim = &call->claims[use];
    return claim->access & RK_WRITE ? rk_vector_will_write(claim->vector, copy, rows) : RK_OK;
}

/* Visits the copies that a share works on: the device's for the resident rows, and for the others
 * the one that they are streamed from. */
static rk_status visit_share(rk_bound_call *call, const rk_plan *plan, const rk_share *share,
                             visitor visit)
{
    for (int u = 0; u < call->count; u++) {
        rk_vector *vector = call->claims[u].vector;
        const int64_t split = !share->slots || !rk_share_streams(call, share, u, share->rows)
                                  ? share->rows.end
                              : share->always_streamed >> u & 1 ? share->rows.begin
                                                                : share->resident_end;
        const rk_interval resident = {share->rows.begin, split},
                          streamed = {split, share->rows.end};
        if (rk_length(resident))
            RK_TRY(visit(call, u, &vector->copies[share->device->index],
                         rk_plan_reach(call, plan, share, u, resident)));
        if (rk_length(streamed))
            RK_TRY(visit(call, u, &vector->copies[vector->home],
                         rk_plan_reach(call, plan, share, u, streamed)));
    }
    return RK_OK;
}

/* The caller's streams. Kernels run on them, and anything else that touches borrowed memory, which
 * is on the main streams, is put behind them first. */
static rk_status follow_streams(const rk_bound_call *call, const rk_plan *plan)
{
    bool copies = plan->on_host;
    for (int u = 0; u < call->count; u++)
        copies |= call->table[u] && call->claims[u].vector->borrowed;
    for (int s = 0; s < plan->count; s++)
        copies |= plan->shares[s].slots > 0;
    for (int d = 0; call->options.streams && copies && d < call->platform->count; d++) {
        rk_device *device = &call->platform->devices[d];
        void *own = device->streams[RK_STREAM_MAIN];
        RK_TRY(rk_device_order(device, own, device, call->options.streams[d]));
        /* The host may be about to read what those streams write. */
        RK_TRY(rk_device_finish(device, own));
    }
    return RK_OK;
}

static void empty_bins(const rk_bound_call *call)
{
    for (int u = 0; u < call->count; u++)
        if (call->bins[u])
            rk_vector_blank(call->claims[u].vector, 0);
}

static rk_status run_shares(rk_bound_call *call, const rk_plan *plan, rk_report *report)
{
    RK_TRY(follow_streams(call, plan));
    empty_bins(call);
    for (int s = 0; s < plan->count; s++)
        RK_TRY(visit_share(call, plan, &plan->shares[s], fetch));
    for (int s = 0; s < plan->count; s++)
        RK_TRY(visit_share(call, plan, &plan->shares[s], invalidate));
    for (const rk_share *share = plan->shares; share < plan->shares + plan->count; share++) {
        if (share->slots)
            continue;
        rk_device *device = share->device;
        rk_window windows[RK_MAX_ARGS];
        for (int u = 0; u < call->count; u++)
            windows[u] = rk_piece_window(call, plan, share, u, share->rows);
        void *stream = call->options.streams && !plan->on_host
                           ? call->options.streams[device->index]
                           : device->streams[RK_STREAM_MAIN];
        RK_TRY(rk_piece_run(call, share, stream, share->rows, windows, report));
    }
    return rk_pipeline_run(call, plan);
}

/* Whether a device of the plan needs code that is yet to be compiled, and which. */
static bool lacks_code(const rk_bound_call *call, const rk_plan *plan, rk_target *target)
{
    const rk_kernel *kernel = call->kernel;
    for (int s = 0; kernel->lazy && s < plan->count; s++) {
        rk_device *device = plan->shares[s].device;
        *target = device->kind->target ? device->kind->target(device, kernel, (int32_t)call->width)
                                       : (rk_target){.level = call->platform->cpu_level};
        if (!kernel->lazy->find(kernel, target))
            return true;
    }
    return false;
}

static rk_status make_code(const rk_bound_call *call, const rk_target *target)
{
    rk_platform_unlock(call->platform);
    const rk_status status = call->kernel->lazy->make(call->kernel, target);
    rk_platform_lock(call->platform);
    rk_claims_renew(call->platform, call->claims, call->count);
    return status;
}

/* Other threads go on while a compiler runs, so the plan is made afresh after each. */
static rk_status plan_with_code(const rk_bound_call *call, rk_plan *plan)
{
    RK_TRY(rk_plan_choose(call, plan));
    for (rk_target target; lacks_code(call, plan, &target);) {
        RK_TRY(make_code(call, &target));
        RK_TRY(rk_plan_choose(call, plan));
    }
    return RK_OK;
}

/* A GPU's kernel is probed on the CPU too, if there is a compiler for that. */
static rk_status probe(const rk_bound_call *call, rk_plan *plan)
{
    const rk_target cpu = {.level = call->platform->cpu_level};
    if (call->kernel->lazy && !call->kernel->lazy->find(call->kernel, &cpu)) {
        const rk_status status = make_code(call, &cpu);
        if (status != RK_ENOCOMPILER && status != RK_ECOMPILE)
            RK_TRY(status);
        RK_TRY(plan_with_code(call, plan));
    }
    return rk_probe(call);
}

static rk_status load(rk_device *device, const rk_kernel *kernel)
{
    rk_status status;
    int tries = 0;
    do
        status = rk_device_result(device, device->kind->load(device, kernel));
    while (rk_heap_yield(device, tries++, &status));
    return status;
}

static rk_status run(rk_bound_call *call, rk_report *report)
{
    rk_plan plan;
    RK_TRY(rk_call_check_rows(call));
    RK_TRY(plan_with_code(call, &plan));
    if (plan.count && rk_probe_is_due(call))
        RK_TRY(probe(call, &plan));
    if (plan.count == 0) {
        empty_bins(call);
        return RK_OK;
    }
    for (int s = 0; s < plan.count; s++)
        if (plan.shares[s].device->kind->load)
            RK_TRY(load(plan.shares[s].device, call->kernel));
    rk_plan_note_promises(call, &plan);
    rk_status status = plan.on_host ? RK_OK : rk_plan_reserve(call, &plan);
    if (status == RK_OK)
        status = run_shares(call, &plan, report);
    rk_plan_release(&plan);
    return status;
}

static rk_status deliver_over_ranks(const rk_bound_call *call, rk_ranks *ranks)
{
    RK_TRY(rk_ranks_fold(ranks, call->kernel, call->job.partial));
    rk_platform_lock(call->platform);
    rk_job_deliver(call->job.jobs, &call->job, call->job.partial);
    rk_platform_unlock(call->platform);
    return RK_OK;
}

rk_status rk_execute(const rk_executor *executor, const rk_kernel *kernel, rk_range range,
                     const void *args, const rk_run_options *options)
{
    rk_bound_call call;
    RK_TRY(rk_call_bind(&call, executor, kernel, range, args, options));
    rk_report report;
    memset(&report, 0, rk_report_size(kernel));
    rk_platform *platform = call.platform;
    rk_ranks *ranks = call.ranks;
    call.job.partial = ranks ? report.totals : NULL;

    rk_platform_lock(platform);
    rk_job_begin(executor->jobs, &call.job);
    rk_status status = rk_claims_take(platform, call.claims, call.count, call.job.label);
    if (status == RK_OK)
        status = rk_claims_drop(platform, call.claims, call.count, run(&call, &report));
    status = rk_job_end(executor->jobs, &call.job, status, &report, call.options.flags & RK_ASYNC);
    rk_platform_unlock(platform);
    return ranks && status == RK_OK ? deliver_over_ranks(&call, ranks) : status;
}
