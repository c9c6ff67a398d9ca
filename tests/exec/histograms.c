/* Histogram kernels, against a plain loop. */
#include "bins.h"
#include "common.h"
#include "sweep.h"

typedef struct shape {
    int64_t rows;
    int32_t width, columns, groups, most_bins;
    storage where;
} shape;

typedef struct job {
    matrix cells, starts, group, sums;
    const matrix *visits; /* or NULL */
} job;

/* Every third column has two bins, and every fifth row is in no group. */
static job job_new(rk_context *context, shape s)
{
    test_random random = {(uint64_t)(s.rows + s.width)};
    job j = {
        matrix_new(context, "cells", s.most_bins > 256 ? RK_U16 : RK_U8, s.rows, s.width, s.where),
        matrix_new(context, "starts", RK_I32, s.columns + 1, 1, s.where),
        matrix_new(context, "group", RK_I32, s.rows, 1, s.where),
        {0},
        NULL};
    j.starts.expected[0] = 3;
    for (int32_t column = 0; column < s.columns; column++) {
        const int64_t bins = column % 3 == 0   ? s.most_bins
                             : column % 3 == 1 ? 2
                                               : 1 + random_below(&random, s.most_bins);
        j.starts.expected[column + 1] = j.starts.expected[column] + (double)bins;
        FOR_ROWS (all_rows(&j.cells))
            CELL(j.cells) = (double)random_below(&random, bins);
    }
    FOR_ROWS (all_rows(&j.group))
        ROW(j.group) =
            row % 5 == 4 ? -7 : (double)random_below(&random, 1 + random_below(&random, s.groups));
    j.sums = matrix_new(context, "sums", RK_I64, s.groups,
                        2 * (int64_t)j.starts.expected[s.columns] + 2, s.where);
    ASSERT_OK(matrix_scatter(&j.cells, 0, s.rows));
    ASSERT_OK(matrix_scatter(&j.starts, 0, s.columns + 1));
    ASSERT_OK(matrix_scatter(&j.group, 0, s.rows));
    return j;
}

static rk_status job_run(const job *j, rk_range range)
{
    const counting_histogram_args args = {j->cells.vector, j->starts.vector, j->sums.vector,
                                          j->group.vector, j->visits ? j->visits->vector : NULL};
    const rk_kernel *kernel = j->visits                ? &counting_histogram_kernel
                              : j->cells.type == RK_U8 ? &byte_histogram_kernel
                                                       : &short_histogram_kernel;
    const rk_status status = rk_transform(j->cells.context, kernel, range, &args, NULL);
    if (status)
        return status;
    expect_all(&j->sums, 0);
    FOR_ROWS (range) {
        for (int64_t column = 0; ROW(j->group) >= 0 && column < j->starts.rows - 1; column++) {
            double *pair = matrix_at(&j->sums, (int64_t)ROW(j->group),
                                     2 * (int64_t)(j->starts.expected[column] + CELL(j->cells)));
            pair[0] += first_of(row);
            pair[1] += 0x1p30;
        }
    }
    return RK_OK;
}

static void job_check_and_free(job *j)
{
    matrix_check_and_free(&j->cells);
    matrix_check_and_free(&j->starts);
    matrix_check_and_free(&j->group);
    matrix_check_and_free(&j->sums);
}

/* The larger ones are past the GPU's direct phase, on each of several shards. */
static const shape shapes[] = {{0, 16, 3, 2, 256, OWNED},
                               {1, 1, 1, 1, 256, OWNED},
                               {700, 5, 0, 2, 9, OWNED},
                               {2001, 16, 13, 3, 256, BORROWED_PITCHED},
                               {70001, 32, 28, 1, 256, RESIDENT},
                               {70001, 32, 28, 7, 256, OWNED},
                               {130001, 16, 13, 2, 3, OWNED},
                               {50001, 48, 41, 300, 16, OWNED},
                               {6001, 400, 390, 5, 30, OWNED},
                               {70001, 27, 27, 2, 200, OWNED_COLUMNS},
                               {50001, 35, 35, 2, 256, DEVICE_OFFSET},
                               {50001, 40, 37, 3, 700, OWNED},
                               {140001, 16, 12, 12, 700, OWNED},
                               {230001, 16, 7, 600, 9, OWNED},
                               {110001, 16, 15, 4095, 4, OWNED},
                               {3001, 3, 3, 1, 65536, BORROWED_COLUMNS},
                               {9001, 4, 4, 5000, 4, OWNED}};

START_TEST(each_cell_adds_to_its_column_s_bin)
{
    job j = job_new(test_context(), shapes[_i]);
    ASSERT_OK(job_run(&j, all_rows(&j.cells)));
    matrix_check(&j.sums);
    ASSERT_OK(job_run(&j, (rk_range){j.cells.rows / 9, j.cells.rows, 2}));
    job_check_and_free(&j);
}
END_TEST

START_TEST(a_body_that_writes_runs_once_for_each_row)
{
    job j =
        job_new(test_context(), (shape){_i % 2 ? 50001 : 901, 48, 40, 1 + _i / 2 * 4, 16, OWNED});
    matrix visits = matrix_new(test_context(), "visits", RK_I64, j.cells.rows, 1,
                               _i == 3 ? DEVICE_PITCHED : OWNED);
    const rk_range range = {5, j.cells.rows, 1 + _i / 3};
    j.visits = &visits;
    ASSERT_OK(job_run(&j, range));
    FOR_ROWS (range)
        ROW(visits) += 1;
    matrix_check(&visits);
    matrix_check(&j.sums);
    matrix_set(&j.group, 801, 0, 9);
    ASSERT_FAILS(job_run(&j, range), RK_EDATA, "row 801", "a group must be");
    ASSERT_OK(job_run(&j, rk_rows(0, 0)));
    matrix_free(&visits);
    job_check_and_free(&j);
}
END_TEST

static rk_status run_layers(const job *j, const matrix *group, const matrix *shift, rk_range range)
{
    return RK_TRANSFORM(j->cells.context, layered_histogram, range, .cells = j->cells.vector,
                        .starts = j->starts.vector, .sums = j->sums.vector, .group = group->vector,
                        .shift = shift->vector);
}

START_TEST(a_row_is_summed_once_for_each_layer)
{
    enum { LAYERS = 3 };
    const storage places[] = {OWNED, OWNED, OWNED_COLUMNS, DEVICE_PITCHED};
    const int64_t rows = _i ? 30001 : 301;
    job j = job_new(test_context(), (shape){rows, 48, 40, _i == 2 ? 70 : 5, 16, OWNED});
    matrix group = matrix_new(test_context(), "layers", RK_I32, rows, LAYERS, places[_i]);
    matrix shift = matrix_new(test_context(), "shift", RK_I32, rows, _i % 2 ? LAYERS : 1, OWNED);
    test_random random = {(uint64_t)_i};
    for (int64_t at = 0; at < rows * LAYERS; at++)
        group.expected[at] = (double)random_below(&random, j.sums.rows);
    for (int64_t at = 0; at < rows * shift.width; at++)
        shift.expected[at] = -(double)random_below(&random, 3);
    ASSERT_OK(matrix_scatter(&group, 0, rows));
    ASSERT_OK(matrix_scatter(&shift, 0, rows));

    const rk_range range = {2, rows, 1 + _i / 3};
    ASSERT_OK(run_layers(&j, &group, &shift, range));
    expect_all(&j.sums, 0);
    FOR_ROWS (range) {
        for (int64_t layer = 0; layer < LAYERS; layer++) {
            const double to = *matrix_at(&group, row, layer) +=
                *matrix_at(&shift, row, layer % shift.width);
            for (int64_t column = 0; to >= 0 && column < j.starts.rows - 1; column++) {
                double *pair = matrix_at(&j.sums, (int64_t)to,
                                         2 * (int64_t)(j.starts.expected[column] + CELL(j.cells)));
                pair[0] += first_of(row);
                pair[1] += (double)layer + 1;
            }
        }
    }
    matrix_check(&group);
    matrix_check(&j.sums);

    matrix_set(&group, 250, 0, 99);
    matrix_set(&group, 200, 2, 99);
    ASSERT_FAILS(run_layers(&j, &group, &shift, range), RK_EDATA, "row 200", "a group must be");
    ASSERT_FAILS(run_layers(&j, &j.group, &group, range), RK_ESHAPE, "'group'", "3 layers");
    ASSERT_OK(job_run(&j, rk_rows(0, 0)));
    matrix_free(&group);
    matrix_free(&shift);
    job_check_and_free(&j);
}
END_TEST

/* A GPU lists 12 x 2^20 rows in a pass. */
START_TEST(rows_come_in_several_batches)
{
    job j =
        job_new(test_context(), (shape){test_on("cuda") ? 12600000 : 2200000, 1, 1, 3, 256, OWNED});
    ASSERT_OK(job_run(&j, all_rows(&j.cells)));
    job_check_and_free(&j);
}
END_TEST

START_TEST(a_stray_cell_or_group_names_the_lowest_row)
{
    job j = job_new(test_context(), (shape){_i % 2 ? 30000 : 1500, 80, 72, 1 + _i / 2 % 2,
                                            _i / 4 ? 300 : 99, OWNED});
    matrix_set(&j.cells, 4, 1, 200); /* in no group */
    matrix_set(&j.cells, 1400, 1, 9);
    matrix_set(&j.cells, 1001, 70, 2);
    ASSERT_FAILS(job_run(&j, all_rows(&j.cells)), RK_EDATA, "row 1001", "a cell must be", "got 2");
    matrix_set(&j.group, 900, 0, (double)j.sums.rows);
    ASSERT_FAILS(job_run(&j, all_rows(&j.cells)), RK_EDATA, "row 900", "a group must be");
    const double start = j.starts.expected[40];
    matrix_set(&j.starts, 40, 0, 1e9);
    ASSERT_FAILS(job_run(&j, all_rows(&j.cells)), RK_EDATA, "row 0", "'starts'");
    matrix_set(&j.starts, 40, 0, start);
    ASSERT_OK(job_run(&j, rk_rows(0, 900)));
    job_check_and_free(&j);
}
END_TEST

/* One GPU thread lists both rows. */
START_TEST(a_stray_cell_is_named_before_a_later_row_s_group)
{
    job j = job_new(test_context(), (shape){30000, 80, 72, 2, 99, OWNED});
    matrix_set(&j.cells, 10, 70, 2);
    matrix_set(&j.group, 10 + 256, 0, 2);
    ASSERT_FAILS(job_run(&j, all_rows(&j.cells)), RK_EDATA, "row 10:", "a cell must be");
    ASSERT_OK(job_run(&j, rk_rows(0, 10)));
    job_check_and_free(&j);
}
END_TEST

START_TEST(shapes_that_do_not_fit_are_refused)
{
    job j = job_new(test_context(), (shape){50, 4, 4, 2, 9, OWNED}), wrong = j;
    wrong.starts = matrix_new(test_context(), "long", RK_I32, 6, 1, OWNED);
    ASSERT_FAILS(job_run(&wrong, all_rows(&j.cells)), RK_ESHAPE, "'starts'", "1 to 5 rows");
    matrix_free(&wrong.starts);
    wrong = j;
    wrong.sums = matrix_new(test_context(), "odd", RK_I64, 2, 99, OWNED);
    ASSERT_FAILS(job_run(&wrong, all_rows(&j.cells)), RK_ESHAPE, "'sums'", "pairs");
    matrix_check_and_free(&wrong.sums);
    job_check_and_free(&j);
}
END_TEST

START_TEST(histograms_take_streamed_rows)
{
    rk_context *context = test_context_new(&(rk_context_options){.memory_limit = 1 << 20});
    job j =
        job_new(context, (shape){40000 * (int64_t)test_device_count() + 1, 32, 9, 3, 20, OWNED});
    ASSERT_OK(job_run(&j, all_rows(&j.cells)));
    job_check_and_free(&j);
    ASSERT_OK(rk_context_free(context));
}
END_TEST

START_TEST(histograms_survive_every_fault)
{
    for (sweep s = {.name = "histogram"}; sweep_next(&s);) {
        job j = job_new(s.context, (shape){300, 16, 5, 2, 9, OWNED});
        SWEEP(&s, job_run(&j, all_rows(&j.cells)));
        job_check_and_free(&j);
    }
}
END_TEST

void add_tests(void)
{
    add_loop_test(each_cell_adds_to_its_column_s_bin, COUNT(shapes));
    add_loop_test(a_body_that_writes_runs_once_for_each_row, 4);
    add_loop_test(a_row_is_summed_once_for_each_layer, 4);
    add_test(rows_come_in_several_batches);
    add_loop_test(a_stray_cell_or_group_names_the_lowest_row, 8);
    add_test(a_stray_cell_is_named_before_a_later_row_s_group);
    add_test(shapes_that_do_not_fit_are_refused);
    add_test(histograms_take_streamed_rows);
    add_test(histograms_survive_every_fault);
}
