/* Data sets: their targets, what they refuse, and faults on the way. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "dataset.h"
#include "sweep.h"

static void expect_floats(rk_vector *vector, const double *want, int64_t count)
{
    float found[64];
    const rk_vector_info info = vector_info(vector);
    ASSERT(info.type == RK_F32 && info.order == RK_ROW_MAJOR && info.rows * info.width == count,
           "'%s' has the wrong form", info.label);
    ASSERT_OK(rk_vector_gather(vector, 0, info.rows, found));
    for (int k = 0; k < count; k++)
        ASSERT(found[k] == want[k], "'%s' has %g at %d", info.label, found[k], k);
}

static matrix with_values(rk_type type, int rows, const double *values)
{
    matrix m = matrix_new(test_context(), "given", type, rows, 1, BORROWED);
    memcpy(m.expected, values, (size_t)rows * sizeof *values);
    ASSERT_OK(matrix_scatter(&m, 0, rows));
    return m;
}

START_TEST(targets_are_copied)
{
    matrix x = matrix_new(test_context(), "x", RK_F32, 6, 2, BORROWED);
    matrix label = matrix_new(x.context, "label", RK_F32, 6, 1, DEVICE_OFFSET);
    matrix offset = matrix_new(x.context, "offset", RK_F64, 6, 3, BORROWED_COLUMNS);
    matrix group = with_values(RK_I32, 4, (double[]){2, 0, 3, 1});
    matrix weight = with_values(RK_F64, 4, (double[]){5, 6, 0, 0.5});
    matrix row_weight = with_values(RK_F64, 6, (double[]){5, 5, 0, 0, 0, 0.5});
    const rk_column columns[] = {{"exposure", label.vector}, {0}};
    rk_dataset *data = ASSERT_MADE(
        make(&x, (rk_dataset_options){.offset = offset.vector},
             (rk_targets){0, label.vector, weight.vector, label.vector, group.vector, columns}));
    ASSERT_OK(rk_vector_fill(label.vector, -1));
    expect_floats(data->targets.label, label.expected, 6);
    expect_floats(data->targets.label_upper, label.expected, 6);
    expect_floats(data->targets.columns[0].vector, label.expected, 6);
    expect_floats(data->offset, offset.expected, 18);
    expect_floats(data->row_weight, row_weight.expected, 6);
    ck_assert_str_eq(data->targets.columns[0].name, "exposure");
    ASSERT(!data->targets.columns[1].name && vector_info(data->targets.weight).rows == 4 &&
               data->queries == 4 &&
               !memcmp(data->query_starts, (int64_t[]){0, 2, 2, 5, 6}, 5 * sizeof(int64_t)),
           "the queries are wrong");
    check_bins(data, &x, &row_weight);
    rk_dataset_free(data);
    matrix *all[] = {&x, &label, &offset, &group, &weight, &row_weight};
    for (int k = 0; k < COUNT(all); k++)
        matrix_free(all[k]);
}
END_TEST

static int at_once(void *user)
{
    return !user;
}

START_TEST(bad_targets_and_options_are_named)
{
    matrix x = matrix_new(test_context(), "x", RK_F32, 4, 2, OWNED);
    matrix few = with_values(RK_F32, 3, (double[]){1, 1, 1});
    matrix negative = with_values(RK_F32, 4, (double[]){1, 1, -3, 1});
    matrix huge = with_values(RK_F64, 4, (double[]){1, 1e300, 1, 1});
    matrix group = with_values(RK_I64, 2, (double[]){2, 3});
    ASSERT_NOT_MADE(MAKE_WITH(&x, .label = few.vector), RK_ESHAPE, "'label' has 3 rows", "have 4");
    ASSERT_NOT_MADE(MAKE_WITH(&x, .label = group.vector), RK_ETYPE, "'label'");
    ASSERT_NOT_MADE(MAKE_WITH(&x, .weight = few.vector), RK_ESHAPE, "'weight' has 3 rows");
    ASSERT_NOT_MADE(MAKE_WITH(&x, .weight = x.vector), RK_ESHAPE, "'weight' has width 2");
    ASSERT_NOT_MADE(MAKE_WITH(&x, .weight = negative.vector), RK_EDATA, "'weight'", "row 2", "-3");
    ASSERT_NOT_MADE(MAKE_WITH(&x, .weight = huge.vector), RK_EDATA, "'weight'", "row 1", "1e+300");
    ASSERT_NOT_MADE(MAKE_WITH(&x, .group = group.vector), RK_ESHAPE, "'group' adds up to 5");
    matrix_set(&group, 1, 0, -1);
    ASSERT_NOT_MADE(MAKE_WITH(&x, .group = group.vector), RK_EDATA, "'group'", "row 1", "-1");
    ASSERT_NOT_MADE(MAKE_WITH(&x, .columns = (rk_column[]){{"t", few.vector}, {0}}), RK_ESHAPE,
                    "'t' has 3 rows");
    ASSERT_NOT_MADE(MAKE(&x, .offset = huge.vector), RK_EDATA, "'offset'", "row 1", "1e+300");
    ASSERT_NOT_MADE(MAKE(&x, .offset = few.vector), RK_ESHAPE, "'offset' has 3 rows");
    ASSERT_NOT_MADE(MAKE(&x, .max_bin = 1), RK_EINVAL, "'max_bin' is 1");
    ASSERT_NOT_MADE(MAKE(&x, .max_bin = 65537), RK_EINVAL, "'max_bin' is 65537");
    ASSERT_NOT_MADE(MAKE(&x, .features = (rk_feature_info[2]){[1] = {NULL, true, 65536, NULL}}),
                    RK_EINVAL, "feature 1", "65536");
    ASSERT_NOT_MADE(MAKE(&x, .interrupted = at_once), RK_EINTERRUPTED);
    ASSERT_NOT_MADE(MAKE(&group, 0), RK_ETYPE, "'values'");
    ASSERT_NOT_MADE(rk_dataset_new(x.context, NULL, NULL), RK_EINVAL, "'features' is NULL");
    ASSERT_NOT_MADE(rk_dataset_new(NULL, NULL, NULL), RK_EINVAL, "'context' is NULL");
    ASSERT_NOT_MADE(rk_dataset_from_batches(x.context, 0, next_batch, NULL, NULL), RK_EINVAL,
                    "'batches' is 0");
    matrix *all[] = {&x, &few, &negative, &huge, &group};
    for (int k = 0; k < COUNT(all); k++)
        matrix_free(all[k]);
}
END_TEST

START_TEST(bad_sparse_rows_are_named)
{
    const struct {
        double starts[4], columns[4];
        const char *row, *rule, *got;
    } bad[] = {{{1, 2, 3, 4}, {0, 1, 0, 1}, "row 0", "'row_starts'", "got 1"},
               {{0, 2, 1, 4}, {0, 1, 0, 1}, "row 2", "'row_starts'", "got 1"},
               {{0, 2, 9, 4}, {0, 1, 0, 1}, "row 2", "'row_starts'", "got 9"},
               {{0, -5, 2, 4}, {0, 1, 0, 1}, "row 1", "'row_starts'", "got -5"},
               {{0, 2, 2, 3}, {0, 1, 0, 1}, "row 3", "must end", "got 3"},
               {{0, 2, 2, 4}, {0, 1, 0, 5}, "row 2", "'columns'", "got 5"},
               {{0, 2, 2, 4}, {-1, 1, 0, 1}, "row 0", "'columns'", "got -1"},
               {{0, 2, 2, 4}, {0, 1, 3, 3}, "row 2", "repeated", "got 3"}};
    for (int k = 0; k < COUNT(bad); k++) {
        raw_rows raw = {with_values(RK_F32, 4, bad[k].columns),
                        with_values(RK_I64, 4, bad[k].starts),
                        with_values(RK_I32, 4, bad[k].columns),
                        {0}};
        rk_features features = {sizeof features, raw.values.vector, raw.row_starts.vector,
                                raw.columns.vector, .width = 5};
        ASSERT_NOT_MADE(rk_dataset_new(test_context(), &features, NULL), RK_EDATA, bad[k].row,
                        bad[k].rule, bad[k].got);
        features.width = 0;
        ASSERT_NOT_MADE(rk_dataset_new(test_context(), &features, NULL), RK_ESHAPE, "'width' is 0");
        raw_rows_free(&raw);
    }
}
END_TEST

static rk_status growing_batch(void *user, int64_t index, rk_features *features)
{
    ((source *)user)->starts[2] += index;
    return next_batch(user, index, features);
}

START_TEST(batches_must_not_change)
{
    matrix x = matrix_new(test_context(), "x", RK_F32, 40, 2, OWNED);
    source from = {.x = &x, .starts = {0, 10, 20}};
    ASSERT_NOT_MADE(rk_dataset_from_batches(x.context, 2, growing_batch, &from, NULL), RK_ESHAPE,
                    "batch 1 had 11 rows, and now has 12");
    raw_rows_free(&from.raw);
    matrix_free(&x);
}
END_TEST

static rk_status kept_batch(void *user, int64_t index, rk_features *features)
{
    *features = ((raw_rows *)user)[index].features;
    return RK_OK;
}

/* One dense batch on the devices; then a sparse and a dense one that become cells, or entries. */
START_TEST(every_step_may_fail)
{
    for (sweep s = {.name = "dataset"}; sweep_next(&s);) {
        matrix x = matrix_new(s.context, "x", RK_F32, 12, 2, OWNED);
        matrix w = some_weights(s.context, RK_F32, 12, BORROWED);
        if (_i == 2)
            thin_out(&x, 12);
        raw_rows parts[] = {
            raw_rows_new(s.context, &x, 0, _i ? 5 : 12, _i, _i ? OWNED : DEVICE_OFFSET),
            raw_rows_new(s.context, &x, 5, 12, false, BORROWED)};
        const rk_feature_info features[2] = {{.categorical = true}};
        const rk_targets targets = {sizeof targets, .label = w.vector, .weight = w.vector};
        const rk_dataset_options options = {sizeof options, 4, features, &targets,
                                            .offset = w.vector};
        rk_dataset *data;
        SWEEP_MADE(&s, data,
                   rk_dataset_from_batches(s.context, _i ? 2 : 1, kept_batch, parts, &options));
        ASSERT(!data->binned.cells == (_i == 2), "the case misses its form");
        check_bins(data, &x, &w);
        rk_dataset_free(data);
        raw_rows_free(&parts[0]);
        raw_rows_free(&parts[1]);
        matrix_free(&x);
        matrix_check_and_free(&w);
    }
}
END_TEST

/* One batch is copied to the devices. Beside an empty one, it is streamed. */
START_TEST(every_step_of_an_upload_may_fail)
{
    for (sweep s = {.name = "upload"}; sweep_next(&s);) {
        matrix x = matrix_new(s.context, "x", RK_F32, 256, 1, OWNED);
        raw_rows parts[] = {raw_rows_new(s.context, &x, 0, 256, false, OWNED),
                            raw_rows_new(s.context, &x, 256, 256, false, BORROWED)};
        const rk_dataset_options options = {.size = sizeof options, .max_bin = 2};
        rk_dataset *data;
        SWEEP_MADE(&s, data,
                   rk_dataset_from_batches(s.context, 1 + _i, kept_batch, parts, &options));
        ASSERT(test_counters(s.context, NULL).to_device_bytes >= 256 * sizeof(float),
               "nothing was sent");
        check_bins(data, &x, NULL);
        rk_dataset_free(data);
        raw_rows_free(&parts[0]);
        raw_rows_free(&parts[1]);
        matrix_free(&x);
    }
}
END_TEST

void add_target_and_failure_tests(void)
{
    add_test(targets_are_copied);
    add_test(bad_targets_and_options_are_named);
    add_test(bad_sparse_rows_are_named);
    add_test(batches_must_not_change);
    add_loop_test(every_step_may_fail, 3);
    if (!test_on("cpu"))
        add_loop_test(every_step_of_an_upload_may_fail, 2);
}
