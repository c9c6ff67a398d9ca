/* Element kernels: types, kinds of argument, layouts and ranges. */
#include "common.h"

START_TEST(any_two_storages_meet)
{
    for (storage other = 0; other < STORAGES; other++) {
        const int64_t width = other % 2 ? 3 : 1;
        matrix x = floats("x", 301, width, other), y = floats("y", 301, width, _i);
        ASSERT_OK(run_axpy(NULL, all_rows(&x), &x, &y));
        matrix_check(&y);
        ASSERT_OK(run_scale(NULL, rk_rows(5, 290), &x, &y));
        matrix_check_and_free(&x);
        matrix_check_and_free(&y);
    }
}
END_TEST

START_TEST(every_length_is_covered_exactly)
{
    static const int64_t lengths[] = {0,   1,    2,    3,    4,    5,    15,   16,    17,
                                      255, 1023, 1024, 1025, 4095, 4096, 4097, 200003};
    for (int n = 0; n < COUNT(lengths); n++) {
        matrix x = floats("x", lengths[n], 1, _i), y = floats("y", lengths[n], 1, _i);
        ASSERT_OK(run_axpy(NULL, all_rows(&x), &x, &y));
        matrix_check_and_free(&x);
        matrix_check_and_free(&y);
    }
}
END_TEST

START_TEST(rows_outside_the_range_are_kept)
{
    static const rk_range ranges[] = {{0, 0, 1},
                                      {700, 700, 3},
                                      {1000, 1000, 1},
                                      {999, 1000, 1},
                                      {1, 999, 1},
                                      {0, 1000, 2},
                                      {3, 998, 7},
                                      {334, 340, 1},
                                      {5, 1000, 600},
                                      {17, 18, 5},
                                      {2, 1000, INT64_MAX / 2}};
    for (int r = 0; r < COUNT(ranges); r++) {
        matrix x = floats("x", 1000, 1 + r % 2, _i), y = floats("y", 1000, 1 + r % 2, _i);
        ASSERT_OK(run_scale(NULL, ranges[r], &x, &y));
        ASSERT_OK(run_axpy(NULL, ranges[r], &y, &x));
        matrix_check_and_free(&x);
        matrix_check_and_free(&y);
    }
}
END_TEST

START_TEST(one_vector_is_input_and_output)
{
    matrix x = floats("x", 2500, 3, _i);
    ASSERT_OK(run_scale(NULL, all_rows(&x), &x, &x));
    ASSERT_OK(run_axpy(NULL, (rk_range){1, 2500, 2}, &x, &x));
    matrix_check_and_free(&x);
}
END_TEST

START_TEST(one_memory_is_wrapped_as_input_and_as_output)
{
    matrix x = floats("x", 2500, 3, _i ? DEVICE_OFFSET : BORROWED), twin = x;
    twin.vector = ASSERT_MADE(rk_vector_wrap(test_context(), RK_F32, x.rows, x.width,
                                             x.memory + x.first * sizeof(float), NULL));
    ASSERT_OK(run_scale(NULL, all_rows(&x), &x, &twin));
    ASSERT_OK(rk_vector_free(twin.vector));
    matrix_check_and_free(&x);
}
END_TEST

START_TEST(all_five_types)
{
    static const rk_type types[] = {RK_U8, RK_F64, RK_F32, RK_I64, RK_I32};
    /* Each needs all the bytes of its type. */
    static const double added[] = {150, 0x1p40 + 0.25, -0.5, -0x1p50, -70000};
    static const char *const labels[] = {"u8", "f64", "f32", "i64", "i32"};
    /* The last round is too large for the cache. */
    const int64_t rows = _i < STORAGES ? 1111 : 260001;
    const storage where = _i < STORAGES ? _i : BORROWED_OFFSET;
    const rk_range range = {_i % 3, rows, 1};
    matrix in[5], out[5];
    for (int t = 0; t < 5; t++) {
        in[t] = matrix_new(test_context(), labels[t], types[t], rows, 2, where);
        out[t] = matrix_new(test_context(), "out", types[t], rows, 2, where);
        FOR_CELLS (range, in[t])
            CELL(out[t]) = CELL(in[t]) + added[t];
    }
    ASSERT_OK(RK_TRANSFORM(
        test_context(), every_type, range, .add_u8 = (uint8_t)added[0], .add_f64 = added[1],
        .add_f32 = (float)added[2], .add_i64 = (int64_t)added[3], .add_i32 = (int32_t)added[4],
        .u8 = in[0].vector, .f64 = in[1].vector, .f32 = in[2].vector, .i64 = in[3].vector,
        .i32 = in[4].vector, .to_u8 = out[0].vector, .to_f64 = out[1].vector,
        .to_f32 = out[2].vector, .to_i64 = out[3].vector, .to_i32 = out[4].vector));
    for (int t = 0; t < 5; t++) {
        matrix_check_and_free(&in[t]);
        matrix_check_and_free(&out[t]);
    }
}
END_TEST

enum { WEIGHT = 1, SHIFT = 2, SECOND = 4, PAIRED = 8, DOUBLE_IN = 16, DOUBLE_OUT = 32, FORMS = 64 };

static void check_weigh(int form, int64_t rows, int64_t width, rk_range range, storage where)
{
    rk_context *context = test_context();
    const rk_type out = form & DOUBLE_OUT ? RK_F64 : RK_F32;
    const int spacing = form & PAIRED ? 2 : 1;
    matrix x = matrix_new(context, "x", form & DOUBLE_IN ? RK_F64 : RK_F32, rows, width, where);
    matrix weight = floats("weight", rows, 1, where);
    matrix shift = rows % 2 ? floats("shift", 1, width, where) : floats("shift", width, 1, where);
    matrix first = matrix_new(context, "first", out, rows, width * spacing, where);
    matrix second = matrix_new(context, "second", out, rows, width, where);

    double total = -1, expected = 0;
    rk_vector *apart = form & SECOND ? second.vector : NULL;
    ASSERT_OK(RK_TRANSFORM(
        context, weigh, range, .x = x.vector, .weight = form & WEIGHT ? weight.vector : NULL,
        .shift = form & SHIFT ? shift.vector : NULL, .first = first.vector,
        .second = form & PAIRED ? first.vector : apart, .total = form & SECOND ? &total : NULL));
    FOR_CELLS (range, x) {
        const double w = form & WEIGHT ? ROW(weight) : 3;
        double *cell = matrix_at(&first, row, column * spacing);
        cell[0] = CELL(x) * w + (form & SHIFT ? shift.expected[column] : -2);
        if (form & PAIRED)
            cell[1] = CELL(x) - w;
        else if (form & SECOND)
            CELL(second) = CELL(x) - w;
        expected += CELL(x) + w;
    }
    ASSERT(total == (form & SECOND ? expected : -1), "form %d: total %g, not %g", form, total,
           expected);
    matrix_check_and_free(&x);
    matrix_check_and_free(&weight);
    matrix_check_and_free(&shift);
    matrix_check_and_free(&first);
    matrix_check_and_free(&second);
}

START_TEST(optional_broadcast_converted_and_paired_arguments)
{
    static const int64_t widths[] = {1, 1, 2, 3, 4, 7, 33, 1500};
    test_random random = {(uint64_t)_i};
    for (int form = 0; form < FORMS; form++) {
        /* Each storage takes a quarter of the forms. */
        if (random_below(&random, 4))
            continue;
        const int64_t width = widths[random_below(&random, COUNT(widths))];
        const int64_t rows = 3 + random_below(&random, 5000 / width);
        const rk_range part = {random_below(&random, 3), rows, 1 + random_below(&random, 2)};
        check_weigh(form, rows, width, random_below(&random, 2) ? part : rk_rows(0, rows), _i);
    }
}
END_TEST

START_TEST(every_form_of_dense_arguments)
{
    for (int form = 0; form < FORMS; form++)
        check_weigh(form, 1027, 1 + 2 * _i, rk_rows(0, 1027), OWNED);
}
END_TEST

/* The CPU writes such outputs past its cache, in whole lines. */
START_TEST(outputs_larger_than_the_cache)
{
    check_weigh(_i ? PAIRED : SECOND, 2200003, 1, rk_rows(1, 2200002), BORROWED_OFFSET);
}
END_TEST

/* One value in a hundred is 99. The longest output leaves past the cache. */
START_TEST(a_shortcut_is_taken_for_exactly_the_values_that_it_suits)
{
    static const int64_t lengths[] = {31, 127, 1000, 20011, 6400001};
    matrix x = floats("x", lengths[_i], 1, BORROWED_OFFSET);
    matrix_set(&x, x.rows - 2, 0, 99);
    double total = 0, expected = 0;
    FOR_ROWS (all_rows(&x))
        expected += ROW(x) = ROW(x) < 99 ? ROW(x) + 1 : -ROW(x);
    ASSERT_OK(RK_TRANSFORM(test_context(), two_ways, all_rows(&x), .x = x.vector, .total = &total));
    ASSERT(total == expected, "the total is %g, not %g", total, expected);
    matrix_check(&x);
    matrix_set(&x, 29, 0, 1000);
    ASSERT_FAILS(
        RK_TRANSFORM(test_context(), two_ways, all_rows(&x), .x = x.vector, .total = &total),
        RK_EDATA, "row 29: x must be small");
    matrix_free(&x);
}
END_TEST

START_TEST(a_value_can_take_one_shortcut_and_fail_another)
{
    matrix x = floats("x", 1000, 1, OWNED), y = floats("y", 1000, 1, OWNED);
    FOR_ROWS (all_rows(&x))
        ROW(y) = 1 + (ROW(x) >= 20) + (ROW(x) >= 50) + (ROW(x) >= 80);
    ASSERT_OK(RK_TRANSFORM(test_context(), four_ways, all_rows(&x), .x = x.vector, .y = y.vector));
    matrix_check_and_free(&x);
    matrix_check_and_free(&y);
}
END_TEST

/* No value takes the long way, then a few, and then all. */
START_TEST(a_pipeline_changes_no_value)
{
    static const int64_t lengths[] = {31, 32, 33, 97, 129, 20011, 1600001};
    for (int n = 0; n < COUNT(lengths) - (_i != 3 || !test_on("cpu")); n++) {
        matrix x = floats("x", lengths[n], 1, n == 4 ? BORROWED_OFFSET : OWNED);
        matrix y = floats("y", lengths[n], 1, OWNED);
        const float power = _i % 2 ? 2 : 3;
        FOR_ROWS (all_rows(&x))
            ROW(x) =
                (double)(row % 50 + (_i / 2 == 2 || (_i / 2 == 1 && row % 211 == 30) ? 100 : 0));
        ASSERT_OK(matrix_scatter(&x, 0, x.rows));
        FOR_ROWS (all_rows(&x)) {
            const double first = ROW(x) + (double)(row % 8);
            ROW(y) = (power == 2 ? first * first : power * first) + 1;
            ROW(x) = ROW(x) < 99 ? ROW(x) + 1 : -ROW(x) - 12;
        }
        ASSERT_OK(RK_TRANSFORM(test_context(), pipelined, all_rows(&x), .x = x.vector,
                               .y = y.vector, .power = power));
        matrix_check(&x);
        matrix_check(&y);
        matrix_set(&x, 29, 0, 1000);
        ASSERT_FAILS(RK_TRANSFORM(test_context(), pipelined, all_rows(&x), .x = x.vector,
                                  .y = y.vector, .power = power),
                     RK_EDATA, "row 29: x must be small");
        matrix_free(&x);
        matrix_free(&y);
    }
}
END_TEST

START_TEST(a_launch_can_be_kept_on_the_host)
{
    matrix x = floats("x", 100, 2, RESIDENT), y = floats("y", 100, 2, OWNED);
    const rk_counters before = test_counters(test_context(), NULL);
    ASSERT_OK(run_axpy(OPTIONS(.flags = RK_ON_HOST), all_rows(&x), &x, &y));
    ck_assert_uint_eq(test_counters(test_context(), &before).to_device_bytes, 0);
    matrix_check_and_free(&x);
    matrix_check_and_free(&y);
}
END_TEST

void add_tests(void)
{
    add_loop_test(any_two_storages_meet, STORAGES);
    add_loop_test(every_length_is_covered_exactly, STORAGES);
    add_loop_test(rows_outside_the_range_are_kept, STORAGES);
    add_loop_test(one_vector_is_input_and_output, STORAGES);
    add_loop_test(one_memory_is_wrapped_as_input_and_as_output, 2);
    add_loop_test(all_five_types, STORAGES + test_on("cpu"));
    add_loop_test(optional_broadcast_converted_and_paired_arguments, STORAGES);
    add_loop_test(every_form_of_dense_arguments, 2);
    add_loop_test(a_shortcut_is_taken_for_exactly_the_values_that_it_suits, test_on("cpu") ? 5 : 4);
    add_test(a_value_can_take_one_shortcut_and_fail_another);
    add_loop_test(a_pipeline_changes_no_value, 6);
    add_test(a_launch_can_be_kept_on_the_host);
    if (test_on("cpu"))
        add_loop_test(outputs_larger_than_the_cache, 2);
}
