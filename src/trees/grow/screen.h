/* Ruling out a chunk of thresholds, in a fifth of the time that weighing them takes. It is for one
 * plane with no bounds. It may let any chunk through, but none is stopped that could match the best
 * split so far, so it has no say in the result. */
#ifndef RK_TREES_GROW_SCREEN_H
#define RK_TREES_GROW_SCREEN_H

#include "candidates.h"

/* All is in the units of the fixed point. */
typedef struct rk_screen {
    double g, h, lambda, least_hessian;
    double bar; /* a little under the score to match */
} rk_screen;

RK_INLINE rk_screen rk_screen_of(const rk_split_rules *rules, const rk_plane *plane, double score)
{
    const double per_g = plane->scale[0], per_h = plane->scale[1];
    const rk_screen screen = {(double)plane->total.g, (double)plane->total.h, rules->lambda * per_h,
                              rk_max(rules->min_child_weight * per_h, 1),
                              (1 - 0x1p-40) * score * (per_g * per_g * plane->unit[1])};
    return screen;
}

/* Whether a cut of the chunk may reach the bar. Cut k has `base` and `running[k]` on its left, or
 * for k < `own` just `base`. Only the first `offered` count.
 *
 * L1's pull only lowers a score, and is left out. There is no division and no comparison: a cut
 * fails if one of three differences has its sign bit set. */
RK_INLINE bool rk_passes_screen(rk_screen s, const rk_sums *running, rk_sums base, int64_t own,
                                int64_t offered)
{
    /* Adding to these bits converts a sum below 2^51, which SIMD before AVX-512 cannot do. */
    const double zero = 0x1.8p52;
    const uint64_t bits = rk_math_bits(zero), *words = (const uint64_t *)running;
    uint64_t all_fail = ~(uint64_t)0, strays = 0;
    for (int64_t k = 0; k < RK_CHUNK_BINS; k++) {
        const uint64_t counts = 0 - ((uint64_t)((own - 1 - k) & (k - offered)) >> 63);
        const uint64_t g = bits + (uint64_t)base.g + (words[2 * k] & counts),
                       h = bits + (uint64_t)base.h + (words[2 * k + 1] & counts);
        strays |= (g ^ bits) | (h ^ bits);
        const double gl = rk_math_from_bits(g) - zero, hl = rk_math_from_bits(h) - zero;
        const double gr = s.g - gl, hr = s.h - hl, left = hl + s.lambda, right = hr + s.lambda;
        all_fail &= rk_math_bits(gr * gr * left + (gl * gl - s.bar * left) * right) |
                    rk_math_bits(hl - s.least_hessian) | rk_math_bits(hr - s.least_hessian);
    }
    return !(all_fail >> 63) || strays >> 52;
}

#endif
