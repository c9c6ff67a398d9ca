/* The splits that a feature offers. It has two for each of its bins, in two passes.
 *
 *                 first pass                          second pass
 *   threshold     lower bins left, missing right      lower bins and missing left
 *   one-hot       the category right                  all other categories right
 *   partition     it and those of lower keys right    it and those of higher keys right
 *
 * Missing categories always go left. */
#ifndef RK_TREES_GROW_CANDIDATES_H
#define RK_TREES_GROW_CANDIDATES_H

#include "nodes.h"

/* The largest key wins: the gain's upper bits, and then the earliest place. Among equal gains that
 * is the lowest feature, its first pass, and there the lowest bin; in the second, the highest. */
enum { RK_PLACE_BITS = 25, RK_LAST_PLACE = (1 << RK_PLACE_BITS) - 1 };

RK_INLINE uint64_t rk_key_of_gain(uint64_t bits)
{
    return bits >> (RK_PLACE_BITS - 1) << RK_PLACE_BITS;
}

RK_INLINE uint64_t rk_key_of_place(rk_feature feature, int32_t pass, int32_t bin)
{
    const int32_t place = 2 * feature.start + (pass ? 2 * feature.bins - 1 - bin : bin);
    return (uint64_t)(RK_LAST_PLACE - place);
}

RK_INLINE double rk_gain_of_key(uint64_t key)
{
    return rk_math_from_bits(key >> RK_PLACE_BITS << (RK_PLACE_BITS - 1));
}

RK_INLINE int32_t rk_place_of_key(uint64_t key)
{
    return (int32_t)(~key & RK_LAST_PLACE);
}

RK_INLINE const rk_sums *rk_bins_of(const rk_split_rules *rules, const int64_t *pool,
                                    const rk_node *node, int32_t plane, rk_feature feature)
{
    return (const rk_sums *)pool +
           ((int64_t)node->slot * rules->planes + plane) * (rules->bins + RK_POOL_PADDING) +
           RK_POOL_LEAD + feature.start;
}

RK_INLINE bool rk_starts_segment(rk_feature feature, int32_t bin)
{
    return !(bin & ((1 << feature.segment_bits) - 1));
}

/* The sum of the segments that end by `bin`. With the feature's last bin, of all its values. */
RK_INLINE rk_sums rk_segments_before(const rk_sums *bins, rk_feature feature, int32_t bin)
{
    rk_sums sum = {0, 0};
    for (int32_t segment = 1, count = bin >> feature.segment_bits; segment <= count; segment++)
        sum = rk_plus(sum, bins[(segment << feature.segment_bits) - 1]);
    return sum;
}

/* The sum of a numerical feature's bins below `cut`. */
RK_INLINE rk_sums rk_sums_below(const rk_sums *bins, rk_feature feature, int32_t cut)
{
    const rk_sums whole = rk_segments_before(bins, feature, cut);
    return rk_starts_segment(feature, cut) ? whole : rk_plus(whole, bins[cut - 1]);
}

RK_INLINE rk_sums rk_missing_sums(const rk_sums *bins, rk_feature feature, const rk_plane *plane)
{
    return rk_minus(plane->total, rk_sums_below(bins, feature, feature.bins));
}

/* Whether `other` goes right in the candidate of `category`. A category with no rows in the node
 * has a NaN for its key, and goes with the missing. */
RK_INLINE bool rk_goes_right(rk_feature feature, const float *keys, int32_t pass, int32_t category,
                             int32_t other)
{
    if (feature.kind == RK_ONE_HOT)
        return pass ? other != category && !rk_isnanf(keys[other]) : other == category;
    const float own = keys[category], key = keys[other];
    return pass ? key > own || (key == own && other >= category)
                : key < own || (key == own && other <= category);
}

RK_INLINE rk_sums rk_set_sums(const rk_sums *bins, rk_feature feature, const float *keys,
                              int32_t pass, int32_t category)
{
    if (feature.kind == RK_ONE_HOT && !pass)
        return bins[category];
    rk_sums sum = {0, 0};
    for (int32_t other = 0; other < feature.bins; other++)
        if (rk_goes_right(feature, keys, pass, category, other))
            sum = rk_plus(sum, bins[other]);
    return sum;
}

#endif
