/* `cuda`: contexts, streams and events, and the table. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu.h"
#include "operations/operate.h"

/* Takes a device that is only partly open. When the driver is gone, so is all that it held. */
static void cuda_close(rk_device *device)
{
    rk_gpu *gpu = rk_gpu_of(device);
    if (gpu->origin)
        rk_cuda_drop_stamp(device, gpu->origin);
    const bool entered = device->native && rk_cuda_push(device) == CUDA_SUCCESS;
    for (int i = 0; entered && i < RK_STREAMS && device->streams[i]; i++) {
        rk_cuda.cuStreamSynchronize(device->streams[i]);
        rk_cuda.cuStreamDestroy(device->streams[i]);
    }
    for (int i = 0; entered && i < RK_EVENTS + RK_CUDA_SLOTS && gpu->events[i]; i++)
        rk_cuda.cuEventDestroy(gpu->events[i]);
    rk_cuda_unload(gpu, entered);
    if (entered) {
        if (gpu->pool) {
            rk_cuda.cuMemPoolTrimTo(gpu->pool, 0);
            rk_cuda.cuMemPoolDestroy(gpu->pool);
        }
        rk_cuda_pop(CUDA_SUCCESS);
    }

    if (device->native && !rk_cuda.forked) {
        if (gpu->primary)
            rk_cuda.cuDevicePrimaryCtxRelease(gpu->handle);
        else
            rk_cuda.cuCtxDestroy(device->native);
    }
    free(gpu);
    device->state = device->native = NULL;
}

static CUresult describe(rk_device *device)
{
    rk_gpu *gpu = rk_gpu_of(device);
    char model[96] = "";
    snprintf(device->name, sizeof device->name, "cuda:%d", device->ordinal);
    RK_CUDA_TRY(rk_cuda.cuDeviceGet(&gpu->handle, device->ordinal));
    RK_CUDA_TRY(rk_cuda.cuDeviceGetName(model, sizeof model, gpu->handle));
    snprintf(device->name, sizeof device->name, "cuda:%d (%s)", device->ordinal, model);

    CUuuid uuid;
    uint64_t halves[2];
    RK_CUDA_TRY(rk_cuda.uuid(&uuid, gpu->handle));
    memcpy(halves, uuid.bytes, sizeof halves);
    device->identity = (int64_t)((halves[0] * 31 + halves[1]) % INT64_MAX) + 1;

    gpu->architecture = rk_cuda_architecture(gpu->handle);
    gpu->processors = rk_cuda_attribute(gpu->handle, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    gpu->processor_threads =
        rk_cuda_attribute(gpu->handle, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    gpu->max_pitch = rk_cuda_attribute(gpu->handle, CU_DEVICE_ATTRIBUTE_MAX_PITCH);
    return CUDA_SUCCESS;
}

/* The primary context is the one that CuPy, PyTorch and XGBoost use too. */
static CUresult take_context(rk_device *device)
{
    rk_gpu *gpu = rk_gpu_of(device);
    gpu->primary = true;
    for (int i = 0; i < device->index; i++)
        if (device->platform->devices[i].ordinal == device->ordinal)
            gpu->primary = false;

    CUcontext context = NULL;
    if (gpu->primary) {
        RK_CUDA_TRY(rk_cuda.cuDevicePrimaryCtxRetain(&context, gpu->handle));
    } else {
        RK_CUDA_TRY(rk_cuda.create_context(&context, CU_CTX_SCHED_AUTO, gpu->handle));
        rk_cuda_pop(CUDA_SUCCESS); /* creating it made it current */
    }
    device->native = context;
    return CUDA_SUCCESS;
}

static CUresult make_streams_and_events(rk_device *device)
{
    for (int i = 0; i < RK_STREAMS; i++) {
        /* The main stream keeps order with what callers put on the legacy default stream. */
        const unsigned flags = i == RK_STREAM_MAIN ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
        CUstream stream = NULL;
        RK_CUDA_TRY(rk_cuda.cuStreamCreate(&stream, flags));
        device->streams[i] = stream;
    }
    for (int i = 0; i < RK_EVENTS + RK_CUDA_SLOTS; i++) {
        CUevent event = NULL;
        RK_CUDA_TRY(rk_cuda.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
        rk_gpu_of(device)->events[i] = event;
    }
    return CUDA_SUCCESS;
}

static CUresult set_up(rk_device *device)
{
    RK_CUDA_TRY(describe(device));
    RK_CUDA_TRY(take_context(device));
    RK_CUDA_TRY(rk_cuda_push(device));
    return rk_cuda_pop(make_streams_and_events(device));
}

static rk_status cuda_open(rk_device *device)
{
    device->state = rk_calloc(device->platform, 1, sizeof(rk_gpu));
    if (!device->state)
        return RK_ENOMEM;
    const CUresult result = set_up(device);
    if (result != CUDA_SUCCESS) {
        cuda_close(device);
        const rk_status status = rk_cuda_fail(device->name, "opening it", result);
        return status == RK_ENOMEM ? status : rk_fail(RK_ENODEVICE, "%s", rk_last_error());
    }
    for (int i = 0; i < device->index; i++) {
        rk_cuda_share(device, &device->platform->devices[i]);
        rk_cuda_share(&device->platform->devices[i], device);
    }
    return RK_OK;
}

static void cuda_leave(rk_device *device)
{
    (void)device;
    rk_cuda_pop(CUDA_SUCCESS);
}

static rk_status cuda_record(rk_device *device, void *stream, int event)
{
    RK_TRY(rk_cuda_enter(device));
    return rk_cuda_leave(device, "marking a stream",
                         rk_cuda.cuEventRecord(rk_gpu_of(device)->events[event], stream));
}

static rk_status cuda_await(rk_device *device, void *stream, rk_device *owner, int event)
{
    RK_TRY(rk_cuda_enter(device));
    return rk_cuda_leave(device, "ordering a stream",
                         rk_cuda.cuStreamWaitEvent(stream, rk_gpu_of(owner)->events[event], 0));
}

static rk_status cuda_reach(rk_device *device, int event)
{
    RK_TRY(rk_cuda_enter(device));
    return rk_cuda_leave(device, "queued work",
                         rk_cuda.cuEventSynchronize(rk_gpu_of(device)->events[event]));
}

static rk_status cuda_finish(rk_device *device, void *stream)
{
    RK_TRY(rk_cuda_enter(device));
    return rk_cuda_leave(device, "queued work", rk_cuda.cuStreamSynchronize(stream));
}

static rk_status cuda_operate(rk_device *device, void *stream, rk_operation *operation)
{
    if (operation->count > INT32_MAX)
        return rk_fail(RK_ENOMEM, "%s takes at most %d rows at once", device->name, INT32_MAX);
    RK_TRY(rk_cuda_enter(device));
    return rk_cuda_leave(device, "the launch", (CUresult)rk_cuda_operate(operation, stream));
}

const rk_device_kind rk_cuda_device = {
    .name = "cuda",
    .automatic = true,
    .gpu = true,
    .page = 2 << 20,
    .select = rk_cuda_select,
    .open = cuda_open,
    .close = cuda_close,
    .enter = rk_cuda_enter,
    .leave = cuda_leave,
    .allocate = rk_cuda_allocate,
    .release = rk_cuda_release,
    .trim = rk_cuda_trim,
    .query_memory = rk_cuda_query_memory,
    .locate = rk_cuda_locate,
    .copy = rk_cuda_copy,
    .fill = rk_cuda_fill,
    .target = rk_cuda_target,
    .load = rk_cuda_load,
    .scratch = rk_cuda_scratch,
    .launch = rk_cuda_launch,
    .operate = cuda_operate,
    .record = cuda_record,
    .await = cuda_await,
    .reach = cuda_reach,
    .finish = cuda_finish,
    .stamp = rk_cuda_stamp,
    .read_stamp = rk_cuda_read_stamp,
    .drop_stamp = rk_cuda_drop_stamp,
};
