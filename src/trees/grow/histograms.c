/* The pool of histograms. A slot has a row for each plane. */
#include "rowkern/kernel.h"
#include "running_sums.h"

/* One segment of one group: its sums go to its node's slot, and out of its sibling's. */
RK_INDEXED_KERNEL(rk_tree_accumulate, RK_TABLE_IN(int64_t, table), RK_TABLE_IN(int64_t, nodes),
                  RK_TABLE_IN(int64_t, fresh), RK_PARAM(int32_t, plane), RK_PARAM(int32_t, first),
                  RK_PARAM(int32_t, paired), RK_PARAM(int32_t, segments),
                  RK_TABLE_INOUT(int64_t, pool))
{
    const rk_split_rules *rules = (const rk_split_rules *)table.data;
    const int32_t group = (int32_t)rk_row / segments;
    const rk_node *node = rk_node_of_group(rules, nodes.data, first, paired, group);
    if (!node->exists)
        return;
    const rk_stretch segment =
        RK_RULES_ARRAY(rk_stretch, rules, segments)[(int32_t)rk_row % segments];
    const rk_feature feature = rk_feature_of(rules, segment.feature);
    rk_accumulate(rules, pool.data, node, group < paired / 2, plane, feature, segment.first,
                  (const rk_sums *)&RK_AT(fresh, group) + feature.start);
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

static rk_status sum_plane(rk_grower *grower, rk_growth_step step, int32_t plane, rk_vector **fresh)
{
    if (grower->tallies)
        return rk_sum_bands(grower, step, plane);
    const int32_t groups = step.count - step.paired / 2, segments = grower->rules->segments;
    RK_TRY(fresh_for(grower, groups, fresh));
    RK_TRY((grower->data->entries ? rk_sum_entries : rk_sum_rows)(grower, step, plane, *fresh));
    return RK_TRANSFORM_WITH(
        grower->context, &rk_queued, rk_tree_accumulate, rk_rows(0, (int64_t)groups * segments),
        .table = grower->rules_table, .nodes = grower->nodes, .fresh = *fresh, .plane = plane,
        .first = step.first, .paired = step.paired, .segments = segments, .pool = grower->pool);
}

rk_status rk_build_histograms(rk_grower *grower, rk_growth_step step)
{
    const bool sparse = grower->data->entries != NULL;
    for (int32_t plane = 0; plane < grower->rules->planes; plane++) {
        rk_vector *fresh = NULL;
        RK_TRY(sum_plane(grower, step, plane, &fresh));
        if (step.first > 0)
            continue;
        if (sparse)
            RK_TRY(rk_sum_root(grower, plane));
        RK_TRY(RK_TRANSFORM_WITH(grower->context, &rk_queued, rk_tree_root_total,
                                 rk_rows(0, step.count), .table = grower->rules_table,
                                 .pool = grower->pool, .fresh = sparse ? grower->root_sums : fresh,
                                 .sparse = sparse, .plane = plane, .nodes = grower->nodes));
    }
    return RK_OK;
}

#endif
