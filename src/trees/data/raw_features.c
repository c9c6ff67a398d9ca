#include "raw_arguments.h"

enum { START_FLAW = 1, END_FLAW, RANGE_FLAW, ORDER_FLAW };

/* `flaw` and `value` mean something when it runs on the flawed row alone. */
RK_INDEXED_KERNEL(rk_check_sparse_rows, RK_PARAM(int64_t, rows), RK_PARAM(int64_t, stored),
                  RK_PARAM(int64_t, width), RK_RAW_INDICES(RK_TABLE_IN, row_starts),
                  RK_RAW_INDICES(RK_TABLE_IN, columns), RK_FOLD_MIN(int64_t, row),
                  RK_FOLD_MAX(int64_t, flaw), RK_FOLD_MAX(int64_t, value))
{
    const int64_t begin = RK_RAW_INDEX(row_starts, rk_row);
    const int64_t end = rk_row < rows ? RK_RAW_INDEX(row_starts, rk_row + 1) : stored;
    int64_t found = 0, culprit = begin;
    if (rk_row ? begin < RK_RAW_INDEX(row_starts, rk_row - 1) || begin > stored : begin != 0)
        found = START_FLAW;
    else if (rk_row == rows && begin != stored)
        found = END_FLAW;
    for (int64_t k = begin, last = -1; !found && k >= 0 && k < end && end <= stored; k++) {
        culprit = RK_RAW_INDEX(columns, k);
        found = culprit < 0 || culprit >= width ? RANGE_FLAW : culprit <= last ? ORDER_FLAW : 0;
        last = culprit;
    }
    if (found) {
        *row = rk_row;
        *flaw = found;
        *value = culprit;
    }
}

#if RK_HOST_CODE

#include <inttypes.h>
#include <math.h>

static rk_status read_sparse(const rk_features *given, const char *caller, rk_raw_features *raw)
{
    RK_TRY(rk_expect_vector(raw->context, caller, "values", given->values, RK_REALS, 1));
    RK_TRY(rk_expect_vector(raw->context, caller, "row_starts", given->row_starts, RK_INDICES, 1));
    RK_TRY(rk_expect_vector(raw->context, caller, "columns", given->columns, RK_INDICES, 1));
    raw->rows = rk_info_of(given->row_starts).rows - 1;
    if (raw->rows < 0)
        return rk_fail(RK_ESHAPE, "%s: 'row_starts' is empty; it needs one more than the rows",
                       caller);
    if (rk_info_of(given->columns).rows != raw->stored)
        return rk_fail(RK_ESHAPE, "%s: 'columns' has %" PRId64 " rows, and 'values' has %" PRId64,
                       caller, rk_info_of(given->columns).rows, raw->stored);
    if (given->width < 1 || given->width > RK_MAX_WIDTH)
        return rk_fail(RK_ESHAPE, "%s: 'width' is %" PRId64 "; expected 1 to %d", caller,
                       given->width, RK_MAX_WIDTH);
    raw->width = (int32_t)given->width;
    return RK_OK;
}

rk_status rk_raw_features_read(const rk_features *features, const char *caller,
                               rk_raw_features *raw)
{
    rk_features given;
    if (!features)
        return rk_fail(RK_EINVAL, "%s: 'features' is NULL", caller);
    RK_TRY(rk_read_sized(&given, sizeof given, features, "rk_features"));
    const rk_vector_info info = rk_info_of(given.values);
    const bool sparse = given.row_starts || given.columns;
    /* Sparse rows are read as tables, which no device could stream. */
    const bool on_device = info.borrowed ? info.home != RK_HOST : info.distributed && !sparse;
    *raw = (rk_raw_features){.context = info.context,
                             .values = given.values,
                             .row_starts = given.row_starts,
                             .columns = given.columns,
                             .rows = info.rows,
                             .stored = info.rows * info.width,
                             .width = (int32_t)info.width,
                             .missing = given.has_missing ? (float)given.missing : NAN,
                             .flags = on_device ? 0 : RK_ON_HOST};
    return sparse ? read_sparse(&given, caller, raw)
                  : rk_expect_vector(info.context, caller, "values", given.values, RK_REALS, 0);
}

rk_status rk_transform_raw(const rk_raw_features *raw, const rk_kernel *kernel, rk_range range,
                           const void *args)
{
    const rk_vector_info info = rk_info_of(raw->values);
    /* Without the granularity, shards at explicit offsets could not be streamed. */
    const rk_distribution own = {.size = sizeof own, .granularity = 1, .offsets = info.offsets};
    const bool sharded = raw->streamed || (!raw->flags && !info.borrowed);
    const rk_run_options options = {
        .size = sizeof options, .flags = raw->flags, .distribution = sharded ? &own : NULL};
    return rk_transform(raw->context, kernel, range, args, &options);
}

typedef struct finding {
    int64_t row, flaw, value;
} finding;

static rk_status find_flaw(const rk_raw_features *raw, rk_range rows, finding *found)
{
    return RK_TRANSFORM_RAW(raw, rk_check_sparse_rows, rows, .rows = raw->rows,
                            .stored = raw->stored, .width = raw->width,
                            RK_BIND_RAW_INDICES(raw, row_starts), RK_BIND_RAW_INDICES(raw, columns),
                            .row = &found->row, .flaw = &found->flaw, .value = &found->value);
}

rk_status rk_raw_features_check(const rk_raw_features *raw, const char *caller, int64_t first_row)
{
    static const char *const rules[] = {
        [START_FLAW] = "'row_starts' must ascend from 0 to the number of values",
        [END_FLAW] = "'row_starts' must end with the number of values",
        [RANGE_FLAW] = "'columns' must be from 0 to 'width' - 1",
        [ORDER_FLAW] = "a row's 'columns' must ascend, with none repeated"};
    finding found;
    if (!raw->row_starts)
        return RK_OK;
    RK_TRY(find_flaw(raw, rk_rows(0, raw->rows + 1), &found));
    if (found.flaw <= 0)
        return RK_OK;
    RK_TRY(find_flaw(raw, rk_rows(found.row, found.row + 1), &found));
    return rk_fail(RK_EDATA, "%s: row %" PRId64 ": %s, got %" PRId64, caller, first_row + found.row,
                   rules[found.flaw], found.value);
}

#endif
