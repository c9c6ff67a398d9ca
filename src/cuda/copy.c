/* Copies and fills. */
#include <string.h>

#include "gpu.h"

static bool on_host(const rk_region *region)
{
    return region->device->index == RK_HOST;
}

static char *line_of(const rk_region *region, size_t line)
{
    return (char *)region->data + line * region->pitch;
}

static CUresult copy_line(const rk_transfer *transfer, size_t line, size_t bytes, CUstream stream)
{
    const rk_region *to = &transfer->to;
    const rk_region *from = &transfer->from;
    const CUdeviceptr target = rk_cuda_address(line_of(to, line));
    const CUdeviceptr source = rk_cuda_address(line_of(from, line));
    if (on_host(from))
        return rk_cuda.cuMemcpyHtoDAsync(target, line_of(from, line), bytes, stream);
    if (on_host(to))
        return rk_cuda.cuMemcpyDtoHAsync(line_of(to, line), source, bytes, stream);
    if (to->device == from->device)
        return rk_cuda.cuMemcpyDtoDAsync(target, source, bytes, stream);
    return rk_cuda.cuMemcpyPeerAsync(target, to->device->native, source, from->device->native,
                                     bytes, stream);
}

/* What the driver's two descriptions of a pitched copy have in common. */
#define PITCHED(transfer, to, from)                                                           \
    .srcMemoryType = on_host(from) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,               \
    .srcHost = (from)->data, .srcDevice = rk_cuda_address((from)->data),                      \
    .srcPitch = (from)->pitch,                                                                \
    .dstMemoryType = on_host(to) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,                 \
    .dstHost = (to)->data, .dstDevice = rk_cuda_address((to)->data), .dstPitch = (to)->pitch, \
    .WidthInBytes = (transfer)->bytes, .Height = (transfer)->lines

static CUresult copy_pitched(const rk_transfer *transfer, CUstream stream)
{
    const rk_region *to = &transfer->to;
    const rk_region *from = &transfer->from;
    if (on_host(to) || on_host(from) || to->device == from->device)
        return rk_cuda.cuMemcpy2DAsync(&(CUDA_MEMCPY2D){PITCHED(transfer, to, from)}, stream);
    const CUDA_MEMCPY3D_PEER peer = {
        PITCHED(transfer, to, from),      .srcContext = from->device->native,
        .dstContext = to->device->native, .srcHeight = transfer->lines,
        .dstHeight = transfer->lines,     .Depth = 1};
    return rk_cuda.cuMemcpy3DPeerAsync(&peer, stream);
}

CUresult rk_cuda_queue_copy(const rk_gpu *gpu, const rk_transfer *transfer, CUstream stream)
{
    const size_t bytes = transfer->bytes;
    const size_t to = transfer->to.pitch;
    const size_t from = transfer->from.pitch;
    if (transfer->lines == 1 || (to == bytes && from == bytes))
        return copy_line(transfer, 0, bytes * transfer->lines, stream);

    /* The driver has a greatest pitch, and may refuse any that it did not choose itself. */
    if (to <= (size_t)gpu->max_pitch && from <= (size_t)gpu->max_pitch) {
        const CUresult result = copy_pitched(transfer, stream);
        if (result != CUDA_ERROR_INVALID_VALUE)
            return result;
    }
    for (size_t line = 0; line < transfer->lines; line++)
        RK_CUDA_TRY(copy_line(transfer, line, bytes, stream));
    return CUDA_SUCCESS;
}

rk_status rk_cuda_copy(rk_device *device, void *stream, const rk_transfer *transfer)
{
    if (transfer->bytes == 0 || transfer->lines == 0)
        return RK_OK;
    if (rk_cuda_staging_pays(device, transfer))
        return rk_cuda_copy_staged(device, stream, transfer);
    RK_TRY(rk_cuda_enter(device));
    return rk_cuda_leave(device, "a copy", rk_cuda_queue_copy(rk_gpu_of(device), transfer, stream));
}

/* Repeats the first of `lines` runs of `bytes` over the others, doubling what is done each time. */
static CUresult repeat(rk_region first, size_t bytes, size_t lines, CUstream stream)
{
    for (size_t done = 1; done < lines; done *= 2) {
        rk_transfer step = {first, first, bytes, done < lines - done ? done : lines - done};
        step.to.data = line_of(&first, done);
        RK_CUDA_TRY(rk_cuda_queue_copy(rk_gpu_of(first.device), &step, stream));
    }
    return CUDA_SUCCESS;
}

static CUresult fill_line(rk_region line, size_t bytes, uint64_t pattern, size_t size,
                          CUstream stream)
{
    const CUdeviceptr address = rk_cuda_address(line.data);
    uint32_t words[2];
    memcpy(words, &pattern, sizeof words);
    if (size == 1)
        return rk_cuda.cuMemsetD8Async(address, *(unsigned char *)words, bytes, stream);
    if (size == 2)
        return rk_cuda.cuMemsetD16Async(address, (unsigned short)words[0], bytes / 2, stream);
    if (size == 4 || words[0] == words[1])
        return rk_cuda.cuMemsetD32Async(address, words[0], bytes / 4, stream);

    /* The driver has no 8-byte fill. */
    RK_CUDA_TRY(rk_cuda.cuMemsetD32Async(address, words[0], 1, stream));
    RK_CUDA_TRY(rk_cuda.cuMemsetD32Async(address + 4, words[1], 1, stream));
    line.pitch = size;
    return repeat(line, size, bytes / size, stream);
}

rk_status rk_cuda_fill(rk_device *device, void *stream, const rk_transfer *transfer,
                       uint64_t pattern, size_t size)
{
    const rk_region to = {device, transfer->to.data, transfer->to.pitch};
    const bool dense = to.pitch == transfer->bytes;
    const size_t bytes = dense ? transfer->bytes * transfer->lines : transfer->bytes;
    if (bytes == 0 || transfer->lines == 0)
        return RK_OK;
    RK_TRY(rk_cuda_enter(device));
    CUresult result = fill_line(to, bytes, pattern, size, stream);
    if (result == CUDA_SUCCESS && !dense)
        result = repeat(to, bytes, transfer->lines, stream);
    return rk_cuda_leave(device, "a fill", result);
}
