/* The kernel that adds trees to margins. */
#ifndef RK_PYTHON_WALK_H
#define RK_PYTHON_WALK_H

#include "rowkern/kernel.h"

/* The table of trees begins with a header for each, and then has their nodes. Both are records of
 * 32-bit words, and a place in the table counts words. */
enum { TREE_ROOT, TREE_OUTPUT, TREE_WORDS };
enum {
    NODE_VALUE, /* a float: the leaf's, or the least that goes right */
    NODE_LEFT,  /* the place of the left child, which the right one follows; 0 for a leaf */
    NODE_SPLIT, /* twice the feature, and 1 more if NaN goes left */
    NODE_WORDS
};

RK_INDEXED_KERNEL(walk, RK_IN(float, features), RK_TABLE_IN(int32_t, table),
                  RK_PARAM(int32_t, trees), RK_INOUT(float, margin))
{
    const int32_t *words = &RK_AT(table, 0);
    const int32_t *tree = words;
    for (int32_t t = 0; t < trees; t++, tree += TREE_WORDS) {
        const int32_t *node = words + tree[TREE_ROOT];
        while (node[NODE_LEFT]) {
            const float x = RK_CELL(features, rk_row, node[NODE_SPLIT] >> 1);
            const bool left = rk_isnanf(x) ? node[NODE_SPLIT] & 1
                                           : x < rk_math_from_bitsf((uint32_t)node[NODE_VALUE]);
            node = words + (node[NODE_LEFT] + (left ? 0 : NODE_WORDS));
        }
        RK_CELL(margin, rk_row, tree[TREE_OUTPUT]) +=
            rk_math_from_bitsf((uint32_t)node[NODE_VALUE]);
    }
}

#endif
