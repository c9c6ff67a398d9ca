/* More values than 32 bits can count. The gradient overwrites the margins, so it takes 17.4 GB. */
#include "huge.h"
#include "test.h"

#include <math.h>
#include <stdlib.h>

enum { ROWS = 3100000, CLASSES = 700 };

static void check_row(rk_vector *grad, rk_vector *hess, int64_t row)
{
    float g[CLASSES], h[CLASSES];
    ASSERT_OK(rk_vector_gather(grad, row, row + 1, g));
    ASSERT_OK(rk_vector_gather(hess, row, row + 1, h));
    const int label = (int)(row % CLASSES);
    double total = 0;
    for (int k = 0; k < CLASSES; k++)
        total += exp((double)huge_margin((float)label, k));
    for (int k = 0; k < CLASSES; k++) {
        const double p = exp((double)huge_margin((float)label, k)) / total;
        ASSERT(fabs(g[k] / (p - (k == label)) - 1) < 1e-5 &&
                   fabs(h[k] / fabs(p - (k == label)) - 1) < 1e-5,
               "row %lld, class %d: %g and %g", (long long)row, k, g[k], h[k]);
    }
}

START_TEST(the_last_of_two_billion_values_is_right)
{
    rk_context *context = test_context();
    rk_objective *objective = ASSERT_MADE(rk_objective_new("multi:softprob", "num_class=700"));
    rk_vector *margin = ASSERT_MADE(rk_vector_new(context, RK_F32, ROWS, CLASSES, NULL));
    rk_vector *hess = ASSERT_MADE(rk_vector_new(context, RK_F32, ROWS, CLASSES, NULL));
    const rk_targets targets = {.size = sizeof targets,
                                .label =
                                    ASSERT_MADE(rk_vector_new(context, RK_F32, ROWS, 1, NULL))};
    ASSERT_OK(RK_TRANSFORM(context, huge_fill, rk_rows(0, ROWS), .margin = margin,
                           .label = targets.label));
    ASSERT_OK(rk_objective_gradient(objective, margin, &targets, margin, hess, NULL));

    const int64_t rows[] = {0, (1LL << 30) / CLASSES, (1LL << 31) / CLASSES, ROWS - 1};
    for (int i = 0; i < COUNT(rows); i++)
        check_row(margin, hess, rows[i]);

    ASSERT_OK(rk_vector_scatter(targets.label, ROWS - 1, ROWS, &(float){CLASSES}));
    ASSERT_FAILS(rk_objective_gradient(objective, margin, &targets, margin, hess, NULL), RK_EDATA,
                 "row 3099999:", "got 700");
    ASSERT_OK(rk_vector_free(margin));
    ASSERT_OK(rk_vector_free(hess));
    ASSERT_OK(rk_vector_free(targets.label));
    rk_objective_free(objective);
}
END_TEST

void add_tests(void)
{
    if (test_on("cuda") || getenv("ROWKERN_TEST_HUGE"))
        add_test(the_last_of_two_billion_values_is_right);
}
