/* Every objective against its reference and against its own loss. Prints the worst errors;
 * ROWKERN_TEST_ROUNDS=n draws n times as many inputs. */
#include "reference.h"

#include <stdio.h>
#include <stdlib.h>

enum { GRADIENT, HESSIAN, LOSS, PREDICTION, BASE_MARGIN, QUANTITIES };

typedef struct trial {
    const reference *ref;
    test_random random;
    double worst[QUANTITIES];
} trial;

static void judge(trial *t, const problem *p, int quantity, int64_t i, double got, expected want)
{
    static const char *const names[] = {"gradient", "hessian", "loss", "prediction", "base margin"};
    const double error = error_of(got, want);
    const int64_t row = i / p->outputs;
    t->worst[quantity] = fmax(t->worst[quantity], error);
    ASSERT(error <= TOLERANCE,
           "%s %s: %s %lld is %.9g, not %.9Lg (%lld rows; margin %.9g, label %.9g, weight %.9g)",
           p->info->name, rk_objective_parameters(p->objective), names[quantity], (long long)i, got,
           want.value, (long long)p->rows, p->margin[i], label_at(p, row, i % p->outputs),
           *weight_of(p, row));
}

/* The most that a correct result may be, in units of FLT_MAX; with `side` -1, the least. */
static real reach(expected x, int side)
{
    const real slack = TOLERANCE * fmaxl(fabsl(x.value), isinf(x.term) ? 0 : x.term / 10);
    return (fabsl(x.value) + side * slack) / FLT_MAX;
}

/* A row whose result is beyond float32 must be refused. Such rows then lose their weight, and the
 * truth about what remains is returned. */
static cell *without_overflow(const reference *ref, problem *p)
{
    for (;;) {
        cell *cells = truth(ref, p);
        int64_t first = 0;
        const int64_t count = p->rows * p->outputs;
        while (first < count && reach(cells[first].grad, 1) <= 1 &&
               reach(cells[first].hess, 1) <= 1)
            first++;
        if (first == count)
            return cells;
        if (reach(cells[first].grad, -1) > 1 || reach(cells[first].hess, -1) > 1) {
            char row[32];
            snprintf(row, sizeof row, "row %lld:", (long long)(first / p->outputs));
            vectors v = vectors_new(p, (form){0});
            ASSERT_FAILS(call_gradient(&v), RK_EDATA, p->info->name, row, "finite");
            vectors_free(&v);
        }
        for (int64_t i = first; i < count; i++)
            if (!(reach(cells[i].grad, 1) <= 1 && reach(cells[i].hess, 1) <= 1))
                *weight_of(p, i / p->outputs) = 0;
        free(cells);
    }
}

static void check_cells(trial *t, problem *p)
{
    cell *cells = without_overflow(t->ref, p);
    vectors v = vectors_new(p, (form){0});
    results r = {0};
    ASSERT_OK(call_gradient(&v));
    ASSERT_OK(call_predict(&v));
    fetch_gradient(&v, &r);
    fetch_prediction(&v, &r);
    for (int64_t i = 0; i < p->rows * p->outputs; i++) {
        judge(t, p, GRADIENT, i, r.grad[i], cells[i].grad);
        judge(t, p, HESSIAN, i, r.hess[i], cells[i].hess);
        judge(t, p, PREDICTION, i, r.prediction[i], cells[i].prediction);
        ASSERT(*weight_of(p, i / p->outputs) != 0 || (r.grad[i] == 0 && r.hess[i] == 0),
               "%s: weight 0 gave %g and %g", p->info->name, r.grad[i], r.hess[i]);
    }
    results_free(&r);
    vectors_free(&v);
    free(cells);
}

static void check_loss(trial *t, const problem *p, const vectors *v)
{
    cell *cells = truth(t->ref, p);
    const expected want = true_loss(p, cells);
    double loss = 0;
    ASSERT_OK(call_loss(v, &loss));
    if (reach(want, -1) <= 1)
        judge(t, p, LOSS, 0, loss, want);
    else
        ASSERT(fabs(loss) >= FLT_MAX, "%s: the loss is %g, not %Lg", p->info->name, loss,
               want.value);
    free(cells);
}

static void check_base_margin(trial *t, const problem *p, const vectors *v)
{
    double *margins = zeros(p->outputs, sizeof *margins);
    const rk_status status = call_base_margin(v, margins);
    bool may_fail = false;
    for (int64_t k = 0; k < p->outputs; k++) {
        const expected want = t->ref->base_margin(p, k);
        may_fail |= !(reach(want, 1) <= 1) || isinf(want.term);
        if (status == RK_OK)
            judge(t, p, BASE_MARGIN, k, margins[k], want);
    }
    ASSERT(status == RK_OK || (status == RK_EDATA && may_fail), "%s", rk_last_error());
    free(margins);
}

static void check_totals(trial *t, const problem *p, bool base_margin)
{
    vectors v = vectors_new(p, (form){0});
    check_loss(t, p, &v);
    if (base_margin)
        check_base_margin(t, p, &v);
    vectors_free(&v);
}

static void check_ordinary(trial *t, const char *parameters, bool weighted)
{
    problem p = draw(t->ref, parameters, 53, weighted ? 3 : 1, &t->random, false);
    p.weighted = weighted;
    for (int64_t row = 0; row < p.rows && !weighted; row++)
        p.weight[row] = 1;
    check_totals(t, &p, true);
    check_cells(t, &p);
    problem_free(&p);
}

static void check_extreme(trial *t, const char *parameters)
{
    problem many = draw(t->ref, parameters, 300, 2, &t->random, true);
    check_cells(t, &many);
    problem_free(&many);
    /* In a total, the largest row would hide the errors of all others. */
    for (int i = 0; i < 8; i++) {
        problem few = draw(t->ref, parameters, 1 + i % 4, 1, &t->random, true);
        check_totals(t, &few, i % 3 == 1);
        problem_free(&few);
    }
}

START_TEST(results_match_the_reference_from_tiny_to_huge)
{
    const char *rounds = getenv("ROWKERN_TEST_ROUNDS");
    trial t = {.ref = reference_at(_i), .random = {1}};
    for (long round = rounds ? strtol(rounds, NULL, 10) : 1; round > 0; round--) {
        for (const char *const *setting = t.ref->ordinary; *setting; setting++) {
            check_ordinary(&t, *setting, false);
            check_ordinary(&t, *setting, true);
            check_extreme(&t, *setting);
        }
        for (const char *const *setting = t.ref->extreme; *setting; setting++)
            check_extreme(&t, *setting);
    }
    printf("| `%s` | %.1e | %.1e | %.1e | %.1e | %.1e |\n", t.ref->name, t.worst[GRADIENT],
           t.worst[HESSIAN], t.worst[LOSS], t.worst[PREDICTION], t.worst[BASE_MARGIN]);
    fflush(stdout);
}
END_TEST

/* The summed loss and the gradient of margin i, with that margin moved by `step`. */
static void probe(problem *p, int64_t i, double step, double *loss, double *grad)
{
    p->margin[i] += step;
    vectors v = vectors_new(p, (form){0});
    ASSERT_OK(call_loss(&v, loss));
    ASSERT_OK(call_gradient(&v));
    double *values = values_of(v.grad);
    *loss *= (double)total_weight(p);
    *grad = values[i];
    free(values);
    vectors_free(&v);
    p->margin[i] -= step;
}

static void check_slope(const problem *p, const char *what, double got, double slope)
{
    ASSERT(fabs(got - slope) <= 2e-4 * fmax(1, fabs(slope)),
           "%s %s: the %s is %g, but the slope %g", p->info->name,
           rk_objective_parameters(p->objective), what, got, slope);
}

START_TEST(derivatives_are_the_slopes_they_claim_to_be)
{
    const reference *ref = reference_at(_i);
    const double step = 1.0 / 256;
    test_random random = {2};
    for (const char *const *setting = ref->ordinary; *setting; setting++) {
        problem p = draw(ref, *setting, 6, 2, &random, false);
        results r = solve(&p, (form){0});
        for (int64_t row = 0; row < p.rows; row++) {
            const int64_t i = row * p.outputs + row % p.outputs;
            double loss[2], grad[2];
            probe(&p, i, -step, &loss[0], &grad[0]);
            probe(&p, i, step, &loss[1], &grad[1]);
            if (ref->claims & GRADIENT_IS_SLOPE)
                check_slope(&p, "gradient", r.grad[i], (loss[1] - loss[0]) / (2 * step));
            if (ref->claims & HESSIAN_IS_SLOPE)
                check_slope(&p, "hessian", r.hess[i], (grad[1] - grad[0]) / (2 * step));
        }
        results_free(&r);
        problem_free(&p);
    }
}
END_TEST

START_TEST(the_inverse_gives_margins_with_the_same_predictions)
{
    const reference *ref = reference_at(_i);
    test_random random = {3};
    for (const char *const *setting = ref->ordinary; *setting; setting++) {
        problem p = draw(ref, *setting, 40, 2, &random, false);
        vectors v = vectors_new(&p, (form){0});
        ASSERT_OK(call_predict(&v));
        if (problem_has(&p, RK_TRAIT_INVERTIBLE)) {
            double *before = values_of(v.prediction);
            ASSERT_OK(rk_objective_inverse(p.objective, v.prediction, v.prediction, NULL));
            ASSERT_OK(rk_objective_predict(p.objective, v.prediction, v.prediction, NULL));
            double *after = values_of(v.prediction);
            for (int64_t i = 0; i < p.rows * p.outputs; i++)
                ASSERT(error_of(after[i], (expected){before[i], 1}) <= TOLERANCE,
                       "%s: %g became %g", ref->name, before[i], after[i]);
            free(before);
            free(after);
        } else {
            ASSERT_FAILS(rk_objective_inverse(p.objective, v.prediction, v.margin, NULL), RK_EINVAL,
                         ref->name, "no inverse");
        }
        vectors_free(&v);
        problem_free(&p);
    }
}
END_TEST

void add_tests(void)
{
    add_loop_test(results_match_the_reference_from_tiny_to_huge, objective_count());
    add_loop_test(derivatives_are_the_slopes_they_claim_to_be, objective_count());
    add_loop_test(the_inverse_gives_margins_with_the_same_predictions, objective_count());
}
