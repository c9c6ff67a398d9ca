/* What the passes over sparse data share. */
#ifndef RK_TREES_GROW_ENTRIES_H
#define RK_TREES_GROW_ENTRIES_H

#include "routes.h"

/* A plane that counts rows has the column -1. */
#define RK_PLANE_OF_PAIRS \
    RK_TABLE_IN(int64_t, nodes), RK_PARAM(int32_t, plane), RK_PARAM(int32_t, column)

RK_INLINE rk_sums rk_fixed_pair(const int64_t *nodes, int32_t plane, float g, float h)
{
    const float *scale = rk_planes_of((const rk_node *)nodes)[plane].scale;
    const rk_sums pair = {rk_fixed(g, scale[0], false), rk_fixed(h, scale[1], true)};
    return pair;
}

/* Declares `pair`. */
#define RK_PAIR_OF(row)                                                  \
    rk_sums pair = {1, 0};                                               \
    if (column >= 0)                                                     \
    pair = rk_fixed_pair(nodes.data, plane, RK_CELL(pairs, row, column), \
                         RK_CELL(pairs, row, column + 1))

/* Notes the entry in `found`, if its row's node splits on its feature. */
#define RK_FINDING                                                                           \
    RK_TABLE_IN(int32_t, where), RK_TABLE_IN(int64_t, routes), RK_TABLE_IN(int32_t, starts), \
        RK_BINS_MAX(uint64_t, found)
#define RK_FIND(entry)                                                                 \
    const int32_t row = RK_CELL(entries, entry, 0), bin = RK_CELL(entries, entry, 1);  \
    const int32_t feature =                                                            \
        rk_feature_of_route(routes.data, RK_AT(where, row) ^ RK_AT(where, row) >> 31); \
    const int32_t start = RK_AT(starts, feature);                                      \
    if ((uint32_t)(bin - start) < (uint32_t)(RK_AT(starts, feature + 1) - start))      \
    RK_PUT(found, row, bin - start + 1)

#endif
