/* Data sets: their bins. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dataset.h"
#include "trees/data/bands.h"

START_TEST(dense_features_of_any_storage)
{
    const int32_t max_bins[] = {0, 2, 16, 255, 257, 1000, 65536};
    const int64_t rows = _i ? 3300 + _i : 1;
    matrix x = mixed_columns(test_context(), _i % 3 ? RK_F32 : RK_F64, rows, 5 + _i,
                             (storage)(_i % STORAGES));
    matrix w =
        some_weights(x.context, _i % 2 ? RK_F64 : RK_F32, rows, (storage)(_i * 3 % STORAGES));
    rk_dataset *data = ASSERT_MADE(make(&x, (rk_dataset_options){.max_bin = max_bins[_i % 7]},
                                        (rk_targets){.weight = _i % 4 < 2 ? NULL : w.vector}));
    const rk_vector_info cells = vector_info(data->binned.cells);
    ASSERT(test_device_count() < 2 || cells.offsets[1] <= rows / 2 + 1, "one device has too much");
    ASSERT(test_device_count() < 2 || rows == 1 || cells.offsets[1] > 0, "one device has nothing");
    check_bins(data, &x, _i % 4 < 2 ? NULL : &w);
    rk_dataset_free(data);
    matrix_free(&x);
    matrix_free(&w);
}
END_TEST

START_TEST(the_most_bins_fit_two_bytes)
{
    matrix x = matrix_new(test_context(), "x", RK_F32, 65537, 1, OWNED);
    for (int k = 0; k < 65537; k++)
        x.expected[k] = k ? k : _i ? NAN : 1;
    ASSERT_OK(matrix_scatter(&x, 0, x.rows));
    rk_dataset *data = ASSERT_MADE(MAKE(&x, .max_bin = RK_MAX_BIN));
    ASSERT(data->binned.value_bins[0] == 65536 - _i, "%d bins", data->binned.value_bins[0]);
    check_bins(data, &x, NULL);
    rk_dataset_free(data);
    matrix_free(&x);
}
END_TEST

/* Thin or full, with weights or without, in one sparse batch or in four of either kind. */
START_TEST(any_form_gives_the_same_bins)
{
    const storage places[] = {BORROWED, RESIDENT, DEVICE_OFFSET};
    const bool thin = _i & 1, weighted = _i & 2, batched = _i & 4;
    matrix x = mixed_columns(test_context(), _i % 3 ? RK_F32 : RK_F64, 9000, 12, OWNED);
    matrix w = some_weights(x.context, RK_F32, x.rows, OWNED);
    if (thin)
        thin_out(&x, 8);
    const rk_targets targets = {.size = sizeof targets, .weight = weighted ? w.vector : NULL};
    const rk_dataset_options options = {.size = sizeof options, .targets = &targets};
    source from = {&x,
                   {0, batched ? 700 : 9000, 700, 701, 9000},
                   batched ? _i * 5U : 1,
                   places[_i % 3],
                   {.features = {0}}};
    rk_dataset *whole = ASSERT_MADE(make(&x, options, targets));
    rk_dataset *data = ASSERT_MADE(
        rk_dataset_from_batches(x.context, batched ? 4 : 1, next_batch, &from, &options));
    ASSERT(!data->binned.cells == thin, "the case misses its form");
    check_bins(whole, &x, weighted ? &w : NULL);
    check_bins(data, &x, weighted ? &w : NULL);
    expect_same_cuts(data, whole);
    rk_dataset_free(data);
    rk_dataset_free(whole);
    raw_rows_free(&from.raw);
    matrix_free(&x);
    matrix_free(&w);
}
END_TEST

START_TEST(sparse_memory_follows_the_values)
{
    enum { ROWS = 100000, WIDTH = 100000 };
    rk_context *context = test_context_new(NULL);
    raw_rows raw = {matrix_new(context, "values", RK_F32, ROWS, 1, BORROWED),
                    matrix_new(context, "row_starts", RK_I64, ROWS + 1, 1, BORROWED),
                    matrix_new(context, "columns", RK_I32, ROWS, 1, BORROWED),
                    {0}};
    for (int k = 0; k <= ROWS; k++)
        raw.row_starts.expected[k] = k;
    ASSERT_OK(matrix_scatter(&raw.row_starts, 0, ROWS + 1));
    const rk_features features = {sizeof features, raw.values.vector, raw.row_starts.vector,
                                  raw.columns.vector, .width = WIDTH};
    rk_dataset *data = ASSERT_MADE(rk_dataset_new(context, &features, NULL));
    rk_dataset_info info = {.size = sizeof info};
    ASSERT_OK(rk_dataset_get_info(data, &info));
    ASSERT(info.sparse && info.rows == ROWS && info.width == WIDTH && info.max_bin == 256,
           "the description is wrong");
    ASSERT(test_usage(context, RK_HOST).peak < 64 * ROWS, "too much memory");
    rk_dataset_free(data);
    raw_rows_free(&raw);
    ASSERT_OK(rk_context_free(context));
}
END_TEST

START_TEST(bands_keep_every_entry)
{
    enum { ROWS = 300000, FEATURES = 70, EACH = 1000, BLOCKS = 3 };
    int32_t starts[FEATURES + 1], (*entries)[2] = calloc(ROWS, sizeof *entries);
    for (int32_t f = 0; f <= FEATURES; f++)
        starts[f] = f * EACH;
    for (int32_t row = 0; row < ROWS; row++)
        entries[row][0] = row, entries[row][1] = row * 997 % (FEATURES * EACH);
    rk_binned data = {.context = test_context(), .features = FEATURES, .starts = starts};
    ASSERT_OK(rk_sort_into_bands(&data, entries, ROWS));
    ck_assert(!data.bands != test_on("cpu"));

    int64_t bands[FEATURES + 1][1 + BLOCKS] = {{0}, {FEATURES, ROWS}}, count = 1, next = 0,
                                    wrong = 0;
    if (data.bands) {
        ck_assert_int_eq(vector_info(data.bands).width, 1 + BLOCKS);
        count = vector_info(data.bands).rows - 1;
        ASSERT_OK(rk_vector_gather(data.bands, 0, count + 1, bands));
    }
    bool *seen = calloc(ROWS, sizeof *seen);
    for (int block = 1; block <= BLOCKS; block++) {
        for (int64_t band = 0; band < count; band++) {
            for (int64_t k = bands[band][block]; k < bands[band + 1][block]; k++) {
                const int32_t row = entries[k][0], bin = entries[k][1];
                wrong += k != next++ || seen[row] || bin != row * 997 % (FEATURES * EACH) ||
                         bin / EACH < bands[band][0] || bin / EACH >= bands[band + 1][0];
                seen[row] = true;
            }
        }
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_eq(next, ROWS);
    rk_vector_free(data.bands);
    free(entries);
    free(seen);
}
END_TEST

START_TEST(rows_of_no_weight_have_no_say)
{
    matrix x = mixed_columns(test_context(), RK_F32, 3000, COLUMN_KINDS, RESIDENT);
    matrix w = matrix_new(x.context, "w", RK_F32, 3000, 1, OWNED);
    for (int row = 0; row < 3000; row++)
        w.expected[row] = row < 2000;
    ASSERT_OK(matrix_scatter(&w, 0, 3000));
    matrix_set(&x, 2500, SMOOTH, NAN);
    matrix_set(&x, 2500, BYTES, 300);
    const rk_feature_info features[COLUMN_KINDS] = {[BYTES].categorical = true};
    raw_rows head = raw_rows_new(x.context, &x, 0, 2000, false, BORROWED);
    rk_dataset *all = ASSERT_MADE(
        make(&x, (rk_dataset_options){.features = features}, (rk_targets){.weight = w.vector}));
    rk_dataset *without = ASSERT_MADE(MAKE(&head.values, .features = features));
    expect_same_cuts(all, without);
    check_bins(all, &x, &w);
    rk_dataset_free(all);
    rk_dataset_free(without);
    raw_rows_free(&head);
    matrix_free(&x);
    matrix_free(&w);
}
END_TEST

START_TEST(another_value_may_be_missing)
{
    matrix x = mixed_columns(test_context(), _i % 2 ? RK_F64 : RK_F32, 500, 4, OWNED);
    raw_rows raw = raw_rows_new(x.context, &x, 0, 500, _i / 2, _i % 3 ? BORROWED : DEVICE_OFFSET);
    raw.features.has_missing = true;
    raw.features.missing = _i < 2 ? 0.1 : 0;
    for (int k = 0; k < 500 * 4; k++)
        x.expected[k] = (float)x.expected[k] == (float)raw.features.missing ? NAN : x.expected[k];
    rk_dataset *data = ASSERT_MADE(rk_dataset_new(x.context, &raw.features, NULL));
    check_bins(data, &x, NULL);
    rk_dataset_free(data);
    raw_rows_free(&raw);
    matrix_free(&x);
}
END_TEST

START_TEST(no_rows_are_fine)
{
    matrix x = mixed_columns(test_context(), RK_F32, 0, 3, OWNED);
    matrix w = some_weights(x.context, RK_F32, 0, OWNED);
    raw_rows raw = raw_rows_new(x.context, &x, 0, 0, _i, OWNED);
    const rk_feature_info features[3] = {{.categorical = true}};
    const rk_targets targets = {sizeof targets, .label = w.vector, .weight = w.vector};
    const rk_dataset_options options = {sizeof options, .features = features, .targets = &targets};
    rk_dataset *data = ASSERT_MADE(rk_dataset_new(x.context, &raw.features, &options));
    check_bins(data, &x, &w);
    rk_dataset_free(data);
    raw_rows_free(&raw);
    matrix_free(&x);
    matrix_free(&w);
}
END_TEST

START_TEST(features_larger_than_the_device_stream)
{
    enum { LIMIT = 512 << 10 };
    rk_context *context = test_context_new(&(rk_context_options){.memory_limit = LIMIT});
    matrix x = mixed_columns(context, RK_F32, 40000, 5, OWNED);
    const rk_distribution first = {.size = sizeof first, .devices = 1};
    ASSERT_OK(rk_vector_reshard(x.vector, &first));
    rk_dataset *data = ASSERT_MADE(MAKE(&x, 0));
    ASSERT(test_counters(context, NULL).to_device_bytes > 2 * 40000 * 20, "nothing streamed");
    check_bins(data, &x, NULL);
    rk_dataset_free(data);
    matrix_free(&x);
    ASSERT_OK(rk_context_free(context));
}
END_TEST

START_TEST(a_device_holds_little_but_the_bins)
{
    enum { ROWS = 20000, WIDTH = 16, CELLS = ROWS * WIDTH };
    rk_context *context = test_context_new(NULL);
    matrix x = mixed_columns(context, RK_F32, ROWS, WIDTH, _i ? DEVICE_OFFSET : BORROWED);
    const int last = test_device_count() - 1;
    const size_t before = test_usage(context, last).peak;
    rk_dataset *data = ASSERT_MADE(MAKE(&x, 0));
    const size_t more = test_usage(context, last).peak - before;
    ASSERT(more <= (_i ? 3 * CELLS : CELLS), "the device took %zu bytes", more);
    check_bins(data, &x, NULL);
    rk_dataset_free(data);
    matrix_free(&x);
    ASSERT_OK(rk_context_free(context));
}
END_TEST

/* They are copied once, or streamed for each pass where a copy would take much of the room. */
START_TEST(the_devices_bin_many_rows_of_the_host)
{
    static const storage places[] = {OWNED,           OWNED_COLUMNS,    BORROWED,
                                     BORROWED_OFFSET, BORROWED_PITCHED, BORROWED_COLUMNS};
    enum { ROWS = 9001, WIDTH = COLUMN_KINDS };
    const bool streamed = _i >= COUNT(places), doubles = _i % 4 == 1;
    const uint64_t bytes = (uint64_t)ROWS * WIDTH * (doubles ? 8 : 4);
    rk_context *context =
        test_context_new(&(rk_context_options){.memory_limit = streamed ? 3 * bytes : 0});
    matrix x =
        mixed_columns(context, doubles ? RK_F64 : RK_F32, ROWS, WIDTH, places[_i % COUNT(places)]);
    matrix w = some_weights(context, RK_F32, ROWS, BORROWED);
    rk_dataset *data = ASSERT_MADE(make(&x, (rk_dataset_options){.max_bin = 16},
                                        (rk_targets){.weight = _i % 3 ? NULL : w.vector}));
    const uint64_t sent = test_counters(context, NULL).to_device_bytes;
    ASSERT(streamed ? sent >= 3 * bytes : sent >= bytes && sent < 2 * bytes, "%d bytes", (int)sent);
    ASSERT(!vector_info(x.vector).distributed, "the caller's vector was changed");
    ASSERT(test_usage(context, 0).in_use < bytes * 2 / 3, "a device kept the features");
    check_bins(data, &x, _i % 3 ? NULL : &w);
    rk_dataset_free(data);
    matrix_check_and_free(&x);
    matrix_free(&w);
    ASSERT_OK(rk_context_free(context));
}
END_TEST

START_TEST(categories_are_their_own_bins)
{
    char name[] = "colour";
    const char *colours[] = {"red", name, "blue"};
    const rk_feature_info features[] = {
        {name, true, 3, colours}, {.categorical = true}, {.categorical = true, .categories = 300}};
    matrix x = matrix_new(test_context(), "x", RK_F32, 2000, 3, OWNED);
    for (int row = 0; row < 2000; row++)
        *matrix_at(&x, row, 0) = row % 3 ? row % 3 - 1 : NAN;
    ASSERT_OK(matrix_scatter(&x, 0, 2000));
    raw_rows raw = raw_rows_new(x.context, &x, 0, 2000, _i % 2, _i / 2 ? DEVICE_OFFSET : BORROWED);
    const rk_dataset_options options = {sizeof options, .max_bin = 16, .features = features};
    rk_dataset *data = ASSERT_MADE(rk_dataset_new(x.context, &raw.features, &options));
    name[0] = '?';
    const int32_t counts[] = {3, 100, 300};
    for (int f = 0; f < 3; f++)
        ASSERT(data->binned.categorical[f] && data->binned.value_bins[f] == counts[f] &&
                   data->features[f].categories == counts[f],
               "feature %d", f);
    ck_assert_str_eq(data->features[0].name, "colour");
    ck_assert_str_eq(data->features[0].category_names[1], "colour");
    check_bins(data, &x, NULL);
    rk_dataset_free(data);

    const struct {
        int feature;
        double value;
        const char *words, *got;
    } bad[] = {{0, 3, "feature 0 (?olour)", "0 to 2, got 3"},
               {1, -1, "feature 1 is", "got -1"},
               {1, 1.5, "feature 1 is", "got 1.5"},
               {1, 65535, "feature 1 is", "0 to 65534, got 65535"},
               {2, INFINITY, "feature 2 is", "got inf"}};
    for (int k = 0; k < COUNT(bad); k++) {
        *matrix_at(&x, 1900 - k, bad[k].feature) = bad[k].value;
        source from = {&x, {0, 1000, 2000}, _i % 2 * 3, raw.values.storage, {.features = {0}}};
        char row[16];
        (void)snprintf(row, sizeof row, "row %d:", 1900 - k);
        ASSERT_NOT_MADE(rk_dataset_from_batches(x.context, 2, next_batch, &from, &options),
                        RK_EDATA, row, bad[k].words, bad[k].got);
        raw_rows_free(&from.raw);
    }
    raw_rows_free(&raw);
    matrix_free(&x);
}
END_TEST

void add_tests(void)
{
    add_loop_test(dense_features_of_any_storage, 2 * STORAGES);
    add_loop_test(the_most_bins_fit_two_bytes, 2);
    add_loop_test(any_form_gives_the_same_bins, 8);
    add_test(sparse_memory_follows_the_values);
    add_test(bands_keep_every_entry);
    add_test(rows_of_no_weight_have_no_say);
    add_loop_test(another_value_may_be_missing, 4);
    add_loop_test(no_rows_are_fine, 2);
    if (!test_on("cpu")) {
        add_test(features_larger_than_the_device_stream);
        add_loop_test(a_device_holds_little_but_the_bins, 2);
        add_loop_test(the_devices_bin_many_rows_of_the_host, 12);
    }
    add_loop_test(categories_are_their_own_bins, 4);
    add_target_and_failure_tests();
}
