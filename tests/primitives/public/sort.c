/* rk_sort and rk_argsort. An order is right if it is a permutation in which neighbours are. */
#include <math.h>
#include <stdlib.h>

#include "sample.h"

/* Negative, 0 or positive, as row `a` belongs before `b`, ties with it, or belongs after it. */
static int compare(const sample *s, int64_t a, int64_t b, rk_direction direction)
{
    const int sign = direction == RK_DESCENDING ? -1 : 1;
    if (is_real(s->type)) {
        const double x = real_at(s, a), y = real_at(s, b);
        return isnan(x) || isnan(y) ? !!isnan(x) - !!isnan(y) : sign * ((x > y) - (x < y));
    }
    const uint64_t offset = s->type == RK_U64 ? 0 : (uint64_t)1 << 63;
    const uint64_t x = bits_at(s, a) + offset, y = bits_at(s, b) + offset;
    return sign * ((x > y) - (x < y));
}

static uint64_t checksum(const sample *s)
{
    uint64_t sum = 0;
    for (int64_t row = 0; row < s->rows; row++)
        sum += random_bits(&(test_random){bits_at(s, row)});
    return sum;
}

static void check_argsort(rk_vector *in, const sample *values, rk_direction direction, rk_type type)
{
    rk_vector *out =
        ASSERT_MADE(rk_vector_new(vector_info(in).context, type, values->rows, 1, NULL));
    ASSERT_OK(rk_argsort(in, out, direction, NULL));
    const sample rows = contents_of(out);
    for (int64_t k = 0; k < rows.rows; k++) {
        const int64_t row = (int64_t)bits_at(&rows, k),
                      last = k ? (int64_t)bits_at(&rows, k - 1) : 0;
        ASSERT(row >= 0 && row < rows.rows, "place %d has no row", (int)k);
        const int order = k ? compare(values, last, row, direction) : -1;
        ASSERT(order < 0 || (order == 0 && last < row), "place %d of %d is out of order", (int)k,
               (int)rows.rows);
    }
    free(rows.data);
}

/* Frees `out`. */
static sample check_sort(rk_vector *in, rk_vector *out, const sample *values,
                         rk_direction direction)
{
    ASSERT_OK(rk_sort(in, out, direction, NULL));
    const sample sorted = contents_of(out);
    ASSERT(checksum(&sorted) == checksum(values), "the values have changed");
    for (int64_t k = 1; k < sorted.rows; k++) {
        ASSERT(compare(&sorted, k - 1, k, direction) <= 0, "row %d of %d is out of order", (int)k,
               (int)sorted.rows);
        if (is_real(sorted.type) && real_at(&sorted, k - 1) == 0 && real_at(&sorted, k) == 0)
            ASSERT(!signbit(real_at(&sorted, direction ? k - 1 : k)) ||
                       signbit(real_at(&sorted, direction ? k : k - 1)),
                   "the zeros at row %d are out of order", (int)k);
    }
    return sorted;
}

enum { BITS, CORNERS, SKEWED, SMALL, CONSTANT, SHAPES };

static sample shaped(rk_type type, int64_t rows, int shape)
{
    static const double corners[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, -NAN, 1, -1};
    const sample s = sample_of_bits(type, rows, 1);
    const int bits = 8 * (int)size_of(type);
    for (int64_t row = 0; row < rows && shape != BITS; row++) {
        const uint64_t drawn = bits_at(&s, row) & UINT64_MAX >> (64 - bits);
        if (shape == CORNERS && is_real(type))
            set_real(&s, row, corners[drawn % COUNT(corners)]);
        else if (shape == CORNERS)
            set_bits(&s, row, ((drawn & 1) << (bits - 1)) - (drawn >> 1 & 1));
        else if (shape == SKEWED)
            set_bits(&s, row, row % 997 ? drawn >> bits / 2 >> row % 3 : drawn >> row % bits);
        else
            set_bits(&s, row, shape == SMALL ? drawn % 100 : UINT64_MAX);
    }
    return s;
}

START_TEST(every_type_is_sorted)
{
    static const int64_t lengths[] = {0, 1, 2, 17, 700, 6001, 70001};
    const rk_type type = (rk_type)(RK_F32 + _i / SHAPES);
    const rk_context_options alone = {.size = sizeof alone, .threads = 1};
    rk_context *cpu = ASSERT_MADE(rk_context_new("cpu", &alone)), *context = begin_context();
    /* The simulated device has the CPU's code, and one thread. */
    for (int k = 0; k < 2 * (COUNT(lengths) - test_on("sim")); k++) {
        const rk_direction direction = k % 2 ? RK_DESCENDING : RK_ASCENDING;
        const sample values = shaped(type, lengths[k / 2], _i % SHAPES);
        rk_vector *in = vector_of(context, &values), *copy = vector_of(cpu, &values);
        check_argsort(in, &values, direction, (k + _i) % 2 ? RK_I32 : RK_I64);
        const sample sorted = check_sort(copy, copy, &values, direction);

        rk_vector *out = ASSERT_MADE(rk_vector_new(context, type, values.rows, 1, NULL));
        ASSERT_OK(rk_sort(in, out, direction, NULL));
        expect_contents(out, &sorted);
        ASSERT_OK(rk_sort(in, in, direction, NULL));
        expect_contents(in, &sorted);
        free(values.data);
        free(sorted.data);
    }
    ASSERT_OK(rk_context_free(cpu));
    end_context(context);
}
END_TEST

/* The CPU has other passes for a range that leaves its cache. */
START_TEST(long_columns_are_sorted)
{
    const sample values = shaped(_i / 2 ? RK_F64 : RK_I32, 400001, _i % 2 ? SKEWED : BITS);
    rk_context *context = test_context_new(&(rk_context_options){.threads = 1});
    rk_vector *in = vector_of(context, &values);
    check_argsort(in, &values, RK_ASCENDING, RK_I32);
    free(check_sort(in, in, &values, RK_DESCENDING).data);
    free(values.data);
    ASSERT_OK(rk_context_free(context));
}
END_TEST

/* From a million rows on, the CPU chooses its first buckets by a sample, here of every 63rd row.
 * Narrow clusters would like more buckets than there are, and other samples may mislead. */
START_TEST(columns_that_are_sampled_are_sorted)
{
    enum { SPREAD, CLUSTERED, MISLEADING };
    const int shape = _i % 3;
    const sample values = shaped(_i == 3 ? RK_F64 : shape ? RK_U32 : RK_F32, (1 << 20) + 3, BITS);
    for (int64_t row = 0; row < values.rows; row++) {
        const uint64_t drawn = bits_at(&values, row);
        if (shape == SPREAD)
            set_real(&values, row, (int32_t)drawn * 1e-9);
        else if (shape == CLUSTERED)
            set_bits(&values, row, (uint64_t)(row % 248) << 24 | (drawn & 0xffff));
        else if (row % 63 == 0)
            set_bits(&values, row, 77);
    }
    rk_context *context = test_context_new(&(rk_context_options){.threads = _i % 2 ? 1 : 5});
    rk_vector *in = vector_of(context, &values);
    check_argsort(in, &values, RK_DESCENDING, RK_I32);
    free(check_sort(in, in, &values, RK_ASCENDING).data);
    free(values.data);
    ASSERT_OK(rk_context_free(context));
}
END_TEST

void add_sort_tests(void)
{
    add_loop_test(every_type_is_sorted, TYPES * SHAPES);
    if (!test_on("sim"))
        add_loop_test(long_columns_are_sorted, 4);
    if (test_on("cpu"))
        add_loop_test(columns_that_are_sampled_are_sorted, 4);
}
