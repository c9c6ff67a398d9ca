/* Quantiles and data sets whose rows are divided among ranks. */

#include "../cluster/team.h"
#include "binning_reference.h"

enum { LEVELS = 17 };

typedef struct division {
    raw_rows rows[RANKS], weights[RANKS];
    rk_feature_info features[RANKS][COLUMN_KINDS];
    int32_t max_bins[RANKS];
    rk_dataset *data[RANKS];
    double quantiles[RANKS][COLUMN_KINDS * LEVELS];
} division;

/* One rank has no rows and no weights, and one has a single row. */
static void divide(division *d, const team *t, const matrix *x, const matrix *w, unsigned sparse)
{
    const int64_t starts[RANKS + 1] = {0, x->rows / 3, x->rows / 3, x->rows / 3 + 1, x->rows};
    *d = (division){0};
    for (int r = 0; r < RANKS; r++) {
        rk_context *context = t->members[r].context;
        d->rows[r] = raw_rows_new(context, x, starts[r], starts[r + 1], sparse >> r & 1,
                                  r % 2 ? RESIDENT : BORROWED);
        if (w && r != EMPTY)
            d->weights[r] = raw_rows_new(context, w, starts[r], starts[r + 1], false, OWNED);
    }
}

static void free_data(division *d)
{
    for (int r = 0; r < RANKS; r++) {
        rk_dataset_free(d->data[r]);
        d->data[r] = NULL;
    }
}

static void free_division(division *d)
{
    free_data(d);
    for (int r = 0; r < RANKS; r++) {
        raw_rows_free(&d->rows[r]);
        raw_rows_free(&d->weights[r]);
    }
}

static rk_status find_quantiles(member *self, void *data)
{
    division *d = data;
    const int r = self->rank;
    const rk_run_options run = {.size = sizeof run, .flags = RK_OVER_RANKS};
    return rk_quantiles(d->rows[r].values.vector, d->weights[r].values.vector, NULL, LEVELS,
                        d->quantiles[r], &run);
}

static rk_status make_data(member *self, void *data)
{
    division *d = data;
    const int r = self->rank;
    const rk_targets targets = {.size = sizeof targets, .weight = d->weights[r].values.vector};
    const rk_dataset_options options = {.size = sizeof options,
                                        .max_bin = d->max_bins[r],
                                        .features = d->features[r],
                                        .targets = &targets};
    d->data[r] = rk_dataset_new(self->context, &d->rows[r].features, &options);
    return d->data[r] ? RK_OK : rk_last_status();
}

static void check_quantiles(const division *d, const matrix *x, const matrix *weight, int c)
{
    sorted_column s = sort_column(x, c, weight, false);
    for (int k = 0; k < RANKS * LEVELS; k++)
        ASSERT(d->quantiles[k / LEVELS][c * LEVELS + k % LEVELS] ==
                   sorted_quantile(&s, k % LEVELS / (LEVELS - 1.0)),
               "column %d, rank %d", c, k / LEVELS);
    sorted_free(&s);
}

START_TEST(quantiles_are_those_of_all_rows)
{
    team *t = team_new();
    int64_t bytes[2];
    for (int more = 0; more < 2; more++) {
        division d;
        matrix x = mixed_columns(test_context(), RK_F32, more ? 30000 : 3000, 2, OWNED);
        matrix w = some_weights(x.context, RK_F64, x.rows, OWNED);
        divide(&d, t, &x, &w, 0);
        if (!more) /* the first call on GPUs also finds out who shares them */
            team_run(t, find_quantiles, &d);
        team_run(t, find_quantiles, &d);
        team_expect(t, RK_OK, "", "");
        bytes[more] = t->members[0].bytes;
        for (int c = 0; c < x.width; c++)
            check_quantiles(&d, &x, &w, c);
        free_division(&d);
        matrix_free(&x);
        matrix_free(&w);
    }
    ck_assert_int_eq(bytes[0], bytes[1]);
    team_free(t);
}
END_TEST

/* The last rank has enough values for a digit that is learned in parts, and the others follow. */
START_TEST(ranks_learn_a_wide_digit_together)
{
    team *t = team_new();
    division d;
    matrix x = mixed_columns(test_context(), RK_F32, 100000, 8, OWNED);
    divide(&d, t, &x, NULL, 0);
    team_run(t, find_quantiles, &d);
    team_expect(t, RK_OK, "", "");
    for (int c = 0; c < 2; c++)
        check_quantiles(&d, &x, NULL, c);
    free_division(&d);
    matrix_free(&x);
    team_free(t);
}
END_TEST

START_TEST(bins_are_those_of_all_rows)
{
    team *t = team_new();
    division d;
    matrix x = mixed_columns(test_context(), RK_F32, 4000, COLUMN_KINDS, OWNED);
    matrix w = some_weights(x.context, RK_F32, x.rows, OWNED);
    const matrix *weight = _i % 2 ? &w : NULL;
    if (_i / 2)
        thin_out(&x, 8);
    divide(&d, t, &x, weight, _i * 5);
    for (int r = 0; r < RANKS; r++)
        d.features[r][BYTES].categorical = true;
    team_run(t, make_data, &d);
    team_expect(t, RK_OK, "", "");

    const rk_features all = {.size = sizeof all, .values = x.vector};
    const rk_targets targets = {.size = sizeof targets, .weight = weight ? w.vector : NULL};
    const rk_dataset_options options = {sizeof options, 0, d.features[0], .targets = &targets};
    rk_dataset *alone = ASSERT_MADE(rk_dataset_new(x.context, &all, &options));
    for (int r = 0; r < RANKS; r++) {
        check_bins(d.data[r], &x, weight);
        expect_same_cuts(d.data[r], alone);
    }
    rk_dataset_free(alone);
    free_division(&d);
    matrix_free(&x);
    matrix_free(&w);
    team_free(t);
}
END_TEST

START_TEST(a_failure_on_one_rank_reaches_all)
{
    team *t = team_new();
    division d;
    matrix x = matrix_new(test_context(), "x", RK_F32, 30, 2, OWNED);
    divide(&d, t, &x, &(matrix){.type = RK_F32, .width = 1, .expected = x.expected}, 1);
    d.max_bins[2] = 100;
    team_run(t, make_data, &d);
    team_expect(t, RK_EINVAL, "rank 2: ", "101 quantiles");
    d.max_bins[2] = 0;
    d.features[3][1].categorical = true;
    team_run(t, make_data, &d);
    team_expect(t, RK_EINVAL, "dataset: ", "categories on rank 3");
    for (int r = 0; r < RANKS; r++)
        d.features[r][1].categorical = true;
    matrix_set(&d.rows[3].values, 4, 1, 0.5);
    team_run(t, make_data, &d);
    team_expect(t, RK_EDATA, "rank 3: dataset: row 4", "got 0.5");
    matrix_set(&d.rows[3].values, 4, 1, 0);

    for (int r = 0; r < RANKS; r++)
        d.max_bins[r] = 4;
    rk_fault fault = {.size = sizeof fault, .operations = RK_FAULT_ANY, .lasting = true};
    for (; !d.data[0]; fault.after++) {
        ASSERT_OK(rk_context_inject(t->members[3].context, &fault));
        team_run(t, make_data, &d);
        team_expect(t, t->members[3].status, d.data[0] ? "" : "rank 3: ", "");
    }
    ASSERT(fault.after > 20, "only %d steps failed", (int)fault.after);
    free_division(&d);
    matrix_free(&x);
    team_free(t);
}
END_TEST

void add_tests(void)
{
    add_test(quantiles_are_those_of_all_rows);
    if (!test_on("cpu"))
        add_test(ranks_learn_a_wide_digit_together);
    add_loop_test(bins_are_those_of_all_rows, 4);
    add_test(a_failure_on_one_rank_reaches_all);
}
