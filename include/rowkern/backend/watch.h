/* The copy of an indexed kernel that `sim` watches. One of a header's compilations makes it: that
 * for AVX2, whose bits are those of AVX-512 too, or else the baseline. In the kernel's usual copy a
 * span's watch is a constant NULL, and leaves no code. */
#ifndef ROWKERN_BACKEND_WATCH_H
#define ROWKERN_BACKEND_WATCH_H

#include "abi.h"

#ifdef RK_BUILD_HAS_AVX2
#define RK_WATCHES_baseline 0
#else
#define RK_WATCHES_baseline 1
#endif
#define RK_WATCHES_avx2 1
#define RK_WATCHES_avx512 0
#define RK_WATCHES(level) RK_WATCHES_(level)
#define RK_WATCHES_(level) RK_WATCHES_##level

/* At run time the library asks for it. */
#if defined(RK_BUILD_LEVEL) && !defined(RK_BUILD_PICKED)
#if RK_WATCHES(RK_BUILD_LEVEL)
#define RK_BUILD_WATCHED 1
#endif
#endif

#ifdef RK_BUILD_WATCHED
#define RK_WATCH_FIELDS \
    rk_watch *watch;    \
    int32_t arg;
#define RK_WATCH_VALUES(watch, arg) , watch, arg
#define RK_OFFSET(span, row, col)                                                \
    rk_watched_offset((span).watch, (span).arg, (span).begin, (span).row_stride, \
                      (span).col_stride, row, col)

RK_INLINE int64_t rk_watched_offset(rk_watch *watch, int32_t arg, int64_t begin, int64_t row_stride,
                                    int64_t col_stride, int64_t row, int64_t col)
{
    return watch ? watch->offset(watch, arg, row, col)
                 : (row - begin) * row_stride + col * col_stride;
}
#elif defined(RK_BUILD_CUDA)
/* A GPU has no watch. But it multiplies 32 bits in one instruction and 64 in four, so a schedule
 * may give a span a constant which says that its offsets fit. */
#define RK_WATCH_FIELDS bool narrow;
#define RK_WATCH_VALUES(watch, arg) , false
#define RK_OFFSET(span, row, col) \
    rk_narrowed((span).narrow,    \
                ((row) - (span).begin) * (span).row_stride + (col) * (span).col_stride)

RK_INLINE int64_t rk_narrowed(bool narrow, int64_t offset)
{
    return narrow ? (uint32_t)offset : offset;
}
#else
#define RK_WATCH_FIELDS
#define RK_WATCH_VALUES(watch, arg)
#define RK_OFFSET(span, row, col) \
    (((row) - (span).begin) * (span).row_stride + (col) * (span).col_stride)
#endif

#endif
