#include <stdlib.h>
#include <string.h>

#include "matrix.h"
#include "ordered.h"

static const char *const names[] = {"rank:pairwise", "rank:ndcg", "rank:map", "lambdarank"};

/* Queries of these sizes, which end with 0, and margins in [-spread, spread]. */
static problem queries(const char *name, const char *parameters, const int64_t *sizes,
                       double spread)
{
    int64_t rows = 0, count = 0;
    while (sizes[count])
        rows += sizes[count++];
    test_random random = {(uint64_t)rows};
    problem p = draw(reference_named(name), parameters, rows, 1, &random, false);
    memcpy(p.group, sizes, (size_t)count * sizeof *sizes);
    p.groups = count;
    for (int64_t row = 0; row < rows; row++)
        p.margin[row] = (float)random_between(&random, -spread, spread);
    return p;
}

START_TEST(queries_of_every_size_are_right)
{
    /* The reference for MAP recounts a query for each pair. */
    const bool map = _i == 2;
    const int64_t sizes[] = {1, 7, 8, 9, map ? 1100 : 10000, 2, 256, 257, 33, 1, 0};
    problem p = queries(
        names[_i], _i == 3 ? "lambdarank_truncation_level=4" : "lambdarank_num_pair_per_sample=4",
        sizes, 4);
    check_against_reference(&p);
    problem_free(&p);
}
END_TEST

START_TEST(all_pairs_are_right_however_wide_the_margins)
{
    const double spreads[] = {1e-3, 3, 79, 81};
    const int64_t sizes[] = {_i == 2 ? 40 : 270, 5, 17, 0};
    for (int k = 0; k < COUNT(spreads); k++) {
        problem p = queries(names[_i],
                            _i == 3 ? "lambdarank_truncation_level=999"
                                    : "lambdarank_num_pair_per_sample=999",
                            sizes, spreads[k]);
        check_against_reference(&p);
        problem_free(&p);
    }
}
END_TEST

START_TEST(the_plain_gradient_is_the_slope)
{
    const char *plain = _i == 3
                            ? "lambdarank_norm=false sigmoid=1.5 lambdarank_truncation_level=3"
                            : "lambdarank_normalization=false lambdarank_score_normalization=false "
                              "lambdarank_num_pair_per_sample=3";
    problem p = queries(names[_i], plain, (const int64_t[]){11, 1, 5, 0}, 0);
    for (int64_t row = 0; row < p.rows; row++)
        p.margin[row] = (double)(row * 7 % 17) / 4;
    p.weighted = problem_has(&p, RK_TRAIT_QUERY_WEIGHTS);
    check_against_loss(&p);
    problem_free(&p);
}
END_TEST

START_TEST(float64_margins_are_ordered_as_they_are)
{
    problem p = queries("lambdarank", "", (const int64_t[]){20, 0}, 0);
    for (int64_t row = 0; row < p.rows; row++)
        p.margin[row] = 1 + ldexp((double)(row * 7 % 20), -32);
    cell *cells = truth(reference_named("lambdarank"), &p);
    results r = solve(&p, (form){.doubles = true});
    for (int64_t row = 0; row < p.rows; row++)
        ASSERT(error_of(r.grad[row], cells[row].grad) <= TOLERANCE, "row %d", (int)row);
    free(cells);
    results_free(&r);
    problem_free(&p);
}
END_TEST

static void check_refused(const problem *p, rk_status status, const char *one, const char *other)
{
    vectors v = vectors_new(p, (form){0});
    double result;
    ASSERT_FAILS(call_gradient(&v), status, p->info->name, one, other);
    ASSERT_FAILS(call_loss(&v, &result), status, one, other);
    ASSERT_FAILS(call_base_margin(&v, &result), status, one, other);
    vectors_free(&v);
}

START_TEST(bad_groups_and_their_weights_are_named)
{
    problem p = queries("rank:ndcg", "", (const int64_t[]){3, 4, 5, 0}, 1);
    const struct {
        int64_t size;
        rk_status status;
        const char *one, *other;
    } cases[] = {{0, RK_EDATA, "row 1: group", "got 0"},
                 {-4, RK_EDATA, "row 1: group", "got -4"},
                 {10001, RK_EDATA, "row 1: group", "10000"},
                 {5, RK_ESHAPE, "13 rows", "expected 12"}};
    for (int k = 0; k < COUNT(cases); k++) {
        p.group[1] = cases[k].size;
        check_refused(&p, cases[k].status, cases[k].one, cases[k].other);
    }
    p.group[1] = 4;
    p.weight[2] = -3;
    check_refused(&p, RK_EDATA, "row 2: weight", "got -3");
    p.weight[0] = p.weight[1] = p.weight[2] = 0;
    check_refused(&p, RK_EDATA, "total weight", "0");

    vectors v = vectors_new(&p, (form){0});
    rk_targets targets = v.targets;
    targets.weight = targets.label;
    ASSERT_FAILS(rk_objective_gradient(p.objective, v.margin, &targets, v.grad, v.hess, NULL),
                 RK_ESHAPE, "'weight'", "3 queries");
    targets.group = targets.label;
    ASSERT_FAILS(rk_objective_gradient(p.objective, v.margin, &targets, v.grad, v.hess, NULL),
                 RK_ETYPE, "'group'", "int32");
    rk_context *other = ASSERT_MADE(rk_context_new("cpu", NULL));
    for (int foreign = 0; foreign < 2; foreign++) {
        targets.group = ASSERT_MADE(
            rk_vector_new(foreign ? other : test_context(), RK_I32, 3, 2 - foreign, NULL));
        ASSERT_FAILS(rk_objective_gradient(p.objective, v.margin, &targets, v.grad, v.hess, NULL),
                     foreign ? RK_EINVAL : RK_ESHAPE, "'group'",
                     foreign ? "another context" : "2 columns");
        ASSERT_OK(rk_vector_free(targets.group));
    }
    ASSERT_OK(rk_context_free(other));
    vectors_free(&v);
    problem_free(&p);
    ASSERT_NOT_MADE(rk_objective_new("rank:ndcg", "lambdarank_pair_method=mean"), RK_EINVAL,
                    "lambdarank_pair_method", "mean", "topk");
}
END_TEST

START_TEST(no_group_means_one_query)
{
    problem p = queries("rank:map", "", (const int64_t[]){50, 0}, 2);
    results with = solve(&p, (form){0}), without = {0};
    vectors v = vectors_new(&p, (form){0});
    rk_targets targets = v.targets;
    targets.group = NULL;
    ASSERT_OK(rk_objective_gradient(p.objective, v.margin, &targets, v.grad, v.hess, NULL));
    fetch_gradient(&v, &without);
    for (int64_t row = 0; row < p.rows; row++)
        ASSERT(with.grad[row] == without.grad[row], "row %d differs", (int)row);
    results_free(&with);
    results_free(&without);
    vectors_free(&v);
    problem_free(&p);
}
END_TEST

START_TEST(queries_stay_whole_and_stream)
{
    int64_t sizes[200] = {0};
    for (int k = 0; k + 1 < COUNT(sizes); k++)
        sizes[k] = 1 + k * 37 % 300;
    problem p = queries(names[2 + _i], "", sizes, 3);
    vectors v = vectors_new(&p, (form){0});
    results whole = {0};
    ASSERT_OK(call_gradient(&v));
    const rk_vector_info layout = vector_info(v.grad);
    for (int64_t k = 0, begin = 0; k < p.groups; begin += sizes[k++])
        for (int d = 1; d < test_device_count(); d++)
            ASSERT(layout.offsets[d] <= begin || layout.offsets[d] >= begin + sizes[k],
                   "query %d is split", (int)k);
    fetch_gradient(&v, &whole);
    vectors_free(&v);

    rk_context *small = test_context_new(&(rk_context_options){.memory_limit = 300 << 10});
    v = vectors_new(&p, (form){.context = small});
    results streamed = {0};
    ASSERT_OK(call_gradient(&v));
    ASSERT(test_counters(small, NULL).evictions > 0, "it fitted");
    fetch_gradient(&v, &streamed);
    ASSERT(!memcmp(whole.grad, streamed.grad, (size_t)p.rows * sizeof(double)) &&
               !memcmp(whole.hess, streamed.hess, (size_t)p.rows * sizeof(double)),
           "streaming changed the bits");
    vectors_free(&v);
    ASSERT_OK(rk_context_free(small));
    results_free(&whole);
    results_free(&streamed);
    problem_free(&p);
}
END_TEST

void add_ranking_tests(void)
{
    add_loop_test(queries_of_every_size_are_right, COUNT(names));
    add_loop_test(all_pairs_are_right_however_wide_the_margins, COUNT(names));
    add_loop_test(the_plain_gradient_is_the_slope, COUNT(names));
    add_test(float64_margins_are_ordered_as_they_are);
    add_test(bad_groups_and_their_weights_are_named);
    add_test(no_group_means_one_query);
    if (!test_on("cpu"))
        add_loop_test(queries_stay_whole_and_stream, 2);
}
