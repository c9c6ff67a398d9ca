/* The kernel language under a C compiler: what each compilation of a header makes of a kernel.
 *
 * A kernel becomes one function for each CPU level, which computes a tile of plain arrays. The
 * library does the rest: threads, transposition, conversion, streaming stores and folds. */
#ifndef ROWKERN_BACKEND_CPU_H
#define ROWKERN_BACKEND_CPU_H

#include "../transform.h"
#include "cpu_element.h"
#include "cpu_indexed.h"
#include "cpu_row_tile.h"
#include "declaration.h"
#include "each.h"
#include "signature.h"

/* At run time only the kernel that is picked, after the text, becomes code. */
#ifdef RK_BUILD_PICKED
#define RK_TILE_LINKAGE static __attribute__((unused))
#define RK_PICK_WATCHED(k) const rk_watched_function rk_picked = rk_watched_##k;
#define RK_PICK(k) const rk_tile_function rk_picked = RK_TILE_NAME(k, RK_BUILD_LEVEL);
#else
#define RK_TILE_LINKAGE __attribute__((visibility("hidden")))
#endif

#define RK_TILE_NAME(k, level) RK_JOIN(rk_tile_##k##_, level)
#define RK_TILE_PROTOTYPE(k, level) \
    RK_TILE_LINKAGE bool RK_TILE_NAME(k, level)(const rk_tile *rk_t, rk_breach *rk_first)
#define RK_TILE_FUNCTION(k) RK_TILE_PROTOTYPE(k, RK_BUILD_LEVEL)

#define RK_SECOND_PASS(k, formal)                                       \
    static __attribute__((noinline, cold, nonnull)) bool rk_second_##k( \
        const rk_tile *rk_t, rk_breach *rk_first, formal)

#ifdef RK_BUILD_LEVEL
#define RK_COMPILE(shape, k, ...)               \
    typedef struct {                            \
        RK_EACH(RK_FRAME_FIELD, k, __VA_ARGS__) \
        rk_origin rk_start;                     \
    } rk_frame_##k;                             \
    RK_##shape##_BODY(k, __VA_ARGS__);          \
    RK_TILE_FUNCTION(k);                        \
    RK_##shape##_TILE(k, __VA_ARGS__)
#else
#define RK_COMPILE(shape, k, ...)
#endif

#ifdef RK_BUILD_HAS_AVX2
#define RK_TILE_AVX2(k) RK_TILE_NAME(k, avx2)
#else
#define RK_TILE_AVX2(k) NULL
#endif
#ifdef RK_BUILD_HAS_AVX512
#define RK_TILE_AVX512(k) RK_TILE_NAME(k, avx512)
#else
#define RK_TILE_AVX512(k) NULL
#endif
#ifdef RK_BUILD_IMAGE
extern const unsigned char RK_BUILD_IMAGE[];
#else
#define RK_BUILD_IMAGE NULL
#endif

#ifdef RK_BUILD_DESCRIPTOR
#define RK_COMMA_IF_INDEXED ,
#define RK_WATCHED_OF(shape, k) RK_SECOND(RK_COMMA_IF_##shape rk_watched_##k, NULL, )
#ifdef RK_BUILD_HAS_AVX2
#define RK_WATCHED_LEVELS(function) \
    {                               \
        NULL, function, function    \
    }
#else
#define RK_WATCHED_LEVELS(function) \
    {                               \
        function, NULL, NULL        \
    }
#endif
#define RK_DESCRIBE_ARG(k, n, role, type, name, extent, flags, fallback) \
    {#name, RK_ROLE_##role, extent, RK_TYPE_##type, flags, offsetof(k##_args, name), fallback},
#define RK_DESCRIBE(shape, k, ...)                                                                 \
    RK_TILE_PROTOTYPE(k, avx2);                                                                    \
    RK_TILE_PROTOTYPE(k, avx512);                                                                  \
    RK_WATCHED_PROTOTYPE(k);                                                                       \
    static const rk_arg rk_args_##k[] = {RK_EACH(RK_DESCRIBE_ARG, k, __VA_ARGS__)};                \
    static rk_memo rk_memo_##k;                                                                    \
    const rk_kernel k##_kernel = {RK_KERNEL_ABI,                                                   \
                                  RK_SHAPE_##shape,                                                \
                                  #k,                                                              \
                                  rk_args_##k,                                                     \
                                  RK_COUNT(__VA_ARGS__),                                           \
                                  {RK_TILE_NAME(k, baseline), RK_TILE_AVX2(k), RK_TILE_AVX512(k)}, \
                                  RK_BUILD_IMAGE,                                                  \
                                  NULL,                                                            \
                                  RK_WATCHED_LEVELS(RK_WATCHED_OF(shape, k)),                      \
                                  &rk_memo_##k};
#else
#define RK_DESCRIBE(shape, k, ...)
#endif

#define RK_ARGS_FIELD(k, n, role, type, name, ...) RK_BY_ROLE(RK_ARGS_FIELD_, role)(type) name;
#define RK_ARGS_FIELD_PARAM(type) type
#define RK_ARGS_FIELD_IN(type) rk_vector *
#define RK_ARGS_FIELD_OUT(type) rk_vector *
#define RK_ARGS_FIELD_INOUT(type) rk_vector *
#define RK_ARGS_FIELD_BINS(type) rk_vector *
#define RK_ARGS_FIELD_GROUPS(type) rk_vector *
#define RK_ARGS_FIELD_FOLD(type) RK_WIDE_##type *

#define RK_DEFINE(shape, k, ...)               \
    typedef struct k##_args {                  \
        RK_EACH(RK_ARGS_FIELD, k, __VA_ARGS__) \
    } k##_args;                                \
    RK_EXTERN const rk_kernel k##_kernel;      \
    RK_COMPILE(shape, k, __VA_ARGS__)          \
    RK_DESCRIBE(shape, k, __VA_ARGS__)         \
    RK_SIGN(shape, k, __VA_ARGS__)             \
    RK_##shape##_BODY(k, __VA_ARGS__)

#define RK_KERNEL(name, ...) RK_DEFINER(__VA_ARGS__)(ELEMENT, name, __VA_ARGS__)
#define RK_ROW_KERNEL(name, ...) RK_DEFINER(__VA_ARGS__)(ROW, name, __VA_ARGS__)
#define RK_INDEXED_KERNEL(name, ...) RK_DEFINER(__VA_ARGS__)(INDEXED, name, __VA_ARGS__)

#endif
