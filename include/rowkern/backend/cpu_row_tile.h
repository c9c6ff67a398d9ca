/* A row kernel's tile on the CPU, in groups of rows. cpu_rows.h has the steps of its body. */
#ifndef ROWKERN_BACKEND_CPU_ROW_TILE_H
#define ROWKERN_BACKEND_CPU_ROW_TILE_H

#include "cpu_frame.h"
#include "cpu_memory.h"
#include "cpu_rows.h"
#include "cpu_rules.h"

#define RK_ROW_BODY(k, ...)                                                                      \
    RK_COPIED void rk_body_##k(                                                                  \
        RK_RULE_FORMALS, rk_traffic *const rk_turns RK_UNUSED, const int32_t rk_width RK_UNUSED, \
        const int32_t rk_steps RK_UNUSED,                                                        \
        const int64_t *const rk_row RK_UNUSED RK_EACH(RK_ROW_FORMAL, k, __VA_ARGS__))

#define RK_ROW_PREPARE(k, n, role, type, name, extent, ...)                                        \
    if (RK_ROLE_##role == RK_ROLE_INOUT)                                                           \
        __builtin_memcpy(rk_frame.name.out, rk_frame.name.in,                                      \
                         sizeof(type) * RK_LANES * (size_t)(extent == RK_PER_ROW ? 1 : rk_steps)); \
    for (int32_t rk_i = 0; RK_FOLDS(RK_ROLE_##role) && rk_i < RK_LANES; rk_i++)                    \
        rk_frame.name.out[rk_i] = RK_NEUTRAL_##role(type);
#define RK_ROW_ACTUAL(k, n, role, type, name, extent, ...) \
    , rk_frame.name.RK_IF_TABLE(extent, table, RK_BY_ROLE(RK_ROW_ACTUAL_, role))
#define RK_ROW_ACTUAL_PARAM value
#define RK_ROW_ACTUAL_IN in
#define RK_ROW_ACTUAL_OUT out
#define RK_ROW_ACTUAL_INOUT out
#define RK_ROW_ACTUAL_FOLD out
#define RK_ROW_ADVANCE(k, n, role, type, name, extent, ...)             \
    if (RK_READS(RK_ROLE_##role) && extent <= RK_PER_ROW)               \
        rk_frame.name.in += extent == RK_PER_ROW ? RK_LANES : rk_cells; \
    if (RK_ROLE_##role >= RK_ROLE_OUT)                                  \
        rk_frame.name.out += extent == RK_PER_ROW ? RK_LANES : rk_cells;

#define RK_ROW_TRAFFIC(k, n, role, type, name, extent, ...)                      \
    if (RK_READS(RK_ROLE_##role) && extent == RK_PER_CELL && rk_input < 0)       \
        rk_input = n;                                                            \
    if (RK_WRITES(RK_ROLE_##role) && extent == RK_PER_CELL && rk_outputs[1] < 0) \
        rk_outputs[rk_outputs[0] >= 0] = n;

/* What a pass over a tile ends with. rk_fits is set and read without a loop, so that for a kernel
 * without shortcuts the compiler sees at once that there is no detour, and spends no time on it. */
enum { RK_DONE, RK_BROKEN, RK_MISSED };
#define RK_EACH_LANE(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define RK_RAISED(lane) -1,
#define RK_AND_FITS(lane) &rk_fits[lane]

#define RK_ROW_TILE(k, ...)                                                                       \
    RK_COPIED int32_t rk_groups_##k(const rk_tile *rk_t, rk_breach *rk_first,                     \
                                    const int32_t rk_along)                                       \
    {                                                                                             \
        RK_FULL_FRAME(k, __VA_ARGS__)                                                             \
        const int32_t rk_count = rk_t->count, rk_width = rk_t->width;                             \
        const int32_t rk_rows_each = rk_along ? 1 : RK_LANES;                                     \
        const int32_t rk_steps = rk_along ? (rk_width + RK_LANES - 1) / RK_LANES : rk_width;      \
        const int32_t rk_cells RK_UNUSED = rk_width * rk_rows_each;                               \
        int rk_input = -1, rk_outputs[2] = {-1, -1};                                              \
        RK_EACH(RK_ROW_TRAFFIC, k, __VA_ARGS__)                                                   \
        rk_traffic rk_turns = rk_open_traffic(rk_t, rk_input, rk_outputs);                        \
        int32_t rk_flags[RK_LANES], rk_fits[RK_LANES] = {RK_EACH_LANE(RK_RAISED)}, rk_flag = -1;  \
        RK_LANE_LOOP rk_flags[i] = -1;                                                            \
        for (int32_t rk_group = 0; rk_group < rk_count; rk_group++) {                             \
            RK_EACH(RK_ROW_PREPARE, k, __VA_ARGS__)                                               \
            int64_t rk_numbers[RK_LANES];                                                         \
            for (int32_t rk_i = 0; rk_i < RK_LANES; rk_i++)                                       \
                rk_numbers[rk_i] =                                                                \
                    RK_ROW_NUMBER(rk_frame.rk_start, rk_group * rk_rows_each + rk_i * !rk_along); \
            rk_body_##k(rk_flags, rk_fits, rk_first, rk_group *rk_rows_each, rk_along,            \
                        rk_first ? NULL : &rk_turns, rk_width, rk_steps,                          \
                        rk_numbers RK_EACH(RK_ROW_ACTUAL, k, __VA_ARGS__));                       \
            if (!rk_first)                                                                        \
                rk_catch_up(&rk_turns, rk_steps *((rk_outputs[0] >= 0) + (rk_outputs[1] >= 0)));  \
            RK_EACH(RK_ROW_ADVANCE, k, __VA_ARGS__)                                               \
        }                                                                                         \
        if (!rk_first)                                                                            \
            rk_next_backlog(&rk_turns);                                                           \
        for (int32_t rk_i = 0; rk_i < RK_LANES; rk_i++)                                           \
            rk_flag &= rk_flags[rk_i];                                                            \
        return !(-1 RK_EACH_LANE(RK_AND_FITS)) ? RK_MISSED : rk_flag ? RK_DONE : RK_BROKEN;       \
    }                                                                                             \
    RK_SECOND_PASS(k, bool rk_along)                                                              \
    {                                                                                             \
        rk_breach rk_found = {NULL, 0, 0, 0};                                                     \
        rk_groups_##k(rk_t, &rk_found, rk_along);                                                 \
        *rk_first = rk_found;                                                                     \
        return rk_first->rule != NULL;                                                            \
    }                                                                                             \
    static __attribute__((noinline, unused)) int32_t rk_detour_##k(const rk_tile *rk_t)           \
    {                                                                                             \
        return rk_t->along ? rk_groups_##k(rk_t, RK_BOTH_WAYS, 1)                                 \
                           : rk_groups_##k(rk_t, RK_BOTH_WAYS, 0);                                \
    }                                                                                             \
    RK_TILE_FUNCTION(k)                                                                           \
    {                                                                                             \
        int32_t rk_outcome =                                                                      \
            rk_t->along ? rk_groups_##k(rk_t, NULL, 1) : rk_groups_##k(rk_t, NULL, 0);            \
        if (RK_AHEAD_OF_TIME && __builtin_expect(rk_outcome & RK_MISSED, 0))                      \
            rk_outcome = rk_detour_##k(rk_t);                                                     \
        return rk_outcome != RK_DONE && rk_second_##k(rk_t, rk_first, rk_t->along != 0);          \
    }

#endif
