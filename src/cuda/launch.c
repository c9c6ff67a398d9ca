/* Loading kernels, choosing an entry and a grid for a piece, and launching it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/rowset.h"
#include "gpu.h"
#include "histogram.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(label) (void)(label)
#define nvtxRangePop() (void)0
#endif

typedef struct schedule {
    const char *entry;
    int threads;
    int width; /* of the widest row that it takes */
    int rows;  /* that a block takes in one step */
} schedule;

#define ROW_SCHEDULE(entry, threads, lanes, cells, rows, least) \
    {#entry, threads, (lanes) * (cells), (threads) / (lanes) * (rows)},
static const schedule schedules[] = {
    {"all", RK_CUDA_BLOCK, 0, RK_CUDA_BLOCK},
    RK_CUDA_ROW_SCHEDULES(ROW_SCHEDULE){"wide", RK_CUDA_WIDE_BLOCK, INT32_MAX, 1}};

enum { SCHEDULES = sizeof schedules / sizeof *schedules, ALL = 0, WIDE = SCHEDULES - 1 };
enum { WIDE_SCRATCH_BYTES = 32 << 20 };

typedef struct rk_cuda_module {
    const void *image;
    CUmodule handle;
    struct rk_cuda_module *next;
} module;

typedef struct entry {
    CUfunction function; /* NULL until it is first launched */
    int resident;        /* how many of its blocks the GPU holds at once */
    CUmodule own;        /* each entry of a lazy kernel is a module */
} entry;

typedef struct rk_cuda_kernel {
    const char *name;
    const module *home; /* NULL if it is lazy */
    rk_lazy *lazy;      /* held, so that no other kernel gets the address of its name */
    bool folds;         /* or bins */
    bool listed;        /* it has a row list or a row count */
    entry entries[SCHEDULES];
    struct rk_cuda_kernel *next;
} loaded_kernel;

/* ---- Loading ---- */

static rk_status check_code(rk_device *device, const rk_kernel *kernel, CUresult result)
{
    if (!kernel->lazy &&
        (result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)) {
        const int architecture = rk_gpu_of(device)->architecture;
        return rk_fail(RK_EDEVICE,
                       "%s: kernel '%s' has no code for sm_%d that this driver can load; build it "
                       "with %d in ROWKERN_CUDA_ARCHITECTURES (CUDA error %d)",
                       device->name, kernel->name, architecture, architecture, (int)result);
    }
    if (result == CUDA_SUCCESS)
        return RK_OK;
    char action[RK_MESSAGE_LENGTH / 4];
    snprintf(action, sizeof action, "loading kernel '%s'", kernel->name);
    return rk_cuda_fail(device->name, action, result);
}

/* This and find_kernel return NULL after an error. */
static const module *find_module(rk_device *device, const rk_kernel *kernel)
{
    rk_gpu *gpu = rk_gpu_of(device);
    for (const module *known = gpu->modules; known; known = known->next)
        if (known->image == kernel->cuda_image)
            return known;
    if (!kernel->cuda_image) {
        rk_fail(RK_EDEVICE, "%s: kernel '%s' was built without CUDA", device->name, kernel->name);
        return NULL;
    }

    module *made = rk_calloc(device->platform, 1, sizeof *made);
    if (!made)
        return NULL;
    CUresult result = rk_cuda_push(device);
    if (result == CUDA_SUCCESS)
        result = rk_cuda_pop(rk_cuda.cuModuleLoadData(&made->handle, kernel->cuda_image));
    if (check_code(device, kernel, result) != RK_OK) {
        free(made);
        return NULL;
    }
    made->image = kernel->cuda_image;
    made->next = gpu->modules;
    gpu->modules = made;
    return made;
}

static void forget(loaded_kernel **link, bool entered)
{
    loaded_kernel *kernel = *link;
    *link = kernel->next;
    for (int i = 0; entered && i < SCHEDULES; i++)
        if (kernel->entries[i].own)
            rk_cuda.cuModuleUnload(kernel->entries[i].own);
    rk_lazy_release(kernel->lazy);
    free(kernel);
}

/* Only here, with the context's mutex held, can the code of freed programs be unloaded. */
static void forget_unused(const rk_device *device)
{
    if (rk_cuda_push(device) != CUDA_SUCCESS)
        return;
    for (int i = 0; i < RK_CUDA_BUCKETS; i++) {
        for (loaded_kernel **link = &rk_gpu_of(device)->kernels[i]; *link;) {
            if ((*link)->lazy && rk_lazy_unused((*link)->lazy))
                forget(link, true);
            else
                link = &(*link)->next;
        }
    }
    rk_cuda_pop(CUDA_SUCCESS);
}

static loaded_kernel *find_kernel(rk_device *device, const rk_kernel *kernel)
{
    const uintptr_t key = (uintptr_t)kernel->name;
    loaded_kernel **bucket = &rk_gpu_of(device)->kernels[(key ^ key >> 6) % RK_CUDA_BUCKETS];
    for (loaded_kernel *known = *bucket; known; known = known->next)
        if (known->name == kernel->name &&
            (known->home ? known->home->image : NULL) == kernel->cuda_image)
            return known;

    if (kernel->lazy)
        forget_unused(device);
    const module *home = kernel->lazy ? NULL : find_module(device, kernel);
    loaded_kernel *made =
        home || kernel->lazy ? rk_calloc(device->platform, 1, sizeof *made) : NULL;
    if (!made)
        return NULL;
    *made =
        (loaded_kernel){.name = kernel->name, .home = home, .lazy = kernel->lazy, .next = *bucket};
    rk_lazy_hold(kernel->lazy);
    made->folds = rk_has_bins(kernel);
    for (int i = 0; i < kernel->arg_count; i++)
        made->listed = made->listed || kernel->args[i].flags & (RK_ARG_LIST | RK_ARG_COUNT);
    for (int i = 0; i < kernel->arg_count; i++)
        made->folds = made->folds || RK_FOLDS(kernel->args[i].role);
    *bucket = made;
    return made;
}

rk_status rk_cuda_load(rk_device *device, const rk_kernel *kernel)
{
    /* Say so before the executor touches pinned memory, which a child does not inherit. */
    if (rk_cuda.forked)
        return rk_cuda_enter(device);
    return find_kernel(device, kernel) ? RK_OK : rk_last_status();
}

static rk_target target_of(const rk_device *device, int index)
{
    return (rk_target){.entry = schedules[index].entry,
                       .architecture = rk_gpu_of(device)->architecture,
                       .driver = rk_cuda.major};
}

/* The driver loads an entry's code when it is asked for, so ask only for those that run. */
static CUresult find_entry(const rk_device *device, const rk_kernel *kernel, loaded_kernel *loaded,
                           int index)
{
    const size_t size = strlen(kernel->name) + strlen(schedules[index].entry) + sizeof "rk__";
    char *name = malloc(size);
    if (!name)
        return CUDA_ERROR_OUT_OF_MEMORY;
    snprintf(name, size, "rk_%s_%s", kernel->name, schedules[index].entry);

    const rk_target target = target_of(device, index);
    CUmodule own = loaded->entries[index].own;
    CUfunction function = NULL;
    int blocks = 0;
    CUresult result = rk_cuda_push(device);
    if (result == CUDA_SUCCESS) {
        if (kernel->lazy && !own)
            result = rk_cuda.cuModuleLoadData(&own, kernel->lazy->find(kernel, &target));
        if (result == CUDA_SUCCESS) {
            loaded->entries[index].own = own;
            result = rk_cuda.cuModuleGetFunction(&function,
                                                 kernel->lazy ? own : loaded->home->handle, name);
        }
        if (result == CUDA_SUCCESS && rk_is_histogram(kernel))
            result = rk_cuda.cuFuncSetAttribute(
                function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, RK_CUDA_TILE_BYTES);
        if (result == CUDA_SUCCESS)
            result = rk_cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &blocks, function, schedules[index].threads, 0);
        rk_cuda_pop(result);
    }
    free(name);
    if (result == CUDA_SUCCESS)
        loaded->entries[index] =
            (entry){function, (blocks > 0 ? blocks : 1) * rk_gpu_of(device)->processors, own};
    return result;
}

void rk_cuda_unload(rk_gpu *gpu, bool entered)
{
    for (int i = 0; i < RK_CUDA_BUCKETS; i++)
        while (gpu->kernels[i])
            forget(&gpu->kernels[i], entered);
    while (gpu->modules) {
        module *first = gpu->modules;
        gpu->modules = first->next;
        if (entered)
            rk_cuda.cuModuleUnload(first->handle);
        free(first);
    }
}

/* ---- Launching ---- */

static int schedule_for(const rk_kernel *kernel, int32_t width)
{
    if (kernel->shape != RK_SHAPE_ROW)
        return ALL;
    int index = ALL + 1;
    while (schedules[index].width < width)
        index++;
    return index;
}

rk_target rk_cuda_target(rk_device *device, const rk_kernel *kernel, int32_t width)
{
    return target_of(device, schedule_for(kernel, width));
}

static int64_t wide_block_scratch(const rk_kernel *kernel, const rk_launch *launch)
{
    int64_t staged = 0;
    for (int i = 0; i < kernel->arg_count; i++) {
        const rk_arg *arg = &kernel->args[i];
        staged += arg->role != RK_ROLE_PARAM && !RK_FOLDS(arg->role) &&
                  (arg->extent == RK_PER_CELL || arg->extent == RK_PER_COLUMN) &&
                  rk_view_staged(&launch->views[i], arg->type);
    }
    return staged * launch->piece.width * 8;
}

/* The most blocks that "wide" is launched with, known before its code is loaded. */
static int64_t wide_blocks(const rk_gpu *gpu, int64_t rows, int64_t block_scratch)
{
    int64_t blocks = (int64_t)gpu->processors * (gpu->processor_threads / RK_CUDA_WIDE_BLOCK);
    if (block_scratch > 0)
        blocks = rk_least(blocks, WIDE_SCRATCH_BYTES / block_scratch);
    return rk_least(rows, blocks > 0 ? blocks : 1);
}

size_t rk_cuda_scratch(rk_device *device, const rk_kernel *kernel, const rk_launch *launch)
{
    if (rk_is_histogram(kernel))
        return rk_cuda_histogram_scratch(kernel, launch);
    if (schedule_for(kernel, launch->piece.width) != WIDE)
        return 0;
    const int64_t each = wide_block_scratch(kernel, launch);
    return (size_t)(each * wide_blocks(rk_gpu_of(device), launch->piece.count, each));
}

/* The blocks that take the piece in one step, or that have scratch. */
static int64_t blocks_for(const rk_gpu *gpu, const rk_kernel *kernel, const rk_launch *launch,
                          int index)
{
    const rk_piece *piece = &launch->piece;
    if (index == WIDE)
        return wide_blocks(gpu, piece->count, wide_block_scratch(kernel, launch));
    if (kernel->shape == RK_SHAPE_ELEMENT)
        return (piece->count * piece->width - 1) / ((int64_t)RK_CUDA_BLOCK * RK_CUDA_ITEMS) + 1;
    return (piece->count - 1) / (schedules[index].rows >> piece->thinning) + 1;
}

/* A processor serves one scattered access at a time, so a few rows are spread over many. */
static uint8_t thinning_for(const rk_gpu *gpu, int64_t rows)
{
    enum { MOST_THINNING = 5 };
    uint8_t thinning = 0;
    while (thinning < MOST_THINNING && rows > RK_CUDA_BLOCK >> MOST_THINNING &&
           rows <= (int64_t)gpu->processors * (RK_CUDA_BLOCK / 2 >> thinning))
        thinning++;
    return thinning;
}

rk_status rk_cuda_launch(rk_device *device, void *stream, const rk_kernel *kernel,
                         const rk_launch *launch, const char *label)
{
    loaded_kernel *loaded = find_kernel(device, kernel);
    if (!loaded)
        return rk_last_status();
    const int index = schedule_for(kernel, launch->piece.width);
    const entry *chosen = &loaded->entries[index];
    if (!chosen->function)
        RK_TRY(check_code(device, kernel, find_entry(device, kernel, loaded, index)));

    /* Each block pays once for a fold, so have no more of them than run at once. Under a list or a
     * count, more of an indexed kernel's might find no row. */
    const int64_t most =
        loaded->folds || (loaded->listed && kernel->shape == RK_SHAPE_INDEXED) || index == WIDE
            ? chosen->resident
            : INT32_MAX;
    rk_launch thinned;
    const uint8_t thinning = kernel->shape == RK_SHAPE_INDEXED
                                 ? thinning_for(rk_gpu_of(device), launch->piece.count)
                                 : 0;
    if (thinning) {
        thinned.piece = launch->piece;
        thinned.piece.thinning = thinning;
        memcpy(thinned.views, launch->views, (size_t)kernel->arg_count * sizeof *launch->views);
        launch = &thinned;
    }
    const unsigned blocks =
        (unsigned)rk_least(blocks_for(rk_gpu_of(device), kernel, launch, index), most);
    void *parameters[] = {(void *)launch};

    RK_TRY(rk_cuda_enter(device));
    nvtxRangePushA(label);
    const CUresult result =
        rk_is_histogram(kernel)
            ? rk_cuda_histogram_launch(rk_gpu_of(device), chosen->function, stream, kernel, launch)
            : rk_cuda.cuLaunchKernel(chosen->function, blocks, 1, 1,
                                     (unsigned)schedules[index].threads, 1, 1, 0, stream,
                                     parameters, NULL);
    nvtxRangePop();
    return rk_cuda_leave(device, "the launch", result);
}
