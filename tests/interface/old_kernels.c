/* Kernels that were compiled with a release's headers, run by today's library. All values are
 * small integers, so every result is exact. */
#include "kernels.h"
#include "test.h"

enum { ROWS = 70, MOST = 12000, LARGE = 4 << 20 };

/* Every CPU schedule and every entry of a GPU image gets one of them. */
#define NARROWEST(entry, threads, lanes, cells, rows, least) least,
#define IS_NARROWER(entry, threads, lanes, cells, rows, least) &&(lanes) * (cells) < MOST
_Static_assert(1 RK_CUDA_ROW_SCHEDULES(IS_NARROWER), "no row would be wide");
static const int widths[] = {RK_CUDA_ROW_SCHEDULES(NARROWEST) MOST};

static float x[LARGE], y[LARGE];

/* A vector that holds `rows` x `width` values of x, which it first fills. */
static rk_vector *input(int rows, int width)
{
    test_random random = {(uint64_t)width};
    for (int at = 0; at < rows * width; at++)
        x[at] = (float)(1 + random_below(&random, 100));
    rk_vector *vector = ASSERT_MADE(rk_vector_new(test_context(), RK_F32, rows, width, NULL));
    ASSERT_OK(rk_vector_scatter(vector, 0, rows, x));
    return vector;
}

static rk_vector *wrap(rk_type type, int rows, int width, void *data)
{
    return ASSERT_MADE(rk_vector_wrap(test_context(), type, rows, width, data, NULL));
}

static void free_vectors(rk_vector *a, rk_vector *b, rk_vector *c)
{
    ASSERT_OK(rk_vector_free(a) | rk_vector_free(b) | rk_vector_free(c));
}

START_TEST(element_kernels_run)
{
    enum { WIDTH = 3, LENGTH = 5000 };
    float shifts[WIDTH] = {10, 20, 30};
    double sum = 0, least = 0, expected = 0;
    rk_vector *in = input(LENGTH, WIDTH), *out = wrap(RK_F32, LENGTH, WIDTH, y);
    rk_vector *shift = wrap(RK_F32, 1, WIDTH, shifts);
    const element_args args = {
        .a = 3, .x = in, .shift = shift, .y = out, .sum = &sum, .least = &least};
    ASSERT_OK(rk_transform(test_context(), &element_kernel, rk_rows(0, LENGTH), &args, NULL));
    for (int at = 0; at < LENGTH * WIDTH; at++) {
        ASSERT(y[at] == 2 * (3 * x[at] + shifts[at % WIDTH]), "value %d is %g", at, y[at]);
        expected += x[at];
    }
    ASSERT(sum == expected && least == 1, "the folds are %g and %g", sum, least);

    ASSERT_OK(rk_vector_scatter(in, 4321, 4322, (float[WIDTH]){1, -5, 1}));
    ASSERT_FAILS(rk_transform(test_context(), &element_kernel, rk_rows(0, LENGTH), &args, NULL),
                 RK_EDATA, "row 4321: 'x' must not be negative, got -5");
    free_vectors(in, out, shift);
}
END_TEST

/* Beyond the caches, the library has kernels prefetch and stream. */
START_TEST(element_kernels_stream)
{
    rk_vector *in = input(LARGE, 1), *out = wrap(RK_F32, LARGE, 1, y);
    ASSERT_OK(RK_TRANSFORM(test_context(), twice, rk_rows(0, LARGE), .x = in, .y = out));
    for (int at = 0; at < LARGE; at++)
        ASSERT(y[at] == 2 * x[at], "value %d is %g", at, y[at]);
    free_vectors(in, out, NULL);
}
END_TEST

START_TEST(row_kernels_run)
{
    const int width = widths[_i];
    int32_t tops[ROWS];
    double sum = 0, expected = 0;
    rk_vector *in = input(ROWS, width), *out = wrap(RK_F32, ROWS, width, y);
    rk_vector *top = wrap(RK_I32, ROWS, 1, tops);
    const row_args args = {.x = in, .y = out, .top = top, .sum = &sum};
    ASSERT_OK(rk_transform(test_context(), &row_kernel, rk_rows(0, ROWS), &args, NULL));
    for (int r = 0; r < ROWS; r++) {
        const float *cells = x + r * width;
        float total = 0;
        int best = 0;
        for (int c = 0; c < width; c++) {
            total += cells[c];
            best = cells[c] > cells[best] ? c : best;
        }
        for (int c = 0; c < width; c++)
            ASSERT(y[r * width + c] == total - cells[c], "row %d, column %d is wrong", r, c);
        ASSERT(tops[r] == best, "row %d has its maximum at %d, not %d", r, best, tops[r]);
        expected += total;
    }
    ASSERT(sum == expected, "the sum is %g, not %g", sum, expected);

    x[width - 1] = -5;
    ASSERT_OK(rk_vector_scatter(in, 61, 62, x));
    ASSERT_FAILS(rk_transform(test_context(), &row_kernel, rk_rows(0, ROWS), &args, NULL), RK_EDATA,
                 "row 61: 'x' must not be negative, got -5");
    free_vectors(in, out, top);
}
END_TEST

START_TEST(indexed_kernels_run)
{
    float entries[] = {1000, 2000, 3000};
    int64_t last = 0;
    rk_vector *in = input(ROWS, 1), *table = wrap(RK_F32, 3, 1, entries);
    rk_vector *out = ASSERT_MADE(rk_vector_clone(in));
    const rk_distribution overlap = {.size = sizeof overlap, .halo = 1};
    const rk_run_options options = {.size = sizeof options, .distribution = &overlap};
    ASSERT_OK(RK_TRANSFORM_WITH(test_context(), &options, indexed, rk_rows(1, ROWS - 1), .x = in,
                                .table = table, .y = out, .last = &last));
    ASSERT_OK(rk_vector_gather(out, 0, ROWS, y));
    for (int r = 1; r < ROWS - 1; r++)
        ASSERT(y[r] == x[r - 1] + x[r] + x[r + 1] + entries[r % 3], "row %d is %g", r, y[r]);
    ASSERT(last == ROWS - 2, "the last row is %d", (int)last);
    free_vectors(in, out, table);
}
END_TEST

void add_tests(void)
{
    add_test(element_kernels_run);
    add_test(element_kernels_stream);
    add_loop_test(row_kernels_run, COUNT(widths));
    add_test(indexed_kernels_run);
}
