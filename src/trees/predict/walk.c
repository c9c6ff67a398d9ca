/* The kernels that take rows through a forest, and their launches. */
#include "walk.h"

#include "../data/raw_arguments.h"
#include "block.h"

#define EITHER(declare, type, name) RK_OPTIONAL(declare(type, name), 0)
#define BOUND(span) ((span).data != (span).spare)
#define ROW_OF(span, row) \
    (BOUND(span) ? (span).data + ((row) - (span).begin) * (span).row_stride : NULL)

/* One of the last three is bound. */
#define WALK_ARGS                                                                            \
    RK_TABLE_IN(uint64_t, table), RK_PARAM(float, missing), RK_PARAM(int64_t, begin),        \
        RK_PARAM(int64_t, end), EITHER(RK_OUT, float, margin), EITHER(RK_INOUT, float, sum), \
        EITHER(RK_OUT, int32_t, leaves)

/* An absent vector's strides are 0. */
#define WALK_OF(row)                                                                               \
    {                                                                                              \
        table.data, row, begin, end, BOUND(margin) ? ROW_OF(margin, rk_row) : ROW_OF(sum, rk_row), \
            ROW_OF(leaves, rk_row), margin.col_stride + sum.col_stride + leaves.col_stride         \
    }

#define DENSE_ARGS EITHER(RK_IN, float, floats), EITHER(RK_IN, double, doubles), WALK_ARGS
#define DENSE_ROW                                                    \
    {                                                                \
        ROW_OF(floats, rk_row), ROW_OF(doubles, rk_row), NULL, NULL, \
            floats.col_stride + doubles.col_stride, 0, 0, missing    \
    }

RK_INDEXED_KERNEL(rk_walk_dense, DENSE_ARGS)
{
    const rk_raw_row row = DENSE_ROW;
    const rk_walk walk = WALK_OF(row);
    rk_walk_row(&walk, BOUND(margin), RK_WALK_FLOATS);
}

/* A row of the range is the first of a block. */
RK_INDEXED_KERNEL(rk_walk_blocks, DENSE_ARGS, RK_PARAM(int64_t, rows), RK_PARAM(int64_t, block))
{
    const rk_raw_row row = DENSE_ROW;
    const rk_walk walk = WALK_OF(row);
    rk_walk_block(&walk, rows - rk_row < block ? rows - rk_row : block,
                  floats.row_stride + doubles.row_stride,
                  margin.row_stride + sum.row_stride + leaves.row_stride, BOUND(margin));
}

RK_INDEXED_KERNEL(rk_walk_sparse, EITHER(RK_TABLE_IN, float, floats),
                  EITHER(RK_TABLE_IN, double, doubles), EITHER(RK_TABLE_IN, int32_t, starts),
                  EITHER(RK_TABLE_IN, int64_t, long_starts), EITHER(RK_TABLE_IN, int32_t, columns),
                  EITHER(RK_TABLE_IN, int64_t, long_columns), WALK_ARGS)
{
    const int64_t first = BOUND(starts) ? RK_AT(starts, rk_row) : RK_AT(long_starts, rk_row);
    const int64_t last = BOUND(starts) ? RK_AT(starts, rk_row + 1) : RK_AT(long_starts, rk_row + 1);
    const rk_raw_row row = {ROW_OF(floats, first),
                            ROW_OF(doubles, first),
                            ROW_OF(columns, first),
                            ROW_OF(long_columns, first),
                            floats.row_stride + doubles.row_stride,
                            columns.row_stride + long_columns.row_stride,
                            last - first,
                            missing};
    const rk_walk walk = WALK_OF(row);
    rk_walk_row(&walk, BOUND(margin), RK_WALK_SPARSE);
}

RK_KERNEL(rk_start_margins, RK_COLUMN_IN(double, intercept),
          RK_OPTIONAL(RK_CONVERTED(RK_IN(float, offset)), 0), RK_OUT(float, margin))
{
    RK_REQUIRE(rk_isfinitef(offset), offset, "'offset' must be finite in float32");
    *margin = (float)intercept + offset;
}

#if RK_HOST_CODE

#include "predict.h"

/* On the CPU, every row passes through about this many nodes' trees before any sees later ones, so
 * that they stay in the second-level cache. Too few rows would not repay the launches. */
enum { CACHED_NODES = 1 << 15, FEW_ROWS = 64 };
enum { LEAST_BLOCK = 64, WIDEST_BLOCK_LEAF = 4 };

/* How many rows go through a tree together; 1 for a row at a time. Blocks need SIMD of 8 lanes,
 * and gain nothing where long sets or wide leaves make the work. */
static int64_t block_rows(const rk_forest *forest, const rk_raw_features *raw)
{
    const rk_forest_header *header = (const rk_forest_header *)forest->words;
    const rk_context_info info = rk_context_info_of(raw->context);
    if (raw->row_starts || !header->staged || raw->rows < LEAST_BLOCK ||
        forest->longest_set > RK_BLOCK_SET_WORDS || header->leaf_width > WIDEST_BLOCK_LEAF ||
        strcmp(info.cpu_level, "baseline") == 0)
        return 1;
    const int64_t fitting = RK_BLOCK_KEYS / (header->slots + 1) / 16 * 16,
                  share = (raw->rows / info.threads / LEAST_BLOCK + 1) * LEAST_BLOCK;
    const int64_t block = fitting < share ? fitting : share;
    return block < RK_BLOCK_ROWS ? block : RK_BLOCK_ROWS;
}

static rk_status launch(const rk_forest *forest, const rk_raw_features *raw, int64_t begin,
                        int64_t end, int64_t block, rk_prediction kind, rk_vector *out,
                        const rk_run_options *options)
{
    const rk_range rows = {0, raw->rows, block};
#define LAUNCH(kernel, ...)                                                        \
    RK_TRANSFORM_WITH(raw->context, options, kernel, rows, .table = forest->table, \
                      .missing = raw->missing, .begin = begin, .end = end,         \
                      .margin = kind == RK_PREDICT_MARGINS ? out : NULL,           \
                      .sum = kind == RK_PREDICT_ADD ? out : NULL,                  \
                      .leaves = kind == RK_PREDICT_LEAVES ? out : NULL,            \
                      .floats = rk_if_type(raw->values, RK_F32),                   \
                      .doubles = rk_if_type(raw->values, RK_F64), __VA_ARGS__)
    if (block > 1)
        return LAUNCH(rk_walk_blocks, .rows = raw->rows, .block = block);
    if (!raw->row_starts)
        return LAUNCH(rk_walk_dense, );
    return LAUNCH(rk_walk_sparse, .starts = rk_if_type(raw->row_starts, RK_I32),
                  .long_starts = rk_if_type(raw->row_starts, RK_I64),
                  .columns = rk_if_type(raw->columns, RK_I32),
                  .long_columns = rk_if_type(raw->columns, RK_I64));
#undef LAUNCH
}

rk_status rk_forest_walk(const rk_forest *forest, const rk_raw_features *raw, int64_t begin,
                         int64_t end, rk_prediction kind, rk_vector *out, rk_run_options options)
{
    /* Every device would need all of the sparse values, so they are read where they lie. */
    options.flags |= raw->row_starts ? raw->flags : 0;
    options.label = options.label ? options.label : "predict";
    const bool on_cpu = options.flags & RK_ON_HOST || rk_context_info_of(raw->context).devices == 0;
    const int64_t block = on_cpu ? block_rows(forest, raw) : 1;
    int64_t step = end - begin;
    if (on_cpu && block == 1 && forest->nodes > CACHED_NODES && raw->rows > FEW_ROWS &&
        kind != RK_PREDICT_LEAVES)
        step =
            (CACHED_NODES * forest->rounds / forest->nodes / RK_SIDE_BY_SIDE + 1) * RK_SIDE_BY_SIDE;
    do {
        const int64_t stop = end - begin > step ? begin + step : end;
        RK_TRY(launch(forest, raw, begin, stop, block, kind, out, &options));
        kind = RK_PREDICT_ADD;
        begin = stop;
    } while (begin < end);
    return RK_OK;
}

rk_status rk_margins_start(rk_vector *margin, const double *intercept, rk_vector *offset,
                           const rk_run_options *options)
{
    const rk_vector_info info = rk_info_of(margin);
    rk_run_options labelled = options ? *options : (rk_run_options){.size = sizeof labelled};
    labelled.label = "margins";
    rk_vector *start = NULL;
    rk_status status =
        rk_make_table(info.context, RK_F64, info.width, 1, "intercept", intercept, &start);
    if (status == RK_OK)
        status = RK_TRANSFORM_WITH(info.context, &labelled, rk_start_margins, rk_rows(0, info.rows),
                                   .intercept = start, .offset = offset, .margin = margin);
    rk_vector_free(start);
    return status;
}

rk_status rk_forest_features(const rk_features *features, const rk_context *context, int32_t width,
                             rk_raw_features *raw)
{
    RK_TRY(rk_raw_features_read(features, "predict", raw));
    if (raw->context != context)
        return rk_fail(RK_EINVAL, "predict: the features belong to another context");
    if (raw->width != width)
        return rk_fail(RK_ESHAPE, "predict: there are %d features, and the model has %d",
                       raw->width, width);
    return raw->row_starts ? rk_raw_features_check(raw, "predict", 0) : RK_OK;
}

#endif
