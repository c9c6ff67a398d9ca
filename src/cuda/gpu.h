/* What the files of the `cuda` device share. Functions named as in rk_device_kind are its own. */
#ifndef RK_CUDA_GPU_H
#define RK_CUDA_GPU_H

#include "device/platform.h"
#include "driver.h"

enum { RK_CUDA_BUCKETS = 64, RK_CUDA_SLOTS = 3 };

typedef struct rk_gpu {
    CUdevice handle;
    bool primary;   /* or else a repeat, with a context of its own */
    uint64_t peers; /* bit d: the context's device d can reach our memory */
    int architecture, processors, processor_threads, max_pitch;
    CUevent events[RK_EVENTS + RK_CUDA_SLOTS]; /* the last are for the slots of a staged copy */
    CUmemoryPool pool;                         /* made when it is first needed */
    struct rk_cuda_module *modules;
    struct rk_cuda_kernel *kernels[RK_CUDA_BUCKETS];
    struct rk_cuda_stamp *origin; /* a stamp whose time is known, to measure others from */
} rk_gpu;

static inline rk_gpu *rk_gpu_of(const rk_device *device)
{
    return device->state;
}

static inline CUdeviceptr rk_cuda_address(const void *data)
{
    return (CUdeviceptr)(uintptr_t)data;
}

/* Makes the device's context current, above the caller's. A success must be popped. */
static inline CUresult rk_cuda_push(const rk_device *device)
{
    return rk_cuda.forked ? CUDA_ERROR_NOT_INITIALIZED : rk_cuda.cuCtxPushCurrent(device->native);
}

/* Passes `result` on. */
static inline CUresult rk_cuda_pop(CUresult result)
{
    CUcontext popped = NULL;
    rk_cuda.cuCtxPopCurrent(&popped);
    return result;
}

static inline rk_status rk_cuda_check(const rk_device *device, const char *action, CUresult result)
{
    return result == CUDA_SUCCESS ? RK_OK : rk_cuda_fail(device->name, action, result);
}

static inline rk_status rk_cuda_enter(rk_device *device)
{
    return rk_cuda_check(device, "entering its context", rk_cuda_push(device));
}

/* Ends what rk_cuda_enter began, and reports the result of the calls between. */
static inline rk_status rk_cuda_leave(const rk_device *device, const char *action, CUresult result)
{
    return rk_cuda_check(device, action, rk_cuda_pop(result));
}

#define RK_CUDA_TRY(call)             \
    do {                              \
        const CUresult rk_r = (call); \
        if (rk_r != CUDA_SUCCESS)     \
            return rk_r;              \
    } while (0)

/* select.c */
rk_status rk_cuda_select(const char *text, int ordinals[RK_MAX_DEVICES], int *count);
/* 0 if the driver does not tell. */
int rk_cuda_attribute(CUdevice handle, CUdevice_attribute attribute);
/* 90 for sm_90. */
int rk_cuda_architecture(CUdevice handle);

/* memory.c */
rk_status rk_cuda_allocate(rk_device *device, rk_memory_kind kind, void *stream, size_t bytes,
                           void **data);
void rk_cuda_release(rk_device *device, rk_memory_kind kind, void *stream, void *data,
                     size_t bytes);
void rk_cuda_trim(rk_device *device);
rk_status rk_cuda_query_memory(rk_device *device, size_t *free, size_t *cached, size_t *total);
rk_owner rk_cuda_locate(rk_device *device, const void *data);
/* Lets `peer` reach the memory of `owner` if it can. Copies work either way, but not as fast. */
void rk_cuda_share(rk_device *owner, rk_device *peer);

/* copy.c */
rk_status rk_cuda_copy(rk_device *device, void *stream, const rk_transfer *transfer);
rk_status rk_cuda_fill(rk_device *device, void *stream, const rk_transfer *transfer,
                       uint64_t pattern, size_t size);
/* Leaves the copy to the driver, whose context is current. */
CUresult rk_cuda_queue_copy(const rk_gpu *gpu, const rk_transfer *transfer, CUstream stream);

/* staging.c */
bool rk_cuda_staging_pays(rk_device *device, const rk_transfer *transfer);
/* The host's memory may be changed, or read, on return. */
rk_status rk_cuda_copy_staged(rk_device *device, void *stream, const rk_transfer *transfer);

/* launch.c */
rk_target rk_cuda_target(rk_device *device, const rk_kernel *kernel, int32_t width);
rk_status rk_cuda_load(rk_device *device, const rk_kernel *kernel);
size_t rk_cuda_scratch(rk_device *device, const rk_kernel *kernel, const rk_launch *launch);
rk_status rk_cuda_launch(rk_device *device, void *stream, const rk_kernel *kernel,
                         const rk_launch *launch, const char *label);
/* Forgets all kernels. `entered` says that the context is current, so the driver can be told. */
void rk_cuda_unload(rk_gpu *gpu, bool entered);

/* stamp.c */
void *rk_cuda_stamp(rk_device *device, void *stream);
int64_t rk_cuda_read_stamp(rk_device *device, void *stamp);
void rk_cuda_drop_stamp(rk_device *device, void *stamp);

#endif
