/* Data of the kinds on which tree learners are known to go wrong. */
#include <math.h>

#include "growth_reference.h"

/* Its leaves are the means of the negated gradients. */
static problem plain(int rows, int width)
{
    problem p = problem_new(rows, width, 1);
    p.growth.eta = 1;
    p.growth.lambda = 0;
    return p;
}

static nursery grown(const problem *p)
{
    nursery n = nursery_new(test_context(), p);
    nursery_grow(&n, 0);
    check_tree(&n);
    return n;
}

static float value_for(const nursery *n, const double *row)
{
    return n->tree.values[leaf_of(&n->tree, row)];
}

static void finish(nursery *n, problem *p)
{
    nursery_free(n);
    problem_free(p);
}

/* Each of a feature's values has a gradient of its own, and must get its own leaf. */
static void expect_told_apart(const double *values, int count, bool sparse, bool categorical)
{
    problem p = plain(10 * count, sparse ? 9 : 1);
    p.sparse = sparse;
    p.categories[0] = categorical;
    for (int row = 0; row < p.rows; row++) {
        for (int f = 0; f < p.width; f++)
            *cell(&p, row, f) = f ? NAN : values[row % count];
        pair(&p, row, 0)[0] = (float)-(row % count);
    }
    nursery n = grown(&p);
    for (int row = 0; row < count; row++)
        ASSERT(value_for(&n, cell(&p, row, 0)) == (float)row, "%g gets %g", values[row],
               value_for(&n, cell(&p, row, 0)));
    finish(&n, &p);
}

START_TEST(infinities_are_told_from_missing_values)
{
    expect_told_apart((double[]){INFINITY, NAN}, 2, _i, false);
    expect_told_apart((double[]){NAN, -INFINITY}, 2, _i, false);
    expect_told_apart((double[]){-INFINITY, 0x1.fffffep127, NAN, INFINITY, 0, 0x1p-149}, 6, _i,
                      false);
}
END_TEST

START_TEST(one_value_and_gaps_split)
{
    expect_told_apart((double[]){0, NAN}, 2, _i & 1, _i & 2);
    expect_told_apart((double[]){NAN, 0}, 2, _i & 1, _i & 2);
}
END_TEST

/* Feature 2 is feature 1 again and feature 3 its mirror, and either end of each gains the same. */
START_TEST(equal_gains_go_to_the_lowest_feature_and_threshold)
{
    problem p = plain(3000, 4);
    for (int row = 0; row < p.rows; row++) {
        const int k = row % 100;
        *cell(&p, row, 1) = *cell(&p, row, 2) = k;
        *cell(&p, row, 3) = -k;
        pair(&p, row, 0)[0] = k >= 20 && k < 80 ? 0.1F : -0.7F;
    }
    rk_context *context = test_context_new(&(rk_context_options){.threads = 1 + 3 * _i});
    nursery n = nursery_new(context, &p);
    nursery_grow(&n, 0);
    const rk_tree_node *nodes = n.tree.nodes;
    ASSERT(n.tree.count == 5 && nodes[0].feature == 1 && nodes[0].threshold == 20 &&
               nodes[2].feature == 1 && nodes[2].threshold == 80,
           "the root splits feature %d at %g", nodes[0].feature, nodes[0].threshold);
    finish(&n, &p);
    ASSERT_OK(rk_context_free(context));
}
END_TEST

START_TEST(a_gap_in_a_row_of_no_weight_goes_where_the_tree_says)
{
    problem p = plain(30, 1);
    p.weight = calloc(30, sizeof(float));
    for (int row = 0; row < p.rows; row++) {
        p.weight[row] = row > 0;
        *cell(&p, row, 0) = row ? (double)(row % 3) : NAN;
        pair(&p, row, 0)[0] = (float)(row % 3);
    }
    nursery n = grown(&p);
    ASSERT(n.tree.count == 5, "%d nodes", n.tree.count);
    finish(&n, &p);
}
END_TEST

/* Ten rows with hessians of 1e-20 are ten rows, and one with a hessian of 1000 is one. */
START_TEST(a_minimum_of_rows_counts_rows)
{
    problem p = problem_new(100, 2, 1);
    for (int row = 0; row < p.rows; row++) {
        *cell(&p, row, 0) = row < 10;
        *cell(&p, row, 1) = row == 99;
        pair(&p, row, 0)[0] = row < 10 ? 1 : row == 99 ? -5000 : 0;
        pair(&p, row, 0)[1] = row < 10 ? 1e-20F : row == 99 ? 1000 : 1;
    }
    p.growth.min_child_weight = 0;
    p.growth.min_child_rows = 10 + _i;
    nursery n = grown(&p);
    ASSERT(n.tree.count == (_i ? 1 : 3) && n.tree.nodes[0].feature == 0, "%d nodes", n.tree.count);
    finish(&n, &p);
}
END_TEST

/* From any row, seen or not, as either constrained feature runs over its values. */
START_TEST(monotone_constraints_hold_in_deep_trees_with_gaps)
{
    enum { VALUES = 12, GRID = VALUES + 3 };
    test_random random = {(uint64_t)_i};
    problem p = plain(2000, 3);
    for (int row = 0; row < p.rows; row++) {
        double *x = cell(&p, row, 0);
        for (int f = 0; f < 3; f++)
            x[f] = (double)random_below(&random, VALUES);
        pair(&p, row, 0)[0] = (float)(x[1] - x[0] + 4 * sin(x[0] * x[2]) + 4 * cos(x[1] + x[2]));
        for (int f = 0; f < 3; f++)
            x[f] = random_below(&random, 5) ? x[f] : NAN;
    }
    p.monotone[0] = 1;
    p.monotone[1] = -1;
    p.growth.max_depth = _i ? 0 : 10;
    p.growth.leaf_wise = _i;
    nursery n = grown(&p);
    ASSERT(n.tree.count > 200, "only %d nodes", n.tree.count);

    double grid[GRID] = {-INFINITY, [GRID - 2] = INFINITY, NAN};
    for (int k = 0; k < VALUES; k++)
        grid[1 + k] = k;
    for (int k = 0; k < GRID * GRID * GRID; k++) {
        const int at[3] = {k % GRID, k / GRID % GRID, k / GRID / GRID};
        for (int f = 0; f < 2; f++) {
            if (at[f] >= GRID - 2)
                continue;
            double x[3] = {grid[at[0]], grid[at[1]], grid[at[2]]};
            const float before = value_for(&n, x);
            x[f] = grid[at[f] + 1];
            ASSERT(p.monotone[f] * (value_for(&n, x) - before) >= 0, "feature %d at (%g, %g, %g)",
                   f, x[0], x[1], x[2]);
        }
    }
    finish(&n, &p);
}
END_TEST

START_TEST(gradients_of_any_size_give_the_same_splits)
{
    const float scales[][2] = {{1e-30F, 1}, {1e30F, 1}, {1e-30F, 1e-30F}, {1e30F, 1e30F}};
    test_random random = {1};
    problem p = plain(500, 3);
    for (int row = 0; row < p.rows; row++) {
        for (int f = 0; f < p.width; f++)
            *cell(&p, row, f) = (double)random_below(&random, 30);
        pair(&p, row, 0)[0] =
            scales[_i][0] * (float)(*cell(&p, row, 0) + random_between(&random, -20, 20));
        pair(&p, row, 0)[1] = scales[_i][1];
    }
    p.growth.min_child_weight = 0;
    nursery n = grown(&p);
    ASSERT(n.tree.count > 50, "only %d nodes", n.tree.count);
    finish(&n, &p);
}
END_TEST

/* With many rows it alone limits the fixed point, and the others keep ten bits. */
START_TEST(one_huge_gradient_leaves_the_others_their_say)
{
    problem p = plain(_i ? 20000 : 100, 2);
    for (int row = 0; row < p.rows; row++) {
        *cell(&p, row, 0) = row == 0;
        *cell(&p, row, 1) = row % 2;
        pair(&p, row, 0)[0] = row == 0 ? -1e6F : row % 2 ? -1.1F : 0.7F;
    }
    nursery n = nursery_new(test_context(), &p);
    nursery_grow(&n, 0);
    for (int row = 0; row < 3; row++)
        ASSERT(fabsf(value_for(&n, cell(&p, row, 0)) / pair(&p, row, 0)[0] + 1) < 5e-3F,
               "row %d gets %g", row, value_for(&n, cell(&p, row, 0)));
    finish(&n, &p);
}
END_TEST

/* Stands for so many ranks, all with the same rows. */
enum { CLONES = 1 << 20 };

static int among_clones(void *user, int64_t *values, size_t count, rk_reduction op)
{
    (void)user;
    for (size_t k = 0; k < count && op == RK_REDUCE_SUM; k++)
        ASSERT(!__builtin_mul_overflow(values[k], CLONES, &values[k]), "a sum overflows");
    return 0;
}

START_TEST(a_bin_may_have_2_to_the_31_rows)
{
    enum { ROWS = 4096 };
    static uint8_t cells[ROWS][16];
    static float pairs[ROWS][2];
    for (int row = 0; row < ROWS; row++) {
        cells[row][0] = row % 2;
        pairs[row][0] = row % 2 ? -1.9375F : 1.75F;
        pairs[row][1] = 1;
    }
    const rk_collective clones = {
        .size = sizeof clones, .ranks = CLONES, .allreduce = among_clones};
    rk_context *context = test_context_new(&(rk_context_options){.collective = &clones});
    const rk_binned data = {.context = context,
                            .rows = ROWS,
                            .features = 1,
                            .starts = (int32_t[]){0, 2},
                            .value_bins = (int32_t[]){2},
                            .categorical = (bool[]){false},
                            .cuts = (float[]){-INFINITY, 1, NAN},
                            .cells =
                                ASSERT_MADE(rk_vector_wrap(context, RK_U8, ROWS, 16, cells, NULL))};
    rk_vector *gradients = ASSERT_MADE(rk_vector_wrap(context, RK_F32, ROWS, 2, pairs, NULL));
    problem p = plain(0, 1);
    p.growth.min_child_rows = (int64_t)1 << 31;

    rk_grower *grower;
    rk_tree tree;
    ASSERT_OK(rk_grower_new(&data, &p.growth, &grower));
    ASSERT_OK(rk_grower_grow(grower, gradients, NULL, 0, 0, 1, &tree));
    ASSERT(tree.count == 3 && tree.nodes[1].cover == 0x1p31F && tree.values[1] == -1.75F &&
               tree.values[2] == 1.9375F,
           "%d nodes", tree.count);
    rk_tree_clear(&tree);
    rk_grower_free(grower);
    problem_free(&p);
    ASSERT_OK(rk_vector_free(gradients));
    ASSERT_OK(rk_vector_free(data.cells));
    ASSERT_OK(rk_context_free(context));
}
END_TEST

START_TEST(a_tree_may_be_a_long_chain)
{
    expect_chain(500);
}
END_TEST

void add_scenario_tests(void)
{
    add_loop_test(infinities_are_told_from_missing_values, 2);
    add_loop_test(one_value_and_gaps_split, 4);
    add_loop_test(equal_gains_go_to_the_lowest_feature_and_threshold, test_on("cpu") ? 3 : 1);
    add_test(a_gap_in_a_row_of_no_weight_goes_where_the_tree_says);
    add_loop_test(a_minimum_of_rows_counts_rows, 2);
    add_loop_test(monotone_constraints_hold_in_deep_trees_with_gaps, 2);
    add_loop_test(gradients_of_any_size_give_the_same_splits, 4);
    add_loop_test(one_huge_gradient_leaves_the_others_their_say, 2);
    add_test(a_bin_may_have_2_to_the_31_rows);
    add_test(a_tree_may_be_a_long_chain);
}
