/* Moving rows down a tree, and giving them what they find at its leaves. */
#include "routes.h"

/* The caller binds one of the first three. */
#define WAY_DOWN                                                                    \
    RK_OPTIONAL(RK_IN(uint8_t, bytes), 0), RK_OPTIONAL(RK_IN(uint16_t, shorts), 0), \
        RK_OPTIONAL(RK_ROW_IN(uint64_t, found), 0), RK_TABLE_IN(int64_t, nodes), ROUTES
#define GO_DOWN(node)                                                                     \
    FOLLOW_ROUTE(node, bytes.data != bytes.spare     ? RK_CELL(bytes, rk_row, feature)    \
                       : shorts.data != shorts.spare ? RK_CELL(shorts, rk_row, feature)   \
                       : RK_AT(found, rk_row)        ? (uint32_t)RK_AT(found, rk_row) - 1 \
                                                     : RK_ABSENT_CELL)

RK_INDEXED_KERNEL(rk_tree_descend, WAY_DOWN, RK_ROW_INOUT(int32_t, where))
{
    const int32_t idle = RK_AT(where, rk_row) >> 31, node = RK_AT(where, rk_row) ^ idle;
    GO_DOWN(node);
    RK_AT(where, rk_row) = next ^ idle;
}

/* This and rk_tree_leaves take the last step down without storing it. */
RK_INDEXED_KERNEL(rk_tree_add, WAY_DOWN, RK_IN(int32_t, where), RK_TABLE_IN(float, values),
                  RK_PARAM(int32_t, output), RK_INOUT(float, margin))
{
    for (int64_t tree = 0; tree < where.width; tree++) {
        const int32_t node = RK_CELL(where, rk_row, tree) ^ RK_CELL(where, rk_row, tree) >> 31;
        GO_DOWN(node);
        RK_CELL(margin, rk_row, output + tree) += RK_AT(values, next);
        for (int64_t k = 1; k < values.width; k++)
            RK_CELL(margin, rk_row, output + k) += RK_CELL(values, next, k);
    }
}

RK_INDEXED_KERNEL(rk_tree_plain_descend, PLAIN_WAY_DOWN, RK_ROW_INOUT(int32_t, where))
{
    GO_PLAINLY_DOWN;
    RK_AT(where, rk_row) = next ^ idle;
}

/* For one tree of one output. */
RK_INDEXED_KERNEL(rk_tree_plain_add, PLAIN_WAY_DOWN, RK_ROW_IN(int32_t, where),
                  RK_TABLE_IN(float, values), RK_PARAM(int32_t, output), RK_INOUT(float, margin))
{
    GO_PLAINLY_DOWN;
    RK_CELL(margin, rk_row, output) += values.data[next];
}

/* For rows that are at their leaves already. */
RK_INDEXED_KERNEL(rk_tree_add_at_leaves, RK_ROW_IN(int32_t, where), RK_TABLE_IN(float, values),
                  RK_PARAM(int32_t, output), RK_INOUT(float, margin))
{
    RK_CELL(margin, rk_row, output) +=
        values.data[RK_AT(where, rk_row) ^ RK_AT(where, rk_row) >> 31];
}

RK_INDEXED_KERNEL(rk_tree_leaves, WAY_DOWN, RK_ROW_IN(int32_t, where),
                  RK_TABLE_IN(int32_t, numbers), RK_ROW_OUT(int32_t, leaves))
{
    const int32_t idle = RK_AT(where, rk_row) >> 31, node = RK_AT(where, rk_row) ^ idle;
    GO_DOWN(node);
    RK_AT(leaves, rk_row) = RK_AT(numbers, next) ^ idle;
}

/* A row of the range is a block of rows, which is read from the cache once for each column. */
enum { TRANSPOSED_ROWS = 64 };
#define TRANSPOSE(name, type)                                                                    \
    RK_INDEXED_KERNEL(name, RK_IN(type, cells), RK_PARAM(int32_t, block), RK_OUT(type, columns)) \
    {                                                                                            \
        const int64_t end = rk_row + block < columns.end ? rk_row + block : columns.end;         \
        for (int64_t column = 0; column < columns.width; column++)                               \
            for (int64_t row = rk_row; row < end; row++)                                         \
                RK_CELL(columns, row, column) = RK_CELL(cells, row, column);                     \
    }
TRANSPOSE(rk_tree_transpose, uint8_t)
TRANSPOSE(rk_tree_wide_transpose, uint16_t)

#if RK_HOST_CODE

#include <string.h>

#include "grower.h"

#define BIND_WAY_DOWN(grower)                                                               \
    .bytes = rk_cells_of(grower, RK_U8), .shorts = rk_cells_of(grower, RK_U16),             \
    .found = (grower)->found, .set_word = rk_set_word_of(grower), .nodes = (grower)->nodes, \
    .routes = (grower)->routes, .where = (grower)->where

rk_status rk_copy_columns(rk_grower *grower, bool on_host)
{
    const rk_binned *data = grower->data;
    const rk_type type = rk_info_of(data->cells).type;
    const rk_vector_options options = {
        .size = sizeof options, .label = "bins by column", .order = RK_COLUMN_MAJOR};
    grower->columns = rk_vector_new(grower->context, type, data->rows, data->features, &options);
    if (!grower->columns)
        return rk_last_status();
    const rk_tree_transpose_args args = {data->cells, on_host ? TRANSPOSED_ROWS : 1,
                                         grower->columns};
    return rk_transform(grower->context,
                        type == RK_U8 ? &rk_tree_transpose_kernel : &rk_tree_wide_transpose_kernel,
                        (rk_range){0, data->rows, args.block}, &args, NULL);
}

rk_status rk_descend(rk_grower *grower)
{
    if (rk_blocks_pay(grower))
        return rk_descend_blocks(grower);
    if (rk_plain_cells(grower))
        return RK_TRANSFORM_WITH(grower->context, &rk_queued, rk_tree_plain_descend,
                                 rk_all_rows(grower), .bytes = rk_plain_cells(grower),
                                 .routes = grower->routes, .where = grower->where);
    RK_TRY(rk_find_entries(grower));
    const rk_tree_descend_args args = {BIND_WAY_DOWN(grower)};
    return rk_transform(grower->context, &rk_tree_descend_kernel, rk_all_rows(grower), &args,
                        &rk_queued);
}

/* Fills `table` with `size` bytes for each node, from the values of `trees`; or, for NULL, with
 * its number. A node that the tree has no room for counts as its ancestor that it has.
 */
static rk_status spread(rk_grower *grower, const rk_tree *trees, size_t size, rk_vector *table)
{
    RK_TRY(rk_reserve_rows(table, grower->count));
    rk_shard shard = {.size = sizeof shard};
    RK_TRY(rk_vector_acquire(table, RK_HOST, RK_WRITE, &shard));
    char *by_node = shard.data;
    for (size_t node = 0; node < (size_t)grower->count; node++) {
        const rk_mark *mark = &grower->marks[node];
        memcpy(by_node + node * size,
               mark->number < 0 ? by_node + (size_t)mark->parent * size
               : trees ? (const char *)trees[mark->tree].values + (size_t)mark->number * size
                       : (const char *)&mark->number,
               size);
    }
    return rk_vector_release(table);
}

rk_status rk_grower_add(rk_grower *grower, const rk_tree *trees, rk_vector *margin)
{
    RK_TRY(spread(grower, trees, (size_t)grower->growth.outputs * sizeof(float), grower->values));
    if (rk_blocks_pay(grower) && grower->growth.outputs == 1) {
        RK_TRY(rk_descend_blocks(grower));
        return RK_TRANSFORM_WITH(grower->context, &rk_queued, rk_tree_add_at_leaves,
                                 rk_all_rows(grower), .where = grower->where,
                                 .values = grower->values, .output = grower->output,
                                 .margin = margin);
    }
    if (rk_plain_cells(grower) && grower->growth.outputs == 1 && grower->trees == 1)
        return RK_TRANSFORM_WITH(
            grower->context, &rk_queued, rk_tree_plain_add, rk_all_rows(grower),
            .bytes = rk_plain_cells(grower), .routes = grower->routes, .where = grower->where,
            .values = grower->values, .output = grower->output, .margin = margin);
    const rk_tree_add_args args = {BIND_WAY_DOWN(grower), .values = grower->values,
                                   .output = grower->output, .margin = margin};
    return rk_transform(grower->context, &rk_tree_add_kernel, rk_all_rows(grower), &args,
                        &rk_queued);
}

rk_status rk_grower_leaves(rk_grower *grower, rk_vector *leaves)
{
    RK_TRY(spread(grower, NULL, sizeof(int32_t), grower->numbers));
    const rk_tree_leaves_args args = {BIND_WAY_DOWN(grower), .numbers = grower->numbers,
                                      .leaves = leaves};
    return rk_transform(grower->context, &rk_tree_leaves_kernel, rk_all_rows(grower), &args,
                        &rk_queued);
}

#endif
