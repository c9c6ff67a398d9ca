#include "placement.h"

#include <string.h>

#include "base/huge_pages.h"
#include "vector/partition.h"

rk_vector_info rk_describe(rk_vector *vector)
{
    rk_vector_info info = {.size = sizeof info};
    if (vector)
        rk_vector_get_info(vector, &info);
    return info;
}

void rk_discard(rk_vector **vectors, int count)
{
    for (int k = 0; k < count; k++) {
        rk_vector_free(vectors[k]);
        vectors[k] = NULL;
    }
}

static void give_all(rk_placement *placement, int device)
{
    for (int d = 0; d <= placement->devices; d++)
        placement->offsets[d] = d > device ? placement->rows : 0;
}

static rk_status lay_out(rk_placement *placement, const rk_distribution *distribution)
{
    rk_partition partition;
    RK_TRY(rk_partition_make(&placement->context->platform, distribution,
                             (rk_interval){0, placement->rows}, &partition));
    memcpy(placement->offsets, partition.offsets, sizeof placement->offsets);
    return RK_OK;
}

rk_status rk_placement_of(rk_vector *lead, const rk_run_options *options, rk_placement *placement)
{
    rk_vector_info info = {.size = sizeof info};
    RK_TRY(rk_vector_get_info(lead, &info));
    *placement = (rk_placement){.context = info.context, .rows = info.rows};
    RK_TRY(
        rk_struct_read(&placement->options, sizeof placement->options, options, "rk_run_options"));
    const rk_distribution *wanted = placement->options.distribution;
    placement->options.size = sizeof placement->options;
    placement->options.distribution = NULL;
    placement->options.flags &= ~(unsigned)RK_ASYNC;

    const bool stays_home = info.borrowed && !wanted;
    if (info.context->platform.count == 0 || (info.context->platform.automatic && stays_home &&
                                              info.home == RK_HOST && !info.distributed))
        placement->options.flags |= RK_ON_HOST;
    if (placement->options.flags & RK_ON_HOST)
        return RK_OK;

    placement->devices = info.context->platform.count;
    if (stays_home && info.home != RK_HOST)
        give_all(placement, info.home);
    else if (info.distributed && !wanted)
        memcpy(placement->offsets, info.offsets, sizeof placement->offsets);
    else
        return lay_out(placement, wanted);
    return RK_OK;
}

rk_placement rk_placement_blocks(const rk_placement *placement, int64_t size)
{
    rk_placement blocks = *placement;
    blocks.rows = (placement->rows + size - 1) / size;
    for (int d = 0; d <= placement->devices; d++)
        blocks.offsets[d] = (placement->offsets[d] + size - 1) / size;
    return blocks;
}

rk_status rk_placement_resize(rk_placement *placement, int64_t rows)
{
    if (rows == placement->rows)
        return RK_OK;
    rk_distribution equal = {.size = sizeof equal};
    for (int d = 0; d < placement->devices; d++)
        equal.devices |= (uint64_t)(placement->offsets[d + 1] > placement->offsets[d]) << d;
    placement->rows = rows;
    return placement->devices ? lay_out(placement, &equal) : RK_OK;
}

int rk_placement_on_one_device(rk_placement *placement)
{
    const int64_t *offsets = placement->offsets;
    if (!placement->devices)
        return RK_HOST;
    int most = 0;
    for (int d = 1; d < placement->devices; d++)
        if (offsets[d + 1] - offsets[d] > offsets[most + 1] - offsets[most])
            most = d;
    give_all(placement, most);
    return most;
}

rk_distribution rk_placement_distribution(const rk_placement *placement)
{
    /* The caller's vectors take it on, and should keep the block distribution if they have it. */
    rk_distribution distribution = {
        .size = sizeof distribution, .granularity = 1, .halo = placement->halo};
    rk_placement block = *placement;
    if (lay_out(&block, NULL) != RK_OK ||
        memcmp(block.offsets, placement->offsets, sizeof block.offsets) != 0)
        distribution.offsets = placement->offsets;
    return distribution;
}

rk_status rk_placement_run(const rk_placement *placement, const rk_kernel *kernel, const void *args,
                           unsigned flags)
{
    const rk_distribution distribution = rk_placement_distribution(placement);
    rk_run_options options = placement->options;
    options.flags |= flags & RK_ASYNC;
    if (flags & RK_QUEUED)
        options.flags = (options.flags & RK_ON_HOST) | RK_ASYNC;
    options.distribution = placement->devices ? &distribution : NULL;
    return rk_transform(placement->context, kernel, rk_rows(0, placement->rows), args, &options);
}

rk_status rk_placement_follow_streams(const rk_placement *placement)
{
    rk_platform *platform = &placement->context->platform;
    rk_status status = RK_OK;
    for (int d = 0; placement->options.streams && status == RK_OK && d < platform->count; d++) {
        rk_device *device = &platform->devices[d];
        void *own = device->streams[RK_STREAM_MAIN];
        rk_platform_lock(platform);
        status = rk_device_order(device, own, device, placement->options.streams[d]);
        if (status == RK_OK)
            status = rk_device_finish_unlocked(device, own);
        rk_platform_unlock(platform);
    }
    return status;
}

rk_status rk_placement_vector(const rk_placement *placement, rk_type type, int64_t width,
                              const char *label, rk_vector **vector)
{
    const rk_vector_options options = {.size = sizeof options, .label = label};
    if (!*vector)
        *vector = rk_vector_new(placement->context, type, placement->rows, width, &options);
    return *vector ? RK_OK : rk_last_status();
}

void *rk_placement_calloc(const rk_placement *placement, int64_t count, size_t size)
{
    rk_context_lock(placement->context);
    void *memory = rk_calloc(&placement->context->platform, (size_t)count, size);
    rk_context_unlock(placement->context);
    return memory;
}

void *rk_placement_malloc(rk_context *context, int64_t count, size_t size)
{
    rk_context_lock(context);
    char *memory = rk_realloc(&context->platform, NULL, (size_t)count, size);
    rk_context_unlock(context);
    if (memory && (size_t)count * size >= RK_HUGE_PAGE)
        rk_advise_huge_pages(memory, (size_t)count * size);
    return memory;
}
