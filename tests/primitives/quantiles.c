/* Quantiles of many columns, against sorting. */
#include <math.h>
#include <stdlib.h>

#include "columns.h"
#include "sweep.h"

enum { LEVELS = 17, WIDEST = 43, MOST_ROWS = 50000 };

static bool same(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static void expect_quantiles(const matrix *x, const matrix *w, const double *found)
{
    for (int64_t c = 0; c < x->width; c++) {
        sorted_column s = sort_column(x, c, w, false);
        for (int k = 0; k < LEVELS; k++) {
            const double want = sorted_quantile(&s, k / (LEVELS - 1.0));
            ASSERT(same(found[c * LEVELS + k], want), "column %d, level %d: %.17g, expected %.17g",
                   (int)c, k, found[c * LEVELS + k], want);
        }
        sorted_free(&s);
    }
}

static void check_quantiles(const matrix *x, const matrix *w)
{
    double found[WIDEST * LEVELS];
    ASSERT_OK(rk_quantiles(x->vector, w ? w->vector : NULL, NULL, LEVELS, found, NULL));
    expect_quantiles(x, w, found);
}

START_TEST(any_storage_and_type)
{
    const int64_t widths[] = {1, COLUMN_KINDS, WIDEST}, width = widths[_i % 3];
    const int64_t rows = _i % 4 ? 3300 + 37 * _i : 1 + 30 * _i; /* by digits, or by sorting */
    matrix x = mixed_columns(test_context(), _i < STORAGES ? RK_F32 : RK_F64, rows, width,
                             (storage)(_i % STORAGES));
    matrix w =
        some_weights(test_context(), _i % 2 ? RK_F32 : RK_F64, rows, (storage)(_i * 3 % STORAGES));
    check_quantiles(&x, NULL);
    check_quantiles(&x, &w);
    matrix_free(&x);
    matrix_check_and_free(&w);
}
END_TEST

START_TEST(any_threads)
{
    const int threads[] = {1, 2, 7, 12, 32, 5}, rows = _i < 5 ? 3303 : 1000;
    rk_context *context = test_context_new(&(rk_context_options){.threads = threads[_i]});
    matrix x = mixed_columns(context, RK_F32, rows, 43, _i % 2 ? BORROWED : OWNED_COLUMNS);
    matrix w = some_weights(context, RK_F32, rows, OWNED);
    check_quantiles(&x, NULL);
    check_quantiles(&x, &w);
    matrix_free(&x);
    matrix_free(&w);
    ASSERT_OK(rk_context_free(context));
}
END_TEST

START_TEST(many_rows_take_wide_digits)
{
    matrix x = mixed_columns(test_context(), RK_F32, 280000, 1, RESIDENT);
    check_quantiles(&x, NULL);
    matrix_free(&x);
}
END_TEST

/* The first pass settles every column; then all but one, which has a single long value. */
START_TEST(small_integers)
{
    matrix x = matrix_new(test_context(), "x", _i ? RK_F64 : RK_F32, 9000, 3, OWNED);
    for (int k = 0; k < 9000 * 3; k++)
        x.expected[k] = fmod(x.expected[k], 9) - 4;
    ASSERT_OK(matrix_scatter(&x, 0, x.rows));
    check_quantiles(&x, NULL);
    matrix_set(&x, 8999, 1, _i ? nextafter(-4, -5) : nextafterf(-4, -5));
    check_quantiles(&x, NULL);
    matrix_free(&x);
}
END_TEST

START_TEST(data_larger_than_the_device_streams)
{
    enum { LIMIT = 256 << 10 };
    rk_context *context = test_context_new(&(rk_context_options){.memory_limit = LIMIT});
    matrix x = mixed_columns(context, RK_F32, 30000, COLUMN_KINDS, OWNED);
    check_quantiles(&x, NULL);
    ASSERT(test_usage(context, 0).peak <= LIMIT, "the limit was passed");
    ASSERT(test_counters(context, NULL).to_device_bytes > 2 * 30000 * 40, "nothing streamed");
    matrix_free(&x);
    ASSERT_OK(rk_context_free(context));
}
END_TEST

/* The expected values are NumPy's, with method="inverted_cdf". */
START_TEST(given_levels_and_weights_of_any_size)
{
    const double scales[] = {1, 1e-310, 1e300}, levels[] = {0, 0.05, 0.25, 0.25, 0.55, 0.61, 1};
    const double want[] = {1, 1, 2, 2, 3, 4, 4};
    double x[] = {3, 9, 1, 4, 2}, w[] = {3, 0, 1, 4, 2}, found[COUNT(levels)];
    for (int k = 0; k < COUNT(w); k++)
        w[k] *= scales[_i];
    rk_vector *vx = ASSERT_MADE(rk_vector_wrap(test_context(), RK_F64, 5, 1, x, NULL));
    rk_vector *vw = ASSERT_MADE(rk_vector_wrap(test_context(), RK_F64, 5, 1, w, NULL));
    ASSERT_OK(rk_quantiles(vx, vw, levels, COUNT(levels), found, NULL));
    for (int k = 0; k < COUNT(levels); k++)
        ASSERT(found[k] == want[k], "level %d is %g", k, found[k]);
    ASSERT_OK(rk_quantiles(vx, NULL, NULL, 1, found, NULL));
    ASSERT(found[0] == 3, "the median is %g", found[0]);
    w[1] = w[0] * 1e-13; /* still a weight */
    ASSERT_OK(rk_quantiles(vx, vw, levels, COUNT(levels), found, NULL));
    ASSERT(found[6] == 9, "the greatest is %g", found[6]);
    rk_vector_free(vx);
    rk_vector_free(vw);
}
END_TEST

START_TEST(no_rows_have_no_quantiles)
{
    matrix x = mixed_columns(test_context(), RK_F32, 0, 3, OWNED);
    check_quantiles(&x, NULL);
    matrix_free(&x);
}
END_TEST

/* Rows of a matrix in three batches: dense, empty, and value by value with -999 for NaN. */
typedef struct source {
    const matrix *x, *w;
    matrix parts[3];
} source;

static void drop_parts(source *s)
{
    for (int k = 0; k < 3; k++)
        if (s->parts[k].vector)
            matrix_free(&s->parts[k]);
    *s = (source){.x = s->x, .w = s->w};
}

static rk_status next_batch(void *user, int64_t index, rk_quantile_batch *batch)
{
    source *s = user;
    const int64_t half = s->x->rows / 2, width = s->x->width, first = index ? half * width : 0;
    const int64_t rows = index == 0 ? half : index == 1 ? 0 : (s->x->rows - half) * width;
    const bool keyed = index == 2;
    drop_parts(s);
    matrix *x = &s->parts[0], *w = &s->parts[1], *column = &s->parts[2];
    *x = matrix_new(s->x->context, "x", RK_F64, rows, keyed ? 1 : width, OWNED);
    *w = matrix_new(s->x->context, "w", RK_F32, rows, 1, BORROWED);
    *column = matrix_new(s->x->context, "column", RK_I64, rows, 1, OWNED);
    for (int64_t k = 0; k < rows * x->width; k++) {
        const double value = s->x->expected[first + k];
        x->expected[k] = keyed && isnan(value) ? -999 : value;
        w->expected[k / x->width] = s->w->expected[(first + k) / width];
        column->expected[k / x->width] = (double)(k % width);
    }
    for (int k = 0; k < 3; k++)
        ASSERT_OK(matrix_scatter(&s->parts[k], 0, rows));
    *batch = (rk_quantile_batch){sizeof *batch, x->vector, w->vector, keyed ? column->vector : NULL,
                                 keyed,         -999,      index == 0};
    return RK_OK;
}

/* Marks the values that are a quantile at one of steps + 1 even levels, and counts them. */
static int64_t mark_quantiles(const sorted_column *s, double steps, bool *marks)
{
    const double total = s->through[s->count - 1];
    int64_t count = 0;
    for (int64_t k = 0; k < s->count; k++) {
        /* The greatest level that this value's weight reaches, give or take rounding. */
        const double near = floor(s->through[k] / total * steps);
        marks[k] = !k;
        for (int off = -1; off <= 1; off++)
            marks[k] |= sorted_quantile(s, fmin((near + off) / steps, 1)) == s->values[k];
        count += marks[k];
    }
    return count;
}

static void expect_distinct(const rk_column_quantiles *found, const sorted_column *s, int most)
{
    static bool marks[MOST_ROWS];
    double steps = most - 1;
    ASSERT(found->present == s->present && found->complete == (s->count <= most), "wrong counts");
    while (!found->complete && mark_quantiles(s, 2 * steps, marks) <= most)
        steps *= 2;
    ASSERT(found->count == (found->complete ? s->count : mark_quantiles(s, steps, marks)),
           "there are %d values", (int)found->count);
    for (int64_t k = 0, n = 0; k < s->count; k++) {
        const double total = s->through[s->count - 1];
        if (!found->complete && !marks[k])
            continue;
        ASSERT(found->values[n] == s->values[k] && found->through[n] == s->through[k] / total &&
                   found->below[n] == (k ? s->through[k - 1] / total : 0),
               "value %d", (int)n);
        n++;
    }
}

START_TEST(batches_and_distinct_values)
{
    const int counts[] = {255, 256, 12}, count = counts[_i];
    matrix x = mixed_columns(test_context(), RK_F64, 4000, COLUMN_KINDS, OWNED);
    matrix w = some_weights(test_context(), RK_F32, 4000, OWNED);
    source from = {.x = &x, .w = &w};
    const rk_quantile_options options = {.size = sizeof options,
                                         .columns = x.width,
                                         .count = count,
                                         .distinct = true,
                                         .as_float32 = _i,
                                         .batch = next_batch,
                                         .user = &from,
                                         .batches = 3};
    rk_column_quantiles *found = ASSERT_MADE(rk_column_quantiles_new(x.context, &options, NULL));
    ASSERT(found[BYTES].complete == (count == 256), "256 values are not at the limit");
    for (int c = 0; c < x.width; c++) {
        sorted_column s = sort_column(&x, c, &w, _i);
        expect_distinct(&found[c], &s, count);
        sorted_free(&s);
    }
    rk_column_quantiles_free(found);
    drop_parts(&from);
    matrix_free(&x);
    matrix_free(&w);
}
END_TEST

static rk_status given_batch(void *user, int64_t index, rk_quantile_batch *batch)
{
    *batch = *(rk_quantile_batch *)user;
    return index < 2 ? RK_OK : rk_fail(RK_EIO, "the disk is gone");
}

/* The first batch leaves the devices once it has been surveyed. */
static rk_status moving_batch(void *user, int64_t index, rk_quantile_batch *batch)
{
    const rk_status status = given_batch(user, index, batch);
    ((rk_quantile_batch *)user)->on_host = true;
    return status;
}

/* There are enough values for every pass to have more sums than the host fetches at once. */
START_TEST(wide_digits_are_learned_in_parts)
{
    enum { MOST = 100 };
    matrix x =
        mixed_columns(test_context(), _i ? RK_F64 : RK_F32, MOST_ROWS, COLUMN_KINDS, RESIDENT);
    matrix w = some_weights(x.context, RK_F32, x.rows, OWNED);
    rk_quantile_batch all = {sizeof all, x.vector, .weight = _i ? w.vector : NULL};
    const rk_quantile_options options = {.size = sizeof options,
                                         .columns = x.width,
                                         .count = MOST,
                                         .distinct = true,
                                         .batch = _i ? moving_batch : given_batch,
                                         .user = &all,
                                         .batches = 1};
    const rk_counters before = test_counters(x.context, NULL);
    rk_column_quantiles *found = ASSERT_MADE(rk_column_quantiles_new(x.context, &options, NULL));
    const uint64_t fetched = test_counters(x.context, &before).to_host_bytes;
    ASSERT(_i || fetched < (1U << 20) * (uint64_t)test_device_count(), "%d bytes", (int)fetched);
    for (int c = 0; c < x.width; c++) {
        sorted_column s = sort_column(&x, c, _i ? &w : NULL, false);
        expect_distinct(&found[c], &s, MOST);
        sorted_free(&s);
    }
    rk_column_quantiles_free(found);
    matrix_free(&x);
    matrix_free(&w);
}
END_TEST

static int at_once(void *user)
{
    return !user;
}

START_TEST(bad_input_is_named)
{
    rk_context *context = test_context();
    matrix x = matrix_new(context, "x", RK_F32, 100, 1, OWNED);
    matrix w = matrix_new(context, "w", RK_F32, 100, 1, OWNED);
    matrix few = matrix_new(context, "few", RK_F32, 99, 1, OWNED);
    matrix column = matrix_new(context, "column", RK_I32, 100, 1, OWNED);
    double found[2];
    matrix_set(&w, 41, 0, -2);
    ASSERT_FAILS(rk_quantiles(x.vector, w.vector, NULL, 2, found, NULL), RK_EDATA, "'weight'",
                 "row 41", "-2");
    ASSERT_FAILS(rk_quantiles(x.vector, few.vector, NULL, 2, found, NULL), RK_ESHAPE, "'weight'",
                 "99");
    ASSERT_FAILS(rk_quantiles(column.vector, NULL, NULL, 2, found, NULL), RK_ETYPE, "'values'");
    ASSERT_FAILS(rk_quantiles(NULL, NULL, NULL, 2, found, NULL), RK_EINVAL, "'values'");
    ASSERT_FAILS(rk_quantiles(x.vector, NULL, NULL, 2, NULL, NULL), RK_EINVAL, "'quantiles'");
    ASSERT_FAILS(rk_quantiles(x.vector, NULL, NULL, 0, found, NULL), RK_EINVAL, "'count'");
    ASSERT_FAILS(rk_quantiles(x.vector, NULL, (double[]){0.5, 0.25}, 2, found, NULL), RK_EINVAL,
                 "level 1 is 0.25");
    ASSERT_FAILS(rk_quantiles(x.vector, NULL, (double[]){NAN}, 1, found, NULL), RK_EINVAL,
                 "level 0");
    const rk_run_options stop = {.size = sizeof stop, .interrupted = at_once};
    ASSERT_FAILS(rk_quantiles(x.vector, NULL, NULL, 2, found, &stop), RK_EINTERRUPTED);

    matrix_set(&column, 7, 0, 100);
    rk_quantile_batch batch = {sizeof batch, .values = x.vector, .column = column.vector};
    rk_quantile_options options = {sizeof options,       .columns = 100, .count = 2,
                                   .batch = given_batch, .user = &batch, .batches = 2};
    ASSERT_NOT_MADE(rk_column_quantiles_new(context, &options, NULL), RK_EDATA, "batch 0",
                    "'column'", "row 7", "100");
    options.columns = 1; /* which is too many values to sort, unless they are on the host */
    for (int row = 0; row < 7; row++)
        matrix_set(&column, row, 0, 0);
    ASSERT_NOT_MADE(rk_column_quantiles_new(context, &options, NULL), RK_EDATA, "row 7", "100");
    options.batches = 3;
    ASSERT_NOT_MADE(rk_column_quantiles_new(context, &options, NULL), RK_EIO, "the disk is gone");
    matrix_check_and_free(&x);
    matrix_free(&w);
    matrix_free(&few);
    matrix_free(&column);
}
END_TEST

START_TEST(every_step_may_fail)
{
    for (sweep s = {.name = "quantiles"}; sweep_next(&s);) {
        matrix x =
            mixed_columns(s.context, _i ? RK_F64 : RK_F32, 12, 2, _i ? OWNED : DEVICE_OFFSET);
        matrix w = some_weights(s.context, RK_F32, 12, BORROWED);
        double found[2 * LEVELS];
        SWEEP(&s, rk_quantiles(x.vector, w.vector, NULL, LEVELS, found, NULL));
        expect_quantiles(&x, &w, found);
        matrix_check_and_free(&x);
        matrix_check_and_free(&w);
    }
}
END_TEST

/* Rows of weight 0 widen the digits, and cost little. */
START_TEST(every_step_of_a_wide_digit_may_fail)
{
    enum { ROWS = 1 << 16, WIDTH = 8 };
    static float x[ROWS][WIDTH], w[ROWS];
    for (int c = 0; c < WIDTH; c++)
        x[ROWS - 1][c] = 0.1f * (float)c;
    w[ROWS - 1] = 1;
    for (sweep s = {.name = "wide digits"}; sweep_next(&s);) {
        const rk_distribution first = {.size = sizeof first, .devices = 1};
        const rk_run_options run = {.size = sizeof run, .distribution = &first};
        rk_vector *values = ASSERT_MADE(rk_vector_wrap(s.context, RK_F32, ROWS, WIDTH, x, NULL));
        rk_vector *weight = ASSERT_MADE(rk_vector_wrap(s.context, RK_F32, ROWS, 1, w, NULL));
        double found[WIDTH];
        SWEEP(&s, rk_quantiles(values, weight, NULL, 1, found, &run));
        for (int c = 0; c < WIDTH; c++)
            ASSERT(found[c] == x[ROWS - 1][c], "column %d: %g", c, found[c]);
        ASSERT_OK(rk_vector_free(values));
        ASSERT_OK(rk_vector_free(weight));
    }
}
END_TEST

void add_tests(void)
{
    add_loop_test(any_storage_and_type, 2 * STORAGES);
    if (test_on("cpu")) {
        add_loop_test(any_threads, 6);
    } else {
        add_test(data_larger_than_the_device_streams);
        add_loop_test(wide_digits_are_learned_in_parts, 2);
        add_test(every_step_of_a_wide_digit_may_fail);
    }
    add_test(many_rows_take_wide_digits);
    add_loop_test(small_integers, 2);
    add_loop_test(given_levels_and_weights_of_any_size, 3);
    add_test(no_rows_have_no_quantiles);
    add_loop_test(batches_and_distinct_values, 3);
    add_test(bad_input_is_named);
    add_loop_test(every_step_may_fail, 2);
}
