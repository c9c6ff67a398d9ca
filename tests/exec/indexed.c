/* Indexed kernels: halos, tables, 64-bit ranges and bounds checks. */
#include <string.h>

#include "kernels/bounds.h"

#include "common.h"

static matrix integers(const char *label, int64_t rows, int64_t width, storage where)
{
    return matrix_new(test_context(), label, RK_I32, rows, width, where);
}

START_TEST(a_stencil_sees_its_neighbours_latest_rows)
{
    /* The last halo is wider than a shard. */
    static const int64_t reaches[] = {1, 4, 60};
    for (int r = 0; r < COUNT(reaches); r++) {
        matrix x = integers("x", 100, 1 + r, _i), y = integers("y", 100, 1 + r, _i);
        const rk_run_options *options = OPTIONS(.distribution = SPLIT(.halo = reaches[r]));
        for (int pass = 0; pass < 2; pass++) {
            ASSERT_OK(run_stencil(options, all_rows(&x), reaches[r], &x, &y));
            ASSERT_OK(run_stencil(options, (rk_range){2, 97, 1 + pass}, reaches[r], &y, &x));
        }
        matrix_check_and_free(&x);
        matrix_check_and_free(&y);
    }
}
END_TEST

START_TEST(a_vectors_own_halo_serves)
{
    matrix x = integers("x", 50, 2, OWNED), y = integers("y", 50, 2, OWNED);
    ASSERT_OK(rk_vector_reshard(x.vector, SPLIT(.halo = 2)));
    ASSERT_OK(run_stencil(NULL, all_rows(&x), 2, &x, &y));
    matrix_check_and_free(&x);
    matrix_check_and_free(&y);
}
END_TEST

START_TEST(only_the_halo_travels_between_passes)
{
    matrix x = integers("x", 3000, 2, OWNED), y = integers("y", 3000, 2, OWNED);
    ASSERT_OK(rk_vector_reshard(x.vector, SPLIT(.halo = 3)));
    ASSERT_OK(rk_vector_reshard(y.vector, SPLIT(.halo = 3)));
    ASSERT_OK(run_stencil(NULL, all_rows(&x), 3, &x, &y));
    const rk_counters before = test_counters(test_context(), NULL);
    ASSERT_OK(run_stencil(NULL, all_rows(&x), 3, &y, &x));
    const rk_counters moved = test_counters(test_context(), &before);
    ck_assert_uint_eq(moved.peer_bytes, (test_device_count() - 1) * 2 * 3 * 2 * sizeof(int32_t));
    ck_assert_uint_eq(moved.to_device_bytes + moved.to_host_bytes + moved.local_bytes, 0);
    matrix_check_and_free(&x);
    matrix_check_and_free(&y);
}
END_TEST

START_TEST(every_device_gets_the_whole_and_latest_table)
{
    rk_context *context = test_context();
    matrix key = matrix_new(context, "key", RK_U8, 777, 1, _i);
    matrix table = matrix_new(context, "table", RK_F64, 100, 3, _i);
    matrix y = matrix_new(context, "y", RK_F64, 777, 3, _i);
    matrix visits = matrix_new(context, "visits", RK_I64, 777, 1, _i);
    for (int pass = 0; pass < 2; pass++) {
        const rk_range range = {pass, 777, 1 + pass};
        ASSERT_OK(RK_TRANSFORM(context, look_up, range, .key = key.vector, .table = table.vector,
                               .y = y.vector, .visits = visits.vector));
        FOR_CELLS (range, y)
            CELL(y) = *matrix_at(&table, (int64_t)ROW(key), column);
        FOR_ROWS (range)
            ROW(visits) += (double)row;
        matrix_check(&y);
        FOR_CELLS (all_rows(&table), table)
            CELL(table) += 0.5;
        ASSERT_OK(matrix_scatter(&table, 0, table.rows));
    }
    matrix *all[] = {&key, &table, &y, &visits};
    for (int m = 0; m < COUNT(all); m++)
        matrix_check_and_free(all[m]);
}
END_TEST

static void flip(rk_context *context, int64_t rows, int64_t size, storage where)
{
    matrix x = matrix_new(context, "x", RK_I32, rows, 1, where);
    matrix y = matrix_new(context, "y", RK_I32, rows, 1, where);
    ASSERT_OK(RK_TRANSFORM_WITH(context, OPTIONS(.distribution = SPLIT(.granularity = size)),
                                flip_granules, ((rk_range){0, rows, size}), .rows = rows,
                                .size = size, .x = x.vector, .y = y.vector));
    FOR_ROWS (all_rows(&x)) {
        const int64_t begin = row / size * size, end = begin + size < rows ? begin + size : rows;
        ROW(y) = *matrix_at(&x, end - 1 - (row - begin), 0);
    }
    matrix_check_and_free(&x);
    matrix_check_and_free(&y);
}

START_TEST(a_step_of_the_granularity_writes_whole_granules)
{
    static const int64_t rows[] = {0, 1, 7, 70, 75};
    for (int r = 0; r < COUNT(rows); r++)
        flip(test_context(), rows[r], 7, _i);
}
END_TEST

START_TEST(streamed_granules_are_written_whole)
{
    rk_context *context = test_context_new(&(rk_context_options){.memory_limit = 64 << 10});
    flip(context, 12001 * test_device_count(), 100, _i ? BORROWED : OWNED);
    ck_assert_uint_gt(test_counters(context, NULL).launches, test_device_count());
    ASSERT_OK(rk_context_free(context));
}
END_TEST

/* The two arrays are a little larger than a piece. Only a granularity of 1 has them cut. */
START_TEST(rows_that_stand_alone_are_streamed_in_pieces)
{
    enum { ROWS = (2 << 20) + 1000 };
    static int32_t from[ROWS], to[ROWS];
    rk_vector *x = ASSERT_MADE(rk_vector_wrap(test_context(), RK_I32, ROWS, 1, from, NULL));
    rk_vector *y = ASSERT_MADE(rk_vector_wrap(test_context(), RK_I32, ROWS, 1, to, NULL));
    for (int granularity = 0; granularity < 2; granularity++) {
        from[0] = from[ROWS - 1] = 5 + granularity;
        const rk_counters before = test_counters(test_context(), NULL);
        ASSERT_OK(RK_TRANSFORM_WITH(
            test_context(),
            OPTIONS(.distribution = SPLIT(.devices = 1, .granularity = granularity)), flip_granules,
            rk_rows(0, ROWS), .rows = ROWS, .size = 1, .x = x, .y = y));
        ck_assert_uint_eq(test_counters(test_context(), &before).launches, 1 + granularity);
        ASSERT(memcmp(from, to, sizeof to) == 0, "the rows differ");
    }
    ASSERT_OK(rk_vector_free(x));
    ASSERT_OK(rk_vector_free(y));
}
END_TEST

static const rk_range far_ranges[] = {{0, 1, 1},
                                      {INT32_MAX - 500LL, INT32_MAX + 500LL, 1},
                                      {UINT32_MAX - 500LL, UINT32_MAX + 500LL, 3},
                                      {7, 1LL << 50, (1LL << 36) + 1},
                                      {INT64_MAX - 100000, INT64_MAX, 7},
                                      {0, INT64_MAX, INT64_MAX / 5}};

START_TEST(optional_spans_fall_back_or_drop)
{
    rk_context *context = test_context();
    matrix x = matrix_new(context, "x", RK_F32, 100, 3, OWNED);
    matrix y = matrix_new(context, "y", RK_F32, 100, 3, OWNED);
    matrix twice = matrix_new(context, "twice", RK_F64, 100, 3, OWNED);
    ASSERT_OK(RK_TRANSFORM(context, either, all_rows(&x), .width = 3, .y = y.vector));
    ASSERT_OK(RK_TRANSFORM(context, either, all_rows(&x), .width = 3, .x = x.vector,
                           .twice = twice.vector));
    FOR_CELLS (all_rows(&x), x) {
        CELL(y) = 7;
        CELL(twice) = 2 * CELL(x);
    }
    matrix_check_and_free(&x);
    matrix_check_and_free(&y);
    matrix_check_and_free(&twice);
}
END_TEST

START_TEST(ranges_have_64_bits)
{
    const rk_range range = far_ranges[_i];
    int64_t count = -1, odd = -1, first = -1, last = -1;
    ASSERT_OK(RK_TRANSFORM(test_context(), count_rows, range, .limit = INT64_MAX, .count = &count,
                           .odd = &odd, .first = &first, .last = &last));
    int64_t row = range.begin, expected = 1, expected_odd = row % 2;
    for (; range.end - row > range.step; expected++) {
        row += range.step;
        expected_odd += row % 2;
    }
    ck_assert_int_eq(count, expected);
    ck_assert_int_eq(odd, expected_odd);
    ck_assert_int_eq(first, range.begin);
    ck_assert_int_eq(last, row);
}
END_TEST

START_TEST(a_bad_row_past_2_to_the_32_is_named)
{
    int64_t count, odd, first, last;
    ASSERT_FAILS(RK_TRANSFORM(test_context(), count_rows, ((rk_range){4999990000, 5000090000, 7}),
                              .limit = 5000000000, .count = &count, .odd = &odd, .first = &first,
                              .last = &last),
                 RK_EDATA, "count_rows: row 5000000003: row must be below the limit, got 3");
}
END_TEST

START_TEST(debug_builds_reject_an_access_out_of_bounds)
{
    static const struct {
        wander_args args;
        const char *message;
    } cases[] = {
        {{.stray = 29, .down = 1}, "row 29: a row of 'x' must be in its span, got 30"},
        {{.stray = 0, .down = -1}, "row 0: a row of 'x' must be in its span, got -1"},
        {{.stray = 12, .column = 1}, "row 12: a column of 'x' must be below its width, got 1"},
        {{.stray = 12, .column = -1}, "row 12: a column of 'x' must be below its width, got -1"},
        {{.stray = 29, .down = 1, .writes = 1},
         "row 29: a row of 'y' must be in its span, got 30"}};
    matrix x = floats("x", 30, 1, BORROWED), y = floats("y", 30, 1, DEVICE_OFFSET);
    wander_args args = cases[_i].args;
    args.x = x.vector;
    args.y = y.vector;
    ASSERT_FAILS(rk_transform(test_context(), &wander_kernel, all_rows(&x), &args, NULL), RK_EDATA,
                 cases[_i].message);

    args.stray = -1;
    ASSERT_OK(rk_transform(test_context(), &wander_kernel, all_rows(&x), &args, NULL));
    FOR_ROWS (all_rows(&x))
        ROW(y) = ROW(x);
    matrix_check_and_free(&x);
    matrix_check_and_free(&y);
}
END_TEST

START_TEST(debug_builds_reject_a_missing_halo)
{
    matrix x = floats("x", 30, 1, OWNED), y = floats("y", 30, 1, OWNED);
    ASSERT_OK(rk_vector_reshard(x.vector, NULL));
    const int64_t edge = vector_info(x.vector).offsets[1];
    ASSERT_FAILS(RK_TRANSFORM(test_context(), wander, all_rows(&x), .stray = edge, .down = -1,
                              .column = 0, .writes = 0, .x = x.vector, .y = y.vector),
                 RK_EDATA, "a row of 'x' must be in its span");
    matrix_check_and_free(&x);
    matrix_free(&y);
}
END_TEST

void add_tests(void)
{
    add_loop_test(a_stencil_sees_its_neighbours_latest_rows, STORAGES);
    add_test(a_vectors_own_halo_serves);
    add_loop_test(every_device_gets_the_whole_and_latest_table, STORAGES);
    add_loop_test(a_step_of_the_granularity_writes_whole_granules, STORAGES);
    if (test_device_count()) {
        add_loop_test(streamed_granules_are_written_whole, 2);
        add_test(rows_that_stand_alone_are_streamed_in_pieces);
    }
    add_test(optional_spans_fall_back_or_drop);
    add_loop_test(ranges_have_64_bits, COUNT(far_ranges));
    add_test(a_bad_row_past_2_to_the_32_is_named);
    add_loop_test(debug_builds_reject_an_access_out_of_bounds, 5);
    if (test_device_count() > 1) {
        add_test(only_the_halo_travels_between_passes);
        add_test(debug_builds_reject_a_missing_halo);
    }
}
