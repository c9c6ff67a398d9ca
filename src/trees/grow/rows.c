/* The passes over the rows: choosing those that count, and summing them. */
#include "routes.h"

/* How many gradients and hessians have each exponent decides their fixed point. For one tree, a
 * loop over the trees would cost half as much again. */
#define SURVEY(name, trees)                                                                       \
    RK_INDEXED_KERNEL(name, RK_IN(float, pairs), RK_OPTIONAL(RK_ROW_IN(float, weight), 1),        \
                      RK_PARAM(int32_t, output), RK_PARAM(int32_t, outputs),                      \
                      RK_PARAM(float, subsample), RK_PARAM(uint64_t, seed),                       \
                      RK_PARAM(int64_t, round), RK_PARAM(int64_t, first_row),                     \
                      RK_OUT(int32_t, where), RK_BINS(int32_t, exponents))                        \
    {                                                                                             \
        for (int32_t tree = 0; tree < (trees); tree++) {                                          \
            const bool counts =                                                                   \
                RK_AT(weight, rk_row) > 0 &&                                                      \
                (subsample >= 1 || rk_random_uniformf(rk_tree_key(seed, round, output + tree), 0, \
                                                      first_row + rk_row) < subsample);           \
            RK_CELL(where, rk_row, tree) = tree ^ (counts - 1);                                   \
            for (int64_t k = (int64_t)tree * outputs; k < (int64_t)(tree + 1) * outputs; k++) {   \
                const float g = RK_CELL(pairs, rk_row, 2 * (output + k)),                         \
                            h = RK_CELL(pairs, rk_row, 2 * (output + k) + 1);                     \
                if (RK_REQUIRE(rk_isfinitef(g), g, "a gradient must be finite") &&                \
                    RK_REQUIRE(rk_isfinitef(h), h, "a hessian must be finite")) {                 \
                    RK_PUT(exponents, 512 * k + (rk_math_bitsf(g) >> 23 & 255), counts);          \
                    RK_PUT(exponents, 512 * k + 256 + (rk_math_bitsf(h) >> 23 & 255), counts);    \
                }                                                                                 \
            }                                                                                     \
        }                                                                                         \
    }
SURVEY(rk_tree_lone_survey, 1)
SURVEY(rk_tree_survey, where.width)

/* Each tree is a layer. A plane that counts rows has the column -1. */
#define STEP_OF_GROWTH                                                                  \
    RK_IN(float, pairs), RK_TABLE_IN(int64_t, nodes), RK_PARAM(int32_t, plane),         \
        RK_PARAM(int32_t, column), RK_PARAM(int32_t, first), RK_PARAM(int32_t, paired), \
        RK_PARAM(int32_t, count)
#define PUT_PAIR_OF(node)                                                                     \
    const float *scale = rk_planes_of((const rk_node *)&RK_AT(nodes, RK_LAYER))[plane].scale; \
    const int32_t counts = column >> 31, at = (column + 2 * RK_LAYER) & ~counts;              \
    const int32_t g = rk_fixed(RK_CELL(pairs, rk_row, at), scale[0], false);                  \
    const int32_t h = rk_fixed(RK_CELL(pairs, rk_row, at + 1), scale[1], true);               \
    RK_PUT_ROW(rk_group_of(node, first, paired, count), (g & ~counts) - counts, h & ~counts)

RK_HISTOGRAM_KERNEL(rk_tree_histogram, uint8_t, RK_ROW_IN(int32_t, where), STEP_OF_GROWTH)
{
    PUT_PAIR_OF(RK_AT(where, rk_row));
}

RK_HISTOGRAM_KERNEL(rk_tree_wide_histogram, uint16_t, RK_ROW_IN(int32_t, where), STEP_OF_GROWTH)
{
    PUT_PAIR_OF(RK_AT(where, rk_row));
}

/* With one plane, the CPU turns a tree's pairs to fixed point once. They then lie side by side,
 * even if there are many classes, and each step reads them in SIMD. */
RK_INDEXED_KERNEL(rk_tree_fix, RK_IN(float, pairs), RK_TABLE_IN(int64_t, nodes),
                  RK_PARAM(int32_t, column), RK_PARAM(int32_t, block), RK_ROW_OUT(int32_t, g),
                  RK_ROW_OUT(int32_t, h))
{
    const rk_plane *plane = rk_planes_of((const rk_node *)nodes.data);
    const float per_g = plane->scale[0], per_h = plane->scale[1],
                *from = &RK_CELL(pairs, rk_row, column);
    const int64_t rows = g.end - rk_row < block ? g.end - rk_row : block;
    int32_t *to_g = &RK_AT(g, rk_row), *to_h = &RK_AT(h, rk_row);
    RK_SIMD for (int64_t k = 0; k < rows; k++)
    {
        to_g[k] = rk_fixed(from[k * pairs.row_stride], per_g, false);
        to_h[k] = rk_fixed(from[k * pairs.row_stride + pairs.col_stride], per_h, true);
    }
}

RK_HISTOGRAM_KERNEL(rk_tree_fixed_histogram, uint8_t, RK_ROW_IN(int32_t, where),
                    RK_ROW_IN(int32_t, g), RK_ROW_IN(int32_t, h), RK_PARAM(int32_t, first),
                    RK_PARAM(int32_t, paired), RK_PARAM(int32_t, count))
{
    RK_PUT_ROW(rk_group_of(RK_AT(where, rk_row), first, paired, count), RK_AT(g, rk_row),
               RK_AT(h, rk_row));
}

RK_HISTOGRAM_KERNEL(rk_tree_moving_histogram, uint8_t, RK_ROW_INOUT(int32_t, where), STEP_OF_GROWTH,
                    RK_IN(uint8_t, bytes), ROUTES)
{
    const int32_t idle = RK_AT(where, rk_row) >> 31, node = RK_AT(where, rk_row) ^ idle;
    FOLLOW_ROUTE(node, RK_CELL(bytes, rk_row, feature));
    RK_AT(where, rk_row) = next ^ idle;
    PUT_PAIR_OF(next ^ idle);
}

RK_HISTOGRAM_KERNEL(rk_tree_plain_histogram, uint8_t, RK_ROW_INOUT(int32_t, where), STEP_OF_GROWTH,
                    PLAIN_WAY_DOWN)
{
    GO_PLAINLY_DOWN;
    RK_AT(where, rk_row) = next ^ idle;
    PUT_PAIR_OF(next ^ idle);
}

RK_INDEXED_KERNEL(rk_tree_slots, RK_PARAM(int32_t, own), RK_FOLD_MIN(int32_t, least))
{
    *least = own;
}

#if RK_HOST_CODE

#include "grower.h"

enum { FIXED_AT_ONCE = 1024 };

/* The model does not depend on the pool's size, but the steps do, and ranks take those together. */
rk_status rk_agree_on_slots(rk_grower *grower)
{
    if (grower->slots_agreed)
        return RK_OK;
    const rk_run_options options = {.size = sizeof options, .flags = RK_OVER_RANKS | RK_ON_HOST};
    int64_t least = 0;
    RK_TRY(rk_collective_step(grower, RK_TRANSFORM_WITH(grower->context, &options, rk_tree_slots,
                                                        rk_rows(0, 1), .own = grower->most_slots,
                                                        .least = &least)));
    grower->most_slots = (int32_t)least;
    grower->slots_agreed = true;
    return RK_OK;
}

rk_status rk_survey_rows(rk_grower *grower, rk_vector *weight)
{
    const rk_tree_survey_args args = {.pairs = grower->pairs,
                                      .weight = weight,
                                      .output = grower->output,
                                      .outputs = grower->growth.outputs,
                                      .subsample = (float)grower->growth.subsample,
                                      .seed = grower->growth.seed,
                                      .round = grower->round,
                                      .first_row = grower->data->first_row,
                                      .where = grower->where,
                                      .exponents = grower->exponents};
    const rk_kernel *kernel =
        grower->trees == 1 ? &rk_tree_lone_survey_kernel : &rk_tree_survey_kernel;
    return rk_collective_step(
        grower, rk_transform(grower->context, kernel, rk_all_rows(grower), &args, &rk_over_ranks));
}

#define BIND_STEP(grower)                                                                         \
    .cells = (grower)->data->cells, .starts = (grower)->starts, .sums = sums,                     \
    .where = (grower)->where, .pairs = (grower)->pairs, .nodes = (grower)->nodes, .plane = plane, \
    .column = rk_column_of(grower, plane), .first = step.first, .paired = step.paired,            \
    .count = step.count

static rk_status sum_fixed(rk_grower *grower, rk_growth_step step, rk_vector *sums)
{
    const rk_range blocks = {0, grower->data->rows, FIXED_AT_ONCE};
    if (step.first == 0)
        RK_TRY(RK_TRANSFORM_WITH(grower->context, &rk_queued, rk_tree_fix, blocks,
                                 .pairs = grower->pairs, .nodes = grower->nodes,
                                 .column = rk_column_of(grower, 0), .block = (int32_t)blocks.step,
                                 .g = grower->fixed[0], .h = grower->fixed[1]));
    return rk_collective_step(
        grower, RK_TRANSFORM_WITH(grower->context, &rk_over_ranks, rk_tree_fixed_histogram,
                                  rk_all_rows(grower), .cells = grower->data->cells,
                                  .starts = grower->starts, .sums = sums, .where = grower->where,
                                  .g = grower->fixed[0], .h = grower->fixed[1], .first = step.first,
                                  .paired = step.paired, .count = step.count));
}

rk_status rk_sum_rows(rk_grower *grower, rk_growth_step step, int32_t plane, rk_vector *sums)
{
    if (grower->fixed[0])
        return sum_fixed(grower, step, sums);
    rk_vector *bytes = rk_cells_of(grower, RK_U8);
    const rk_tree_histogram_args still = {BIND_STEP(grower)};
    const rk_tree_plain_histogram_args plain = {BIND_STEP(grower), .bytes = bytes,
                                                .routes = grower->routes};
    const rk_tree_moving_histogram_args moving = {BIND_STEP(grower), .bytes = bytes,
                                                  .set_word = rk_set_word_of(grower),
                                                  .routes = grower->routes};
    const rk_kernel *kernel = bytes ? &rk_tree_histogram_kernel : &rk_tree_wide_histogram_kernel;
    const void *args = &still;
    if (grower->sums_move && step.first > 0 && plane == 0) {
        kernel = rk_plain_cells(grower) ? &rk_tree_plain_histogram_kernel
                                        : &rk_tree_moving_histogram_kernel;
        args = rk_plain_cells(grower) ? (const void *)&plain : &moving;
    }
    return rk_collective_step(
        grower, rk_transform(grower->context, kernel, rk_all_rows(grower), args, &rk_over_ranks));
}

#endif
