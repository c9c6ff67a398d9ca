/* The grower against the reference learner, and its ways of growing against each other. */
#include <math.h>

#include "growth_reference.h"
#include "trees/grow/grower.h"

enum { PROBLEMS_A_TEST = 20 };

/* Every third problem samples rows, and the grower is used before for another tree. */
START_TEST(random_problems_give_the_references_trees)
{
    int splits = 0, ties = 0;
    for (int seed = _i * PROBLEMS_A_TEST; seed < (_i + 1) * PROBLEMS_A_TEST; seed++) {
        problem p = problem_random((uint64_t)seed);
        p.growth.subsample = seed % 3 ? 1 : 0.7;
        nursery n = nursery_new(test_context(), &p);
        for (int round = seed % 3 > 0; round < 2; round++)
            nursery_grow(&n, round);
        const agreement a = check_tree(&n);
        check_margins(&n);
        splits += a.splits;
        ties += a.ties;
        nursery_free(&n);
        problem_free(&p);
    }
    ASSERT(splits > PROBLEMS_A_TEST && 20 * ties <= splits, "%d splits, %d ties", splits, ties);
}
END_TEST

/* The CPU grows by batches. So does a device, once its pool has too few histograms for a level. */
START_TEST(levels_batches_and_small_pools_give_the_same_bits)
{
    rk_context *cpu = ASSERT_MADE(rk_context_new("cpu", NULL));
    for (int seed = _i * PROBLEMS_A_TEST; seed < (_i + 1) * PROBLEMS_A_TEST; seed++) {
        problem p = problem_random((uint64_t)seed);
        p.growth.max_depth = 4 + seed % 3;
        p.growth.max_leaves = seed % 2 ? 0 : 16 + seed % 7;
        p.growth.subsample = p.growth.colsample_bylevel = p.growth.colsample_bynode =
            seed % 5 ? 1 : 0.8;
        nursery expected = nursery_new(cpu, &p), ample = nursery_new(test_context(), &p),
                small = nursery_new(test_context(), &p);
        ASSERT(!expected.grower->by_levels && ample.grower->by_levels != test_on("cpu"),
               "the case misses its ways");
        small.grower->by_levels = false;
        small.grower->most_slots = 2 + seed % 7;
        nursery_grow(&expected, seed);
        for (int k = 0; k < 2; k++) {
            nursery *n = k ? &small : &ample;
            nursery_grow(n, seed);
            expect_same_growth(n, &expected);
            check_margins(n);
            nursery_free(n);
        }
        nursery_free(&expected);
        problem_free(&p);
    }
    ASSERT_OK(rk_context_free(cpu));
}
END_TEST

/* A histogram takes 100 KiB, and the tree has room for 128 at once. */
START_TEST(a_memory_limit_gives_the_same_bits)
{
    test_random random = {5};
    problem p = problem_new(1500, 25, 1);
    for (int row = 0; row < p.rows; row++) {
        for (int f = 0; f < p.width; f++)
            *cell(&p, row, f) = (double)random_below(&random, 256);
        pair(&p, row, 0)[0] =
            (float)(random_between(&random, -50, 50) + *cell(&p, row, 0) + *cell(&p, row, 1));
    }
    p.growth.lambda = 0;
    p.growth.max_depth = 8;
    p.growth.leaf_wise = _i;
    p.growth.max_leaves = _i ? 100 : 0;
    rk_context *limited = test_context_new(&(rk_context_options){.memory_limit = 12 << 20});
    nursery ample = nursery_new(test_context(), &p), small = nursery_new(limited, &p);
    ASSERT(ample.grower->by_levels && small.grower->most_slots < 16, "the case misses its ways");
    nursery_grow(&ample, 0);
    nursery_grow(&small, 0);
    ASSERT(ample.tree.count >= 199, "only %d nodes", ample.tree.count);
    expect_same_growth(&small, &ample);
    nursery_free(&ample);
    nursery_free(&small);
    ASSERT_OK(rk_context_free(limited));
    problem_free(&p);
}
END_TEST

void add_tests(void)
{
    add_loop_test(random_problems_give_the_references_trees,
                  test_on("sim") && test_device_count() > 1 ? 6 : 15);
    add_loop_test(levels_batches_and_small_pools_give_the_same_bits, 2);
    if (test_on("cpu"))
        add_cpu_tests();
    else
        add_loop_test(a_memory_limit_gives_the_same_bits, 2);
    add_sampling_tests();
    add_scenario_tests();
}
