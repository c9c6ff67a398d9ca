/* The kernel language under nvcc: one extern "C" entry for each schedule, as abi.h names them. */
#ifndef ROWKERN_BACKEND_CUDA_CUH
#define ROWKERN_BACKEND_CUDA_CUH

#include "cuda_element.cuh"
#include "cuda_histogram.cuh"
#include "cuda_indexed.cuh"
#include "cuda_rows.cuh"
#include "declaration.h"
#include "signature.h"

#define RK_REQUIRE(condition, value, rule) rk_rules.check(condition, __LINE__, value, "" rule)

/* A GPU hides latency behind other warps, and computes all in place. */
struct rk_pipeline;
static constexpr rk_pipeline *rk_pipe = nullptr;
#define RK_EARLY(lead, value) ((void)rk_pipe, (float)(value))

/* As on the CPU, a step ends in a loop that runs once. An `if` would take the body's next `else`.
 */
#define RK_ONCE(runs, ...) for (int32_t __VA_ARGS__, rk_once = (runs); rk_once; rk_once = 0)
#define RK_ROWS RK_ONCE(1, i RK_UNUSED = 0)
#define RK_CELLS                                                                       \
    _Pragma("unroll") for (int32_t j = rk_group.first(); j < rk_group.limit(rk_width); \
                           j += rk_group.stride)                                       \
        RK_ONCE(rk_group.has(j, rk_width), i RK_UNUSED = 0, col RK_UNUSED = rk_group.column(j))
#define RK_ROW_VAR(type, name) type name[1]
#define RK_ROW_FOLD(op, type, name, ...)                                                    \
    type name[1];                                                                           \
    do {                                                                                    \
        typename RkGroup::template Fold<RK_ROLE_##op, type> rk_fold(RK_NEUTRAL_##op(type)); \
        RK_CELLS rk_fold.add(j, __VA_ARGS__);                                               \
        name[0] = rk_fold.result();                                                         \
    } while (0)

#define RK_ELEMENT_BODY(k, ...)                                                 \
    RK_INLINE void rk_body_##k(const rk::Rules &rk_rules, const int64_t rk_row, \
                               const int32_t rk_col RK_EACH(RK_ELEMENT_FORMAL, k, __VA_ARGS__))
#define RK_ROW_BODY(k, ...)                                                       \
    template <class RkGroup>                                                      \
    RK_INLINE void rk_body_##k(const rk::Rules &rk_rules, const RkGroup rk_group, \
                               const int32_t rk_width,                            \
                               const int64_t *const rk_row RK_EACH(RK_ROW_FORMAL, k, __VA_ARGS__))
#define RK_INDEXED_BODY(k, ...)                           \
    RK_INLINE void rk_body_##k(const rk::Rules &rk_rules, \
                               const int64_t rk_row RK_EACH(RK_INDEXED_FORMAL, k, __VA_ARGS__))

/* To the schedules of element and row kernels a table is a parameter: they move none of it. */
#define RK_ARG_TYPE(k, n, role, type, name, extent, flags, fallback)                        \
    , rk::Arg<n, looks_up && extent == RK_PER_TABLE ? RK_ROLE_PARAM : RK_ROLE_##role, type, \
              extent, flags>

/* rk_kernel_k::run<Schedule> hands the schedule the body and the arguments' types. */
#define RK_DEFINE(shape, k, ...)                                                                 \
    RK_##shape##_BODY(k, __VA_ARGS__);                                                           \
    struct rk_kernel_##k {                                                                       \
        using Launch = rk::Launch<RK_COUNT(__VA_ARGS__)>;                                        \
        static constexpr bool looks_up =                                                         \
            RK_SHAPE_##shape == RK_SHAPE_ELEMENT || RK_SHAPE_##shape == RK_SHAPE_ROW;            \
        template <class... Actual> RK_INLINE void body(const rk::Rules &rules, Actual... actual) \
        {                                                                                        \
            rk_body_##k(rules, actual...);                                                       \
        }                                                                                        \
        template <class Schedule> RK_INLINE void run(const Launch &launch)                       \
        {                                                                                        \
            Schedule::template run<rk_kernel_##k RK_EACH(RK_ARG_TYPE, k, __VA_ARGS__)>(          \
                launch.piece, launch.views);                                                     \
        }                                                                                        \
    };                                                                                           \
    RK_SIGN(shape, k, __VA_ARGS__) RK_##shape##_ENTRIES(k) RK_##shape##_BODY(k, __VA_ARGS__)

/* Two blocks of 512 must fit a processor, so that one computes while the other loads. */
#define RK_GLOBAL(k, entry, threads, ...)                                           \
    extern "C" __global__ void __launch_bounds__(threads, (threads) == 512 ? 2 : 0) \
        rk_##k##_##entry(const __grid_constant__ rk_kernel_##k::Launch launch)      \
    {                                                                               \
        rk_kernel_##k::run<__VA_ARGS__>(launch);                                    \
    }

/* At run time only the entry that is picked, after the text, becomes code. */
#ifdef RK_BUILD_PICKED
#define RK_ENTRY(k, entry, threads, ...)      \
    struct rk_entry_##k##_##entry {           \
        static constexpr int block = threads; \
        using Schedule = __VA_ARGS__;         \
    };
#define RK_PICK(k, entry) \
    RK_GLOBAL(k, entry, rk_entry_##k##_##entry::block, rk_entry_##k##_##entry::Schedule)
#else
#define RK_ENTRY RK_GLOBAL
#endif

#define RK_ELEMENT_ENTRIES(k) RK_ENTRY(k, all, RK_CUDA_BLOCK, rk::Counted<rk::Elements>)
#define RK_INDEXED_ENTRIES(k) RK_ENTRY(k, all, RK_CUDA_BLOCK, rk::Indexed)
#define RK_HISTOGRAM_BODY RK_INDEXED_BODY
#define RK_HISTOGRAM_ENTRIES(k) RK_ENTRY(k, all, RK_CUDA_HISTOGRAM_BLOCK, rk::Histogram)
#define RK_ROW_ENTRY(k, entry, threads, lanes, cells, rows, least) \
    RK_ENTRY(k, entry, threads, rk::Counted<rk::Rows<threads, lanes, cells, rows, least>>)

/* For a build that no GPU will run: the narrowest schedule, a middle one, and the widest. */
#ifdef RK_BUILD_FEW_WIDTHS
#define RK_BUILT_SCHEDULES_FOR(X, k) \
    X(k, w2, 128, 1, 2, 4, 1)        \
    X(k, w192, 128, 8, 24, 1, 129)   \
    X(k, w10240, 512, 512, 20, 1, 4097)
#else
#define RK_BUILT_SCHEDULES_FOR RK_CUDA_ROW_SCHEDULES_FOR
#endif
#define RK_ROW_ENTRIES(k)                   \
    RK_BUILT_SCHEDULES_FOR(RK_ROW_ENTRY, k) \
    RK_ENTRY(k, wide, RK_CUDA_WIDE_BLOCK, rk::Counted<rk::WideRows>)

#define RK_KERNEL(name, ...) RK_DEFINER(__VA_ARGS__)(ELEMENT, name, __VA_ARGS__)
#define RK_ROW_KERNEL(name, ...) RK_DEFINER(__VA_ARGS__)(ROW, name, __VA_ARGS__)
#define RK_INDEXED_KERNEL(name, ...) RK_DEFINER(__VA_ARGS__)(INDEXED, name, __VA_ARGS__)

#endif
