/* The predictor, against a plain walk of the trees. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "matrix.h"
#include "random_model.h"
#include "sweep.h"

enum { ROWS = 150 };

/* Few and many features, with and without sets; deep trees; enough nodes for several passes; and
 * nearly the most questions that a block of rows can stage. */
static const model_shape shapes[] = {
    {"reg:squarederror", NULL, 5, 1, 19, 12, false, false},
    {"binary:logistic", NULL, 8, 1, 21, 40, true, false},
    {"count:poisson", NULL, 400, 1, 27, 60, false, false},
    {"reg:squarederror", NULL, 400, 2, 17, 60, true, false},
    {"multi:softprob", "num_class=3", 7, 3, 11, 9, true, false},
    {"multi:softmax", "num_class=4", 6, 4, 18, 9, true, true},
    {"reg:squarederror", NULL, 9, 1, 43, 1500, false, false},
    {"reg:squarederror", NULL, 400, 1, 43, 1500, false, false},
    {"reg:squarederror", NULL, 120, 1, 50, 100, true, false},
    {"reg:squarederror", NULL, 3, 2, 0, 1, false, false},
};

#define OPTIONS(...) (&(rk_predict_options){.size = sizeof(rk_predict_options), __VA_ARGS__})
#define FEATURES(...) (&(rk_features){.size = sizeof(rk_features), __VA_ARGS__})

typedef struct fixture {
    const model_shape *shape;
    rk_context *context;
    rk_model *model;
    rk_predictor *predictor;
    float *rows, *margins;
    rk_vector *values, *out;
} fixture;

static fixture fixture_new(const model_shape *shape, rk_context *context)
{
    fixture f = {.shape = shape, .context = context, .model = random_model(shape, 1)};
    f.predictor = ASSERT_MADE(rk_predictor_new(context, f.model));
    f.rows = random_rows(shape, ROWS, 2);
    f.margins = plain_margins(f.model, f.rows, ROWS);
    f.values = ASSERT_MADE(rk_vector_wrap(context, RK_F32, ROWS, shape->width, f.rows, NULL));
    f.out = ASSERT_MADE(rk_vector_new(context, RK_F32, ROWS, shape->outputs, NULL));
    return f;
}

static void fixture_free(fixture *f)
{
    rk_vector_free(f->values);
    rk_vector_free(f->out);
    rk_predictor_free(f->predictor);
    rk_model_free(f->model);
    free(f->rows);
    free(f->margins);
}

static void expect(rk_vector *vector, const void *want)
{
    const rk_vector_info info = vector_info(vector);
    void *got = test_zeros(info.rows * info.width, 4);
    ASSERT_OK(rk_vector_gather(vector, 0, info.rows, got));
    ASSERT(memcmp(got, want, 4 * (size_t)(info.rows * info.width)) == 0, "the results differ");
    free(got);
}

static void expect_margins(const fixture *f, const rk_features *features)
{
    ASSERT_OK(rk_vector_fill(f->out, NAN));
    ASSERT_OK(rk_predict(f->predictor, features, f->out, OPTIONS(.kind = RK_PREDICT_MARGINS)));
    expect(f->out, f->margins);
}

START_TEST(dense_rows_in_any_memory)
{
    fixture f = fixture_new(&shapes[_i], test_context());
    for (int where = 0; where < STORAGES; where++) {
        const rk_type type = (where + _i) % 2 ? RK_F64 : RK_F32;
        matrix x = matrix_new(f.context, "x", type, ROWS, f.shape->width, where);
        /* A double that is just below a threshold still rounds to it. */
        for (int64_t at = 0; at < x.rows * x.width; at++)
            x.expected[at] = f.rows[at] * (type == RK_F64 ? 1 - 1e-9 : 1);
        ASSERT_OK(matrix_scatter(&x, 0, ROWS));
        expect_margins(&f, FEATURES(.values = x.vector));
        matrix_free(&x);
    }
    for (int64_t at = 0; at < ROWS * f.shape->width; at++)
        f.rows[at] = isnan(f.rows[at]) && at % 2 ? -999 : f.rows[at];
    expect_margins(&f, FEATURES(.values = f.values, .has_missing = 1, .missing = -999));
    fixture_free(&f);
}
END_TEST

START_TEST(the_host_predicts_when_asked)
{
    fixture f = fixture_new(&shapes[4], test_context());
    const rk_run_options on_host = {.size = sizeof on_host, .flags = RK_ON_HOST};
    ASSERT_OK(rk_vector_fill(f.out, NAN));
    move_to_devices(f.out, NULL);
    ASSERT_OK(rk_predict(f.predictor, FEATURES(.values = f.values), f.out,
                         OPTIONS(.kind = RK_PREDICT_MARGINS, .run = &on_host)));
    expect(f.out, f.margins);
    fixture_free(&f);
}
END_TEST

static rk_vector *indices(rk_context *context, const int64_t *values, int64_t count, bool narrow)
{
    rk_vector *vector =
        ASSERT_MADE(rk_vector_new(context, narrow ? RK_I32 : RK_I64, count, 1, NULL));
    int32_t *halves = test_zeros(count, sizeof *halves);
    for (int64_t at = 0; at < count; at++)
        halves[at] = (int32_t)values[at];
    ASSERT_OK(rk_vector_scatter(vector, 0, count, narrow ? (void *)halves : values));
    free(halves);
    return vector;
}

START_TEST(sparse_rows_leave_out_what_is_missing)
{
    fixture f = fixture_new(&shapes[_i], test_context());
    const int64_t width = f.shape->width;
    int64_t starts[ROWS + 1] = {0}, *columns = test_zeros(ROWS * width, 8), count = 0;
    for (int64_t at = 0; at < width; at++)
        f.rows[at] = NAN;
    free(f.margins);
    f.margins = plain_margins(f.model, f.rows, ROWS);
    for (int64_t at = 0; at < ROWS * width; at++) {
        columns[count] = at % width;
        f.rows[count] = f.rows[at];
        starts[at / width + 1] = count += !isnan(f.rows[at]);
    }
    const rk_features sparse = {.size = sizeof sparse,
                                .values =
                                    ASSERT_MADE(rk_vector_new(f.context, RK_F32, count, 1, NULL)),
                                .row_starts = indices(f.context, starts, ROWS + 1, _i % 2),
                                .columns = indices(f.context, columns, count, _i % 3),
                                .width = width};
    ASSERT_OK(rk_vector_scatter(sparse.values, 0, count, f.rows));
    expect_margins(&f, &sparse);
    move_to_devices(sparse.values, NULL);
    expect_margins(&f, &sparse);
    rk_vector_free(sparse.values);
    rk_vector_free(sparse.row_starts);
    rk_vector_free(sparse.columns);
    free(columns);
    fixture_free(&f);
}
END_TEST

START_TEST(leaves_offsets_and_ranges_of_rounds)
{
    fixture f = fixture_new(&shapes[_i], test_context());
    const int64_t begin = 2, end = f.shape->rounds - 1, outputs = f.shape->outputs;
    const int64_t trees = (end - begin) * (f.shape->vector_leaves ? 1 : outputs);
    matrix offset = matrix_new(f.context, "offset", RK_F64, ROWS, outputs, BORROWED_COLUMNS);
    int32_t *want = test_zeros(ROWS * trees, sizeof *want);
    for (int64_t at = 0; at < ROWS * outputs; at++)
        f.margins[at] =
            (float)model_info(f.model).intercept[at % outputs] + (float)offset.expected[at];
    walk_plainly(f.model, f.rows, ROWS, begin, end, f.margins, want);
    const rk_features *features = FEATURES(.values = f.values);
    ASSERT_OK(rk_predict(
        f.predictor, features, f.out,
        OPTIONS(.kind = RK_PREDICT_MARGINS, .begin = begin, .end = end, .offset = offset.vector)));
    expect(f.out, f.margins);

    walk_plainly(f.model, f.rows, ROWS, end, end + 1, f.margins, NULL);
    ASSERT_OK(
        rk_predict(f.predictor, features, f.out, OPTIONS(.kind = RK_PREDICT_ADD, .begin = end)));
    expect(f.out, f.margins);

    rk_vector *leaves = ASSERT_MADE(rk_vector_new(f.context, RK_I32, ROWS, trees, NULL));
    const rk_predict_options *options =
        OPTIONS(.kind = RK_PREDICT_LEAVES, .begin = begin, .end = end);
    ASSERT_OK(rk_predict(f.predictor, features, leaves, options));
    expect(leaves, want);
    ASSERT_OK(rk_predict_row(f.predictor, f.rows, f.shape->width, want + trees, options));
    ASSERT(memcmp(want, want + trees, 4 * (size_t)trees) == 0, "one row's leaves differ");
    rk_vector_free(leaves);
    matrix_check_and_free(&offset);
    free(want);
    fixture_free(&f);
}
END_TEST

static double linked(const model_shape *shape, const float *margins, int k)
{
    int best = 0;
    double sum = 0;
    for (int c = 0; c < shape->outputs; c++) {
        best = margins[c] > margins[best] ? c : best;
        sum += exp((double)margins[c]);
    }
    const double odds = exp((double)margins[k]);
    return !strcmp(shape->objective, "binary:logistic")  ? odds / (1 + odds)
           : !strcmp(shape->objective, "count:poisson")  ? odds
           : !strcmp(shape->objective, "multi:softprob") ? odds / sum
           : !strcmp(shape->objective, "multi:softmax")  ? (double)best
                                                         : margins[k];
}

START_TEST(values_have_the_link_in_batches_and_in_single_rows)
{
    fixture f = fixture_new(&shapes[_i], test_context());
    const int outputs = f.shape->outputs;
    const int width = strcmp(f.shape->objective, "multi:softmax") != 0 ? outputs : 1;
    float *values = predict_rows(f.context, f.model, f.rows, ROWS, RK_PREDICT_VALUES), one[4];
    for (int row = 0; row < ROWS; row++) {
        const float *x = f.rows + row * f.shape->width, *margins = f.margins + row * outputs;
        ASSERT_OK(rk_predict_row(f.predictor, x, f.shape->width, one,
                                 OPTIONS(.kind = RK_PREDICT_MARGINS)));
        ASSERT(memcmp(one, margins, 4 * (size_t)outputs) == 0, "row %d's margins differ", row);
        ASSERT_OK(rk_predict_row(f.predictor, x, f.shape->width, one, NULL));
        for (int k = 0; k < width; k++) {
            const double want = linked(f.shape, margins, k), close = 1e-6 * fabs(want);
            ASSERT(fabs(values[row * width + k] - want) <= close && fabs(one[k] - want) <= close,
                   "row %d: %g and %g, expected %g", row, values[row * width + k], one[k], want);
        }
    }
    free(values);
    fixture_free(&f);
}
END_TEST

START_TEST(a_chain_of_100001_nodes_predicts_saves_and_loads)
{
    enum { NODES = 100001 };
    static int32_t left[NODES], right[NODES], feature[NODES];
    static float threshold[NODES], value[NODES];
    static uint8_t missing_left[NODES];
    for (int32_t n = 0; n < NODES; n++) {
        left[n] = n % 2 || n == NODES - 1 ? -1 : n + 1;
        right[n] = left[n] < 0 ? -1 : n + 2;
        threshold[n] = value[n] = (float)n;
    }
    rk_model *model =
        random_model(&(model_shape){"reg:squarederror", NULL, 1, 1, 0, 1, false, false}, 1);
    const rk_tree_arrays chain = {sizeof chain, NODES, left, right, feature, threshold,
                                  missing_left, value, NULL, NULL,  NULL,    NULL};
    ASSERT_OK(rk_model_add_tree(model, &chain));
    size_t count;
    void *bytes = ASSERT_MADE(rk_model_to_bytes(model, &count));
    rk_model *loaded = ASSERT_MADE(rk_model_from_bytes(bytes, count, NULL));
    float x[] = {-1, 76, 99997, NAN};
    const float want[] = {1, 79, 99999, 100000}, start = (float)model_info(model).intercept[0];
    float *got = predict_rows(test_context(), loaded, x, COUNT(x), RK_PREDICT_VALUES);
    for (int row = 0; row < COUNT(x); row++)
        ASSERT(got[row] == start + want[row], "row %d: %g", row, got[row]);
    free(got);
    free(bytes);
    rk_model_free(model);
    rk_model_free(loaded);
}
END_TEST

/* The sets end on either side of the longest that a block of rows takes. */
START_TEST(sets_of_any_length)
{
    const int32_t last = 95 + _i;
    const int32_t left[] = {1, -1, -1}, right[] = {2, -1, -1}, feature[] = {1, 0, 0},
                  starts[] = {0, 2, 2, 2}, categories[] = {3, last};
    const float zeros[3] = {0}, value[] = {0, -1, 1};
    const uint8_t missing_left[] = {1, 0, 0};
    rk_objective *objective = ASSERT_MADE(rk_objective_new("reg:squarederror", NULL));
    const rk_feature_info features[] = {{0}, {.categorical = true, .categories = ROWS}};
    const double start = 0.5;
    const rk_model_info info = {.size = sizeof info,
                                .objective = objective,
                                .width = 2,
                                .outputs = 1,
                                .features = features,
                                .intercept = &start};
    rk_model *model = ASSERT_MADE(rk_model_new(&info));
    rk_objective_free(objective);
    const rk_tree_arrays stump = {sizeof stump, 3,     left, right, feature, zeros,
                                  missing_left, value, NULL, NULL,  starts,  categories};
    ASSERT_OK(rk_model_add_tree(model, &stump));
    float x[ROWS][2] = {{0}};
    for (int row = 0; row < ROWS; row++)
        x[row][1] = (float)row;
    float *got = predict_rows(test_context(), model, x[0], ROWS, RK_PREDICT_MARGINS);
    for (int row = 0; row < ROWS; row++)
        ASSERT(got[row] == start + (row == 3 || row == last ? 1 : -1), "row %d: %g", row, got[row]);
    free(got);
    rk_model_free(model);
}
END_TEST

static void *predict_often(void *shared)
{
    fixture f = *(fixture *)shared;
    f.out = ASSERT_MADE(rk_vector_new(f.context, RK_F32, ROWS, f.shape->outputs, NULL));
    for (int turn = 0; turn < 10; turn++)
        expect_margins(&f, FEATURES(.values = f.values));
    rk_vector_free(f.out);
    return NULL;
}

START_TEST(threads_share_a_predictor_that_outlives_its_model)
{
    fixture f = fixture_new(&shapes[4], test_context());
    rk_model_free(f.model);
    f.model = NULL;
    pthread_t threads[4];
    for (int t = 0; t < COUNT(threads); t++)
        ck_assert_int_eq(pthread_create(&threads[t], NULL, predict_often, &f), 0);
    for (int t = 0; t < COUNT(threads); t++)
        pthread_join(threads[t], NULL);
    fixture_free(&f);
}
END_TEST

START_TEST(bad_arguments_are_named)
{
    fixture f = fixture_new(&shapes[0], test_context());
    const rk_features *features = FEATURES(.values = f.values);
    ASSERT_FAILS(rk_predict(f.predictor, FEATURES(.values = f.out), f.out, NULL), RK_ESHAPE,
                 "1 features", "has 5");
    ASSERT_FAILS(rk_predict(f.predictor, features, f.values, NULL), RK_ESHAPE, "'out'", "of 1");
    ASSERT_FAILS(rk_predict(f.predictor, features, NULL, NULL), RK_EINVAL, "'out'");
    ASSERT_FAILS(rk_predict(f.predictor, features, f.out, OPTIONS(.end = 20)), RK_EINVAL, "20",
                 "19");
    ASSERT_FAILS(rk_predict(f.predictor, features, f.out, OPTIONS(.begin = -1)), RK_EINVAL, "-1");
    ASSERT_FAILS(rk_predict(f.predictor, features, f.out, OPTIONS(.kind = RK_PREDICT_LEAVES)),
                 RK_ETYPE, "int32");
    ASSERT_FAILS(rk_predict(f.predictor, features, f.out, OPTIONS(.offset = f.values)), RK_ESHAPE,
                 "'offset'");
    matrix offset = matrix_new(f.context, "offset", RK_F32, ROWS, 1, OWNED);
    matrix_set(&offset, 7, 0, INFINITY);
    ASSERT_FAILS(rk_predict(f.predictor, features, f.out, OPTIONS(.offset = offset.vector)),
                 RK_EDATA, "row 7", "'offset'", "inf");
    ASSERT_FAILS(rk_predict_row(f.predictor, f.rows, 4, f.margins, NULL), RK_ESHAPE, "4 features");
    matrix_free(&offset);
    fixture_free(&f);
}
END_TEST

START_TEST(every_step_may_fail)
{
    for (sweep s = {.name = "predict"}; sweep_next(&s);) {
        fixture f = fixture_new(&shapes[5], s.context);
        rk_vector *classes = ASSERT_MADE(rk_vector_new(s.context, RK_F32, ROWS, 1, NULL));
        SWEEP(&s, rk_predict(f.predictor, FEATURES(.values = f.values), classes,
                             OPTIONS(.offset = f.out)));
        expect_margins(&f, FEATURES(.values = f.values));
        rk_vector_free(classes);
        fixture_free(&f);
    }
}
END_TEST

void add_tests(void)
{
    add_loop_test(dense_rows_in_any_memory, COUNT(shapes));
    add_loop_test(sparse_rows_leave_out_what_is_missing, COUNT(shapes));
    add_loop_test(leaves_offsets_and_ranges_of_rounds, COUNT(shapes) - 1);
    add_loop_test(values_have_the_link_in_batches_and_in_single_rows, COUNT(shapes));
    add_test(the_host_predicts_when_asked);
    add_test(a_chain_of_100001_nodes_predicts_saves_and_loads);
    add_loop_test(sets_of_any_length, 2);
    add_test(threads_share_a_predictor_that_outlives_its_model);
    add_test(bad_arguments_are_named);
    add_test(every_step_may_fail);
}
