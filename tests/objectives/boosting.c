/* The gradient to grow trees on: its values, its freedom from units, and its bits. */
#include "reference.h"

#include <stdlib.h>

enum { ROWS = 101 };

static results boost(problem *p, form how)
{
    p->boosting = true;
    results r = {0};
    vectors v = vectors_new(p, how);
    ASSERT_OK(call_gradient(&v));
    fetch_gradient(&v, &r);
    vectors_free(&v);
    return r;
}

/* A built-in's name, or else a formula. */
static problem with_loss(const char *name, const char *loss, int64_t rows)
{
    if (name)
        return problem_new(name, NULL, rows, 1);
    rk_objective *objective = ASSERT_MADE(
        rk_formula_new(&(rk_formula){.size = sizeof(rk_formula),
                                     .loss = loss,
                                     .flags = test_on("cuda") ? 0 : RK_FORMULA_INTERPRET}));
    const bool two = rk_objective_outputs(objective, 1) == 2;
    problem p = problem_new(two ? "multiclass" : "regression", two ? "num_class=2" : NULL, rows, 1);
    rk_objective_free(p.objective);
    p.objective = objective;
    p.info = rk_objective_describe(objective);
    return p;
}

static void near(const char *what, double got, double want)
{
    ASSERT(fabs(got - want) <= 1e-4 * fabs(want), "%s is %.8g, expected %.8g", what, got, want);
}

/* ---- Values ---- */

/* The distances' geometric mean is 4, so the secants are 1/4 but for the last. The unit is one over
 * their mean, and that secant is below a quarter of it. */
START_TEST(absolute_error_has_the_secants_of_its_residuals)
{
    static const double labels[] = {0.5, -0.5, 4, -4, 4, -256};
    const double mean = 269.0 / 6;
    const double hessians[] = {mean / 4, mean / 4, mean / 4, mean / 4, mean / 4, 0.25};
    problem p = with_loss(_i ? NULL : "regression_l1", "7 * abs(m - y)", COUNT(labels));
    for (int row = 0; row < p.rows; row++)
        p.label[row] = labels[row];
    results r = boost(&p, (form){0});
    for (int row = 0; row < p.rows; row++) {
        near("a gradient", r.grad[row], copysign(mean, -labels[row]));
        near("a hessian", r.hess[row], hessians[row]);
    }
    results_free(&r);
    problem_free(&p);
}
END_TEST

START_TEST(an_exact_hessian_stays_exact)
{
    problem p = problem_new("regression", NULL, 1, 1);
    rk_objective_free(p.objective);
    p.objective = ASSERT_MADE(rk_formula_new(
        &(rk_formula){.size = sizeof(rk_formula), .loss = "log(cosh(m - y))", .hessian = "exact"}));
    p.label[0] = 3;
    results r = boost(&p, (form){0});
    near("the gradient", r.grad[0], -tanh(3));
    near("the hessian", r.hess[0], 1 / (cosh(3) * cosh(3)));
    results_free(&r);
    problem_free(&p);
}
END_TEST

/* At the first row the hessian of the scale is 0, and at the second Newton's step is short. */
START_TEST(a_gaussians_scale_shrinks_by_at_most_a_half)
{
    problem p = with_loss(NULL, "m1 + ((y - m0) * exp(-m1))^2 / 2", 2);
    p.label[1] = 2;
    results r = boost(&p, (form){0});
    near("the scale's step", -r.grad[1] / r.hess[1], -0.5);
    near("the scale's step", -r.grad[3] / r.hess[3], 3.0 / 8);
    near("the mean's step", -r.grad[2] / r.hess[2], 2);
    results_free(&r);
    problem_free(&p);
}
END_TEST

/* ---- Units ---- */

static const struct {
    const char *name, *loss;
} homogeneous[] = {{.name = "quantile"},
                   {.name = "regression_l1"},
                   {.loss = "r = y - m; max(0.9 * r, -0.1 * r)"},
                   {.loss = "r = m - y; where(r < 0, 9, 1) * r^2"},
                   {.loss = "abs(m - y) / y"},
                   {.loss = "log(m / y)^2"},
                   {.loss = "1e-9 * (m - y)^2"}};

static problem in_unit(const char *name, const char *loss, double unit)
{
    test_random random = {1};
    problem p = with_loss(name, loss, ROWS);
    p.weighted = true;
    for (int64_t row = 0; row < p.rows; row++) {
        p.label[row] = (float)(unit * exp(random_between(&random, -2, 2)));
        p.margin[row * p.outputs] = (float)(unit * random_between(&random, 0.5, 2));
        p.weight[row] = row % 9 ? (float)random_between(&random, 0.5, 2) : 0;
    }
    return p;
}

START_TEST(gradients_have_the_labels_unit_and_hessians_none)
{
    problem plain = in_unit(homogeneous[_i].name, homogeneous[_i].loss, 1);
    results want = boost(&plain, (form){0});
    for (int power = -20; power <= 20; power += 40) {
        problem p = in_unit(homogeneous[_i].name, homogeneous[_i].loss, ldexp(1, power));
        results r = boost(&p, (form){0});
        double hessians = 0;
        for (int64_t row = 0; row < p.rows; row++) {
            near("a gradient", r.grad[row], ldexp(want.grad[row], power));
            near("a hessian", r.hess[row], want.hess[row]);
            ck_assert(p.weight[row] > 0 ? r.hess[row] > 0 : r.grad[row] == 0 && r.hess[row] == 0);
            hessians += r.hess[row];
        }
        const double mean = hessians / (double)total_weight(&p);
        ASSERT(mean > 0.5 && mean < 8, "the mean hessian is %g", mean);
        results_free(&r);
        problem_free(&p);
    }
    results_free(&want);
    problem_free(&plain);
}
END_TEST

START_TEST(rows_that_are_at_their_labels_take_no_step)
{
    problem p = in_unit(homogeneous[_i].name, homogeneous[_i].loss, 1);
    for (int64_t row = 0; row < p.rows; row++)
        p.margin[row] = p.label[row];
    results r = boost(&p, (form){0});
    for (int64_t row = 0; row < p.rows; row++)
        ck_assert(r.grad[row] == 0 && isfinite(r.hess[row]));
    results_free(&r);
    problem_free(&p);
}
END_TEST

/* Hessians that are positive, of both signs, and so small that they are raised. */
static const struct {
    const char *hessian;
    double offset, divisor, factor;
} log_odds[] = {{"(m + 4) / 4", 4, 4, 1}, {"m / 4", 0, 4, 1}, {"m / 4096", 0, 4096, 256}};

START_TEST(log_odds_get_the_size_of_their_hessians_in_any_layout)
{
    const int c = _i / 2;
    problem p = problem_new("regression", NULL, ROWS, 1);
    rk_objective_free(p.objective);
    p.objective = ASSERT_MADE(
        rk_formula_new(&(rk_formula){.size = sizeof(rk_formula),
                                     .loss = "softplus(-y * m)",
                                     .hessian = log_odds[c].hessian,
                                     .flags = test_on("cuda") ? 0 : RK_FORMULA_INTERPRET}));
    p.info = rk_objective_describe(p.objective);
    for (int row = 0; row < ROWS; row++) {
        p.label[row] = 1;
        p.margin[row] = (row - 50) / 16.0;
    }
    results r = boost(&p, (form){.pairs = _i % 2});
    for (int row = 0; row < ROWS; row++) {
        const double m = p.margin[row], factor = log_odds[c].factor;
        near("a gradient", r.grad[row], -factor / (1 + exp(m)));
        near("a hessian", r.hess[row], factor * fabs(m + log_odds[c].offset) / log_odds[c].divisor);
    }
    results_free(&r);
    problem_free(&p);
}
END_TEST

/* ---- Passes ---- */

static const struct {
    const char *loss, *hessian;
    int classes;
    bool surveyed;
} log_losses[] = {{"-y * log(sigmoid(m)) - (1 - y) * log(1 - sigmoid(m))", NULL, 0, false},
                  {"softplus(m) - (0.9 * y + 0.05) * m", NULL, 0, false},
                  {"-y * log(p)", NULL, 3, false},
                  {"(softplus(m) - y * m) / 3", NULL, 0, true},
                  {"softplus(m) - y * m", "auto / 3", 0, true},
                  {"-y * log(p)", "auto / 3", 3, true}};

static problem with_log_loss(int c)
{
    const int classes = log_losses[c].classes;
    problem p =
        problem_new(classes ? "multiclass" : "regression", classes ? "num_class=3" : NULL, ROWS, 1);
    rk_objective_free(p.objective);
    p.objective = ASSERT_MADE(
        rk_formula_new(&(rk_formula){.size = sizeof(rk_formula),
                                     .loss = log_losses[c].loss,
                                     .hessian = log_losses[c].hessian,
                                     .classes = classes,
                                     .flags = test_on("cuda") ? 0 : RK_FORMULA_INTERPRET}));
    p.info = rk_objective_describe(p.objective);
    return p;
}

START_TEST(the_hessian_of_log_loss_needs_no_survey)
{
    problem p = with_log_loss(_i);
    results r[2] = {{0}};
    uint64_t launches[2];
    for (int k = 0; k < 2; k++) {
        p.boosting = k;
        vectors v = vectors_new(&p, (form){0});
        const rk_counters before = test_counters(test_context(), NULL);
        ASSERT_OK(call_gradient(&v));
        launches[k] = test_counters(test_context(), &before).launches;
        fetch_gradient(&v, &r[k]);
        vectors_free(&v);
    }
    ck_assert_int_eq(launches[1] > launches[0], log_losses[_i].surveyed);
    const double share = log_losses[_i].classes ? 1.0 / 3 : 0.5, own = share * (1 - share);
    near("a hessian", r[0].hess[0], log_losses[_i].surveyed ? own / 3 : own);
    if (!log_losses[_i].surveyed)
        same_gradient(&p, &r[0], &r[1]);
    else if (!log_losses[_i].classes)
        near("a raised hessian", r[1].hess[0], 2 * own / 3);
    results_free(&r[0]);
    results_free(&r[1]);
    problem_free(&p);
}
END_TEST

START_TEST(a_bad_row_before_an_asynchronous_survey_surfaces_at_the_wait)
{
    const rk_run_options run = {.size = sizeof run, .flags = RK_ASYNC};
    problem p = problem_new(_i / 2 ? "regression_l1" : "tweedie", NULL, ROWS, 1);
    p.label[70] = NAN;
    p.boosting = true;
    vectors v = vectors_new(&p, (form){.pairs = _i % 2, .run = &run});
    ASSERT_OK(call_gradient(&v));
    ASSERT_FAILS(rk_wait(test_context()), RK_EDATA, "row 70: label", "got nan");
    vectors_free(&v);
    problem_free(&p);
}
END_TEST

/* ---- Bits ---- */

static void same_for_any_split(problem *p)
{
    const rk_distribution one = {.size = sizeof one, .devices = 1};
    const rk_run_options whole = {.size = sizeof whole, .distribution = &one};
    static const form forms[] = {{0}, {.pairs = true}, {.doubles = true, .columns = true}};
    results want = boost(p, (form){.run = test_device_count() ? &whole : NULL});
    for (int f = 0; f < COUNT(forms); f++) {
        results r = boost(p, forms[f]);
        same_gradient(p, &want, &r);
        results_free(&r);
    }
    results_free(&want);
    problem_free(p);
}

START_TEST(a_built_in_has_the_same_bits_for_any_shards_and_layout)
{
    const reference *ref = reference_at(_i);
    test_random random = {2};
    problem p = draw(ref, ref->ordinary[0], ROWS, 2, &random, false);
    same_for_any_split(&p);
}
END_TEST

/* In these units the built-ins leave the libraries' curvatures. */
static const struct {
    const char *name, *loss;
    double unit;
} surveyed[] = {{"huber", NULL, 1e6},
                {"reg:pseudohubererror", NULL, 1e6},
                {"reg:squaredlogerror", NULL, 1e6},
                {"tweedie", NULL, 1e-6},
                {NULL, "log1p((m - y)^2)", 1e6},
                {NULL, "(log1p(m) - log1p(y))^2", 1e3},
                {NULL, "m1 + abs(y - m0) * exp(-m1)", 1e-3},
                {NULL, "1e-4 * softplus(-y * m)", 1}};

START_TEST(so_has_each_way_of_surveying)
{
    problem p = in_unit(surveyed[_i].name, surveyed[_i].loss, surveyed[_i].unit);
    if (surveyed[_i].name && surveyed[_i].unit < 1)
        for (int64_t row = 0; row < p.rows; row++)
            p.margin[row] = -14;
    results plain = solve(&p, (form){0}), boosted = boost(&p, (form){0});
    ck_assert(plain.hess[1] != boosted.hess[1] || plain.hess[2] != boosted.hess[2]);
    results_free(&plain);
    results_free(&boosted);
    same_for_any_split(&p);
}
END_TEST

/* In narrow rows and in wide ones, as it is and raised. */
START_TEST(so_has_a_loss_over_classes)
{
    const int classes = _i % 2 ? 70 : 3;
    problem p = problem_new("multiclass", _i % 2 ? "num_class=70" : "num_class=3", ROWS, 1);
    rk_objective_free(p.objective);
    p.objective = ASSERT_MADE(
        rk_formula_new(&(rk_formula){.size = sizeof(rk_formula),
                                     .loss = _i / 2 ? "-y * log(p) / 1000" : "-y * log(p)",
                                     .classes = classes,
                                     .flags = test_on("cuda") ? 0 : RK_FORMULA_INTERPRET}));
    p.info = rk_objective_describe(p.objective);
    test_random random = {3};
    for (int i = 0; i < ROWS * classes; i++)
        p.margin[i] = (float)random_between(&random, -2, 2);
    results plain = solve(&p, (form){0}), boosted = boost(&p, (form){.pairs = true});
    near("a hessian", boosted.hess[1], (_i / 2 ? 512 : 1) * plain.hess[1]);
    results_free(&plain);
    results_free(&boosted);
    same_for_any_split(&p);
}
END_TEST

void add_tests(void)
{
    add_loop_test(absolute_error_has_the_secants_of_its_residuals, 2);
    add_test(a_gaussians_scale_shrinks_by_at_most_a_half);
    add_test(an_exact_hessian_stays_exact);
    add_loop_test(log_odds_get_the_size_of_their_hessians_in_any_layout, 2 * COUNT(log_odds));
    add_loop_test(gradients_have_the_labels_unit_and_hessians_none, COUNT(homogeneous));
    add_loop_test(rows_that_are_at_their_labels_take_no_step, COUNT(homogeneous));
    add_loop_test(the_hessian_of_log_loss_needs_no_survey, COUNT(log_losses));
    add_loop_test(a_bad_row_before_an_asynchronous_survey_surfaces_at_the_wait, 4);
    add_loop_test(a_built_in_has_the_same_bits_for_any_shards_and_layout, objective_count());
    add_loop_test(so_has_each_way_of_surveying, COUNT(surveyed));
    add_loop_test(so_has_a_loss_over_classes, 4);
}
