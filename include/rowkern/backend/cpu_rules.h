/* A kernel's rules and shortcuts on the CPU.
 *
 * A tile is first run with every shortcut taken and its rules reduced to vectorisable flags. Only
 * where one is lowered does a second pass choose each value's way, and find out which rule was
 * broken, if any. Between the two comes a detour in SIMD: an element kernel tries those values with
 * no shortcut taken, and a row kernel runs the tile again, both ways.
 *
 * A lane's flag is all ones, as a SIMD comparison gives, until it is lowered to 0. */
#ifndef ROWKERN_BACKEND_CPU_RULES_H
#define ROWKERN_BACKEND_CPU_RULES_H

#include "abi.h"
#include "each.h"

/* Marks code of which each pass gets its own copy. A debug build compiles it once. */
#if defined(__NO_INLINE__) && !defined(__CUDACC__)
#define RK_COPIED static RK_UNUSED
#else
#define RK_COPIED RK_INLINE
#endif

static __attribute__((noinline, cold, unused)) void
rk_note_breach(rk_breach *first, int64_t index, int32_t site, double value, const char *rule)
{
    if (!first->rule || index < first->index || (index == first->index && site < first->site)) {
        first->rule = rule;
        first->value = value;
        first->site = site;
        first->index = index;
    }
}

/* Besides NULL for the first pass, and where the second notes a breach, `first` may be one of
 * these. On the long way no shortcut is taken, and one that applies lowers the flag as a broken
 * rule does. Asking lowers it if there is any shortcut at all. Both ways, each value takes its own
 * and only rules lower the flag. */
#ifdef __CUDACC__
static __device__ rk_breach rk_other_passes[3] RK_UNUSED;
#else
static rk_breach rk_other_passes[3] RK_UNUSED;
#endif
#define RK_LONG_WAY (&rk_other_passes[0])
#define RK_ASKING (&rk_other_passes[1])
#define RK_BOTH_WAYS (&rk_other_passes[2])

RK_INLINE bool rk_check(int32_t *flag, rk_breach *first, int64_t index, bool live, bool holds,
                        int32_t site, double value, const char *rule)
{
    if (!first || first == RK_LONG_WAY || first == RK_BOTH_WAYS)
        *flag &= -(!live | holds);
    else if (first != RK_ASKING && live && !holds)
        rk_note_breach(first, index, site, value, rule);
    return holds;
}

RK_INLINE bool rk_shortcut(int32_t *flag, const rk_breach *first, bool live, bool applies)
{
    if (first == RK_LONG_WAY || first == RK_ASKING) {
        *flag &= first == RK_ASKING ? 0 : -!applies;
        return false;
    }
    if (!first)
        *flag &= -(!live | applies);
    return !first || applies;
}

/* Element and indexed kernels get rk_lane and rk_live as parameters, row kernels from each step. */
#define RK_REQUIRE(condition, value, rule)                                               \
    rk_check(&rk_flags[rk_lane], rk_first, rk_index + (rk_along ? 0 : rk_lane), rk_live, \
             condition, __LINE__, (double)(value), "" rule)
#define RK_SHORTCUT(condition) rk_shortcut(&rk_fits[rk_lane], rk_first, rk_live, condition)

/* Shortcuts lower rk_fits, which only a row kernel keeps apart from rk_flags. */
#define RK_RULE_FORMALS                                                        \
    int32_t *const rk_flags RK_UNUSED, int32_t *const rk_fits RK_UNUSED,       \
        rk_breach *const rk_first RK_UNUSED, const int64_t rk_index RK_UNUSED, \
        const int32_t rk_along RK_UNUSED
#define RK_ONE_LANE_FORMALS \
    RK_RULE_FORMALS, const int32_t rk_lane RK_UNUSED, const bool rk_live RK_UNUSED

#endif
