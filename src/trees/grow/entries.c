/* The passes over sparse data, which has an entry for each value that is present. */
#include "entries.h"

RK_INDEXED_KERNEL(rk_tree_sparse_histogram, RK_IN(int32_t, entries), RK_TABLE_IN(int32_t, where),
                  RK_TABLE_IN(float, pairs), RK_PLANE_OF_PAIRS, RK_PARAM(int32_t, first),
                  RK_PARAM(int32_t, paired), RK_PARAM(int32_t, count), RK_PARAM(int64_t, bins),
                  RK_BINS(int32_t, sums))
{
    const int32_t row = RK_CELL(entries, rk_row, 0);
    const int32_t group = rk_group_of(RK_AT(where, row), first, paired, count);
    if (group < 0)
        return;
    RK_PAIR_OF(row);
    RK_PUT_PAIR(sums, group * bins + RK_CELL(entries, rk_row, 1), pair.g, pair.h);
}

/* No feature need have every row, so the root's total takes a pass of its own. */
RK_INDEXED_KERNEL(rk_tree_sparse_total, RK_ROW_IN(int32_t, where), RK_IN(float, pairs),
                  RK_PLANE_OF_PAIRS, RK_BINS(int32_t, sums))
{
    if (RK_AT(where, rk_row) < 0)
        return;
    RK_PAIR_OF(rk_row);
    RK_PUT_PAIR(sums, 0, pair.g, pair.h);
}

RK_INDEXED_KERNEL(rk_tree_find_entries, RK_IN(int32_t, entries), RK_FINDING)
{
    RK_FIND(rk_row);
}

#if RK_HOST_CODE

#include "grower.h"

static rk_range all_entries(const rk_grower *grower)
{
    return rk_rows(0, rk_info_of(grower->data->entries).rows);
}

rk_status rk_sum_root(rk_grower *grower, int32_t plane)
{
    return rk_collective_step(
        grower,
        RK_TRANSFORM_WITH(grower->context, &rk_over_ranks, rk_tree_sparse_total,
                          rk_all_rows(grower), .where = grower->where, .pairs = grower->pairs,
                          .nodes = grower->nodes, .plane = plane,
                          .column = rk_column_of(grower, plane), .sums = grower->root_sums));
}

rk_status rk_sum_entries(rk_grower *grower, rk_growth_step step, int32_t plane, rk_vector *sums)
{
    const int32_t column = rk_column_of(grower, plane);
    return rk_collective_step(
        grower, RK_TRANSFORM_WITH(grower->context, &rk_over_ranks, rk_tree_sparse_histogram,
                                  all_entries(grower), .entries = grower->data->entries,
                                  .where = grower->where, .pairs = grower->pairs,
                                  .nodes = grower->nodes, .plane = plane, .column = column,
                                  .first = step.first, .paired = step.paired, .count = step.count,
                                  .bins = grower->rules->bins, .sums = sums));
}

rk_status rk_find_entries(rk_grower *grower)
{
    if (!grower->found)
        return RK_OK;
    if (grower->data->bands)
        return rk_find_in_bands(grower);
    return RK_TRANSFORM_WITH(grower->context, &rk_queued, rk_tree_find_entries, all_entries(grower),
                             .entries = grower->data->entries, .where = grower->where,
                             .routes = grower->routes, .starts = grower->starts,
                             .found = grower->found);
}

#endif
