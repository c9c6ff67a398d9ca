/* How a kernel takes a row one level down. */
#ifndef RK_TREES_GROW_ROUTES_H
#define RK_TREES_GROW_ROUTES_H

#include "nodes.h"
#include "rowkern/kernel.h"

RK_INLINE int32_t rk_feature_of_route(const int64_t *routes, int32_t node)
{
    const int32_t coded = ((const rk_route *)routes)[node].feature;
    return coded ^ coded >> 31;
}

/* The node below `node` that a row with this cell goes to. A leaf leads to itself. There is no
 * branch, so that a GPU can overlap several rows' loads. */
RK_INLINE int32_t next_node(rk_route route, uint32_t cell, const uint32_t *words, int64_t set)
{
    const uint32_t by_set = (uint32_t)route.feature >> 31, known = by_set & (cell < route.span);
    const uint32_t in_set = words[(set + cell / 32) & -(int64_t)known] >> cell % 32 & known;
    return route.next +
           (int32_t)(((in_set ^ route.low) & by_set) | ((cell - route.low < route.span) & ~by_set));
}

/* Declares `next`, where the row goes from `node`. A node's set starts at its `set_word` of 32
 * bits. */
#define ROUTES RK_TABLE_IN(int64_t, routes), RK_PARAM(int32_t, set_word)
#define FOLLOW_ROUTE(node, cell)                                  \
    const rk_route route = ((const rk_route *)routes.data)[node]; \
    const int32_t feature = route.feature ^ route.feature >> 31;  \
    const int32_t next =                                          \
        next_node(route, cell, (const uint32_t *)nodes.data, 2 * nodes.width * (node) + set_word)

/* The same in half the instructions, for bytes with no categories. It also declares `idle`. */
#define PLAIN_WAY_DOWN RK_IN(uint8_t, bytes), RK_TABLE_IN(int64_t, routes)
#define GO_PLAINLY_DOWN                                                                  \
    const int32_t idle = RK_AT(where, rk_row) >> 31;                                     \
    const rk_route route = ((const rk_route *)routes.data)[RK_AT(where, rk_row) ^ idle]; \
    const int32_t next =                                                                 \
        route.next + (RK_CELL(bytes, rk_row, route.feature) - route.low < route.span)

#endif
