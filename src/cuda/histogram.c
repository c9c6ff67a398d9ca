#include "histogram.h"

#include "base/rowset.h"
#include "rowkern/backend/bins.h"

enum {
    /* So few cells are added to global memory sooner than they could be listed. */
    DIRECT_CELLS = 1 << 19,
    /* A block lists this many groups at most, and a pass this many entries, which bounds scratch.
     */
    MOST_GROUPS = 4095,
    PASS_ENTRIES = 12 << 20,
    UNLISTED_PASS_ENTRIES = 1 << 30,
    /* Short runs keep more blocks under way, but a group should have this many entries in each. */
    MOST_THINNING = 2,
    SEGMENT_ENTRIES = 128,
    THREAD_ENTRIES = 2 * RK_CUDA_ITEMS,
    /* Blocks that each have a tile of columns come in about this many waves. */
    WAVES = 4
};

static int64_t blocks_of(int64_t count, int64_t each)
{
    return (count - 1) / each + 1;
}

/* An entry is one layer of one row. */
static int64_t entries_of(const rk_launch *launch)
{
    return launch->piece.count * launch->piece.width;
}

static bool is_direct(const rk_launch *launch)
{
    const int64_t groups = rk_histogram_groups(launch->views);
    return entries_of(launch) * rk_histogram_columns(launch->views) <= DIRECT_CELLS ||
           groups > MOST_GROUPS || groups == 0;
}

static bool is_listed(const rk_kernel *kernel, const rk_launch *launch)
{
    bool writes = false;
    for (int a = RK_HISTOGRAM_SUMS + 1; a < kernel->arg_count; a++)
        writes |= RK_WRITES(kernel->args[a].role);
    return !is_direct(launch) &&
           (writes || rk_histogram_groups(launch->views) > 1 || launch->piece.width > 1);
}

static int64_t pass_rows(const rk_launch *launch, bool listed)
{
    const int64_t most =
        rk_most((listed ? PASS_ENTRIES : UNLISTED_PASS_ENTRIES) / launch->piece.width, 1);
    return blocks_of(launch->piece.count, blocks_of(launch->piece.count, most));
}

static uint8_t thinning_for(int64_t groups)
{
    uint8_t thinning = MOST_THINNING;
    while (thinning > 0 && RK_CUDA_LONGEST_RUN >> thinning < SEGMENT_ENTRIES * groups)
        thinning--;
    return thinning;
}

/* GroupLists has the layout. Scratch that grew a little with the groups would leave its old block
 * idle each time, so their segments always have the room of a few hundred groups'. */
size_t rk_cuda_histogram_scratch(const rk_kernel *kernel, const rk_launch *launch)
{
    if (!is_listed(kernel, launch))
        return 0;
    const int64_t entries = pass_rows(launch, true) * launch->piece.width,
                  groups = rk_most(rk_histogram_groups(launch->views), RK_CUDA_LONGEST_RUN / 16);
    const int64_t segments = groups * blocks_of(entries, RK_CUDA_LONGEST_RUN);
    return (size_t)((groups + segments + entries) * 8 + entries * 2);
}

static CUresult launch_phase(CUfunction function, void *stream, rk_launch *launch, int phase,
                             int64_t blocks, int64_t shared)
{
    void *parameters[] = {launch};
    const int threads = phase == RK_PHASE_LIST
                            ? (RK_CUDA_LONGEST_RUN >> launch->piece.thinning) / THREAD_ENTRIES
                            : RK_CUDA_HISTOGRAM_BLOCK;
    launch->piece.phase = (uint8_t)phase;
    return rk_cuda.cuLaunchKernel(function, (unsigned)blocks, 1, 1, (unsigned)threads, 1, 1,
                                  (unsigned)shared, stream, parameters, NULL);
}

static CUresult clear(void *words, int64_t count, void *stream)
{
    return count ? rk_cuda.cuMemsetD32Async((CUdeviceptr)words, 0, 2 * (size_t)count, stream)
                 : CUDA_SUCCESS;
}

static CUresult launch_pass(const rk_gpu *gpu, CUfunction function, void *stream, rk_launch *pass,
                            bool listed)
{
    const int64_t entries = entries_of(pass), groups = rk_histogram_groups(pass->views);
    if (listed) {
        pass->piece.thinning = thinning_for(groups);
        const int64_t run = RK_CUDA_LONGEST_RUN >> pass->piece.thinning;
        if (groups > RK_CUDA_GROUPS_IN_REPORT)
            RK_CUDA_TRY(clear(pass->piece.scratch, groups, stream));
        RK_CUDA_TRY(launch_phase(function, stream, pass, RK_PHASE_LIST, blocks_of(entries, run),
                                 (3 * run + groups + 1) * (int64_t)sizeof(int32_t)));
    }
    const int64_t tiles = blocks_of(rk_histogram_columns(pass->views), RK_CUDA_TILE_COLUMNS);
    const int64_t parts =
        rk_least(rk_most((int64_t)gpu->processors * (tiles > 8 ? WAVES : 1) / tiles, 1),
                 blocks_of(entries, RK_CUDA_HISTOGRAM_BLOCK) + groups - 1);
    return launch_phase(function, stream, pass, listed ? RK_PHASE_SUM : RK_PHASE_SUM_UNLISTED,
                        parts * tiles, RK_CUDA_TILE_BYTES);
}

static CUresult launch_direct(const rk_gpu *gpu, CUfunction function, void *stream, rk_launch *pass)
{
    const int64_t cells = entries_of(pass) * rk_most(rk_histogram_columns(pass->views), 1);
    return launch_phase(function, stream, pass, RK_PHASE_DIRECT,
                        rk_least(blocks_of(cells, RK_CUDA_HISTOGRAM_BLOCK), gpu->processors),
                        RK_CUDA_HISTOGRAM_BLOCK * sizeof(rk_row_put));
}

static bool is_narrow(const rk_kernel *kernel, const rk_launch *launch)
{
    bool narrow = true;
    for (const rk_view *view = launch->views; view < launch->views + kernel->arg_count; view++)
        narrow &= !view->data || (view->end - view->begin - 1) * view->row_stride +
                                         (view->width - 1) * view->col_stride <=
                                     UINT32_MAX;
    return narrow;
}

CUresult rk_cuda_histogram_launch(const rk_gpu *gpu, CUfunction function, void *stream,
                                  const rk_kernel *kernel, const rk_launch *launch)
{
    const rk_piece *whole = &launch->piece;
    const bool listed = is_listed(kernel, launch);
    rk_launch pass = *launch;
    pass.piece.narrow = is_narrow(kernel, launch);
    const rk_view *sums = &launch->views[RK_HISTOGRAM_SUMS];
    if (whole->blank && !listed)
        RK_CUDA_TRY(clear(sums->data, rk_histogram_groups(launch->views) * sums->width, stream));
    for (int64_t done = 0; done < whole->count; done += pass.piece.count) {
        pass.piece.count = rk_least(pass_rows(launch, listed), whole->count - done);
        pass.piece.first_row = whole->first_row + done * whole->step;
        pass.piece.blank = whole->blank && done == 0;
        pass.piece.position = whole->position + done;
        RK_CUDA_TRY(is_direct(launch) ? launch_direct(gpu, function, stream, &pass)
                                      : launch_pass(gpu, function, stream, &pass, listed));
    }
    return CUDA_SUCCESS;
}
