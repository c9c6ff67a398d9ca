/* The tile functions of indexed and histogram kernels. */
#ifndef ROWKERN_BACKEND_CPU_INDEXED_H
#define ROWKERN_BACKEND_CPU_INDEXED_H

#include "bins.h"
#include "cpu_frame.h"
#include "cpu_rules.h"

/* ---- Indexed kernels ---- */

#define RK_INDEXED_BODY(k, ...)                                                             \
    RK_COPIED void rk_body_##k(RK_ONE_LANE_FORMALS, const int64_t rk_row RK_UNUSED RK_EACH( \
                                                        RK_INDEXED_FORMAL, k, __VA_ARGS__))

#define RK_INDEXED_BIND(k, n, role, type, name, extent, flags, ...) \
    RK_BY_ROLE(RK_INDEXED_BIND_, role)(n, type, name, flags)
#define RK_INDEXED_BIND_PARAM(n, type, name, flags) const type name = rk_frame.name.value;
#define RK_INDEXED_BIND_IN(n, type, name, flags) RK_INDEXED_SPAN(rk_in_##type, n, type, name)
#define RK_INDEXED_BIND_OUT(n, type, name, flags) RK_INDEXED_SPAN(rk_out_##type, n, type, name)
#define RK_INDEXED_BIND_INOUT(n, type, name, flags) RK_INDEXED_SPAN(rk_out_##type, n, type, name)
#define RK_INDEXED_BIND_FOLD(n, type, name, flags) type *name = rk_frame.name.out;
#define RK_INDEXED_BIND_BINS(n, type, name, flags) \
    const rk_bins_##type name = {                  \
        RK_BINS_OF(rk_t->views[n], RK_TYPE_##type, flags, rk_t->views[n].shared), 0};
#define RK_INDEXED_BIND_GROUPS(n, type, name, flags) \
    const rk_groups name = {&rk_put, (int32_t)rk_histogram_groups(rk_t->views), rk_t->first_col};
#define RK_INDEXED_SPAN(span, n, type, name)                                                  \
    type rk_spare_##name = rk_frame.name.value;                                               \
    const span name = RK_WATCHED_SPAN_OF(                                                     \
        rk_t->views[n], rk_t->views[n].data ? (type *)rk_t->views[n].data : &rk_spare_##name, \
        &rk_spare_##name, rk_watcher, n);
#define RK_INDEXED_PREPARE(k, n, role, type, name, ...) \
    if (RK_FOLDS(RK_ROLE_##role))                       \
        rk_frame.name.out[rk_i] = RK_NEUTRAL_##role(type);
#define RK_INDEXED_ACTUAL(k, n, role, type, name, ...) , name RK_BY_ROLE(RK_INDEXED_ACTUAL_, role)
#define RK_INDEXED_ACTUAL_PARAM
#define RK_INDEXED_ACTUAL_IN
#define RK_INDEXED_ACTUAL_OUT
#define RK_INDEXED_ACTUAL_INOUT
#define RK_INDEXED_ACTUAL_BINS
#define RK_INDEXED_ACTUAL_GROUPS
#define RK_INDEXED_ACTUAL_FOLD +rk_i

#define RK_INDEXED_LISTED(k, n, role, type, name, extent, flags, ...) | ((flags)&RK_ARG_LIST)

/* It writes in place, so it runs once, noting breaches as it goes. */
#define RK_INDEXED_TILE(k, ...) \
    RK_TILE_FUNCTION(k) RK_INDEXED_ROWS(k, NULL, __VA_ARGS__) RK_WATCHED_TILE(k, __VA_ARGS__)
#define RK_INDEXED_ROWS(k, watch, ...)                                                           \
    {                                                                                            \
        rk_watch *const rk_watcher = watch;                                                      \
        RK_FRAME(k, __VA_ARGS__)                                                                 \
        RK_EACH(RK_INDEXED_BIND, k, __VA_ARGS__)                                                 \
        const int64_t rk_first_row = rk_t->first_row, rk_step = rk_t->step;                      \
        int32_t rk_flag = 0;                                                                     \
        rk_breach rk_found = {NULL, 0, 0, 0};                                                    \
        for (int32_t rk_i = 0, rk_count = rk_t->count; rk_i < rk_count; rk_i++) {                \
            RK_EACH(RK_INDEXED_PREPARE, k, __VA_ARGS__)                                          \
            const int64_t rk_at = (0 RK_EACH(RK_INDEXED_LISTED, k, __VA_ARGS__)) && rk_t->listed \
                                      ? rk_t->listed[rk_i]                                       \
                                      : rk_i;                                                    \
            if (rk_watcher)                                                                      \
                rk_watcher->index = rk_at, rk_watcher->turn++;                                   \
            rk_body_##k(&rk_flag, &rk_flag, &rk_found, rk_at, 0, 0, true,                        \
                        rk_first_row +                                                           \
                            rk_at * rk_step RK_EACH(RK_INDEXED_ACTUAL, k, __VA_ARGS__));         \
        }                                                                                        \
        *rk_first = rk_found;                                                                    \
        return rk_found.rule != NULL;                                                            \
    }

#define RK_WATCHED_PROTOTYPE(k)                                         \
    RK_TILE_LINKAGE __attribute__((cold, nonnull)) bool rk_watched_##k( \
        const rk_tile *rk_t, rk_breach *rk_first, rk_watch *rk_given)
#ifdef RK_BUILD_WATCHED
#define RK_WATCHED_TILE(k, ...) \
    RK_WATCHED_PROTOTYPE(k);    \
    RK_WATCHED_PROTOTYPE(k) RK_INDEXED_ROWS(k, rk_given, __VA_ARGS__)
#else
#define RK_WATCHED_TILE(k, ...)
#endif

/* ---- Histogram kernels ---- */

/* It stores each row's group at out[RK_HISTOGRAM_STARTS], and its pair at out[RK_HISTOGRAM_SUMS].
 * Where rows and per-row vectors have no gaps, and the body only reads, it first tries a loop that
 * can be vectorised. */
#define RK_HISTOGRAM_BODY RK_INDEXED_BODY
#define RK_HISTOGRAM_VIEW(k, n, role, type, name, extent, ...) \
    rk_views[n] = rk_given->views[n];                          \
    if (extent == RK_PER_ROW && !rk_first)                     \
        rk_views[n].row_stride = 1;
#define RK_HISTOGRAM_DENSE(k, n, role, type, name, extent, ...) \
    &&(extent != RK_PER_ROW || (RK_ROLE_##role == RK_ROLE_IN && rk_t->views[n].row_stride == 1))
#define RK_HISTOGRAM_TILE(k, ...)                                                                  \
    RK_COPIED int32_t rk_puts_##k(const rk_tile *rk_given, rk_breach *rk_first,                    \
                                  int32_t *__restrict rk_chosen, int32_t *__restrict rk_pairs)     \
    {                                                                                              \
        rk_view rk_views[RK_COUNT(__VA_ARGS__)];                                                   \
        RK_EACH(RK_HISTOGRAM_VIEW, k, __VA_ARGS__)                                                 \
        rk_tile rk_own = *rk_given, *const rk_t = &rk_own;                                         \
        rk_own.views = rk_views;                                                                   \
        RK_FRAME(k, __VA_ARGS__)                                                                   \
        rk_watch *const rk_watcher RK_UNUSED = NULL;                                               \
        rk_row_put rk_put;                                                                         \
        RK_EACH(RK_INDEXED_BIND, k, __VA_ARGS__)                                                   \
        const int64_t rk_first_row = rk_t->first_row, rk_step = rk_first ? rk_t->step : 1;         \
        int32_t rk_flag = -1;                                                                      \
        for (int64_t rk_i = 0, rk_count = rk_t->count; rk_i < rk_count; rk_i++) {                  \
            rk_put.group = -1, rk_put.pair[0] = rk_put.pair[1] = 0;                                \
            rk_body_##k(&rk_flag, &rk_flag, rk_first, (int32_t)rk_i, 0, 0, true,                   \
                        rk_first_row + rk_i * rk_step RK_EACH(RK_INDEXED_ACTUAL, k, __VA_ARGS__)); \
            rk_chosen[rk_i] = rk_put.group;                                                        \
            rk_pairs[2 * rk_i] = rk_put.pair[0], rk_pairs[2 * rk_i + 1] = rk_put.pair[1];          \
        }                                                                                          \
        return rk_flag;                                                                            \
    }                                                                                              \
    static __attribute__((noinline, nonnull)) bool rk_second_##k(const rk_tile *rk_t,              \
                                                                 rk_breach *rk_first)              \
    {                                                                                              \
        rk_first->rule = NULL;                                                                     \
        rk_puts_##k(rk_t, rk_first, (int32_t *)rk_t->out[RK_HISTOGRAM_STARTS],                     \
                    (int32_t *)rk_t->out[RK_HISTOGRAM_SUMS]);                                      \
        return rk_first->rule != NULL;                                                             \
    }                                                                                              \
    static __attribute__((noinline)) int32_t rk_dense_##k(                                         \
        const rk_tile *rk_t, int32_t *__restrict rk_chosen, int32_t *__restrict rk_pairs)          \
    {                                                                                              \
        return rk_puts_##k(rk_t, NULL, rk_chosen, rk_pairs);                                       \
    }                                                                                              \
    RK_TILE_FUNCTION(k)                                                                            \
    {                                                                                              \
        if (rk_t->step == 1 RK_EACH(RK_HISTOGRAM_DENSE, k, __VA_ARGS__) &&                         \
            rk_dense_##k(rk_t, (int32_t *)rk_t->out[RK_HISTOGRAM_STARTS],                          \
                         (int32_t *)rk_t->out[RK_HISTOGRAM_SUMS]))                                 \
            return false;                                                                          \
        return rk_second_##k(rk_t, rk_first);                                                      \
    }

#endif
