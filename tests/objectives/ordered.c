#include "ordered.h"

#include <stdlib.h>
#include <string.h>

void check_against_reference(const problem *p)
{
    cell *cells = truth(reference_named(p->info->name), p);
    results r = solve(p, (form){0});
    for (int64_t i = 0; i < p->rows; i++)
        ASSERT(error_of(r.grad[i], cells[i].grad) <= TOLERANCE &&
                   error_of(r.hess[i], cells[i].hess) <= TOLERANCE,
               "%s: row %d has %.9g and %.9g, not %.9Lg and %.9Lg", p->info->name, (int)i,
               r.grad[i], r.hess[i], cells[i].grad.value, cells[i].hess.value);
    ASSERT(error_of(r.loss, true_loss(p, cells)) <= TOLERANCE, "%s: the loss is %g", p->info->name,
           r.loss);
    results_free(&r);
    free(cells);
}

static double loss_with(problem *p, int64_t row, double step)
{
    double loss;
    p->margin[row] += step;
    vectors v = vectors_new(p, (form){0});
    ASSERT_OK(call_loss(&v, &loss));
    vectors_free(&v);
    p->margin[row] -= step;
    return loss * (double)p->rows;
}

void check_against_loss(problem *p)
{
    const double step = 1.0 / 512;
    results r = solve(p, (form){0});
    for (int64_t row = 0; row < p->rows; row++) {
        const double slope = (loss_with(p, row, step) - loss_with(p, row, -step)) / (2 * step);
        ASSERT(fabs(r.grad[row] - slope) <= 1e-5 * fmax(1, fabs(slope)),
               "%s: row %d has %g, but the slope %g", p->info->name, (int)row, r.grad[row], slope);
    }
    results_free(&r);
}

void add_tests(void)
{
    add_survival_tests();
    add_ranking_tests();
    add_prepared_tests();
}
