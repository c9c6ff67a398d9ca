/* The CPU's own ways of growing: bands, blocks and the screen. */
#include <math.h>
#include <string.h>

#include "growth_reference.h"
#include "trees/grow/grower.h"
#include "trees/grow/screen.h"

static rk_context *cpu_of(int threads)
{
    const rk_context_options options = {.size = sizeof options, .threads = threads};
    return ASSERT_MADE(rk_context_new("cpu", &options));
}

/* A second tree meets what the first has left in the pool. */
START_TEST(bands_give_the_references_trees)
{
    rk_context *context = cpu_of(1);
    int banded = 0;
    for (int seed = 1 + 100 * _i; seed < 100 * (_i + 1); seed += 4) {
        problem p = problem_random((uint64_t)seed);
        p.growth.subsample = seed % 3 ? 1 : 0.7;
        nursery n = nursery_new(context, &p);
        banded += n.grower->tallies != NULL;
        n.grower->most_slots = _i ? 2 + seed % 5 : n.grower->most_slots;
        nursery_grow(&n, 0);
        nursery_grow(&n, 1);
        check_tree(&n);
        nursery_free(&n);
        problem_free(&p);
    }
    ASSERT(banded >= 20, "only %d cases take the way", banded);
    ASSERT_OK(rk_context_free(context));
}
END_TEST

/* Feature 1 is categorical. Feature 0 has thousands of values, and the others up to 200. */
static problem large_problem(int rows, int width, double gaps)
{
    test_random random = {7};
    problem p = problem_new(rows, width, 2);
    p.categories[1] = 70;
    p.growth.outputs = p.output = 1;
    for (int row = 0; row < rows; row++) {
        double sum = random_between(&random, -1, 1);
        for (int f = 0; f < width; f++) {
            const int value = (int)random_below(&random, f == 0 ? 6000 : f == 1 ? 70 : 200);
            const bool absent = random_between(&random, 0, 1) < gaps;
            *cell(&p, row, f) = absent ? NAN : value;
            sum += absent ? 0.3 : f == 1 ? value % 3 : sin(value * (f ? 0.03 : 0.001));
        }
        pair(&p, row, 0)[0] = (float)sum;
    }
    return p;
}

/* There are two blocks of rows, and one feature has more bins than a band of several may. */
START_TEST(bands_of_many_rows_and_bins_give_the_devices_tree)
{
    problem p = large_problem(140000, 4, 0.88);
    p.sparse = true;
    p.max_bin = 8192;
    p.growth.max_depth = 4;
    rk_context *cpu = cpu_of(1), *sim = ASSERT_MADE(rk_context_new("sim:1", NULL));
    nursery got = nursery_new(cpu, &p), want = nursery_new(sim, &p);
    ASSERT(rk_info_of(got.data->binned.bands).width == 3 && !want.data->binned.bands &&
               got.grower->tallies && got.data->binned.value_bins[0] > 4096,
           "the case misses its ways");
    nursery_grow(&got, 0);
    nursery_grow(&want, 0);
    expect_same_growth(&got, &want);
    nursery_free(&got);
    nursery_free(&want);
    ASSERT_OK(rk_context_free(cpu));
    ASSERT_OK(rk_context_free(sim));
    problem_free(&p);
}
END_TEST

/* The last block is short. The deepest steps of the last case have too many splits for blocks. */
START_TEST(blocks_give_the_tree_of_single_rows)
{
    problem p = large_problem(20011, 5, 0.1);
    p.max_bin = 255;
    p.growth.subsample = _i == 1 ? 0.6 : 1;
    p.growth.leaf_wise = _i == 1;
    p.growth.max_leaves = _i == 1 ? 20 : 0;
    p.growth.max_depth = _i == 2 ? 7 : 5;
    rk_context *context = cpu_of(1 + _i);
    nursery got = nursery_new(context, &p), want = nursery_new(context, &p);
    ASSERT_OK(rk_vector_free(want.grower->turns));
    want.grower->turns = NULL;
    nursery_grow(&got, 0);
    nursery_grow(&want, 0);
    ASSERT(got.tree.set_words && rk_blocks_pay(got.grower) == (_i < 2), "the case misses its ways");
    expect_same_growth(&got, &want);
    check_margins(&got);
    nursery_free(&got);
    nursery_free(&want);
    ASSERT_OK(rk_context_free(context));
    problem_free(&p);
}
END_TEST

/* The best score of a chunk's cuts that leave both sides their least hessian, or -1. */
static long double best_score(const rk_split_rules *rules, const rk_plane *plane,
                              const rk_sums *left)
{
    long double best = -1;
    for (int k = 0; k < RK_CHUNK_BINS; k++) {
        long double score = 0;
        for (int side = 0; side < 2; side++) {
            const rk_sums sums = side ? rk_minus(plane->total, left[k]) : left[k];
            const long double g = (long double)sums.g * plane->unit[0],
                              h = (long double)sums.h * plane->unit[1];
            score +=
                h > 0 && h >= rules->min_child_weight ? g * g / (h + rules->lambda) : -INFINITY;
        }
        best = fmaxl(best, score);
    }
    return best;
}

START_TEST(the_screen_stops_only_what_cannot_win)
{
    test_random random = {3};
    for (int trial = 0; trial < 5000; trial++) {
        const int bits = 3 + trial % 58, shift[] = {trial % 200 - 90, trial % 77 - 20};
        const double most = ldexp(1, bits);
        rk_plane plane = {.total = {(int64_t)random_between(&random, -most, most), (int64_t)most}};
        for (int k = 0; k < 2; k++)
            plane.unit[k] = ldexp(1, -shift[k]), plane.scale[k] = ldexpf(1, shift[k]);
        const rk_split_rules rules = {.lambda = trial % 3 * most * plane.unit[1] / 9,
                                      .min_child_weight = trial % 5 * most * plane.unit[1] / 16};
        const rk_sums base = {trial % 7, trial % 2};
        rk_sums running[RK_CHUNK_BINS], left[RK_CHUNK_BINS];
        for (int k = 0; k < RK_CHUNK_BINS; k++) {
            running[k] = (rk_sums){(int64_t)random_between(&random, -most, most),
                                   (int64_t)random_between(&random, -most / 4, most)};
            left[k] = rk_plus(base, running[k]);
        }
        const double best = (double)best_score(&rules, &plane, left);
        const rk_screen level = rk_screen_of(&rules, &plane, best),
                        higher = rk_screen_of(&rules, &plane, 1.000001 * fabs(best));
        ASSERT(best < 0 || rk_passes_screen(level, running, base, 0, RK_CHUNK_BINS),
               "trial %d: a tie is stopped", trial);
        ASSERT(bits > 50 || !best || !rk_passes_screen(higher, running, base, 0, RK_CHUNK_BINS),
               "trial %d: a worse chunk passes", trial);
    }
}
END_TEST

void add_cpu_tests(void)
{
    add_loop_test(bands_give_the_references_trees, 2);
    add_test(bands_of_many_rows_and_bins_give_the_devices_tree);
    add_loop_test(blocks_give_the_tree_of_single_rows, 3);
    add_test(the_screen_stops_only_what_cannot_win);
}
