#include "uploads.h"

#include "../vectors.h"
#include "rowkern/memory.h"

enum {
    /* With fewer rows, the host sorts the columns in less time than the passes take to launch. */
    ROWS_PER_BIN = 128,
    /* With less room, the digits get so narrow that the passes are many. */
    BYTES_PER_BIN = 1024,
    /* A copy is the peak of a fit's memory, so it is made only where that is small anyway. */
    LARGEST_COPY = 128 << 20,
    COPIES_IN_ROOM = 4
};

static size_t lesser(size_t a, size_t b)
{
    return a < b ? a : b;
}

rk_status rk_upload_room(rk_context *context, size_t *room)
{
    rk_context_info info = {.size = sizeof info};
    RK_TRY(rk_context_get_info(context, &info));
    *room = info.devices ? SIZE_MAX : 0;
    for (int d = 0; d < info.devices; d++) {
        rk_memory_usage usage = {.size = sizeof usage};
        RK_TRY(rk_memory_get_usage(context, d, &usage));
        const size_t allowed = usage.limit - lesser(usage.in_use, usage.limit);
        *room = lesser(*room, lesser(allowed, usage.free + usage.cached) + usage.unlocked);
    }
    return RK_OK;
}

static bool is_dense_on_host(const rk_raw_features *raw)
{
    return !raw->row_starts && raw->flags & RK_ON_HOST;
}

bool rk_upload_pays(const rk_raw_features *raw, int32_t max_bin, size_t room)
{
    return is_dense_on_host(raw) && raw->rows / ROWS_PER_BIN >= max_bin &&
           room / BYTES_PER_BIN / (size_t)raw->width >= (size_t)max_bin;
}

static rk_status copy_whole(rk_upload *upload, rk_vector *values)
{
    const rk_vector_info info = rk_info_of(values);
    const rk_vector_options options = {
        .size = sizeof options, .label = info.label, .order = info.order};
    if (!(upload->values = rk_vector_new(info.context, info.type, info.rows, info.width, &options)))
        return rk_last_status();
    RK_TRY(rk_vector_reshard(upload->values, NULL));
    return rk_vector_copy(upload->values, values);
}

/* The caller's own vector would keep the distribution, and if it is owned its shards too. */
static rk_status borrow(rk_upload *upload, rk_vector *values)
{
    const rk_vector_info info = rk_info_of(values);
    rk_shard all = {.size = sizeof all};
    RK_TRY(rk_vector_acquire(values, RK_HOST, RK_READ, &all));
    upload->locked = values;
    const rk_vector_options options = {.size = sizeof options,
                                       .label = info.label,
                                       .order = info.order,
                                       .read_only = true,
                                       .pitch = info.order == RK_ROW_MAJOR ? all.row_stride
                                                                           : all.col_stride};
    upload->values =
        rk_vector_wrap(info.context, info.type, info.rows, info.width, all.data, &options);
    return upload->values ? rk_vector_reshard(upload->values, NULL) : rk_last_status();
}

rk_status rk_upload_open(rk_upload *upload, rk_raw_features *raw, size_t room)
{
    if (!is_dense_on_host(raw) || !raw->rows)
        return RK_OK;
    const size_t bytes = (size_t)raw->stored * (rk_info_of(raw->values).type == RK_F64 ? 8 : 4);
    RK_TRY(bytes <= lesser(LARGEST_COPY, room / COPIES_IN_ROOM) ? copy_whole(upload, raw->values)
                                                                : borrow(upload, raw->values));
    raw->values = upload->values;
    raw->flags = 0;
    raw->streamed = upload->locked != NULL;
    return RK_OK;
}

void rk_upload_close(rk_upload *upload)
{
    rk_vector_free(upload->values);
    if (upload->locked)
        rk_vector_release(upload->locked);
    *upload = (rk_upload){0};
}
