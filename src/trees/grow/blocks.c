/* Moving rows down a block at a time, where their cells are bytes that lie by columns.
 *
 * Row by row, each move is a chain of loads that a CPU overlaps poorly. Here every split offers its
 * column to the whole block, in SIMD, and the rows that are at its node take their cells from it.
 * One lookup in a table of turns then serves thresholds and categories alike. */
#include "routes.h"

enum { LEAST_ROWS = 1024, MOST_ROWS = 8192, CELLS = 256, STAYS = 255 };

/* The splits into the nodes from `reached` on. They are among the `span` nodes from `low` on. */
#define SPLITS RK_PARAM(int32_t, low), RK_PARAM(int32_t, span), RK_PARAM(int32_t, reached)

RK_INLINE bool is_pending(const int64_t *routes, int32_t node, int32_t reached)
{
    return ((const rk_route *)routes)[node].next >= reached;
}

/* For each of those nodes and each cell: the child, counted from `reached`. A last row is for all
 * other nodes. */
RK_INDEXED_KERNEL(rk_tree_turns, SPLITS, RK_TABLE_IN(int64_t, nodes), ROUTES,
                  RK_OUT(uint8_t, turns))
{
    const int32_t node = low + (int32_t)rk_row;
    RK_CELL(turns, rk_row, 0) = STAYS;
    if (rk_row == span || !is_pending(routes.data, node, reached))
        return;
    for (uint32_t cell = 0; cell < CELLS; cell++) {
        FOLLOW_ROUTE(node, cell);
        (void)feature;
        RK_CELL(turns, rk_row, cell) = (uint8_t)(next - reached);
    }
}

RK_INDEXED_KERNEL(rk_tree_descend_blocks, SPLITS, RK_PARAM(int32_t, block),
                  RK_TABLE_IN(int64_t, routes), RK_TABLE_IN(uint8_t, turns), RK_IN(uint8_t, bytes),
                  RK_ROW_INOUT(int32_t, where))
{
    const int64_t rows = where.end - rk_row < block ? where.end - rk_row : block;
    int32_t *at = &RK_AT(where, rk_row);
    uint8_t nodes[MOST_ROWS], cells[MOST_ROWS];
    uint16_t places[MOST_ROWS];
    RK_SIMD for (int64_t k = 0; k < rows; k++)
    {
        const uint32_t node = (uint32_t)(at[k] ^ at[k] >> 31) - (uint32_t)low;
        nodes[k] = (uint8_t)(node < (uint32_t)span ? node : (uint32_t)span);
        cells[k] = 0;
    }
    for (int32_t node = 0; node < span; node++) {
        if (!is_pending(routes.data, low + node, reached))
            continue;
        const uint8_t *column =
            &RK_CELL(bytes, rk_row, rk_feature_of_route(routes.data, low + node));
        RK_SIMD for (int64_t k = 0; k < rows; k++) cells[k] |=
            column[k] & (nodes[k] == (uint8_t)node ? 255 : 0);
    }
    RK_SIMD for (int64_t k = 0; k < rows; k++) places[k] = (uint16_t)(nodes[k] * CELLS + cells[k]);
    for (int64_t k = 0; k < rows; k++)
        cells[k] = turns.data[places[k]];
    RK_SIMD for (int64_t k = 0; k < rows; k++)
    {
        const int32_t next = (reached + cells[k]) ^ at[k] >> 31, stays = -(cells[k] == STAYS);
        at[k] = (at[k] & stays) | (next & ~stays);
    }
}

#if RK_HOST_CODE

#include "../calls.h"
#include "grower.h"

/* Each split costs a little for every row, and its turns as much as some hundred rows. */
enum { MOST_SPLITS = 64, ROWS_A_SPLIT = 1024 };

/* A column streams from memory better in long blocks, but every thread should have a few. */
static rk_range blocks_of(const rk_grower *grower)
{
    const int64_t rows = grower->data->rows, threads = rk_context_info_of(grower->context).threads;
    int64_t block = MOST_ROWS;
    while (block > LEAST_ROWS && rows < 4 * threads * block)
        block /= 2;
    return (rk_range){0, rows, block};
}

static int32_t lowest_split(const rk_grower *grower)
{
    int32_t low = grower->reached;
    for (int32_t node = grower->reached; node < grower->count; node++)
        low = grower->marks[node].parent < low ? grower->marks[node].parent : low;
    return low;
}

bool rk_blocks_pay(const rk_grower *grower)
{
    const int32_t splits = (grower->count - grower->reached) / 2;
    return grower->turns && splits <= MOST_SPLITS &&
           grower->data->rows >= (int64_t)splits * ROWS_A_SPLIT &&
           grower->reached - lowest_split(grower) < STAYS;
}

rk_status rk_open_blocks(rk_grower *grower)
{
    return rk_make_vector(grower->context, RK_U8, STAYS, CELLS, "turns", &grower->turns);
}

rk_status rk_descend_blocks(rk_grower *grower)
{
    const int32_t low = lowest_split(grower), span = grower->reached - low;
    RK_TRY(RK_TRANSFORM_WITH(grower->context, &rk_queued, rk_tree_turns, rk_rows(0, span + 1),
                             .low = low, .span = span, .reached = grower->reached,
                             .nodes = grower->nodes, .routes = grower->routes,
                             .set_word = rk_set_word_of(grower), .turns = grower->turns));
    const rk_range blocks = blocks_of(grower);
    return RK_TRANSFORM_WITH(
        grower->context, &rk_queued, rk_tree_descend_blocks, blocks, .block = (int32_t)blocks.step,
        .low = low, .span = span, .reached = grower->reached, .routes = grower->routes,
        .turns = grower->turns, .bytes = grower->columns, .where = grower->where);
}

#endif
