/* Results do not depend on how the data is laid out, split or scheduled. */
#include "matrix.h"
#include "reference.h"

#include <stdlib.h>

/* Compares the other results with `a`, and frees them. */
static void same_results(const problem *p, const results *a, results b)
{
    same_gradient(p, a, &b);
    same_values(p, "prediction", a->prediction, b.prediction, p->rows * p->outputs);
    same_values(p, "base margin", a->base_margin, b.base_margin, p->outputs);
    same_values(p, "loss", &a->loss, &b.loss, 1);
    results_free(&b);
}

START_TEST(types_orders_and_pairs_give_the_same_bits)
{
    static const form forms[] = {{.pairs = true},
                                 {.doubles = true, .columns = true},
                                 {.columns = true, .pairs = true},
                                 {.doubles = true, .pairs = true}};
    const reference *ref = reference_at(_i);
    test_random random = {1};
    for (const char *const *setting = ref->ordinary; *setting; setting++) {
        problem p = draw(ref, *setting, 67, 3, &random, false);
        results plain = solve(&p, (form){0});
        for (int f = 0; f < COUNT(forms); f++)
            same_results(&p, &plain, solve(&p, forms[f]));
        results_free(&plain);
        problem_free(&p);
    }
}
END_TEST

/* The hessians' column starts at each distance from a multiple of 16 bytes. */
START_TEST(pairs_in_columns_of_any_length)
{
    test_random random = {3};
    const reference *ref = reference_named("binary:logistic");
    problem p = draw(ref, ref->ordinary[0], 1200 + _i, 1, &random, false);
    results plain = solve(&p, (form){0});
    same_results(&p, &plain, solve(&p, (form){.columns = true, .pairs = true}));
    same_results(&p, &plain, solve(&p, (form){.doubles = true, .columns = true, .pairs = true}));
    results_free(&plain);
    problem_free(&p);
}
END_TEST

START_TEST(threads_give_the_same_bits)
{
    const reference *ref = reference_at(_i);
    test_random random = {2};
    problem p = draw(ref, ref->ordinary[0], 20011, 2, &random, false);
    const int counts[] = {1, 2, 7};
    results first;
    for (int i = 0; i < COUNT(counts); i++) {
        rk_context *context = test_context_new(&(rk_context_options){.threads = counts[i]});
        if (i == 0)
            first = solve(&p, (form){.context = context});
        else
            same_results(&p, &first, solve(&p, (form){.context = context}));
        ASSERT_OK(rk_context_free(context));
    }
    results_free(&first);
    problem_free(&p);
}
END_TEST

START_TEST(shards_give_the_same_bits)
{
    const reference *ref = reference_at(_i);
    test_random random = {3};
    for (const char *const *setting = ref->ordinary; *setting; setting++) {
        problem p = draw(ref, *setting, 101, 2, &random, false);
        rk_distribution split = {.size = sizeof split, .devices = 1};
        const rk_run_options run = {.size = sizeof run, .distribution = &split};
        results whole = solve(&p, (form){.run = &run});
        same_results(&p, &whole, solve(&p, (form){0}));

        /* The data's own distribution cuts after row 1, and then after 7 or before the last. */
        int64_t offsets[RK_MAX_DEVICES + 1] = {0, 1};
        for (int d = 2; d <= test_device_count(); d++)
            offsets[d] = d == test_device_count()   ? p.rows
                         : setting == ref->ordinary ? 7
                                                    : p.rows - 1;
        split = (rk_distribution){.size = sizeof split, .offsets = offsets};
        vectors v = vectors_new(&p, (form){0});
        move_to_devices(v.margin, &split);
        move_to_devices(v.targets.label, &split);
        same_results(&p, &whole, solve_vectors(&v));
        vectors_free(&v);
        results_free(&whole);
        problem_free(&p);
    }
}
END_TEST

START_TEST(no_rows_and_one_row_work)
{
    const reference *ref = reference_at(_i);
    test_random random = {4};
    for (const char *const *setting = ref->ordinary; *setting; setting++) {
        for (int rows = 0; rows < 2; rows++) {
            problem p = draw(ref, *setting, rows, 2, &random, false);
            vectors v = vectors_new(&p, (form){0});
            ASSERT_OK(call_gradient(&v));
            ASSERT_OK(call_predict(&v));
            double loss = 0, *grad = values_of(v.grad);
            if (rows == 0)
                ASSERT_FAILS(call_loss(&v, &loss), RK_EDATA, ref->name, "total weight");
            cell *cells = truth(ref, &p);
            for (int64_t i = 0; i < rows * p.outputs; i++)
                ASSERT(error_of(grad[i], cells[i].grad) <= TOLERANCE, "%s: wrong", ref->name);
            free(cells);
            free(grad);
            vectors_free(&v);
            problem_free(&p);
        }
    }
}
END_TEST

START_TEST(a_repeated_gradient_allocates_and_copies_nothing)
{
    const reference *ref = reference_at(_i);
    test_random random = {5};
    for (const char *const *setting = ref->ordinary; *setting; setting++) {
        const bool allocates = ref->claims & ALLOCATES;
        if (allocates && setting != ref->ordinary && !setting[1])
            break;
        problem p = draw(ref, *setting, 90, allocates ? 1 : 2, &random, false);
        vectors v = vectors_new(&p, (form){0});
        ASSERT_OK(call_gradient(&v));
        const rk_counters before = test_counters(test_context(), NULL);
        ASSERT_OK(call_gradient(&v));
        const rk_counters spent = test_counters(test_context(), &before);
        const bool moves = ref->claims & MOVES_ROWS && test_device_count() > 1;
        ASSERT(spent.allocations == 0 && (moves || spent.copies == 0),
               "%s %s: %d allocations, %d copies", ref->name, *setting, (int)spent.allocations,
               (int)spent.copies);
        vectors_free(&v);
        problem_free(&p);
    }
}
END_TEST

START_TEST(an_asynchronous_gradient_is_the_same)
{
    const reference *ref = reference_at(_i);
    const rk_run_options run = {.size = sizeof run, .flags = RK_ASYNC};
    test_random random = {6};
    for (const char *const *setting = ref->ordinary; *setting; setting++) {
        problem p = draw(ref, *setting, 50, 2, &random, false);
        results waited = solve(&p, (form){0});
        same_results(&p, &waited, solve(&p, (form){.doubles = true, .run = &run}));
        ASSERT_OK(rk_wait(test_context()));
        results_free(&waited);
        problem_free(&p);
    }
}
END_TEST

void add_tests(void)
{
    const int count = objective_count();
    add_loop_test(types_orders_and_pairs_give_the_same_bits, count);
    add_loop_test(pairs_in_columns_of_any_length, 4);
    add_loop_test(no_rows_and_one_row_work, count);
    add_loop_test(a_repeated_gradient_allocates_and_copies_nothing, count);
    add_loop_test(an_asynchronous_gradient_is_the_same, count);
    if (test_on("cpu"))
        add_loop_test(threads_give_the_same_bits, count);
    if (test_device_count() > 1)
        add_loop_test(shards_give_the_same_bits, count);
}
