/* The pool of histograms. A slot has a row for each plane. A numerical feature's bins hold running
 * sums there, which subtract just as the bins themselves do. */
#include "candidates.h"
#include "rowkern/kernel.h"

/* One segment of one group: its sums go to its node's slot, and out of its sibling's. */
RK_INDEXED_KERNEL(rk_tree_accumulate, RK_TABLE_IN(int64_t, table), RK_TABLE_IN(int64_t, nodes),
                  RK_TABLE_IN(int64_t, fresh), RK_PARAM(int32_t, plane), RK_PARAM(int32_t, first),
                  RK_PARAM(int32_t, paired), RK_PARAM(int32_t, segments),
                  RK_TABLE_INOUT(int64_t, pool))
{
    enum { AT_ONCE = 8 };
    const rk_split_rules *rules = (const rk_split_rules *)table.data;
    const int32_t group = (int32_t)rk_row / segments;
    const bool subtracts = group < paired / 2;
    const rk_node *node =
        rk_node_at(rules, nodes.data, first + group + (subtracts ? group : paired / 2));
    if (!node->exists)
        return;
    const rk_stretch segment =
        RK_RULES_ARRAY(rk_stretch, rules, segments)[(int32_t)rk_row % segments];
    const rk_feature feature = rk_feature_of(rules, segment.feature);
    const int64_t column = 2 * (int64_t)(feature.start + segment.first);
    const int64_t other = subtracts ? rk_node_at(rules, node, 1)->slot : node->slot;
    const rk_sums *from = (const rk_sums *)&RK_CELL(fresh, group, column);
    rk_sums *own = (rk_sums *)&RK_CELL(pool, (int64_t)node->slot * rules->planes + plane,
                                       column + (int64_t)2 * RK_POOL_LEAD);
    rk_sums *sibling = (rk_sums *)&RK_CELL(pool, other * rules->planes + plane,
                                           column + (int64_t)2 * RK_POOL_LEAD);
    const int32_t rest = feature.bins - segment.first, most = 1 << feature.segment_bits,
                  count = rest < most ? rest : most;
    const int64_t kept = feature.kind == RK_BY_THRESHOLD ? -1 : 0;

    rk_sums running = {0, 0};
    int32_t bin = 0;
    /* A GPU waits for memory once for each batch of loads. */
    for (; kept && bin + AT_ONCE <= count; bin += AT_ONCE) {
        rk_sums sums[AT_ONCE], parents[AT_ONCE];
        for (int32_t k = 0; k < AT_ONCE; k++)
            sums[k] = from[bin + k], parents[k] = (subtracts ? sibling : from)[bin + k];
        for (int32_t k = 0; k < AT_ONCE; k++) {
            own[bin + k] = running = rk_plus(running, sums[k]);
            if (subtracts)
                sibling[bin + k] = rk_minus(parents[k], running);
        }
    }
    for (; bin < count; bin++) {
        running.g &= kept, running.h &= kept;
        own[bin] = running = rk_plus(running, from[bin]);
        if (subtracts)
            sibling[bin] = rk_minus(sibling[bin], running);
    }
}

/* Of dense data, the first feature's values and its missing ones. */
RK_INDEXED_KERNEL(rk_tree_root_total, RK_TABLE_IN(int64_t, table), RK_TABLE_IN(int64_t, pool),
                  RK_TABLE_IN(int64_t, fresh), RK_PARAM(uint8_t, sparse), RK_PARAM(int32_t, plane),
                  RK_TABLE_INOUT(int64_t, nodes))
{
    const rk_split_rules *rules = (const rk_split_rules *)table.data;
    const rk_feature feature = rk_feature_of(rules, 0);
    const rk_sums *sums = (const rk_sums *)&RK_AT(fresh, rk_row);
    rk_node *root = rk_node_at(rules, nodes.data, rk_row);
    rk_sums total = {0, 0};
    int32_t bin = 0;
    if (!sparse && feature.kind == RK_BY_THRESHOLD)
        total = rk_sums_below(rk_bins_of(rules, pool.data, root, plane, feature), feature,
                              bin = feature.bins);
    for (; bin < (sparse ? 1 : feature.bins + feature.gaps); bin++)
        total = rk_plus(total, sums[bin]);
    rk_planes_of(root)[plane].total = total;
}

#if RK_HOST_CODE

#include "grower.h"

static rk_status fresh_for(rk_grower *grower, int32_t groups, rk_vector **fresh)
{
    int size = 0;
    while (1 << size < groups)
        size++;
    if (!grower->fresh[size])
        RK_TRY(rk_make_vector(grower->context, RK_I64, 1 << size, 2 * (int64_t)grower->rules->bins,
                              "new histograms", &grower->fresh[size]));
    *fresh = grower->fresh[size];
    return RK_OK;
}

rk_status rk_build_histograms(rk_grower *grower, rk_growth_step step)
{
    const rk_split_rules *rules = grower->rules;
    const bool sparse = grower->data->entries != NULL;
    const int32_t groups = step.count - step.paired / 2;
    rk_vector *fresh = NULL;
    RK_TRY(fresh_for(grower, groups, &fresh));
    for (int32_t plane = 0; plane < rules->planes; plane++) {
        RK_TRY((sparse ? rk_sum_entries : rk_sum_rows)(grower, step, plane, fresh));
        RK_TRY(RK_TRANSFORM_WITH(
            grower->context, &rk_queued, rk_tree_accumulate,
            rk_rows(0, (int64_t)groups * rules->segments), .table = grower->rules_table,
            .nodes = grower->nodes, .fresh = fresh, .plane = plane, .first = step.first,
            .paired = step.paired, .segments = rules->segments, .pool = grower->pool));
        if (step.first == 0)
            RK_TRY(RK_TRANSFORM_WITH(grower->context, &rk_queued, rk_tree_root_total,
                                     rk_rows(0, step.count), .table = grower->rules_table,
                                     .pool = grower->pool,
                                     .fresh = sparse ? grower->root_sums : fresh, .sparse = sparse,
                                     .plane = plane, .nodes = grower->nodes));
    }
    return RK_OK;
}

#endif
