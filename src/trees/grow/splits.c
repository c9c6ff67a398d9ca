/* Making nodes: the root, a node's split from its best candidate, and its children from that. */
#include "candidates.h"
#include "rowkern/kernel.h"

RK_INLINE void route_to_itself(int64_t *routes, int32_t node)
{
    const rk_route stay = {node, 0, 0, 0};
    ((rk_route *)routes)[node] = stay;
}

/* The power of two that brings the mean magnitude near 2^20, unless the largest would pass 2^30.
 * More would often wrap the counters of a GPU's histograms.
 * `counts` has how many values have each exponent; the first is for zeros. */
RK_INLINE int32_t shift_for(const int64_t *counts)
{
    enum { AT_ONCE = 32 };
    int32_t top = 0;
    double sum = 0, values = 0;
    /* A GPU waits for memory once for each batch of loads. */
    for (int32_t first = 0; first < 256; first += AT_ONCE) {
        int64_t batch[AT_ONCE], any = 0;
        for (int32_t k = 0; k < AT_ONCE; k++)
            any |= batch[k] = first + k ? counts[first + k] : 0;
        if (!any)
            continue;
        for (int32_t k = 0; k < AT_ONCE; k++) {
            top = batch[k] ? first + k : top;
            sum += (double)batch[k] * rk_math_from_bits((uint64_t)(first + k + 1023) << 52);
            values += (double)batch[k];
        }
    }
    if (!top)
        return 126;
    const int32_t mean = (int32_t)(rk_math_bits(sum / values) >> 52) - 1023;
    const int32_t shift = 127 + (20 - mean < 29 - top ? 20 - mean : 29 - top);
    return shift < 126 ? shift : 126;
}

/* Each tree has a row for each plane's gradients, and one for its hessians. */
RK_INDEXED_KERNEL(rk_tree_roots, RK_TABLE_IN(int64_t, table), RK_TABLE_IN(int64_t, exponents),
                  RK_PARAM(uint64_t, seed), RK_PARAM(int64_t, round), RK_PARAM(int32_t, output),
                  RK_TABLE_INOUT(int64_t, nodes), RK_TABLE_INOUT(int64_t, routes))
{
    const rk_split_rules *rules = (const rk_split_rules *)table.data;
    const int32_t tree = (int32_t)rk_row / 2 / rules->planes,
                  index = (int32_t)rk_row / 2 % rules->planes, half = (int32_t)rk_row % 2;
    rk_node *root = rk_node_at(rules, nodes.data, tree);
    rk_plane *plane = &rk_planes_of(root)[index];
    const int32_t shift =
        index < rules->outputs
            ? shift_for(&RK_AT(exponents, 2 * (tree * rules->outputs + index) + half))
            : 0;
    plane->scale[half] = rk_math_from_bitsf((uint32_t)(127 + shift) << 23);
    plane->unit[half] = rk_math_from_bits((uint64_t)(1023 - shift) << 52);
    if (half == 0)
        plane->lower = -rules->max_delta_step, plane->upper = rules->max_delta_step;
    if (index > 0 || half > 0)
        return;
    const uint64_t key = rk_tree_key(seed, round, output + tree);
    const rk_node node = {rk_mix(~key, 0), key, 0, 0, 0, 0, -1, tree, true, false, false};
    *root = node;
    for (int32_t word = 0; word < rules->mask_words; word++)
        rk_mask_of(rules, root)[word] = ~(uint64_t)0;
    route_to_itself(routes.data, tree);
}

RK_INLINE void describe_split(const rk_split_rules *rules, const int64_t *pool, const float *order,
                              uint64_t key, rk_node *node)
{
    const int32_t place = rk_place_of_key(key),
                  index = RK_RULES_ARRAY(int32_t, rules, owners)[place / 2];
    const rk_feature feature = rk_feature_of(rules, index);
    const int32_t own = place - 2 * feature.start, pass = own >= feature.bins;
    const int32_t bin = pass ? 2 * feature.bins - 1 - own : own;
    const bool categorical = feature.kind != RK_BY_THRESHOLD;
    node->gain = rk_gain_of_key(key);
    node->feature = index;
    node->cut = bin;
    node->missing_left = pass || categorical;
    for (int32_t k = 0; k < rules->planes; k++) {
        rk_plane *plane = &rk_planes_of(node)[k];
        const rk_sums *bins = rk_bins_of(rules, pool, node, k, feature);
        if (categorical)
            plane->left = rk_minus(plane->total,
                                   rk_set_sums(bins, feature, order + feature.order, pass, bin));
        else if (pass)
            plane->left =
                rk_plus(rk_sums_below(bins, feature, bin), rk_missing_sums(bins, feature, plane));
        else
            plane->left = rk_sums_below(bins, feature, bin);
    }
    for (int32_t word = 0; categorical && 32 * word < feature.bins; word++) {
        uint32_t bits = 0;
        for (int32_t other = 32 * word; other < 32 * word + 32 && other < feature.bins; other++)
            bits |= (uint32_t)rk_goes_right(feature, order + feature.order, pass, bin, other)
                    << other % 32;
        rk_set_of(rules, node)[word] = bits;
    }
}

/* By rows where they are counted, and else by the first output's hessians. */
RK_INLINE bool is_right_lighter(const rk_split_rules *rules, const rk_node *node)
{
    const bool counted = rules->planes > rules->outputs;
    const rk_plane *plane = &rk_planes_of(node)[counted ? rules->outputs : 0];
    const rk_sums right = rk_minus(plane->total, plane->left);
    return counted ? right.g < plane->left.g : right.h < plane->left.h;
}

/* Under a monotone constraint, the weights on either side of a split stay on their side of this. */
RK_INLINE double middle_of(const rk_split_rules *rules, const rk_plane *plane, int32_t monotone)
{
    const double left = rk_weight_of(rules, plane, plane->left),
                 right = rk_weight_of(rules, plane, rk_minus(plane->total, plane->left));
    return monotone * (right - left) < 0 ? rk_shared_weight(rules, plane) : (left + right) / 2;
}

RK_INLINE void open_child(const rk_split_rules *rules, const rk_node *parent, bool right,
                          int32_t slot, rk_node *child)
{
    const rk_node node = {rk_mix(parent->key, right),
                          parent->tree_key,
                          0,
                          0,
                          0,
                          parent->depth + 1,
                          parent->feature,
                          slot,
                          true,
                          right,
                          false};
    const int32_t monotone = parent->cut > 0 ? rk_feature_of(rules, parent->feature).monotone : 0;
    *child = node;
    for (int32_t k = 0; k < rules->planes; k++) {
        rk_plane plane = rk_planes_of(parent)[k];
        if (monotone && k < rules->outputs) {
            const double middle = middle_of(rules, &plane, monotone);
            plane.lower = (monotone > 0) == right ? middle : plane.lower;
            plane.upper = (monotone > 0) == right ? plane.upper : middle;
        }
        plane.total = right ? rk_minus(plane.total, plane.left) : plane.left;
        rk_planes_of(child)[k] = plane;
    }
    for (int32_t word = 0; word < rules->mask_words; word++)
        rk_mask_of(rules, child)[word] =
            rk_mask_of(rules, parent)[word] & rk_sets_of(rules, parent->feature)[word];
}

RK_INLINE void apply_split(const rk_split_rules *rules, int64_t *nodes, int64_t *routes,
                           int32_t parent, int32_t children, int32_t lighter_slot,
                           int32_t heavier_slot)
{
    const rk_node *node = rk_node_at(rules, nodes, parent);
    const rk_feature feature = rk_feature_of(rules, node->feature);
    const bool swapped = is_right_lighter(rules, node);
    const uint32_t cut = (uint32_t)node->cut,
                   end = node->missing_left ? (uint32_t)feature.bins : 1U << 31;
    const rk_route by_threshold = {children, node->feature, swapped ? end : cut,
                                   swapped ? cut - end : end - cut};
    const rk_route by_set = {children, ~node->feature, swapped, (uint32_t)feature.bins};
    ((rk_route *)routes)[parent] = feature.kind == RK_BY_THRESHOLD ? by_threshold : by_set;
    for (int32_t k = 0; k < 2; k++) {
        open_child(rules, node, swapped != k, k ? heavier_slot : lighter_slot,
                   rk_node_at(rules, nodes, children + k));
        route_to_itself(routes, children + k);
    }
}

/* By levels, the children of node n begin at 2n + roots, and the lighter has the slot n + roots.
 * Else `roots` is 0. */
RK_INDEXED_KERNEL(rk_tree_choose, RK_TABLE_IN(int64_t, table), RK_TABLE_IN(int64_t, pool),
                  RK_OPTIONAL(RK_TABLE_IN(float, order), 0), RK_TABLE_IN(uint64_t, best),
                  RK_PARAM(int32_t, first), RK_PARAM(int32_t, roots),
                  RK_TABLE_INOUT(int64_t, nodes), RK_TABLE_INOUT(int64_t, routes))
{
    const rk_split_rules *rules = (const rk_split_rules *)table.data;
    const int32_t index = first + (int32_t)rk_row;
    const uint64_t key = RK_AT(best, rk_row);
    rk_node *node = rk_node_at(rules, nodes.data, index);
    if (key)
        describe_split(rules, pool.data, &RK_AT(order, rk_row), key, node);
    if (roots && key)
        apply_split(rules, nodes.data, routes.data, index, 2 * index + roots, index + roots,
                    node->slot);
    for (int32_t k = 0; roots && !key && k < 2; k++)
        rk_node_at(rules, nodes.data, 2 * index + roots + k)->exists = false;
}

RK_INDEXED_KERNEL(rk_tree_apply, RK_TABLE_IN(int64_t, table), RK_TABLE_IN(int32_t, tasks),
                  RK_PARAM(int32_t, first), RK_TABLE_INOUT(int64_t, nodes),
                  RK_TABLE_INOUT(int64_t, routes))
{
    apply_split((const rk_split_rules *)table.data, nodes.data, routes.data,
                RK_CELL(tasks, rk_row, 0), first + 2 * (int32_t)rk_row, RK_CELL(tasks, rk_row, 1),
                RK_CELL(tasks, rk_row, 2));
}

#if RK_HOST_CODE

#include <string.h>

#include "grower.h"

rk_status rk_open_roots(rk_grower *grower)
{
    return RK_TRANSFORM_WITH(grower->context, &rk_queued, rk_tree_roots,
                             rk_rows(0, 2 * (int64_t)grower->rules->planes * grower->trees),
                             .table = grower->rules_table, .exponents = grower->exponents,
                             .seed = grower->growth.seed, .round = grower->round,
                             .output = grower->output, .nodes = grower->nodes,
                             .routes = grower->routes);
}

rk_status rk_choose_splits(rk_grower *grower, rk_growth_step step)
{
    return RK_TRANSFORM_WITH(grower->context, &rk_queued, rk_tree_choose, rk_rows(0, step.count),
                             .table = grower->rules_table, .pool = grower->pool,
                             .order = grower->order, .best = grower->best, .first = step.first,
                             .roots = grower->by_levels ? grower->trees : 0, .nodes = grower->nodes,
                             .routes = grower->routes);
}

rk_status rk_apply_splits(rk_grower *grower, const rk_task *tasks, int32_t count, int32_t first)
{
    RK_TRY(rk_reserve_rows(grower->tasks, count));
    rk_shard shard = {.size = sizeof shard};
    RK_TRY(rk_vector_acquire(grower->tasks, RK_HOST, RK_WRITE, &shard));
    memcpy(shard.data, tasks, (size_t)count * sizeof *tasks);
    RK_TRY(rk_vector_release(grower->tasks));
    return RK_TRANSFORM_WITH(grower->context, &rk_queued, rk_tree_apply, rk_rows(0, count),
                             .table = grower->rules_table, .tasks = grower->tasks, .first = first,
                             .nodes = grower->nodes, .routes = grower->routes);
}

#endif
