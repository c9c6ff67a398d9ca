/* How new sums enter the pool. A numerical feature's bins hold running sums there, which subtract
 * just as the bins themselves do. */
#ifndef RK_TREES_GROW_RUNNING_SUMS_H
#define RK_TREES_GROW_RUNNING_SUMS_H

#include "candidates.h"

/* The node whose rows a step's group sums. The first `paired / 2` groups have a sibling to subtract
 * from. */
RK_INLINE const rk_node *rk_node_of_group(const rk_split_rules *rules, const int64_t *nodes,
                                          int32_t first, int32_t paired, int32_t group)
{
    return rk_node_at(rules, nodes, first + group + (group < paired / 2 ? group : paired / 2));
}

/* Takes the feature's segment that begins at its bin `first`. `from` is the feature's new bins, and
 * may be the node's own in the pool. */
RK_INLINE void rk_accumulate(const rk_split_rules *rules, int64_t *pool, const rk_node *node,
                             bool subtracts, int32_t plane, rk_feature feature, int32_t first,
                             const rk_sums *from)
{
    enum { AT_ONCE = 8 };
    rk_sums *own = (rk_sums *)rk_bins_of(rules, pool, node, plane, feature);
    rk_sums *sibling =
        (rk_sums *)rk_bins_of(rules, pool, rk_node_at(rules, node, subtracts), plane, feature);
    const int32_t most = first + (1 << feature.segment_bits),
                  end = feature.bins < most ? feature.bins : most;
    const int64_t kept = feature.kind == RK_BY_THRESHOLD ? -1 : 0;

    rk_sums running = {0, 0};
    int64_t bin = first;
    /* A GPU waits for memory once for each batch of loads. */
    for (; kept && bin + AT_ONCE <= end; bin += AT_ONCE) {
        rk_sums sums[AT_ONCE], parents[AT_ONCE];
        for (int32_t k = 0; k < AT_ONCE; k++)
            sums[k] = from[bin + k], parents[k] = (subtracts ? sibling : from)[bin + k];
        for (int32_t k = 0; k < AT_ONCE; k++) {
            own[bin + k] = running = rk_plus(running, sums[k]);
            if (subtracts)
                sibling[bin + k] = rk_minus(parents[k], running);
        }
    }
    for (; bin < end; bin++) {
        running.g &= kept, running.h &= kept;
        own[bin] = running = rk_plus(running, from[bin]);
        if (subtracts)
            sibling[bin] = rk_minus(sibling[bin], running);
    }
}

#endif
