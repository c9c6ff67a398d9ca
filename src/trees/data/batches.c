#include "raw_arguments.h"

RK_INDEXED_KERNEL(rk_weigh_values, RK_PARAM(int64_t, rows), RK_RAW_INDICES(RK_TABLE_IN, row_starts),
                  RK_TABLE_IN(float, row_weight), RK_ROW_OUT(float, weight))
{
    int64_t row = 0;
    for (int64_t left = rows; left > 1; left -= left / 2)
        row += left / 2 & -(int64_t)(RK_RAW_INDEX(row_starts, row + left / 2) <= rk_row);
    RK_AT(weight, rk_row) = RK_AT(row_weight, row);
}

#if RK_HOST_CODE

#include <inttypes.h>
#include <stdlib.h>

#include "batches.h"
#include "dataset_targets.h"

static void drop_batch(rk_batches *b)
{
    rk_upload_close(&b->upload);
    rk_vector_free(b->weight);
    b->weight = NULL;
}

void rk_batches_close(rk_batches *b)
{
    drop_batch(b);
    free(b->starts);
}

rk_status rk_batches_open(rk_batches *b)
{
    if (b->count < 1)
        return rk_fail(RK_EINVAL, "dataset: 'batches' is %" PRId64 "; expected 1 or more",
                       b->count);
    if (!b->fetch)
        return rk_fail(RK_EINVAL, "dataset: 'batch' is NULL");
    RK_TRY(rk_allocated(b->starts = calloc((size_t)b->count + 1, sizeof *b->starts), "batches"));
    b->index = -1;
    return rk_batches_load(b, 0);
}

static rk_status check_shape(rk_batches *b, int64_t index)
{
    rk_binned *binned = &b->data->binned;
    if (b->raw.context != binned->context)
        return rk_fail(RK_EINVAL, "dataset: 'values' belongs to another context");
    if (!b->seen)
        binned->features = b->raw.width;
    if (b->raw.width != binned->features)
        return rk_fail(RK_ESHAPE, "dataset: batch %" PRId64 " has %d features, expected %d", index,
                       b->raw.width, binned->features);
    if (index < b->seen && b->starts[index] + b->raw.rows != b->starts[index + 1])
        return rk_fail(RK_ESHAPE,
                       "dataset: batch %" PRId64 " had %" PRId64 " rows, and now has %" PRId64
                       "; batches must not change",
                       index, b->starts[index + 1] - b->starts[index], b->raw.rows);
    if (index < b->seen)
        return RK_OK;
    binned->rows = b->starts[++b->seen] = b->starts[index] + b->raw.rows;
    return b->seen == b->count ? rk_dataset_check_rows(b->data, &b->counted) : RK_OK;
}

/* One of several batches is sent again for each pass anyway, so it is not worth a copy. */
static rk_status upload(rk_batches *b, bool first)
{
    size_t room = 0;
    if (first && b->raw.flags & RK_ON_HOST) {
        RK_TRY(rk_upload_room(b->raw.context, &room));
        b->uploading = rk_upload_pays(&b->raw, b->data->max_bin, room);
    }
    return b->uploading ? rk_upload_open(&b->upload, &b->raw, b->count == 1 ? room : 0) : RK_OK;
}

rk_status rk_batches_load(rk_batches *b, int64_t index)
{
    rk_features features = {.size = sizeof features};
    if (index == b->index)
        return RK_OK;
    drop_batch(b);
    RK_TRY(b->fetch(b->user, index, &features));
    RK_TRY(rk_raw_features_read(&features, "dataset", &b->raw));
    const bool first = !b->seen;
    RK_TRY(check_shape(b, index));
    RK_TRY(rk_raw_features_check(&b->raw, "dataset", b->starts[index]));
    RK_TRY(upload(b, first));
    b->index = index;
    return RK_OK;
}

static rk_status slice_weights(rk_batches *b)
{
    rk_vector *all = b->data->row_weight;
    const int64_t begin = b->starts[b->index], end = b->starts[b->index + 1];
    rk_shard slice = {.size = sizeof slice};
    if (end > rk_info_of(all).rows)
        return rk_fail(RK_ESHAPE,
                       "dataset: 'weight' covers %" PRId64 " rows, and the features have more",
                       rk_info_of(all).rows);
    RK_TRY(rk_make_vector(b->raw.context, RK_F32, end - begin, 1, "weight", &b->weight));
    RK_TRY(rk_vector_acquire(b->weight, RK_HOST, RK_WRITE, &slice));
    const rk_status status = begin < end ? rk_vector_gather(all, begin, end, slice.data) : RK_OK;
    rk_vector_release(b->weight);
    return status;
}

static rk_status weigh_values(rk_batches *b)
{
    const rk_raw_features *raw = &b->raw;
    rk_vector *slice = b->weight;
    rk_status status = rk_make_vector(raw->context, RK_F32, raw->stored, 1, "weight", &b->weight);
    if (status == RK_OK)
        status = RK_TRANSFORM_RAW(raw, rk_weigh_values, rk_rows(0, raw->stored), .rows = raw->rows,
                                  RK_BIND_RAW_INDICES(raw, row_starts),
                                  .row_weight = slice ? slice : b->data->row_weight,
                                  .weight = b->weight);
    rk_vector_free(slice);
    return status;
}

rk_status rk_batches_for_quantiles(void *user, int64_t index, rk_quantile_batch *batch)
{
    rk_batches *b = user;
    RK_TRY(rk_batches_load(b, index));
    if (b->data->row_weight && !b->weight) {
        if (b->count > 1)
            RK_TRY(slice_weights(b));
        if (b->raw.row_starts)
            RK_TRY(weigh_values(b));
    }
    batch->values = b->raw.values;
    batch->column = b->raw.columns;
    batch->weight = b->weight ? b->weight : b->data->row_weight;
    batch->has_missing = true;
    batch->missing = b->raw.missing;
    batch->on_host = b->raw.flags & RK_ON_HOST;
    return RK_OK;
}

#endif
