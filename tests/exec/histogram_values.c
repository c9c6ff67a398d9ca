/* Histograms stay exact where a schedule keeps narrow counters, or joins columns of few bins. */
#include "histogram_values.h"
#include "common.h"

typedef struct job {
    matrix cells, starts, group, pairs, sums;
} job;

typedef struct bounds {
    double low, high;
} bounds;

/* The columns take their numbers of bins from `bins` in turn. Cells past them are any bytes. */
static job job_new(rk_context *context, int64_t rows, int columns, const int bins[8], int groups)
{
    test_random random = {(uint64_t)(rows + columns)};
    job j = {.cells = matrix_new(context, "cells", RK_U8, rows, columns / 16 * 16 + 16, OWNED),
             .starts = matrix_new(context, "starts", RK_I32, columns + 1, 1, OWNED),
             .group = matrix_new(context, "group", RK_I32, rows, 1, OWNED),
             .pairs = matrix_new(context, "pairs", RK_I32, rows, 2, OWNED)};
    j.starts.expected[0] = 0;
    for (int column = 0; column < columns; column++)
        j.starts.expected[column + 1] = j.starts.expected[column] + bins[column % 8];
    FOR_ROWS (all_rows(&j.cells)) {
        for (int64_t column = 0; column < j.cells.width; column++)
            CELL(j.cells) =
                (double)random_below(&random, column < columns ? bins[column % 8] : 256);
        ROW(j.group) = (double)random_below(&random, groups + 1) - 1;
    }
    j.sums =
        matrix_new(context, "sums", RK_I64, groups, 2 * (int64_t)j.starts.expected[columns], OWNED);
    return j;
}

static void draw_pairs(const job *j, bounds first, bounds second)
{
    test_random random = {5};
    FOR_ROWS (all_rows(&j->pairs)) {
        for (int64_t column = 0; column < 2; column++) {
            const bounds b = column ? second : first;
            CELL(j->pairs) = b.low + (double)random_below(&random, (int64_t)(b.high - b.low) + 1);
        }
    }
}

static rk_status job_run(const job *j)
{
    const matrix *inputs[] = {&j->cells, &j->starts, &j->group, &j->pairs};
    for (int k = 0; k < COUNT(inputs); k++)
        ASSERT_OK(matrix_scatter(inputs[k], 0, inputs[k]->rows));
    return RK_TRANSFORM(j->cells.context, given_pairs, all_rows(&j->cells),
                        .cells = j->cells.vector, .starts = j->starts.vector,
                        .sums = j->sums.vector, .group = j->group.vector, .pairs = j->pairs.vector);
}

static void job_check_and_free(job *j)
{
    ASSERT_OK(job_run(j));
    expect_all(&j->sums, 0);
    FOR_ROWS (all_rows(&j->cells)) {
        for (int64_t column = 0; ROW(j->group) >= 0 && column < j->starts.rows - 1; column++) {
            double *pair = matrix_at(&j->sums, (int64_t)ROW(j->group),
                                     2 * (int64_t)(j->starts.expected[column] + CELL(j->cells)));
            pair[0] += *matrix_at(&j->pairs, row, 0);
            pair[1] += *matrix_at(&j->pairs, row, 1);
        }
    }
    matrix_check_and_free(&j->sums);
    matrix_free(&j->cells);
    matrix_free(&j->starts);
    matrix_free(&j->group);
    matrix_free(&j->pairs);
}

/* No neighbours can be joined in the first and the last, twos in the next two, and else fours. */
static const int patterns[][8] = {{256, 255, 40, 256, 3, 200, 129, 2},
                                  {16, 16, 1, 256, 256, 1, 2, 128},
                                  {4, 4, 4, 4, 3, 3, 3, 10},
                                  {2, 3, 4, 5, 2, 3, 4, 5},
                                  {4, 4, 4, 4, 1, 1, 256, 1},
                                  {1, 1, 1, 1, 2, 1, 2, 64},
                                  {2, 2, 2, 2, 2, 2, 3, 86}};

START_TEST(any_number_of_columns_with_any_bins)
{
    const int columns[] = {1, 2, 3, 4, 5, 6, 7, 8, 28, 45, 64, 73};
    for (int k = 0; k < COUNT(columns); k++) {
        job j = job_new(test_context(), k % 4 ? 901 : 4501, columns[k], patterns[_i], 1);
        draw_pairs(&j, (bounds){-0x1p20, 0x1p20}, (bounds){-0x1p10, 0x1p21});
        job_check_and_free(&j);
    }
}
END_TEST

/* With one bin in a column, its sum is that of all rows. */
START_TEST(values_of_any_size_and_sign)
{
    const double size = (double)(INT64_C(1) << (19 + _i));
    const bounds kinds[] = {{size - 1, size - 1}, {-size, -size}, {-size, size - 1}, {-1, -1}};
    for (int k = 0; k < COUNT(kinds); k++) {
        job j =
            job_new(test_context(), 9001, 10, (const int[]){1, 256, 1, 1, 2, 2, 2, 2}, 1 + k % 2);
        draw_pairs(&j, kinds[k], kinds[(k + _i) % COUNT(kinds)]);
        job_check_and_free(&j);
    }
}
END_TEST

START_TEST(a_few_extremes_among_small_values)
{
    job j = job_new(test_context(), 20001, 12, patterns[5], 1);
    draw_pairs(&j, (bounds){-9, 9}, (bounds){0, 255});
    for (int64_t row = 0, gap = 1; row < j.pairs.rows; row += gap += 7)
        *matrix_at(&j.pairs, row, _i % 2) =
            _i / 2 == 0 || (_i / 2 == 1 && row % 2) ? INT32_MAX : INT32_MIN;
    job_check_and_free(&j);
}
END_TEST

/* Its combination with its neighbour's cell would be a valid one. */
START_TEST(a_stray_among_joined_columns_is_refused)
{
    job j = job_new(test_context(), 3001, 28, patterns[3], 2);
    *matrix_at(&j.group, 2500, 0) = 1;
    *matrix_at(&j.cells, 2500, 24) = 0;
    *matrix_at(&j.cells, 2500, 25) = 3;
    ASSERT_FAILS(job_run(&j), RK_EDATA, "row 2500", "a cell must be", "got 3");
    *matrix_at(&j.cells, 2500, 25) = 2;
    job_check_and_free(&j);
}
END_TEST

/* Enough rows for each thread to take several turns, within one group and across several. */
START_TEST(threads_share_groups_in_turns)
{
    rk_context *context = test_context_new(&(rk_context_options){.threads = 3});
    job j = job_new(context, 420001, 3, patterns[0], _i ? 5 : 1);
    draw_pairs(&j, (bounds){-0x1p21, 0x1p21}, (bounds){0, 0x1p21});
    job_check_and_free(&j);
    ASSERT_OK(rk_context_free(context));
}
END_TEST

void add_tests(void)
{
    add_loop_test(any_number_of_columns_with_any_bins, COUNT(patterns));
    add_loop_test(values_of_any_size_and_sign, 13);
    add_loop_test(a_few_extremes_among_small_values, 6);
    add_test(a_stray_among_joined_columns_is_refused);
    add_loop_test(threads_share_groups_in_turns, 2);
}
