/* The launches that a piece of a histogram kernel takes. backend/cuda_histogram.cuh is their code.
 */
#ifndef RK_CUDA_HISTOGRAM_H
#define RK_CUDA_HISTOGRAM_H

#include "gpu.h"

size_t rk_cuda_histogram_scratch(const rk_kernel *kernel, const rk_launch *launch);

/* The device's context is current. */
CUresult rk_cuda_histogram_launch(const rk_gpu *gpu, CUfunction function, void *stream,
                                  const rk_kernel *kernel, const rk_launch *launch);

#endif
