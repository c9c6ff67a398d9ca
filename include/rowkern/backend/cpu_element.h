/* An element kernel's tile on the CPU, in chunks of RK_CHUNK values. */
#ifndef ROWKERN_BACKEND_CPU_ELEMENT_H
#define ROWKERN_BACKEND_CPU_ELEMENT_H

#include "cpu_frame.h"
#include "cpu_memory.h"
#include "cpu_pipeline.h"
#include "cpu_rows.h"
#include "cpu_rules.h"

#define RK_ELEMENT_BODY(k, ...)                                                                    \
    RK_COPIED void rk_body_##k(                                                                    \
        RK_ONE_LANE_FORMALS, rk_pipeline *const rk_pipe RK_UNUSED, const int64_t rk_row RK_UNUSED, \
        const int32_t rk_col RK_UNUSED RK_EACH(RK_ELEMENT_FORMAL, k, __VA_ARGS__))

/* GCC's step fills one vector of the loop's narrowest type, so a store of narrow zeros makes it
 * work on several vectors of floats side by side. Each kernel's type depends on whether
 * RK_INTERLEAVE or RK_PIPELINE is defined, as nothing, where the kernel stands; a name that is not
 * defined is not replaced. A pipeline's last loop has too many values to keep four vectors of. */
#ifdef __AVX512F__
typedef int16_t rk_interleaved;
#else
typedef uint8_t rk_interleaved;
#endif
#define RK_PACE RK_JOIN(RK_JOIN(rk_pace_with_, RK_INTERLEAVE), RK_PIPELINE)
typedef int32_t rk_pace_with_RK_INTERLEAVERK_PIPELINE;
typedef rk_interleaved rk_pace_with_RK_PIPELINE;
typedef int16_t rk_pace_with_RK_INTERLEAVE, rk_pace_with_;
#define RK_DETOUR_PACE RK_JOIN(rk_detour_pace_with_, RK_PIPELINE)
typedef rk_interleaved rk_detour_pace_with_RK_PIPELINE;
typedef int16_t rk_detour_pace_with_;

/* Clang would unroll a short kernel's chunk first, and then find no loop to vectorise. */
#ifdef __clang__
#define RK_CHUNK_LOOP _Pragma("clang loop vectorize(assume_safety) unroll(disable)")
#else
#define RK_CHUNK_LOOP RK_OMP()
#endif

#define RK_EARLY_LOOP(k, pass, lead)                                                               \
    if (RK_LEAD != 0 && rk_queue[lead] >= 0) {                                                     \
        RK_CHUNK_LOOP                                                                              \
        for (int32_t rk_i = 0; rk_i < RK_CHUNK; rk_i++) {                                          \
            rk_step_##k(&rk_frame, rk_queue[lead] + rk_i, pass, -1, RK_SLOT_OF(lead, rk_i), lead); \
            rk_early_zeros[rk_i] = 0;                                                              \
        }                                                                                          \
    }
#define RK_EARLY_LOOPS(k, pass) \
    RK_EARLY_LOOP(k, pass, 3) RK_EARLY_LOOP(k, pass, 2) RK_EARLY_LOOP(k, pass, 1)

#define RK_ELEMENT_LOAD(k, n, role, type, name, extent, ...)            \
    RK_IF_TABLE(extent, const rk_lookup_##type name = rk_f->name.table; \
                , RK_ELEMENT_VALUE(role, type, name))
#define RK_ELEMENT_VALUE(role, type, name)                              \
    type name = RK_READS(RK_ROLE_##role)          ? rk_f->name.in[rk_i] \
                : RK_ROLE_##role == RK_ROLE_PARAM ? rk_f->name.value    \
                                                  : RK_NEUTRAL_##role(type);
#define RK_ELEMENT_ACTUAL(k, n, role, type, name, ...) , RK_BY_ROLE(RK_ELEMENT_ACTUAL_, role) name
#define RK_ELEMENT_ACTUAL_PARAM
#define RK_ELEMENT_ACTUAL_IN
#define RK_ELEMENT_ACTUAL_OUT &
#define RK_ELEMENT_ACTUAL_INOUT &
#define RK_ELEMENT_ACTUAL_FOLD &
#define RK_ELEMENT_STORE(k, n, role, type, name, extent, ...) \
    RK_IF_TABLE(extent, , RK_ELEMENT_RESULT(role, type, name))
#define RK_ELEMENT_RESULT(role, type, name)                                     \
    if (RK_ROLE_##role >= RK_ROLE_OUT && rk_first == RK_LONG_WAY && !rk_lead) { \
        const type rk_earlier = rk_f->name.out[rk_i];                           \
        rk_blend(&name, &rk_earlier, sizeof(type), rk_keep);                    \
        rk_f->name.out[rk_i] = name;                                            \
    } else if (RK_ROLE_##role >= RK_ROLE_OUT && !rk_keep) {                     \
        rk_f->name.out[rk_i] = name;                                            \
    }

/* Copies a value if `mask` is all ones. A selection would become a masked store, which SSE2 and
 * NEON lack. */
RK_INLINE void rk_blend(void *to, const void *from, size_t size, int32_t mask)
{
#define RK_BLEND_AS(word)                     \
    if (size == sizeof(word)) {               \
        word a, b;                            \
        __builtin_memcpy(&a, to, sizeof a);   \
        __builtin_memcpy(&b, from, sizeof b); \
        a = (word)((a & ~mask) | (b & mask)); \
        __builtin_memcpy(to, &a, sizeof a);   \
    }
    RK_BLEND_AS(int8_t) RK_BLEND_AS(int16_t) RK_BLEND_AS(int32_t) RK_BLEND_AS(int64_t)
#undef RK_BLEND_AS
}

/* Each turn stores rk_quota bytes, as many as a chunk writes. The backlogs follow each other, each
 * from its `turn` on: side by side, two at the same offset in their pages run at half speed on Zen.
 */
#define RK_CHUNK_BYTES(role, type) \
    (!RK_WRITES(RK_ROLE_##role) ? 0 : sizeof(type) == 1 ? RK_LINE : RK_CHUNK * sizeof(type))
#define RK_ELEMENT_QUOTA(k, n, role, type, ...) +RK_CHUNK_BYTES(role, type)
#define RK_ELEMENT_TURN(k, n, role, type, name, ...)                       \
    rk_frame.name.turn = rk_before ? rk_chunks * rk_before / rk_quota : 0; \
    rk_before += RK_CHUNK_BYTES(role, type);
#define RK_ELEMENT_TRAFFIC(k, n, role, type, name, extent, ...)                                \
    if (RK_READS(RK_ROLE_##role) && extent != RK_PER_TABLE)                                    \
        rk_prefetch(rk_frame.name.ahead + rk_new * sizeof(type), RK_CHUNK * sizeof(type));     \
    if (RK_WRITES(RK_ROLE_##role) && (rk_turn - rk_frame.name.turn) * rk_quota <               \
                                         rk_frame.name.backlog.bytes / rk_quota * rk_quota)    \
        rk_store_past_cache(&rk_frame.name.backlog, (rk_turn - rk_frame.name.turn) * rk_quota, \
                            rk_quota);
#define RK_ELEMENT_SETTLE(k, n, role, type, name, ...)                                     \
    if (RK_WRITES(RK_ROLE_##role))                                                         \
        rk_settle_backlog(&rk_t->backlogs[n], (rk_chunks - rk_frame.name.turn) * rk_quota, \
                          rk_quota);

#define RK_TURNS(k, ...)                                                               \
    for (size_t rk_turn = 0; rk_turn < rk_chunks + RK_LEAD; rk_turn++) {               \
        const int64_t rk_new =                                                         \
            (int64_t)(rk_turn * RK_CHUNK < rk_last ? rk_turn * RK_CHUNK : rk_last);    \
        rk_admit(rk_queue, RK_LEAD, rk_turn < rk_chunks ? rk_new : -1);                \
        if (rk_turn < rk_chunks) {                                                     \
            RK_EACH(RK_ELEMENT_TRAFFIC, k, __VA_ARGS__)                                \
        }                                                                              \
        RK_EARLY_LOOPS(k, NULL)                                                        \
        const int64_t rk_at = rk_queue[0];                                             \
        if (RK_LEAD != 0 && rk_at < 0)                                                 \
            continue;                                                                  \
        RK_CHUNK_LOOP                                                                  \
        for (int32_t rk_i = 0; rk_i < RK_CHUNK; rk_i++) {                              \
            rk_flags[rk_i] &=                                                          \
                rk_step_##k(&rk_frame, rk_at + rk_i, NULL, 0, RK_SLOT_OF(0, rk_i), 0); \
            rk_zeros[rk_i] = 0;                                                        \
        }                                                                              \
    }

/* Where a kernel stands, RK_EXPONENT may name a parameter that rk_math_square_orf looks at. In
 * loops of their own for each outcome, the compiler drops the other's work. */
#define RK_TURNS_BY_EXPONENT(k, ...)       \
    if (rk_frame.RK_EXPONENT.value == 2) { \
        RK_TURNS(k, __VA_ARGS__)           \
    } else {                               \
        RK_TURNS(k, __VA_ARGS__)           \
    }
#define RK_UNLESS_RK_EXPONENT , RK_TURNS /* not defined, so not replaced */
#define RK_FIRST_PASS(k, ...) \
    RK_SECOND(RK_JOIN(RK_UNLESS_, RK_EXPONENT), RK_TURNS_BY_EXPONENT, )(k, __VA_ARGS__)

/* Returns the lanes that are still left for the second pass. A chunk's flags are found again, since
 * keeping them would cost every tile. If all lanes are lowered, few chunks could be passed over, so
 * none is tested. For a kernel without shortcuts the first test is a constant, and the rest is
 * dropped. */
#define RK_ELEMENT_DETOUR(k, ...)                                                                \
    static __attribute__((noinline))                                                             \
    uint32_t rk_detour_##k(const rk_tile *rk_t, uint32_t rk_lanes)                               \
    {                                                                                            \
        RK_FULL_FRAME(k, __VA_ARGS__)                                                            \
        if (!RK_AHEAD_OF_TIME || rk_step_##k(&rk_frame, 0, RK_ASKING, -1, NULL, 0))              \
            return rk_lanes;                                                                     \
        const int64_t rk_count = rk_t->count, rk_last = rk_count - RK_CHUNK;                     \
        int32_t rk_flags[RK_CHUNK];                                                              \
        RK_DETOUR_PACE rk_zeros[RK_CHUNK] = {0};                                                 \
        rk_interleaved rk_early_zeros[RK_CHUNK] = {0};                                           \
        RK_PIPELINE_STATE                                                                        \
        size_t rk_turn = 0;                                                                      \
        RK_LANE_LOOP rk_flags[i] = rk_flags[i + RK_LANES] = -1;                                  \
        for (int64_t rk_next = 0; rk_next < rk_count + (int64_t)RK_LEAD * RK_CHUNK;              \
             rk_next += RK_CHUNK) {                                                              \
            const int64_t rk_new = rk_next < rk_last ? rk_next : rk_last;                        \
            if (rk_lanes != UINT32_MAX && rk_next < rk_count) {                                  \
                int32_t rk_done[RK_CHUNK];                                                       \
                RK_CHUNK_LOOP                                                                    \
                for (int32_t rk_i = 0; rk_i < RK_CHUNK; rk_i++)                                  \
                    rk_done[rk_i] = rk_step_##k(&rk_frame, rk_new + rk_i, NULL, -1, NULL, 0);    \
                if (!rk_lowered(rk_done))                                                        \
                    continue;                                                                    \
            }                                                                                    \
            rk_turn++;                                                                           \
            rk_admit(rk_queue, RK_LEAD, rk_next < rk_count ? rk_new : -1);                       \
            RK_EARLY_LOOPS(k, RK_LONG_WAY)                                                       \
            const int64_t rk_at = rk_queue[0];                                                   \
            if (rk_at < 0)                                                                       \
                continue;                                                                        \
            RK_CHUNK_LOOP                                                                        \
            for (int32_t rk_i = 0; rk_i < RK_CHUNK; rk_i++) {                                    \
                const int32_t rk_done = rk_step_##k(&rk_frame, rk_at + rk_i, NULL, -1, NULL, 0); \
                rk_flags[rk_i] &= rk_done | rk_step_##k(&rk_frame, rk_at + rk_i, RK_LONG_WAY,    \
                                                        rk_done, RK_SLOT_OF(0, rk_i), 0);        \
                rk_zeros[rk_i] = 0;                                                              \
            }                                                                                    \
        }                                                                                        \
        return rk_lowered(rk_flags) | rk_zeros[0] | rk_early_zeros[0];                           \
    }

/* A last, short chunk overlaps the one before it, so no loop has a remainder. The second pass
 * visits that chunk, a tile shorter than one, and of the others the lanes whose flag is lowered.
 * GCC 13 runs part of a loop with a reduction clause in scalar code, hence a flag for each lane.
 * The step is a function since GCC gives up on locals of a SIMD loop whose address is taken.
 * With `rk_keep` it leaves the outputs as they are. cpu_pipeline.h explains the slot and the lead.
 */
#define RK_ELEMENT_TILE(k, ...)                                                                \
    RK_COPIED int32_t rk_step_##k(const rk_frame_##k *rk_f, int64_t rk_i, rk_breach *rk_first, \
                                  int32_t rk_keep, float *rk_slot, int32_t rk_lead)            \
    {                                                                                          \
        int32_t rk_flag = -1;                                                                  \
        rk_pipeline rk_pipe = {rk_slot, rk_lead, 0};                                           \
        RK_EACH(RK_ELEMENT_LOAD, k, __VA_ARGS__)                                               \
        const int32_t rk_down = RK_ROWS_DOWN(rk_f->rk_start, rk_i);                            \
        rk_body_##k(&rk_flag, &rk_flag, rk_first, (int32_t)rk_i, 0, 0, true, &rk_pipe,         \
                    RK_ROW_NUMBER(rk_f->rk_start, rk_down),                                    \
                    rk_f->rk_start.col + (int32_t)rk_i -                                       \
                        rk_down *                                                              \
                            rk_f->rk_start.width RK_EACH(RK_ELEMENT_ACTUAL, k, __VA_ARGS__));  \
        RK_EACH(RK_ELEMENT_STORE, k, __VA_ARGS__)                                              \
        return rk_flag;                                                                        \
    }                                                                                          \
    RK_ELEMENT_DETOUR(k, __VA_ARGS__)                                                          \
    RK_SECOND_PASS(k, uint32_t rk_lanes)                                                       \
    {                                                                                          \
        RK_FULL_FRAME(k, __VA_ARGS__)                                                          \
        const int32_t rk_count = rk_t->count;                                                  \
        const int32_t rk_last = rk_count % RK_CHUNK ? rk_count - RK_CHUNK : rk_count;          \
        rk_breach rk_found = {NULL, 0, 0, 0};                                                  \
        for (int32_t rk_i = 0; rk_i < rk_count; rk_i++)                                        \
            if (rk_i >= rk_last || rk_lanes >> rk_i % RK_CHUNK & 1)                            \
                rk_step_##k(&rk_frame, rk_i, &rk_found, 0, NULL, 0);                           \
        *rk_first = rk_found;                                                                  \
        return rk_first->rule != NULL;                                                         \
    }                                                                                          \
    RK_TILE_FUNCTION(k)                                                                        \
    {                                                                                          \
        RK_FULL_FRAME(k, __VA_ARGS__)                                                          \
        if (rk_t->count < RK_CHUNK)                                                            \
            return rk_second_##k(rk_t, rk_first, 0);                                           \
        const size_t rk_last = (size_t)rk_t->count - RK_CHUNK;                                 \
        const size_t rk_chunks = ((size_t)rk_t->count + RK_CHUNK - 1) / RK_CHUNK;              \
        const size_t rk_written = 0 RK_EACH(RK_ELEMENT_QUOTA, k, __VA_ARGS__);                 \
        const size_t rk_quota = rk_written ? rk_written : 1;                                   \
        size_t rk_before = 0;                                                                  \
        RK_EACH(RK_ELEMENT_TURN, k, __VA_ARGS__)                                               \
        int32_t rk_flags[RK_CHUNK];                                                            \
        RK_PACE rk_zeros[RK_CHUNK] = {0};                                                      \
        rk_interleaved rk_early_zeros[RK_CHUNK] = {0};                                         \
        RK_PIPELINE_STATE                                                                      \
        RK_LANE_LOOP rk_flags[i] = rk_flags[i + RK_LANES] = -1;                                \
        RK_FIRST_PASS(k, __VA_ARGS__)                                                          \
        RK_EACH(RK_ELEMENT_SETTLE, k, __VA_ARGS__)                                             \
        uint32_t rk_lanes = rk_lowered(rk_flags) | rk_zeros[0] | rk_early_zeros[0];            \
        if (__builtin_expect(rk_lanes != 0, 0))                                                \
            rk_lanes = rk_detour_##k(rk_t, rk_lanes);                                          \
        return rk_lanes && rk_second_##k(rk_t, rk_first, rk_lanes);                            \
    }

/* A bit for each flag that is 0. */
RK_INLINE uint32_t rk_lowered(const int32_t flags[RK_CHUNK])
{
#define RK_FOUR_BITS(n) 1U << (n), 2U << (n), 4U << (n), 8U << (n)
    static const uint32_t bits[RK_CHUNK] = {RK_FOUR_BITS(0),  RK_FOUR_BITS(4),  RK_FOUR_BITS(8),
                                            RK_FOUR_BITS(12), RK_FOUR_BITS(16), RK_FOUR_BITS(20),
                                            RK_FOUR_BITS(24), RK_FOUR_BITS(28)};
#undef RK_FOUR_BITS
    uint32_t lowered = 0;
    for (int lane = 0; lane < RK_CHUNK; lane++)
        lowered |= ~(uint32_t)flags[lane] & bits[lane];
    return lowered;
}

#endif
